#!/usr/bin/env bash
# Times what join indexes cost writers and gain readers, on a generated star schema with default settings.
#
#   bench/join_indexes.sh [MILLIONS] [lookup] [writes] [fold] [dimension]

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
millions=50
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    millions=$1 && shift
fi
rows=$((millions * 1000000))
(($# > 0)) || set -- lookup writes fold dimension

make_scratch
"$aisle" start
url=$("$aisle" url --direct)

# A fifth of the sales are those of shop 0.
sql <<'SQL'
CREATE TABLE shop AS SELECT i AS shop, i % 25 AS region FROM generate_series(0, 1999) i;
CREATE TABLE item AS SELECT i AS item, i % 40 AS category FROM generate_series(0, 199999) i;
CREATE TABLE thousand AS SELECT generate_series(0, 999) AS i;
CREATE FUNCTION sales(first bigint, count bigint) RETURNS text LANGUAGE sql RETURN format($$
    SELECT n AS id, CASE WHEN h %% 5 = 0 THEN 0 ELSE h / 5 %% 2000 END::int AS shop, (h / 7 %% 200000)::int AS item,
           (h %% 4999999)::int AS customer, (n / 100000 %% 60)::int AS month, (h %% 9973)::int AS amount
    FROM (SELECT n, (n * n %% 2147483647) * 48271 %% 2147483647 AS h
          FROM (SELECT %s + high * 1000::bigint + i AS n FROM generate_series(0, %s) high, thousand) numbers) hashes$$, first, count / 1000 - 1);
SQL

make_sales() {
    sql -c 'SET client_min_messages = warning' -c 'DROP TABLE IF EXISTS sale CASCADE' -c "CREATE TABLE sale AS $(sql -c "SELECT sales(0, $1)")" -c CHECKPOINT
}

make_indexes() {
    sql <<'SQL'
CREATE MATERIALIZED VIEW by_month WITH (join_index) AS SELECT month, shop, count(*), sum(amount) FROM sale GROUP BY 1, 2;
CREATE MATERIALIZED VIEW by_region WITH (join_index) AS SELECT region, month, sum(amount), max(amount) FROM sale JOIN shop USING (shop) GROUP BY 1, 2;
CREATE MATERIALIZED VIEW by_category WITH (join_index) AS
    SELECT category, region, avg(amount) FROM sale JOIN shop USING (shop) JOIN item USING (item) GROUP BY 1, 2;
CHECKPOINT;
SQL
}

report='SELECT category, sum(amount) FROM sale JOIN shop USING (shop) JOIN item USING (item) WHERE region < 20 GROUP BY 1'

# milliseconds on|off RUNS SCRIPT: the mean time of a pgbench script, with join indexes on or off.
milliseconds() {
    PGOPTIONS="-c aisle.use_join_indexes=$1" pgbench -n -t "$2" -f <(echo "$3") "$url" | awk '/^latency average/ { print $4 }'
}

# compare LABEL WITH WITHOUT: prints the two figures, and the second over the first.
compare() {
    awk -v label="$1" -v a="$2" -v b="$3" 'BEGIN { printf "%-58s %10.2f %10.2f %8.2fx\n", label, a, b, b / a }'
}

pending() {
    sql -c 'SELECT coalesce(max(pending_changes), 0) FROM aisle.join_indexes'
}

await_folds() {
    while (($(pending) > 0)); do sleep 0.1; done
}

set_folding() {
    sql -c "ALTER SYSTEM SET aisle.auto_fold = $1" -c 'SELECT pg_reload_conf()' >/dev/null
    sleep 0.5
}

part_lookup() {
    local query=$'\\set customer random(0, 4999998)\nSELECT * FROM sale WHERE customer = :customer' columns began
    for columns in '*' 'customer, id'; do
        began=$(microseconds)
        sql -c "CREATE MATERIALIZED VIEW by_customer WITH (join_index, organize_on = customer) AS SELECT $columns FROM sale" -c CHECKPOINT
        say "an index of $columns took $((($(microseconds) - began) / 1000)) ms"
        compare "lookup of every column, index of $columns, ms" "$(milliseconds on 1000 "$query")" "$(milliseconds off 30 "$query")"
        sql -c 'DROP MATERIALIZED VIEW by_customer'
    done
}

# Microseconds for each insert.
insert_for() {
    pgbench -n -M prepared -c 4 -j 2 -T "$1" -f <(echo $'\\set n random(0, 1999)\nINSERT INTO sale VALUES (-1, :n, :n * 100, :n, 59, :n)') "$url" |
        awk '/^tps/ { print 1e6 / $3 }'
}

load_thrice() {
    local began
    began=$(microseconds)
    for _ in 1 2 3; do
        "$aisle" load sale "$scratch/sales.csv" --no-header &>/dev/null
    done
    echo $((($(microseconds) - began) / 1000))
}

part_writes() {
    local inserts loads writer
    "$aisle" sql --direct -Xqc "COPY ($(sql -c "SELECT sales($rows, $rows / 10)")) TO STDOUT csv" >"$scratch/sales.csv"
    loads=$(load_thrice)
    sql -c CHECKPOINT
    inserts=$(insert_for 10)
    make_indexes
    compare 'three loads of a tenth of the rows, ms' "$(load_thrice)" "$loads"
    await_folds
    sql -c CHECKPOINT
    compare 'single-row inserts from 4 clients, microseconds each' "$(insert_for 10)" "$inserts"
    echo "changes pending when they ended: $(pending)"
    insert_for 12 >/dev/null &
    writer=$!
    sleep 2
    compare 'a report during those inserts, ms' "$(milliseconds on 100 "$report")" "$(milliseconds off 5 "$report")"
    wait "$writer"
}

# The least of five times, in milliseconds, to fold 10,000 new rows and then to fold their deletion.
fold_times() {
    for _ in 1 2 3 4 5; do
        printf '%s;\n\\timing on\nCALL aisle.fold();\n\\timing off\n' "INSERT INTO sale $(sql -c 'SELECT sales(900000000, 10000)')" \
            'DELETE FROM sale WHERE id >= 900000000'
    done | sql | awk '/^Time/ { kind = n++ % 2; if (!least[kind] || $2 < least[kind]) least[kind] = $2 } END { print least[0], least[1] }'
}

part_fold() {
    local large small
    set_folding off
    make_indexes
    read -r -a large < <(fold_times)
    make_sales $((rows / 10))
    make_indexes
    read -r -a small < <(fold_times)
    compare 'folding 10,000 new rows, ms; against a tenth of the table' "${large[0]}" "${small[0]}"
    compare 'folding their deletion, ms; against a tenth of the table' "${large[1]}" "${small[1]}"
    set_folding on
}

part_dimension() {
    make_indexes
    set_folding off
    sql -c 'UPDATE shop SET region = 7 WHERE shop = 0'
    compare 'a report after a change to that shop, not folded, ms' "$(milliseconds on 10 "$report")" "$(milliseconds off 10 "$report")"
    set_folding on
    await_folds
    compare 'the same once it is folded, ms' "$(milliseconds on 100 "$report")" "$(milliseconds off 10 "$report")"
}

printf '%-58s %10s %10s %9s\n' "$millions million rows" indexes without ratio
for part; do
    [[ $(type -t "part_$part") ]] || die "there is no part $part"
    make_sales "$rows"
    "part_$part"
done
