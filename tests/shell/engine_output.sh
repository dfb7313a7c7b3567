#!/usr/bin/env bash
# Rows that the engine prints for the client, and for COPY TO STDOUT, are byte for byte PostgreSQL's.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

aisle start 2>/dev/null
sql "CREATE TABLE h USING heap AS
     SELECT i AS id, (ARRAY[-9223372036854775808, 9223372036854775807, 0, NULL, i])[i % 5 + 1]::int8 AS big,
            ((i - 2000) / 100.0)::numeric(9, 2) AS price, round((i - 2000) / 7.0, i % 4) AS mixed, nullif(i % 3, 2) = 0 AS flag,
            date '0001-01-01' + i * 913 % 3652059 AS day, date '1999-12-01' + i AS near,
            timestamp '0001-01-01' + (i * 911) * interval '1 day 1.012 ms' + i * interval '61 s' AS stamp,
            (ARRAY['', NULL, 'a,b', E'tab\\there', E'line\\r\\nend', 'say \"so\"', '\\.', 'back\\slash', 'né', 'NA', E'\\b\\f\\013\\001'])[i % 11 + 1] AS word,
            'x'::char(3) AS padded, i / 3.0::float8 AS f, CASE WHEN i = 9 THEN date 'infinity' END AS endless, ARRAY[i, 1] AS pair
     FROM generate_series(0, 3999) i" >/dev/null
sql 'CREATE TABLE a USING aisle AS TABLE h' >/dev/null

# same STATEMENT [psql's arguments]: @ stands for the table.
same() {
    sql "${1//@/h}" -P null=NULL "${@:2}" >"$scratch/heap"
    sql "${1//@/a}" -P null=NULL "${@:2}" >"$scratch/aisle"
    cmp "$scratch/heap" "$scratch/aisle"
    (($(wc -l <"$scratch/aisle") >= 3000))
}

# Whether the engine printed the rows.
printed() {
    PGOPTIONS='-c client_min_messages=debug1' sql "$1" 2>&1 | grep -c 'the engine printed 4000 rows' || true
}

equal "$(printed 'TABLE a')" 1
equal "$(printed 'COPY (TABLE a) TO STDOUT')" 1
equal "$(printed 'COPY (TABLE a) TO STDOUT (FORMAT csv, FORCE_QUOTE *)')" 0
equal "$(printed 'SELECT f, pair FROM a')" 0

same 'TABLE @'
same 'SELECT price * mixed, price * 1e25, upper(word), NULL::int, id + 1 FROM @ ORDER BY stamp DESC, id'
same 'SELECT id, near, word FROM @' -v FETCH_COUNT=700
PGDATESTYLE=German same 'TABLE @'
PGCLIENTENCODING=LATIN1 same 'TABLE @'
for options in 'FORMAT text' "DELIMITER '-', NULL 'NA', HEADER" 'FORMAT csv' "FORMAT csv, DELIMITER ':', NULL '0', QUOTE '''', ESCAPE '\\'"; do
    same "COPY (TABLE @) TO STDOUT ($options)"
    same "COPY (SELECT word FROM @) TO STDOUT ($options)"
done
equal "$(sql 'TABLE a' -o /dev/null -c '\echo :ROW_COUNT')" 4000
equal "$(aisle sql -Xc '\copy (TABLE a) TO /dev/null')" 'COPY 4000'
fails 'division by zero' sql 'SELECT id, 1 / (id - 3000) FROM a'
