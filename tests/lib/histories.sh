# shellcheck shell=bash disable=SC2154 # the variables of shell.sh
# For tests whose clients run until a server is killed, and count their work in the sequence "steps".

# until_crash NAME COMMAND...: gives psql, at $url, what the command prints.
until_crash() {
    { "${@:2}" || true; } | { "$("$pg_config" --bindir)/psql" -XqAt -v ON_ERROR_STOP=1 "$url" 2>"$scratch/$1.err" >/dev/null || true; }
}

has_failed() {
    grep -sH -A 5 ERROR "$scratch"/*.err || grep -A 5 'terminated by signal [^9]' "$AISLE_DIR/server.log"
}

has_reached() {
    has_failed || (($(sql 'SELECT last_value FROM steps') >= $1))
}
