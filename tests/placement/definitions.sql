-- Options, and DDL on placed tables.

CREATE TABLE o (a int, b text, c json, random int) WITH (distribute_on = 'b, a');
SELECT t.equal(placement('o'), 'hash (b, a) in all');
SELECT t.fails('ALTER TABLE o SET (distribute_on = ''c'')', 'cannot name column "c" in distribute_on'),
       t.fails('ALTER TABLE o SET (distribute_on = ''z'')', '42703'),
       t.fails('ALTER TABLE o SET (node_group = ''nowhere'')', 'nowhere'),
       t.fails('ALTER TABLE o SET (distribute_on = ''a'', follows = ''o'')', 'cannot set both'),
       t.fails('ALTER TABLE o SET (follows = ''pg_class'')', 'no foreign key'),
       t.fails('ALTER TABLE o SET (distribute_on = ''replicated'', node_unique = ''a'')', 'cannot have node_unique'),
       t.fails('CALL aisle.partition_by(''o'', ''node1'')', 'pairs'),
       t.fails('CALL aisle.partition_by(''o'', ''node9'', ''a = 1'')', 'node9'),
       t.fails('CALL aisle.partition_by(''o'', ''node1'', ''a = 1'', ''node1'', ''a = 2'')', 'two conditions'),
       t.fails('CALL aisle.partition_by(''o'', ''node1'', ''a < random()'')', 'cannot place rows by'),
       t.fails('CALL aisle.partition_by(''o'', ''node1'', ''a IN (SELECT 1)'')', 'subquery'),
       t.fails('CALL aisle.partition_by(''o'', ''node1'', ''true FROM pg_class'')', 'one condition'),
       t.fails('CREATE INDEX CONCURRENTLY ON o (a)', 'concurrently');

-- A label's criteria are read with its owner's rights.
CREATE ROLE mallory;
CREATE TABLE labelled (a int);
CREATE FUNCTION reveal() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE 'run by %', current_user; END$$;
ALTER TABLE labelled OWNER TO mallory;
SECURITY LABEL FOR aisle ON TABLE labelled IS '"criteria={node1,public.reveal()}"';
SELECT t.fails('ALTER TABLE labelled RESET (node_group)', 'run by mallory');
DROP TABLE labelled;

-- An empty table takes each new placement at once.
CALL aisle.create_group('pair', ARRAY['node1', 'node3']);
ALTER TABLE o SET (distribute_on = 'random', node_group = 'pair');
SELECT t.equal(placement('o'), 'random in pair');
ALTER TABLE o SET (distribute_on = '"random"');
SELECT t.equal(placement('o'), 'hash (random) in pair'), t.equal(aisle.table_option('o', 'distribute_on'), '"random"');
ALTER TABLE o RESET (distribute_on, node_group);
SELECT t.equal(placement('o'), 'controller');
CALL aisle.partition_by('o', 'node3', $$b IN ('EU', 'it''s')$$, 'node1', $$b = 'US' OR a = 7$$);
ALTER TABLE o RENAME b TO region;
INSERT INTO o VALUES (1, 'EU'), (2, 'US'), (3, 'it''s');
SELECT t.equal(spread('o'), '{1,2}'), t.assert(placement('o') LIKE 'node3: (region = ANY %'),
       t.fails('INSERT INTO o VALUES (1, ''Mars'')', 'fits no node'), t.fails('INSERT INTO o VALUES (1, NULL)', '23514'),
       t.fails('UPDATE o SET a = 7', 'fits two nodes, "node3" and "node1"'),
       t.fails('ALTER TABLE o ALTER a TYPE text', 'cannot change the type of column "a"');

-- One with rows keeps answering from where they are.
ALTER TABLE o SET (distribute_on = 'a');
INSERT INTO o VALUES (4, 'US');
SELECT t.equal(spread('o'), '{2,2}'), t.equal(count(*), 1::bigint) FROM o WHERE a = 3;
ALTER TABLE o DROP region;
SELECT t.equal(placement('o'), 'random'), t.equal(sum(a), 10::bigint) FROM o;
CREATE TABLE here AS SELECT 1 AS a;
ALTER TABLE here SET (distribute_on = 'a');
CREATE TEMP TABLE scratch (a int) WITH (distribute_on = 'a');
SELECT t.equal(placement('here'), 'controller'), t.equal(placement('scratch'), 'controller'), t.equal(a, 1) FROM here;
DROP TABLE o, here, scratch;

