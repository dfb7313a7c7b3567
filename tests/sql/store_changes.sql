-- UPDATE, DELETE, MERGE, triggers and cursors against a heap twin, with rows in extents and in the tail.

CREATE FUNCTION same(query text) RETURNS bigint LANGUAGE sql AS $$
    SELECT t.same(query, engine => 'off');
    SELECT t.same(query);
$$;
CREATE FUNCTION check_rows() RETURNS bigint LANGUAGE sql AS $$
    SELECT same('SELECT count(*), sum(id), sum(v), min(v), max(v), sum(hashtext(note)) FROM r')
$$;
CREATE FUNCTION summary(name regclass) RETURNS aisle.tables LANGUAGE sql AS $$
    SELECT * FROM aisle.tables WHERE table_name = name
$$;
CREATE FUNCTION blocks_read(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN substring(plan FROM '"Blocks Read": (\d+)');
END $$;

SELECT t.twin('r', 'id int, v int, note text');
SELECT t.both('INSERT INTO r SELECT i, i % 10, ''n'' || i % 300 FROM generate_series(1, 70000) i');
SELECT t.both('INSERT INTO r SELECT i, i % 10, repeat(''w'', i % 3 * 5000) FROM generate_series(70001, 70030) i');

-- Summaries do not answer for deleted rows, and nothing is evaluated on them.
SELECT t.equal(t.both('DELETE FROM r WHERE v IN (0, 9)'), 14006::bigint), check_rows();
SELECT t.equal(same('SELECT sum(10 / v) FROM r'), 1), t.equal(same('SELECT count(*) FROM r WHERE 10 / v > 2'), 1);
SELECT same('SELECT id FROM r ORDER BY v DESC, id LIMIT 5'), same('SELECT max(v), min(v), count(v) FROM r');

SELECT t.equal(t.same('UPDATE r SET v = v + 100, note = note || ''!'' WHERE id % 7 = 0 RETURNING *', 'on'), 8004), check_rows();
SELECT t.same('DELETE FROM r WHERE id BETWEEN 69990 AND 70010 RETURNING id, length(note)', 'on'), check_rows();
SELECT t.both('UPDATE r SET v = other.v FROM r other WHERE other.id = r.id + 1 AND r.id < 2000'), check_rows();
SELECT t.both('MERGE INTO r USING generate_series(60000, 75000, 3) i ON id = i WHEN MATCHED AND v = 3 THEN DELETE
               WHEN MATCHED THEN UPDATE SET v = -v WHEN NOT MATCHED THEN INSERT VALUES (i, 1, ''merged'')'), check_rows();
SELECT t.fails('MERGE INTO a.r USING (VALUES (1), (1)) s (i) ON id = i WHEN MATCHED THEN UPDATE SET v = 0', '21000');
SELECT t.equal(t.both('UPDATE r SET v = 5 FROM (VALUES (1), (1)) s (i) WHERE id = i'), 1::bigint);
SELECT t.same('WITH moved AS (DELETE FROM r WHERE id < 50 RETURNING *) INSERT INTO r SELECT -id, v, note FROM moved RETURNING *', 'on');
VACUUM a.r;
SELECT check_rows();

-- Savepoints.
BEGIN;
SELECT t.both('UPDATE r SET v = 1 WHERE id < 3000');
SAVEPOINT one;
SELECT t.both('DELETE FROM r WHERE id < 68000'), t.both('UPDATE r SET v = 2'), check_rows();
ROLLBACK TO one;
SELECT check_rows(), t.both('UPDATE r SET v = v + 1 WHERE id < 4000'), check_rows();
COMMIT;
VACUUM FULL a.r;
SELECT check_rows();

-- A DELETE drops the extents that it covers without reading them, but only those, and only if no row needs work.
SELECT t.twin('days', 'day int, k int');
SELECT t.both(format('INSERT INTO days SELECT %s, 1 + i %% 3 FROM generate_series(1, 3000) i', day)) FROM generate_series(1, 8) day;
DELETE FROM h.days WHERE day <= 2;
SELECT t.equal(blocks_read('DELETE FROM a.days WHERE day <= 2'), 0::bigint), t.equal(same('TABLE days'), 18000);
SELECT t.equal(t.both('DELETE FROM days WHERE day = 3 AND k <> 2'), 2000::bigint), t.equal(same('TABLE days'), 16000);
BEGIN;
SELECT t.equal(t.both('DELETE FROM days WHERE day = 3'), 1000::bigint), t.equal(same('TABLE days'), 15000);
ROLLBACK;
SELECT t.equal(t.both('DELETE FROM days WHERE day = 3 AND random() > 2'), 0::bigint), t.equal(same('TABLE days'), 16000);
SELECT t.equal(t.same('DELETE FROM days WHERE day = 4 RETURNING k', 'on'), 3000);

-- The keys of a join's small input, of any kind, skip the target's blocks.
SELECT t.twin('holidays', 'day int8, k int'), t.both('INSERT INTO holidays VALUES (7, 1), (7, 1), (8, 2), (NULL, 3), (99, 1)');
ANALYZE a.holidays, h.holidays, a.days;
BEGIN;
SELECT t.assert(blocks_read(statement) <= 7, statement) FROM unnest(ARRAY[
    'UPDATE a.days SET k = 0 FROM h.holidays s WHERE days.day = s.day AND days.k = s.k AND s.k = 1',
    'DELETE FROM a.days WHERE day IN (SELECT day FROM a.holidays WHERE k = 2)',
    'MERGE INTO a.days USING (VALUES (5), (50)) s (day) ON days.day = s.day WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.day)']) statement;
ROLLBACK;
BEGIN;
SELECT t.equal(t.both('UPDATE days SET k = 0 FROM holidays s WHERE days.day = s.day AND days.k = s.k'), 2000::bigint);
SELECT t.both('MERGE INTO days USING (SELECT * FROM holidays WHERE k > 1) s ON days.day = s.day AND days.k = 1
               WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.day, s.k)'), same('TABLE days');
SELECT t.both('DELETE FROM days WHERE NOT EXISTS (SELECT FROM holidays s WHERE s.day = days.day)'), t.equal(same('TABLE days'), 5000);
ROLLBACK;

-- Triggers see every row.
SELECT t.twin('log', 'operation text, before int, after int');
CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log VALUES (TG_WHEN || TG_OP, OLD.k, NEW.k);
    RETURN CASE WHEN TG_OP = 'DELETE' THEN OLD WHEN NEW.k <> 13 THEN NEW END;
END $$;
CREATE FUNCTION log_statement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log SELECT 'statement', (SELECT sum(k) FROM before), (SELECT sum(k) FROM after);
    RETURN NULL;
END $$;
SELECT t.both('CREATE TRIGGER early BEFORE UPDATE OR DELETE ON days FOR EACH ROW EXECUTE FUNCTION log_row()'),
       t.both('CREATE TRIGGER late AFTER UPDATE OR DELETE ON days FOR EACH ROW EXECUTE FUNCTION log_row()'),
       t.both('CREATE TRIGGER whole AFTER UPDATE ON days REFERENCING OLD TABLE before NEW TABLE after EXECUTE FUNCTION log_statement()');
SELECT t.both('DELETE FROM days WHERE day = 5'), t.both('UPDATE days SET k = k + 10 WHERE day = 6');
SELECT t.equal(same('TABLE log'), 11001), same('TABLE days');

-- WHERE CURRENT OF, after turning back, and twice on one row.
CREATE FUNCTION change_through_cursor(locking text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor;
    current record;
BEGIN
    IF locking = '' THEN
        OPEN rows SCROLL FOR EXECUTE 'SELECT id FROM r WHERE id BETWEEN 10001 AND 10004';
        MOVE LAST FROM rows;
        MOVE ABSOLUTE 0 FROM rows;
    ELSE
        OPEN rows FOR EXECUTE 'SELECT id FROM r WHERE id BETWEEN 10001 AND 10004 ' || locking;
    END IF;
    LOOP
        FETCH rows INTO current;
        EXIT WHEN NOT FOUND;
        EXECUTE format('UPDATE r SET v = v + %s WHERE CURRENT OF %I', current.id, rows);
        EXECUTE format('UPDATE r SET v = v * 2 WHERE CURRENT OF %I', rows);
    END LOOP;
END $$;
SELECT t.both('SELECT change_through_cursor(''''), change_through_cursor(''FOR UPDATE'')'), check_rows();
SELECT t.equal(count(*), 4::bigint) FROM a.r WHERE v > 10000;

-- Rows change partitions, and share TIDs with other partitions' rows.
SELECT t.both('CREATE TABLE p (k int, v int) PARTITION BY RANGE (k)'), t.both('CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (5000)'),
       t.both('CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (5000) TO (20000)'), t.both('INSERT INTO p SELECT i, i FROM generate_series(0, 9999) i');
SELECT t.both('UPDATE p SET k = k + 4000 WHERE v % 4 = 0'), t.both('DELETE FROM p WHERE v = 7'), t.same('TABLE p', 'on');
SELECT t.both('DELETE FROM p WHERE k >= 5000'), t.same('TABLE p', 'on');

-- Temporary and unlogged tables; and VACUUM makes pages reusable.
CREATE PROCEDURE churn(name regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('UPDATE %s SET noise = md5(noise)', name);
END $$;
CREATE TEMP TABLE scratch USING aisle AS SELECT i, md5(i::text) AS noise FROM generate_series(1, 10000) i;
CREATE UNLOGGED TABLE unlogged USING aisle AS TABLE scratch;
CREATE TABLE logged USING aisle AS TABLE scratch;
SELECT pg_relation_size('scratch') AS fresh \gset
SELECT format('CALL churn(%L)', name), 'VACUUM ' || name
FROM generate_series(1, 6), unnest(ARRAY['scratch', 'unlogged', 'logged']) name \gexec
SELECT t.assert(pg_relation_size('scratch') < 3 * :fresh), t.equal((summary('scratch')).deleted_rows, 0::bigint);
SELECT t.equal(count(*), 10000::bigint) FROM scratch NATURAL JOIN unlogged NATURAL JOIN logged
WHERE noise = md5(md5(md5(md5(md5(md5(md5(i::text)))))));

-- Rows that are updated again and again leave little behind, even without VACUUM.
CREATE TEMP TABLE hot USING aisle AS SELECT i, 0 AS v FROM generate_series(1, 100) i;
DO $$
BEGIN
    FOR round IN 1..3000 LOOP
        UPDATE hot SET v = v + 1 WHERE i = 1 + round % 100;
        COMMIT;
    END LOOP;
END $$;
SELECT t.equal(sum(v), 3000::bigint), t.assert((summary('hot')).deleted_rows < 200) FROM hot;
