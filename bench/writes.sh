#!/usr/bin/env bash
# Times writes on Aisle tables beside heap tables, in a scratch warehouse.  bench/README.md describes each part.
#
#   bench/writes.sh [inserts] [merge] [hot] [deleted] [lookups]      all of them if none is named
#
# ROWS sizes the large table (10 million), SECONDS_EACH the pgbench runs (10), UPDATES the hot run (100,000).

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

rows=${ROWS:-10000000}
columns='id bigint, day date, shop int, quantity int, amount numeric(10, 2), note text'

make_scratch
"$aisle" start --set max_wal_size=8GB --set checkpoint_timeout=1h 2>/dev/null
url=$("$aisle" url)

# pgbench_rate SCRIPT ARGUMENT...: transactions a second.
pgbench_rate() {
    pgbench -n -M prepared -f <(echo "$1") "${@:2}" "$url" | awk '$1 == "tps" { printf "%d", $3 }'
}

# milliseconds STATEMENT...: the time of the fastest.
milliseconds() {
    sql -c '\timing on' "${@/#/--command=}" | awk '$1 == "Time:" && (!best || $2 < best) { best = $2 } END { printf "%.1f", best }'
}

make_sales() {
    sql -c "SET client_min_messages = warning; DROP TABLE IF EXISTS sale; CREATE TABLE sale ($columns) USING $1;
         INSERT INTO sale SELECT i, date '2020-01-01' + i / 10000, abs(hashint4(i)) % 500, i % 7, abs(hashint4(-i)) % 10000 / 100.0, 'note ' || i % 1000
         FROM generate_series(1, $rows) i" -c 'VACUUM ANALYZE sale' -c CHECKPOINT
}

scan_time() {
    local query='SELECT shop, sum(amount) FROM sale GROUP BY shop'
    milliseconds "$query" "$query" "$query" "$query" "$query"
}

inserts() {
    local script="INSERT INTO trickle (day, shop, quantity, amount, note) VALUES (current_date, :client_id, 1, 9.99, 'note')"
    for commit in on off; do
        for key in '' 'PRIMARY KEY'; do
            for method in heap aisle; do
                sql -c "CREATE TABLE trickle (${columns/bigint/bigserial $key}) USING $method"
                echo "inserts, 4 clients, synchronous_commit $commit, ${key:-no key}, $method:" \
                    "$(PGOPTIONS="-c synchronous_commit=$commit" pgbench_rate "$script" -c 4 -j 2 -T "${SECONDS_EACH:-10}") a second"
                sql -c 'DROP TABLE trickle'
            done
        done
    done
}

merge() {
    local statement='MERGE INTO sale USING change ON sale.id = change.id WHEN MATCHED THEN UPDATE SET amount = change.amount'
    sql -c "CREATE TABLE change USING heap AS SELECT i::bigint AS id, 1.00 AS amount FROM generate_series(1, $rows) i
         WHERE hashint4(i + 1) % 50 = 0 ORDER BY hashint4(i)" -c 'ANALYZE change'
    for method in heap aisle; do
        make_sales "$method"
        echo "MERGE of 2%, $method: $(milliseconds "$statement") ms"
        make_sales "$method"
        sql -c 'ALTER TABLE sale ADD PRIMARY KEY (id)' -c CHECKPOINT
        echo "MERGE of 2%, with a key, $method: $(milliseconds "$statement") ms"
    done
}

hot() {
    local script=$'\\set id random(1, 100)\nUPDATE hot SET v = v + 1 WHERE id = :id' rates
    for key in '' 'PRIMARY KEY'; do
        for method in heap aisle; do
            sql -c "CREATE TABLE hot (id int $key, v int) USING $method; INSERT INTO hot SELECT generate_series(1, 100), 0"
            rates=()
            for _ in 1 2 3 4 5; do
                rates+=("$(PGOPTIONS='-c synchronous_commit=off' pgbench_rate "$script" -t $((${UPDATES:-100000} / 5)))")
            done
            echo "updates of 100 rows, ${key:-no key}, $method, each fifth: ${rates[*]} a second;" \
                "$(sql -c "SELECT pg_size_pretty(pg_total_relation_size('hot'))")"
            sql -c 'DROP TABLE hot'
        done
    done
}

deleted() {
    make_sales aisle
    echo "scan, fresh: $(scan_time) ms"
    echo "DELETE of a scattered tenth: $(milliseconds 'DELETE FROM sale WHERE shop < 50') ms"
    echo "scan after it: $(scan_time) ms"
    echo "DELETE of all: $(milliseconds 'DELETE FROM sale') ms"
}

lookups() {
    local script=$'\\set id random(1, '$rows$')\nSELECT * FROM sale WHERE id = :id'
    for method in heap aisle; do
        make_sales "$method"
        sql -c 'ALTER TABLE sale ADD PRIMARY KEY (id)'
        echo "lookups by key, $method: $(pgbench_rate "$script" -T "${SECONDS_EACH:-10}") a second"
    done
}

(($# > 0)) || set -- inserts merge hot deleted lookups
for part; do
    case $part in
    inserts | merge | hot | deleted | lookups) "$part" ;;
    *) die "there is no part \"$part\"" ;;
    esac
done
