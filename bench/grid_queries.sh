#!/usr/bin/env bash
# Times a workload on local nodes beside one server, and checks that the answers are the same.  Run make first.
#
#   bench/grid_queries.sh FOLDER DATA [NODES [LAYOUT...]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

(($# >= 2)) || die "give a workload's folder, and the folder of its TABLE.tbl files"
folder=$1 data=$2 nodes=${3:-4} runs=${RUNS:-5}
layouts=("${@:4}")
((${#layouts[@]} > 0)) || layouts=(hashed replicated)
largest=$(stat -L -c %s "$data"/*.tbl | sort -n | tail -n 1)

# Within an eighth of the largest table's size.
is_fact() {
    (($(stat -L -c %s "$1") * 8 >= largest))
}

first_column() {
    sql -c "SELECT attname FROM pg_attribute WHERE attrelid = '$1'::regclass AND attnum = 1"
}

# spread_by_fdw TABLE FILE: a heap table on each node, read through the table's foreign children.
spread_by_fdw() {
    local node columns loads=()
    columns=$(sql -c "SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
                      FROM pg_attribute WHERE attrelid = '$1'::regclass AND attnum > 0")
    for ((node = 1; node <= nodes; node++)); do
        split -n "l/$node/$nodes" "$2" | sed 's/|$//' |
            sql --url "$("$aisle" url --node "node$node")" -c "CREATE TABLE public.$1 ($columns) USING heap" \
                -c "COPY public.$1 FROM STDIN (DELIMITER '|')" -c "VACUUM ANALYZE public.$1" &
        loads+=($!)
        sql -c "CREATE FOREIGN TABLE $1_$node () INHERITS ($1) SERVER stock$node OPTIONS (schema_name 'public', table_name '$1')"
    done
    for node in "${loads[@]}"; do wait "$node"; done
}

add_stock_servers() {
    local node
    sql -c 'CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public'
    for ((node = 1; node <= nodes; node++)); do
        sql -c "$(sql --url "$("$aisle" url --node "node$node")" -c "SELECT format(
            'CREATE SERVER stock$node FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L,
                 async_capable ''true'', fetch_size ''10000'');
             CREATE USER MAPPING FOR CURRENT_USER SERVER stock$node OPTIONS (user %L)',
            current_setting('unix_socket_directories'), current_setting('port'), current_database(), current_user)")"
    done
}

# placement_for LAYOUT TABLE FILE: prints distribute_on, or nothing.
placement_for() {
    if [[ $1 == hashed ]] || { [[ $1 =~ ^(replicated|controller)$ ]] && is_fact "$3"; }; then
        first_column "$2"
    elif [[ $1 =~ ^(replicated|random)$ ]]; then
        echo "$1"
    fi
}

load() {
    local file table placement
    sql -c "CREATE SCHEMA $1" -c "SET default_table_access_method = $([[ $1 == fdw ]] && echo heap || echo aisle)" -f "$folder/schema.sql"
    [[ $1 != fdw ]] || add_stock_servers
    for file in "$data"/*.tbl; do
        table=$(basename "$file" .tbl)
        placement=$(placement_for "$1" "$table" "$file")
        [[ -z $placement ]] || sql -c "ALTER TABLE $table SET (distribute_on = '$placement')"
        if [[ $1 == fdw ]] && is_fact "$file"; then
            spread_by_fdw "$table" "$file"
        else
            "$aisle" load --delimiter '|' --no-header -- "$table" "$file" >&2
        fi
        [[ $1 != fdw ]] || sql -c "ANALYZE $table"
    done
}

# measure LAYOUT: a line for each query, with its best time and a digest of its rows.
measure() {
    local query run count=$runs
    [[ $1 != fdw ]] || count=0
    for query in "$folder"/queries/*.sql; do
        for ((run = 0; run <= count; run++)); do
            printf '\\o %s\n\\i %s\n' "$scratch/answer" "$query"
        done | sql -c '\timing on' -f - | awk '$1 == "Time:" && (!best || $2 < best) { best = $2 } END { printf "%s ", best }'
        echo "$(sort "$scratch/answer" | cksum | cut -d ' ' -f 1) $(basename "$query" .sql)"
    done
}

make_scratch
"$aisle" start --nodes "$nodes" 2>/dev/null
for layout in single "${layouts[@]}"; do
    [[ $layout =~ ^(single|hashed|replicated|controller|random|fdw)$ ]] || die "there is no layout \"$layout\""
    export PGOPTIONS="-c search_path=$layout"
    say "loading $layout"
    load "$layout"
    measure "$layout" >"$scratch/$layout"
    [[ $layout != single ]] || continue
    printf '\n%-16s %12s %12s %8s\n' "$nodes nodes, ms" 'one server' "$layout" ratio
    paste "$scratch/single" "$scratch/$layout" | awk '
        { printf "%-16s %12.2f %12.2f %7.2fx%s\n", $3, $1, $4, $4 / $1, $2 == $5 ? "" : "  DIFFERENT"
          one += log($1); grid += log($4); different += $2 != $5 }
        END { printf "%-16s %12.2f %12.2f %7.2fx\n", "geometric mean", exp(one / NR), exp(grid / NR), exp((grid - one) / NR)
              exit different > 0 }' || die "some answers differ"
done
