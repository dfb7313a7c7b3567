-- DDL, maintenance, the views and what is refused, on a table with rows both in an extent and in the tail.

CREATE FUNCTION same(query text) RETURNS bigint LANGUAGE sql AS $$
    SELECT t.same(query, engine => 'off');
    SELECT t.same(query);
$$;
CREATE FUNCTION grow() RETURNS void LANGUAGE sql AS $$
    SELECT t.both('INSERT INTO r (id) SELECT generate_series(1, 1500)'), t.both('INSERT INTO r (id) VALUES (-1), (NULL)')
$$;
SELECT t.twin('r', 'id int, note text DEFAULT ''first'''), grow();

-- Old rows keep an added column's first default.
SELECT t.both('ALTER TABLE r ADD c int DEFAULT 6, ADD d text DEFAULT repeat(''d'', 3000), ADD e numeric DEFAULT 1.50, ADD f date');
SELECT t.both('ALTER TABLE r ALTER c SET DEFAULT 8, ALTER d DROP DEFAULT'), grow(), t.equal(same('TABLE r'), 3004);
VACUUM FULL a.r;
SELECT t.equal(same('TABLE r'), 3004), t.equal(same('SELECT c, count(*) FROM r GROUP BY c'), 2);

-- Aborted rows had a column of another type in that place.
BEGIN;
SELECT t.both('ALTER TABLE r ADD g text DEFAULT ''gone'''), grow();
ROLLBACK;
SELECT t.both('ALTER TABLE r ADD g int8 DEFAULT 9'), t.equal(same('TABLE r'), 3004);
ANALYZE a.r;

SELECT t.both('ALTER TABLE r DROP note, DROP d'), grow(), t.equal(same('TABLE r'), 4506);
SELECT t.both('ALTER TABLE r ALTER id TYPE oid'), grow(), same('TABLE r'), same('SELECT count(*) FROM r WHERE id > 1000');
SELECT t.both('ALTER TABLE r ALTER id TYPE int8'), t.equal(same('TABLE r'), 6008);
SELECT t.both('ALTER TABLE r ADD serial int GENERATED ALWAYS AS IDENTITY, ADD twice int8 GENERATED ALWAYS AS (id * 2) STORED');
SELECT grow(), t.equal(same('TABLE r'), 7510);
SELECT t.fails('ALTER TABLE a.r ALTER id SET NOT NULL', '23502'), t.fails('ALTER TABLE a.r ADD CHECK (id <> 1500)', '23514');

ALTER TABLE a.r SET ACCESS METHOD heap;
SELECT t.equal(same('TABLE r'), 7510);
ALTER TABLE a.r SET ACCESS METHOD aisle;
ALTER TABLE a.r SET UNLOGGED;
SELECT grow(), t.equal(same('TABLE r'), 9012);
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE elsewhere LOCATION '';
ALTER TABLE a.r SET TABLESPACE elsewhere;
SELECT grow(), t.equal(same('TABLE r'), 10514);
ALTER TABLE a.r SET LOGGED;
ALTER TABLE a.r SET TABLESPACE pg_default;
DROP TABLESPACE elsewhere;
SELECT grow(), t.equal(same('TABLE r'), 12016);

SELECT t.both('CREATE MATERIALIZED VIEW m AS SELECT id, serial FROM r'), grow(), t.equal(same('TABLE m'), 12016);
SELECT t.both('REFRESH MATERIALIZED VIEW m'), t.equal(same('TABLE m'), 13518), t.both('DROP MATERIALIZED VIEW m');

SELECT t.both('ALTER TABLE r DROP twice, DROP id, DROP c, DROP e, DROP f, DROP g, DROP serial');
SELECT t.equal(same('TABLE r'), 13518);
VACUUM FULL a.r;
SELECT t.equal(count(*), 13518::bigint) FROM a.r;
SELECT t.both('DROP TABLE r'), t.twin('r', 'id int, note text'), grow();

CREATE TEMP TABLE fleeting (id int) USING aisle ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO fleeting SELECT generate_series(1, 70000);
INSERT INTO fleeting VALUES (0);
SELECT t.equal(count(DISTINCT id), 70001::bigint) FROM fleeting;
COMMIT;
BEGIN;
INSERT INTO fleeting SELECT generate_series(-2000, -1);
SELECT t.equal(count(*), 2000::bigint), t.equal(max(id), -1) FROM fleeting;
COMMIT;

-- VACUUM drops aborted rows and advances relfrozenxid, on an empty table too.
CREATE TABLE empty (id int) USING aisle;
BEGIN;
SELECT grow();
ROLLBACK;
SELECT t.equal(deleted_rows, 1502::bigint) FROM aisle.tables WHERE table_name = 'a.r'::regclass;
SELECT pg_current_xact_id()::xid AS recent \gset
VACUUM FREEZE a.r, empty;
SELECT t.equal(rows, 1502::bigint), t.equal(deleted_rows, 0::bigint), t.equal(tail_rows, 2::bigint),
       t.equal(extents, 1::bigint), t.equal(bytes, pg_relation_size('a.r'))
