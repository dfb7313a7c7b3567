-- aisle.archive does what its statement does.  These run on one server, and on a grid.

\set columns 'id int, month int, amount numeric(10, 2), note text COLLATE "en-x-icu"'

-- Whole extents arrive as they were, in a table made like the source.
SELECT twins('sale', 'gone int, ' || :'columns');
ALTER TABLE a.sale SET (organize_on = 'note');
CALL load_months('sale', 1, 2);
SELECT t.both('ALTER TABLE sale DROP gone');
SELECT layout_of('a.sale') AS layout, extents_of('a.sale') / 2 AS month_extents \gset
CALL load_months('sale', 3, 9);
CALL archive('sale', 'month < 3', 'old', 2400);
SELECT t.equal(layout_of('a.old'), :'layout'), t.equal(aisle.table_option('a.old', 'organize_on'), 'note'),
       t.equal(aisle.table_placement('a.old'), aisle.table_placement('a.sale')),
       t.equal(t.same($$SELECT * FROM old WHERE note = 'note 17'$$), 8);
CALL archive('sale', 'false', 'nothing', 0);

-- Extents with a few deleted rows and with many, parts of extents, the tail, and a column that old extents lack.
SELECT t.both('DELETE FROM sale WHERE month = 3 AND id % 100 = 0 OR month = 4 AND id % 2 = 0');
SELECT t.both($$INSERT INTO sale VALUES (1, 3, 1, repeat(md5('wide'), 500)), (2, 9, NULL, NULL)$$);
SELECT t.both('UPDATE sale SET amount = -1 WHERE id = 30007');
SELECT t.both('ALTER TABLE sale ADD extra int DEFAULT 6'), t.both('ALTER TABLE sale ALTER extra SET DEFAULT 8');
SELECT t.fails($$CALL aisle.archive('a.sale', 'true', 'a.old')$$, '"old", which has no column "extra"');
SELECT t.both('ALTER TABLE old ADD spare text, ADD extra int');
CALL archive('sale', 'month < 5', 'old', 2400 + 1189 + 600);
CALL archive('sale', 'month = 5 AND amount > 5 OR note IS NULL', 'old', 4189 + 696 + 1);
SELECT t.same('SELECT min(id), max(id), count(*), sum(amount), sum(extra), count(spare) FROM old');
VACUUM a.old;
CALL aisle.groom('a.old');
SELECT t.equal(rows_of('old'), 4886);

-- It is part of the caller's transaction, and sees that transaction's rows.
BEGIN;
CALL load_months('sale', 10, 10);
SELECT t.both('DELETE FROM sale WHERE id = 100001');
DECLARE earlier CURSOR FOR SELECT (SELECT count(*) FROM a.sale WHERE month = 10), (SELECT count(*) FROM a.old);
CALL archive('sale', 'month = 10', 'old', 4886 + 1199);
FETCH earlier \gset
SELECT t.equal(:count, 4886);
SAVEPOINT again;
CALL archive('sale', 'id IN (SELECT id + 50000 FROM old WHERE month = 1)', 'old', 6085 + 1200);
ROLLBACK TO again;
CALL archive('sale', 'month = 6 AND random() < 2', 'old', 6085 + 1200);
ROLLBACK;
SELECT t.equal(rows_of('old'), 4886), rows_of('sale');
CALL archive('sale', '1 / (month - 8) < 0', 'old', 4886, '22012');
SELECT t.both('DROP TABLE sale, old, nothing');

-- Indexes, keys and constraints.
SELECT twins('sale', :'columns' || ', PRIMARY KEY (id)');
SELECT twins('keyed', 'note text COLLATE "C", amount numeric, month int CHECK (month < 5), id int, PRIMARY KEY (id, month)');
SELECT t.both('CREATE INDEX ON keyed (note)');
CALL load_months('sale', 1, 6);
SELECT t.both('DELETE FROM sale WHERE id = 10005');
SELECT t.both($$INSERT INTO keyed VALUES ('x', 1, 1, 10005), ('x', 1, 3, 30005)$$);
CALL archive('sale', 'month < 3', 'keyed', 2 + 2399);
SELECT t.equal(extents_of('a.keyed'), 2 * :month_extents);
SELECT t.equal(t.same('SELECT * FROM keyed WHERE id IN (10005, 20005)', 'off'), 2),
       t.equal(t.same($$SELECT * FROM keyed WHERE note = 'note 5'$$, 'off'), 7);
