#!/usr/bin/env bash
# bench/gateway.sh [MILLIONS]: what the gateway adds to a trivial query, and to a COPY of that many rows (5).

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
rows=$((${1:-5} * 1000000))
make_scratch
"$aisle" start --set aisle.auto_groom=off
psql=$pg_bin/psql
direct=$("$aisle" url --direct) gateway=$("$aisle" url)

# compare LABEL UNIT COMMAND...: the command prints a time for the URL that is added to it.  Best of five each.
compare() {
    for _ in 1 2 3 4 5; do
        echo "$("${@:3}" "$direct") $("${@:3}" "$gateway")"
    done | awk -v label="$1" -v unit="$2" '
        NR == 1 || $1 < direct { direct = $1 }
        NR == 1 || $2 < gateway { gateway = $2 }
        END { printf "%-22s direct %8.3f %s, gateway %8.3f %s: %+.3f %s, %+.1f%%\n", label, direct, unit, gateway, unit,
                     gateway - direct, unit, 100 * (gateway / direct - 1) }'
}

# latency MODE URL
latency() {
    pgbench -n -M "$1" -t 5000 -f "$scratch/query.sql" "$2" | sed -n 's/^latency average = \(.*\) ms/\1/p'
}

# seconds COMMAND...
seconds() {
    local began
    began=$(microseconds)
    "$@" >/dev/null
    echo "$(($(microseconds) - began))e-6"
}

copy_in() {
    sql -c 'TRUNCATE sale' -c CHECKPOINT
    seconds "$psql" -Xq -c "\\copy sale FROM '$scratch/sale.csv' csv" "$1"
}

load() {
    sql -c 'TRUNCATE sale' -c CHECKPOINT
    seconds "$aisle" load sale "$scratch/sale.csv" --url "$1"
}

copy_out() {
    seconds "$psql" -Xq -c "COPY (TABLE sale LIMIT $((rows / 5))) TO STDOUT" "$1"
}

echo 'SELECT 1' >"$scratch/query.sql"
for mode in simple extended prepared; do
    compare "SELECT 1, $mode" ms latency "$mode"
done
write_sales "$rows" "$scratch/sale.csv"
compare 'COPY FROM, by psql' s copy_in
compare 'COPY FROM, aisle load' s load
compare 'COPY TO, by psql' s copy_out
