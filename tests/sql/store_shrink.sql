-- VACUUM and groom give free pages back to the system, and the rows stay the heap twin's.

CREATE FUNCTION pages(name regclass) RETURNS bigint LANGUAGE sql RETURN pg_relation_size(name) / 8192;
CREATE PROCEDURE verify(name text, rows bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.same(format('SELECT count(*), sum(hashtext(note) # id) FROM %I', name));
    PERFORM t.equal(t.same(format('SELECT * FROM %I WHERE id IN (1, 19999, 40000)', name), engine => 'on'), rows);
    PERFORM t.equal(count(*), 0::bigint, 'findings') FROM aisle.check_table(format('a.%I', name)::regclass);
END $$;

SELECT t.twin('log', 'id int PRIMARY KEY, note text');
ALTER TABLE a.log SET (autovacuum_enabled = off, vacuum_truncate = off);
SELECT t.both(format('INSERT INTO log SELECT i, md5(i::text) || md5((-i)::text) FROM generate_series(%s, %s) i', part * 10000 + 1, part * 10000 + 10000))
FROM generate_series(0, 3) part;
SELECT pages('a.log') AS full_pages \gset

-- The rows at the start go, so the others have to be copied there.
SELECT t.both('DELETE FROM log WHERE id <= 30000');
CALL aisle.groom('a.log');
VACUUM a.log;
SELECT t.assert(pages('a.log') >= :full_pages, 'vacuum_truncate is heeded');
ALTER TABLE a.log RESET (vacuum_truncate);
SELECT ctid AS place, xmin AS writer FROM a.log WHERE id = 40000 \gset
CALL aisle.groom('a.log');
SELECT t.assert(pages('a.log') < :full_pages / 3, 'a groom shrinks the file');
SELECT t.assert(ctid = :'place' AND xmin = :'writer', 'a lowered row is the same row') FROM a.log WHERE id = 40000;
CALL verify('log', 1);

-- The file grows again past the cut.
SELECT t.both('INSERT INTO log SELECT i, md5(i::text) FROM generate_series(1, 20000) i');
CALL verify('log', 3);

-- Pages of the tree, of the statistics and of the free map do not keep the file long.
CREATE TEMP TABLE trickle (id int, note text) USING aisle;
DO $$ BEGIN
    FOR part IN 1..40 LOOP
        INSERT INTO trickle SELECT i, repeat('x', 100) FROM generate_series(1, 200) i;
    END LOOP;
    INSERT INTO trickle SELECT i, 'y' FROM generate_series(1, 2000) i;
END $$;
SELECT t.assert(pages('trickle') > 100);
DELETE FROM trickle;
VACUUM (TRUNCATE off) trickle;
SELECT t.assert(pages('trickle') > 100);
VACUUM trickle;
SELECT t.assert(pages('trickle') < 10, 'VACUUM truncates');
INSERT INTO trickle SELECT i, 'z' FROM generate_series(1, 2000) i;
SELECT t.equal(sum(id), 2001000::bigint) FROM trickle;
SELECT t.equal(count(*), 0::bigint, 'findings') FROM aisle.check_table('trickle');
