# shellcheck shell=bash
# Writers of placed tables wait, recheck and fail as they do on heap, across nodes.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 2
sql "CREATE TABLE parent (id int PRIMARY KEY, zone int, v int DEFAULT 0, house int) WITH (node_unique = 'house');
     CALL aisle.partition_by('parent', 'node1', 'zone = 1', 'node2', 'zone = 2');
     CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE) WITH (follows = 'parent');
     CREATE TABLE copies (id int PRIMARY KEY, v int) WITH (distribute_on = 'replicated');
     INSERT INTO parent SELECT i, 1 FROM generate_series(1, 30) i"
open_session one
open_session two

someone_waits() {
    [[ $(node_sql node1 'SELECT 1 FROM pg_locks WHERE NOT granted')$(node_sql node2 'SELECT 1 FROM pg_locks WHERE NOT granted') ]]
}

# race FIRST SECOND ENDING PATTERN: the second statement waits for the first's transaction, and then prints a match.
race() {
    equal "$(ask one "BEGIN; $1")" ''
    tell two "$2"
    wait_until someone_waits
    ask one "$3"
    matches "$(hear two)" "$4"
}

race 'INSERT INTO parent VALUES (40, 1)' 'INSERT INTO parent VALUES (40, 2)' COMMIT 'unique constraint "parent_pkey"'
race 'INSERT INTO parent VALUES (41, 1)' 'INSERT INTO parent VALUES (41, 2) RETURNING id' ROLLBACK '^41$'
race 'DELETE FROM parent WHERE id = 41' 'INSERT INTO parent VALUES (41, 1) RETURNING id' COMMIT '^41$'
race 'INSERT INTO parent VALUES (42, 1)' 'INSERT INTO parent VALUES (42, 2) ON CONFLICT (id) DO UPDATE SET v = 7 RETURNING zone, v' COMMIT '^1\|7$'
race 'INSERT INTO parent VALUES (43, 1)' $'INSERT INTO parent VALUES (43, 2), (44, 2) ON CONFLICT DO NOTHING;\n\\echo :ROW_COUNT\n' COMMIT '^1$'
race 'UPDATE parent SET house = 5 WHERE id = 1' 'INSERT INTO parent VALUES (45, 2, 0, 5)' COMMIT 'violates node_unique'

# Upserts of several rows.  One that waits holds none of its later rows, and no latch.
sql "CREATE TABLE tally (id int PRIMARY KEY, v int) WITH (distribute_on = 'id'); INSERT INTO tally SELECT generate_series(1, 4), 0"
upsert() {
    echo "INSERT INTO tally SELECT generate_series($1, $2), 1 ON CONFLICT (id) DO UPDATE SET v = tally.v + 1"
}
race 'SELECT FROM tally WHERE id = 1 FOR UPDATE' "$(upsert 1 6) RETURNING v" "$(upsert 2 6); COMMIT" $'^1\n2\n2\n2\n2\n2$'
race "$(upsert 6 9)" "$(upsert 7 10) RETURNING v" COMMIT $'^2\n2\n2\n1$'
echo "\\set a random(11, 200)
$(upsert :a ':a + 7')" >"$scratch/upsert.sql"
"$pg_bin/pgbench" -n -c 4 -t 25 --random-seed "${SEED:-1}" -f "$scratch/upsert.sql" "$(aisle url --direct)" >/dev/null
equal "$(sql 'SELECT sum(v), count(*) - count(DISTINCT id) FROM tally WHERE id > 10')" '800|0'

# S10, for a statement that goes to the nodes whole, and for one whose rows are locked ahead.
race 'UPDATE parent SET v = 1 WHERE id = 20' 'UPDATE parent SET v = v + 10 WHERE id <= 30; SELECT v FROM parent WHERE id = 20' COMMIT '^11$'
race 'UPDATE parent SET v = 0 WHERE id = 20' \
    'UPDATE parent SET v = v + 10 FROM generate_series(1, 30) i WHERE id = i AND v > 0; SELECT sum(v) FROM parent WHERE id <= 30' COMMIT '^580$'
