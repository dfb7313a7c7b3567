# shellcheck shell=bash
# Placed tables answer as heap tables do: the scripts in tests/placement, and then dumps and new nodes.
# SEED and ROUNDS change the random histories.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 3 --set wal_level=logical
mkdir -m 777 "$scratch/files"
for script in helpers definitions writes batches upserts families moves histories; do
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -v scratch="$scratch/files" -v seed="${SEED:-0}" -v rounds="${ROUNDS:-6}" \
        -f "tests/placement/$script.sql"
done
for node in node1 node2 node3; do
    equal "$(node_sql "$node" "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')" \
        -d "$(node_database "$node")")" 0
done

# O5: a dump has every row and option.  Its rows stay on the new controller, which never reaches the original's.
sql 'CREATE DATABASE original' -c 'CREATE DATABASE restored'
sql "CREATE TABLE customer (gone int, id int PRIMARY KEY, region text) WITH (node_unique = 'id');
     CALL aisle.partition_by('customer', 'node1', \$\$region = 'E\"U, \\'\$\$, 'node2', \$\$region = 'US'\$\$);
     CREATE TABLE sale (customer int REFERENCES customer, n int) WITH (follows = 'customer');
     CREATE TABLE item WITH (distribute_on = 'k') AS SELECT generate_series(1, 3000) AS k;
     INSERT INTO customer VALUES (0, 1, 'E\"U, \\'), (0, 2, 'US');
     INSERT INTO sale SELECT 1 + i % 2, i FROM generate_series(1, 100) i;
     ALTER TABLE customer DROP gone; ALTER TABLE customer RENAME region TO area; ALTER TABLE customer RENAME TO client" -d original
"$pg_bin/pg_dump" -t 'public.*' "$(aisle url --direct)&dbname=original" |
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -d restored
answers="SELECT area, sum(n), (SELECT count(*) FROM item WHERE k IN (5, 6)) FROM client JOIN sale ON customer = id GROUP BY 1 ORDER BY 1"
placements='SELECT table_name, placement FROM aisle.tables ORDER BY table_name::text'
want=$(sql "$answers" -d original)
equal "$(sql "$answers" -d restored)" "$want"
equal "$(sql "$placements" -d restored)" $'client|controller\nitem|controller\nsale|controller'
sql 'TRUNCATE client, sale, item' -c 'ALTER TABLE client RESET (node_group)' -c 'ALTER TABLE item RESET (node_group)' -d restored
equal "$(sql "$placements" -d restored)" "$(sql "$placements" -d original)"
equal "$(sql "$answers" -d original)" "$want"

# Dropping the extension takes the rows off the nodes.
on_node=$(node_database node1 original)
sql 'SET client_min_messages = warning' -c 'DROP EXTENSION aisle CASCADE' -d original
equal "$(node_sql node1 "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'" -d "$on_node")" 0

# A placed table can subscribe, with a key or without.
sql 'CREATE DATABASE publisher' -c 'CREATE TABLE keyed (k int PRIMARY KEY) WITH (distribute_on = k); CREATE TABLE bare (k int) WITH (distribute_on = k)'
sql 'CREATE TABLE keyed (k int PRIMARY KEY) USING heap; CREATE TABLE bare (k int) USING heap; ALTER TABLE bare REPLICA IDENTITY FULL;
     CREATE PUBLICATION changes FOR TABLE keyed, bare' -c "SELECT FROM pg_create_logical_replication_slot('changes', 'pgoutput')" \
    -c 'INSERT INTO keyed SELECT generate_series(1, 20); INSERT INTO bare TABLE keyed; UPDATE keyed SET k = -k WHERE k < 9;
        UPDATE bare SET k = -k WHERE k < 9; DELETE FROM keyed WHERE k > 15; DELETE FROM bare WHERE k > 15' -d publisher
sql "CREATE SUBSCRIPTION changes CONNECTION '$(aisle url --direct)&dbname=publisher' PUBLICATION changes WITH (create_slot = false, copy_data = false)"
wait_until prints '15|48' sql 'SELECT count(*), sum(k) FROM keyed JOIN bare USING (k)'

# Without nodes the options are recorded.  Empty tables take them up as nodes come.
urls=("$(aisle url --node node1)" "$(aisle url --node node2)")
grid=$AISLE_DIR
export AISLE_DIR=$scratch/alone
aisle start --set fsync=off --set shared_buffers=16MB
sql "CREATE TABLE spread (k int PRIMARY KEY) WITH (distribute_on = 'k');
     CREATE TABLE child (k int REFERENCES spread) WITH (follows = 'spread');
     CREATE TABLE filled WITH (distribute_on = 'k') AS SELECT 1 AS k;
     CREATE TABLE grouped (k int) WITH (distribute_on = 'k', node_group = 'later');
     CREATE TABLE split (k int);
     CALL aisle.partition_by('split', 'west', 'k < 0', 'east', 'k >= 0')"
sql "CALL aisle.add_node('east', '${urls[0]}')" -c "CALL aisle.add_node('west', '${urls[1]}')"
equal "$(sql "SELECT string_agg(table_name || ' ' || node, ', ' ORDER BY table_name::text, node) FROM aisle.skew")" \
    'child east, child west, split east, split west, spread east, spread west'
equal "$(sql 'TABLE filled')" 1
aisle stop
AISLE_DIR=$grid
no_server_crashed