CALL archive('sale', 'month = 3', 'keyed', 2401, '23505');
CALL archive('sale', 'month > 3', 'keyed', 2401, '23514');
SELECT t.both('DELETE FROM keyed WHERE amount IS NULL'), t.both('ALTER TABLE keyed ALTER amount SET NOT NULL');
CALL archive('sale', 'month = 4', 'keyed', 2353, '23502');
SELECT t.both('INSERT INTO sale VALUES (10001, 1)');

-- Values that need a cast, a default or a computation.
SELECT twins('other', 'id bigint, month int, amount numeric(10, 0), note text, twice int GENERATED ALWAYS AS (month * 2) STORED');
CALL archive('sale', 'id BETWEEN 30001 AND 30100', 'other', 100);
SELECT twins('stamped', :'columns' || ', batch int DEFAULT 4');
CALL archive('sale', 'id BETWEEN 30101 AND 30200', 'stamped', 100);

-- Foreign keys and triggers.
SELECT twins('line', 'id int REFERENCES sale, month int'), t.both('INSERT INTO line VALUES (40001)');
CALL archive('sale', 'month = 3', 'old', 1000);
CALL archive('sale', 'month = 4', 'old', 1000, '23503');
SELECT t.both('ALTER TABLE line DROP CONSTRAINT line_id_fkey, ADD FOREIGN KEY (id) REFERENCES sale ON DELETE CASCADE');
CALL archive('sale', 'id <= 40100', 'old', 1101);
SELECT t.equal(rows_of('line'), 0), t.both('DROP TABLE line');
CREATE FUNCTION spare_odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN OLD.id % 2 = 0 THEN OLD END; END';
CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.amount := -NEW.amount; RETURN NEW; END';
SELECT t.both('CREATE TRIGGER spare BEFORE DELETE ON sale FOR EACH ROW EXECUTE FUNCTION spare_odd()');
CALL archive('sale', 'id <= 40200', 'old', 1151);
SELECT t.both('DROP TRIGGER spare ON sale');
SELECT t.both('CREATE TRIGGER negate BEFORE INSERT ON old FOR EACH ROW EXECUTE FUNCTION negate()');
CALL archive('sale', 'id <= 40200', 'old', 1201);
SELECT t.both('DROP TRIGGER negate ON old');

