#!/usr/bin/env bash
# Times a workload on local nodes beside one server, and checks that the answers are the same.  Run make first.
#
#   [RUNS=5] [STOP_AT=100] bench/grid_queries.sh FOLDER DATA [NODES [LAYOUT...]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

(($# >= 2)) || die "give a workload's folder, and the folder of its TABLE.tbl files"
folder=$1 data=$2 nodes=${3:-4} runs=${RUNS:-5} stop_at=${STOP_AT:-0}
layouts=("${@:4}")
((${#layouts[@]} > 0)) || layouts=(hashed replicated)
for layout in "${layouts[@]}"; do
    [[ $layout =~ ^(hashed|replicated|controller|random|criteria|fdw)$ || ($layout == *.sql && -f $layout) ]] ||
        die "there is no layout \"$layout\""
done
[[ $stop_at =~ ^[0-9]+$ ]] || die "STOP_AT must be a whole number"
largest=$(stat -L -c %s "$data"/*.tbl | sort -n | tail -n 1)

# Within an eighth of the largest table's size.
is_fact() {
    (($(stat -L -c %s "$data/$1.tbl") * 8 >= largest))
}

first_column() {
    sql -c "SELECT attname FROM pg_attribute WHERE attrelid = 'single.$1'::regclass AND attnum = 1"
}

# The width of the equal ranges, one for each node, that hold the values of the table's first column.
range_width() {
    sql -c "SELECT max($(first_column "$1")) / $nodes + 1 FROM single.$1"
}

# The tables, each after those that its foreign keys refer to.
tables_in_order() {
    sql -c "SELECT format('%s %s', coalesce(confrelid, t.oid)::regclass, t.oid::regclass)
            FROM pg_class t LEFT JOIN pg_constraint ON conrelid = t.oid AND contype = 'f'
            WHERE relnamespace = current_schema::regnamespace AND relkind = 'r'" | tsort
}

# place LAYOUT TABLE
place() {
    if [[ $1 == criteria ]] && is_fact "$2"; then
        sql -c "SELECT format('CALL aisle.partition_by(''$2'', %s)', string_agg(format('''node%s'', %L', n + 1,
                    format('$(first_column "$2") BETWEEN %s AND %s', n * width, (n + 1) * width - 1)), ', '))
                FROM generate_series(0, $nodes - 1) n, CAST($(range_width "$2") AS bigint) width" | sql
    elif [[ $1 == hashed ]] || { [[ $1 =~ ^(replicated|controller)$ ]] && is_fact "$2"; }; then
        sql -c "ALTER TABLE $2 SET (distribute_on = '$(first_column "$2")')"
    elif [[ $1 =~ ^(replicated|random)$ ]]; then
        sql -c "ALTER TABLE $2 SET (distribute_on = '$1')"
    fi
}

load_file() {
    "$aisle" load --delimiter '|' --no-header -- "$1" "$data/$1.tbl" >&2
}

# load LAYOUT
load() {
    local table
    sql -f "$folder/schema.sql"
    [[ $1 != *.sql ]] || sql -f "$1"
    for table in $(tables_in_order); do
        place "$1" "$table"
        load_file "$table"
    done
}

add_stock_servers() {
    local node
    sql -c 'CREATE EXTENSION postgres_fdw SCHEMA public'
    for ((node = 1; node <= nodes; node++)); do
        sql -c "$(sql --url "$("$aisle" url --node "node$node")" -c "SELECT format(
            'CREATE SERVER stock$node FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L,
                 async_capable ''true'', fetch_size ''10000'', use_remote_estimate ''true'');
             CREATE USER MAPPING FOR CURRENT_USER SERVER stock$node OPTIONS (user %L)',
            current_setting('unix_socket_directories'), current_setting('port'), current_database(), current_user)")"
    done
}

# Makes the table one of foreign partitions, by ranges of its first column, and loads them all at once.
spread_by_fdw() {
    local node columns width loads=()
    columns=$(sql -c "SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
                      FROM pg_attribute WHERE attrelid = '$1'::regclass AND attnum > 0")
    width=$(range_width "$1")
    sql -c "DROP TABLE $1" -c "CREATE TABLE $1 ($columns) PARTITION BY RANGE ($(first_column "$1"))"
    for ((node = 1; node <= nodes; node++)); do
        sql -c "CREATE FOREIGN TABLE $1_$node PARTITION OF $1 FOR VALUES FROM ($(((node - 1) * width))) TO ($((node * width)))
                SERVER stock$node OPTIONS (schema_name 'public', table_name '$1')"
        mkfifo "$scratch/$1.$node"
        sql --url "$("$aisle" url --node "node$node")" -1 -c "CREATE UNLOGGED TABLE public.$1 ($columns) USING heap" \
            -c "COPY public.$1 FROM STDIN (DELIMITER '|', FREEZE)" -c "ANALYZE public.$1" <"$scratch/$1.$node" &
        loads+=($!)
    done
    awk -v width="$width" -v nodes="$nodes" -v prefix="$scratch/$1." '
        BEGIN { for (node = 0; node < nodes; node++) printf "" >(pipe[node] = prefix (node + 1)) }
        NR == 1 { trailing = /\|$/ }
        { print substr($0, 1, length($0) - trailing) >pipe[int($0 / width)] }' "$data/$1.tbl"
    for node in "${loads[@]}"; do wait "$node"; done
}

load_fdw() {
    local table
    sql -c 'SET default_table_access_method = heap' -f "$folder/schema.sql"
    add_stock_servers
    PGOPTIONS+=' -c enable_partitionwise_join=on -c enable_partitionwise_aggregate=on'
    for table in $(tables_in_order); do
        if is_fact "$table"; then
            spread_by_fdw "$table"
            fact=$table
        else
            load_file "$table"
            sql -c "VACUUM ANALYZE $table"
        fi
    done
}

# time_query FILE RUNS [PSQL-ARGUMENT...]: prints its best time, a digest of its rows, and its name.
time_query() {
    local run best
    best=$(for ((run = 0; run < $2; run++)); do
        printf '\\o %s\n\\i %s\n' "$scratch/answer" "$1"
    done | sql -o /dev/null "${@:3}" -c '\timing on' -f - |
        awk '$1 == "Time:" && (!best || $2 < best) { best = $2 } END { print best }') || return
    echo "$best $(sort "$scratch/answer" | cksum | cut -d ' ' -f 1) $(basename "$1" .sql)"
}

measure() {
    local query
    for query in "$folder"/queries/*.sql; do
        time_query "$query" $((runs + 1))
    done
}

# measure_fdw AISLE'S-TIMES: one run, on connections that EXPLAIN has opened.
measure_fdw() {
    local time name limit
    while read -r time _ name; do
        limit=$(awk "BEGIN { printf \"%d\", $time * $stop_at + ($stop_at > 0) }")
        time_query "$folder/queries/$name.sql" 1 -c "EXPLAIN TABLE $fact" -c "SET statement_timeout = $limit" \
            -v VERBOSITY=verbose 2>"$scratch/error" && continue
        grep -q 57014 "$scratch/error" || die "$(<"$scratch/error")"
        echo "$limit stopped $name"
    done <"$1"
}

# compare SCHEMA OTHER-SCHEMA
compare() {
    printf '\n%-16s %12s %12s %13s\n' "$nodes nodes, ms" "${1/#single/one server}" "$2" ratio
    paste "$scratch/$1" "$scratch/$2" | awk '
        function show(name, a, b, is_bound, note) {
            printf "%-16s %12.2f %12.2f %13s%s\n", name, a, b, sprintf(is_bound ? "over %.0fx" : "%.2fx", b / a), note
        }
        { differs = $5 != "stopped" && $2 != $5
          show($3, $1, $4, $5 == "stopped", differs ? "  DIFFERENT" : "")
          one += log($1); grid += log($4); different += differs; stopped += $5 == "stopped" }
        END { show("geometric mean", exp(one / NR), exp(grid / NR), stopped); exit different > 0 }' || die "some answers differ"
}

make_scratch
"$aisle" start --nodes "$nodes" 2>/dev/null
for layout in single "${layouts[@]}"; do
    schema=$(basename "$layout" .sql)
    export PGOPTIONS="-c search_path=$schema"
    say "loading $schema"
    sql -c "CREATE SCHEMA $schema"
    if [[ $layout == fdw ]]; then
        load_fdw
        measure_fdw "$scratch/$previous" >"$scratch/fdw"
        compare "$previous" fdw
    else
        load "$layout"
        measure >"$scratch/$schema"
        [[ $layout == single ]] || compare single "$schema"
        previous=$schema
    fi
done
