#!/usr/bin/env bash
# Times each feature through each interface, on one server and on a grid, beside heap and DuckDB; then the program's
# commands.  Run make first.
#   bench/interfaces.sh [ROWS]
# README.md lists the variables that it reads.
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=bench/interfaces/star.sh
. "$root/bench/interfaces/star.sh"

rows=${1:-1000000}
((rows >= 1000)) || die "ROWS must be at least 1000"
runs=${RUNS:-$((rows <= 100000 ? 40 : rows <= 10000000 ? 3 : 2))}
parts=${PARTS:-one one-commands grid duckdb $( ((rows > 10000000)) || echo grid-commands heap)}
used="SELECT concat_ws(' ', 'used', blocks_read, nodes_used, join_indexes) FROM aisle.last_query"
make_scratch
: >"$scratch/times"

wants() {
    [[ " $parts " == *" $1 "* ]]
}

# record COLUMN: keeps the names and milliseconds on standard input
record() {
    sed "s/^/$1\t/" >>"$scratch/times"
}

# These run the batches on standard input, and print the name and the milliseconds of each.

by_psql() {
    { printf '%s\n' '\timing on'; as_script '\\echo'; } | sql -o /dev/null "$@" |
        awk '/^Time:/ { sum += $2 } /^end / { print substr($0, 5) "\t" sum; sum = 0 }'
}

# Its clock has whole milliseconds, so a short statement counts its processor time.
by_duckdb() {
    { echo .timer on; as_script .print; } | "${duckdb[@]}" "$scratch/duck" |
        awk '/^Run Time/ { sum += 1000 * ($5 < 0.005 ? $7 + $9 : $5) } /^end / { print substr($0, 5) "\t" sum; sum = 0 }'
}

# by_jdbc HOST FETCH_SIZE [URL'S PARAMETERS]
by_jdbc() {
    java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "/usr/share/java/postgresql.jar:$scratch" Prepared \
        "jdbc:postgresql://$1:$port/postgres?user=postgres&password=$(<"$AISLE_DIR/password")${3:-}" "$2"
}

with_parameters() {
    by_jdbc 127.0.0.2 0
}

with_cursor() {
    by_jdbc 127.0.0.2 10000 '&prepareThreshold=1&options=-c%20plan_cache_mode=force_generic_plan'
}

# time_way COLUMN COUNT reads|writes COMMAND...
time_way() {
    executions "$2" < <(statements "$3") >"$scratch/batches"
    "${@:4}" <"$scratch/batches" | record "$1"
}

# The driver prepares a statement at its fifth run, and five runs later the server may stop planning it.
time_ways() {
    time_way "$1 direct" "$runs" "$2" by_psql --direct
    time_way "$1 gateway" "$runs" "$2" by_psql
    time_way "$1 JDBC" $((runs > 12 ? runs : 12)) "$2" with_parameters
    time_way "$1 cursor" "$runs" "$2" with_cursor
}

# A generic plan must skip the blocks and nodes, and use the join index, that constants do.
check_parameters() {
    executions 1 < <(statements reads | grep '^zone\|^join index') >"$scratch/batches"
    diff <(as_script "$used; --" <"$scratch/batches" | sql | grep '^used') \
        <(awk -v used="$used" '1; $0 == "" { print "\t" used "\n" }' "$scratch/batches" | with_cursor | sed -n 's/^\t//p') >&2 ||
        die "a generic plan reads more than constants do"
}

# time_command LAYOUT NAME COMMAND...
time_command() {
    local start
    start=$(microseconds)
    "${@:3}" >/dev/null 2>"$scratch/errors" || die "$2 failed: $(<"$scratch/errors")"
    printf '%s\t%s\n' "$2" $((($(microseconds) - start) / 1000)) | record "$1 direct"
}

