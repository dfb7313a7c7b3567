#!/usr/bin/env bash
# Memory and threads hold across connections: large queries queue, short ones pass, and every share comes back.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

# There is room for one large query.
start_warehouse --set aisle.total_memory=48MB --set aisle.total_threads=3 --set aisle.threads=8 2>/dev/null
sql 'CREATE TABLE n USING aisle AS SELECT i * 1000003::int8 AS key, i % 10 AS digit FROM generate_series(1, 600000) i'
large='SELECT count(*) FROM (SELECT FROM n GROUP BY key) g'
endless='SELECT count(*), max(p.key + q.key + r.key) FROM n p, n q, (SELECT key FROM n GROUP BY key) r'

resources() {
    sql "SELECT $1 FROM aisle.resources"
}

# end cancel|terminate NAME
end() {
    equal "$(sql "SELECT pg_$1_backend(pid) FROM pg_stat_activity WHERE application_name = '$2'")" t
}

files() {
    find "$AISLE_DIR/data/base" -path '*pgsql_tmp/*' | wc -l
}

PGAPPNAME=first fails 'terminating connection' sql "$endless" &
first=$!
wait_until prints '1|t' resources 'large_queries, threads > 1'
equal "$(resources 'threads <= 3 AND memory_held <= 48 * 2 ^ 20')" t

PGAPPNAME=second fails 'canceling statement' sql "$large" &
wait_until prints 1 resources queued_queries
equal "$(sql 'SELECT count(DISTINCT digit) FROM n')" 10
end cancel second
wait $!

sql "$large" >"$scratch/third" &
wait_until prints 1 resources queued_queries
end terminate first
wait "$first" $!
equal "$(<"$scratch/third")" 600000
wait_until prints '0|0|0|0|0' resources '*'
equal "$(files)" 0

# An idle cursor holds the place and its files, but nobody waits for it for ever.  Then its connection lets go of
# the memory that it kept.
mkfifo "$scratch/commands"
PGAPPNAME=idle aisle sql -XqAt -o /dev/null <"$scratch/commands" &
exec 3>"$scratch/commands"
echo "SET aisle.memory_limit = '16MB';" >&3
echo 'BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT key, count(*) FROM n GROUP BY key; FETCH c;' >&3
wait_until prints 1 sql "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND query LIKE 'FETCH%'"
equal "$(resources large_queries) $(files)" '1 1'
equal "$(sql "$large")" 600000
echo 'COMMIT;' >&3
wait_until prints '0|0|t' resources 'large_queries, memory_held, memory_kept <= 2 ^ 20'

# A crash leaves no file and no share behind.
echo 'BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT key, count(*) FROM n GROUP BY key; FETCH c;' >&3
wait_until prints 1 files
crash
exec 3>&-
wait $! || true
aisle start 2>/dev/null
equal "$(files) $(resources '*')" '0 0|0|0|0|0'

# A standby spills too.
aisle stop 2>/dev/null
touch "$AISLE_DIR/data/standby.signal"
aisle start --set aisle.memory_limit=16MB 2>/dev/null
equal "$(sql 'SELECT pg_is_in_recovery()')" t
matches "$(sql "EXPLAIN ANALYZE $large")" Spilled
