# shellcheck shell=bash
# A standby reads what the primary committed, a dump restores it, and a publication never silently misses rows.
source tests/lib/shell.sh
source tests/lib/grid.sh
source tests/lib/standby.sh

digest='SELECT count(*), sum(i), sum(hashtext(note)) FROM t'
load='INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 100000) i; INSERT INTO t VALUES (-1, NULL)'

start_warehouse --set shared_buffers=64MB --set wal_level=logical --set autovacuum=off --set aisle.auto_groom=off
primary=$(aisle url)
aisle stop
cp -a "$AISLE_DIR" "$scratch/standby"
touch "$scratch/standby/data/standby.signal"
aisle start
# With no background writer, replayed pages stay in the standby's buffers, and its files hold zeros.
at standby aisle start --set "primary_conninfo=$primary" --set bgwriter_lru_maxpages=0 --set max_standby_streaming_delay=0

sql "CREATE TABLE t (i int, note text) USING aisle; $load"
sql "BEGIN; $load; ROLLBACK"
sql 'CREATE TABLE marker () USING heap; CREATE UNLOGGED TABLE fleeting USING aisle AS SELECT 1 i'
catch_up
want=$(sql "$digest")
matches "$want" '^100001\|'
file=$scratch/standby/data/$(sql "SELECT pg_relation_filepath('t')")
cmp -n 8192 -i 32768:0 "$file" /dev/zero
for engine in off required; do
    equal "$(at standby sql "SET aisle.engine = $engine; $digest")" "$want"
done
shared='WITH w AS (SELECT i FROM t WHERE i < 9) SELECT count(*) FROM w, w o, generate_series(1, 3) WHERE NOT EXISTS (TABLE marker)'
equal "$(at standby sql "SET aisle.engine = required; $shared")" "$(sql "SET aisle.engine = off; $shared")"
fails 'unlogged relations during recovery' at standby sql 'SELECT count(*) FROM fleeting'
at standby aisle stop
equal "$(at standby sql "$digest")" "$want"

# Freezing rows that a standby's snapshot must not see cancels its reader.
at standby sql "BEGIN ISOLATION LEVEL REPEATABLE READ; $digest; SELECT pg_sleep(600)" &>"$scratch/reader" &
reader=$!
wait_until prints 1 at standby sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
sql "$load"
sql 'VACUUM FREEZE t'
sql 'DROP TABLE marker'
wait "$reader" && fail "the reader was not cancelled"
matches "$(<"$scratch/reader")" 'conflict with recovery'
catch_up
want=$(sql "$digest")
equal "$(at standby sql "$digest")" "$want"

# So does removing rows that it still sees, before their pages are used again.
sql 'CREATE TABLE gone USING aisle AS TABLE t; CREATE INDEX ON gone (i)'
catch_up
at standby sql "BEGIN ISOLATION LEVEL REPEATABLE READ; $digest; SELECT pg_sleep(600)" &>"$scratch/reader" &
reader=$!
wait_until prints 1 at standby sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
sql 'DELETE FROM gone' -c 'VACUUM (INDEX_CLEANUP off) gone' -c 'INSERT INTO gone TABLE t' -c 'UPDATE gone SET i = -i WHERE i % 9 = 0'
wait "$reader" && fail "the reader was not cancelled"
matches "$(<"$scratch/reader")" 'conflict with recovery'
catch_up
for query in "${digest/FROM t/FROM gone}" 'SELECT * FROM gone WHERE i = -9'; do
    equal "$(at standby sql "$query")" "$(sql "$query")"
done
sql 'DROP TABLE gone'

# A crash leaves pages at a file's end whose records were lost.  Once they are free, the standby must have them too.
sql 'CREATE TABLE torn (i int, note text) USING aisle' -c "BEGIN; ${load//INTO t/INTO torn}; ROLLBACK" -c 'VACUUM (TRUNCATE off) torn'
truncate --size +8M "$AISLE_DIR/data/$(sql "SELECT pg_relation_filepath('torn')")"
sql 'VACUUM (TRUNCATE off) torn'
catch_up

at standby sql 'SELECT pg_promote()' >/dev/null
at standby sql "${load//INTO t/INTO torn}" -c "${load//INTO t/INTO torn}" -c 'VACUUM torn'
equal "$(at standby sql "${digest/FROM t/FROM torn}" -c "SELECT problem FROM aisle.check_table('torn')")" "$want"
at standby sql "$load"
equal "$(at standby sql 'SELECT count(*) FROM t')" 300003

"$pg_bin/pg_dump" -t t "$primary" >"$scratch/dump.sql"
sql 'DROP TABLE t, torn'
aisle sql -Xq -v ON_ERROR_STOP=1 -f "$scratch/dump.sql" >/dev/null
equal "$(sql "$digest")" "$want"
equal "$(sql "SELECT rows FROM aisle.tables WHERE table_name = 't'::regclass")" 200002

