# shellcheck shell=bash
# For tests of backups and upgrades: tables of every kind, and text that a faithful copy of them repeats.

fill_warehouse() {
    sql "CREATE TABLE sale (gone int, id int PRIMARY KEY, day date, note text COLLATE \"en-x-icu\", amount numeric(9, 2))
             USING aisle WITH (organize_on = 'note, day');
         INSERT INTO sale SELECT 0, i, date '2030-01-01' + i % 300, 'n' || i % 977, i / 7.0 FROM generate_series(1, 70000) i;
         ALTER TABLE sale DROP gone, ADD flag int DEFAULT 6;
         ALTER TABLE sale RENAME day TO \"Sold, on\";
         CREATE TABLE split (a int, b int) PARTITION BY HASH (a) USING aisle WITH (organize_on = 'b');
         CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE split_1 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO split SELECT i, -i FROM generate_series(1, 5000) i;
         CREATE MATERIALIZED VIEW halved USING aisle WITH (organize_on = 'half') AS SELECT a / 2 AS half FROM split;
         CREATE MATERIALIZED VIEW by_flag USING aisle WITH (join_index, organize_on = 'flag') AS
             SELECT flag, avg(amount) FROM sale GROUP BY flag" \
        -c "CALL aisle.groom('sale')" -c "CALL aisle.groom('split')" \
        -c 'DELETE FROM sale WHERE id % 50 = 0; UPDATE sale SET amount = 1 WHERE id < 9; INSERT INTO sale (id) VALUES (0)'
}

# describe_warehouse [PSQL-ARGUMENT...]
describe_warehouse() {
    sql "SELECT table_name, rows, organize_on FROM aisle.tables WHERE table_name::text <> 'by_flag' ORDER BY table_name::text" \
        -c 'SET aisle.engine = required' -c 'SELECT count(*), sum(amount), sum(flag), max(note), min("Sold, on") FROM sale' \
        -c "SELECT count(*) FROM sale WHERE note = 'n5'" -c 'SELECT sum(half) FROM halved' -c 'RESET aisle.engine' \
        -c 'SELECT sum(a * b) FROM split' -c 'SELECT * FROM sale WHERE id = 4321' -c 'TABLE by_flag ORDER BY 1' "$@"
}

# uses_join_index [PSQL-ARGUMENT...]: a condition for wait_until, since after an upgrade the index is built anew.
uses_join_index() {
    [[ $(sql 'SELECT count(*) FROM sale GROUP BY flag' -c 'SELECT join_indexes FROM aisle.last_query' "$@") == *'{by_flag}' ]]
}
