-- Keys, constraints, triggers and loads on placed tables.

-- Keys with and without the column that places the rows.
SELECT placed('r', 'k int PRIMARY KEY, code text CONSTRAINT "Code" UNIQUE, v int NOT NULL DEFAULT 0 CHECK (v < 1000)', $$distribute_on = 'k'$$),
       t.both($$INSERT INTO r SELECT i, 'c' || i, i % 10 FROM generate_series(1, 5000) i$$);
SELECT same_error(statement, '23505') FROM unnest(ARRAY[
    $$INSERT INTO r VALUES (7, 'c8')$$, $$INSERT INTO r VALUES (0, 'c8') RETURNING k$$, $$INSERT INTO r VALUES (-1, 'x'), (-2, 'x'), (7, 'y')$$,
    $$INSERT INTO r SELECT -i, 'n' || i % 4999 FROM generate_series(1, 5000) i$$, $$UPDATE r SET code = 'c9' WHERE k = 1$$,
    $$UPDATE r SET k = 2 WHERE k = 1$$, $$INSERT INTO r VALUES (0, 'c8') ON CONFLICT (k) DO NOTHING$$]) AS statement;
SELECT same_error('UPDATE r SET v = v + 999 WHERE k IN (10, 11)', '23514'), same_error('UPDATE r SET v = nullif(k, 77) % 5', '23502'),
       same_error('UPDATE r SET v = 1 / (k - 9)', '22012'), same_error($$INSERT INTO r VALUES (1), (1) ON CONFLICT (k) DO UPDATE SET v = 1$$, '21000'),
       same_error('MERGE INTO r USING (VALUES (1), (1)) s (i) ON k = i WHEN MATCHED THEN UPDATE SET k = -1', '21000');
SELECT t.same($$INSERT INTO r VALUES (1, 'new'), (-5, 'newer') ON CONFLICT (k) DO UPDATE SET k = 6000, v = 5 RETURNING *$$, 'on'),
       t.same($$INSERT INTO r VALUES (2), (-6) ON CONFLICT (k) DO UPDATE SET v = 5 RETURNING k, xmax = 0$$, 'on'),
       t.equal(t.both($$INSERT INTO r VALUES (-7, 'c3'), (3, 'z'), (-8, 'z') ON CONFLICT DO NOTHING$$), 1::bigint), agree('r');

-- G6: a row whose column changes is found by its new value.
SELECT t.twin('u', 'old int, k int'), t.both('INSERT INTO u SELECT i, i + 10000 FROM generate_series(100, 130) i'),
       t.both('UPDATE r SET k = u.k FROM u WHERE r.k = u.old');