-- Privileges and row security.
SELECT 'archivist_' || pg_backend_pid() AS role \gset
CREATE ROLE :role;
CREATE PROCEDURE archive_as(role text, condition text, want_outcome text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('role', role, true);
    PERFORM t.equal(move_twins('sale', condition, 'old'), want_outcome);
    RESET ROLE;
    PERFORM rows_of('sale'), rows_of('old');
END $$;
GRANT DELETE, SELECT (id, month) ON h.sale, a.sale TO :role;
GRANT INSERT ON h.old, a.old TO :role;
CALL archive_as(:'role', 'month = 4', '42501');
GRANT SELECT ON h.sale, a.sale TO :role;
REVOKE INSERT ON h.old, a.old FROM :role;
CALL archive_as(:'role', 'month = 4', '42501');
GRANT INSERT ON h.old, a.old TO :role;
REVOKE DELETE ON h.sale, a.sale FROM :role;
CALL archive_as(:'role', 'month = 4', '42501');
GRANT DELETE ON h.sale, a.sale TO :role;
CALL archive_as(:'role', 'month = 4', 'done');
SELECT t.both('ALTER TABLE sale ENABLE ROW LEVEL SECURITY'), t.both('CREATE POLICY seen ON sale FOR SELECT USING (id % 3 = 0)'),
       t.both('CREATE POLICY any_row ON sale FOR DELETE USING (true)');
CALL archive_as(:'role', 'true', 'done');
SELECT t.equal(rows_of('sale'), 1600), t.both('ALTER TABLE sale DISABLE ROW LEVEL SECURITY');
SELECT t.both('ALTER TABLE old ENABLE ROW LEVEL SECURITY'), t.both('CREATE POLICY early ON old WITH CHECK (month < 6)');
CALL archive_as(:'role', 'true', '42501');
SET ROLE :role;
SELECT t.fails($$CALL aisle.archive('a.sale', 'true', 'a.made')$$, 'permission denied for schema a');
RESET ROLE;
DROP OWNED BY :role;
DROP ROLE :role;

-- The condition is one expression.
SELECT t.fails(format($$CALL aisle.archive('a.sale', %L, 'a.made')$$, condition), '42601')
FROM unnest(ARRAY['', 'true; DROP TABLE a.sale', 'true) OR (true', 'true RETURNING *', 'true, true', 'true FROM a.old',
                  'true UNION SELECT true', 'true /* open', 'CURRENT OF c']) AS condition;
SELECT t.fails($$CALL aisle.archive('a.sale', 'month', 'a.made')$$, '42804'),
       t.fails($$CALL aisle.archive('a.sale', 'nothing', 'a.made')$$, '42703'),
       t.fails($$CALL aisle.archive('a.sale', NULL, 'a.made')$$, '22004'),
       t.fails($$CALL aisle.archive('a.sale', 'true', 'a.sale')$$, 'into itself'),
       t.fails($$CALL aisle.archive('a.sale', 'true', 'a.made (); DROP TABLE a.sale')$$, '42602'),
       t.fails($$CALL aisle.archive('a.sale', 'true', 'aisle.tables')$$, 'not a table'),
       t.fails($$CALL aisle.archive('aisle.tables', 'true', 'a.made')$$, 'not a table'),
       t.equal(to_regclass('a.made'), NULL), t.equal(rows_of('sale'), 1600);
SET aisle.engine = required; -- it is about queries
CALL aisle.archive('a.sale', 'sale.month = 5 -- a comment', 'a."Odd; name"');
RESET aisle.engine;
SELECT t.equal(count(*), 800) FROM a."Odd; name";
DROP TABLE a."Odd; name";
SELECT t.both('DROP TABLE sale, keyed, other, stamped, old');

-- Partitions with columns in other orders, and one that is a heap.  Join indexes on both tables stay exact.
SELECT t.both('CREATE TABLE sale (' || :'columns' || ') PARTITION BY RANGE (month)');
SELECT twins('early', 'note text COLLATE "en-x-icu", amount numeric(10, 2), month int, id int'), twins('late', :'columns');
SELECT t.both('ALTER TABLE sale ATTACH PARTITION early FOR VALUES FROM (1) TO (3)'),
       t.both('ALTER TABLE sale ATTACH PARTITION late FOR VALUES FROM (3) TO (6)');
SELECT twins('old', :'columns');
CALL load_months('sale', 1, 5);
SELECT t.both('DELETE FROM sale WHERE id = 20002');
CREATE MATERIALIZED VIEW a.current USING aisle WITH (join_index) AS SELECT month, sum(amount), count(*) FROM a.sale GROUP BY 1;
CREATE MATERIALIZED VIEW a.past USING aisle WITH (join_index) AS SELECT month, sum(amount), count(*) FROM a.old GROUP BY 1;
CREATE FUNCTION sums() RETURNS bigint LANGUAGE sql AS $$
    SELECT t.same('SELECT month, sum(amount), count(*) FROM sale GROUP BY 1') * 10
         + t.same('SELECT month, sum(amount), count(*) FROM old GROUP BY 1')
$$;
SELECT t.equal(move_twins('sale', 'month < 4', 'old'), 'done'), t.equal(sums(), 23);
CALL aisle.fold();
SELECT t.equal(sums(), 23), rows_of('early'), rows_of('late'), rows_of('old'), t.equal(count(*), 0)
FROM (SELECT FROM aisle.check_table('a.current') UNION ALL SELECT FROM aisle.check_table('a.past')) AS problems;
DROP MATERIALIZED VIEW a.current, a.past;
SELECT t.both('CREATE TABLE recent PARTITION OF sale DEFAULT USING heap'), t.both('INSERT INTO sale VALUES (1, 7)');
SELECT t.equal(move_twins('sale', 'month > 4', 'old'), 'done'), t.equal(rows_of('old'), 3599 + 1201);
SELECT t.equal(move_twins('old', 'month <> 3', 'sale'), 'done'), t.equal(t.same('TABLE sale', 'on'), 4800);
SELECT t.equal(move_twins('old', 'true', 'early'), '23514'), t.equal(move_twins('early', 'true', 'sale'), 'done');
SELECT t.equal(t.same('TABLE sale', 'on'), 4800), t.both('DROP TABLE sale, old');
