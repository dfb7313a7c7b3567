#!/usr/bin/env bash
# Times loads and queries on the tables of shapes/, beside DuckDB and beside heap, whose answers must be the same.
#   bench/shapes.sh [SHAPE]...
# README.md lists the variables that it reads.
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=bench/timing.sh
. "$root/bench/timing.sh"

heap_limit_ms=15000
heap_runs=$((${ROWS:-10000000} <= 100000 ? ${RUNS:-3} : 1))
methods=(aisle heap)
[[ ${HEAP:-on} == on ]] || methods=(aisle)

find_duckdb
make_scratch
data=${KEEP:-$scratch}
export AISLE_DIR=$data/warehouse
mkdir -p "$data"
"$aisle" start ${NODES:+--nodes "$NODES"} --set aisle.auto_groom=off --set autovacuum=off 2>/dev/null

expanded() {
    awk -v rows="${ROWS:-10000000}" '{ gsub(/:rows \/\/ [0-9]+/, "greatest(&, 1000)"); gsub(/:rows/, rows) }
        match($0, /\{[^{}]*#[^{}]*\}/) {
            printf "%s", substr($0, 1, RSTART - 1)
            for (n = 1; n < 500; n++) { part = substr($0, RSTART + 1, RLENGTH - 2); gsub(/#/, n, part); printf "%s", part }
            $0 = substr($0, RSTART + RLENGTH)
        } 1' "$root/bench/shapes/$1.sql"
}

# row LABEL AISLE DUCKDB HEAP, each a time by the clock and in the processor
row() {
    awk -v label="${1:0:70}" '{ printf "%-70s %9.1f %7.1fx %7.1fx %7.1fx\n", label, $1, $3 / $1, $4 / $2, $5 / $1 }' <<<"${*:2}"
}

# DuckDB keeps bytea and inet as their text, which is less work than PostgreSQL's.
in_duckdb_types() {
    sed 's/ jsonb/ json/; s/ bytea/ text/; s/ inet/ text/'
}

# load SHAPE: DuckDB makes the rows, and each of the three then loads them from one file.
load() {
    local definitions table method ours
    local -A took=([heap]='0 0')
    definitions=$(expanded "$1" | grep '^CREATE')
    {
        expanded "$1" | grep '^CREATE\|^INSERT' | in_duckdb_types
        awk -v to="$scratch" '{ printf "COPY %s TO \047%s/%s.csv\047 (HEADER false);\n", $3, to, $3 }' <<<"$definitions"
    } | "${duckdb[@]}"
    "${duckdb[@]}" "$data/$1.duck" "$(in_duckdb_types <<<"$definitions")"
    for method in "${methods[@]}"; do
        sql -c "CREATE SCHEMA $1_$method; SET search_path = $1_$method; SET default_table_access_method = $method" \
            -c "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)" -c "$definitions"
    done
    while read -r _ _ table _; do
        [[ -z ${NODES:-} ]] || sql -c "ALTER TABLE $1_aisle.$table SET (distribute_on = 'random')"
        ours=$scratch/$table.csv
        if grep -q "TABLE $table .*\[\]" <<<"$definitions"; then
            ours=$scratch/braces.csv
            tr '[]' '{}' <"$scratch/$table.csv" >"$ours"
        fi
        for method in "${methods[@]}"; do
            took[$method]=$(RUNS=1 time_server "COPY $1_$method.$table FROM '$ours' (FORMAT csv)")
        done
        row "load $table" "${took[aisle]}" "$(RUNS=1 time_duckdb "$data/$1.duck" "COPY $table FROM '$scratch/$table.csv' (HEADER false)")" "${took[heap]}"
        [[ ${HEAP:-on} == off ]] || sql -c "VACUUM ANALYZE $1_heap.$table"
        expanded "$1" | sed -n "/^ALTER TABLE $table /p" | sql -c "SET search_path = $1_aisle" -f - -c "CALL aisle.groom('$table')"
    done <<<"$definitions"
    rm "$scratch"/*.csv
    expanded "$1" | sed -n '/^DELETE/p' | tee "$scratch/changes.sql" | "${duckdb[@]}" "$data/$1.duck" >/dev/null
    for method in "${methods[@]}"; do sql -c "SET search_path = $1_$method" -f "$scratch/changes.sql"; done
}

drop() {
    rm "$data/$1.duck"
    for method in "${methods[@]}"; do sql -c 'SET client_min_messages = warning' -c "DROP SCHEMA $1_$method CASCADE"; done
}

# Runs the timing function after a restart, with nothing cached, if COLD is on.
timed() {
    if [[ ${COLD:-} == on ]]; then
        "$aisle" stop 2>/dev/null
        "$aisle" start 2>/dev/null
        find "$data" -type f -size +1M -exec sh -c 'for f; do sync "$f"; dd if="$f" iflag=nocache count=0 status=none; done' sh {} +
        RUNS=1 "$@"
    else
        "$@"
    fi
}

# time_heap SHAPE QUERY: a query that is stopped counts as that long, and its answer is not compared.
time_heap() {
    if [[ ${HEAP:-on} == off ]]; then
        echo 0 0
    elif ANSWER=$scratch/heap RUNS=$heap_runs timed time_server "$2" -c "search_path=$1_heap" -c "statement_timeout=$heap_limit_ms" 2>"$scratch/errors"; then
        cmp -s <(sort "$scratch/aisle") <(sort "$scratch/heap") || die "heap's answer differs: $2"
    else
        grep -q 'statement timeout' "$scratch/errors" || die "$(<"$scratch/errors")"
    fi
}

shapes=("$@")
(($# > 0)) || mapfile -t shapes < <(basename -s .sql "$root"/bench/shapes/*.sql)
printf '%-70s %9s %8s %8s %8s\n' '' 'Aisle ms' DuckDB 'by CPU' heap
for shape in "${shapes[@]}"; do
    echo "== $shape"
    [[ -e $data/$shape.duck ]] || load "$shape"
    while IFS= read -r line; do
        query=${line%%;*}
        [[ $query =~ ${ONLY:-.} ]] || continue
        theirs=${line#*; -- } # DuckDB's spelling, where it differs
        ours=$(ANSWER=$scratch/aisle timed time_server "$query" -c "search_path=${shape}_aisle" -c aisle.engine=required)
        heap=$(time_heap "$shape" "$query")
        row "${query#SELECT }" "$ours" "$(timed time_duckdb "$data/$shape.duck" "${theirs%;}")" "$heap"
    done < <(expanded "$shape" | sed '1,/^-- queries/d')
    [[ -n ${KEEP:-} ]] || drop "$shape"
done
[[ -z ${KEEP:-} ]] || "$aisle" stop 2>/dev/null
