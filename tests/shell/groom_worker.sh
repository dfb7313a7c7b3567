# shellcheck shell=bash
# The background worker grooms in every database, beside writers, and gets in nobody's way.
source tests/lib/shell.sh

layout() {
    sql "SELECT rows, tail_rows, percent_organized FROM aisle.tables WHERE table_name = '$1'::regclass" "${@:2}"
}

auto_groom() {
    sql "ALTER SYSTEM SET aisle.auto_groom = $1" -c 'SELECT pg_reload_conf()' >/dev/null
    wait_until prints "$1" sql 'SHOW aisle.auto_groom'
}

trickle() {
    sql "DO 'BEGIN FOR i IN 1..600 LOOP INSERT INTO $1 VALUES (-i); END LOOP; END'" "${@:2}"
}

start_warehouse --set shared_buffers=32MB --set aisle.groom_interval=20ms --set synchronous_commit=off
sql 'CREATE DATABASE other'
sql "CREATE TABLE keyed (i int) WITH (organize_on = 'i')"
sql 'CREATE TABLE plain (i int)' -d other
trickle keyed
trickle plain -d other
wait_until prints '600|0|100' layout keyed
wait_until prints '600|0|' layout plain -d other

# It passes over a table that fails, a table that is locked, and rows that are.
sql "CREATE TABLE failing (i int);
     CREATE FUNCTION fussy(i int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
         'BEGIN RETURN i / (pg_backend_pid() IN (SELECT pid FROM pg_catalog.pg_stat_activity WHERE client_port IS NOT NULL))::int; END';
     CREATE INDEX ON failing (fussy(i)); CREATE TABLE locked (i int); CREATE TABLE hot (i int); CREATE TABLE last (i int)"
auto_groom off
wait_until prints 0 sql "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'aisle groom worker'"
for table in failing locked hot last; do
    trickle $table
done
sql 'BEGIN; LOCK locked IN SHARE MODE; UPDATE hot SET i = 0 WHERE i = -1; SELECT pg_sleep(600)' &>/dev/null &
wait_until prints 1 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
equal "$(layout last)" '600|600|'
auto_groom on
wait_until prints '600|0|' layout last
equal "$(layout failing)$(layout locked)$(layout hot)" '600|600|600|600|600|1|'
grep -q 'division by zero' "$AISLE_DIR/server.log"
sql "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'" -c 'DROP TABLE failing' >/dev/null
wait
wait_until prints '600|0|' layout locked

# A worker that is stuck in a batch does not hold up DROP DATABASE.
sql "CREATE FUNCTION slow(i int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
         'BEGIN PERFORM pg_sleep(600) FROM pg_catalog.pg_stat_activity WHERE pid = pg_backend_pid() AND client_port IS NULL; RETURN i; END';
     CREATE INDEX ON plain (slow(i)) WHERE i = -1" -d other
trickle plain -d other
wait_until prints 1 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
sql 'DROP DATABASE other'

# Upserts of one key race with moves of its row.
sql "CREATE TABLE counter (k int PRIMARY KEY, n int) WITH (organize_on = 'n');
     INSERT INTO counter SELECT i, 0 FROM generate_series(1, 1100) i"
pids=()
for _ in 1 2; do
    for _ in {1..500}; do
        echo 'INSERT INTO counter VALUES (7, 1) ON CONFLICT (k) DO UPDATE SET n = counter.n + 1; SELECT pg_sleep(0.001);'
    done | sql '' -f - >/dev/null &
    pids+=($!)
done
sql "DO \$\$BEGIN WHILE (SELECT n FROM counter WHERE k = 7) < 1000 LOOP CALL aisle.groom('counter'); END LOOP; END\$\$" &
for pid in "${pids[@]}" $!; do
    wait "$pid"
done
equal "$(sql 'SELECT count(*), count(DISTINCT k), sum(n) FROM counter')" '1100|1100|1000'
aisle check
