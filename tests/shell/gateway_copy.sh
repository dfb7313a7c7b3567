# shellcheck shell=bash
# COPY through the gateway, with messages split at odd places, a slow server, errors, cancels and clients that vanish.
# SEED and ROUNDS vary it.
source tests/lib/shell.sh

aisle start --set shared_buffers=16MB --set fsync=off
sql 'CREATE TABLE lines (n int, line text)' -c 'CREATE UNLOGGED TABLE heap_lines (LIKE lines) USING heap'
perl tests/gateway/copy.pl "$(sql 'SHOW unix_socket_directories')/.s.PGSQL.6432" "${SEED:-1}" "${ROUNDS:-16}"

gateways() {
    aisle status | grep -c ' gateway$'
}
wait_until prints 1 gateways
! grep -E 'ended on a signal|terminated by signal|invalid (frontend )?message|unexpected message type' "$AISLE_DIR/server.log" ||
    fail 'a process crashed, or the server lost the thread'
