#!/usr/bin/env bash
# Making a grid, with local nodes and with one behind TLS and a password; and copies of its controller.
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

total='SELECT sum(balance) FROM account'

echo 'Local nodes'
fails 'from 1 to' aisle start --nodes 0
aisle start --nodes 1 --set fsync=off --set shared_buffers=32MB
matches "$(aisle status)" 'node +node1 running'
fails 'no local node "node2"' aisle url --node node2
fails 'is a node of a grid' sql 'SELECT 1' -D "$(server_dir node1)"
equal "$(node_sql node1 'SHOW shared_buffers')" 32MB

echo 'A node on another server'
remote=$scratch/remote
start_remote() {
    port=$((20000 + RANDOM % 10000))
    aisle start -D "$remote" --set listen_addresses=localhost --set "port=$port" --set fsync=off --set shared_buffers=32MB
}
start_remote || start_remote || start_remote
conninfo="host=localhost port=$port user=postgres password=$(<"$remote/password")"
fails 'max_prepared_transactions' sql "CALL aisle.add_node('node2', '$conninfo')"
aisle stop -D "$remote"
for name in server other; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost \
        -keyout "$remote/data/$name.key" -out "$remote/data/$name.crt" 2>/dev/null
    chown --reference="$remote/data" "$remote/data/$name".*
done
printf '%s\n' 'local all all trust' 'hostssl all all samehost scram-sha-256' >"$remote/data/pg_hba.conf"
aisle start -D "$remote" --set ssl=on --set max_prepared_transactions=10
conninfo+=" sslmode=verify-full sslrootcert=$remote/data/server.crt"
fails 'password authentication failed' sql "CALL aisle.add_node('node2', '$conninfo password=wrong')"
fails 'certificate verify failed' sql "CALL aisle.add_node('node2', '$conninfo sslrootcert=$remote/data/other.crt')"
fails 'invalid connection string' sql "CALL aisle.add_node('node2', 'nonsense')"
fails 'already exists' sql "CALL aisle.add_node('node1', '$conninfo')"
sql "CALL aisle.add_node('node2', '$conninfo')" -c "CALL aisle.create_group('far', '{node2}')"
fails 'node "node3" does not exist' sql "CALL aisle.create_group('g', '{node1, node3}')"
fails 'at least one node' sql "CALL aisle.create_group('g', '{}')"
fails 'already exists' sql "CALL aisle.create_group('far', '{node1}')"
equal "$(sql 'SELECT node, groups, state, host FROM aisle.nodes' | xargs)" 'node1|{all}|up| node2|{all,far}|up|localhost'
create_accounts postgres
remote_sql() {
    sql "$@" -D "$remote"
}
wait_until prints t remote_sql "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE datname LIKE 'aisle%' AND client_port > 0"
equal "$(sql "BEGIN; $(add -5 1); $(add 5 11); COMMIT" -c "$total")" 2000

echo 'A dump has no nodes and no passwords'
"$pg_bin/pg_dump" --file "$scratch/dump" "$(aisle url --direct)"
! grep -E "SERVER|$(<"$remote/password")" "$scratch/dump" || fail 'the dump names a node'
sql 'CREATE DATABASE restored TEMPLATE template0'
aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -d restored -f "$scratch/dump"
equal "$(sql "$(add 1 11)" -c "$total" -c 'SELECT count(*) FROM aisle.nodes' -d restored | xargs)" '2001 0'
equal "$(sql "$total")" 2000

echo "A dropped database's rows leave the nodes"
sql 'CREATE DATABASE brief'
sql "CREATE TABLE t WITH (distribute_on = 'k') AS SELECT 1 AS k" -d brief
left="SELECT count(*), (SELECT count(*) FROM pg_replication_slots) FROM pg_database WHERE datname LIKE 'aisle%'"
equal "$(node_sql node1 "$left")" '2|2'
fails 'has tables on nodes' sql 'CREATE DATABASE twin TEMPLATE brief'
sql 'DROP DATABASE brief'
wait_until prints '1|1' node_sql node1 "$left"

echo "A copy of the files uses its own local nodes, and another server's only once it has claimed them"
aisle stop
equal "$(server_pids)" ''
mkdir -m 700 "$scratch/closed" # a path that suits neither a socket nor, under root, the server
copy="$scratch/closed/a copy"
cp -a "$AISLE_DIR" "$copy"
aisle start
aisle start -D "$copy"
sql "$(add 7 1)" -D "$copy"
equal "$(AISLE_DIR=$copy node_sql node1 'SELECT 1')" 1
fails 'belongs to another copy' sql "$(add 7 11)" -D "$copy"
equal "$(sql "$total")" 2000
open_session original
equal "$(ask original "$total")" 2000
sql 'CALL aisle.claim_nodes()' -D "$copy"
equal "$(sql "$(add 7 11)" -c "$total" -D "$copy")" 2014
matches "$(ask original "$(add 1 11)")" 'belongs to another copy'
sql "DO 'BEGIN FOR i IN 1..1000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END'" -c "$(add 0 11)" -D "$copy"
fails 'transactions that this copy of the controller lacks' sql 'CALL aisle.claim_nodes()'
no_server_crashed