# At most one copy of the rows exists beside the warehouse.
time_commands() {
    time_command "$1" 'aisle unload' "$aisle" unload sale -o "$scratch/sales.csv"
    sql -c 'CREATE TABLE loaded (LIKE sale); ALTER TABLE loaded SET (distribute_on = id)'
    time_command "$1" 'aisle load' "$aisle" load loaded "$scratch/sales.csv"
    rm "$scratch/sales.csv"
    sql -c 'DROP TABLE loaded'
    executions 1 < <(statements reads | grep -v '^large') | as_script -- >"$scratch/reads.sql"
    time_command "$1" 'aisle run: the queries' "$aisle" run "$scratch/reads.sql"
    time_command "$1" 'aisle check' "$aisle" check
    time_command "$1" 'aisle advise' "$aisle" advise
    time_command "$1" 'aisle report' "$aisle" report -o "$scratch/report.html"
    time_command "$1" 'aisle backup' "$aisle" backup "$scratch/backup"
    time_command "$1" 'aisle stop' "$aisle" stop
    time_command "$1" 'aisle start' "$aisle" start
    time_command "$1" 'GROOM on a new key' sql -c 'ALTER TABLE sale ORGANIZE ON (item)' -c 'GROOM TABLE sale'
    drop_warehouse
    time_command "$1" 'aisle restore' "$aisle" restore "$scratch/backup"
    rm -r "$scratch/backup"
}

start_warehouse() {
    port=$((20000 + RANDOM % 10000))
    "$aisle" start --port "$port" --set aisle.auto_groom=off --set autovacuum=off --set max_wal_size=512MB "$@"
}

# time_aisle LAYOUT [--nodes N]
time_aisle() {
    time_command "$1" 'aisle start: the first' start_warehouse "${@:2}"
    time_command "$1" 'INSERT ... SELECT of all' make_star "${2:-}"
    sql -c "CALL aisle.groom('sale')" -c "CALL aisle.groom('item')" # as the worker would, a moment later
    write_hundredth
    if wants "$1"; then
        make_join_index
        check_parameters
        time_ways "$1" reads
        sql -c 'DROP MATERIALIZED VIEW by_region'
        time_ways "$1" writes
    fi
    ! wants "$1-commands" || time_commands "$1"
    drop_warehouse
}

time_heap() {
    start_warehouse --set default_table_access_method=heap 2>/dev/null
    time_command heap 'INSERT ... SELECT of all' make_star
    sql -c 'VACUUM ANALYZE'
    write_hundredth
    for kind in reads writes; do
        time_way 'heap direct' $((rows > 10000000 ? 1 : runs)) "$kind" by_psql --direct
        ((rows > 100000)) || time_way 'heap JDBC' "$runs" "$kind" with_parameters
    done
    drop_warehouse
}

time_duckdb() {
    find_duckdb
    duckdb+=(-cmd 'SET integer_division = true')
    time_command DuckDB 'INSERT ... SELECT of all' "${duckdb[@]}" "$scratch/duck" "$(tables_sql | sed '1d; s/(SELECT \(generate_series([^)]*)\))/\1/')"
    "${duckdb[@]}" "$scratch/duck" "COPY (SELECT * FROM sale WHERE id < $rows / 100) TO '$scratch/hundredth.csv' (HEADER false)"
    time_way 'DuckDB direct' "$runs" reads by_duckdb
    time_way 'DuckDB direct' "$runs" writes by_duckdb
    rm "$scratch/duck"
}

print_table() {
    awk -F '\t' -v title="$rows rows, ms" '
        !($1 in has_column) { has_column[$1]; columns[++width] = $1 }
        !($2 in has_name) { has_name[$2]; names[++height] = $2 }
        !(($1, $2) in least) || $3 < least[$1, $2] { least[$1, $2] = $3 }
        END {
            for (row = -1; row <= height; row++) {
                printf "%-25s", (row < 0 ? title : names[row])
                for (column = 1; column <= width; column++) {
                    split(columns[column], words, " ")
                    time = least[columns[column], names[row]]
                    printf " %7s", (row < 1 ? words[row + 2] : time == "" ? "" : sprintf(time < 10 ? "%.2f" : "%.0f", time))
                }
                print ""
            }
        }' "$scratch/times"
}

trap 'print_table; remove_scratch' EXIT
javac -J-XX:TieredStopAtLevel=1 -d "$scratch" "$root/bench/interfaces/Prepared.java"
[[ $parts != *one* ]] || time_aisle one
[[ $parts != *grid* ]] || time_aisle grid --nodes "${NODES:-4}"
! wants heap || time_heap
! wants duckdb || time_duckdb
