#!/usr/bin/env bash
# What goes on while a node is frozen or down; and a controller that is replaced by its synchronous standby.
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh
# shellcheck source=tests/lib/standby.sh
source tests/lib/standby.sh

total='SELECT sum(balance) FROM account'

# Whatever waited for the frozen node would wait for an hour, so the test needs no clock.
start_grid 3 --set aisle.node_timeout=1h
sql "CREATE TABLE account (id int PRIMARY KEY, balance int);
     CALL aisle.partition_by('account', 'node1', 'id > 20', 'node2', 'id <= 10', 'node3', 'id > 10 AND id <= 20');
     INSERT INTO account SELECT i, 100 FROM generate_series(1, 30) i;
     CREATE TABLE item WITH (distribute_on = 'k') AS SELECT generate_series(1, 3000) AS k;
     CREATE TABLE colour WITH (distribute_on = 'replicated') AS SELECT generate_series(1, 7) AS c"
key=$(sql "SELECT min(k) FROM item WHERE aisle.node_of('item', ctid) = 'node2'")
open_session a
open_session b
equal "$(ask a "$total")" 3000

echo 'A frozen node delays nothing that is pruned away from it'
mapfile -t frozen < <(pids_of node1)
kill -STOP "${frozen[@]}" 2>/dev/null || true
tell b "$total"
near="$total WHERE id <= 20"
equal "$(ask a "$near")" 2000
equal "$(sql "$near" -c 'SET aisle.engine = off' -c "$near" -c "SELECT k FROM item WHERE k = $key" | xargs)" "2000 2000 $key"
equal "$(sql "BEGIN; $(add -5 1); $(add 5 11); COMMIT" -c "$near")" 2000
sql "INSERT INTO item VALUES ($key)" -c "DELETE FROM item WHERE k = $key" -c 'INSERT INTO account VALUES (0, 0)'
equal "$(sql 'SELECT sum(c) FROM colour' -c 'SET aisle.engine = off' -c 'SELECT sum(c) FROM colour' | xargs)" '28 28'

echo 'The worker still breaks deadlocks, settles commits and raises floors on the others'
open_session c
ask a "BEGIN; $(add 0 1)"
ask c "BEGIN; $(add 0 11)"
tell a "$(add 0 11); COMMIT"
tell c "$(add 0 1); COMMIT"
equal "$({ hear a && hear c; } | grep -c 'ERROR:  deadlock detected')" 1
tell c "SET aisle.fault = 'committed stop'; BEGIN; $(add -5 1); $(add 5 11); COMMIT"
wait_until is_held "${backend[c]}"
node_sql node2 "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'aisle ${backend[c]}'" >/dev/null
kill -CONT "${backend[c]}"
matches "$(hear c)" 'has not confirmed'
wait_until prints 0 node_sql node2 'SELECT count(*) FROM pg_prepared_xacts'
kill -CONT "${frozen[@]}" 2>/dev/null || true
equal "$(hear b)" 3000

echo 'The views show what is known while a node is down'
kill_server node1
equal "$(sql 'SELECT table_name, rows, bytes IS NULL FROM aisle.tables ORDER BY table_name::text' | xargs)" 'account||t colour|7|t item||t'
equal "$(sql "SELECT node, rows, percent_off_mean FROM aisle.skew WHERE table_name = 'account'::regclass" | xargs)" 'node1|| node2|11| node3|10|'
matches "$(aisle status)" 'node +node1 stopped'
matches "$(aisle status --url "$(aisle url)")" 'node +node1 down.node +node2 up'
for _ in 1 2 3; do
    equal "$(sql 'SELECT sum(c) FROM colour')" 28
done
equal "$(ask a 'SET aisle.engine = off; SELECT sum(c) FROM colour; RESET aisle.engine')" 28
fails 'could not connect to node "node1"' sql 'DELETE FROM colour WHERE c = 1'
aisle start

echo "Nodes commit nothing that the controller's synchronous standby lacks"
sql 'CREATE DATABASE far TEMPLATE template0' -c '\c far' -c 'CREATE EXTENSION aisle' \
    -c "CALL aisle.add_node('node1', 'host=$(server_dir node1)/socket user=postgres')" \
    -c "CALL aisle.add_node('node2', 'host=$(server_dir node2)/socket user=postgres')"
create_accounts far
back_up standby standby
at standby aisle start --set "primary_conninfo=$(aisle url --direct)"
sql "ALTER SYSTEM SET synchronous_standby_names = '*'" -c 'SELECT pg_reload_conf()' >/dev/null
wait_until prints sync sql 'SELECT sync_state FROM pg_stat_replication'
transfer="BEGIN; $(add -5 1); $(add 5 11); COMMIT"
sql 'SET synchronous_commit = off' -c "$transfer" -d far
open_session early -d far
open_session late -d far
tell late "SET synchronous_commit = off; SET aisle.fault = 'prepared stop'; $transfer"
wait_until is_held "${backend[late]}"
AISLE_DIR=$scratch/standby crash
kill -CONT "${backend[late]}"
tell early "$(add 1 2)"
wait_until prints 2 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND pid IN (${backend[early]}, ${backend[late]})"
sql "SELECT pg_cancel_backend(${backend[early]}), pg_cancel_backend(${backend[late]})" >/dev/null
matches "$(hear early)" 'ERROR:  canceling the transaction'
matches "$(hear late)" 'might not have been replicated'
fails 'has yet to confirm' sql "SET aisle.node_timeout = '2s'" -c "$total" -d far
kill_server controller

echo 'The standby takes over'
at standby aisle start
at standby open_session old_snapshot -d far
ask old_snapshot 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT'
at standby sql 'SELECT pg_promote()' >/dev/null
fails 'belongs to another copy' at standby sql "$total" -d far
at standby sql 'CALL aisle.claim_nodes()' -d far
equal "$(at standby sql "$transfer" -c "$total" -c "$total WHERE id > 10" -d far | xargs)" '2000 1010'
matches "$(ask old_snapshot "$total")" "snapshot from before this controller's promotion"
wait_until nothing_is_prepared
no_server_crashed
