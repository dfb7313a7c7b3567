#!/usr/bin/env bash
# bench/collations.sh [MILLIONS]: times text in libc's en_US.UTF-8 as a database's default collation.

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

[[ ${1:-2} =~ ^[1-9][0-9]{0,2}$ ]] || die "give the rows in millions, such as 2"
make_scratch
export LOCPATH=$scratch/locales
"$root/scripts/make-locale" en_US.UTF-8 "$LOCPATH"
"$aisle" start 2>/dev/null
sql -c "CREATE DATABASE english TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER libc LOCALE 'en_US.UTF-8'"
sql -c '\connect english' -c 'CREATE EXTENSION aisle' -c "CREATE TABLE sale_heap USING heap AS
    SELECT 'City ' || abs(hashint4(i) % 5000) AS city, initcap(translate(left(md5(i::text), 16), '0123', 'é -o')) AS name
    FROM generate_series(1, ${1:-2}000000) i" -c 'CREATE TABLE sale_aisle USING aisle AS TABLE sale_heap' -c 'VACUUM ANALYZE'

# figures QUERY: milliseconds by the clock, and of CPU time
figures() {
    sql -c '\connect english' -c "SET work_mem = '1GB'; SET max_parallel_workers_per_gather = 0" \
        -c 'SET client_min_messages = log; SET log_statement_stats = on' -c "$1" -o /dev/null 2>&1 |
        awk '/s elapsed/ { wall = $8; cpu = $2 + $5 } END { printf "%7d %6d", wall * 1000, cpu * 1000 }'
}

# In a query, @ is the table and # a collation.
measure() {
    local query=${2/@/sale_aisle} heap=${2/@/sale_heap}
    printf '%-22s %s %s %s %s\n' "$1" "$(figures "${query//\#/}")" "$(figures "${query//\#/COLLATE \"C\"}")" \
        "$(figures "${query//\#/COLLATE \"en-x-icu\"}")" "$(figures "${heap//\#/}")"
}

printf '%-22s %14s %14s %14s %14s\n' 'ms: clock, CPU' en_US.UTF-8 C ICU 'heap, en_US'
for column in name city; do
    measure "sort by $column" "SELECT $column FROM @ ORDER BY $column # OFFSET 1e9"
    measure "first 10 by $column" "SELECT $column FROM @ ORDER BY $column # LIMIT 10"
    measure "group by $column" "SELECT count(*) FROM @ GROUP BY $column # OFFSET 1e9"
    measure "min of $column" "SELECT min($column #) FROM @"
    measure "range of $column" "SELECT count(*) FROM @ WHERE $column # BETWEEN 'b' AND 'city 3'"
done