SELECT t.equal(t.same('SELECT * FROM r WHERE k = ' || k, 'on'), 1) FROM h.u;
SELECT t.both('MERGE INTO r USING generate_series(4900, 5100, 3) i ON k = i WHEN MATCHED AND v = 3 THEN DELETE
               WHEN MATCHED THEN UPDATE SET k = -k WHEN NOT MATCHED THEN INSERT VALUES (i)'),
       t.same('WITH gone AS (DELETE FROM r WHERE k < 50 RETURNING *) INSERT INTO r SELECT k + 20000, code, v FROM gone RETURNING *', 'on'), agree('r');

-- Cursors, and locks.
CREATE FUNCTION change_through_cursor() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor;
    current record;
BEGIN
    OPEN rows FOR EXECUTE 'SELECT k FROM r WHERE v = 7 AND k < 100 FOR UPDATE';
    LOOP
        FETCH rows INTO current;
        EXIT WHEN NOT FOUND;
        EXECUTE format('UPDATE r SET v = v + %s WHERE CURRENT OF %I', current.k, rows);
        EXECUTE format('UPDATE r SET v = v * 2 WHERE CURRENT OF %I', rows);
    END LOOP;
END $$;
SELECT t.both('SELECT change_through_cursor()'), agree('r');
BEGIN;
SET LOCAL aisle.engine = off;
SET LOCAL work_mem = 64;
DECLARE back SCROLL CURSOR FOR TABLE a.r;
MOVE LAST FROM back;
MOVE BACKWARD ALL FROM back;
SELECT t.equal(:ROW_COUNT + 1, count(*)::int) FROM h.r;
COMMIT;

-- A function sees the rows that its statement has inserted so far, and cannot lose them by failing.
CREATE FUNCTION rows_so_far() RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found int;
BEGIN
    BEGIN
        EXECUTE 'SELECT count(*) FROM r WHERE k > 30000' INTO found;
        PERFORM 1 / (found % 2);
    EXCEPTION WHEN division_by_zero THEN
    END;
    RETURN found;
END $$;
SELECT t.both('INSERT INTO r SELECT i, NULL, rows_so_far() FROM generate_series(30001, 30006) i'), agree('r');

-- Foreign keys, between tables that are placed differently.
SELECT placed('c', 'id int, k int8 REFERENCES r ON DELETE CASCADE ON UPDATE CASCADE, u int UNIQUE DEFERRABLE', $$distribute_on = 'id'$$),
       t.both('INSERT INTO c SELECT i, 200 + i % 20, i FROM generate_series(1, 100) i');
SELECT same_error('INSERT INTO c VALUES (1, 77777)', '23503'), same_error('UPDATE c SET u = 1 WHERE id = 2', '23505'),
       t.both('UPDATE c SET u = 101 - u'), t.both('UPDATE r SET k = -k WHERE k BETWEEN 200 AND 205'), t.both('DELETE FROM r WHERE k = 210'),
       agree('r', 'c'), drop_twins('r, c, u');

-- Batches: foreign keys to the controller, to nodes and to the table itself; triggers that wait for their rows; keys that
-- are given up and taken in one statement.
SELECT t.twin('here', 'a int, b text, PRIMARY KEY (b, a)'), t.both($$INSERT INTO here SELECT i, 'b' FROM generate_series(0, 9) i$$),
       placed('there', 'id int PRIMARY KEY', $$distribute_on = 'id'$$), t.both('INSERT INTO there SELECT generate_series(0, 99)'),
       placed('r', 'k int PRIMARY KEY, a int2, b varchar(3), far int8 REFERENCES there, up int REFERENCES r,
                    FOREIGN KEY (a, b) REFERENCES here (a, b) MATCH FULL', $$distribute_on = 'far'$$),
       t.both($$INSERT INTO r SELECT i, i % 10, 'b', nullif(i % 100, 7), NULL FROM generate_series(1, 4000) i$$),
       t.both($$INSERT INTO r SELECT i, NULL, NULL, 1, i - 1 FROM generate_series(4001, 4010) i$$);
SELECT same_error(format('INSERT INTO r SELECT i, %s FROM generate_series(5000, 5020) i', row), '23503')
FROM unnest(ARRAY[$$i - 5000, 'b'$$, $$1, nullif('b', chr(i - 4910))$$, $$NULL, NULL, i - 4910$$, $$NULL, NULL, NULL, i + 1$$]) AS row;
SELECT same_error('UPDATE r SET far = k * 10 WHERE k <= 10', '23503'), same_error('DELETE FROM there WHERE id BETWEEN 7 AND 8', '23503'),
       t.twin('log', 'before int, after int');
CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'INSERT INTO log SELECT $1, $2' USING OLD.k, NEW.k;
    RETURN NULL;
END $$;
SELECT t.both('CREATE TRIGGER late AFTER INSERT OR UPDATE OR DELETE ON r FOR EACH ROW EXECUTE FUNCTION log_row()'),
       t.both('INSERT INTO r SELECT generate_series(6001, 6030)'), t.both('UPDATE r SET k = k - 1 WHERE k > 6000'),
       same_error('UPDATE r SET k = k + 1 WHERE k >= 6000', '23505'), t.both('UPDATE r SET far = (far + 1) % 100, a = 0 WHERE k < 40'),
       t.same('DELETE FROM r USING there WHERE k = id AND k < 20 RETURNING r.*', 'on'), agree('r', 'log'), drop_twins('r, here, there, log');
SELECT placed('r', 'k int, v int, UNIQUE NULLS NOT DISTINCT (k)', $$distribute_on = 'random'$$),
       t.both('INSERT INTO r SELECT nullif(i % 4000, 9), i FROM generate_series(1, 9000) i ON CONFLICT DO NOTHING'),
       t.equal(t.both('INSERT INTO r SELECT nullif(i, 3999), 0 FROM generate_series(3990, 4009) i ON CONFLICT (k) DO NOTHING'), 10::bigint),
       agree('r'), drop_twins('r');

-- Exclusion constraints.
CREATE EXTENSION btree_gist;
SELECT placed('r', 'id int, room int, during int4range, EXCLUDE USING gist (room WITH =, during WITH &&)', $$distribute_on = 'id'$$),
       t.both('INSERT INTO r SELECT i, i % 2, int4range(i, i + 2) FROM generate_series(1, 20) i'),
       same_error($$INSERT INTO r VALUES (99, 1, '[3,4)')$$, '23P01'), t.both($$INSERT INTO r VALUES (98, 1, '[3,4)'), (97, 2, '[3,4)') ON CONFLICT DO NOTHING$$),
       agree('r'), drop_twins('r');

-- G7: a write to a replicated table is computed once.
CREATE TABLE copies (id serial PRIMARY KEY, x float8 DEFAULT random()) WITH (distribute_on = 'replicated');
INSERT INTO copies SELECT FROM generate_series(1, 3000);
INSERT INTO copies DEFAULT VALUES;
CALL aisle.groom('copies');
UPDATE copies SET x = random(), id = nextval('copies_id_seq') WHERE random() < 0.02;
DELETE FROM copies WHERE random() < 0.02 OR xmin::text::bigint % 2 = 0 AND id < 9;
VACUUM FULL copies;
INSERT INTO copies SELECT FROM generate_series(1, 10);
DELETE FROM copies WHERE id > 2990;
SELECT t.equal(count(*), 0::bigint) FROM aisle.check_table('copies');
SELECT t.equal(spread('copies'), array_fill(count(*), '{3}')), t.assert(count(*) BETWEEN 2500 AND 2990) FROM copies;
DROP TABLE copies;

-- node_unique.
CREATE TABLE homes (region text, household int) WITH (node_unique = 'household');
CALL aisle.partition_by('homes', 'node1', $$region = 'EU'$$, 'node2', $$region = 'US'$$);
INSERT INTO homes VALUES ('EU', 1), ('EU', 1), ('US', 2), ('EU', NULL), ('US', NULL);
SELECT t.fails($$INSERT INTO homes VALUES ('US', 1)$$, 'violates node_unique'), t.fails($$INSERT INTO homes VALUES ('US', 3), ('EU', 3)$$, '23505'),
       t.fails('UPDATE homes SET household = 2', '23505'),
       t.fails($$INSERT INTO homes SELECT 'US', i FROM generate_series(-5000, 1) i$$, '23505');
UPDATE homes SET region = 'US' WHERE household = 1;
ALTER TABLE homes RESET (node_unique);
INSERT INTO homes VALUES ('EU', 1);
SELECT t.fails($$ALTER TABLE homes SET (node_unique = 'household')$$, '23505');
DROP TABLE homes;

-- Row security hides rows from the conditions that nodes test, and privileges hide keys from errors.
CREATE ROLE clerk;
SELECT placed('r', 'k int PRIMARY KEY, s text', $$distribute_on = 'random'$$), t.both($$INSERT INTO r VALUES (1, '5'), (2, 'secret')$$),
       t.both('GRANT SELECT, INSERT, UPDATE ON r TO clerk'), t.both('ALTER TABLE r ENABLE ROW LEVEL SECURITY'),
       t.both('CREATE POLICY odd ON r USING (own(k) % 2 = 1) WITH CHECK (true)');
SET ROLE clerk;
SELECT t.equal(t.same('SELECT * FROM r WHERE s::int = 5', 'off'), 1), t.equal(t.both('UPDATE r SET s = 6 WHERE s::int = 5'), 1::bigint),
       same_error('INSERT INTO r VALUES (2)', '23505'), t.equal(spread('a.r'), NULL), t.fails($$SELECT aisle.serve_table('')$$, 'controller');
RESET ROLE;
SELECT drop_twins('r');

-- Loads.  L6: fields pass over dropped and generated columns.
\set file :scratch /rows.txt
COPY (SELECT i, 'n' || i % 997, i / 8.0 FROM generate_series(1, 20000) i) TO :'file';
CREATE PROCEDURE load(file text, options text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM placed('r', 'a int, b int PRIMARY KEY, c text, d numeric, g int GENERATED ALWAYS AS (b * 2) STORED', options),
            t.both('ALTER TABLE r DROP a');
    IF options LIKE '%random%' THEN
        CALL aisle.partition_by('a.r', 'node1', 'b % 5 = 0', 'node2', 'b % 5 > 0');
    END IF;
    PERFORM t.both(format('COPY r FROM %L', file));
    PERFORM t.equal(fell_back, NULL, options) FROM aisle.last_copy;
    PERFORM same_error(format('COPY r FROM %L', file), '23505'), agree('r'), drop_twins('r');
END $$;
CALL load(:'file', $$distribute_on = 'b', organize_on = 'c, d'$$);
CALL load(:'file', $$distribute_on = 'random'$$);
CALL load(:'file', $$distribute_on = 'replicated'$$);
CALL load(:'file', $$distribute_on = 'g, c', node_unique = 'b'$$);
SELECT t.twin('source', 'b int, c text, d numeric'), t.both(format('COPY source FROM %L', :'file'));
SELECT placed('r', 'b int, c text COLLATE blind, d numeric', format('distribute_on = %L', key)), t.both(format('COPY r FROM %L', :'file')),
       t.both('INSERT INTO r SELECT b, upper(c), d * 1.0 FROM source'), agree('r'), drop_twins('r')
FROM unnest(ARRAY['c', 'd, b', 'random']) AS key;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE TABLE wide WITH (distribute_on = 'replicated') AS SELECT b, c FROM h.source, generate_series(1, 4);
CREATE INDEX ON wide (b);
SELECT t.equal(t.same('SELECT count(*) FROM wide JOIN h.source USING (b)', 'off'), 1), t.equal(count(*), 80000::bigint) FROM wide;
DROP TABLE wide;
SELECT drop_twins('source');