race 'UPDATE parent SET v = 1 WHERE id = 20' 'BEGIN ISOLATION LEVEL REPEATABLE READ; DELETE FROM parent WHERE id = 20; END' COMMIT 'could not serialize'

# A family that moves takes a child that was being inserted, and a child follows a parent that was moving.
race 'INSERT INTO child VALUES (1, 2)' 'UPDATE parent SET zone = 2 WHERE id = 2' COMMIT '^$'
race 'UPDATE parent SET zone = 2 WHERE id = 3' 'INSERT INTO child VALUES (2, 3)' COMMIT '^$'
equal "$(sql 'SELECT DISTINCT aisle.node_of(tableoid, ctid) FROM child')" node2
race 'INSERT INTO child VALUES (3, 4)' 'BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE parent SET zone = 2 WHERE id = 4; END' COMMIT 'could not serialize'
race 'DELETE FROM parent WHERE id = 5' 'INSERT INTO child VALUES (4, 5)' COMMIT 'violates foreign key'
race 'UPDATE parent SET zone = 2 WHERE id = 6' 'UPDATE parent SET v = 1 WHERE id = 6 RETURNING v' COMMIT 'already moved'

# A writer whose snapshot is older than a groom changes the copy.
ask two 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM parent' >/dev/null
sql "ALTER TABLE parent SET (organize_on = 'v')" -c "CALL aisle.groom('parent')"
equal "$(ask two 'UPDATE parent SET zone = 2 WHERE id = 4; SELECT zone FROM parent WHERE id = 4; END')" 2

# Random writers, beside grooms, leave every key unique, every family together and the copies alike.
sql "CREATE PROCEDURE write(kind int, a int, b int) LANGUAGE plpgsql AS \$\$
     BEGIN
         CASE kind
             WHEN 0 THEN INSERT INTO parent VALUES (a, 1 + b % 2) ON CONFLICT (id) DO UPDATE SET v = parent.v + 1;
             WHEN 1 THEN UPDATE parent SET zone = 3 - zone WHERE id = a;
             WHEN 2 THEN INSERT INTO child VALUES (a * 20 + b, a);
             WHEN 3 THEN UPDATE child SET parent = b WHERE id = a * 21;
             WHEN 4 THEN DELETE FROM parent WHERE id = a AND b < 4;
             WHEN 5 THEN INSERT INTO parent VALUES (a, 1 + b % 2);
             WHEN 6 THEN INSERT INTO copies VALUES (a, b) ON CONFLICT (id) DO UPDATE SET v = copies.v + b;
             ELSE DELETE FROM copies WHERE id = a;
         END CASE;
     EXCEPTION WHEN unique_violation OR foreign_key_violation OR serialization_failure OR deadlock_detected THEN
     END \$\$"
printf '%s\n' '\set kind random(0, 7)' '\set a random(1, 12)' '\set b random(1, 12)' 'CALL write(:kind, :a, :b)' >"$scratch/write.sql"
echo "CALL aisle.groom('parent')" >"$scratch/groom.sql"
"$pg_bin/pgbench" -n -c 4 -t "${STEPS:-150}" --random-seed "${SEED:-1}" -f "$scratch/write.sql@50" \
    -f "$scratch/groom.sql@1" "$(aisle url --direct)" >/dev/null
equal "$(sql "SELECT count(*) = count(DISTINCT id) FROM parent UNION SELECT count(*) = count(DISTINCT id) FROM child" -c 'SET aisle.engine = off')" t
equal "$(sql "SELECT * FROM aisle.check() WHERE severity = 'error'")" ''

# A write that needs one node does not need the others.
sql "CREATE TABLE local (zone int, id int, PRIMARY KEY (zone, id)); CALL aisle.partition_by('local', 'node1', 'zone = 1', 'node2', 'zone = 2')"
no_server_crashed
kill_server node2
equal "$(sql 'INSERT INTO local SELECT 1, generate_series(1, 3000)' -c 'UPDATE local SET id = -id WHERE zone = 1 AND id = 7' \
    -c 'DELETE FROM local WHERE zone = 1 AND id > 0' -c "CALL aisle.groom('local', 'zone = 1')" -c 'SELECT id FROM local WHERE zone = 1')" -7
fails '"node2"' sql 'DELETE FROM local'
