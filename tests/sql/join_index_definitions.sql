-- What may be a join index, reading one by name, DDL around it, and who may see what through it.
SET search_path = a, public;
SELECT t.twin('sale', '"Id" int, shop int, amount numeric(8, 2), at timestamptz, spare int'), t.twin('shop', 'id int, city text');
SELECT t.both($$INSERT INTO sale SELECT i, i % 3, i, '2030-01-01' FROM generate_series(1, 30) i$$);
SELECT t.both($$INSERT INTO shop VALUES (0, 'x'), (1, 'y'), (2, 'y')$$);
CREATE UNLOGGED TABLE scratch (v int) USING aisle;
CREATE VIEW shops AS TABLE shop;

SELECT t.fails(format('SELECT t.index(%L, %L)', 'bad', query), 'cannot keep join index "bad" exact: %' || reason || '%')
FROM (VALUES ('SELECT at::date, count(*) FROM sale GROUP BY 1', 'not immutable'), -- J9
             ('SELECT shop FROM sale WHERE at < now()', 'not immutable'),
             ('SELECT shop, random() FROM sale', 'not immutable'),
             ('SELECT shop FROM sale LIMIT 3', 'LIMIT'),
             ('SELECT shop FROM sale GROUP BY 1 HAVING count(*) > 1', 'HAVING'),
             ('SELECT count(DISTINCT shop) FROM sale', 'DISTINCT'),
             ('SELECT stddev(amount) FROM sale', 'stddev(numeric)'),
             ('SELECT rank() OVER () FROM sale', 'window'),
             ('SELECT shop FROM sale UNION SELECT id FROM shop', 'UNION'),
             ('SELECT shop FROM sale WHERE shop IN (SELECT id FROM shop)', 'subquery'),
             ('SELECT city FROM sale FULL JOIN shop ON id = shop', 'FULL JOIN'),
             ('SELECT s.shop FROM sale s LEFT JOIN (shop p JOIN shop q USING (id)) ON id = s.shop', 'itself a join'),
             ('SELECT ctid AS place FROM sale', 'system column'),
             ('SELECT * FROM generate_series(1, 2)', 'other than tables'),
             ('SELECT * FROM h.shop', 'not an aisle table'),
             ('SELECT * FROM scratch', 'not logged'),
             ('SELECT * FROM shops', 'is a view')) AS refused (query, reason);
SELECT t.fails('CREATE MATERIALIZED VIEW bad USING heap WITH (join_index) AS TABLE shop', 'USING aisle');
SELECT t.fails('CREATE TABLE bad USING aisle WITH (join_index) AS TABLE shop', 'join_index');
SELECT t.equal(to_regclass('bad'), NULL);

-- By name it is its definition, with only its own columns, and never behind.
SELECT t.index('By City', 'SELECT city, avg(amount), sum(amount) / count(*) AS ratio FROM sale JOIN shop ON id = shop GROUP BY 1 ORDER BY 1');
CREATE VIEW h."By City" AS SELECT city, avg(amount), sum(amount) / count(*) AS ratio FROM h.sale JOIN h.shop ON id = shop GROUP BY 1;
CREATE MATERIALIZED VIEW IF NOT EXISTS "By City" USING aisle WITH (join_index) AS TABLE shop;
SELECT t.both('DELETE FROM sale WHERE "Id" = 3');
SELECT t.equal(t.through_fold('By City', 'SELECT * FROM "By City"'), 2);
SELECT t.same('SELECT c, (c).avg FROM "By City" c', 'on'), t.same('SELECT * FROM "By City"', 'off');
SELECT t.same($$SELECT id, (SELECT avg FROM "By City" c WHERE c.city = s.city) FROM shop s$$, 'on');
SELECT t.both('CREATE FUNCTION cities() RETURNS SETOF "By City" LANGUAGE sql STABLE AS $$ SELECT * FROM "By City" $$');
SELECT t.same('SELECT * FROM cities()', 'on'), t.both('DROP FUNCTION cities');
SELECT t.fails('SELECT ctid FROM "By City"', 'system column'), t.fails('SELECT * FROM "By City" FOR UPDATE', 'cannot lock');
SELECT t.fails('DELETE FROM "By City"', 'cannot change'), t.fails($$COPY "By City" TO '/dev/null'$$, 'cannot copy');
SELECT t.fails('ALTER MATERIALIZED VIEW "By City" SET ACCESS METHOD heap', 'change the kind');
SELECT t.fails('SECURITY LABEL FOR aisle ON MATERIALIZED VIEW "By City" IS NULL', 'change the kind');
SELECT t.fails('CREATE UNIQUE INDEX ON "By City" (city)', 'unique index'), t.fails($$CALL aisle.fold('shop')$$, 'not a join index');
CREATE INDEX ON "By City" (city);

