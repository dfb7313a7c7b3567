-- A join index is exact under every write path, while the changes are pending and after they are folded.
SELECT t.twin('f', 'id int, k int, g int, v numeric(6, 2), x int'), t.twin('d', 'k int, name text');
SELECT t.both($$INSERT INTO d SELECT i, 'd' || i % 4 FROM generate_series(1, 10) i$$);
SELECT t.both('INSERT INTO f SELECT i, i % 12, nullif(i % 5, 0), i % 100, i % 7 FROM generate_series(1, 3000) i');
SELECT t.index('sums', 'SELECT name, g, sum(v), avg(x) FROM f JOIN d USING (k) GROUP BY 1, 2');
SELECT t.index('pairs', 'SELECT id, v, name, d.k FROM f LEFT JOIN d USING (k) WHERE x < 3');

CREATE FUNCTION t.holds(statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    sums text := 'SELECT name, g, count(*), sum(v), avg(x) FROM f, d WHERE f.k = d.k GROUP BY 1, 2';
    pairs text := 'SELECT id, v, name FROM f LEFT JOIN d ON f.k = d.k WHERE x < 3';
BEGIN
    PERFORM t.both(statement), t.through('pairs', pairs), t.through_fold('sums', sums), t.through('pairs', pairs);
END $$;

SELECT t.holds('INSERT INTO f VALUES (0, 1, 1, 1, 1), (0, 1, 1, 1, 1), (0, 1, NULL, NULL, NULL)');
SELECT t.holds('INSERT INTO f SELECT i, i % 11, i % 3, 1.5, i % 7 FROM generate_series(3001, 4200) i');
SELECT t.holds('UPDATE f SET v = v + 1, k = k + 1 WHERE id % 17 = 1');
SELECT t.holds('UPDATE f SET id = id WHERE id < 50');
SELECT t.holds('DELETE FROM f WHERE id > 3000'); -- a whole extent
SELECT t.holds($$UPDATE d SET name = 'new' WHERE k = 3$$);
SELECT t.holds($$INSERT INTO d VALUES (11, 'first match'), (2, 'second match')$$);
SELECT t.holds('DELETE FROM d WHERE k = 4');
SELECT t.holds('MERGE INTO f USING generate_series(2990, 3010) i ON id = i WHEN MATCHED THEN UPDATE SET g = 9
                WHEN NOT MATCHED THEN INSERT VALUES (i, 1, 9, 9, 1)');
-- J2 and J3: both tables in one statement.
SELECT t.holds($$WITH gone AS (DELETE FROM d WHERE k = 5), new AS (INSERT INTO d VALUES (50, 'd50'))
                 UPDATE f SET k = 50 WHERE id < 30$$);
-- J4: one of two identical rows.
SELECT t.holds('DELETE FROM f WHERE ctid = (SELECT min(ctid) FROM f WHERE id = 0 AND g = 1)');
SELECT t.holds('UPDATE f SET v = v * 2 WHERE g IS NULL');
SELECT t.indexes_are_sound();

-- J2: a trigger changes the row that fired it.  J3: a rule writes the table.
CREATE FUNCTION public.bump() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE f SET v = 2 WHERE id = new.id; RETURN NULL; END $$;
SELECT t.both('CREATE TRIGGER bump AFTER INSERT ON f FOR EACH ROW WHEN (new.id < 0) EXECUTE FUNCTION bump()');
SELECT t.holds('INSERT INTO f VALUES (-1, 1, 1, 1, 1)');
SELECT t.twin('inbox', 'id int'), t.both('CREATE RULE pass AS ON INSERT TO inbox DO ALSO INSERT INTO f VALUES (new.id, 1, 1, 1, 1)');
SELECT t.holds('INSERT INTO inbox VALUES (7000)');

-- A groom moves rows that are added, removed, or added and then removed, before any fold.
SELECT t.both('INSERT INTO f SELECT i, 1, 1, 1, 1 FROM generate_series(8000, 8100) i'), t.both('DELETE FROM f WHERE id % 10 = 3');
ALTER TABLE a.f SET (organize_on = 'v');
CALL aisle.groom('a.f');
SELECT t.both('DELETE FROM f WHERE id % 10 = 4');
ALTER TABLE a.f SET (organize_on = 'g');
CALL aisle.groom('a.f');
VACUUM (FREEZE) a.f;
SELECT t.assert(pending_changes BETWEEN 1 AND 1000, 'a move is no change') FROM aisle.join_indexes;
SELECT t.holds('DELETE FROM f WHERE id = 8001');
CALL aisle.groom('a.sums');
VACUUM FULL a.sums;
SELECT t.holds('DELETE FROM f WHERE id = 8002');

-- Savepoints, in the writer's own transaction and across a fold there.
BEGIN;
SELECT t.both('INSERT INTO f VALUES (9000, 1, 1, 1, 1)');
SAVEPOINT one;
SELECT t.holds('DELETE FROM f WHERE g = 2');
ROLLBACK TO one;
SELECT t.holds('INSERT INTO f VALUES (9001, 1, 1, 1, 1)');
SELECT t.both('INSERT INTO f VALUES (9002, 1, 1, 1, 1)');
COMMIT;
SELECT t.holds('DELETE FROM f WHERE id = 9000');

-- J3: after TRUNCATE or a rewrite the tables answer, until a fold has built it anew.
SELECT t.both('TRUNCATE d'), t.both($$INSERT INTO d VALUES (1, 'only')$$);
SELECT t.passed_over('emptied or rewritten', 'SELECT sum(v) FROM f JOIN d USING (k)');
CALL aisle.fold();
SELECT t.through('sums', 'SELECT sum(v) FROM f JOIN d USING (k)');
VACUUM FULL a.f;
SELECT t.passed_over('emptied or rewritten', 'SELECT sum(v) FROM f JOIN d USING (k)');
CALL aisle.fold();
SELECT t.holds('DELETE FROM f WHERE id = 9001');
DROP MATERIALIZED VIEW a.sums, a.pairs;

-- A table that is emptied in place, and loaded frozen, in the transaction that made it.
\set file :scratch/frozen
COPY (VALUES (5), (6)) TO :'file';
BEGIN;
SELECT t.twin('fresh', 'v int'), t.both('INSERT INTO fresh VALUES (1)'), t.index('total', 'SELECT sum(v) FROM fresh');
SELECT t.both('TRUNCATE fresh'), t.through('', 'SELECT sum(v) FROM fresh');
CALL aisle.fold();
SELECT t.both(format('COPY fresh FROM %L (FREEZE)', :'file')), t.through_fold('total', 'SELECT sum(v) FROM fresh');
COMMIT;

-- J5: a row that is taken back leaves no trace.
SELECT t.twin('n', 'g int, i int, d numeric(8, 2), free numeric, f float8');
SELECT t.both($$INSERT INTO n VALUES (1, 5, 'NaN', 1.000, 'Infinity'), (1, NULL, 2, 2.5, 1), (0, 1, 1, 1, 1), (0, 4, 4, 4, 4), (0, 6, 6, 6, 6)$$);
SELECT t.index('traces', 'SELECT g, sum(i) AS i, sum(d) AS d, sum(free) AS free, sum(f) AS f, min(i), max(d) FROM n GROUP BY g');
\set exact 'SELECT g, count(*), sum(i), sum(d), avg(d) FROM n GROUP BY 1'
\set others 'SELECT g, sum(free), sum(f), min(i), max(d) FROM n GROUP BY 1'
SELECT t.through('traces', :'exact'), t.through('traces', :'others'), t.through('traces', 'SELECT avg(i) FROM n');
SELECT t.both('DELETE FROM n WHERE i IN (5, 1)');
SELECT t.passed_over('takes back a row', :'others'), t.through_fold('traces', :'exact'), t.through('traces', :'others');
DROP MATERIALIZED VIEW a.traces;
SELECT t.index('traces', 'SELECT g, sum(i), min(i), max(i) FROM n GROUP BY g');
SELECT t.both('INSERT INTO n (g, i) VALUES (0, 5)'), t.through_fold('traces', 'SELECT min(i), max(i) FROM n');
SELECT t.both('DELETE FROM n WHERE i = 5');
CALL aisle.fold();
SELECT t.through('traces', 'SELECT g, sum(i), min(i), max(i) FROM n GROUP BY 1');
-- A condition never meets a group that has gone.
SELECT t.both('DELETE FROM n WHERE g = 0'), t.equal(t.through_fold('traces', 'SELECT 1 / g, count(*) FROM n WHERE 1 / g > 0 GROUP BY g'), 1);
SELECT t.both('DELETE FROM n'), t.equal(t.through_fold('traces', 'SELECT count(*), sum(i) FROM n'), 1);
SELECT t.equal(t.through('traces', 'SELECT g, count(*) FROM n GROUP BY 1'), 0);

-- J2: a self join's first row.
SELECT t.twin('s', 'k int'), t.index('twice', 'SELECT p.k, q.k AS other FROM s p JOIN s q USING (k)');
SELECT t.both('INSERT INTO s VALUES (1)'), t.equal(t.through_fold('twice', 'SELECT * FROM s p, s q WHERE p.k = q.k'), 1);
SELECT t.both('INSERT INTO s VALUES (1)'), t.equal(t.through_fold('twice', 'SELECT * FROM s p, s q WHERE p.k = q.k'), 4);

-- Values that are equal and not the same stay apart.
CREATE COLLATION public.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
SELECT t.twin('e', 'n numeric, f float8, s text COLLATE blind, j json');
SELECT t.both($$INSERT INTO e VALUES (1.0, 0, 'oak', '{}'), (1.00, '-0', 'OAK', '{ }'), (1.00, '-0', 'Oak', NULL)$$);
SELECT t.index('forms', 'SELECT n, f, s, count(*) FROM e GROUP BY 1, 2, 3');
SELECT t.equal(t.through('forms', 'SELECT n::text, f::text, s COLLATE "C", count(*) FROM e GROUP BY 1, 2, 3'), 3);
SELECT t.equal(t.through('forms', 'SELECT count(*) FROM e GROUP BY n, f, s'), 1);
SELECT t.index('whole', 'SELECT * FROM e WHERE n > 0');
SELECT t.both('DELETE FROM e WHERE s COLLATE "C" <> $$OAK$$'), t.through_fold('whole', 'SELECT n, f, s, j::text FROM e WHERE n > 0');
SELECT t.through('forms', 'SELECT n, f, s, count(*) FROM e GROUP BY 1, 2, 3');

-- Partitions: written directly, added, attached with rows, and taken away.
SELECT t.both('CREATE TABLE p (day int, v int) PARTITION BY RANGE (day)');
SELECT t.both('CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10)'), t.both('CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20)');
SELECT t.both('INSERT INTO p SELECT i % 20, i FROM generate_series(1, 100) i'), t.index('days', 'SELECT day, sum(v) FROM p GROUP BY 1');
\set days 'SELECT day, sum(v) FROM p WHERE day > 2 GROUP BY 1'
SELECT t.both('INSERT INTO p1 VALUES (5, 5)'), t.both('UPDATE p SET day = 15 WHERE v < 9'), t.through_fold('days', :'days');
SELECT t.twin('p3', 'v int, day int'), t.both('INSERT INTO p3 VALUES (7, 25)'), t.both('ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30)');
SELECT t.through_fold('days', :'days'), t.both('DELETE FROM p3'), t.through_fold('days', :'days');
SELECT t.through('', 'SELECT day, sum(v) FROM p1 GROUP BY 1'), t.through('', 'SELECT count(*) FROM ONLY p', 'on');
SELECT t.both('ALTER TABLE p DETACH PARTITION p1'), t.passed_over('partition has gone', :'days');
CALL aisle.fold();
SELECT t.through('days', :'days');

-- J3: a child table, and a cascade.
SELECT t.twin('parent', 'id int PRIMARY KEY'), t.twin('kid', 'parent int REFERENCES parent ON DELETE CASCADE');
SELECT t.both('CREATE TABLE grandkid (extra int) INHERITS (kid)'), t.index('kids', 'SELECT parent, count(*) FROM kid GROUP BY 1');
SELECT t.both('INSERT INTO parent VALUES (1), (2)'), t.both('INSERT INTO kid VALUES (1), (2)'), t.both('INSERT INTO grandkid VALUES (3, 3)');
SELECT t.through_fold('kids', 'SELECT parent, count(*) FROM kid GROUP BY 1'), t.through('', 'SELECT count(*) FROM ONLY kid');
SELECT t.both('DELETE FROM parent WHERE id = 1'), t.equal(t.through_fold('kids', 'SELECT parent, count(*) FROM kid GROUP BY 1'), 2);

-- Appended rows are combined, so an index does not grow with the number of folds.
DO $$ BEGIN
    FOR round IN 1..30 LOOP
        INSERT INTO a.n (g, i) SELECT i, round FROM generate_series(1, 100) i;
        CALL aisle.fold('a.traces');
    END LOOP;
END $$;
SELECT t.assert(rows BETWEEN 100 AND 800, 'stored rows: ' || rows) FROM aisle.join_indexes WHERE index_name = 'a.traces'::regclass;
SELECT t.indexes_are_sound();
