-- Grooming keeps every value of every kind of table, and refuses what it must.
SET search_path = a, public;
CREATE TYPE public.size AS ENUM ('small', 'large', 'enormous');
CREATE TYPE public.pair AS (a int, b text);

SELECT t.twin('typed', 'i bigint, f float4, n numeric, huge numeric, s text, icu text COLLATE "en-x-icu", c char(5),
                        u uuid, e size, span interval, p pair, list int[], j jsonb, b bool, doc json');
SELECT t.both(format($$INSERT INTO typed
    SELECT nullif(r, 5), CASE r WHEN 1 THEN 'NaN' WHEN 2 THEN '-0' ELSE r / 7.0::float4 - 90 END,
           round(r / 8.0, r %% 4), CASE WHEN r %% 9 = 0 THEN 'NaN' ELSE (r - 900) * 1e30 END,
           'one long shared beginning ' || md5(r::text), nullif(chr(65 + r %% 26 + r %% 2 * 32), 'A') || r, r,
           md5(r::text)::uuid, (enum_range(NULL::size))[r %% 4], make_interval(days => r %% 40, hours => r %% 99),
           (r %% 5, r::text)::pair, ARRAY[r %% 3, -r], to_jsonb(r), r %% 3 = 0, to_json(r)
    FROM (SELECT i * 7919 %% 2003 FROM generate_series(1, %s) i) AS scattered (r)$$, n))
FROM unnest('{1500, 1100, 3}'::int[]) n;

SELECT format('ALTER TABLE typed SET (organize_on = %s)', key), $$CALL aisle.groom('typed')$$,
       format('SELECT t.assert(array_agg(rank ORDER BY place) = array_agg(rank ORDER BY rank), %1$L)
               FROM (SELECT ctid, rank() OVER (ORDER BY %1$s) FROM typed) AS ranked (place, rank)', key)
FROM unnest('{i, f, n, huge, s, icu, c, u, e, span, p, list, j, b}'::text[]) AS key \gexec
ALTER TABLE typed SET (organize_on = 'icu, huge, e, f');
CALL aisle.groom('typed');
SELECT t.equal(t.same('SELECT typed::text FROM typed', 'on'), 2603);

-- A key whose type has lost its order is ignored.
ALTER TABLE typed SET (organize_on = 'j');
SELECT t.both('ALTER TABLE typed ALTER j TYPE json, DROP s');
CALL aisle.groom('typed');
SELECT t.equal(t.same('SELECT typed::text FROM typed', 'on'), 2603);

-- Sorted extents that overlap are not taken for a sorted table.
SELECT t.twin('overlap', 'x int');
ALTER TABLE overlap SET (organize_on = 'x');
SELECT t.both('INSERT INTO overlap VALUES (1), (8), (NULL)');
CALL aisle.groom('overlap');
SELECT t.both('INSERT INTO overlap SELECT 3 + i % 2 * 6 FROM generate_series(1, 2000) i');
SELECT t.equal(t.same_order('SELECT x FROM overlap ORDER BY x DESC'), 2003);
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET aisle.engine = off;
SELECT t.equal(count(*), 2002) FROM overlap JOIN generate_series(1, 9) AS i ON x = i;
RESET aisle.engine;
RESET enable_hashjoin;
RESET enable_nestloop;

-- Old rows keep the default that a column was added with.  A plan made with an empty tail sees a later one.
SELECT t.both('ALTER TABLE overlap ADD c int DEFAULT 6');
SELECT t.both('ALTER TABLE overlap ALTER c SET DEFAULT 8');
ALTER TABLE overlap SET (organize_on = 'c, x');
CALL aisle.groom('overlap');
PREPARE total AS SELECT sum(c) FROM overlap;
EXECUTE total;
SELECT t.both('INSERT INTO overlap VALUES (0)');
EXECUTE total \gset
SELECT t.equal(:sum, 2003 * 6 + 8);
CALL aisle.groom('overlap');
VACUUM FULL overlap;
SELECT t.equal(t.same('SELECT c, count(*) FROM overlap GROUP BY c'), 2);

-- Keys, indexes and foreign keys follow the rows.
CREATE TABLE parent (id int PRIMARY KEY, v int) USING aisle WITH (organize_on = 'v');
CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE) USING aisle WITH (organize_on = 'id');
INSERT INTO parent SELECT i, -i FROM generate_series(1, 3000) i;
INSERT INTO child SELECT i % 3000 + 1 FROM generate_series(1, 6000) i;
CALL aisle.groom('parent');
CALL aisle.groom('child');
SELECT t.fails('INSERT INTO parent VALUES (7)', '23505'), t.fails('INSERT INTO child VALUES (0)', '23503');
DELETE FROM parent WHERE id = 7;
SELECT t.equal(count(*), 5998) FROM child;
SELECT t.equal((SELECT v FROM parent WHERE id = 8), -8);

-- Partitions, a view, a temporary table, and tables with no rows or no columns.
CREATE TABLE split (a int, b int) PARTITION BY LIST (a) USING aisle WITH (organize_on = 'b');
CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
CREATE TABLE split_2 PARTITION OF split FOR VALUES IN (2);
CREATE TABLE split_heap PARTITION OF split DEFAULT USING heap;
INSERT INTO split SELECT i % 3, -i FROM generate_series(1, 30) i;
SET aisle.engine = required;
CALL aisle.groom('split', only_where => 'split.a = 2');
RESET aisle.engine;
SELECT t.equal(ARRAY[aisle.percent_organized('split_1'), aisle.percent_organized('split_2')], '{0,100}');
CREATE MATERIALIZED VIEW viewed USING aisle WITH (organize_on = 'b') AS TABLE split;
CREATE TEMP TABLE passing USING aisle AS TABLE split;
CREATE TABLE bare USING aisle AS SELECT FROM split;
CREATE TABLE empty (a int) USING aisle WITH (organize_on = 'a');
DO $$DECLARE name regclass; BEGIN
    FOREACH name IN ARRAY '{split, viewed, passing, bare, empty}'::regclass[] LOOP
        CALL aisle.groom(name);
    END LOOP;
END$$;
SELECT t.equal(sum(tail_rows), 0), t.equal(sum(rows), 110) FROM aisle.tables
WHERE table_name::text IN ('split_1', 'split_2', 'viewed', 'passing', 'bare', 'empty');

SELECT t.fails($$CALL aisle.groom('split')$$, 'cannot run inside a transaction block');
SELECT t.fails($$CALL aisle.groom('split_heap')$$, 'not an aisle table');
SELECT t.fails($$CALL aisle.groom(NULL)$$, '42P01');
CREATE ROLE groom_stranger;
GRANT USAGE ON SCHEMA t, a TO groom_stranger;
SET ROLE groom_stranger;
SELECT t.fails($$CALL aisle.groom('split')$$, 'must be owner');
SELECT t.fails($$SELECT aisle.check_table('split')$$, '42501'), t.equal(aisle.percent_organized('split_1'), NULL);
RESET ROLE;
DROP OWNED BY groom_stranger;
DROP ROLE groom_stranger;
SELECT t.equal(count(*), 0) FROM aisle.check() WHERE severity = 'error';
