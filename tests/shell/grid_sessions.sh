#!/usr/bin/env bash
# Snapshots, savepoints, cancels, deadlocks, settings and privileges across nodes (G9 to G12, O3).
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

start_grid 2
create_accounts postgres
sql 'CREATE TABLE here (n int) USING heap' -c 'INSERT INTO here VALUES (0)'
total='SELECT sum(balance) FROM account'
open_session a
open_session b

waits_on() {
    wait_until prints 1 node_sql "$1" "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
}

echo 'A snapshot holds on a node that it has yet to read, through grooms and vacuums'
equal "$(ask a 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT n FROM here')" 0
sql "BEGIN; $(add 5 11); UPDATE here SET n = 1; DELETE FROM account WHERE id = 12; INSERT INTO account VALUES (21, 95); COMMIT" \
    -c "CALL aisle.groom('account')" -c 'VACUUM FREEZE account'
node_sql node2 'VACUUM FREEZE' -d "$(node_database node2)"
seen='SELECT string_agg(id || $$=$$ || balance, $$ $$ ORDER BY id) FROM account WHERE id IN (11, 12, 13, 21)'
equal "$(ask a "$seen")" '11=100 12=100 13=100'
equal "$(ask a "DELETE FROM account WHERE id = 13; $seen")" '11=100 12=100'
matches "$(ask a "$(add 1 11); ROLLBACK")" 'could not serialize access due to concurrent update'
equal "$(ask a "$seen")" '11=105 13=100 21=95'

echo 'Cursors keep their snapshots and command ids'
equal "$(ask a "BEGIN; $(add 1 1); DECLARE early CURSOR FOR $total; $(add 2 11); DECLARE late CURSOR FOR $total; $(add 4 1)")" ''
equal "$(ask b "$total; $(add 8 2); $(add -8 2); $(add 16 3)")" 2000
equal "$(ask a "FETCH late; FETCH early; $total; ROLLBACK" | xargs)" '2003 2001 2023'
sql "$(add -16 3)"
equal "$(ask a "BEGIN; DECLARE ids CURSOR FOR SELECT id FROM account ORDER BY id; SAVEPOINT s; FETCH ids; ROLLBACK TO s;
                FETCH ids; COMMIT" | xargs)" '1 2'
matches "$(ask a "BEGIN ISOLATION LEVEL SERIALIZABLE; $total; ROLLBACK")" 'SERIALIZABLE'

echo 'Savepoints, errors and cancels (G10)'
ask b "BEGIN; $(add 0 15)"
tell a "BEGIN; INSERT INTO account VALUES (-1, 1); SAVEPOINT s; INSERT INTO account VALUES (-2, 2), (22, 2); $(add 1 15)"
waits_on node2
sql "SELECT pg_cancel_backend(${backend[a]})"
matches "$(hear a)" 'canceling statement'
matches "$(ask a 'ROLLBACK TO s; INSERT INTO account VALUES (23, 4), (11, 0)')" 'duplicate key'
matches "$(ask a "ROLLBACK TO s; SET lock_timeout = 10; $(add 1 15)")" 'lock timeout'
equal "$(ask a 'ROLLBACK TO s; SAVEPOINT t; INSERT INTO account VALUES (24, 8); RELEASE t; SAVEPOINT t; DELETE FROM account WHERE id <> 15;
                ROLLBACK TO t; COMMIT')" ''
ask b COMMIT
equal "$(sql 'DELETE FROM account WHERE id NOT BETWEEN 1 AND 21 RETURNING id' | sort -n | xargs)" '-1 24'
sql "DO \$\$BEGIN FOR i IN 1..100 LOOP BEGIN $(add 1 1); $(add -1 11); PERFORM 1 / (i % 4);
     EXCEPTION WHEN division_by_zero THEN END; END LOOP; END\$\$"
equal "$(sql 'SELECT balance FROM account WHERE id = 1' -c "$total" | xargs)" '175 2000'

echo 'Deadlocks between two nodes, and between a node and the controller (G11)'
for first in "$(add 0 1)" 'UPDATE here SET n = n'; do
    ask a "BEGIN; $first"
    ask b "BEGIN; $(add 0 11)"
    tell a "$(add 0 11); COMMIT"
    waits_on node2
    tell b "$first; COMMIT"
    equal "$({ hear a && hear b; } | grep -c 'ERROR:  deadlock detected')" 1
done
grep -q 'Process .* waits for process' "$AISLE_DIR/server.log"

echo 'A lost node is an error that names it, and the other goes on (G10)'
ask a "BEGIN; $(add 1 1); $(add -1 11)"
kill_server node2
fails 'could not connect to node "node2"' sql "$total"
equal "$(ask b 'SELECT count(*) FROM account WHERE id <= 10')" 10
equal "$(sql 'SELECT node, state FROM aisle.nodes' | xargs)" 'node1|up node2|down'
aisle start
matches "$(ask a "SAVEPOINT s; $total")" 'lost the connection to node "node2"'
matches "$(ask a 'ROLLBACK TO s; COMMIT')" 'lost the connection to node "node2"'
equal "$(ask a "$total")$(ask b "$total")" 20002000

echo 'So is one that dies when a scan has given some of its rows'
sql "CREATE TABLE long WITH (distribute_on = 'k') AS SELECT k, md5(k::text) FROM generate_series(1, 300000) k"
for engine in on off; do
    equal "$(ask a "BEGIN; SET LOCAL aisle.engine = $engine; DECLARE rows NO SCROLL CURSOR FOR TABLE long; MOVE 10 rows")" ''
    kill_server node2
    rest=$(ask a 'MOVE ALL rows; SELECT :ROW_COUNT; ROLLBACK')
    matches "$rest" 'node "node2"|^299990$'
    aisle start
