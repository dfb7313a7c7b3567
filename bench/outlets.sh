#!/usr/bin/env bash
# bench/outlets.sh [MILLIONS]: times CREATE TABLE AS, and sending a million rows.  Run make first.
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

rows=$((${1:-10} * 1000000))
find_duckdb
make_scratch
"$aisle" start 2>/dev/null

peer() {
    "${duckdb[@]}" "$scratch/peer.duckdb" "$@"
}

# best COMMAND...: the least of three times, in milliseconds
best() {
    local began
    for _ in 1 2 3; do
        began=$(microseconds)
        "$@" >/dev/null
        echo $((($(microseconds) - began) / 1000))
    done | sort -n | head -n 1
}

fill="CREATE TABLE sale AS
      SELECT i AS id, i * 7919 % 100003 AS customer, (i * 31 % 99991 / 100.0)::numeric(9, 2) AS amount,
             date '2020-01-01' + (i / 5000)::int AS day, 'shop ' || i % 40 AS shop, 'order note ' || i * 13 % 999983 AS note
      FROM generate_series(1::bigint, $rows) series (i)"
sql -c "$fill" -c 'CREATE TABLE sale_heap USING heap AS SELECT * FROM sale WHERE id <= 1000000'
peer -c "$fill"

printf '%-78s %8s %8s\n' milliseconds aisle duckdb
for query in 'SELECT * FROM sale' 'SELECT id, amount * 2 AS twice, upper(shop) AS shop FROM sale WHERE id % 2 = 0' \
    'SELECT * FROM sale ORDER BY customer'; do
    statement="DROP TABLE IF EXISTS made; CREATE TABLE made AS $query"
    printf '%-78s %8s %8s\n' "$query" "$(best sql -c "SET client_min_messages = warning; $statement")" \
        "$(best peer -c "$statement; CHECKPOINT")"
done

printf '\n%-78s %8s %8s\n' milliseconds aisle heap
for statement in 'SELECT * FROM @ WHERE id <= 1000000' 'COPY (SELECT * FROM @ WHERE id <= 1000000) TO STDOUT (FORMAT csv)'; do
    printf '%-78s %8s %8s\n' "$statement" "$(best sql -c "${statement/@/sale}")" "$(best sql -c "${statement/@/sale_heap}")"
done
