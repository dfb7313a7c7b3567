# shellcheck shell=bash
# Something of every kind that Aisle stores, for tests/release.sh.  It needs a grid of three nodes.

# shellcheck source=tests/lib/warehouse.sh
source "$(dirname "${BASH_SOURCE[0]}")/warehouse.sh"

write_every_feature() {
    fill_warehouse
    aisle sql -Xq -v ON_ERROR_STOP=1 <<'SQL'
CREATE TABLE encoded AS
SELECT i, i / 999 AS runs, hashint8(i) * 1000::int8 AS sparse, i / 100.0::float8 AS price, sqrt(i) AS root, i::numeric / 7 AS quotient,
       round(i / 8.0, i % 3) AS mixed, timestamptz '2030-01-01 UTC' + i * interval '1 s' AS at, md5(i::text)::uuid AS id,
       'page ' || i || ' of the manual' AS prose, CASE WHEN i % 9000 = 0 THEN repeat(md5(i::text), 9000) END AS long,
       jsonb_build_object('k', i % 5) AS body, NULL::int AS nothing
FROM generate_series(1, 70000) i;
CREATE SET TABLE word, NO FALLBACK (w VARCHAR(9) NOT CASESPECIFIC, n INTEGER) PRIMARY INDEX (w);
INSERT INTO word VALUES ('Oak', 1), ('elm', 2);

CALL aisle.create_group('pair', ARRAY['node1', 'node2']);
CREATE TABLE shop (id int PRIMARY KEY, name text) WITH (distribute_on = 'replicated');
CREATE TABLE client (id int PRIMARY KEY, region text, household int) WITH (node_unique = 'household');
CALL aisle.partition_by('client', 'node1', $$region = 'EU'$$, 'node3', $$region = 'US'$$);
CREATE TABLE visit (client int REFERENCES client, shop int, day date) WITH (follows = 'client', organize_on = 'day, shop');
CREATE TABLE item (id int8, name text) WITH (distribute_on = 'name', node_group = 'pair');
CREATE TABLE waiting (LIKE item) WITH (distribute_on = 'random');
INSERT INTO shop SELECT i, 'shop ' || i FROM generate_series(0, 9) i;
INSERT INTO client SELECT i, (ARRAY['EU', 'US'])[1 + i % 2], i % 50 FROM generate_series(0, 999) i;
INSERT INTO visit SELECT i % 1000, i % 10, date '2030-01-01' + i % 90 FROM generate_series(1, 9000) i;
INSERT INTO item SELECT i, 'item ' || i FROM generate_series(1, 5000) i;
INSERT INTO waiting TABLE item;
ALTER TABLE waiting SET (distribute_on = 'id');
CALL aisle.replicate('item');
CREATE MATERIALIZED VIEW by_shop WITH (join_index, distribute_on = 'name') AS
    SELECT name, count(*) FROM visit JOIN shop ON id = shop GROUP BY name;
CALL aisle.groom('visit');
CALL aisle.archive('visit', $$day < '2030-02-01'$$, 'old_visit');
SQL
}

read_every_feature() {
    local table
    describe_warehouse -c 'SELECT table_name::text, placement FROM aisle.tables ORDER BY 1' \
        -c "SELECT n FROM word WHERE w = 'OAK'" -c "SELECT id FROM item WHERE name = 'item 77'" \
        -c "SELECT i FROM encoded WHERE id = md5('5')::uuid OR sparse = hashint8(6) * 1000::int8 ORDER BY i" \
        -c "SELECT count(*) > 0 FROM aisle.query_log" -c 'TABLE by_shop ORDER BY 1'
    for table in encoded shop client visit old_visit item waiting; do
        sql 'SET timezone = UTC' -c "SELECT count(*), sum(hashtext(r::text)) FROM $table AS r"
    done
}

change_every_feature() {
    fails 'duplicate key' sql 'INSERT INTO sale (id) VALUES (4321)'
    fails 'household' sql "INSERT INTO client VALUES (-1, 'US', 0)"
    fails 'uplicate' sql "INSERT INTO word VALUES ('OAK', 1)"
    sql "UPDATE client SET region = 'US', household = NULL WHERE id = 2; DELETE FROM encoded WHERE i % 2 = 0; DELETE FROM visit WHERE shop = 3" \
        -c "CALL aisle.groom('encoded')" -c 'CALL aisle.redistribute()' -c 'VACUUM FREEZE'
    equal "$(sql 'SELECT count(*) FROM by_shop' -c 'SELECT count(*) FROM encoded' -c 'SELECT id FROM waiting WHERE id = 7')" $'9\n35000\n7'
    wait_until uses_join_index
}