done
sql 'DROP TABLE long'
equal "$(ask a "$total")$(ask b "$total")" 20002000

echo 'So is a frozen one, but not one that is only slow'
ask b "BEGIN; $(add 0 11)"
tell a "SET aisle.node_timeout = '2s'; $(add 0 11)"
sessions_before=$(node_sql node2 "SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'" -d template1)
wait_until prints t node_sql node2 "SELECT sessions > $sessions_before FROM pg_stat_database WHERE datname = 'postgres'" -d template1
ask b COMMIT
equal "$(hear a)" ''
mapfile -t frozen < <(pids_of node2)
kill -STOP "${frozen[@]}" 2>/dev/null || true
answer=$(ask a "SET aisle.node_timeout = 300; $total")
pruned=$(ask b 'SELECT count(*) FROM account WHERE id <= 10')
kill -CONT "${frozen[@]}" 2>/dev/null || true
matches "$answer" 'node "node2".*did not answer'
equal "$pruned" 10

echo "Maintenance on nodes has the session's lock_timeout"
sql 'CREATE TABLE busy (k int) WITH (distribute_on = k)'
node_url=$(aisle url --node node1)
open_session on_node --url "$node_url" -d "$(node_database node1)"
ask on_node "BEGIN; TABLE t$(sql "SELECT 'busy'::regclass::oid")"
fails 'lock timeout' sql "SET lock_timeout = '50ms'" -c 'VACUUM FULL busy'
ask on_node COMMIT

echo "Nodes use the controller's settings (G12)"
for setting in "timezone = 'Asia/Tokyo'" "datestyle = 'SQL, DMY'" 'extra_float_digits = -3' 'statement_timeout = 1' \
    "default_transaction_isolation = 'serializable'" 'default_transaction_read_only = on'; do
    node_sql node1 "ALTER DATABASE $(node_database node1) SET $setting"
done
sql "CREATE TABLE h.event (k int, at timestamptz, day date, x float8) USING heap;
     CREATE TABLE a.event (LIKE h.event) WITH (distribute_on = 'k');
     SELECT t.both('INSERT INTO event SELECT i, ''2030-01-01 20:00Z'', ''2030-02-03'', 0.1::float8 + 0.2 FROM generate_series(1, 9) i')" >/dev/null
for settings in 'RESET ALL' "SET timezone = 'Pacific/Auckland'; SET datestyle = 'German'; SET extra_float_digits = -5"; do
    equal "$(sql "$settings" -c "SELECT t.same('SELECT at::date, day, x, x::text, day::text, count(*) FROM event
        WHERE day = ''2030-02-03'' AND x > 0.3 AND at::date >= ''2030-01-01'' GROUP BY 1, 2, 3, 4, 5', engine => 'on')")" 1
done

echo "A node's database is the controller's alone (O3)"
database=$(node_database node2)
table=$(node_sql node2 "SELECT min(table_name::text) FROM aisle.tables" -d "$database")
for statement in "DELETE FROM $table" "TRUNCATE $table" "DROP TABLE $table" "COPY $table FROM PROGRAM 'true'" \
    "SELECT FROM $table FOR UPDATE" "DO 'BEGIN DELETE FROM $table; END'" 'CREATE TABLE other ()'; do
    fails "cannot change a node's database directly" node_sql node2 "$statement" -d "$database"
done
node_sql node2 'CREATE ROLE guest LOGIN'
fails 'permission denied for database' node_sql node2 'SELECT 1' -d "$database" -U guest
equal "$(node_sql node2 "SELECT rolsuper OR rolcanlogin FROM pg_roles WHERE rolname = 'aisle_service'")" f
sql 'CREATE ROLE guest LOGIN'
fails 'permission denied for table account' sql "$total" -U guest
sql "CREATE TABLE secret (owner name, s text) WITH (distribute_on = 'random');
     INSERT INTO secret VALUES ('guest', '5'), ('other', 'hidden'), ('other', 'hidden too');
     GRANT ALL ON secret TO guest; ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
     CREATE POLICY own ON secret USING (lower(upper(lower(upper(owner)))) = current_user::text COLLATE \"C\");
     CREATE TABLE plain WITH (distribute_on = 'random') AS TABLE secret;
     CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM plain WHERE lower(upper(lower(upper(owner)))) = 'guest';
     GRANT ALL ON shown TO guest"
for name in secret shown; do
    count="SELECT count(*) FROM $name WHERE s::int = 5"
    equal "$(sql "$count" -c 'SET aisle.engine = off' -c "$count" -c "DELETE FROM $name WHERE s::int = 5" -c "$count" -U guest | xargs)" '1 1 0'
done
for call in "SELECT aisle.serve_table('')" "SELECT aisle.run_fragment('', 1)" "SELECT aisle.node_attach('local')" "SELECT aisle.node_claim('x', 1)" 'SELECT aisle.node_forget(1)' \
    "CALL aisle.node_tick('')"; do
    fails "only a grid's controller" sql "$call" -U guest
done
for call in "add_node('n', '')" "create_group('g', '{node1}')" 'claim_nodes()'; do
    fails 'only a superuser' sql "CALL aisle.$call" -U guest
done
equal "$(sql 'SELECT count(*), count(umoptions) FROM pg_user_mappings' -U guest)" '2|0'
no_server_crashed
