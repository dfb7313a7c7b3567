# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this one
# Finds the build that $BUILD names, for tests and benchmarks alike.  It puts aisle on PATH, and sets:
#   $root, $build
#   $pg_config, $pg_bin  of the PostgreSQL that it was built for

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(cd "$root" && realpath -m "${BUILD:-build}")
[[ -f $build/obj/pg_config ]] || { echo "$0: nothing is built in $build; run make" >&2; exit 1; }
PATH=$build/bin:$PATH
pg_config=$(<"$build/obj/pg_config")
pg_bin=$("$pg_config" --bindir)

# create_scratch KIND: makes the empty directory $scratch, and points $AISLE_DIR into it.
create_scratch() {
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/aisle-$1.XXXXXX")
    chmod 755 "$scratch" # under root, the server's account must reach the files in it
    export AISLE_DIR=$scratch/warehouse
    trap 'exit 1' INT TERM
}

# Every one under $scratch.
stop_warehouses() {
    local lock
    while IFS= read -r -d '' lock; do
        aisle stop --force -D "${lock%/*}" 2>/dev/null || true
    done < <(find "$scratch" -name aisle.lock -print0)
}
