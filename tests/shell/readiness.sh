# shellcheck shell=bash
# aisle check on a server that lacks Aisle: doing just what it says makes the server ready.
source tests/lib/shell.sh

conf=$AISLE_DIR/data/postgresql.conf

aisle start --set shared_buffers=16MB --set fsync=off
sql 'CREATE DATABASE shop TEMPLATE template0' -c 'CREATE ROLE plain LOGIN'
url=$(aisle url --direct)
url=${url/\/postgres\?//shop?}
postgres=$(find "$AISLE_DIR/server" -type f -name postgres)
control=$(find "$AISLE_DIR/server" -type f -name aisle.control)
paths=$(sql "SELECT format('%s = %L', name, setting) FROM pg_settings
             WHERE name IN ('unix_socket_directories', 'dynamic_library_path', 'extension_control_path')")
aisle stop

# As an administrator would, since aisle start puts right what is missing.
pg_ctl() {
    local as_owner=()
    ((EUID != 0)) || as_owner=(runuser -u "$(stat -c %U "$AISLE_DIR/data")" --)
    (cd / && "${as_owner[@]}" "$pg_bin/pg_ctl" -s -D "$AISLE_DIR/data" -p "$postgres" -l "$AISLE_DIR/data/own.log" "$@")
}
trap 'pg_ctl stop -m immediate 2>/dev/null || true; clean_up' EXIT

findings() {
    ! aisle check --url "$url" "$@" || fail "aisle check found nothing"
}

printf '%s\n' "shared_preload_libraries = 'pg_stat_statements'" 'max_worker_processes = 2' "aisle.engine = on" "$paths" >>"$conf"
mv "$control" "$scratch"
pg_ctl start

found=$(findings)
[[ -e $("$pg_config" --sharedir)/extension/aisle.control ]] || matches "$found" 'not installed.*make install PG_CONFIG='
matches "$found" "shared_preload_libraries = 'pg_stat_statements, aisle'.*max_worker_processes is 2.*CREATE EXTENSION aisle;"
[[ $found != *prepared* ]] || fail "a lone server needs no prepared transactions: $found"
matches "$(url=${url/postgres@/plain@} findings)" "shared_preload_libraries = '\.\.\., aisle'"
fails '"aisle check" says' aisle advise --url "$url"
found=$(findings --as-node)
matches "$found" 'max_prepared_transactions = 100'

mv "$scratch/aisle.control" "$control"
grep '^    [a-z_]* = ' <<<"$found" >>"$conf"
pg_ctl stop
pg_ctl start
aisle check --url "$url" --as-node
found=$(findings)
equal "$(grep -c '^error' <<<"$found")" 1
sql "$(tail -n 1 <<<"$found")" --url "$url" --direct
aisle check --url "$url"
