# shellcheck shell=bash
# Sourced by the scripts in bench/.  It sets root, build and aisle.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(cd "$root" && realpath -m "${BUILD:-build}")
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

sql() {
    "$aisle" sql -XqAt -v ON_ERROR_STOP=1 "$@"
}

microseconds() {
    echo "${EPOCHREALTIME//[!0-9]/}"
}
