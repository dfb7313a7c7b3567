-- Full tables go from each placement to each other, and keep their rows, keys, families and join indexes.

CREATE FUNCTION is_placed(name regclass, expected text) RETURNS void LANGUAGE sql AS $$
    SELECT t.equal(placement(name), expected, name::text), agree((SELECT relname::text FROM pg_class WHERE oid = name))
$$;

CREATE FUNCTION joins(query text) RETURNS text LANGUAGE plpgsql SET search_path = a, public AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN coalesce(substring(plan FROM 'co-located|broadcast|repartitioned|on the controller'), plan);
END $$;

CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (x int, y text);
CALL aisle.create_group('two', '{node2, node3}');

-- G13: dropped, added and generated columns.  Some rows are in extents, some in the tail, and some are gone.
SELECT placed('item', $$gone int, id int PRIMARY KEY, shop text, price numeric, twice int GENERATED ALWAYS AS (id * 2) STORED,
                        mood mood, pair pair$$, 'distribute_on = id');
SELECT t.both($$INSERT INTO item (id, shop, price, mood, pair)
                SELECT i, nullif('shop ' || i % 97, 'shop 3'), CASE WHEN i % 500 = 0 THEN 1e40 ELSE i / 8.0 END,
                       (ARRAY['low', 'high'])[i % 3]::mood, (i % 50, 'y')::pair FROM generate_series(1, 9000) i$$);
SELECT t.both('ALTER TABLE item DROP gone, ADD late int DEFAULT 6');
SELECT t.both($$INSERT INTO item (id, shop) SELECT i, repeat('wide', 3000) FROM generate_series(9001, 9010) i$$);
SELECT t.both('DELETE FROM item WHERE id % 11 = 0'), t.both('UPDATE item SET late = 7 WHERE id % 13 = 0');
ALTER TABLE a.item SET (organize_on = 'price');

ALTER TABLE a.item SET (distribute_on = 'twice');
SELECT is_placed('a.item', 'hash (id) in all');
CALL aisle.redistribute();
SELECT is_placed('a.item', 'hash (twice) in all');
SELECT t.equal(t.same('SELECT id FROM item WHERE twice = ' || i * 2), 1::bigint) FROM generate_series(1, 10) i;

ALTER TABLE a.item SET (distribute_on = 'shop, mood', node_group = 'two');
CALL aisle.redistribute('two');
SELECT is_placed('a.item', 'hash (shop, mood) in two'), t.equal(cardinality(spread('a.item')), 2);

ALTER TABLE a.item SET (distribute_on = 'pair');
CALL aisle.redistribute('a.item');
SELECT is_placed('a.item', 'hash (pair) in two');

-- With another attribute the same values hash differently.
ALTER TYPE pair ADD ATTRIBUTE z int;
SELECT is_placed('a.item', 'random in two');
CALL aisle.redistribute('a.item');
SELECT is_placed('a.item', 'hash (pair) in two');

-- Criteria that a row does not meet change nothing.
CALL aisle.partition_by('a.item', 'node1', 'id < 100', 'node3', 'id > 100');
\set ON_ERROR_STOP off
\echo expecting an error
CALL aisle.redistribute(table_name => 'a.item');
\set ON_ERROR_STOP on
SELECT t.equal(:'LAST_ERROR_SQLSTATE'::text, '23514'), is_placed('a.item', 'hash (pair) in two');
CALL aisle.partition_by('a.item', 'node1', 'id <= 100', 'node3', 'id > 100');
CALL aisle.redistribute(table_name => 'a.item');
SELECT is_placed('a.item', 'node1: (id <= 100); node3: (id > 100)');

-- Criteria that no row has to move for apply at once.
SELECT t.both('DELETE FROM item WHERE id <= 100');
CALL aisle.partition_by('a.item', 'node3', 'id BETWEEN 0 AND 10000', 'node1', 'id > 10000', 'node2', 'id < 0');
SELECT t.both('INSERT INTO item (id) VALUES (10001), (-1)');
SELECT t.equal(spread('a.item'), '{1, 1, 8100}'), agree('item');

ALTER TABLE a.item SET (distribute_on = 'random', node_group = 'all');
CALL aisle.redistribute();
SELECT is_placed('a.item', 'random in all'), t.equal(spread('a.item'), '{2700, 2701, 2701}');

ALTER TABLE a.item SET (distribute_on = 'replicated', node_group = 'two');
CALL aisle.redistribute();
SELECT is_placed('a.item', 'replicated in two');
SELECT t.both('INSERT INTO item (id) VALUES (10002)'), t.both('UPDATE item SET price = 1 WHERE id % 100 = 2');
CALL aisle.alter_group('two', '{node1}', '{node2}');
CALL aisle.redistribute('two');
SELECT t.both('DELETE FROM item WHERE id % 100 = 3'), is_placed('a.item', 'replicated in two');
SELECT t.equal(array_agg(node ORDER BY node), '{node1, node3}') FROM aisle.skew WHERE table_name = 'a.item'::regclass;

ALTER TABLE a.item RESET (distribute_on, node_group);
CALL aisle.redistribute();
SELECT is_placed('a.item', 'controller'), same_error('INSERT INTO item (id) VALUES (200)', '23505');
SELECT t.equal(t.same('SELECT * FROM item WHERE id = 200', 'off'), 1::bigint);

