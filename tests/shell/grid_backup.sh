#!/usr/bin/env bash
# A backup that is made during transfers between nodes restores with the right total, apart from its original.
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

copy=$scratch/copy
backup="$scratch/a backup"
total='SELECT sum(balance) FROM account'
# Each transfer takes 1 from node1, gives it to node2, and is counted on the controller.
audit='SELECT sum(balance), sum(balance) FILTER (WHERE id > 10) - 1000 - (SELECT count(*) FROM transfer) FROM account'

fails 'no warehouse' aisle backup "$backup"
start_grid 1
remote=$scratch/remote
start_remote() {
    port=$((20000 + RANDOM % 10000))
    aisle start -D "$remote" --set listen_addresses=localhost --set "port=$port" --set fsync=off \
        --set shared_buffers=32MB --set max_prepared_transactions=20
}
start_remote || start_remote || start_remote
sql "CALL aisle.add_node('node2', 'host=localhost port=$port user=postgres password=$(<"$remote/password")')"
create_accounts postgres
sql 'CREATE TABLE transfer (writer int)' \
    -c 'CREATE MATERIALIZED VIEW halves WITH (join_index) AS SELECT id > 10 AS is_far, sum(balance) FROM account GROUP BY 1'

echo 'A dump restores onto fewer nodes, more nodes and none'
sql "CALL aisle.create_group('far', '{node2}');
     CREATE TABLE item (k int PRIMARY KEY) WITH (distribute_on = 'k');
     CREATE TABLE line (k int REFERENCES item, n int) WITH (follows = 'item');
     CREATE TABLE colour WITH (distribute_on = 'replicated') AS SELECT generate_series(1, 7) AS c;
     CREATE TABLE grouped WITH (distribute_on = 'k', node_group = 'far') AS SELECT generate_series(1, 9) AS k;
     INSERT INTO item SELECT generate_series(1, 900); INSERT INTO line SELECT k, 2 FROM item"
answers=(-c "$total" -c 'TABLE halves ORDER BY 1' -c 'SELECT sum(k * n * c) FROM item JOIN line USING (k), colour' -c 'SELECT sum(k) FROM grouped')
want=$(sql '' "${answers[@]}")
"$pg_bin/pg_dump" --format custom --file "$scratch/dump" "$(aisle url)"
"$pg_bin/pg_restore" --list "$scratch/dump" | grep -v ' SCHEMA - aisle ' >"$scratch/wanted"
# restored_onto DATABASE NODE...: prints each placed table, and how many nodes have rows of it.
restored_onto() {
    local node
    sql "CREATE DATABASE $1 TEMPLATE template0" -c "\\c $1" -c 'CREATE EXTENSION aisle'
    for node in "${@:2}"; do
        sql "CALL aisle.add_node('$node', 'host=/proc/self/cwd/../nodes/node1/socket user=postgres')" -d "$1"
    done
    "$pg_bin/pg_restore" --exit-on-error --use-list "$scratch/wanted" --dbname "$(aisle url)&dbname=$1" "$scratch/dump"
    equal "$(sql '' "${answers[@]}" -d "$1")" "$want"
    sql 'CALL aisle.redistribute()' -d "$1"
    equal "$(sql '' "${answers[@]}" -d "$1")" "$want"
    equal "$(sql "SELECT * FROM aisle.check() WHERE severity = 'error'" -d "$1")" ''
    sql "SELECT table_name, count(*) FROM aisle.skew WHERE rows > 0 GROUP BY 1 ORDER BY table_name::text" -d "$1" >"$scratch/placed"
}
restored_onto fewer node1
equal "$(xargs <"$scratch/placed")" 'colour|1 item|1 line|1'
restored_onto more node1 node2 node3
equal "$(xargs <"$scratch/placed")" 'account|2 colour|3 item|3 line|3'
restored_onto nowhere
equal "$(xargs <"$scratch/placed")" ''
sql 'DROP DATABASE fewer' -c 'DROP DATABASE more'

echo 'A backup under writes'
sql "CREATE SUBSCRIPTION feed CONNECTION 'host=$scratch' PUBLICATION sales WITH (connect = false)" -D "$remote" 2>/dev/null
url=$(aisle url --direct)
write() {
    until [[ -e $scratch/enough || ! -d $scratch ]]; do
        for _ in {1..20}; do
            echo "BEGIN; $(add -1 "$1"); $(add 1 $((10 + $1))); INSERT INTO transfer VALUES ($1); COMMIT;"
        done | aisle sql --url "$url" -XqAt -v ON_ERROR_STOP=1 -f -
    done
}
writers=()
for writer in 1 2 3; do
    write "$writer" &
    writers+=($!)