FROM aisle.tables WHERE table_name = 'a.r'::regclass;
SELECT t.equal(count(*), 2::bigint) FROM pg_class
WHERE oid IN ('a.r'::regclass, 'empty'::regclass) AND age(relfrozenxid) < age(:'recent'::xid);
SELECT t.equal(reltuples, 1502::real), t.equal(same('TABLE r'), 1502) FROM pg_class WHERE oid = 'a.r'::regclass;

-- ANALYZE and TABLESAMPLE draw from all the rows.
CREATE TABLE big USING aisle AS SELECT i AS id, nullif(i % 10, 0) AS digit, md5(i::text) AS noise FROM generate_series(1, 200000) i;
SET default_statistics_target = 1;
ANALYZE big;
SELECT t.assert(reltuples BETWEEN 198000 AND 202000) FROM pg_class WHERE oid = 'big'::regclass;
RESET default_statistics_target;
ANALYZE big;
SELECT t.equal(n_distinct, 9::real), t.assert(null_frac BETWEEN 0.08 AND 0.12) FROM pg_stats WHERE tablename = 'big' AND attname = 'digit';
SELECT t.assert(correlation > 0.99) FROM pg_stats WHERE tablename = 'big' AND attname = 'id';
SELECT t.assert(count(*) BETWEEN 19000 AND 21000), t.assert(avg(id) BETWEEN 95000 AND 105000)
FROM big TABLESAMPLE bernoulli (10) REPEATABLE (1);
SELECT t.assert(count(*) BETWEEN 80000 AND 120000) FROM big TABLESAMPLE system (50) REPEATABLE (1);
SELECT t.equal(t.same('SELECT * FROM r TABLESAMPLE system (100)', engine => 'on'), 1502);
SELECT t.equal(count(*), 0::bigint) FROM empty TABLESAMPLE bernoulli (100);

-- What is refused.
SELECT t.fails(statement, message) FROM (VALUES
    ('CREATE INDEX ON empty USING brin (id)', 'cannot create a brin index on aisle table'),
    ('CREATE INDEX ON empty USING gin ((ARRAY[id]))', 'cannot create a gin index on aisle table'),
    ('CREATE PUBLICATION news FOR TABLE empty', 'cannot publish aisle table')) refused (statement, message);
\set ON_ERROR_STOP off
CREATE INDEX CONCURRENTLY ON empty USING brin (id);
\set ON_ERROR_STOP on
SELECT t.equal(:'LAST_ERROR_SQLSTATE', '0A000'), t.equal(count(*), 0::bigint) FROM pg_index WHERE indrelid = 'empty'::regclass;
MERGE INTO empty USING h.r ON false WHEN NOT MATCHED THEN INSERT VALUES (r.id);
SELECT t.equal(count(*), 1502::bigint) FROM empty;
UPDATE h.r SET note = 'joined' FROM a.r AS other WHERE other.id = r.id;

-- The views show a role only what it could select.
CREATE TABLE secret USING aisle AS SELECT i AS id, (repeat('ż', 40) || i) COLLATE "C" AS word FROM generate_series(1, 2000) i;
SELECT t.equal(array_agg(minimum || ' ' || maximum), ARRAY['1 2000', repeat('ż', 12) || '... ' || repeat('ż', 12) || '...'])
FROM aisle.zone_maps WHERE table_name = 'secret'::regclass;
CREATE FUNCTION shown() RETURNS text LANGUAGE sql AS $$
    SELECT format('%s %s %s', (SELECT sum(rows) FROM aisle.tables WHERE table_name = 'secret'::regclass),
                  (SELECT string_agg(column_name, ',') FROM aisle.zone_maps WHERE table_name = 'secret'::regclass),
                  (SELECT count(*) FROM aisle.table_zone_maps('secret')))
$$;
BEGIN;
CREATE ROLE store_visitor;
SET ROLE store_visitor;
SELECT t.equal(shown(), '  0'), t.equal(count(*), 0::bigint) FROM aisle.tables;
RESET ROLE;
GRANT SELECT (id) ON secret TO store_visitor;
SET ROLE store_visitor;
SELECT t.equal(shown(), '2000 id 1');
RESET ROLE;
GRANT SELECT ON secret TO store_visitor;
SET ROLE store_visitor;
SELECT t.equal(shown(), '2000 id,word 2');
RESET ROLE;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON secret USING (id < 3);
SET ROLE store_visitor;
SELECT t.equal(shown(), '  0'), t.equal(count(*), 2::bigint) FROM secret;
ROLLBACK;

-- Asking about one table reads no other.
SET track_functions = 'all';
BEGIN;
SELECT t.equal(count(*), 2::bigint) FROM aisle.zone_maps WHERE table_name = 'secret'::regclass;
SELECT t.equal(pg_stat_get_xact_function_calls('aisle.table_zone_maps'::regproc), 1::bigint);
COMMIT;
