-- Indexes, keys, foreign keys and ON CONFLICT against a heap twin.  amcheck verifies the B-trees.

CREATE EXTENSION amcheck;
CREATE FUNCTION by_index(query text) RETURNS bigint LANGUAGE sql SET enable_seqscan = off AS $$
    SELECT t.same(query, engine => 'off')
$$;
CREATE FUNCTION check_indexes(name regclass) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(bt_index_check(indexrelid, heapallindexed => true))
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = name AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
$$;
CREATE FUNCTION plan(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan;
END $$;

SELECT t.twin('r', 'id int PRIMARY KEY, v int, note text');
SELECT t.both('INSERT INTO r SELECT i, i % 10, ''n'' || i FROM generate_series(4, 20000, 2) i'), t.both('INSERT INTO r VALUES (-4, 0, ''tail'')');

-- Uniqueness sees rows in extents, in the tail, and still in memory.
SELECT t.fails('INSERT INTO a.r VALUES (4)', '23505'), t.fails('INSERT INTO a.r VALUES (-4)', '23505'),
       t.fails('INSERT INTO a.r SELECT 30000 + i % 2000 FROM generate_series(1, 2001) i', '23505'),
       t.fails('UPDATE a.r SET id = 6 WHERE id = 4', '23505');
SELECT t.equal(t.same('INSERT INTO r VALUES (3), (4), (5), (5) ON CONFLICT DO NOTHING RETURNING id', 'on'), 2);
SELECT t.same('INSERT INTO r SELECT i, 1, ''new'' FROM generate_series(-5, 3000) i
               ON CONFLICT (id) DO UPDATE SET v = r.v + 1 WHERE r.v <> 2 RETURNING *, xmax = 0', 'on');
SELECT t.fails('INSERT INTO a.r VALUES (8), (8) ON CONFLICT (id) DO UPDATE SET v = 0', '21000');
SELECT t.same('TABLE r'), by_index('SELECT * FROM r ORDER BY id'), check_indexes('a.r');

-- Aborted rows haunt no index.
BEGIN;
SAVEPOINT one;
SELECT t.both('INSERT INTO r SELECT generate_series(30001, 35000)');
ROLLBACK TO one;
SELECT t.fails('INSERT INTO a.r SELECT i, 1 / (35000 - i) FROM generate_series(30001, 35000) i', '22012');
SELECT t.both('INSERT INTO r SELECT generate_series(30001, 35000)');
COMMIT;
SELECT t.equal(by_index('SELECT id FROM r WHERE id > 30000'), 5000);
REINDEX TABLE a.r;
SELECT t.equal(by_index('SELECT id FROM r WHERE id > 30000'), 5000), check_indexes('a.r');
SELECT t.equal(t.same('SELECT * FROM r WHERE id + 0 > 30000', engine), 5000) FROM unnest('{off, required}'::text[]) engine;

-- Other kinds of index, built over rows that are deleted but not yet gone.
BEGIN;
SELECT t.both('UPDATE r SET note = note || ''+'' WHERE id % 3 = 0'), t.both('CREATE UNIQUE INDEX ON r (id, v)'),
       t.both('CREATE INDEX ON r USING hash (note)'), t.both('CREATE INDEX ON r (upper(note)) WHERE v = 4');
COMMIT;
CREATE INDEX CONCURRENTLY ON a.r (v);
REINDEX TABLE CONCURRENTLY a.r;
SELECT t.equal(by_index('SELECT * FROM r WHERE note = ''n6000+'''), 1), t.equal(by_index('SELECT * FROM r WHERE upper(note) = ''N6004'' AND v = 4'), 1);
SELECT t.fails('CREATE UNIQUE INDEX ON a.r (v)', '23505'), check_indexes('a.r');
BEGIN;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL maintenance_work_mem = '256MB';
CREATE UNIQUE INDEX ON a.r (note, id);
COMMIT;
SELECT check_indexes('a.r');

-- A lookup goes through its index, and anything larger stays in the engine.
SELECT t.assert(plan('SELECT * FROM a.r WHERE id = 8') ~ 'Index Scan'), t.assert(plan('UPDATE a.r SET v = 0 WHERE id IN (8, 10)') ~ 'Index Scan'),
       t.assert(plan('SELECT * FROM a.r JOIN a.r other ON other.id = r.v WHERE r.id = 8') !~ 'Custom Scan'),
       t.assert(plan('SELECT sum(id) FROM a.r WHERE v = 4') !~ 'Index'), t.assert(plan('UPDATE a.r SET v = 0 WHERE id % 2 = 0') ~ 'Custom Scan');

-- VACUUM takes dead rows out of indexes, and CLUSTER follows one.
SELECT t.both('DELETE FROM r WHERE id > 1000');
VACUUM a.r;
SELECT t.equal(reltuples, 1006::real), check_indexes('a.r') FROM pg_class WHERE oid = 'a.r_pkey'::regclass;
CLUSTER a.r USING r_pkey;
SELECT t.equal(array_agg(id), ARRAY(SELECT generate_series(-5, 1000))) FROM a.r;

-- Deferred keys and exclusion constraints.
SELECT t.twin('seats', 'n int UNIQUE DEFERRABLE'), t.both('INSERT INTO seats SELECT generate_series(1, 3000)');
SELECT t.both('UPDATE seats SET n = n + 1'), t.fails('UPDATE a.seats SET n = 2 WHERE n = 3', '23505'), t.same('TABLE seats');
SELECT t.twin('stays', 'nights int4range, EXCLUDE USING gist (nights WITH &&)'), t.both('INSERT INTO stays VALUES (''[1,3)''), (''[3,5)'')');
SELECT t.fails('INSERT INTO a.stays VALUES (''[4,6)'')', '23P01'), t.fails('INSERT INTO a.stays VALUES (''[7,9)''), (''[8,9)'')', '23P01');

-- Foreign keys both ways, and to and from heap.
SELECT t.twin('parent', 'id int PRIMARY KEY'), t.both('INSERT INTO parent SELECT generate_series(1, 2000)');
SELECT t.twin('child', 'id int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE'), t.both('INSERT INTO child SELECT 1 + i % 100 FROM generate_series(1, 5000) i');
CREATE TABLE heap_child (id int REFERENCES a.parent) USING heap;
INSERT INTO heap_child VALUES (1500);
SELECT t.fails('INSERT INTO a.child VALUES (0)', '23503'), t.fails('INSERT INTO heap_child VALUES (0)', '23503'),
       t.fails('DELETE FROM a.parent WHERE id = 1500', '23503');
SELECT t.both('DELETE FROM parent WHERE id <= 10'), t.both('UPDATE parent SET id = -id WHERE id <= 20'), t.equal(t.same('TABLE child'), 4500);

-- Each of many subtransactions inserts a row, and takes over the row numbers that the one before had left.
CREATE TABLE one_by_one (k int PRIMARY KEY) USING aisle;
DO $$ BEGIN
    FOR i IN 1..1200 LOOP
        BEGIN
            INSERT INTO one_by_one VALUES (i % 1100);
        EXCEPTION WHEN unique_violation THEN
        END;
    END LOOP;
END $$;
SELECT t.equal(count(*), 1100::bigint) FROM one_by_one;

-- A SET table's key takes nulls, so rows that come one by one still make an extent.
CREATE TABLE no_repeats (n int, note text) USING aisle;
CALL aisle.set_table('no_repeats');
SET aisle.duplicate_rows = error;
WITH added AS (INSERT INTO no_repeats SELECT i, 'n' || i FROM generate_series(1, 2000) i RETURNING n)
SELECT t.equal(count(*), 2000::bigint) FROM added;
RESET aisle.duplicate_rows;
SELECT t.equal(tail_rows, 0::bigint) FROM aisle.tables WHERE table_name = 'no_repeats'::regclass;

-- A nearest-neighbour scan that reorders its rows keeps their system columns, on a server that keeps heap's TIDs there.
CREATE TABLE discs USING aisle AS SELECT circle(point(i % 17, i % 23), i % 5 + 1) AS disc FROM generate_series(1, 100) i;
CREATE INDEX ON discs USING gist (disc);
CREATE TABLE heap_discs USING heap AS TABLE discs;
CREATE INDEX ON heap_discs USING gist (disc);
SET enable_sort = off;
SELECT count(DISTINCT place) = 50 AS keeps_tids FROM (SELECT ctid AS place FROM heap_discs ORDER BY disc <-> point(-9, -9) LIMIT 50) nearest \gset
\if :keeps_tids
SELECT t.equal(count(*), 50::bigint) FROM (SELECT xmin AS writer FROM discs ORDER BY disc <-> point(-9, -9) LIMIT 50) nearest
WHERE writer = (SELECT xmin FROM discs LIMIT 1);
\endif
RESET enable_sort;
