# shellcheck shell=bash
# With LONG=1: "aisle start" does not wait for ever on a server that is frozen.
source tests/lib/shell.sh
source tests/lib/grid.sh

only_if_long

total='SELECT sum(balance) FROM account'

freeze() {
    local pids
    mapfile -t pids < <(pids_of "$1")
    kill -STOP "${pids[@]}" 2>/dev/null || true
}

start_grid 2 --fallback
create_accounts postgres

echo 'A frozen primary is named, and keeps no other node from starting'
freeze node1
kill_server node2
fails "node1 is running, but does not answer; CALL aisle.promote_node\('node1'\)" aisle start
equal "$(sql "$total WHERE id > 10")" 1000

echo 'Once it is replaced, it is made a standby; a frozen standby is started again'
sql "CALL aisle.promote_node('node1')"
freeze node2b
matches "$(aisle start 2>&1)" 'the standby of node2 does not answer'
equal "$(sql "$(add 1 1)" -c "$(add 1 11)" -c "$total")" 2002
wait_until prints synchronous sql 'SELECT DISTINCT standby FROM aisle.nodes'

echo 'A frozen controller'
freeze controller
fails 'is running, but does not answer; "aisle stop --force"' aisle start
aisle stop --force
aisle start
equal "$(sql "$total")" 2002
