# shellcheck shell=bash
# Nodes come and go, and tables change their placement, under writers and auditors of whom none may fail.
# LONG=1 goes round more often, with more rows.
source tests/lib/shell.sh
source tests/lib/grid.sh
source tests/lib/bank.sh

start_grid 3 --set client_min_messages=warning --set aisle.auto_groom=on
create_bank $((${LONG:-0} ? 400000 : 24000))
sql 'CREATE TABLE before USING heap AS SELECT id, aisle.node_of(tableoid, ctid) AS node FROM account'

all_is_well() {
    equal "$(sql "SELECT problem FROM aisle.tables, aisle.check_table(table_name) UNION ALL
                  SELECT placement FROM aisle.tables WHERE placement ~ 'moving'")" ''
}

nodes_of() {
    sql "SELECT string_agg(node, ' ' ORDER BY node) FROM aisle.skew WHERE table_name = '$1'::regclass AND rows > 0"
}

open_bank --rate 300
wait_until prints t sql 'SELECT count(*) > 30 FROM entry'
aisle start --nodes 4
equal "$(sql "SELECT groups FROM aisle.nodes WHERE node = 'node4'")" '{all}'
equal "$(nodes_of account)" 'node1 node2 node3'
sql 'CALL aisle.redistribute()'
equal "$(nodes_of account), $(nodes_of branch)" 'node1 node2 node3 node4, node1 node2 node3 node4'
equal "$(sql "SELECT avg((node <> aisle.node_of(account.tableoid, account.ctid))::int) BETWEEN 0.2 AND 0.3
              FROM account JOIN before USING (id)")" t
for _ in $(seq $((${LONG:-0} ? 5 : 1))); do
    sql "ALTER TABLE account RESET (distribute_on)" -c "ALTER TABLE tally RESET (distribute_on)" -c 'CALL aisle.redistribute()'
    equal "$(nodes_of note)" ''
    sql "ALTER TABLE account SET (distribute_on = 'branch')" -c "ALTER TABLE tally SET (distribute_on = 'account')" \
        -c 'CALL aisle.redistribute()'
    sql "ALTER TABLE account SET (distribute_on = 'id')" -c "CALL aisle.redistribute('account')"
done
sql "CALL aisle.remove_node('node1')"
close_bank
all_is_well
equal "$(nodes_of account), $(nodes_of branch)" 'node2 node3 node4, node2 node3 node4'
equal "$(node_sql node1 "SELECT count(*) FROM pg_database, pg_replication_slots WHERE datname = slot_name AND slot_name ~ '_5_'")" 0
no_server_crashed
