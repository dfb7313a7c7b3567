# shellcheck shell=bash
# Sourced by the scripts in bench/.  It adds $aisle to what tests/lib/build.sh sets, and ends the script at its first
# failing command.

set -euo pipefail

# shellcheck source=tests/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tests/lib/build.sh"
aisle=$build/bin/aisle

die() {
    echo "bench/${0##*/}: $*" >&2
    exit 1
}

say() {
    echo "bench/${0##*/}: $*" >&2
}

find_duckdb() {
    duckdb=${DUCKDB:-$(command -v duckdb || echo "$root/build/duckdb/bin/duckdb")}
    if [[ -z ${DUCKDB:-} && ! -x $duckdb ]]; then
        command -v micromamba >/dev/null || die "DuckDB is missing: put duckdb or micromamba on PATH, or set DUCKDB"
        say "installing DuckDB in build/duckdb"
        micromamba create -q -y -p "$root/build/duckdb" -c conda-forge duckdb-cli >&2
    fi
    # shellcheck disable=SC2034 # for the scripts that source this one
    duckdb_version=$("$duckdb" --version) || die "could not run $duckdb"
    cores=$(nproc)
    duckdb=("$duckdb" -init /dev/null -batch -bail -csv -noheader -cmd "SET threads = $cores")
}

remove_scratch() {
    stop_warehouses
    rm -rf "$scratch"
}

# Makes the folder $scratch, and points $AISLE_DIR into it.  At exit its warehouses stop, and it is removed.
make_scratch() {
    create_scratch bench
    trap remove_scratch EXIT
}

pgbench() {
    "$pg_bin/pgbench" "$@"
}

sql() {
    "$aisle" sql -XqAt -v ON_ERROR_STOP=1 "$@"
}

microseconds() {
    echo "${EPOCHREALTIME//[!0-9]/}"
}

# write_sales ROWS FILE: makes the empty table sale, and a file of clean CSV for it.
write_sales() {
    sql -c 'CREATE TABLE sale (id bigint, shop int, item int, customer int, day date, quantity int, price numeric(12, 2),
                               status text, note text)'
    "$aisle" sql --direct -Xqc "COPY (
        SELECT n, h % 500, h % 200000, h / 7 % 3000000, date '2020-01-01' + (h % 2000)::int, 1 + h % 50, (h % 1000000 / 100.0)::numeric(12, 2),
               (ARRAY['open', 'shipped', 'returned'])[1 + h % 3], 'order ' || h % 100000 || ' by the usual route'
        FROM (SELECT n, abs(hashint4(n)::bigint) AS h FROM (SELECT generate_series(1, $1) AS n) numbers) hashes) TO STDOUT csv" >"$2"
}

# The milliseconds that the servers' processes have used, those that have ended included.
read_processor_time() {
    local servers
    servers=$(find "$AISLE_DIR" -maxdepth 4 -name postmaster.pid -exec head -qn 1 {} +)
    { cat /proc/[0-9]*/stat 2>/dev/null || true; } | awk -v servers=" ${servers//$'\n'/ } " -v hertz="$(getconf CLK_TCK)" '
        index(servers, " " $1 " ") || index(servers, " " $4 " ") { ticks += $14 + $15 + $16 + $17 }
        END { print ticks * 1000 / hertz }'
}

# A process that ends during a reading may be missed.
processor_time() {
    local before now=
    until before=$now now=$(read_processor_time) && [[ $now == "$before" ]]; do
        sleep 0.03
    done
    echo "$now"
}
