# shellcheck shell=bash disable=SC2154 # the variables of shell.sh
# For tests whose clients run until a server is killed, and count their work in the sequence "steps".

# until_crash NAME COMMAND...: gives psql, at $url, what the command prints.
until_crash() {
    { "${@:2}" || true; } | { "$pg_bin/psql" -XqAt -v ON_ERROR_STOP=1 "$url" 2>"$scratch/$1.err" >/dev/null || true; }
}

# start_writers DIGITS LEVEL...: one for each isolation level, seeded with the digits.  They begin the array $clients.
start_writers() {
    local level number=0
    clients=()
    for level in "${@:2}"; do
        number=$((number + 1))
        until_crash "writer$number" echo "SET default_transaction_isolation = '$level'; CALL write_for_ever(0.$1$number);" &
        clients+=($!)
    done
}

has_failed() {
    grep -sH -A 5 ERROR "$scratch"/*.err || grep -A 5 'terminated by signal [^9]' "$AISLE_DIR/server.log"
}

has_reached() {
    has_failed || (($(sql 'SELECT last_value FROM steps') >= $1))
}
