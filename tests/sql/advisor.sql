-- What the advisor proposes for a log, that its predictions hold, and whose privileges it uses.
SET client_min_messages = warning;
DROP ROLE IF EXISTS advisor_owner, advisor_guest;
CREATE ROLE advisor_owner;
CREATE ROLE advisor_guest;
SET search_path = a, public;

SELECT t.twin('Shop', 'id int, "the city" text, size int'), t.twin('sale', 'day date, shop int, item int, amount int');
SELECT t.both($$INSERT INTO "Shop" SELECT i, 'c' || i % 7, i % 5 FROM generate_series(0, 99) i$$);
SELECT t.both($$INSERT INTO sale SELECT date '2030-01-01' + i / 1000, abs(hashint4(i)) % 100, abs(hashint4(-i)) % 5000, i % 997
                FROM generate_series(1, 300000) i$$);

CREATE PROCEDURE log(VARIADIC queries text[]) LANGUAGE plpgsql AS $$
DECLARE
    query text;
BEGIN
    PERFORM aisle.reset_query_log();
    FOREACH query IN ARRAY queries LOOP
        EXECUTE query;
    END LOOP;
END $$;

CREATE FUNCTION kinds(space float8 DEFAULT 30) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(kind, ', ' ORDER BY step) FROM aisle.advise(space)
$$;

CREATE FUNCTION near(predicted float8, measured float8) RETURNS void LANGUAGE sql
    RETURN t.assert(predicted BETWEEN measured / 2 AND measured * 2, format('predicted %s, measured %s', predicted, measured));

SELECT aisle.reset_query_log();
SELECT t.equal(kinds(), 'total');
SELECT t.fails('SELECT aisle.advise(-1)', 'from 0 to'), t.fails('SELECT aisle.advise(NULL)', 'from 0 to');

-- A join index serves other constants, also inside an aggregate.  Advice changes nothing, and logs nothing.
\set cities 'SELECT "the city", sum(amount), sum(CASE WHEN shop % 2 = 0 THEN amount END) FROM sale JOIN "Shop" ON id = shop WHERE size = 1 GROUP BY 1'
CALL log(:'cities');
SELECT t.assert(kinds(0) NOT LIKE '%join index%');
CREATE TABLE advice USING heap AS SELECT * FROM aisle.advise();
SELECT t.equal((SELECT count(*) FROM aisle.join_indexes), 0), t.equal((SELECT sum(calls) FROM aisle.query_log), 1);
SELECT t.equal((SELECT count(*) FROM advice WHERE kind = 'join index' AND saved_ms > 0 AND speedups[1] > 2), 1);
SELECT unnest(statements) FROM advice \gexec
SELECT t.assert(t.through('sale_sums_1', replace(replace(:'cities', 'size = 1', 'size = 4'), '2 = 0', '3 = 1')) > 0);
SELECT t.equal(kinds(), 'total');

-- It names the queries that a drop would slow.
SELECT t.assert(speedups[1] < 0.5 AND queries[1] LIKE '%the city%' AND bytes < 0)
FROM aisle.advise(what_if => 'DROP MATERIALIZED VIEW sale_sums_1') WHERE step = 1;

-- Only an index that nothing has used or depends on is dropped.
SELECT t.index('idle', 'SELECT item, max(amount) FROM sale GROUP BY 1'), t.index('named', 'SELECT item, min(amount) FROM sale GROUP BY 1');
CREATE VIEW over_named AS TABLE named;
CALL log('SELECT count(*) FROM sale WHERE amount = 3');
SELECT t.equal((SELECT string_agg(subject, ',') FROM aisle.advise() WHERE kind = 'drop'), 'a.idle');
DROP MATERIALIZED VIEW sale_sums_1, idle, named CASCADE;

-- The predicted size of the user's own index.
\set idea 'CREATE MATERIALIZED VIEW idea USING aisle WITH (join_index, organize_on = item) AS SELECT item, size, sum(amount) FROM sale JOIN "Shop" ON id = shop GROUP BY 1, 2'
CALL log('SELECT sum(amount) FROM sale, "Shop" WHERE id = shop AND item = 5');
SELECT bytes AS predicted, t.assert(speedups[1] > 1) FROM aisle.advise(what_if => :'idea') WHERE step = 1 \gset
:idea;
SELECT near(:predicted, pg_relation_size('idea'));
DROP MATERIALIZED VIEW idea;

