-- Grooming orders rows in bounded batches, does work in proportion to what is new, and packs what is left.
SET search_path = a, public;
CREATE FUNCTION public.summary(name regclass) RETURNS text LANGUAGE sql
    RETURN (SELECT concat_ws(' ', rows, deleted_rows, tail_rows, extents, percent_organized)
            FROM aisle.tables WHERE table_name = name);
CREATE FUNCTION public.percent_read(condition text) RETURNS numeric LANGUAGE plpgsql AS $$BEGIN
    PERFORM t.assert(t.same('SELECT count(*), sum(id) FROM grid WHERE ' || condition) = 1);
    RETURN (SELECT 100.0 * blocks_read / blocks_total FROM aisle.last_query);
END$$;

-- An automatic ANALYZE would hold a snapshot, and keep deleted rows.
SELECT t.twin('grid', 'id int, x int, y float8'), t.both('ALTER TABLE grid SET (autovacuum_enabled = false)');
SELECT t.both($$INSERT INTO grid SELECT i, hashint4(i) % 500 + 500, exp(abs(hashint8(-7 * i) % 1000) / 30.0::float8)
                FROM generate_series(1, 1000000) i$$);
SELECT t.equal(summary('grid'), '1000000 0 0 16');
ALTER TABLE grid SET (organize_on = 'x, y');
SELECT t.equal(summary('grid'), '1000000 0 0 16 0');

-- Several runs, merged two at a time.  The skew of y starves neither key.
SET aisle.groom_memory = '16MB';
CALL aisle.groom('grid');
SELECT t.equal(summary('grid'), '1000000 0 0 16 100');
SELECT t.assert(percent_read(condition) < most, condition)
FROM (VALUES ('x = 123', 8), ('x = 900', 8), ('y BETWEEN 2 AND 2.1', 8), ('y BETWEEN 1e12 AND 1.1e12', 8),
             ('x BETWEEN 300 AND 310 AND y BETWEEN 100 AND 140', 1)) AS probe (condition, most);

-- One percent more, some of it in the tail: the old rows stay where they are.
SELECT ctid AS place FROM grid WHERE id = 77 \gset
SELECT t.both('INSERT INTO grid SELECT -i, i % 1000, i FROM generate_series(1, 10000) i');
SELECT t.both('INSERT INTO grid VALUES (0, NULL, NULL)');
SELECT t.equal(summary('grid'), '1010001 0 1 17 99');
CALL aisle.groom('grid');
SELECT t.equal(summary('grid'), '1010001 0 0 17 100');
SELECT t.equal(ctid, :'place') FROM grid WHERE id = 77;

-- Other keys, for a part of the table and then for all.
ALTER TABLE grid SET (organize_on = 'id');
CALL aisle.groom('grid', only_where => $$grid.id = -5 -- just the small run$$);
SELECT t.equal(summary('grid'), '1010001 0 0 17 0.99');
RESET aisle.groom_memory;
CALL aisle.groom('grid');
SELECT t.assert(percent_read('id BETWEEN 500000 AND 500500') < 0.4);

-- Rows that arrive in key order are merged with only the extents that they come near.
SELECT ctid AS place FROM grid WHERE id = 500000 \gset
SELECT t.both('INSERT INTO grid SELECT i, 0, 0 FROM generate_series(1000001, 1300000) i');
CALL aisle.groom('grid');
SELECT t.equal(ctid, :'place'), t.equal(aisle.percent_organized('grid'), 100) FROM grid WHERE id = 500000;

-- Deleted rows go, and later rows take their pages.
ALTER TABLE grid SET (vacuum_truncate = off);
SELECT t.both('DELETE FROM grid WHERE id % 4 <> 0');
CALL aisle.groom('grid');
SELECT t.equal(deleted_rows, 0), t.assert(extents <= 8) FROM aisle.tables WHERE table_name = 'grid'::regclass;
SELECT pg_relation_size('grid') AS size \gset
SELECT t.both('INSERT INTO grid SELECT i, i % 1000, i FROM generate_series(1, 200000) i');
SELECT t.assert(pg_relation_size('grid') <= :size);
SELECT t.equal(t.same('SELECT count(*), sum(id), sum(id::bigint * x), sum(id * hashfloat8(y)::numeric) FROM grid', 'on'), 1);

-- Without keys, the tail and short extents join, and a second groom has nothing to do.
SELECT t.twin('bits', 'i int, s text');
SELECT t.both(format('INSERT INTO bits SELECT i, i FROM generate_series(1, %s) i', n)) FROM unnest('{2000, 3, 5000, 1}'::int[]) n;
SELECT t.both('DELETE FROM bits WHERE i = 2');
CALL aisle.groom('bits');
SELECT t.equal(summary('bits'), '7001 0 0 1'), t.equal(t.same('TABLE bits'), 7001);
SELECT min(ctid) AS place FROM bits \gset
CALL aisle.groom('bits');
SELECT t.equal(min(ctid), :'place') FROM bits;

-- Extents of wide rows are cut by bytes, and are not then taken for short ones.
SELECT t.twin('wide', 'i int, s text');
SELECT t.both($$INSERT INTO wide SELECT -i, repeat('a long value', 100000) || i FROM generate_series(1, 40) i$$);
ALTER TABLE wide SET (organize_on = 'i');
CALL aisle.groom('wide');
SELECT t.equal(summary('wide'), '40 0 0 2 100'), t.equal(t.same('SELECT i, hashtext(s) FROM wide', 'on'), 40);
SELECT max(ctid) AS place FROM wide \gset
CALL aisle.groom('wide');
SELECT t.equal(max(ctid), :'place') FROM wide;
SELECT t.equal(count(*), 0) FROM aisle.check() WHERE severity = 'error';
