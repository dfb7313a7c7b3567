# shellcheck shell=bash
# Who gets through a gateway, its TLS to the server, and its life beside a warehouse.
source tests/lib/shell.sh

gateways=()
trap 'kill "${gateways[@]}" 2>/dev/null || true; clean_up' EXIT

start_on_some_port --set shared_buffers=16MB

# ask URL STATEMENT
ask() {
    "${as_guest[@]}" "$pg_bin/psql" -XAtwq "$1" -c "$2"
}
as_guest=()

# serve ARGUMENT...: starts a gateway, and sets its URLs.
serve() {
    rm -f "$scratch/urls"
    mkfifo "$scratch/urls"
    aisle gateway "$@" >"$scratch/urls" &
    gateways+=($!)
    { read -r by_socket && { [[ $* != *--port* ]] || read -r by_tcp; }; } <"$scratch/urls"
}

serve_on_some_port() {
    serve "$@" --port $((30000 + RANDOM % 2000)) || serve "$@" --port $((30000 + RANDOM % 2000))
}

vendor='CREATE TEMP TABLE t (k BYTEINT) DISTRIBUTE ON (k); SELECT current_user'
equal "$(ask "$(aisle url)" "$vendor") $(ask "$(aisle url --tcp)" "$vendor")" 'postgres postgres'
fails 'syntax error' ask "$(aisle url --direct)" "$vendor"
fails 'syntax error' ask "$(aisle url --direct --tcp)" "$vendor"
equal "$(sql "$vendor" --url "$(aisle url --direct)") $(sql "$vendor" --url "$(aisle url)")" 'postgres postgres'

# A certificate that serves for the server, and as a client's for the role "certified".
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=certified -days 2 \
    -addext subjectAltName=DNS:warehouse.test -keyout "$scratch/key" -out "$scratch/certificate" 2>/dev/null
data=$AISLE_DIR/data
install -m 600 -o "$(stat -c %u "$data")" "$scratch/key" "$data/server.key"
install -m 600 -o "$(stat -c %u "$data")" "$scratch/certificate" "$data/server.crt"
cat >"$data/pg_hba.conf" <<'RULES'
local   all all                    trust
host    all trusted   127.0.0.0/8  trust
hostssl all certified 127.0.0.0/8  scram-sha-256 clientcert=verify-full
host    all all       127.0.0.0/8  scram-sha-256
RULES
sql "CREATE ROLE trusted LOGIN; CREATE ROLE clerk LOGIN PASSWORD 'secret'; CREATE ROLE certified LOGIN PASSWORD 'secret'"
aisle stop
aisle start --set ssl=on --set ssl_ca_file=server.crt

# On TCP the server's rules for TCP hold, though the gateway's account is trusted on its socket.
tcp="host=127.0.0.1 port=$port dbname=postgres"
equal "$(ask "$tcp user=clerk password=secret" "$vendor")" clerk
fails 'no password supplied' ask "$tcp user=postgres" 'SELECT 1'
fails 'password authentication failed' ask "$tcp user=postgres password=secret" 'SELECT 1'
fails 'only with a password' ask "$tcp user=trusted" 'SELECT 1'
fails "server's own TCP address" aisle gateway --url "$(aisle url --direct)" --port "$((port + 1))"

# A remote server: TLS is libpq's, and neither the URL's password nor its certificate is lent to TCP clients.
remote="hostaddr=127.0.0.2 port=$port dbname=postgres user=certified password=secret sslmode=verify-full
    sslrootcert=$scratch/certificate sslcert=$scratch/certificate sslkey=$scratch/key"
fails 'does not match host name' aisle gateway --url "$remote host=other.test"
fails 'cannot honour channel_binding=require' aisle gateway --url "$remote host=warehouse.test channel_binding=require"
remote+=' host=warehouse.test'
mkdir -m 755 "$scratch/sockets"
serve_on_some_port --url "$remote" --socket-dir "$scratch/sockets"
encrypted='SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'
equal "$(ask "$by_socket&password=secret" "$encrypted; $vendor" | xargs)" 't certified'
equal "$(ask "$by_tcp?user=clerk&password=secret" "$encrypted; $vendor" | xargs)" 't clerk'
equal "$(sql "$encrypted; $vendor" --url "$remote" | xargs)" 't certified'
fails 'no password supplied' ask "$by_socket" 'SELECT 1'
fails 'requires a valid client certificate' ask "$by_tcp?password=secret" 'SELECT 1'
equal "$(seq 400000 | sql 'CREATE TEMP TABLE n (n int) USING heap' -c 'COPY n FROM STDIN' -c 'COPY n TO STDOUT' --url "$remote" | cksum)" \
    "$(seq 400000 | cksum)"
fails 'already in use' aisle gateway --url "$remote" --socket-dir "$scratch/sockets" --port "${by_socket##*=}"

# Only root can play a second user.  The socket's mode keeps one out, and so does the gateway itself.
serve --url "$(aisle url --direct)" --socket-dir "$scratch/sockets"
equal "$(ask "$by_socket" "$vendor")" postgres
if ((EUID == 0)); then
    as_guest=(setpriv --reuid=daemon --regid=daemon --clear-groups env -C / HOME=/)
    fails 'Permission denied' ask "$(aisle url --direct)" 'SELECT 1'
    fails 'Permission denied' ask "$(aisle url)" 'SELECT 1'
    fails 'Permission denied' ask "$by_socket" 'SELECT 1'
    chmod 777 "$scratch/sockets/.s.PGSQL.6432"
    fails 'serves only the account that runs it' ask "$by_socket" 'SELECT 1'
    as_guest=()
fi
kill "${gateways[@]}" 2>/dev/null || true
wait
equal "$(ls -A "$scratch/sockets")" ''

# The warehouse's gateway is shown, runs as the server's account, comes back if killed, and ends with the server.
gateway_pids() {
    aisle status | awk '$1 == "process" && $3 == "gateway" { print $2 }'
}
one_gateway() {
    [[ $(gateway_pids) =~ ^[0-9]+$ ]]
}
wait_until one_gateway
equal "$(stat -c %u "/proc/$(gateway_pids)")" "$(stat -c %u "$data")"
kill -9 "$(gateway_pids)"
wait_until prints '' gateway_pids
equal "$(sql "$vendor")" postgres
url=$(aisle url)
kill -INT "$(head -n 1 "$data/postmaster.pid")"
wait_until prints '' server_pids
fails 'Connection refused' ask "$url" 'SELECT 1'