# Aisle tables subscribe: one by its key, and one by whole rows.
tables='CREATE TABLE keyed (i int PRIMARY KEY, note text); CREATE TABLE keyless (i int, note text); ALTER TABLE keyless REPLICA IDENTITY FULL'
fill='INSERT INTO keyed SELECT generate_series(1, 3000), 0; INSERT INTO keyless SELECT generate_series(1, 1500), 0'
contents='SELECT count(*), sum(hashtext(r::text)) FROM (TABLE keyed UNION ALL TABLE keyless) r'
sql "SET default_table_access_method = heap; $tables; $fill; CREATE PUBLICATION heaps FOR TABLE keyed, keyless"
at standby sql "$tables" -c "CREATE SUBSCRIPTION heaps CONNECTION '$primary' PUBLICATION heaps"
wait_until prints "$(sql "$contents")" at standby sql "$contents"
for table in keyed keyless; do
    sql "INSERT INTO $table SELECT generate_series(-50, -1); UPDATE $table SET note = 1 WHERE i % 20 = 0; DELETE FROM $table WHERE i % 30 = 0"
done
wait_until prints "$(sql "$contents")" at standby sql "$contents"

# A search by whole rows starts again after a wait, and finds a row that was replaced or moved meanwhile.
# deletes_behind I STATEMENT COMMAND...: the subscriber has the statement open until the command has run.
deletes_behind() {
    ask local "BEGIN; $2"
    sql "DELETE FROM keyless WHERE i = $1"
    wait_until prints 1 at standby sql "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"
    "${@:3}"
    ask local COMMIT
    wait_until prints "$(sql "$contents")" at standby sql "$contents"
}
at standby open_session local
deletes_behind 7 'UPDATE keyless SET note = note WHERE i = 7' true
ask local "INSERT INTO keyless VALUES (8, 0)"
deletes_behind 8 'DELETE FROM keyless WHERE ctid = (SELECT min(ctid) FROM keyless WHERE i = 8)' at standby sql "CALL aisle.groom('keyless')"
at standby sql 'DROP SUBSCRIPTION heaps'
sql 'DROP PUBLICATION heaps'

fails 'cannot publish aisle table "t"' sql 'CREATE PUBLICATION named FOR TABLE t'
# O8: one that would stop the writers is refused.  Only a table that comes later can be caught in one.
sql 'CREATE MATERIALIZED VIEW total WITH (join_index) AS SELECT count(*) FROM t'
for tables in 'ALL TABLES' 'TABLES IN SCHEMA public'; do
    fails 'cannot publish aisle table' sql "CREATE PUBLICATION everything FOR $tables"
done
equal "$(sql 'BEGIN; INSERT INTO t VALUES (1); TABLE total; ROLLBACK' -c 'DROP MATERIALIZED VIEW total')" 200003
sql 'ALTER TABLE t SET UNLOGGED; CREATE PUBLICATION everything FOR ALL TABLES; ALTER TABLE t SET LOGGED'
fails 'cannot insert into published aisle table "t"' sql 'INSERT INTO t VALUES (1)'
fails 'cannot insert into published aisle table "t"' sql 'COPY t (i) FROM STDIN' < <(seq 100000)
fails 'cannot delete from published aisle table "t"' sql 'ALTER TABLE t REPLICA IDENTITY FULL; DELETE FROM t'
sql 'VACUUM FULL t'
sql 'DROP PUBLICATION everything; INSERT INTO t VALUES (1)'
equal "$(sql 'SELECT count(*) FROM t')" 200003

# A database whose publication took in a later table restores whole.
sql 'CREATE DATABASE caught' -c 'CREATE DATABASE restored TEMPLATE template0'
sql 'CREATE PUBLICATION everything FOR ALL TABLES; CREATE TABLE later (i int) USING aisle' -d caught
"$pg_bin/pg_dump" "$primary&dbname=caught" | aisle sql -Xq -v ON_ERROR_STOP=1 -d restored >/dev/null
fails 'cannot insert into published aisle table "later"' sql 'INSERT INTO later VALUES (1)' -d restored

# No page is in the file ahead of its record, so recovery mends any that a power cut tears.
newest="SELECT '0/0'::pg_lsn + max((SELECT sum(get_byte(file, page + i) * 256::numeric ^ ((i + 4) % 8)) FROM generate_series(0, 7) i))
        FROM pg_read_binary_file(pg_relation_filepath('t')) file, generate_series(0, length(file) - 1, 8192) page"
for rows in 'md5(i::text) FROM generate_series(1, 9000) i' "repeat('x', 20000) FROM generate_series(1, 3) i"; do
    equal "$(sql "BEGIN; INSERT INTO t SELECT i, $rows; SELECT ($newest) <= pg_current_wal_flush_lsn(); ROLLBACK")" t
done
