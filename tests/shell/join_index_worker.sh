# shellcheck shell=bash
# The background folder: keeping up, failing and mending, letting facts go, and not standing in anyone's way.
source tests/lib/shell.sh

start_warehouse --set aisle.auto_groom=off --set aisle.fold_interval=10ms --set wal_level=logical --set autovacuum=off \
    --set max_prepared_transactions=2 --set autovacuum_freeze_max_age=100000 --set fsync=off
sql 'CREATE TABLE sale (id int PRIMARY KEY, shop int, parts int); INSERT INTO sale SELECT i, i % 3, 1 FROM generate_series(1, 5000) i' \
    -c 'CREATE MATERIALIZED VIEW shares WITH (join_index) AS SELECT shop, sum(100 / parts) FROM sale GROUP BY 1'

# shellcheck disable=SC2120 # is_exact passes arguments, through wait_until
state() {
    sql "SELECT coalesce(problem, pending_changes::text) FROM aisle.join_indexes" "$@"
}

# is_exact [PSQL-ARGUMENT...]: once it is folded, the index gives what its table does.
is_exact() {
    local query='SELECT sum(100 / parts) FROM sale'
    wait_until prints 0 state "$@"
    equal "$(sql "$query" -c 'SELECT join_indexes FROM aisle.last_query' "$@")" "$(sql 'SET aisle.use_join_indexes = off' -c "$query" "$@")
{shares}"
}

purged() {
    sql 'VACUUM sale' -c "CALL aisle.groom('sale')" -c "SELECT deleted_rows FROM aisle.tables WHERE table_name = 'sale'::regclass"
}

sql 'DELETE FROM sale WHERE id % 10 = 0'
is_exact
wait_until prints 0 purged

sql "BEGIN; UPDATE sale SET parts = 2 WHERE id < 50; PREPARE TRANSACTION 'later'"
sql "COMMIT PREPARED 'later'"
is_exact

# A row that the definition fails on leaves the index unused, until the row has gone.
sql 'INSERT INTO sale VALUES (0, 0, 0)'
wait_until prints 'division by zero' state
matches "$(aisle check 2>&1 || true)" 'cannot be used: division by zero'
sql 'UPDATE sale SET parts = 4 WHERE id = 0'
is_exact

sql 'TRUNCATE sale; INSERT INTO sale VALUES (1, 1, 1)'
is_exact

# A copy of the database has its own folder, and neither keeps the database from being copied or dropped.
sql 'CREATE DATABASE copy TEMPLATE postgres' -d template1
sql 'INSERT INTO sale VALUES (2, 2, 2)' -d copy
is_exact -d copy

# J3 and O8: a subscriber's index follows, and a publication of all tables leaves the records alone.
sql 'CREATE DATABASE source' -c '\connect source' -c 'CREATE TABLE sale (id int PRIMARY KEY, shop int, parts int) USING heap' \
    -c 'CREATE PUBLICATION everything FOR ALL TABLES' -c "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')" >/dev/null
equal "$(sql "SELECT count(*) FROM pg_publication_tables WHERE tablename ~ 'join_index'" -d source)" 0
sql "CREATE SUBSCRIPTION copy CONNECTION '$(aisle url --direct)&dbname=source' PUBLICATION everything WITH (create_slot = false, copy_data = false)" -d copy
sql 'INSERT INTO sale SELECT i, 7, 5 FROM generate_series(10, 14) i; DELETE FROM sale WHERE id = 10' -d source
wait_until prints 80 sql 'SELECT sum FROM shares WHERE shop = 7' -d copy
is_exact -d copy
sql 'DROP SUBSCRIPTION copy' -d copy
sql 'DROP DATABASE copy'

# A fold that fails or is killed changes nothing.
sql 'ALTER SYSTEM SET aisle.auto_fold = off' -c 'SELECT pg_reload_conf()' >/dev/null
wait_until prints 0 sql "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'aisle fold worker'"
sql 'INSERT INTO sale SELECT i, 1, 1 FROM generate_series(100, 109) i'
fails 'No space left on device' sql "SET aisle.fault = 'folded full'" -c 'CALL aisle.fold()'
fails 'connection' sql "SET aisle.fault = 'folded kill'" -c 'CALL aisle.fold()'
wait_until prints 10 state 2>/dev/null

# O9: changes that nobody folds are kept from VACUUM, but not until transaction ids wrap around.
sql 'VACUUM FREEZE sale'
equal "$(state)" 10
sql 'DO $$ BEGIN FOR i IN 1..50001 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$' -c 'VACUUM FREEZE sale'
equal "$(sql "SELECT age(relfrozenxid) < 100 FROM pg_class WHERE relname = 'sale'")" t
matches "$(state)" 'yet to be rebuilt'
sql 'ALTER SYSTEM RESET aisle.auto_fold' -c 'SELECT pg_reload_conf()' >/dev/null
is_exact
aisle check
