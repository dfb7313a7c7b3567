-- Rows held in memory are visible exactly when heap's would be.  Each case runs at a size that goes to the tail
-- and at one that makes an extent.

CREATE FUNCTION same(query text) RETURNS bigint LANGUAGE sql RETURN t.same(query, engine => 'on');
CREATE FUNCTION reset() RETURNS void LANGUAGE sql AS $$
    SELECT t.both('DROP TABLE IF EXISTS r, seen CASCADE'), t.twin('r', 'id int, note text'),
           t.twin('seen', 'id int, n bigint')
$$;
SET client_min_messages = warning;
\set scratch_file :scratch '/spread'

CREATE FUNCTION rows_in_r() RETURNS bigint LANGUAGE plpgsql VOLATILE AS $$
DECLARE n bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM r' INTO n;
    RETURN n;
END $$;

CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'INSERT INTO seen VALUES ($1, $2)' USING NEW.id, CASE WHEN NEW.id % 500 = 3 THEN rows_in_r() END;
    RETURN NEW;
END $$;

CREATE FUNCTION log_table() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'INSERT INTO seen SELECT id, length(note) FROM added';
    RETURN NULL;
END $$;

-- Reads the outer statement's rows, adds one, and fails.
CREATE FUNCTION fail_inside(id int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE n bigint;
BEGIN
    IF id % 1100 = 5 THEN
        BEGIN
            n := rows_in_r();
            EXECUTE 'INSERT INTO r SELECT -1, 1 / (3 - i) FROM generate_series(1, 3) i';
        EXCEPTION WHEN division_by_zero THEN
        END;
    END IF;
    RETURN n;
END $$;

CREATE PROCEDURE cases(n int) LANGUAGE plpgsql AS $$
DECLARE
    fill text := format('INSERT INTO r SELECT i, ''n'' || i FROM generate_series(1, %s) i', n);
    timing text;
BEGIN
    -- A statement does not see its own rows; a volatile function in it does.
    PERFORM reset(), t.both(fill), t.both('INSERT INTO r TABLE r');
    PERFORM t.both('INSERT INTO r SELECT id, CASE WHEN id % 1100 = 3 THEN rows_in_r() END FROM (SELECT id FROM r ORDER BY 1) s');
    PERFORM t.equal(same('TABLE r'), 4::bigint * n);
    PERFORM same(format('WITH added AS (%s RETURNING id) SELECT (SELECT count(*) FROM r), sum(id) FROM added', fill));
    PERFORM t.equal(same('TABLE r'), 5::bigint * n);
    COMMIT;

    FOREACH timing IN ARRAY '{BEFORE,AFTER}'::text[] LOOP
        PERFORM reset();
        PERFORM t.both(format('CREATE TRIGGER log %s INSERT ON r FOR EACH ROW EXECUTE FUNCTION log_row()', timing));
        PERFORM t.both(fill), t.equal(same('TABLE seen'), n::bigint), same('TABLE r');
    END LOOP;
    PERFORM reset();
    PERFORM t.both('CREATE TRIGGER log AFTER INSERT ON r REFERENCING NEW TABLE AS added EXECUTE FUNCTION log_table()');
    PERFORM t.both(fill), t.equal(same('TABLE seen'), n::bigint);

    PERFORM reset();
    PERFORM t.both(format('INSERT INTO r SELECT i, fail_inside(i) FROM generate_series(1, %s) i', n));
    PERFORM t.equal(same('TABLE r'), n::bigint);
    COMMIT;

    -- Failed statements, subtransactions and transactions leave nothing.
    PERFORM t.fails(format('INSERT INTO a.r SELECT i, 1 / (%s - i) FROM generate_series(1, %1$s) i', n), '22012');
    BEGIN
        PERFORM t.both(fill), t.both('TRUNCATE r'), t.both(fill), t.both('DROP TABLE r');
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
    END;
    PERFORM t.equal(same('TABLE r'), n::bigint), t.both(fill);
    ROLLBACK;
    PERFORM t.equal(same('TABLE r'), n::bigint);
    PERFORM t.both(fill), t.both('TRUNCATE r'), t.both(fill), t.both('TRUNCATE r'), t.both(fill);
    COMMIT;
    PERFORM t.equal(same('TABLE r'), n::bigint);

    -- RETURNING gives the TID that the row keeps.
    PERFORM reset();
    EXECUTE format('CREATE TEMP TABLE tids USING heap AS WITH added AS (%s RETURNING ctid AS tid, xmin AS x, id) TABLE added',
                   replace(fill, 'INTO r', 'INTO a.r'));
    COMMIT;
    PERFORM t.equal(count(DISTINCT tid), n::bigint) FROM tids JOIN a.r ON r.ctid = tid AND r.id = tids.id AND r.xmin = x;
    PERFORM t.equal(count(*), n::bigint) FROM tids WHERE id = (SELECT id FROM a.r WHERE ctid = tid);
    PERFORM t.equal(count(*), 0::bigint) FROM a.r WHERE ctid IN ('(0,0)', '(0,300)', '(4000000000,1)');
    DROP TABLE tids;
END $$;

CALL cases(7);
CALL cases(2500);

-- A trigger that writes to another table does not break the statement's extent up.
SELECT reset();
CREATE TRIGGER log BEFORE INSERT ON a.r FOR EACH ROW EXECUTE FUNCTION log_row();
SET search_path = a, public;
INSERT INTO r SELECT i * 500 FROM generate_series(1, 3000) i;
RESET search_path;
SELECT t.equal(extents, 1::bigint), t.equal(tail_rows, 0::bigint) FROM aisle.tables WHERE table_name = 'a.r'::regclass;

-- A cursor keeps its snapshot, and scrolls over the borders between extents and tail.
SELECT reset();
SELECT t.both(format('INSERT INTO r SELECT i FROM generate_series(%s, %s) i', first, last))
FROM (VALUES (1, 3), (4, 2000), (2001, 2001), (2002, 70000)) batch (first, last);
SELECT t.equal(t.same_order('TABLE r', engine => 'off'), 70000);
DO $$
DECLARE
    walk SCROLL CURSOR FOR SELECT id FROM a.r;
    got int;
    want int;
BEGIN
    SET LOCAL aisle.engine = off;
    OPEN walk;
    INSERT INTO a.r SELECT -i FROM generate_series(1, 2000) i;
    FETCH LAST FROM walk INTO got;
    FOR want IN REVERSE 70000..1 LOOP
        ASSERT got = want;
        FETCH PRIOR FROM walk INTO got;
    END LOOP;
    ASSERT got IS NULL;
    FOREACH want IN ARRAY '{1,2001,2000,4,3,69999,1}'::int[] LOOP
        FETCH ABSOLUTE want FROM walk INTO got;
        ASSERT got = want;
    END LOOP;
    CLOSE walk;
    ROLLBACK;
END $$;
SELECT same('SELECT i, (SELECT count(*) FROM r WHERE id <= i) FROM generate_series(1, 3) i');

-- Parallel workers see what the transaction has inserted, each row once.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL aisle.engine = off;
INSERT INTO a.r VALUES (70001);
SELECT t.assert(lines::text LIKE '%Parallel Seq Scan%') FROM t.answer('EXPLAIN SELECT sum(id) FROM r', 'a', 'off');
SELECT t.equal(count(*), 70001::bigint), t.equal(sum(id), 70001::bigint * 70002 / 2) FROM a.r;
CREATE TABLE a.copied USING aisle AS TABLE a.r;
SELECT t.equal(count(DISTINCT id), 70001::bigint) FROM a.copied;
ROLLBACK;

-- Foreign keys to a heap table, checked at once or at commit.
CREATE TABLE parent (id int PRIMARY KEY) USING heap;
INSERT INTO parent SELECT generate_series(1, 3001);
CREATE TABLE child (id int REFERENCES parent DEFERRABLE) USING aisle;
INSERT INTO child SELECT generate_series(1, 3000);
SELECT t.fails('INSERT INTO child VALUES (0)', '23503');
SELECT t.fails('INSERT INTO child SELECT generate_series(1, 3002)', '23503');
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO child SELECT generate_series(4000, 6000);
INSERT INTO child VALUES (7000);
INSERT INTO parent SELECT generate_series(4000, 6000);
SELECT t.fails('SET CONSTRAINTS ALL IMMEDIATE', 'violates foreign key');
INSERT INTO parent VALUES (7000);
COMMIT;
SELECT t.fails('DELETE FROM parent WHERE id = 5', '23503'), t.fails('DELETE FROM parent WHERE id = 7000', '23503');
DELETE FROM parent WHERE id = 3001;

-- Rows spread over many partitions still make extents, by INSERT and by COPY.
SELECT t.both('CREATE TABLE spread (id int, note text) PARTITION BY HASH (id)');
SELECT t.both(format('CREATE TABLE spread%s PARTITION OF spread FOR VALUES WITH (MODULUS 40, REMAINDER %1$s)', i))
FROM generate_series(0, 39) i;
SELECT t.both('INSERT INTO spread SELECT i, i FROM generate_series(1, 60000) i');
COPY (TABLE h.spread ORDER BY id) TO :'scratch_file';
COPY h.spread FROM :'scratch_file';
COPY a.spread FROM :'scratch_file';
SELECT t.equal(same('SELECT tableoid::regclass, count(*), sum(id), max(note) FROM spread GROUP BY 1'), 40);
SELECT t.equal(sum(extents), 80::numeric), t.equal(sum(tail_rows), 0::numeric)
FROM aisle.tables WHERE table_name::text LIKE 'a.spread%';

-- More than all writers may hold together.
INSERT INTO a.spread SELECT -i, repeat('x', 20000) FROM generate_series(1, 8000) i;
SELECT t.equal(count(*), 8000::bigint), t.equal(sum(length(note)), 160000000::bigint) FROM a.spread WHERE id < 0;
