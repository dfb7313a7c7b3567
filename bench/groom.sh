#!/usr/bin/env bash
# Measures organizing and grooming.  bench/README.md says what each figure is.
#
#   bench/groom.sh [MILLIONS-OF-ROWS [speed] [blocks] [trickle] [merges]]

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

[[ ${1:-50} =~ ^[1-9][0-9]{0,3}$ ]] || die "give the rows in millions, such as 50"
rows=$((${1:-50} * 1000000))
parts=("${@:2}")
((${#parts[@]} > 0)) || parts=(speed blocks trickle merges)
columns='id bigint, a int, b int, c int, d int, y int, z int, amount numeric(10, 2)'

make_scratch

# generate FIRST COUNT FILE: a to d are even over a million values; a tenth of y and z are below 100.
generate() {
    local even='(random() * 1e6)::int' skewed='(pow(random(), 4) * 1e6)::int'
    "${duckdb[@]}" -c "COPY (SELECT range, $even, $even, $even, $even, $skewed, $skewed, (random() * 1000)::numeric(10, 2)
                             FROM range($1, $1 + $2)) TO '${3//\'/\'\'}' (HEADER false)"
}

load() {
    "$aisle" load --no-header "$1" "$2" >/dev/null
}

fresh_table() {
    sql -c 'SET client_min_messages = warning' -c 'DROP TABLE IF EXISTS t' -c "CREATE TABLE t ($columns)"
    load t "$scratch/rows.csv"
    sql -c CHECKPOINT
}

seconds() {
    local began
    began=$(microseconds)
    "$@" >&2
    awk -v spent=$(($(microseconds) - began)) 'BEGIN { printf "%.2f", spent / 1e6 }'
}

# The best of twenty runs.
scan_milliseconds() {
    local query="SELECT count(*), sum(amount), sum(c::bigint + d) FROM $1 WHERE a % 3 = 0;"
    printf '%s\n' '\timing on' "$query"{,,,,}{,,,} | sql | awk '/^Time/ && (!best || $2 < best) { best = $2 } END { print best }'
}

megabytes() {
    sql -c "SELECT round(pg_relation_size('$1') / 1e6, 1)"
}

auto_groom() {
    sql -c "ALTER SYSTEM SET aisle.auto_groom = $1" -c 'SELECT pg_reload_conf()' >/dev/null
}

# percent_read CONDITION: the mean and the worst over nine places.  An @ in the condition stands for the value.
percent_read() {
    local value
    for value in 1000 {1..8}12345; do
        echo "SELECT sum(amount) FROM t WHERE ${1//@/$value} \\g /dev/null"
        echo 'SELECT 100.0 * blocks_read / blocks_total FROM aisle.last_query;'
    done | sql | awk '{ sum += $1; if ($1 > worst) worst = $1 } END { printf "%.3f%% (worst %.3f%%)", sum / NR, worst }'
}

measure_speed() {
    "${duckdb[@]}" "$scratch/peer.duckdb" -c "CREATE TABLE t ($columns); COPY t FROM '${scratch//\'/\'\'}/rows.csv'; CHECKPOINT"
    echo "DuckDB's CREATE TABLE AS ... ORDER BY a, b: $(seconds "${duckdb[@]}" "$scratch/peer.duckdb" \
        -c 'CREATE TABLE sorted AS SELECT * FROM t ORDER BY a, b; CHECKPOINT') s"
    rm "$scratch/peer.duckdb"
    generate "$rows" $((rows / 100)) "$scratch/more.csv"
    for keys in a 'a, b'; do
        fresh_table
        before=$(megabytes t)
        sql -c "ALTER TABLE t SET (organize_on = '$keys')"
        echo "full groom on $keys: $(seconds sql -c "CALL aisle.groom('t')") s, from $before to $(megabytes t) MB"
        load t "$scratch/more.csv"
        echo "  after 1% more rows: $(seconds sql -c "CALL aisle.groom('t')") s"
    done
}

measure_blocks() {
    fresh_table
    for keys in 'a, b' 'a, b, c' 'a, b, c, d' 'y, z'; do
        sql -c "ALTER TABLE t SET (organize_on = '$keys')" -c "CALL aisle.groom('t')"
        echo "blocks read when organized on $keys"
        ranges=true
        for key in ${keys//,/}; do
            echo "  equality on $key: $(percent_read "$key = @")"
            ranges+=" AND $key BETWEEN @ AND @ + 9999"
        done
        echo "  a range of 1% on each: $(percent_read "$ranges")"
    done
}

measure_trickle() {
    auto_groom on
    sql -c "CREATE TABLE trickled ($columns)"
    echo 'INSERT INTO trickled SELECT 1, r, r, r, r, r, r, r / 1000.0 FROM (SELECT (random() * 1e6)::int) AS one (r)' >"$scratch/insert.sql"
    PGOPTIONS='-c synchronous_commit=off' pgbench -n -c 4 -t 75000 -M prepared -f "$scratch/insert.sql" "$("$aisle" url)" >/dev/null
    sleep 15
    sql -c 'CREATE TABLE bulk AS TABLE trickled'
    echo "scan 15 s after 300,000 single inserts: $(scan_milliseconds trickled) ms; after a bulk load: $(scan_milliseconds bulk) ms"
    auto_groom off
}

# The tables are changed in turn, so that they share the pauses.
measure_merges() {
    local table tables=(plain organized indexed)
    for table in "${tables[@]}"; do
        sql -c "CREATE TABLE $table ($columns)"
        load "$table" "$scratch/rows.csv"
    done
    sql -c "ALTER TABLE organized SET (organize_on = 'a, b')" -c "CALL aisle.groom('organized')" -c 'ALTER TABLE indexed ADD PRIMARY KEY (id)'
    for table in "${tables[@]}"; do
        sql -c "CREATE TABLE fresh_$table AS TABLE $table"
    done
    index=$(megabytes indexed_pkey)
    auto_groom on
    for round in {1..30}; do
        sleep 1 &
        for table in "${tables[@]}"; do
            sql -c "MERGE INTO $table t USING (SELECT i * 50 + $round AS id FROM generate_series(0, $rows / 50 - 1) i) AS s ON t.id = s.id
                    WHEN MATCHED THEN UPDATE SET amount = amount + 1"
        done
        wait
    done
    sleep 15
    auto_groom off
    echo "15 s after 30 merges of 2%:"
    for table in "${tables[@]}"; do
        echo "  $table: $(megabytes "$table") MB, scan $(scan_milliseconds "$table") ms;" \
            "fresh: $(megabytes "fresh_$table") MB, scan $(scan_milliseconds "fresh_$table") ms"
    done
    echo "  the index: $(megabytes indexed_pkey) MB; fresh: $index MB"
}

find_duckdb
"$aisle" start
auto_groom off
generate 0 "$rows" "$scratch/rows.csv"
echo "$rows rows, DuckDB ${duckdb_version%% *}, $cores cores"
for part in "${parts[@]}"; do
    declare -F "measure_$part" >/dev/null || die "there is no part \"$part\""
    "measure_$part"
done
