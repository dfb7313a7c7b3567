# shellcheck shell=bash
# COPY from a client: the path taken, progress, cancel, a lost client, bounded memory and chained hooks.
source tests/lib/shell.sh

start_warehouse --set aisle.threads=4 --set shared_buffers=16MB --set 'shared_preload_libraries=aisle,pg_stat_statements' --set aisle.auto_groom=off
sql 'CREATE EXTENSION pg_stat_statements; CREATE TABLE numbers (n int) USING aisle'

copy() {
    aisle sql -XAt -v ON_ERROR_STOP=1 -c 'SET client_min_messages = debug1' -c "COPY ${1:-numbers} FROM STDIN" 2>&1
}

matches "$(seq 200000 | copy)" 'loaded 200000 rows as 4 extents, and 0 row by row.*COPY 200000$'
equal "$(sql 'SELECT count(*), sum(n) FROM numbers')" '200000|20000100000'
equal "$(sql "SELECT rows FROM pg_stat_statements WHERE query LIKE 'COPY numbers%'")" 200000

sql 'TRUNCATE numbers'
fails 'invalid input syntax.*line 150001, column n: "x"' copy < <(seq 150000 && echo x && seq 500000)
equal "$(sql 'SELECT count(*) FROM numbers')" 0

# Frozen rows, in extents and in the tail alike, show in a snapshot that is older than the load.
seq 65540 >"$scratch/numbers"
equal "$(sql 'BEGIN ISOLATION LEVEL REPEATABLE READ' -c 'SELECT 1' \
    -c "\\! aisle sql -XqAt -1 -c 'TRUNCATE numbers' -c 'COPY numbers FROM STDIN (freeze)' -c 'SELECT fast_rows FROM aisle.last_copy' <'$scratch/numbers'" \
    -c 'SELECT count(*) FROM numbers' | sort -n | xargs)" '1 65536 65540'

# psql gives the load up when it cannot read its input.
fails 'COPY from stdin failed.*COPY numbers, line 1' copy </

sql 'CREATE TABLE words (s varchar(4)) USING aisle'
matches "$(printf 'd\xe9j\xe0\n%.0s' {1..5000} | PGCLIENTENCODING=LATIN1 copy words)" 'loaded 5000 rows'
equal "$(sql "SELECT count(*) FROM words WHERE s = U&'d\\00e9j\\00e0'")" 5000

# An endless load shows its progress, and stops in each way without leaving a row.
loading() {
    [[ $(sql "SELECT count(*) FROM pg_stat_progress_copy WHERE relid = 'numbers'::regclass AND type = 'PIPE'
              AND tuples_processed > $1 AND bytes_processed >= 2 * tuples_processed") == 1 ]]
}

sql 'TRUNCATE numbers'
for stop in pg_cancel_backend pg_terminate_backend; do
    { while [[ ! -e $scratch/$stop ]]; do seq 100000; done | copy >"$scratch/output"; } &
    wait_until loading 200000
    sql "SELECT $stop(pid) FROM pg_stat_progress_copy" >/dev/null
    wait_until prints 0 sql 'SELECT count(*) FROM pg_stat_progress_copy'
    touch "$scratch/$stop"
    wait $! && fail "the load outlived $stop"
    matches "$(<"$scratch/output")" 'canceling statement|terminating connection|closed the connection'
done

yes 1 | "$pg_bin/psql" -X "$(aisle url --direct)" -c 'COPY numbers FROM STDIN' &
wait_until loading 200000
kill -9 $!
wait_until prints 0 sql 'SELECT count(*) FROM pg_stat_progress_copy'
equal "$(sql 'SELECT count(*) FROM numbers')" 0

# A gigabyte of text passes through far less memory.
sql 'CREATE TABLE lines (s text) USING aisle'
peak=$(sql "COPY lines FROM PROGRAM 'yes $(printf 'x%.0s' {1..99}) | head -n 10000000'" \
    -c "SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')")
((peak < 500000)) || fail "the load took $peak kB"
equal "$(sql 'SELECT count(*) FROM lines')" 10000000

# PostgreSQL takes over at a record that is too long for a run, and loses nothing.
sql 'TRUNCATE lines'
matches "$({ seq 2000 && head -c 110000000 /dev/zero | tr '\0' x && echo && seq 5; } | copy lines)" \
    'loaded 2000 rows as 1 extents, and 6 row by row'
equal "$(sql 'SELECT count(*), max(length(s)) FROM lines')" '2006|110000000'
