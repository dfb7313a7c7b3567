# shellcheck shell=bash
# For shell tests of a grid.  Source it after shell.sh.

# start_grid NODES [AISLE-START-ARGUMENT...]: database postgres gets tests/lib/*.sql.  A test kills processes and
# not the machine, so it loses nothing by going without fsync.
start_grid() {
    # shellcheck disable=SC2154 # shell.sh sets root
    local libraries=("$root"/tests/lib/*.sql)
    copy_new_warehouse "$1"
    aisle start --nodes "$1" --set timezone=UTC --set shared_buffers=32MB --set fsync=off --set aisle.auto_groom=off "${@:2}"
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null "${libraries[@]/#/--file=}"
}

# The directory of a node, or of "controller".
server_dir() {
    [[ $1 == controller ]] && echo "$AISLE_DIR" || echo "$AISLE_DIR/nodes/$1"
}

# pids_of SERVER
pids_of() {
    { aisle status -D "$(server_dir "$1")" || true; } | awk '$1 == "process" && $3 !~ /^node[0-9]+(-standby)?:$/ { print $2 }'
}

# kill_server SERVER: kill -9 on all its processes.  "aisle start" brings it back.
kill_server() {
    local pids
    mapfile -t pids < <(pids_of "$1")
    kill -STOP "${pids[@]}" 2>/dev/null || true # or the postmaster might see a backend die, and replace it
    kill -9 "${pids[@]}" 2>/dev/null || true # a backend may have ended by itself
    AISLE_DIR=$(server_dir "$1") wait_until is_stopped
}

# node_database NODE [DATABASE]: the name of the node's database for one of the controller's.
node_database() {
    sql "SELECT format('aisle_%s_%s_%s', system_identifier, d.oid, n.id)
         FROM pg_control_system(), pg_database AS d, aisle.grid_node AS n
         WHERE datname = current_database() AND n.name = '$1'" -d "${2:-postgres}"
}

# node_sql NODE STATEMENT [PSQL-ARGUMENT...]: runs it on the node, in its database postgres unless -d says otherwise.
node_sql() {
    aisle sql --url "$(aisle url --node "$1")" -XqAt -v ON_ERROR_STOP=1 -c "${@:2}"
}

# Fails if any server has logged a crash or a sanitizer's report.
no_server_crashed() {
    ! grep -E -m 1 -A 40 'Sanitizer|runtime error|PANIC:|terminated by signal' "$AISLE_DIR/server.log" \
        "$AISLE_DIR"/nodes/*/server.log || fail "a server crashed"
}

# open_session NAME [PSQL-ARGUMENT...]: a psql that stays, for tell and hear.  Its backend is ${backend[NAME]}.
declare -A session_input session_output backend
open_session() {
    # shellcheck disable=SC2154 # shell.sh sets scratch
    local pipe=$scratch/session-$1 input output
    rm -f "$pipe".{in,out}
    mkfifo "$pipe".{in,out}
    aisle sql -XqAt "${@:2}" <"$pipe.in" >"$pipe.out" 2>&1 &
    exec {input}>"$pipe.in" {output}<"$pipe.out"
    session_input[$1]=$input
    session_output[$1]=$output
    # shellcheck disable=SC2034 # for the tests
    backend[$1]=$(ask "$1" 'SELECT pg_backend_pid()')
}

# tell NAME STATEMENTS: does not wait.
tell() {
    printf '%s;\n\\echo over\n' "$2" >&"${session_input[$1]}"
}

# hear NAME: waits, and prints the rows and messages of what it was told.
hear() {
    local line
    while IFS= read -r -t 120 -u "${session_output[$1]}" line && [[ $line != over ]]; do
        echo "$line"
    done
}

ask() {
    tell "$@"
    hear "$1"
}

# is_held PID: whether a fault point has stopped it.
is_held() {
    [[ $(<"/proc/$1/stat") == *") T "* ]]
}

# create_accounts DATABASE: ids 1 to 10 on node1 and 11 to 20 on node2, each with a balance of 100.
create_accounts() {
    sql 'CREATE TABLE account (id int PRIMARY KEY, balance int)' \
        -c "CALL aisle.partition_by('account', 'node1', 'id <= 10', 'node2', 'id > 10')" \
        -c 'INSERT INTO account SELECT i, 100 FROM generate_series(1, 20) i' -d "$1"
}

# add AMOUNT ID: prints the statement.
add() {
    echo "UPDATE account SET balance = balance + $1 WHERE id = $2"
}

nothing_is_prepared() {
    local node
    for node in node1 node2; do
        prints 0 node_sql "$node" 'SELECT count(*) FROM pg_prepared_xacts' || return
    done
}

# run_on_grid SCRIPT...: runs SQL tests in one session, and then leaves the schemas as start_grid made them.
run_on_grid() {
    local libraries=("$root"/tests/lib/*.sql)
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null "${@/#/--file=}"
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -c 'SET client_min_messages = warning' \
        -c 'DROP SCHEMA IF EXISTS t, h, a, r, public CASCADE' -c 'CREATE SCHEMA public' \
        -c 'GRANT USAGE ON SCHEMA public TO PUBLIC' "${libraries[@]/#/--file=}"
}
