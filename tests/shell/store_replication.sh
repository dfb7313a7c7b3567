# shellcheck shell=bash
# A standby reads what the primary committed, a dump restores it, and a publication never silently misses rows.
source tests/lib/shell.sh

standby() {
    AISLE_DIR=$scratch/standby "$@"
}

catch_up() {
    wait_until prints t standby sql "SELECT pg_last_wal_replay_lsn() >= '$(sql 'SELECT pg_current_wal_lsn()')'"
}

digest='SELECT count(*), sum(i), sum(hashtext(note)) FROM t'
load='INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 100000) i; INSERT INTO t VALUES (-1, NULL)'

aisle start --set shared_buffers=64MB --set wal_level=logical --set autovacuum=off --set aisle.auto_groom=off
primary=$(aisle url)
aisle stop
cp -a "$AISLE_DIR" "$scratch/standby"
touch "$scratch/standby/data/standby.signal"
aisle start
# With no background writer, replayed pages stay in the standby's buffers, and its files hold zeros.
standby aisle start --set "primary_conninfo=$primary" --set bgwriter_lru_maxpages=0 --set max_standby_streaming_delay=0

sql "CREATE TABLE t (i int, note text) USING aisle; $load"
sql "BEGIN; $load; ROLLBACK"
sql 'CREATE TABLE marker () USING heap'
catch_up
want=$(sql "$digest")
matches "$want" '^100001\|'
file=$scratch/standby/data/$(sql "SELECT pg_relation_filepath('t')")
cmp -n 8192 -i 16384:0 "$file" /dev/zero
for engine in off required; do
    equal "$(standby sql "SET aisle.engine = $engine; $digest")" "$want"
done
standby aisle stop
equal "$(standby sql "$digest")" "$want"

# Freezing rows that a standby's snapshot must not see cancels its reader.
standby sql "BEGIN ISOLATION LEVEL REPEATABLE READ; $digest; SELECT pg_sleep(600)" &>"$scratch/reader" &
reader=$!
wait_until prints 1 standby sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
sql "$load"
sql 'VACUUM FREEZE t'
sql 'DROP TABLE marker'
wait "$reader" && fail "the reader was not cancelled"
matches "$(<"$scratch/reader")" 'conflict with recovery'
catch_up
want=$(sql "$digest")
equal "$(standby sql "$digest")" "$want"

standby sql 'SELECT pg_promote()' >/dev/null
standby sql "$load"
equal "$(standby sql 'SELECT count(*) FROM t')" 300003

"$("$pg_config" --bindir)/pg_dump" -t t "$primary" >"$scratch/dump.sql"
sql 'DROP TABLE t'
aisle sql -Xq -v ON_ERROR_STOP=1 -f "$scratch/dump.sql" >/dev/null
equal "$(sql "$digest")" "$want"
equal "$(sql "SELECT rows FROM aisle.tables WHERE table_name = 't'::regclass")" 200002

fails 'cannot publish aisle table "t"' sql 'CREATE PUBLICATION named FOR TABLE t'
sql 'CREATE PUBLICATION everything FOR ALL TABLES'
fails 'cannot insert into published aisle table "t"' sql 'INSERT INTO t VALUES (1)'
fails 'cannot insert into published aisle table "t"' sql 'COPY t (i) FROM STDIN' < <(seq 100000)
sql 'VACUUM FULL t'
sql 'DROP PUBLICATION everything; INSERT INTO t VALUES (1)'
equal "$(sql 'SELECT count(*) FROM t')" 200003
