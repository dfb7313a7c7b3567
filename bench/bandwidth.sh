#!/usr/bin/env bash
# How near scans come to the memory's bandwidth, on all cores.
#   bench/bandwidth.sh [MILLIONS]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=bench/timing.sh
. "$root/bench/timing.sh"

make_scratch
cores=$(nproc)
"$aisle" start 2>/dev/null
sql -c 'CREATE TABLE seed AS SELECT hashint8extended(i, 1) >> 16 AS x FROM generate_series(1, 1000000) i' \
    -c "CREATE TABLE noise AS SELECT x + i AS x FROM seed, generate_series(1, ${1:-100}) i" -c CHECKPOINT
bytes=$(sql -c "SELECT pg_relation_size('noise')")
file=$AISLE_DIR/data/$(sql -c "SELECT pg_relation_filepath('noise')")
cc -O3 -march=native -o "$scratch/memory_rate" "$root/bench/memory_rate.c"

# report LABEL BYTES MILLISECONDS
report() {
    awk -v label="$1" -v rate="$(($2 / 1000))" -v ms="$3" -v most="$memory" \
        'BEGIN { printf "%-40s %6.1f GB/s, %3.0f%%\n", label, rate / ms / 1e3, 100 * rate / ms * 1e6 / most }'
}

memory=$(seq "$cores" | xargs -P "$cores" -I {} "$scratch/memory_rate" | awk '{ all += $1 } END { printf "%.0f", all }')
report 'A loop over memory' "$memory" 1000
began=$(microseconds)
seq $((cores * 5)) | xargs -P "$cores" -I {} dd if="$file" of=/dev/null bs=256k status=none
report "Reading the table's cached file" $(($(stat -c %s "$file") * cores * 5)) $((($(microseconds) - began) / 1000))
for query in 'count(*) FROM noise WHERE x > 0' 'sum(x / 2) FROM noise'; do
    read -r wall _ <<<"$(RUNS=5 time_server "SELECT $query")"
    report "$query" "$bytes" "$wall"
done