-- J10: DDL around it.
\set query 'SELECT city, avg(total) FROM sale JOIN shop ON id = shop GROUP BY 1'
ALTER MATERIALIZED VIEW "By City" RENAME TO cities;
SELECT t.both('ALTER TABLE sale RENAME amount TO total'), t.both('ALTER TABLE sale DROP spare'), t.both('ALTER TABLE sale ADD more int DEFAULT 3');
SELECT t.both('INSERT INTO sale VALUES (31, 0, 7)'), t.through_fold('cities', :'query');
SELECT t.fails('ALTER TABLE sale DROP total', 'depend on it'), t.fails('ALTER TABLE sale ALTER total TYPE int', '0A000'), t.fails('DROP TABLE shop', 'depend on it');
ALTER TABLE sale SET UNLOGGED;
SELECT t.passed_over('not logged', :'query'), t.fails('CALL aisle.fold()', 'not logged');
ALTER TABLE sale SET LOGGED;
CALL aisle.fold();
REFRESH MATERIALIZED VIEW cities WITH NO DATA;
SELECT t.passed_over('not built', :'query'), t.fails('TABLE cities', 'has not been populated');
SELECT t.both('INSERT INTO sale VALUES (32, 0, 7)');
REFRESH MATERIALIZED VIEW CONCURRENTLY cities;
SELECT t.through('cities', :'query'), t.indexes_are_sound();

-- O1 and O4: the query's own privileges and policies decide.
CREATE ROLE join_index_reader;
GRANT SELECT ON h.shop, shop TO join_index_reader;
SET ROLE join_index_reader;
SELECT t.equal(t.same(:'query'), -1), t.fails('TABLE cities', '42501'), t.fails($$CALL aisle.fold('cities')$$, '42501');
SELECT t.equal(count(*), 0) FROM aisle.join_indexes;
RESET ROLE;
GRANT SELECT ON cities TO join_index_reader;
GRANT CREATE ON SCHEMA a TO join_index_reader;
SET ROLE join_index_reader;
SELECT t.equal(count(*), 2) FROM cities;
SELECT t.fails($$SELECT t.index('mine', 'TABLE shop')$$, 'does not own');
RESET ROLE;
GRANT SELECT ON h.sale, sale TO join_index_reader;
REVOKE SELECT ON cities FROM join_index_reader;
SET ROLE join_index_reader;
SELECT t.through('cities', :'query');
RESET ROLE;
SELECT t.both('ALTER TABLE sale ENABLE ROW LEVEL SECURITY'), t.both($$CREATE POLICY few ON sale USING ("Id" < current_setting('t.most')::int)$$);
SET t.most = 5;
SET ROLE join_index_reader;
SELECT t.through('', :'query');
RESET ROLE;
SELECT t.passed_over('row security', :'query');
SELECT t.both('ALTER TABLE sale DISABLE ROW LEVEL SECURITY');

