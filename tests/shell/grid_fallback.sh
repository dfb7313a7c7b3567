#!/usr/bin/env bash
# A node that is lost under writes is replaced by its standby, and no committed row goes with it.
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

total='SELECT sum(balance) FROM account'
standbys="SELECT string_agg(coalesce(standby, 'none'), ',') FROM aisle.nodes"
fallback_table='CREATE TABLE kept, FALLBACK (k INTEGER) PRIMARY INDEX (k); DROP TABLE kept'

teradata() {
    aisle run --dialect teradata <(echo "$1;") 2>&1 >/dev/null | grep WARNING || true
}

set_timeout() {
    sql "ALTER SYSTEM SET aisle.standby_timeout = $1" -c 'SELECT pg_reload_conf()' >/dev/null
}

signal() {
    local pids
    mapfile -t pids < <(pids_of "$2")
    kill "-$1" "${pids[@]}" 2>/dev/null || true
}

fails 'has no nodes' aisle start --fallback
start_grid 2 --set aisle.standby_timeout=0 --set synchronous_commit=on
matches "$(teradata "$fallback_table")" 'there is no standby for node1, node2'
fails 'has no standby' sql "CALL aisle.promote_node('node1')"
aisle start --fallback
equal "$(sql "$standbys")" synchronous,synchronous
equal "$(teradata "$fallback_table")" ''
equal "$(node_sql node1 'SELECT sync_state FROM pg_stat_replication')" sync
matches "$(aisle status)" 'standby +node2 running'
equal "$(sql 'SELECT pg_is_in_recovery()' --url "$(aisle url --node node2 --standby)")" t

echo 'Only a standby of that very node is taken'
host=/proc/self/cwd/../nodes
fails 'not in recovery' sql "CALL aisle.add_standby('node1', 'host=$host/node2/socket')"
fails 'streams from another server' sql "SET aisle.node_timeout = '2s'" -c "CALL aisle.add_standby('node1', 'host=$host/node2b/socket')"
fails 'could not connect to the standby' sql "CALL aisle.add_standby('node1', 'host=$scratch')"
fails 'cannot have "password"' sql "CALL aisle.add_standby('node1', 'host=$scratch password=x')"
fails 'transaction block' sql "BEGIN; CALL aisle.promote_node('node1')"

sql 'CREATE DATABASE second'
create_accounts second
create_accounts postgres
sql "CREATE TABLE entry (writer int, n int) WITH (distribute_on = 'n');
     CREATE MATERIALIZED VIEW tally WITH (join_index) AS SELECT writer, count(*) FROM entry GROUP BY writer"

echo 'A node is killed for good under writes'
url=$(aisle url --direct)
# Prints each n whose commit was acknowledged.
write() {
    for ((n = 0; ; n += 100)); do
        [[ ! -e $scratch/enough && -d $scratch ]] || return 0
        for ((i = n; i < n + 100; i++)); do
            echo "BEGIN; $(add -1 "$1"); $(add 1 $((10 + $1))); INSERT INTO entry VALUES ($1, $i); COMMIT;"
            printf '\\echo (%d,%d)\n' "$1" "$i"
        done | aisle sql --url "$url" -XqAt -v ON_ERROR_STOP=1 -f - >>"$scratch/acknowledged" 2>>"$scratch/errors" || sleep 0.1
    done
}
wait_for_writes() {
    local wanted=$(($(wc -l <"$scratch/acknowledged") + 60))
    has_writes() { (($(wc -l <"$scratch/acknowledged") >= wanted)); }
    wait_until has_writes
}
: >"$scratch/acknowledged"
open_session old_snapshot
open_session idle
open_session decided -d second
open_session undecided -d second
equal "$(ask idle "$total")" 2000
ask old_snapshot 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT'
tell decided "SET aisle.fault = 'committed stop'; BEGIN; $(add -7 1); $(add 7 11); COMMIT"
tell undecided "SET aisle.fault = 'prepared stop'; BEGIN; $(add -9 2); $(add 9 12); COMMIT"
wait_until is_held "${backend[decided]}"
wait_until is_held "${backend[undecided]}"
writers=()
for writer in 1 2 3; do
    write "$writer" &
    writers+=($!)
done
wait_for_writes
kill_server node2
rm -r "$(server_dir node2)"
fails "its data is gone; CALL aisle.promote_node\('node2'\)" aisle start
sql "CALL aisle.promote_node('node2')"
wait_for_writes
: >"$scratch/enough"
wait "${writers[@]}"
equal "$(sql "VALUES $(paste -s -d , "$scratch/acknowledged") EXCEPT TABLE entry")" ''
equal "$(sql 'SELECT count(*) - count(DISTINCT entry) FROM entry')" 0
equal "$(sql 'SELECT sum(count) FROM tally')" "$(sql 'SELECT sum(balance) - 1000 FROM account WHERE id > 10')"
equal "$(ask idle "$total")" 2000
matches "$(ask old_snapshot 'SELECT count(*) FROM entry; ROLLBACK')" "^0$|snapshot is older than the node's history"