SELECT t.fails(format('SELECT aisle.advise(what_if => %L)', statement), reason)
FROM (VALUES ('DELETE FROM sale', 'cannot judge this statement: DELETE'),
             ('', 'no statement'),
             ('ALTER TABLE sale SET (distribute_on = item)', 'without nodes'),
             ('CALL aisle.groom(''sale'')', 'cannot judge'),
             ('CREATE MATERIALIZED VIEW sale WITH (join_index) AS SELECT day FROM sale', 'already exists'),
             ('DROP TABLE sale', 'cannot judge'),
             ('CREATE MATERIALIZED VIEW plain AS TABLE sale', 'cannot judge'),
             ('ALTER TABLE sale SET (organize_on = nothing)', 'nothing'),
             ('CREATE MATERIALIZED VIEW j WITH (join_index, organize_on = item) AS SELECT shop FROM sale', '"item"%does not exist'),
             ('CREATE MATERIALIZED VIEW j WITH (join_index) AS SELECT count(DISTINCT shop) FROM sale', 'DISTINCT'),
             ('CREATE MATERIALIZED VIEW j WITH (join_index) AS SELECT day FROM sale, "Shop"', 'cannot judge join index')) AS bad (statement, reason);

-- A table in date order is left alone while the log filters by date.
CALL log($$SELECT item, amount FROM sale WHERE day BETWEEN '2030-03-01' AND '2030-03-10'$$);
SELECT t.equal(kinds(), 'keep, total');
SELECT near(percent_read_after, (SELECT 100.0 * blocks_read / blocks_total FROM aisle.query_log))
FROM aisle.advise() WHERE step = 1;
SELECT t.assert(speedups[1] < 0.8 AND percent_read_after = 100 AND saved_ms < 0)
FROM aisle.advise(what_if => 'ALTER TABLE sale SET (organize_on = item)') WHERE step = 1;
CALL log($$SELECT item, amount FROM sale WHERE day = '2030-03-01'$$, 'SELECT day, amount FROM sale WHERE item = 7');
SELECT t.equal(kinds(0), 'keep, total');

-- Also when a join index would answer those queries.
CALL log($$SELECT shop % 3, sum(amount) FROM sale WHERE day < '2030-04-30' GROUP BY 1$$, 'SELECT day, amount FROM sale WHERE item = 7');
SELECT t.equal(kinds(), 'join index, keep, total');

-- Also when a calendar picks the days.
CREATE TABLE calendar USING aisle AS SELECT date '2030-01-01' + i AS day, i / 30 AS month FROM generate_series(0, 9000) i;
CALL log('SELECT item, amount FROM sale JOIN calendar USING (day) WHERE month BETWEEN 2 AND 2 + 0 * month', 'SELECT day, amount FROM sale WHERE item = 7');
SELECT t.equal(kinds(0), 'keep, total');
SELECT t.assert(speedups[2] < 0.8) FROM aisle.advise(what_if => 'ALTER TABLE sale SET (organize_on = item)') WHERE step = 1;

-- And gets a key when the log filters by something else.
CALL log('SELECT day, amount FROM sale WHERE item BETWEEN 100 AND 199');
SELECT t.equal(kinds(), 'organize, total');
SELECT percent_read_after AS predicted FROM aisle.advise() WHERE step = 1 \gset
SELECT unnest(statements) FROM aisle.advise() \gexec
SELECT t.equal(aisle.table_option('sale', 'organize_on'), 'item');
CALL log('SELECT day, amount FROM sale WHERE item BETWEEN 3100 AND 3199');
SELECT near(:predicted, 100.0 * blocks_read / blocks_total) FROM aisle.query_log;
SELECT t.equal(kinds(), 'keep, total');

