#!/usr/bin/env bash
# Times what Aisle adds to small queries, and the planning of large ones.  Run make first.
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

make_scratch
"$aisle" start --set max_locks_per_transaction=256 2>/dev/null

# latency QUERY: the best mean of three runs, in milliseconds
latency() {
    for _ in 1 2 3; do
        pgbench -n -T 1 -f <(echo "$1") "$("$aisle" url --direct)" | sed -n 's/^latency average = \(.*\) ms/\1/p'
    done | sort -n | head -n 1
}

# planning QUERY: the best of five, in one connection
planning() {
    for _ in 1 2 3 4 5; do echo "EXPLAIN (SUMMARY) $1;"; done | sql |
        sed -n 's/^Planning Time: \(.*\) ms/\1/p' | sort -n | head -n 1
}

for method in heap aisle; do
    sql -c "CREATE TABLE small_$method USING $method AS SELECT i AS id, 'n' || i % 7 AS note FROM generate_series(1, 100) i"
done
printf '%-62s %8s %8s\n' 'milliseconds, on 100 rows' heap aisle
for query in 'SELECT * FROM @ WHERE id = 7' 'SELECT count(*) FROM @' 'SELECT note, sum(id) FROM @ GROUP BY note ORDER BY note'; do
    printf '%-62s %8s %8s\n' "$query" "$(latency "${query/@/small_heap}")" "$(latency "${query/@/small_aisle}")"
done

tables='t1'
sql -c 'CREATE TABLE t1 USING aisle AS SELECT i AS id, i % 50 AS next FROM generate_series(1, 2000) i'
for n in {2..20}; do
    sql -c "CREATE TABLE t$n USING aisle AS SELECT i AS id, i % 50 AS next FROM generate_series(1, 2000 * $n) i"
    tables+=" JOIN t$n ON t$n.id = t$((n / 2)).next"
done
echo "planning a join of 20 tables: $(planning "SELECT count(*) FROM $tables") ms"

sql -c 'CREATE TABLE daily (day int, amount int) PARTITION BY RANGE (day)'
for n in {0..729}; do
    echo "CREATE TABLE daily_$n PARTITION OF daily FOR VALUES FROM ($n) TO ($((n + 1))) USING aisle;"
done | sql
sql -c 'INSERT INTO daily SELECT i / 2000, i FROM generate_series(0, 730 * 2000 - 1) i'
echo "planning over 730 partitions: $(planning 'SELECT day, sum(amount) FROM daily GROUP BY day') ms"
echo "one day of 730 partitions, planned and run: $(latency 'SELECT sum(amount) FROM daily WHERE day = 400') ms"

with=$(latency 'SELECT * FROM small_heap WHERE id = 7')
"$aisle" stop 2>/dev/null
"$aisle" start --set aisle.engine=off 2>/dev/null
echo "a query on heap alone: $with ms, and $(latency 'SELECT * FROM small_heap WHERE id = 7') ms with aisle.engine off"