-- A function in a definition runs as the owner, and replacing it outdates the rows.
CREATE FUNCTION public.bucket(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_user = 'join_index_reader' THEN RAISE 'ran as the reader'; END IF;
    RETURN v / 10;
END $$;
SELECT t.index('buckets', 'SELECT shop, count(*) FROM sale WHERE shop < 9 OR bucket("Id") > 1 GROUP BY 1');
SELECT t.both('INSERT INTO sale VALUES (33, 10, 7)');
SET ROLE join_index_reader;
SELECT t.passed_over('only a fold may evaluate', 'SELECT count(*) FROM sale WHERE shop < 9');
RESET ROLE;
CALL aisle.fold();
SELECT t.through('buckets', 'SELECT count(*) FROM sale WHERE shop < 9 OR bucket("Id") > 1');
CREATE OR REPLACE FUNCTION public.bucket(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 0; END';
SELECT t.passed_over('has changed', 'SELECT count(*) FROM sale WHERE shop < 9 OR bucket("Id") > 1');
CALL aisle.fold();
SELECT t.through('buckets', 'SELECT count(*) FROM sale WHERE shop < 9 OR bucket("Id") > 1');

-- So does replacing one that it reaches through others.
CREATE FUNCTION public.parsed(v int) RETURNS int IMMUTABLE SET work_mem = 64 RETURN public.bucket(v);
CREATE FUNCTION public.quoted(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN public.PARSED (v); END';
SELECT t.index('reached', 'SELECT sum(quoted(id)) FROM shop');
CREATE FUNCTION public.rsed(v int) RETURNS int RETURN v;
SELECT t.through('reached', 'SELECT sum(quoted(id)) FROM shop');
CREATE OR REPLACE FUNCTION public.bucket(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 1; END';
SELECT t.passed_over('has changed', 'SELECT sum(quoted(id)) FROM shop');
DROP MATERIALIZED VIEW reached;

-- Or through an operator or a default, or in the transaction that made it.
CREATE FUNCTION public.mixed(v int, w int) RETURNS int IMMUTABLE RETURN v + w;
CREATE OPERATOR public.<+> (leftarg = int, rightarg = int, function = public.mixed);
CREATE FUNCTION public.lifted(v int, w int DEFAULT public.bucket(0)) RETURNS int IMMUTABLE RETURN v + w;
CREATE FUNCTION public.hidden(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN public.lifted(v) OPERATOR(public.<+>) 1; END';
SELECT t.index('reached', 'SELECT sum(hidden(id)) FROM shop');
CREATE OR REPLACE FUNCTION public.bucket(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 2; END';
SELECT t.passed_over('has changed', 'SELECT sum(hidden(id)) FROM shop');
CALL aisle.fold();
BEGIN;
CREATE OR REPLACE FUNCTION public.mixed(v int, w int) RETURNS int IMMUTABLE RETURN v - w;
SELECT t.passed_over('has changed', 'SELECT sum(hidden(id)) FROM shop');
REFRESH MATERIALIZED VIEW a.reached;
SELECT t.through('reached', 'SELECT sum(hidden(id)) FROM shop');
CREATE OR REPLACE FUNCTION public.mixed(v int, w int) RETURNS int IMMUTABLE RETURN v * w;
COMMIT;
SELECT t.passed_over('has changed', 'SELECT sum(hidden(id)) FROM shop');
DROP MATERIALIZED VIEW reached;

-- A row that the definition fails on stops neither its writer nor a query that does not ask for it.
SELECT t.index('shares', 'SELECT shop, sum(100 / "Id") FROM sale GROUP BY 1');
SELECT t.both('INSERT INTO sale VALUES (0, 5, 0)'), t.same('SELECT sum(100 / "Id") FROM sale WHERE shop < 5');
SELECT t.fails($$CALL aisle.fold('shares')$$, '22012');
SELECT t.both('DELETE FROM sale WHERE "Id" = 0');
CALL aisle.fold();
SELECT t.through('shares', 'SELECT sum(100 / "Id") FROM sale');

-- aisle check finds rows that are wrong, here through a function that was not immutable after all.
CREATE FUNCTION public.unsteady(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN v + current_setting('t.most')::int; END $$;
SELECT t.index('drifts', 'SELECT unsteady(id) FROM shop');
SET t.most = 6;
SELECT t.equal(string_agg(severity || ' ' || subject, ','), 'error drifts') FROM aisle.check() WHERE subject <> 'settings';

-- J10: a write and a drop in one transaction.  Then VACUUM may have the facts.
BEGIN;
SELECT t.both('DELETE FROM sale');
DROP MATERIALIZED VIEW cities, buckets, shares, drifts;
COMMIT;
VACUUM sale;
SELECT t.equal(deleted_rows, 0) FROM aisle.tables WHERE table_name = 'sale'::regclass;
SELECT t.equal(count(*), 0) FROM aisle.join_index_records;
DROP OWNED BY join_index_reader;
DROP ROLE join_index_reader;
