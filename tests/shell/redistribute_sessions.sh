# shellcheck shell=bash
# What other sessions see of a redistribution, and do to it, at chosen steps.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 3 --set client_min_messages=warning
sql "CALL aisle.create_group('g', '{node1, node2}');
     CREATE TABLE item (gone int, id int PRIMARY KEY, v int, twice int GENERATED ALWAYS AS (id * 2) STORED)
         WITH (distribute_on = 'id', node_group = 'g');
     INSERT INTO item (id, v) SELECT i, 0 FROM generate_series(1, 4000) i;
     ALTER TABLE item DROP gone;
     CREATE TABLE part (item int REFERENCES item)"
for session in mover old writer reader; do
    open_session "$session"
done

# hold_at POINT [PASSES]: starts a redistribution, which stops there.
hold_at() {
    tell mover "SET aisle.fault = '$1 stop ${2:-0}'; CALL aisle.redistribute('g')"
    wait_until is_held "${backend[mover]}"
}

is_waiting() {
    ! is_held "${backend[mover]}" || kill -CONT "${backend[mover]}"
    prints waiting sql 'SELECT phase FROM aisle.progress'
}

is_over() {
    ! is_held "${backend[mover]}" || kill -CONT "${backend[mover]}"
    prints idle sql "SELECT state FROM pg_stat_activity WHERE pid = ${backend[mover]}"
}

finish() {
    wait_until is_over
    equal "$(hear mover)" ''
    equal "$(sql "SELECT problem FROM aisle.check_table('item')" -c 'TABLE aisle.progress')" ''
}

is_on() {
    ! is_held "${backend[mover]}" || kill -CONT "${backend[mover]}"
    prints "$1" sql "SELECT string_agg(DISTINCT coalesce(aisle.node_of(tableoid, ctid), 'controller'), ' ') FROM item"
}

totals='SELECT count(*), sum(v) FROM item'

# The session "old" has a snapshot from before the rows moved.  Of the rows 1 to 30, a third were updated before it
# was taken, a third were updated after, and a third deleted after.
write_around_a_snapshot() {
    sql 'UPDATE item SET v = 1 WHERE id <= 10'
    ask old 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT' >/dev/null
    sql 'UPDATE item SET v = 5 WHERE id BETWEEN 11 AND 20' -c 'DELETE FROM item WHERE id BETWEEN 21 AND 30' \
        -c 'INSERT INTO item SELECT i, 9 FROM generate_series(5001, 5010) i'
}

old_snapshot_holds() {
    equal "$(ask old "$totals")" '4000|10'
    equal "$(ask old "SELECT count(*) FROM (SELECT FROM item WHERE id BETWEEN 101 AND 200 FOR UPDATE) AS locked; $totals")" $'100\n4000|10'
    ask old 'UPDATE item SET v = v + 1 WHERE id <= 10 OR id BETWEEN 31 AND 40;
             INSERT INTO item SELECT i, 0 FROM generate_series(41, 50) i ON CONFLICT (id) DO UPDATE SET v = 1;
             DELETE FROM item WHERE id BETWEEN 51 AND 60; INSERT INTO part SELECT generate_series(61, 70)'
    equal "$(ask old "$totals")" '3990|40'
    for id in 11 12 13 21 22 23; do
        matches "$(ask old "SAVEPOINT s; UPDATE item SET v = 0 WHERE id = $id; ROLLBACK TO s")" 'could not serialize'
    done
    equal "$(ask old "COMMIT; $totals")" '3990|180'
    finish
    sql 'DELETE FROM part' -c 'DELETE FROM item WHERE id > 4000' -c 'UPDATE item SET v = 0 WHERE v <> 0' \
        -c 'INSERT INTO item SELECT i, 0 FROM generate_series(1, 60) i ON CONFLICT DO NOTHING'
}

echo 'An older snapshot reads and writes rows that were groomed, and then moved'
ask reader 'PREPARE lookup AS SELECT count(*) FROM item WHERE id IN (101, 102, 103, 104); EXECUTE lookup' >/dev/null
sql "CALL aisle.alter_group('g', '{node3}', '{node1, node2}')"
hold_at others_ended 1
write_around_a_snapshot
sql "ALTER TABLE item SET (organize_on = 'v')" -c "CALL aisle.groom('item')"
# More subtransactions than a snapshot can list.
ask writer "BEGIN; CREATE TABLE filler (k int) WITH (distribute_on = 'k');
            DO 'BEGIN FOR i IN 1..70 LOOP BEGIN INSERT INTO filler SELECT generate_series(1, 20); EXCEPTION WHEN OTHERS THEN END; END LOOP; END'"
wait_until is_on node3
equal "$(sql "SELECT placement FROM aisle.tables WHERE table_name = 'item'::regclass")" 'moving to hash (id) in g'
equal "$(ask reader 'EXECUTE lookup')" 4
equal "$(ask old "SAVEPOINT s; LOCK item IN ROW SHARE MODE; $totals; ROLLBACK TO s")" '4000|10'
ask writer ROLLBACK
old_snapshot_holds
equal "$(ask reader 'EXECUTE lookup')" 4

echo 'The same for a move to the controller, from it, and of a replicated table'
move_under_a_snapshot() {
    sql "$1"
    hold_at caught_up
    write_around_a_snapshot
    wait_until is_on "$2"
    old_snapshot_holds
}
move_under_a_snapshot 'ALTER TABLE item RESET (distribute_on, node_group)' controller
move_under_a_snapshot "ALTER TABLE item SET (distribute_on = 'replicated', node_group = 'g')" node3
move_under_a_snapshot "CALL aisle.alter_group('g', '{node1, node2}', '{node3}')" node1
sql "ALTER TABLE item SET (distribute_on = 'id')" -c "CALL aisle.redistribute('g')"

