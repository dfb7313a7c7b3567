#!/usr/bin/env bash
# Each node has a network namespace of its own, and its link is cut in mid-query and in mid-commit (G10).
if [[ ${1:-} != inside ]]; then
    isolate=(unshare --net)
    ((EUID == 0)) || isolate+=(--map-current-user --keep-caps)
    if ! "${isolate[@]}" ip link add type veth; then
        echo 'skipped: network namespaces cannot be made here'
        exit 0
    fi
    exec "${isolate[@]}" bash "$0" inside
fi
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

has_own_network() {
    [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/$$/ns/net)" ]]
}

options=(--set fsync=off --set shared_buffers=32MB)
aisle start "${options[@]}"
for n in 1 2; do
    unshare --net tail --pid=$$ -f /dev/null &
    holder=$!
    wait_until has_own_network "$holder"
    inside=(nsenter "--net=/proc/$holder/ns/net")
    ip link add "wire$n" type veth peer name wire netns "$holder"
    ip address add "10.0.$n.1/24" dev "wire$n"
    ip link set "wire$n" up
    "${inside[@]}" ip address add "10.0.$n.2/24" dev wire
    "${inside[@]}" ip link set wire up
    "${inside[@]}" aisle start -D "$scratch/node$n" "${options[@]}" --set "listen_addresses=10.0.$n.2" \
        --set max_prepared_transactions=10
    echo "host all all 10.0.$n.1/32 scram-sha-256" >>"$scratch/node$n/data/pg_hba.conf"
    sql 'SELECT pg_reload_conf()' -D "$scratch/node$n"
    wait_until sql "CALL aisle.add_node('node$n', 'host=10.0.$n.2 user=postgres password=$(<"$scratch/node$n/password")')"
done
create_accounts postgres
total='SELECT sum(balance) FROM account'

node2() {
    sql "$@" -D "$scratch/node2"
}

# From the node's side, so that the controller's packets vanish without a word.
wire() {
    "${inside[@]}" ip link set wire "$1"
}

echo 'In mid-query'
open_session a
ask a "SET aisle.node_timeout = '2s'"
open_session locker -D "$scratch/node2" -d "$(node_database node2)"
ask locker "BEGIN; LOCK $(ask locker 'SELECT table_name FROM aisle.tables')"
tell a "$total"
wait_until prints t node2 "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND client_port > 0"
wire down
ask locker COMMIT
matches "$(hear a)" '^ERROR:  lost the connection to node "node2"'
equal "$(ask a 'SELECT count(*) FROM account WHERE id <= 10')" 10
wire up
wait_until prints 2000 ask a "$total"

echo 'Between the phases of a commit'
open_session b
equal "$(ask b "$total")" 2000
tell a "SET aisle.fault = 'committed stop'; BEGIN; $(add -5 1); $(add 5 11); COMMIT"
wait_until is_held "${backend[a]}"
wire down
kill -CONT "${backend[a]}"
matches "$(hear a)" 'committed, but node "node2" has not confirmed'
wire up
wait_until prints 105 ask b 'SELECT balance FROM account WHERE id = 11'
equal "$(ask b "$total")" 2000
wait_until prints 0 node2 'SELECT count(*) FROM pg_prepared_xacts'
