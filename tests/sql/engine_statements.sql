-- The engine beneath the parts of a statement that PostgreSQL runs, and what it reports.

SELECT t.twin('sale', 'id int, shop int, note text'), t.twin('shop', 'shop int, name text');
SELECT t.both('INSERT INTO sale SELECT i, nullif(i % 7, 3), ''n'' || i % 50 FROM generate_series(1, 5000) i'),
       t.both('INSERT INTO sale VALUES (0, 1, NULL)'),
       t.both('INSERT INTO shop VALUES (1, ''one''), (2, ''two''), (3, NULL), (NULL, ''none'')'),
       t.both('CREATE TABLE plain USING heap AS SELECT i AS shop, 0::int8 AS total FROM generate_series(0, 4) i'),
       t.both('CREATE VIEW totals AS SELECT shop, count(*) AS n, sum(id) AS total FROM sale GROUP BY shop'),
       t.both('CREATE MATERIALIZED VIEW kept AS SELECT * FROM totals'),
       t.both('CREATE MATERIALIZED VIEW unfilled AS SELECT * FROM totals WITH NO DATA'),
       t.both('CREATE TABLE parted (id int, shop int) PARTITION BY RANGE (id);
               CREATE TABLE part1 PARTITION OF parted FOR VALUES FROM (0) TO (2000);
               CREATE TABLE part2 (shop int, id int);
               ALTER TABLE parted ATTACH PARTITION part2 FOR VALUES FROM (2000) TO (4000);
               CREATE TABLE part3 PARTITION OF parted DEFAULT USING heap;
               INSERT INTO parted SELECT id, shop FROM sale');

SELECT t.assert(t.same(query) > 0, query) FROM unnest(ARRAY[
    'SELECT * FROM totals JOIN shop USING (shop) WHERE n > 1', 'SELECT * FROM kept', 'SELECT FROM shop',
    'SELECT DISTINCT n FROM totals', 'SELECT id, random() < 2 FROM sale ORDER BY id LIMIT 3',
    'SELECT shop, generate_series(1, shop) FROM sale GROUP BY shop ORDER BY shop LIMIT 4']) query;
SELECT t.equal(t.same('SELECT * FROM unfilled'), -1::bigint);

-- Those with no reason run in the engine alone.
CREATE TABLE refused (query text, reason text) USING heap;
INSERT INTO refused VALUES
    ('SELECT id FROM sale WHERE shop IN (SELECT shop FROM shop) AND id < 99', NULL),
    ('SELECT id FROM sale WHERE shop NOT IN (SELECT shop FROM shop WHERE shop > 0)', NULL),
    ('SELECT * FROM shop p WHERE NOT EXISTS (SELECT FROM sale WHERE shop = p.shop AND id > 9)', NULL),
    ('SELECT shop, (SELECT max(id) FROM sale WHERE shop = p.shop) FROM shop p', NULL),
    ('SELECT shop, (SELECT name FROM shop WHERE shop = s.shop), count(*) FROM sale s GROUP BY shop', NULL),
    ('SELECT shop, (SELECT max(s.id) FROM shop LIMIT 1) FROM sale s GROUP BY shop', 'outer|correlated'),
    ('SELECT shop FROM sale GROUP BY shop HAVING count(*) > (SELECT avg(n) FROM totals)', NULL),
    ('SELECT count(*) FROM sale WHERE id > (SELECT max(shop) FROM shop)', NULL),
    ('SELECT * FROM shop p, LATERAL (SELECT count(*) FROM sale WHERE id <= p.shop) c', NULL),
    ('SELECT * FROM shop p LEFT JOIN LATERAL (SELECT id, p.name FROM sale WHERE shop = p.shop AND id < 30) c ON true', 'outer row'),
    ('SELECT * FROM shop p, LATERAL (SELECT id FROM sale ORDER BY id DESC LIMIT p.shop) c WHERE p.shop > 0', 'correlated|outer row'),
    ('WITH w AS MATERIALIZED (SELECT * FROM totals) SELECT * FROM w p JOIN w q USING (shop)', NULL),
    ('WITH w AS (SELECT * FROM totals) SELECT n FROM w WHERE shop = 2', NULL),
    ('WITH RECURSIVE w (i) AS (SELECT min(id) FROM sale UNION ALL SELECT id FROM w JOIN sale ON id = i + 1 WHERE i < 9) TABLE w', 'WITH'),
    ('SELECT shop FROM sale UNION SELECT 9 FROM shop EXCEPT SELECT shop FROM shop', NULL),
    ('SELECT * FROM (SELECT shop, n FROM totals UNION ALL SELECT shop, 1 FROM shop) u WHERE shop < 3', NULL),
    ('SELECT shop, rank() OVER (ORDER BY sum(id)), sum(count(*)) OVER () FROM sale GROUP BY shop', NULL),
    ('SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY shop ORDER BY id) AS n FROM sale) w WHERE n < 3', NULL),
    ('SELECT shop, name, grouping(shop, name), count(*) FROM sale LEFT JOIN shop USING (shop) GROUP BY ROLLUP (shop, name)', NULL),
    ('SELECT c, d, count(*) FROM (SELECT 1 AS c, shop + 1 AS d FROM sale) s GROUP BY GROUPING SETS (c, d, ())', 'grouping sets'),
    ('SELECT c, d, count(*) FROM (SELECT shop AS c, shop AS d FROM sale) s GROUP BY GROUPING SETS (c, d)', 'grouping sets'),
    ('SELECT shop, grouping(shop) FROM sale GROUP BY shop', NULL),
    ('SELECT DISTINCT ON (shop) shop, id FROM sale ORDER BY shop, id DESC', NULL),
    ('SELECT shop, percentile_disc(0.5) WITHIN GROUP (ORDER BY id), array_agg(DISTINCT note) FROM sale GROUP BY shop', NULL),
    ('SELECT s FROM shop s', 'whole row'),
    ('SELECT s FROM totals s', 'whole row'),
    ('SELECT count(DISTINCT ctid) FROM sale', 'system column'),
    ('SELECT count(*) FROM sale WHERE random() < 2 AND id < 9', 'volatile'),
    ('SELECT * FROM plain JOIN totals USING (shop)', NULL),
    ('SELECT shop, count(*) FROM parted WHERE id BETWEEN 1500 AND 4500 GROUP BY shop', NULL),
    ('SELECT * FROM parted WHERE id = (SELECT max(shop) * 1000 FROM shop)', NULL),
    ('SELECT * FROM plain WHERE shop IN (SELECT shop FROM totals WHERE n > 714) FOR UPDATE', 'x'),
    ('SELECT * FROM plain JOIN totals USING (shop) FOR UPDATE OF plain', 'x');
SELECT t.assert(t.same(query, engine => CASE WHEN reason IS NULL THEN 'required' ELSE 'on' END) > 0, query) FROM refused;
SET search_path = a, public;
SET aisle.engine = required;
SELECT t.fails(query, 'cannot run this query in the engine alone: .*(' || reason || ')') FROM refused WHERE reason <> 'x';
RESET aisle.engine;

-- PostgreSQL's own join methods and parallel workers, around the engine's scans.
SET enable_hashjoin = off;
SET enable_material = off;
SELECT t.same(query, engine => 'on') FROM refused;
RESET enable_hashjoin;
RESET enable_material;
SET enable_partitionwise_join = on;
SELECT t.equal(t.same('SELECT * FROM parted p LEFT JOIN LATERAL (SELECT q.id, least(p.shop, q.shop) FROM parted q WHERE q.shop < 5) s
                       ON s.id = p.id WHERE p.id % 500 = 0', engine => 'on'), 11::bigint),
       t.equal(t.same('SELECT * FROM parted p LEFT JOIN LATERAL (SELECT q.id, least(p.shop, q.shop, r.shop) FROM parted q JOIN parted r USING (id)) s
                       ON s.id = p.id WHERE p.id % 500 = 0', engine => 'on'), 11::bigint);
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(*) FROM parted JOIN plain USING (shop) \gset
SELECT t.equal(:count::int8, count(*)) FROM h.parted JOIN h.plain USING (shop);
RESET parallel_setup_cost;

CREATE FUNCTION plan(options text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    line text;
    lines text := '';
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (%s) %s', options, query) LOOP
        lines := lines || line || E'\n';
    END LOOP;
    RETURN lines;
END $$;

SELECT t.assert(plan(options, query) ~ 'Aisle|Seq Scan', query)
FROM refused, unnest(ARRAY['COSTS off', 'ANALYZE, VERBOSE', 'FORMAT yaml, ANALYZE']) options;
SELECT t.assert(plan('FORMAT json, VERBOSE, ANALYZE', query)::jsonb @? '$[0].Plan', query) FROM refused;
\set star 'SELECT name, sum(id) FROM sale JOIN shop USING (shop) WHERE id > 4500 GROUP BY name ORDER BY 2 DESC LIMIT 2'
SELECT t.assert(plan('ANALYZE', :'star') ~ 'Top-N.*sum\(sale.id\) DESC.*Aggregate.*Hash Join.*Scan on sale.*sale.id > 4500.*Blocks Skipped: [1-9]'),
       t.assert(plan('FORMAT json, ANALYZE', :'star')::jsonb @? '$.** ? (@."Relation Name" == "shop" && @."Actual Rows" == 4)'),
       t.assert(plan('FORMAT xml', :'star') ~ '<Operator>Hash Join</Operator>'),
       t.assert(plan('FORMAT yaml', :'star') ~ 'Operator: "Hash Join"'),
       t.assert(plan('COSTS off', 'SELECT (SELECT max(id) FROM sale WHERE shop = p.shop) FROM shop p LIMIT 9') ~ 'Fell Back: .*Filter: \(.*shop = aisle.shop\)');

SELECT count(*) FROM sale WHERE id % 2 = 0 AND id BETWEEN 10 AND 20;
SELECT t.equal((blocks_read, blocks_total, fell_back)::text, '(1,6,)') FROM aisle.last_query;
SELECT sum(random()) FROM shop;
EXPLAIN SELECT * FROM sale;
SELECT t.assert(fell_back LIKE '%volatile function%' AND blocks_total = 1) FROM aisle.last_query;

-- Writes that read Aisle tables.
SELECT t.equal(t.both('UPDATE plain p SET total = s.total FROM totals s WHERE s.shop = p.shop'), 4::bigint),
       t.equal(t.both('UPDATE plain p SET total = total + (SELECT count(*) FROM sale WHERE shop = p.shop)'), 5::bigint),
       t.equal(t.both('DELETE FROM plain p WHERE NOT EXISTS (SELECT FROM sale WHERE shop = p.shop)'), 1::bigint),
       t.equal(t.both('MERGE INTO plain p USING totals s ON s.shop = p.shop WHEN MATCHED THEN UPDATE SET total = p.total + n
                       WHEN NOT MATCHED THEN INSERT VALUES (s.shop, n)'), 7::bigint),
       t.equal(t.both('INSERT INTO sale SELECT * FROM sale', engine => 'required'), 5001::bigint);
SELECT t.same('TABLE plain'), t.equal(t.same('TABLE sale'), 10002::bigint);

-- A transition table may have the name that the planner gives to a fragment.
CREATE FUNCTION count_new() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.equal(count(*), 1::bigint) FROM "aisle fragment 9" JOIN shop USING (shop);
    RETURN NULL;
END $$;
CREATE TRIGGER count_new AFTER INSERT ON plain REFERENCING NEW TABLE AS "aisle fragment 9" EXECUTE FUNCTION count_new();
INSERT INTO plain VALUES (2, 0);

BEGIN;
DECLARE back SCROLL CURSOR FOR SELECT shop FROM shop ORDER BY shop;
DECLARE held CURSOR WITH HOLD FOR SELECT id FROM sale;
DECLARE late CURSOR FOR SELECT count(*) FROM shop;
INSERT INTO shop VALUES (0, 'unseen');
MOVE 2 IN back;
FETCH PRIOR FROM back \gset
FETCH late \gset
MOVE 1500 IN held;
SAVEPOINT inner_work;
MOVE 1500 IN held;
ROLLBACK TO inner_work;
COMMIT;
FETCH held \gset
SELECT t.equal(ARRAY[:shop, :count, :id], '{1, 4, 3001}');

-- A cursor on a scan or a sort moves backward even without SCROLL.
CREATE FUNCTION public.wander(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    seen text[];
    found_row record;
BEGIN
    PERFORM setseed(0.5);
    FOR walk IN 1..8 LOOP
        EXECUTE 'DECLARE wanderer CURSOR FOR ' || query;
        FOR step IN 1..12 LOOP
            EXECUTE format('FETCH %s wanderer', ('{NEXT, NEXT, PRIOR, PRIOR, FIRST, LAST, RELATIVE 1500, RELATIVE -700, RELATIVE 9000, ABSOLUTE 0}'::text[])[1 + floor(random() * 10)])
            INTO found_row;
            seen := seen || found_row::text;
        END LOOP;
        EXECUTE 'CLOSE wanderer';
    END LOOP;
    RETURN seen;
END $$;
SELECT t.same(format('SELECT public.wander(%L)', query)) FROM unnest(ARRAY[
    'TABLE shop OFFSET 9', 'SELECT id, note FROM sale WHERE id BETWEEN 1 AND 4000 LIMIT 3000', 'SELECT id, note FROM sale ORDER BY note, id',
    'SELECT id FROM sale WHERE id < 0']) query;

-- A cached plan follows changes to the table and to inlined functions.
CREATE FUNCTION least_id() RETURNS int IMMUTABLE LANGUAGE sql RETURN 4999;
CREATE FUNCTION count_sales(of_shop int) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) FROM sale WHERE shop = of_shop AND id >= least_id());
END $$;
SELECT t.equal(array_agg(count_sales(i % 3)), '{2, 2, 0, 2, 2, 0, 2, 2, 0}') FROM generate_series(1, 9) i;
SET plan_cache_mode = force_generic_plan;
SELECT count_sales(1);
CREATE OR REPLACE FUNCTION least_id() RETURNS int IMMUTABLE LANGUAGE sql RETURN 4990;
SELECT t.equal(count_sales(1), 4::bigint);
ALTER TABLE sale SET ACCESS METHOD heap;
SELECT t.equal(count_sales(1), 4::bigint);