echo 'A batch holds up no reader, and shows in aisle.progress'
sql "CALL aisle.alter_group('g', '{node3}')"
hold_at batch_moved
equal "$(ask reader "$totals")" '4000|0'
equal "$(sql "DO 'BEGIN FOR i IN 1..30 LOOP ASSERT EXISTS (SELECT FROM item WHERE id = i); END LOOP; END'" \
    -c 'SELECT sum(v) FROM item WHERE id = 1' -c 'SELECT nodes_used < 3 FROM aisle.last_query')" $'0\nt'
equal "$(sql 'SELECT table_name, operation, phase, rows_total FROM aisle.progress')" 'item|redistribute|moving|4000'

echo 'It can be cancelled, and in transit DDL works and a new table is co-located (G13)'
sql "SELECT FROM pg_cancel_backend(${backend[mover]})"
kill -CONT "${backend[mover]}"
matches "$(hear mover)" 'canceling statement'
sql "CREATE TABLE stock (gone int, n int, item int) WITH (distribute_on = 'item', node_group = 'g');
     CREATE TABLE shelf (item int REFERENCES item) WITH (follows = 'item');
     ALTER TABLE stock DROP gone;
     INSERT INTO stock SELECT 1, id FROM item; INSERT INTO shelf SELECT id FROM item;
     ALTER TABLE item ADD late int DEFAULT 6; CREATE INDEX ON item (v); ALTER TABLE item ALTER v TYPE bigint"
joined='SELECT count(*), sum(late) FROM item JOIN stock ON stock.item = id JOIN shelf ON shelf.item = id'
equal "$(sql "$joined")" '4000|24000'
sql "CALL aisle.redistribute('g')"
equal "$(sql "$joined")" '4000|24000'
equal "$(sql "EXPLAIN $joined" | grep -c 'Placement: co-located')" 2
sql 'DROP TABLE stock, shelf'

echo 'It waits for a long writer, and nobody queues behind it meanwhile'
sql "ALTER TABLE item SET (distribute_on = 'twice')"
hold_at others_ended 1
ask writer 'BEGIN; UPDATE item SET v = 1 WHERE id = 1'
ask reader 'BEGIN; DECLARE rows CURSOR FOR SELECT id FROM item WHERE id = 2; FETCH rows' >/dev/null
kill -CONT "${backend[mover]}"
wait_until prints moving sql 'SELECT phase FROM aisle.progress'
sql "SET lock_timeout = '1ms'" -c 'UPDATE item SET v = 1 WHERE id = 3'
equal "$(ask writer 'ANALYZE item; COMMIT')" ''
wait_until is_waiting
matches "$(ask reader 'UPDATE item SET v = 1 WHERE CURRENT OF rows RETURNING v; ROLLBACK')" '^1$|has been redistributed'
finish
equal "$(sql "$totals")" '4000|2'

echo 'Criteria that apply at once leave older snapshots their rows'
create_accounts postgres
ask old 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT' >/dev/null
sql 'DELETE FROM account WHERE id <= 10' -c "CALL aisle.partition_by('account', 'node1', 'id > 20', 'node2', 'id BETWEEN 11 AND 20')"
equal "$(ask old 'SELECT count(*) FROM account WHERE id < 5; COMMIT')" 4

echo 'A table that has lost its key stays on its nodes'
sql 'ALTER TABLE item DROP twice' -c 'CALL aisle.redistribute()'
equal "$(sql "SELECT aisle.table_placement('item')")" 'random in g'

echo 'Owners move their tables, and only superusers groups and nodes'
sql "CREATE ROLE clerk; CREATE TABLE own WITH (distribute_on = 'k') AS SELECT generate_series(1, 100) AS k; ALTER TABLE own OWNER TO clerk"
sql 'SET ROLE clerk' -c "ALTER TABLE own SET (distribute_on = 'random')" -c "CALL aisle.redistribute('own')"
fails 'must be owner' sql 'SET ROLE clerk' -c "CALL aisle.redistribute('item')"
for call in "redistribute('g')" "remove_node('node3')" "alter_group('g')"; do
    fails 'only a superuser' sql 'SET ROLE clerk' -c "CALL aisle.$call"
done
fails 'criteria of table "account" name it' sql "CALL aisle.remove_node('node1')"
sql "CALL aisle.create_group('alone', '{node3}')"
fails 'only node of group "alone"' sql "CALL aisle.remove_node('node3')"
equal "$(sql "SELECT groups FROM aisle.nodes WHERE node = 'node3'" | tr -d '{}' | tr , '\n' | sort | xargs)" 'all alone g'

echo 'A restored dump is placed, but for the tables whose group is missing'
sql 'CREATE DATABASE restored'
"$pg_bin/pg_dump" -t item -t own -t account "$(aisle url --direct)" |
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -d restored
matches "$(sql 'SET client_min_messages = notice' -c 'CALL aisle.redistribute()' -d restored 2>&1)" '"item" stays where it is'
equal "$(sql "SELECT table_name, rows, placement = 'controller' FROM aisle.tables ORDER BY rows" -d restored | xargs)" \
    'account|10|f own|100|f item|4000|t'
fails 'node group "g" does not exist' sql "CALL aisle.redistribute('item')" -d restored
no_server_crashed
