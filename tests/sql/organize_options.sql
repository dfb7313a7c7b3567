-- organize_on can be given wherever a table is made or altered, and follows the columns that it names.
CREATE FUNCTION keys(regclass) RETURNS text LANGUAGE sql RETURN coalesce(aisle.table_option($1, 'organize_on'), '');

CREATE TABLE o (id serial, a int, b text, "C, d" date, e numeric, f json) USING aisle
    WITH (organize_on = 'B, a', autovacuum_enabled = false);
SELECT t.equal(organize_on, 'b, a') FROM aisle.tables WHERE table_name = 'o'::regclass;
SELECT t.equal(reloptions, '{autovacuum_enabled=false}') FROM pg_class WHERE oid = 'o'::regclass;

ALTER TABLE o SET (organize_on = 'e, "C, d", a, b');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'e, "C, d", a, b, id')$$, 'more than 4 columns');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'a, A')$$, 'appears twice');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'nope')$$, '42703');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'ctid')$$, '42703');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'f')$$, 'cannot organize on column "f"');
SELECT t.fails($$ALTER TABLE o SET (organize_on = '')$$, 'list of column names');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'a b')$$, 'list of column names');
SELECT t.fails($$ALTER TABLE o SET (organize_on)$$, 'requires a parameter');
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'a', organize_on = 'b')$$, 'more than once');
SELECT t.fails($$ALTER TABLE o RESET (organize_on = 'a')$$, '42601');
SELECT t.fails($$CREATE TABLE n (a int) USING heap WITH (organize_on = 'a')$$, 'not an aisle table');
SELECT t.fails($$SECURITY LABEL FOR aisle ON COLUMN o.a IS 'organize_on=5'$$, 'not a valid aisle label');
SELECT t.fails($$SECURITY LABEL FOR aisle ON TABLE o IS 'organize_on=1'$$, 'not a valid aisle label');
SELECT t.fails($$SECURITY LABEL FOR aisle ON SCHEMA public IS 'x'$$, 'only tables');
BEGIN;
ALTER TABLE o RESET (organize_on);
SELECT t.equal(keys('o'), '');
ROLLBACK;
SELECT t.equal(keys('o'), 'e, "C, d", a, b');

CREATE ROLE organize_stranger;
GRANT USAGE ON SCHEMA t TO organize_stranger;
SET ROLE organize_stranger;
SELECT t.fails($$ALTER TABLE o SET (organize_on = 'a')$$, '42501');
RESET ROLE;
DROP OWNED BY organize_stranger;
DROP ROLE organize_stranger;

-- Renames, dropped columns and rewrites.
INSERT INTO o (a) SELECT generate_series(1, 2000);
ALTER TABLE o RENAME a TO z;
ALTER TABLE o DROP "C, d", ALTER z TYPE bigint;
VACUUM FULL o;
TRUNCATE o;
SELECT t.equal(keys('o'), 'e, z, b');
ALTER TABLE o ADD g int, SET (organize_on = g, fillfactor = 50);
SELECT t.equal(keys('o'), 'g');
ALTER TABLE IF EXISTS nothing SET (organize_on = 'a');
CREATE TABLE IF NOT EXISTS o (z int) USING aisle WITH (organize_on = 'z');
SELECT t.equal(keys('o'), 'g');
CREATE TABLE plain (a int) USING heap;
ALTER TABLE plain SET ACCESS METHOD aisle, SET (organize_on = 'a');
SELECT t.equal(keys('plain'), 'a');

-- Tables made of queries get the keys that they ask for, and no others.
CREATE TABLE copied USING aisle AS TABLE o;
CREATE TABLE liked (LIKE o INCLUDING ALL) USING aisle;
CREATE TABLE asked (x, y) USING aisle WITH (organize_on = 'y') AS SELECT z, g FROM o;
CREATE MATERIALIZED VIEW viewed USING aisle WITH (organize_on = 'g, z') AS TABLE o;
REFRESH MATERIALIZED VIEW viewed;
EXPLAIN CREATE TABLE explained USING aisle WITH (organize_on = 'b') AS TABLE o;
EXPLAIN ANALYZE CREATE TABLE explained USING aisle WITH (organize_on = 'z') AS TABLE o;
SELECT t.equal(ARRAY[keys('copied'), keys('liked'), keys('asked'), keys('viewed'), keys('explained')],
               '{"","",y,"g, z",z}');
