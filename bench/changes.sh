#!/usr/bin/env bash
# Gives the processor time of bulk changes on Aisle tables, heap tables and DuckDB, in milliseconds.
#
#   bench/changes.sh [MILLIONS-OF-ROWS [aisle] [heap] [duckdb]]

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

[[ ${1:-2} =~ ^[1-9][0-9]{0,2}$ ]] || die "give the rows in millions, such as 2"
rows=$((${1:-2} * 1000000))
systems=("${@:2}")
((${#systems[@]} > 0)) || systems=(aisle heap duckdb)

make_scratch
find_duckdb
columns='id bigint, day date, shop int, quantity int, amount numeric(10, 2), note text'
upsert="MERGE INTO t USING change c ON t.id = c.id WHEN MATCHED THEN UPDATE SET amount = c.amount, note = c.note
        WHEN NOT MATCHED THEN INSERT VALUES (c.id, c.day, c.shop, c.quantity, c.amount, c.note)"
key='ALTER TABLE t ADD PRIMARY KEY (id)'

# A name, what is done to a fresh table first, and the statement.  The change has 5% of the rows, and 1% new ones.
cases=(
    'DELETE ... WHERE, 10%' '' 'DELETE FROM t WHERE shop < 50'
    'DELETE ... USING' '' 'DELETE FROM t USING change c WHERE t.id = c.id'
    'UPDATE, 10%' '' 'UPDATE t SET amount = amount + 1 WHERE shop < 50'
    'UPDATE ... FROM' '' 'UPDATE t SET amount = c.amount FROM change c WHERE t.id = c.id'
    'MERGE' '' "$upsert"
    'MERGE, with a key' "$key" "$upsert"
    'ON CONFLICT' "$key" 'INSERT INTO t SELECT * FROM change ON CONFLICT (id) DO UPDATE SET amount = excluded.amount'
    'COPY, with a key' "TRUNCATE t; $key" "COPY t FROM '$scratch/base.csv' (FORMAT csv)"
)

# generate FILE COUNT CONDITION ORDER
generate() {
    "${duckdb[@]}" -c "COPY (SELECT range, date '2020-01-01' + (range // 10000)::int, hash(range) % 500, range % 7,
                                    (hash(range, $2) % 10000 / 100)::numeric(10, 2), 'note ' || range % 1000
                             FROM range($2) WHERE $3 ORDER BY $4) TO '$scratch/$1.csv' (HEADER false)"
    chmod 644 "$scratch/$1.csv"
}

load="CREATE TABLE base ($columns); COPY base FROM '$scratch/base.csv' (FORMAT csv);
      CREATE TABLE change ($columns); COPY change FROM '$scratch/change.csv' (FORMAT csv)"

# run SYSTEM STATEMENT...
run() {
    if [[ $1 == duckdb ]]; then
        printf '%s\n' "${@:2}" | "${duckdb[@]}" "$scratch/peer.duckdb"
    else
        printf '%s\n' "${@:2}" | PGOPTIONS="-c search_path=$1_side -c default_table_access_method=$1" sql 2>&1
    fi
}

# measure SYSTEM STATEMENT
measure() {
    if [[ $1 == duckdb ]]; then
        run "$1" '.timer on' "$2;" | awk '/^Run Time/ { printf "%d", ($7 + $9) * 1000 }'
    else
        run "$1" 'SET client_min_messages = log; SET log_statement_stats = on;' "$2;" |
            awk '/ s user, .* elapsed/ { spent = ($2 + $5) * 1000 } END { printf "%d", spent }'
    fi
}

generate base "$rows" true range
generate change $((rows * 6 / 5)) 'hash(-range) % 20 = 0' 'hash(range)'
"$aisle" start --set aisle.auto_groom=off --set autovacuum=off --set max_wal_size=8GB 2>/dev/null
for system in "${systems[@]}"; do
    [[ $system =~ ^(aisle|heap|duckdb)$ ]] || die "there is no system \"$system\""
    run "$system" "CREATE SCHEMA ${system}_side; $load; ANALYZE change; CREATE TABLE t (id int);"
done

printf '%-24s' "$rows rows"
printf '%8s' "${systems[@]}"
for ((index = 0; index < ${#cases[@]}; index += 3)); do
    printf '\n%-24s' "${cases[index]}"
    for system in "${systems[@]}"; do
        run "$system" 'DROP TABLE t; CREATE TABLE t AS SELECT * FROM base;' >/dev/null
        run "$system" "${cases[index + 1]}; ANALYZE t; CHECKPOINT;" >/dev/null
        printf '%8s' "$(measure "$system" "${cases[index + 2]}")"
    done
done
echo
