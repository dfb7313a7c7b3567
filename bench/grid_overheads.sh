#!/usr/bin/env bash
# Times a lookup on one node beside one server, and a broadcast join beside one with a replica.  Run make first.
#
#   bench/grid_overheads.sh [MILLIONS [NODES]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

rows=$((${1:-2} * 1000000)) nodes=${2:-4} dimension_rows=111146

make_scratch
"$aisle" start --nodes "$nodes" 2>/dev/null

# latency PROTOCOL QUERY: in milliseconds.  It is the median, since the first use of each node connects to it.
latency() {
    pgbench -n -T 3 -M "$1" -l --log-prefix "$scratch/latency" \
        -f <(printf '\\set k random(1, %d)\n%s\n' "$dimension_rows" "$2") "$("$aisle" url --direct)" >/dev/null
    cut -d ' ' -f 3 "$scratch"/latency.* | sort -n | awk '{ times[NR] = $1 } END { print times[int((NR + 1) / 2)] / 1000 }'
    rm "$scratch"/latency.*
}

for placement in '' 'WITH (distribute_on = id)'; do
    side=${placement:+grid}
    sql -c "CREATE TABLE scanned_${side:-one} $placement AS
            SELECT i AS id, 'name ' || i AS name, i % 25 AS nation FROM generate_series(1, $dimension_rows) i" \
        -c "CREATE TABLE indexed_${side:-one} $placement AS TABLE scanned_${side:-one}" \
        -c "ALTER TABLE indexed_${side:-one} ADD PRIMARY KEY (id)"
done
printf '%-36s %12s %12s\n' 'lookup of one row, ms' 'one server' "$nodes nodes"
for table in indexed scanned; do
    for protocol in simple prepared; do
        printf '%-36s %12s %12s\n' "$table, $protocol" "$(latency "$protocol" "SELECT * FROM ${table}_one WHERE id = :k")" \
            "$(latency "$protocol" "SELECT * FROM ${table}_grid WHERE id = :k")"
    done
done

sql -c "CREATE TABLE fact WITH (distribute_on = id) AS
        SELECT i AS id, abs(hashint4(i)) % $dimension_rows + 1 AS customer, i % 1000 AS amount FROM generate_series(1, $rows) i"
printf '\n%-36s %12s %12s\n' "$rows rows joined to $dimension_rows" ms 'bytes moved'
query='SELECT nation, sum(amount) FROM fact JOIN scanned_grid d ON d.id = customer GROUP BY nation'
for way in broadcast replica; do
    [[ $way == broadcast ]] || sql -c "CALL aisle.replicate('scanned_grid')"
    printf '%-36s %12s %12s\n' "$way" "$(latency simple "$query")" \
        "$(sql -c "$query" -c 'SELECT bytes_moved FROM aisle.last_query' | tail -n 1)"
done