ALTER MATERIALIZED VIEW viewed SET (organize_on = 'b');
SELECT t.equal(keys('viewed'), 'b');

-- A statement that is run twice is the same statement both times.
DO $$BEGIN
    FOR i IN 1..2 LOOP
        CREATE TEMP TABLE twice (a int) USING aisle WITH (organize_on = 'a');
        PERFORM t.equal(keys('twice'), 'a');
        DROP TABLE twice;
    END LOOP;
END$$;

-- Partitions take the nearest ancestor's access method and keys, by name.
SET default_table_access_method = heap;
CREATE TABLE parent (a int, b int) PARTITION BY RANGE (a) USING aisle WITH (organize_on = 'b');
CREATE TABLE first PARTITION OF parent FOR VALUES FROM (0) TO (10);
CREATE TABLE middle PARTITION OF parent FOR VALUES FROM (10) TO (20) PARTITION BY HASH (b);
CREATE TABLE deep PARTITION OF middle FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE own PARTITION OF parent FOR VALUES FROM (20) TO (30) WITH (organize_on = 'a');
CREATE TABLE swapped (b int, a int) USING aisle;
ALTER TABLE parent ATTACH PARTITION swapped DEFAULT;
ALTER TABLE parent SET (organize_on = 'b, a');
SELECT t.equal(array_agg(organize_on ORDER BY table_name::text), '{"b, a","b, a",a,"b, a"}')
FROM aisle.tables WHERE table_name::text IN ('first', 'deep', 'own', 'swapped');

-- COPY sorts each extent, by a key of any type.
SELECT t.twin('loaded', 'i int, n numeric, s text COLLATE "en-x-icu", c char(6), u inet');
\set file :scratch '/organize.txt'
COPY (SELECT i * 7919 % 20000, CASE WHEN i = 5 THEN 'NaN' ELSE (i * 104729::bigint % 20000) * 0.5 END,
             nullif(chr(65 + i % 26 + i % 2 * 32), 'A') || i, i * 13 % 20000, '10.0.0.0'::inet + i * 31 % 20000
      FROM generate_series(1, 20000) i) TO :'file';
COPY h.loaded FROM :'file';
SELECT format('TRUNCATE a.loaded; ALTER TABLE a.loaded SET (organize_on = %s); COPY a.loaded FROM %L', key, :'file'),
       format($$SELECT t.equal(array_agg(%1$s ORDER BY ctid), array_agg(%1$s ORDER BY %1$s)) FROM a.loaded$$, key),
       $$SELECT t.equal(t.same('TABLE loaded'), 20000)$$
FROM unnest('{i, n, s, c, u}'::text[]) AS key \gexec

-- So do other loads, unless the statement hands out ctids.
CREATE TABLE inserted USING aisle WITH (organize_on = 'n') AS SELECT i, n FROM h.loaded;
SELECT t.equal(array_agg(n ORDER BY ctid), array_agg(n ORDER BY n)) FROM inserted;
TRUNCATE inserted;
INSERT INTO inserted SELECT i, n FROM h.loaded;
SELECT t.equal(array_agg(n ORDER BY ctid), array_agg(n ORDER BY n)) FROM inserted;
TRUNCATE inserted;
CREATE TABLE places (place tid, i int) USING heap;
WITH rows AS (INSERT INTO inserted SELECT i, n FROM h.loaded RETURNING ctid, i) INSERT INTO places TABLE rows;
SELECT t.equal(count(*), 20000) FROM inserted JOIN places ON inserted.ctid = place AND inserted.i = places.i;
