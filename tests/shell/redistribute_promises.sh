# shellcheck shell=bash
# A redistribution keeps constraints, runs no user's code with its caller's rights, and fails nobody's statement.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 2 --set client_min_messages=warning

# leave_in_transit TABLE: new rows go to the new home, and no old one has moved.
leave_in_transit() {
    fails 'No space left' sql "SET aisle.fault = 'others_ended full 1'" -c "CALL aisle.redistribute('$1')"
}

placement() {
    sql "SELECT aisle.table_placement('$1')" -c "SELECT problem FROM aisle.check_table('$1')"
}

echo 'In transit, node_unique goes by the nodes that rows are going to'
sql "CREATE TABLE person (region int, household int) WITH (node_unique = 'household');
     CALL aisle.partition_by('person', 'node1', 'region = 1', 'node2', 'region = 2');
     INSERT INTO person SELECT 1 + i % 2, i % 10 FROM generate_series(1, 40) i;
     CALL aisle.partition_by('person', 'node1', 'region = 2', 'node2', 'region = 1')"
leave_in_transit person
sql 'INSERT INTO person VALUES (1, 0), (2, 1)' -c 'UPDATE person SET region = 2 WHERE household = 2'
for statement in 'INSERT INTO person VALUES (2, 0)' 'INSERT INTO person VALUES (2, 4)' 'INSERT INTO person VALUES (1, 77), (2, 77)' \
    'UPDATE person SET household = 6 WHERE household = 7' 'INSERT INTO person SELECT 2, i FROM generate_series(8, 20000) i'; do
    fails 'violates node_unique' sql "$statement"
done
fails 'violates node_unique' sql 'COPY person FROM STDIN csv' < <(seq -f '2,%g' 8 20000)
open_session first
open_session second
equal "$(ask first 'BEGIN; INSERT INTO person VALUES (1, 0), (1, 88)')" ''
equal "$(ask second 'INSERT INTO person VALUES (1, 0)')" ''
tell second 'INSERT INTO person VALUES (2, 88)'
ask first COMMIT
matches "$(hear second)" 'violates node_unique'
sql "CALL aisle.redistribute('person')"
equal "$(placement person)" 'node1: (region = 2); node2: (region = 1)'

echo 'Options that the old rows cannot meet leave a way out'
sql 'ALTER TABLE person ADD id serial' -c "ALTER TABLE person SET (distribute_on = 'id')"
households=$(sql 'SELECT count(DISTINCT household) FROM person')
fails 'violates node_unique.*redistribute it again' sql "CALL aisle.redistribute('person')"
equal "$(sql 'SELECT count(DISTINCT household) FROM person')" "$households"
sql "ALTER TABLE person SET (distribute_on = 'household')" -c "CALL aisle.redistribute('person')"
equal "$(placement person)" 'hash (household) in all'

# parted TABLE: how many households are on two nodes.
parted() {
    sql "SELECT count(*) FROM (SELECT FROM $1 GROUP BY household HAVING count(DISTINCT aisle.node_of('$1', ctid)) > 1) s"
}

echo "Followers go by where their parents are going, before those have moved and after"
sql "CREATE TABLE town (id int PRIMARY KEY, region int);
     CALL aisle.partition_by('town', 'node1', 'region < 3', 'node2', 'region = 3');
     CREATE TABLE street (id int PRIMARY KEY, town int REFERENCES town) WITH (follows = 'town');
     CREATE TABLE dweller (street int REFERENCES street, household int) WITH (follows = 'street', node_unique = 'household');
     INSERT INTO town SELECT i, i FROM generate_series(1, 3) i;
     INSERT INTO street SELECT id, id FROM town;
     INSERT INTO dweller SELECT id, id FROM street;
     CALL aisle.partition_by('town', 'node1', 'region = 1', 'node2', 'region > 1')"
for step in 1 3 5; do
    fails 'No space left' sql "SET aisle.fault = 'others_ended full $step'" -c "CALL aisle.redistribute('town')"
    matches "$(sql "SELECT aisle.table_placement('dweller')")" '^moving'
    sql "INSERT INTO dweller VALUES (2, 2), (3, 2), (2, 3), (1, 1), (NULL, 10$step)"
    fails 'violates node_unique' sql 'INSERT INTO dweller VALUES (1, 2)'
    fails 'violates node_unique' sql 'INSERT INTO dweller VALUES (1, 7), (2, 7)'
    fails 'violates node_unique' sql 'COPY dweller FROM STDIN csv' < <(seq -f '2,%g' 1 5000)
done
sql "CALL aisle.redistribute('town')"
equal "$(placement dweller), $(parted dweller)" 'follows street, 0'

echo 'The equal values of a random table stay together'
sql 'CREATE TABLE guest USING aisle AS SELECT i % 50 AS household FROM generate_series(1, 3000) i' \
    -c "ALTER TABLE guest SET (distribute_on = 'random', node_unique = 'household')" -c "CALL aisle.redistribute('guest')"
