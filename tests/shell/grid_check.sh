#!/usr/bin/env bash
# aisle check counts the rows that are on the wrong node, and finds copies that differ.  Nodes refuse direct writes,
# so this damages the controller's catalog.
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

start_grid 2
sql "CREATE TYPE size AS ENUM ('small', 'medium', 'large', 'huge', 'vast')" -c 'CREATE TYPE pair AS (a int, b int)' \
    -c "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"

# make_table NAME PLACING
make_table() {
    sql "CREATE TABLE $1 (id int, name text COLLATE nocase, size size, pair pair)" -c "$2" \
        -c "INSERT INTO $1 SELECT i, 'Name ' || i, (enum_range(NULL::size))[1 + i % 5], (i, i)::pair FROM generate_series(1, 3000) i" \
        -c "DELETE FROM $1 WHERE id % 7 = 0"
}

# finds_strays TABLE NODE...: every row on those nodes, and no other
finds_strays() {
    local node rows
    for node in "${@:2}"; do
        rows=$(node_sql "$node" "SELECT count(*) FROM t$(sql "SELECT '$1'::regclass::oid")" -d "$(node_database "$node")")
        fails "error: $1: node \"$node\" has $rows rows that belong on another" aisle check "$1"
    done
    equal "$(sql "SELECT count(*) FROM aisle.check_table('$1')")" $(($# - 1))
}

for key in id name 'size, id' pair; do
    make_table "by_${key%%,*}" "ALTER TABLE by_${key%%,*} SET (distribute_on = '$key')"
done
make_table ranged "CALL aisle.partition_by('ranged', 'node1', 'id <= 1000', 'node2', 'id > 1000')"
make_table named "CALL aisle.partition_by('named', 'node1', \$\$name = 'NAME 5'\$\$, 'node2', \$\$name <> 'NAME 5'\$\$)"
sql 'CREATE TABLE parent (id int PRIMARY KEY, shop int)' \
    -c "CALL aisle.partition_by('parent', 'node1', 'shop = 1', 'node2', 'shop = 2')" \
    -c "CREATE TABLE child (id int REFERENCES parent, other int) WITH (follows = 'parent')" \
    -c 'INSERT INTO parent VALUES (1, 1), (2, 2); INSERT INTO child VALUES (1, 1), (2, 1), (2, 1)'
make_table copied 'ALTER TABLE copied SET (distribute_on = random)'
aisle check

sql "UPDATE aisle.homes SET child_columns = '{2}' WHERE table_id = 'child'::regclass" \
    -c "UPDATE aisle.homes SET kind = 'e' WHERE table_id = 'copied'::regclass"
finds_strays child node2
fails 'the copies on nodes "node1" and "node2" differ' aisle check copied

sql 'UPDATE aisle.grid_group SET slots = array_fill(nodes[1], ARRAY[cardinality(slots)])' \
    -c 'UPDATE aisle.homes SET criteria = ARRAY[criteria[2], criteria[1]] WHERE cardinality(criteria) = 2'
for table in by_id by_name by_size by_pair; do
    finds_strays "$table" node2
done
finds_strays ranged node1 node2
finds_strays named node1 node2

echo "node1's rows fit its own criterion, and now node2's too"
sql "UPDATE aisle.homes SET criteria = ARRAY[criteria[2], '(\$1 > 0)'] WHERE table_id = 'ranged'::regclass"
finds_strays ranged node1
no_server_crashed