done
open_session undecided
tell undecided "SET aisle.fault = 'prepared stop'; BEGIN; $(add -500 9); $(add 500 19); COMMIT"
wait_until is_held "${backend[undecided]}"
before=$(sql 'SELECT count(*) FROM transfer')
aisle backup "$backup" --url "$(aisle url)"
: >"$scratch/enough"
for writer in "${writers[@]}"; do
    wait "$writer"
done
kill -CONT "${backend[undecided]}"
equal "$(hear undecided)" ''
fails 'is not empty' aisle backup "$backup"
wait_until prints 0 sql "SELECT count(*) FROM pg_replication_slots WHERE temporary" -D "$remote"

echo 'It restores as a grid of its own'
fails 'into a running server' aisle restore "$backup" --url "$url"
fails 'add --replace' aisle restore "$backup"
fails 'stop it before' aisle restore --replace "$backup"
sql 'ALTER SYSTEM SET log_connections = on' -c 'SELECT pg_reload_conf()' -D "$remote" >/dev/null
aisle stop
logged=$(grep -c 'connection received' "$remote/server.log" || true)
aisle restore "$backup" -D "$copy"
equal "$(sql "$audit" -c 'SET aisle.use_join_indexes = off' -c "$audit" -D "$copy" | xargs)" '2000|0 2000|0'
equal "$(sql "SELECT count(*) > $before FROM transfer" -D "$copy")" t
equal "$(sql "$(add 5 19)" -c 'SELECT sum(sum) FROM halves' -D "$copy")" 2005
aisle check -D "$copy"
equal "$(AISLE_DIR=$copy node_sql node2 'SELECT subslotname IS NULL FROM pg_subscription')" t
AISLE_DIR=$copy wait_until nothing_is_prepared
equal "$(grep -c 'connection received' "$remote/server.log" || true)" "$logged"
! grep -rqF "$(<"$remote/password")" "$copy/data/aisle_nodes" || fail "the copy has the original's password"
equal "$(sql "$total")" 2000
AISLE_DIR=$copy no_server_crashed
aisle stop -D "$copy"

echo 'A damaged or unfinished backup is refused, and replaces nothing'
# refused REGEX FILE COMMAND...: the command damages the file.
refused() {
    cp "$2" "$scratch/whole"
    "${@:3}" "$2"
    fails "$1" aisle restore --replace "$backup" -D "$copy"
    cp "$scratch/whole" "$2"
}
overwrite() {
    dd if=/dev/zero of="$2" bs=1 count=64 seek="$1" conv=notrunc status=none
}
refused 'unfinished' "$backup/aisle_backup" rm
refused 'aisle_backup" does not match' "$backup/aisle_backup" sed -i /^node/d
refused 'damaged, in .*/controller.*global/1262' "$backup/controller/global/1262" overwrite 0
last_segment=$(find "$backup/controller/pg_wal" -name '0*' | sort | tail -1)
end=$(awk -F '\t' '$2 == "controller" { print $8 }' "$backup/aisle_backup")
refused 'damaged, in .*/controller' "$last_segment" overwrite $((0x${end#*/} % (16 << 20) - 64))
refused 'damaged, in .*/node2' "$backup/node2/PG_VERSION" rm
[[ -e $copy/data/PG_VERSION ]]

echo 'A server without nodes, whose settings and superuser are its own'
sql 'DROP TABLE account CASCADE'
aisle stop
sql 'CREATE ROLE boss SUPERUSER LOGIN' -c 'CREATE ROLE clerk LOGIN' -c 'CREATE TABLE sale AS SELECT 7 AS n' -D "$remote"
remote_url=$(aisle url --direct -D "$remote")
fails 'needs a superuser' aisle backup "$scratch/single" --url "$remote_url&user=clerk"
rm "$remote/data/aisle.conf"
aisle backup "$scratch/single" --url "$remote_url&user=boss"
aisle restore --replace "$scratch/single" -D "$copy"
equal "$(sql 'TABLE sale' -c 'SHOW listen_addresses' -c 'SELECT count(*) FROM aisle.nodes' -D "$copy" | xargs)" '7 0'
