#!/usr/bin/env bash
# The random write histories on 1 node, batches that meet other writers, and with LONG=1 the histories on 4 and 25.
# SEED and ROUNDS change the histories.
source tests/lib/shell.sh
source tests/lib/grid.sh

# histories NODES ROUNDS
histories() {
    aisle start --nodes "$1"
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -c "CREATE DATABASE on_$1" -c "\\c on_$1" "${libraries[@]/#/--file=}" \
        -v seed="${SEED:-0}" -v rounds="${ROUNDS:-$2}" -f tests/placement/helpers.sql -f tests/placement/histories.sql
    equal "$(sql "SELECT count(*) FROM aisle.nodes WHERE 'all' = ANY (groups)" -d "on_$1")" "$1"
}

libraries=(tests/lib/*.sql)
start_grid 1
histories 1 2

aisle start --nodes 2
sql "CREATE TABLE item (id int PRIMARY KEY, n int) WITH (distribute_on = 'id');
     CREATE TABLE source WITH (distribute_on = 'id') AS SELECT i AS id, i % 10 AS zone FROM generate_series(1, 3000) i;
     CREATE TABLE zoned (id int PRIMARY KEY, zone int) WITH (distribute_on = 'zone');
     INSERT INTO item SELECT id, 0 FROM source"
open_session holder
open_session batch

# is_waiting [WAITERS]
is_waiting() {
    local node waiters=0
    for node in $(sql 'SELECT node FROM aisle.nodes'); do
        waiters=$((waiters + $(node_sql "$node" "SELECT count(*) FROM pg_locks WHERE NOT granted")))
    done
    ((waiters >= ${1:-1}))
}

free_rows='SELECT count(*) FROM (SELECT FROM item FOR UPDATE SKIP LOCKED) AS free'

# Row locks are taken in batches, but none after that of the row which the query waits for.
ask holder 'BEGIN; UPDATE item SET n = 1 WHERE id = 500'
tell batch "BEGIN; DO 'BEGIN PERFORM FROM item ORDER BY id FOR UPDATE; END'"
wait_until is_waiting
equal "$(sql "$free_rows")" 2500
ask holder COMMIT
equal "$(hear batch)" ''
equal "$(sql "$free_rows")" 0
ask batch COMMIT

# A change that nodes make by themselves gives way to a writer, and then sees what that wrote.
ask holder 'BEGIN; UPDATE item SET n = 10 WHERE id = 500'
tell batch 'UPDATE item SET n = n + 1 FROM source WHERE source.id = item.id'
wait_until is_waiting
ask holder COMMIT
equal "$(hear batch)" ''
equal "$(sql 'SELECT sum(n) FROM item')" 3010

# A load waits for a key that is not yet committed, on whichever node it is.
for zone in 1 2 3; do
    for ending in ROLLBACK COMMIT; do
        ask holder "TRUNCATE zoned; BEGIN; INSERT INTO zoned VALUES (500, $zone)"
        tell batch 'INSERT INTO zoned TABLE source'
        wait_until is_waiting
        ask holder "$ending"
        if [[ $ending == COMMIT ]]; then
            matches "$(hear batch)" 'Key \(id\)=\(500\) already exists'
        else
            equal "$(hear batch)$(sql 'SELECT count(*) FROM zoned')" 3000
        fi
    done
done

# Two loads that have each placed the same keys, on different nodes, wait for each other.  Just one fails.
open_session rival
sql 'CREATE TABLE sided (id int PRIMARY KEY, side int)' \
    -c "CALL aisle.partition_by('sided', 'node1', 'side = 1', 'node2', 'side = 2')"
ask holder 'BEGIN; INSERT INTO sided VALUES (500, 2)'
tell batch 'INSERT INTO sided SELECT id, 1 FROM source'
wait_until is_waiting
tell rival 'INSERT INTO sided SELECT id, 2 FROM source'
wait_until is_waiting 2
ask holder ROLLBACK
equal "$({ hear batch && hear rival; } | grep -cE 'ERROR: +(deadlock detected|duplicate key)')" 1
equal "$(sql 'SELECT count(*), count(DISTINCT side) FROM sided')" '3000|1'

# A parallel index build has the rows that its leader still held, though its workers finish before it has written them.
sql "CREATE TABLE late (k int); CALL aisle.partition_by('late', 'node1', 'k > 0', 'node2', 'k <= 0')"
on_node=$(node_database node1)
node_sql node1 "ALTER DATABASE $on_node SET aisle.fault = 'flush stop 1'; ALTER DATABASE $on_node SET maintenance_work_mem = '64MB';
                ALTER DATABASE $on_node SET min_parallel_table_scan_size = 0"
open_session builder
ask builder 'BEGIN; INSERT INTO late SELECT generate_series(1, 2) RETURNING ctid' >/dev/null
node_sql node1 "ALTER DATABASE $on_node RESET ALL"
sql 'INSERT INTO late SELECT generate_series(3, 20000)'
leader=$(node_sql node1 "SELECT pid FROM pg_stat_activity WHERE application_name = 'aisle ${backend[builder]}'")
tell builder 'CREATE INDEX ON late (k); COMMIT'
wait_until is_held "$leader"
wait_until prints 0 node_sql node1 "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = $leader"
kill -CONT "$leader"
equal "$(hear builder)$(sql 'SELECT count(*) FROM late WHERE k = 2')" 1

if [[ ${LONG:-} ]]; then
    histories 4 6
    histories 25 2
fi
no_server_crashed
