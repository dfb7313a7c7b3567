#!/usr/bin/env bash
# Times sorts, windows and ordered aggregates beside DuckDB, by the clock and by CPU time.  Run make first.
#   ROWS=10000000 RUNS=3 ONLY=regex bench/windows.sh
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=bench/timing.sh
. "$root/bench/timing.sh"

find_duckdb
rows=${ROWS:-10000000}
make_scratch
"$aisle" start 2>/dev/null

columns='id int, shop int, customer int, amount numeric(9, 2), score float8, city text COLLATE "C", token text COLLATE "C"'
"${duckdb[@]}" "$scratch/duck" "CREATE TABLE sale (${columns// COLLATE \"C\"/});
    INSERT INTO sale SELECT i, hash(i, 1) % 1000, hash(i * 7 + 2) % ($rows // 10), hash(i * 5 + 3) % 1000000 / 100, hash(i * 3) % 1000000007 / 1e3,
                            'city ' || hash(i * 11) % 5000, left(md5(i::text), 20) FROM range($rows) r (i); CHECKPOINT"
sql -c "CREATE TABLE sale ($columns) USING aisle"
"${duckdb[@]}" "$scratch/duck" "COPY sale TO '/dev/stdout' (FORMAT csv, HEADER false)" | sql -c 'COPY sale FROM STDIN (FORMAT csv)'

measure() {
    [[ $1 =~ ${ONLY:-.} ]] || return 0
    read -r wall cpu <<<"$(time_server "$2" -c aisle.engine=required)"
    read -r duck_wall duck_cpu <<<"$(time_duckdb "$scratch/duck" "$2")"
    printf '%-20s %10s %10s %10s %10s\n' "$1" "$wall" "$duck_wall" "$cpu" "$duck_cpu"
}

sorting() { measure "sort $1" "SELECT id FROM sale ORDER BY $2 OFFSET $rows - 1"; }
window() { measure "$1" "SELECT max(x) FROM (SELECT $2 AS x FROM sale) w"; }
grouped() { measure "$1" "SELECT max(x) FROM (SELECT $2 AS x FROM sale GROUP BY shop) g"; }

printf '%-20s %10s %10s %10s %10s\n' milliseconds aisle duckdb 'aisle CPU' 'duckdb CPU'
sorting integer customer
sorting float score
sorting text token
sorting 'three keys' 'city, amount DESC, token'
window 'row_number' 'row_number() OVER (ORDER BY score)'
window 'rank' 'rank() OVER (PARTITION BY shop ORDER BY amount)'
window 'lag' 'lag(amount) OVER (PARTITION BY customer ORDER BY id)'
window 'partition sum' 'sum(amount) OVER (PARTITION BY shop)'
window 'running sum' 'sum(amount) OVER (PARTITION BY shop ORDER BY id)'
window 'moving max' 'max(score) OVER (PARTITION BY city ORDER BY id ROWS 100 PRECEDING)'
window 'range count' 'count(*) OVER (PARTITION BY shop ORDER BY customer RANGE 5000 PRECEDING)'
measure 'top 3' 'SELECT sum(amount) FROM (SELECT amount, rank() OVER (PARTITION BY shop ORDER BY amount DESC) n FROM sale) w WHERE n <= 3'
measure 'distinct on' 'SELECT sum(amount) FROM (SELECT DISTINCT ON (customer) amount FROM sale ORDER BY customer, id DESC) d'
grouped 'median' 'percentile_cont(0.5) WITHIN GROUP (ORDER BY score)'
grouped 'string_agg' "length(string_agg(city, ',' ORDER BY amount))"
grouped 'stddev' 'stddev(score) + stddev(amount)'
grouped 'corr' 'corr(score, customer)'
