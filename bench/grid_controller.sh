#!/usr/bin/env bash
# Measures the controller's processor time for each node that it contacts, and for each byte that passes through it.
# Run make first.  It needs no quiet machine.
#
#   bench/grid_controller.sh [NODES [MILLIONS]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

nodes=${1:-16} rows=$((${2:-2} * 1000000)) runs=${RUNS:-5}
((nodes >= 2)) || die "it needs two nodes or more"

make_scratch
"$aisle" start --nodes "$nodes" --set aisle.auto_groom=off 2>/dev/null
sql -c "CALL aisle.create_group('one', ARRAY['node1'])" \
    -c "CREATE TABLE on_all WITH (distribute_on = id) AS SELECT i AS id, 0 AS n FROM generate_series(1, 20 * $nodes) i" \
    -c "CREATE TABLE on_one WITH (distribute_on = id, node_group = one) AS TABLE on_all LIMIT 20" \
    -c "CREATE TABLE fact WITH (distribute_on = id) AS
        SELECT i AS id, abs(hashint4(i)) % $rows + 1 AS other, hashint8extended(i, 1) / 4 AS noise FROM generate_series(1, $rows) i" \
    -c "CREATE TABLE dimension WITH (distribute_on = id) AS SELECT * FROM fact WHERE id <= $rows / 2 / $nodes"

coproc session { sql --direct; }

# ask STATEMENT [TIMES]: prints the last row.
ask() {
    local run line last=
    echo '\o /dev/null' >&"${session[1]}"
    for ((run = 1; run < ${2:-1}; run++)); do echo "$1;"; done >&"${session[1]}"
    printf '\\o\n%s;\n\\echo over\n' "$1" >&"${session[1]}"
    while read -r -u "${session[0]}" line || die "\"$1\" failed"; [[ $line != over ]]; do last=$line; done
    echo "$last"
}

# nanoseconds PID...: of processor time, in all their threads
nanoseconds() {
    local pid
    for pid; do cat "/proc/$pid"/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# measure STATEMENT TIMES: sets $own and $theirs, to the controller's and the nodes' nanoseconds for one run.
measure() {
    local own_before theirs_before
    ask "$1" 2 >/dev/null
    own_before=$(nanoseconds "$controller") theirs_before=$(nanoseconds "${backends[@]}")
    ask "$1" "$2" >/dev/null
    own=$((($(nanoseconds "$controller") - own_before) / $2))
    theirs=$((($(nanoseconds "${backends[@]}") - theirs_before) / $2))
}

# per_node LABEL STATEMENT TIMES: TABLE_NAME in the statement stands for each table in turn.
per_node() {
    measure "${2/TABLE_NAME/on_one}" "$3"
    local alone=$own
    measure "${2/TABLE_NAME/on_all}" "$3"
    awk -v label="$1" -v alone="$alone" -v all="$own" -v nodes="$nodes" \
        'BEGIN { printf "%-24s %12.1f %12.1f %12.1f\n", label, alone / 1000, all / 1000, (all - alone) / (nodes - 1) / 1000 }'
}

# per_byte EXCHANGE QUERY
per_byte() {
    [[ $(sql -c "EXPLAIN $2") == *"->  $1"* ]] || die "the plan has no $1: try more rows"
    measure "$2" "$runs"
    awk -v label="$1" -v own="$own" -v theirs="$theirs" -v bytes="$(ask 'SELECT bytes_moved FROM aisle.last_query')" \
        'BEGIN { printf "%-24s %12.1f %12.1f %12.2f %12.1f\n", label, bytes / 1e6, own / 1e6, own / bytes, theirs / own }'
}

ask 'SELECT count(*) FROM on_all' >/dev/null
controller=$(ask 'SELECT pg_backend_pid()')
backends=()
for ((node = 1; node <= nodes; node++)); do
    backends+=("$(sql --url "$("$aisle" url --node "node$node")" \
        -c "SELECT pid FROM pg_stat_activity WHERE application_name = 'aisle $controller'")")
done

printf '%-24s %12s %12s %12s\n' "controller's CPU, us" '1 node' "$nodes nodes" 'each further'
per_node read 'SELECT count(*) FROM TABLE_NAME' $((runs * 100))
per_node 'write and commit' 'UPDATE TABLE_NAME SET n = n + 1' $((runs * 20))

printf '\n%-24s %12s %12s %12s %12s\n' "$rows rows" 'MB in + out' 'CPU, ms' 'ns a byte' 'nodes / it'
per_byte Gather "SELECT max(other), max(noise) FROM (TABLE fact LIMIT $rows) gathered"
per_byte Broadcast 'SELECT max(d.noise) FROM fact JOIN dimension d ON d.other = fact.other'
per_byte Repartition 'SELECT max(a.noise), max(b.noise) FROM fact a FULL JOIN fact b ON a.id = b.other'
