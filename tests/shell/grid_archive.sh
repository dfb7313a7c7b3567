#!/usr/bin/env bash
# The revolving window on a grid: archives, a node that takes a new month, and work on one client's node alone.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 3
aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f tests/archive/helpers.sql -c "SET test.options = 'distribute_on = month'" \
    -f tests/archive/cases.sql -f tests/archive/placements.sql -f tests/archive/window.sql

# An archive waits for a writer on a node, and takes what that has left.
sql 'CREATE TABLE busy WITH (distribute_on = id) AS SELECT generate_series(1, 6000) AS id, 1 AS n'
open_session writer
open_session archiver
ask writer 'BEGIN; UPDATE busy SET n = 101 WHERE id = 1; UPDATE busy SET n = 0 WHERE id = 2; DELETE FROM busy WHERE id = 3'
tell archiver "CALL aisle.archive('busy', 'n > 0', 'idle')"
waits_on_a_node() {
    for node in node{1..3}; do node_sql "$node" 'SELECT 1 FROM pg_locks WHERE NOT granted'; done | grep -q 1
}
wait_until waits_on_a_node
ask writer COMMIT
equal "$(hear archiver)" ''
equal "$(sql 'TABLE busy' -c 'SELECT count(*), sum(n) FROM idle')" $'2|0\n5998|6098'

# Loading, grooming, archiving and purging one client need only its node.
columns='client int NOT NULL, id int NOT NULL, n int'
clients="'node1', 'client = 1', 'node2', 'client = 2', 'node3', 'client > 2'"
sql "CREATE TABLE event ($columns) WITH (organize_on = id); CALL aisle.partition_by('event', $clients);
     CREATE MATERIALIZED VIEW totals USING aisle WITH (join_index) AS SELECT client, sum(n) FROM event GROUP BY 1;
     CREATE TABLE basket ($columns, PRIMARY KEY (client, id)); CALL aisle.partition_by('basket', $clients);
     CREATE TABLE line ($columns, PRIMARY KEY (id, client), FOREIGN KEY (client, id) REFERENCES basket ON DELETE CASCADE)
         WITH (follows = basket);
     CREATE TABLE remark ($columns, FOREIGN KEY (id, client) REFERENCES line (id, client) ON DELETE CASCADE) WITH (follows = line)"
tables=(event basket line remark)
for table in "${tables[@]}"; do
    sql "INSERT INTO $table SELECT 1 + i % 3, -i, 1 FROM generate_series(1, 30) i" -c "CALL aisle.archive('$table', 'false', 'old_$table')"
done
seq 2000 | sed 's/.*/1,&,1/' >"$scratch/client.csv"
kill_server node2
kill_server node3
for table in "${tables[@]}"; do
    sql "COPY $table FROM '$scratch/client.csv' csv" -c "INSERT INTO $table VALUES (1, 0, 1)" \
        -c "CALL aisle.groom('$table', only_where => 'client = 1')"
done
equal "$(sql 'SELECT sum(n) FROM event WHERE client = 1')" 2011
fails 'violates foreign key' sql 'INSERT INTO line VALUES (1, 5000, 1)'
fails node2 sql 'INSERT INTO line VALUES (2, -1, 1)'
sql "CALL aisle.archive('event', 'client = 1 AND id > 0', 'old_event')" -c 'DELETE FROM event WHERE client = 1' \
    -c "CALL aisle.archive('remark', 'client = 1 AND id > 0', 'old_remark')" -c 'DELETE FROM line WHERE client = 1 AND id > 100' \
    -c 'DELETE FROM basket WHERE client = 1'
aisle start
for table in "${tables[@]}"; do
    equal "$(sql "SELECT count(*), min(client) FROM $table" -c "SELECT * FROM aisle.check_table('$table')")" '20|2'
done
equal "$(sql 'SELECT count(*) FROM old_event UNION ALL SELECT count(*) FROM old_remark' -c 'SELECT sum(sum) FROM totals' | xargs)" '2000 2000 20'
no_server_crashed