-- Partitions and children get their parent's keys, once, whether or not the log also names them.
CREATE TABLE hit (half int, page int, visitor int) PARTITION BY LIST (half);
CREATE TABLE hit_0 PARTITION OF hit FOR VALUES IN (0) USING aisle WITH (organize_on = half);
CREATE TABLE hit_1 PARTITION OF hit FOR VALUES IN (1) USING aisle;
CREATE TABLE elder (half int, page int, visitor int) USING aisle;
CREATE TABLE heir () INHERITS (elder) USING aisle;
INSERT INTO hit SELECT i % 2, i, abs(hashint4(i)) % 9000 FROM generate_series(1, 200000) i;
INSERT INTO heir TABLE hit;
CALL log('SELECT page FROM hit WHERE visitor = 5', 'SELECT half FROM hit_1 WHERE visitor = 5', 'SELECT page FROM elder WHERE visitor = 5');
SELECT t.equal((SELECT string_agg(subject, ' ' ORDER BY subject) FROM aisle.advise(0)), 'a.elder a.hit');
SELECT unnest(statements) FROM aisle.advise(0) \gexec
SELECT t.equal(count(*), 3) FROM aisle.tables WHERE organize_on = 'visitor' AND percent_organized = 100 AND rows > 0;
SELECT t.assert(kinds(0) NOT LIKE '%organize%');

-- A logged write is not run, and a shape whose table has gone is left out.
CREATE TABLE brief (v int) USING aisle;
CALL log('UPDATE "Shop" SET size = size + 1', 'TABLE brief');
DROP TABLE brief;
SELECT t.assert(reason LIKE '%Left out 1 that cannot be planned%') FROM aisle.advise() WHERE kind = 'total';
SELECT t.equal(sum(size), 300) FROM "Shop";

-- A function that planning calls cannot write, or ask for advice in turn.
CREATE FUNCTION meddle() RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        PERFORM aisle.advise();
    END IF;
    RETURN 1;
END $$;
CALL log('SELECT count(*) FROM sale WHERE item = meddle()');
SELECT t.assert(reason LIKE '%Left out 1 that cannot be planned%') FROM aisle.advise() WHERE kind = 'total';

-- A guest's functions run as the guest or not at all, and never enter a proposal.
GRANT ALL ON SCHEMA a, t TO advisor_owner, advisor_guest;
GRANT SELECT ON sale TO advisor_guest;
GRANT pg_read_all_stats TO advisor_owner;
ALTER TABLE sale OWNER TO advisor_owner;
SELECT aisle.reset_query_log();
SET ROLE advisor_guest;
CREATE FUNCTION as_guest(value int) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_user <> 'advisor_guest' THEN
        RAISE internal_error USING message = 'ran as ' || current_user;
    END IF;
    RETURN value;
END $$;
CREATE FUNCTION twice(value int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN as_guest(value) * 2; END';
SELECT twice(shop), sum(amount) FROM sale WHERE shop < as_guest(5) AND shop > twice(1) GROUP BY 1;
SELECT t.equal(kinds(), 'total');
SELECT t.fails($$SELECT aisle.advise(what_if => 'CREATE MATERIALIZED VIEW j WITH (join_index) AS SELECT day FROM sale')$$, 'does not own');
SELECT t.fails($$SELECT aisle.advise(what_if => 'ALTER TABLE sale RESET (organize_on)')$$, 'must be owner');
SET ROLE advisor_owner;
SELECT t.assert(reason LIKE '%Left out 1 of roles%') FROM aisle.advise() WHERE step = 1;
SELECT shop, sum(amount) FROM sale GROUP BY 1;
SELECT t.assert(kinds() LIKE '%join index%');
RESET ROLE;
REVOKE CREATE ON SCHEMA a FROM advisor_owner;
SET ROLE advisor_owner;
SELECT t.assert(kinds() NOT LIKE '%join index%');
RESET ROLE;
SELECT t.equal(count(*), 1) FROM aisle.advise() WHERE kind = 'join index' AND statements::text NOT LIKE '%twice%';
ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
SELECT t.equal(kinds(), 'total');

DROP OWNED BY advisor_owner, advisor_guest;
DROP ROLE advisor_owner, advisor_guest;
