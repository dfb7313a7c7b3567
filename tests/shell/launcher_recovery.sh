# shellcheck shell=bash
# Starts that race, are interrupted, or follow a crash.
source tests/lib/shell.sh

postmaster() {
    head -n 1 "$AISLE_DIR/data/postmaster.pid"
}

has_ended() {
    ! server_pids | grep -x "$1" >/dev/null
}

# Racing clients of a warehouse that does not exist yet all get the same server.
clients=()
for client in 1 2 3 4; do
    sql "SELECT pg_postmaster_start_time() FROM pg_extension WHERE extname = 'aisle'" >"$scratch/client.$client" &
    clients+=($!)
done
for client in "${clients[@]}"; do
    wait "$client"
done
equal "$(cat "$scratch"/client.* | uniq -c | awk '{ print $1 }')" 4

sql 'CREATE TABLE kept USING heap AS SELECT generate_series(1, 1000) AS n'
crash
equal "$(sql 'SELECT sum(n) FROM kept')" 500500

# A busy backend outlives its postmaster, and holds the shared memory.
sql 'DO $$ BEGIN INSERT INTO kept VALUES (1); LOOP END LOOP; END $$' &>/dev/null &
busy="SELECT pid FROM pg_stat_activity WHERE query LIKE 'DO%' AND backend_xid IS NOT NULL"
wait_until prints t sql "SELECT EXISTS ($busy)"
orphan=$(sql "$busy")
kill -9 "$(postmaster)"
wait_until is_stopped
matches "$(server_pids)" "$orphan"
equal "$(sql 'SELECT sum(n) FROM kept')" 500500
has_ended "$orphan"

# After one backend's crash, a client waits for the recovery.
writer=$(aisle status | awk '/background writer/ { print $2 }')
kill -9 "$writer"
wait_until grep -q "(PID $writer) was terminated" "$AISLE_DIR/server.log"
equal "$(sql 'SELECT sum(n) FROM kept')" 500500

# --force ends even a backend that answers no signal.
kill -STOP "$(aisle status | awk '/background writer/ { print $2 }')"
aisle stop --force
equal "$(server_pids)" ''
equal "$(sql 'SELECT sum(n) FROM kept')" 500500

socket=$(sql "SHOW unix_socket_directories")
rm "$socket/.s.PGSQL.5432"
fails 'socket .* is gone' sql 'SELECT 1'
aisle stop
aisle start

# The dead postmaster's number has gone to another process, which must be left alone.
crash
sleep 600 &
bystander=$!
sed -i "1s/.*/$bystander/" "$AISLE_DIR/data/postmaster.pid"
is_stopped
aisle stop
equal "$(sql 'SELECT sum(n) FROM kept')" 500500
kill "$bystander"
aisle stop

# A launcher killed while it creates the cluster.
export AISLE_DIR=$scratch/interrupted
aisle start &
launcher=$!
wait_until test -e "$AISLE_DIR/data.new/PG_VERSION" -o -e "$AISLE_DIR/data"
kill -9 "$launcher" || true
equal "$(sql "SELECT count(*) FROM pg_extension WHERE extname = 'aisle'")" 1

# One killed after the server came up, before it created the extension.
sql 'DROP EXTENSION aisle'
rm "$AISLE_DIR/extension.sql"
equal "$(sql "SELECT count(*) FROM pg_extension WHERE extname = 'aisle'")" 1