-- DDL is transactional, and follows the rows through rewrites.
SELECT placed('r', 'gone int, k int PRIMARY KEY, v varchar(5), at timestamp', $$distribute_on = 'k', organize_on = 'v'$$);
SELECT t.both($$INSERT INTO r SELECT 0, i, 'v' || i % 50, '2030-01-01' FROM generate_series(1, 4000) i$$);
BEGIN;
SELECT t.both('ALTER TABLE r ADD x int DEFAULT 1'), t.both('TRUNCATE r'), t.both('INSERT INTO r (k) VALUES (1)'), agree('r');
SAVEPOINT before;
SELECT drop_twins('r');
ROLLBACK TO before;
SELECT agree('r');
ROLLBACK;
SELECT t.both(statement), agree('r') FROM unnest(ARRAY[
    'ALTER TABLE r DROP gone, ADD f float8 NOT NULL DEFAULT 0.1::float8 + 0.2 CHECK (f > 0), ADD c regclass DEFAULT ''t.twin''::regproc::oid',
    'ALTER TABLE r ALTER f SET DEFAULT 8, ALTER v TYPE text COLLATE "C", ALTER at TYPE timestamptz',
    'ALTER TABLE r ADD twice int GENERATED ALWAYS AS (k * 2) STORED, ADD up int DEFAULT 1 REFERENCES r',
    'ALTER TABLE r DROP twice, ALTER k TYPE int8 USING (k + 1) % 4000 + 1',
    'ALTER TABLE r RENAME k TO "Key"', 'ALTER TABLE r SET UNLOGGED', 'ALTER TABLE r SET LOGGED', 'REINDEX TABLE r',
    'CLUSTER r USING r_pkey']) AS statement;
SELECT same_error('ALTER TABLE r ADD y int NOT NULL', '23502'), same_error('ALTER TABLE r ADD CHECK (v < ''v4'')', '23514'),
       same_error('CREATE UNIQUE INDEX ON r (f)', '23505'), same_error('ALTER TABLE r ALTER "Key" TYPE int USING 1', '23505');
VACUUM FULL a.r;
VACUUM ANALYZE a.r;
CALL aisle.groom('a.r', only_where => '"Key" = 5');
CALL aisle.groom('a.r');
SELECT agree('r'), t.equal(rows, 4000::bigint), t.equal(tail_rows, 0::bigint), t.equal(percent_organized, 100::float8),
       t.equal(placement, 'hash ("Key") in all')
FROM aisle.tables WHERE table_name = 'a.r'::regclass;
SELECT t.equal(reltuples, 4000::real) FROM pg_class WHERE oid = 'a.r'::regclass;
SELECT t.equal(n_distinct, 50::real) FROM pg_stats WHERE schemaname = 'a' AND tablename = 'r' AND attname = 'v';
SELECT t.equal(sum(rows), 4000::numeric), t.equal(max(maximum::int), 4000), t.equal(count(DISTINCT extent), 3::bigint)
FROM aisle.zone_maps WHERE table_name = 'a.r'::regclass AND column_name = 'Key';
SELECT t.assert(abs(percent_off_mean) < 10) FROM aisle.skew WHERE table_name = 'a.r'::regclass;
ALTER TABLE a.r SET ACCESS METHOD heap;
SELECT t.same('TABLE r', 'on'), drop_twins('r');

-- A change of type that hashes differently, and rewrites nothing, leaves the rows where they are.
SELECT placed('r', 'k text', $$distribute_on = 'k'$$), t.both($$INSERT INTO r VALUES ('oak'), ('OAK'), ('Oak'), ('elm')$$),
       t.both('ALTER TABLE r ALTER k TYPE text COLLATE blind');
SELECT t.equal(placement('a.r'), 'random in all'), t.equal(t.same($$SELECT * FROM r WHERE k = 'oAk'$$, 'on'), 3), drop_twins('r');

-- Equal values hash alike, whatever their type and form.
SELECT placed('r', 'k char(5) COLLATE blind UNIQUE', $$distribute_on = 'k'$$), t.both($$INSERT INTO r SELECT 'k' || i FROM generate_series(1, 30) i$$);
SELECT same_error(format($$INSERT INTO r VALUES ('K%s')$$, i), '23505') FROM generate_series(1, 5) i;
SELECT drop_twins('r');
SELECT placed('n' || n, 'k ' || type, $$distribute_on = 'k'$$),
       t.both(format('INSERT INTO n%s SELECT i * 100 FROM generate_series(-20, 20) i', n))
FROM unnest('{int2,int8,numeric,"numeric(30,2)","numeric(60,45)"}'::text[]) WITH ORDINALITY AS types (type, n);
SELECT t.equal(count(DISTINCT (k::int, aisle.node_of(tableoid, ctid))), 41::bigint), t.equal(count(DISTINCT aisle.node_of(tableoid, ctid)), 3::bigint)
FROM (SELECT k, tableoid, ctid FROM a.n1 UNION ALL SELECT k, tableoid, ctid FROM a.n2 UNION ALL SELECT k, tableoid, ctid FROM a.n3
      UNION ALL SELECT k, tableoid, ctid FROM a.n4 UNION ALL SELECT k, tableoid, ctid FROM a.n5) AS keys;
SELECT drop_twins('n1, n2, n3, n4, n5');

