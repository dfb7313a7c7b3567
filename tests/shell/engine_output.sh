#!/usr/bin/env bash
# Rows that the engine prints for the client, and for COPY TO STDOUT, are byte for byte PostgreSQL's.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

start_warehouse 2>/dev/null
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
equal "$(printed 'COPY (TABLE a) TO STDOUT (FORMAT csv, FORCE_QUOTE *)')" 1
equal "$(printed 'COPY (TABLE a) TO STDOUT (FORMAT csv, FORCE_QUOTE (id))')" 0
equal "$(printed 'COPY a TO STDOUT')" 1
equal "$(printed 'SELECT f, pair FROM a')" 0

same 'TABLE @'
same 'SELECT price * mixed, price * 1e25, upper(word), NULL::int, id + 1 FROM @ ORDER BY stamp DESC, id'
same 'SELECT id, near, word FROM @' -v FETCH_COUNT=700
PGDATESTYLE=German same 'TABLE @'
PGCLIENTENCODING=LATIN1 same 'TABLE @'
for options in 'FORMAT text' "DELIMITER '-', NULL 'NA', HEADER" 'FORMAT csv' 'FORMAT csv, FORCE_QUOTE *' "FORMAT csv, DELIMITER ':', NULL '0', QUOTE '''', ESCAPE '\\'"; do
    same "COPY @ TO STDOUT ($options)"
    same "COPY (SELECT word FROM @) TO STDOUT ($options)"
done

socket=$(sql 'SHOW unix_socket_directories')/.s.PGSQL.$(sql 'SHOW port')

# converse MESSAGE...
converse() {
    printf '%s\n' 'Q SET client_min_messages = debug1\0' "$@" S | perl tests/gateway/wire.pl "$socket"
}

# in_binary QUERY: the messages of its answer
in_binary() {
    converse "P \\0$1\\0\\0\\0" 'B \0\0\0\0\0\0\0\1\0\1' 'E \0\0\0\0\0'
}

# same_in_binary COLUMNS TIMES-PRINTED
same_in_binary() {
    in_binary "SELECT $1 FROM a" >"$scratch/aisle"
    cmp <(in_binary "SELECT $1 FROM h" | grep '^[DC]') <(grep '^[DC]' "$scratch/aisle")
    equal "$(grep -c '^D' "$scratch/aisle") $(grep -c 'the engine printed' "$scratch/aisle" || true)" "4000 $2"
}

same_in_binary "id, id::int2, big, price, mixed, price * 0.000000001, (id - 9) * 100000000::numeric, flag, day, stamp, word, padded, endless" 1
same_in_binary "f, -f::real, CASE WHEN id = 5 THEN float8 'NaN' ELSE f * 0 END, stamp::time, stamp::timestamptz, md5(word)::uuid, word::varchar" 1
same_in_binary 'id, word, pair' 0
same_in_binary 'id, word, price * 1e25' 0

# same_in_pieces COLUMNS ROWS-PRINTED STATEMENT: fetches 1,280 rows and then 1, runs the statement, and fetches 2,048 and the rest.
same_in_pieces() {
    local table
    for table in h a; do
        converse 'Q BEGIN\0' "P \\0SELECT $1 FROM $table\\0\\0\\0" 'B p\0\0\0\0\0\0\0\0' 'E p\0\0\0\5\0' 'E p\0\0\0\0\1' S "Q $3\\0" \
            'E p\0\0\0\10\0' 'E p\0\0\0\0\0' >"$scratch/$table"
    done
    cmp <(grep '^[DCEs]' "$scratch/h") <(grep '^[DCEs]' "$scratch/a")
    equal "$(grep -o 'engine printed [0-9]*' "$scratch/a" | awk '{ rows += $3 } END { print rows + 0 }')" "$2"
}

same_in_pieces 'id, price, mixed, day, stamp, word, f' 4000 'SELECT 1'
same_in_pieces 'id, word' 3995 'FETCH 5 FROM p'
same_in_pieces 'id, word' 3291 'MOVE 709 FROM p'
same_in_pieces 'id, day, stamp' 1281 'SET datestyle = German'
same_in_pieces 'id, word, f' 1281 'SET extra_float_digits = -9'
same_in_pieces 'id, word' 1281 'SET client_encoding = LATIN1'
same_in_pieces 'id, word, 1 / (id - 1500)' 0 'SELECT 1'

equal "$(sql 'TABLE a' -o /dev/null -c '\echo :ROW_COUNT')" 4000

# A table's COPY leaves out its children and generated columns, and keeps its errors and privileges.
sql 'CREATE TABLE child () INHERITS (a); INSERT INTO child (id) VALUES (-1); CREATE ROLE ann; GRANT SELECT (id, word) ON a, h TO ann;
     ALTER TABLE a DROP big, ADD twice int GENERATED ALWAYS AS (id * 2) STORED; ALTER TABLE h DROP big'
same 'COPY @ TO STDOUT'
same 'SET ROLE ann; COPY @ (word, id) TO STDOUT (HEADER)'
fails 'permission denied for table a' sql 'SET ROLE ann; COPY a TO STDOUT'
fails 'is a generated column' sql 'COPY a (twice) TO STDOUT'
sql 'DROP TABLE child; ALTER TABLE a ENABLE ROW LEVEL SECURITY'
equal "$(sql 'SET ROLE ann; COPY a (id) TO STDOUT')" ''
equal "$(aisle sql -Xc '\copy (TABLE a) TO /dev/null')" 'COPY 4000'
fails 'division by zero' sql 'SELECT id, 1 / (id - 3000) FROM a'