ALTER TABLE a.item SET (distribute_on = 'id');
CALL aisle.redistribute();
SELECT is_placed('a.item', 'hash (id) in all'), same_error('INSERT INTO item (id) VALUES (200)', '23505');
SELECT drop_twins('item');

-- A family goes along with its head, as do partitions, join indexes and replicas.
SELECT placed('customer', 'id int PRIMARY KEY, region int, house int', 'distribute_on = id');
SELECT placed('sale', 'id int PRIMARY KEY, customer int REFERENCES customer, amount int', 'follows = customer');
SELECT placed('line', 'sale int REFERENCES sale, n int', 'follows = sale');
SELECT t.both('CREATE TABLE visit (customer int, day int) PARTITION BY RANGE (day)');
SELECT t.both('CREATE TABLE early PARTITION OF visit FOR VALUES FROM (0) TO (5)');
SELECT t.both('CREATE TABLE late PARTITION OF visit DEFAULT');
SELECT t.both('INSERT INTO customer SELECT i, i % 5, i % 10 FROM generate_series(1, 600) i');
SELECT t.both('INSERT INTO sale SELECT i, nullif(i % 601, 0), i % 7 FROM generate_series(1, 3000) i');
SELECT t.both('INSERT INTO line SELECT nullif(i % 3001, 0), i FROM generate_series(1, 7000) i');
SELECT t.both('INSERT INTO visit SELECT i % 600, i % 10 FROM generate_series(1, 3000) i');
CREATE MATERIALIZED VIEW a.by_region WITH (join_index) AS
    SELECT region, sum(amount), count(*) FROM a.customer JOIN a.sale ON customer = customer.id GROUP BY region;
CREATE MATERIALIZED VIEW a.by_amount WITH (join_index, distribute_on = 'amount') AS SELECT amount, id FROM a.sale;
CALL aisle.replicate('a.customer');

CREATE FUNCTION family_agrees() RETURNS void LANGUAGE sql AS $$
    SELECT t.both('UPDATE sale SET amount = amount + 1 WHERE id % 100 = 0');
    SELECT agree('customer', 'sale', 'line', 'early', 'late'),
           t.same('SELECT region, sum(amount) FROM customer JOIN sale ON customer = customer.id GROUP BY region'),
           t.same('SELECT id FROM sale WHERE amount = 3'),
           t.same('SELECT region, sum(n) FROM customer JOIN sale ON customer = customer.id JOIN line ON sale = sale.id GROUP BY 1');
    SELECT t.equal(problem, NULL, index_name::text), t.equal((SELECT min(problem) FROM aisle.check_table(index_name)), NULL)
    FROM aisle.join_indexes
$$;

ALTER TABLE a.customer SET (distribute_on = 'region');
CALL aisle.redistribute('a.customer');
SELECT family_agrees(), t.equal(placement('a.line'), 'follows a.sale in all'), t.equal(placement('a.customer'), 'hash (region) in all');
SELECT t.equal(joins('SELECT count(*) FROM sale JOIN line ON sale = id'), 'co-located');

ALTER TABLE a.customer SET (distribute_on = 'id', node_group = 'two', node_unique = 'region');
ALTER TABLE a.visit SET (distribute_on = 'customer', node_group = 'two');
ALTER MATERIALIZED VIEW a.by_region SET (distribute_on = 'region');

-- A placement that breaks node_unique is not relied on.
\set ON_ERROR_STOP off
\echo expecting an error
CALL aisle.redistribute('two');
\set ON_ERROR_STOP on
SELECT t.equal(:'LAST_ERROR_SQLSTATE'::text, '23505'), t.equal(placement('a.customer'), 'moving to hash (id) in two');
SELECT family_agrees();
ALTER TABLE a.customer RESET (node_unique);
CALL aisle.redistribute('two');
CALL aisle.redistribute();
SELECT family_agrees(), t.equal(placement('a.late'), 'hash (customer) in two'), t.equal(placement('a.by_region'), 'hash (region) in all');
SELECT t.equal(joins('SELECT count(*) FROM sale JOIN visit USING (customer)'), 'co-located');

ALTER TABLE a.customer RESET (distribute_on, node_group);
CALL aisle.redistribute('a.customer');
SELECT family_agrees(), t.equal(placement('a.line'), 'controller');
CALL aisle.partition_by('a.customer', 'node3', 'region < 2', 'node2', 'region >= 2');
CALL aisle.redistribute();
SELECT family_agrees(), t.equal(placement('a.line'), 'follows a.sale');
SELECT t.equal(joins('SELECT count(*) FROM sale JOIN line ON sale = id'), 'co-located');

SELECT t.fails($$CALL aisle.redistribute('nowhere')$$, 'no node group or table is named');
SELECT t.fails($$CALL aisle.redistribute()$$, 'cannot run inside a transaction block');
SELECT t.fails($$CALL aisle.redistribute('h.sale')$$, 'not an aisle table');
SELECT t.fails($$CALL aisle.alter_group('two', '{node1}')$$, 'already in group');
SELECT t.fails($$CALL aisle.alter_group('two', drop_nodes => '{node1, node3}')$$, 'at least one node');
DROP MATERIALIZED VIEW a.by_region, a.by_amount, a.customer_replica;
SELECT drop_twins('line, sale, customer, visit');
CALL aisle.drop_group('two');
SELECT t.equal(count(*), 0::bigint, 'old maps') FROM aisle.old_map;