-- Nodes hold users' types without knowing them.
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE TYPE pair AS (m mood, t text);
CREATE DOMAIN small AS int CHECK (VALUE < 100);
CREATE EXTENSION citext;
SELECT placed('r', 'm mood, p pair, ms mood[], s small, mail citext UNIQUE, UNIQUE (m, s)', $$distribute_on = 'm, p'$$),
       t.both($$CREATE UNIQUE INDEX ON r (s) WHERE m = 'glad'$$), t.both('CREATE INDEX ON r (own(s))'),
       t.both($$INSERT INTO r SELECT m, (m, i)::pair, ARRAY[m], i, m::text || i FROM unnest(enum_range(NULL::mood)) m, generate_series(1, 20) i$$),
       t.both($$ALTER TABLE r ADD q pair DEFAULT '(calm,x)'$$);
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TYPE mood ADD VALUE 'numb' BEFORE 'blue';
SELECT t.both($$UPDATE r SET m = 'numb' WHERE s = 3 AND m = 'calm'$$), agree('r'),
       t.equal(t.same($$SELECT * FROM r WHERE m < 'calm' AND s = 3$$, 'off'), 2), t.same($$SELECT m, max(s) FROM r GROUP BY m$$, 'on'),
       same_error($$INSERT INTO r (mail) VALUES ('GLAD7')$$, '23505'), same_error($$INSERT INTO r (m, s) VALUES ('blue', 7)$$, '23505'),
       same_error('UPDATE r SET s = s + 90', '23514'),
       t.fails('CREATE UNIQUE INDEX ON a.r (own(s), m)', 'cannot enforce'), t.fails('CREATE UNIQUE INDEX ON a.r (p)', 'cannot enforce');
DROP TYPE mood CASCADE;
SELECT t.equal(placement('a.r'), 'random in all'), agree('r'), drop_twins('r');
DROP TYPE pair;

-- Partitions have their parent's options.  G6: rows of two partitions share TIDs.
SELECT t.both('CREATE TABLE p (k int, v int, PRIMARY KEY (k, v)) PARTITION BY RANGE (k)'), t.both('CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (100)');
ALTER TABLE a.p SET (distribute_on = 'v');
SELECT t.both('CREATE TABLE p2 PARTITION OF p DEFAULT'), t.both('INSERT INTO p SELECT i, i % 100 FROM generate_series(0, 199) i');
SELECT t.equal(placement('a.p1'), 'hash (v) in all'), t.equal(placement('a.p2'), 'hash (v) in all'),
       t.equal(t.both('UPDATE p SET v = -v WHERE k = 7'), 1::bigint), t.both('UPDATE p SET k = k + 1000 WHERE k % 9 = 0'),
       t.both('DELETE FROM p WHERE v > 90'), same_error('INSERT INTO p VALUES (105, 5)', '23505'), agree('p', 'p1');

-- A foreign key follows a row to another partition.
SELECT t.twin('c', 'k int, v int, FOREIGN KEY (k, v) REFERENCES p ON UPDATE CASCADE'), t.both('INSERT INTO c TABLE p'),
       t.equal(t.both('UPDATE p SET k = k + 2000 WHERE k IN (1, 2, 101)'), 3::bigint), agree('p', 'c'),
       t.both('MERGE INTO p USING (VALUES (3)) s (i) ON k = i WHEN MATCHED THEN UPDATE SET k = 3000'), agree('p', 'c'), drop_twins('p, c');

-- CLUSTER of rows that the transaction has changed, and PostgreSQL 15's table that becomes a view.
SELECT placed('r', 'k int PRIMARY KEY', 'distribute_on = k'), t.both('INSERT INTO r SELECT generate_series(1, 5)');
SELECT t.both('UPDATE r SET k = k + 10 WHERE k < 5'), t.both('CLUSTER r USING r_pkey'), agree('r'), drop_twins('r');
CREATE TABLE viewed (k int) WITH (distribute_on = 'k');
SELECT 'CREATE RULE "_RETURN" AS ON SELECT TO viewed DO INSTEAD SELECT 1 AS k', 'DROP VIEW viewed', 'CREATE TABLE viewed ()'
WHERE current_setting('server_version_num')::int < 160000 \gexec
DROP TABLE viewed;
SELECT t.equal(count(*), 0::bigint) FROM aisle.homes WHERE table_id NOT IN (SELECT oid FROM pg_class);

-- Tables and views that are made from a query.
CREATE TABLE made WITH (distribute_on = 'k') AS SELECT i AS k, i % 7 AS v FROM generate_series(1, 9000) i;
CREATE MATERIALIZED VIEW view WITH (distribute_on = 'replicated') AS SELECT v, count(*) FROM made GROUP BY v;
CREATE UNIQUE INDEX ON view (v);
DELETE FROM made WHERE v = 0 OR k < 10;
REFRESH MATERIALIZED VIEW CONCURRENTLY view;
SELECT t.equal(spread('view'), '{6,6,6}'), t.equal(sum(count), (SELECT count(*)::numeric FROM made)) FROM view;
DELETE FROM made WHERE v = 1;
REFRESH MATERIALIZED VIEW view;
SELECT t.equal(spread('view'), '{5,5,5}'), t.equal(count(*), 0::bigint) FROM aisle.check_table('view');
DROP TABLE made CASCADE;