equal "$(placement guest), $(parted guest)" 'random in all, 0'
sql "DELETE FROM guest WHERE aisle.node_of('guest', ctid) = 'node1' AND household > 9" -c "CALL aisle.redistribute('guest')"
equal "$(placement guest), $(parted guest)" 'random in all, 0'
sql "CALL aisle.add_node('third', 'host=$(server_dir node1)/socket user=postgres')" \
    -c "CALL aisle.create_group('pair', '{node1, third}')" -c "ALTER TABLE guest SET (node_group = 'pair')"
leave_in_transit guest
fails 'violates node_unique' sql 'INSERT INTO guest VALUES (77), (77)'
sql "CALL aisle.redistribute('guest')"
equal "$(placement guest), $(parted guest)" 'random in pair, 0'
sql 'DROP TABLE guest' -c "CALL aisle.drop_group('pair')" -c "CALL aisle.remove_node('third')"

echo "Index expressions run as the table's owner"
sql "CREATE ROLE clerk; GRANT CREATE ON SCHEMA public TO clerk; SET ROLE clerk;
     CREATE FUNCTION zero() RETURNS int IMMUTABLE LANGUAGE plpgsql AS
         'BEGIN ASSERT current_user = ''clerk''; RETURN 0; END';
     CREATE TABLE shop USING aisle AS SELECT i AS id, i % 3 AS town FROM generate_series(1, 50) i;
     CREATE UNIQUE INDEX ON shop (id) WHERE town > public.zero();
     CREATE INDEX ON shop ((town + public.zero()));
     ALTER TABLE shop ADD PRIMARY KEY (id), SET (distribute_on = 'town');
     CREATE TABLE till (shop int REFERENCES shop) USING aisle;
     INSERT INTO till SELECT id FROM shop;
     ALTER TABLE till SET (follows = 'shop')"
sql 'CALL aisle.redistribute()'
equal "$(sql "SELECT aisle.table_placement('shop'), aisle.table_placement('till')")" 'hash (town) in all|follows shop in all'

echo 'A detached partition stays on its nodes'
sql "CREATE TABLE visit (day int, shop int) PARTITION BY RANGE (day);
     ALTER TABLE visit SET (distribute_on = 'shop');
     CREATE TABLE early (shop int, day int) USING aisle;
     ALTER TABLE visit ATTACH PARTITION early FOR VALUES FROM (0) TO (5);
     CREATE TABLE late PARTITION OF visit FOR VALUES FROM (5) TO (10) USING aisle;
     INSERT INTO visit SELECT i % 10, i FROM generate_series(1, 100) i" -c 'CALL aisle.redistribute()' \
    -c 'ALTER TABLE visit DETACH PARTITION early' -c 'ALTER TABLE visit DETACH PARTITION late CONCURRENTLY' \
    -c 'CALL aisle.redistribute()'
equal "$(placement early), $(placement late)" 'hash (shop) in all, hash (shop) in all'

echo 'Two who wait for each other only because it is queued between them are not taken for deadlocked'
is_waiting() {
    prints t sql "SELECT wait_event_type = '$2' FROM pg_stat_activity WHERE pid = ${backend[$1]}"
}
create_accounts postgres
sql "ALTER TABLE late SET (distribute_on = 'day')"
open_session mover
ask second "BEGIN; $(add 1 1)"
ask first 'BEGIN; LOCK late IN SHARE MODE'
tell first "$(add 1 1); COMMIT"
tell mover "SET deadlock_timeout = '2s'; CALL aisle.redistribute('late')"
wait_until is_waiting mover Lock
equal "$(ask second 'LOCK late IN SHARE MODE; COMMIT')$(hear first)$(hear mover)" ''
equal "$(placement late)" 'hash (day) in all'

echo 'A table that stops being an Aisle table meanwhile is left alone'
sql 'CREATE TABLE leaver USING aisle AS SELECT generate_series(1, 100) AS k' -c "ALTER TABLE leaver SET (distribute_on = 'k')"
ask first 'BEGIN; LOCK leaver IN SHARE MODE'
tell mover "CALL aisle.redistribute('leaver')"
wait_until is_waiting mover Lock
equal "$(ask first 'ALTER TABLE leaver SET ACCESS METHOD heap; COMMIT')$(hear mover)" ''
equal "$(sql 'SELECT count(*) FROM leaver')" 100

echo 'Options that no move could meet are refused before one begins'
sql "CREATE UNLOGGED TABLE scrap WITH (distribute_on = 'k') AS SELECT generate_series(1, 100) AS k"
fails 'cannot be unlogged' sql "ALTER TABLE scrap SET (distribute_on = 'replicated')"

echo 'Recording new options waits for no reader or writer'
ask first 'BEGIN; INSERT INTO shop VALUES (51, 1); INSERT INTO till VALUES (51)'
sql "SET lock_timeout = '10s'" -c "ALTER TABLE shop SET (distribute_on = 'id')" \
    -c "CALL aisle.partition_by('shop', 'node1', 'id < 20', 'node2', 'id >= 20')"
ask first COMMIT
no_server_crashed
