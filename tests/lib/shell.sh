# shellcheck shell=bash
# Sourced by each test in tests/shell.  The test stops at its first failing command.  It gets what build.sh gives, and:
#   $scratch    an empty directory; every warehouse under it is stopped, and it is removed, at exit
#   $AISLE_DIR  a place under $scratch for a warehouse, not yet started

set -Eeuo pipefail

# shellcheck source=tests/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"
unset "${!PG@}"
create_scratch test

# shellcheck source=tests/lib/sanitizer.sh
source "$root/tests/lib/sanitizer.sh"

clean_up() {
    local is_clean=true
    stop_warehouses
    ! show_sanitizer_reports || is_clean=false
    rm -rf "$scratch"
    $is_clean || exit 1
}
trap clean_up EXIT
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

fail() {
    echo "$0:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# sql STATEMENT [PSQL-ARGUMENT...]: prints the rows, unaligned.
sql() {
    aisle sql -XqAt -v ON_ERROR_STOP=1 -c "$@"
}

only_if_long() {
    if [[ -z ${LONG:-} ]]; then
        echo 'This test runs only with LONG=1.'
        exit 0
    fi
}

# equal GOT WANT
equal() {
    [[ $1 == "$2" ]] || fail "got \"$1\", want \"$2\""
}

# matches TEXT REGEX
matches() {
    [[ $1 =~ $2 ]] || fail "got \"$1\", want a match for \"$2\""
}

# fails REGEX COMMAND...: the command must exit non-zero, and print a match.
fails() {
    local output
    if output=$("${@:2}" 2>&1); then
        fail "\"${*:2}\" succeeded: $output"
    fi
    matches "$output" "$1"
}

# wait_until COMMAND...: repeats the command until it succeeds.
wait_until() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for \"$*\""
        sleep 0.05
    done
}

# prints TEXT COMMAND...: a condition for wait_until.
prints() {
    [[ $("${@:2}") == "$1" ]]
}

# copy_new_warehouse NODES: fills $AISLE_DIR from one that a whole run's tests share, in a third of initdb's time.
copy_new_warehouse() {
    local original=${ORIGINALS:-$scratch}/original-$1 nodes=()
    [[ ! -d $AISLE_DIR/data ]] || return 0
    (($1 == 0)) || nodes=(--nodes "$1")
    {
        flock 9
        if [[ ! -d $original ]]; then
            aisle start -D "$original.new" "${nodes[@]}" --set fsync=off --set shared_buffers=16MB 9>&-
            aisle stop -D "$original.new"
            find "$original.new" -name postgresql.auto.conf -exec truncate --size 0 {} +
            mv "$original.new" "$original"
        fi
    } 9>"$original.lock"
    cp --archive --no-target-directory "$original" "$AISLE_DIR"
}

# start_warehouse [AISLE-START-ARGUMENT...]: a first start, for a test that is not about the launcher.
# shellcheck disable=SC2120
start_warehouse() {
    copy_new_warehouse 0
    aisle start "$@"
}

# start_on_some_port [ARGUMENT...]: starts the warehouse on a free TCP port, and sets $port.
start_on_some_port() {
    copy_new_warehouse 0
    for _ in 1 2 3; do
        port=$((20000 + RANDOM % 10000))
        ! aisle start --port "$port" "$@" || return 0
    done
    return 1
}

# The ids of the processes of the warehouse in $AISLE_DIR.
server_pids() {
    { aisle status || true; } | awk '$1 == "process" { print $2 }'
}

is_stopped() {
    ! aisle status >/dev/null
}

# Ends them all at once, with kill -9.
crash() {
    local pids
    mapfile -t pids < <(server_pids)
    ((${#pids[@]} > 0)) || fail "there is no server to crash"
    kill -STOP "${pids[@]}" 2>/dev/null || true # or the postmaster might see a backend die, and replace it
    kill -9 "${pids[@]}" 2>/dev/null || true # a backend may have ended by itself
    wait_until is_stopped
}