echo 'What it had prepared is settled on the standby'
far='SELECT sum(balance) FROM account WHERE id > 10'
equal "$(sql "$far" -d second)" 1007
kill -CONT "${backend[decided]}" "${backend[undecided]}"
matches "$(hear decided)$(hear undecided)" '^WARNING.*has not confirmed.*WARNING'
equal "$(sql "$far" -c "$total" -d second | xargs)" '1016 2000'
wait_until nothing_is_prepared

echo 'The next start makes a new standby'
matches "$(teradata "$fallback_table")" 'there is no standby for node2'
aisle start
equal "$(sql "$standbys")" synchronous,synchronous

echo 'An old primary that still runs is out of reach'
old=$(aisle url --node node2)
open_session reader
open_session writer
ask reader "BEGIN; $far" >/dev/null
ask writer "BEGIN; $(add -1 5); $(add 1 15)"
equal "$(ask idle "$total")" 2000
sql "CALL aisle.drop_standby('node1')"
open_session blocker
ask blocker 'BEGIN; LOCK pg_shseclabel IN SHARE MODE'
aisle start & # it finds node2's standby in place, and is then held up at node1's
starter=$!
wait_until prints t sql "SELECT count(*) > 0 FROM pg_stat_activity WHERE query LIKE 'CALL aisle.add_standby%' AND wait_event_type = 'Lock'"
kill -STOP "$starter"
ask blocker COMMIT
sql "CALL aisle.promote_node('node2')" -d second
sql "$(add 50 20)"
equal "$(ask idle "$total")" 2050
matches "$(ask reader "$far; ROLLBACK")" 'standby was promoted during the transaction'
matches "$(ask writer COMMIT)" 'ERROR: .*node "node2"'
equal "$(sql "$total")" 2050
wait_until prints f sql "SELECT bool_or(datallowconn) FROM pg_database WHERE datname LIKE 'aisle%'" --url "$old"
kill -CONT "$starter"
wait "$starter"
equal "$(sql "$total" -c "$standbys" | xargs)" '2050 synchronous,synchronous'
aisle stop
equal "$(server_pids)" ''
aisle start
equal "$(sql "$total" -c "$standbys" | xargs)" '2050 synchronous,synchronous'

echo 'A commit waits for the standby, and a cancel rolls it back'
signal STOP node1b
open_session waiter
tell waiter "$(add 1 1)"
wait_until prints 1 node_sql node1 'SELECT count(*) FROM pg_prepared_xacts'
equal "$(sql "$total" -c "$(add 0 11)")" 2050
sql "SELECT pg_cancel_backend(${backend[waiter]})" >/dev/null
matches "$(hear waiter)" 'ERROR:  canceling statement'

echo "Nor does cancelling the node's own wait pass for the standby's answer"
node_sql node1 "ALTER DATABASE $(node_database node1) SET synchronous_commit = on"
open_session strict
tell strict "$(add 1 1)"
wait_until prints t node_sql node1 "SELECT bool_or(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE 'PREPARE%'"
wait_until prints 1 node_sql node1 "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%node_confirm%' AND application_name = 'aisle ${backend[strict]}'"
equal "$(sql "$total")" 2050
node_sql node1 "ALTER DATABASE $(node_database node1) RESET synchronous_commit"
signal CONT node1b
hear strict >/dev/null
equal "$(sql "$total")" 2051

echo 'A dead standby is given up, and cannot be promoted until it has caught up'
kill_server node1b
set_timeout 200
matches "$(ask waiter "$(add 1 1)")" '^$|goes on without its standby'
set_timeout 0
wait_until prints down,synchronous sql "$standbys"
matches "$(teradata "$fallback_table")" 'the standby of node1 is down'
matches "$(aisle check 2>&1)" 'warning: node1: its standby is down'
kill_server node1
fails 'may lack committed rows' sql "CALL aisle.promote_node('node1')"
aisle start
equal "$(sql "$standbys")" synchronous,synchronous

echo 'One that comes back by itself is taken back'
signal STOP node1b
set_timeout 200
sql "$(add 1 1)" 2>/dev/null
set_timeout 0
equal "$(sql "SELECT state FROM aisle.standbys WHERE host LIKE '%node1/%'")" behind
signal CONT node1b
wait_until prints synchronous,synchronous sql "$standbys"

echo 'A promotion that was cut short can be repeated after a restart'
kill_server node1
sql 'SELECT pg_promote()' --url "$(aisle url --node node1 --standby)" >/dev/null
aisle stop -D "$(server_dir node1b)"
rm -r "$(server_dir node1)"
fails 'its data is gone' aisle start
sql "CALL aisle.promote_node('node1')"
equal "$(sql "$total")" 2053
aisle check
no_server_crashed
