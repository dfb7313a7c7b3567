-- Writes that nodes make by themselves, or in batches, leave heap's rows and give heap's errors.

-- Runs it on both sides.  True if nodes made the change, and sent no row back for the controller to change.
CREATE FUNCTION on_nodes(statement text) RETURNS boolean LANGUAGE plpgsql
SET search_path = public SET default_table_access_method = heap SET aisle.engine = off AS $$
DECLARE
    want text := outcome(statement, 'h');
    plan json;
BEGIN
    PERFORM t.assert(want ~ '^[1-9]\d*$', want), t.enter('a', 'on');
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN (plan -> 0 -> 'Plan' ->> 'Rows Changed In Batches') IS NOT DISTINCT FROM want;
END $$;

SELECT placed('fact', 'gone int, id int PRIMARY KEY, shop int NOT NULL, n numeric CHECK (n >= 0), note text', 'distribute_on = id'),
       placed('stage', 'id int, shop int, n numeric', 'distribute_on = id'),
       placed('apart', 'id int, shop int', 'distribute_on = shop'),
       placed('shop', 'id int, name text', 'distribute_on = replicated'),
       t.twin('here', 'id int, n numeric'),
       t.both('ALTER TABLE fact DROP gone'),
       t.both('INSERT INTO stage SELECT i, i % 50, i / 4.0 FROM generate_series(1, 6000) i'),
       t.both('INSERT INTO apart SELECT i * 3, i % 7 FROM generate_series(1, 3000) i'),
       t.both($$INSERT INTO shop SELECT i, 's' || i FROM generate_series(0, 39) i$$),
       t.both('INSERT INTO here SELECT i * 5, i FROM generate_series(1, 1500) i');
ANALYZE a.stage, a.apart, a.shop, a.here;
SELECT t.assert(on_nodes('INSERT INTO fact SELECT id, shop, n FROM stage WHERE id <= 4000'));
ANALYZE a.fact;

SELECT t.assert(on_nodes(statement), statement), agree('fact') FROM unnest(ARRAY[
    'UPDATE fact SET n = fact.n + s.n FROM stage s WHERE s.id = fact.id',
    'UPDATE fact SET note = name FROM shop s WHERE s.id = shop',
    'UPDATE fact SET n = h.n, id = fact.id FROM here h WHERE h.id = fact.id',
    'UPDATE fact SET shop = a.shop FROM apart a WHERE a.id = fact.id',
    'UPDATE fact SET n = n + (SELECT max(id) FROM shop) WHERE shop IN (SELECT shop FROM apart)',
    'DELETE FROM fact USING apart a WHERE a.id = fact.id AND a.shop < 3',
    'DELETE FROM fact WHERE NOT EXISTS (SELECT FROM shop WHERE shop.id = fact.shop)',
    'MERGE INTO fact f USING stage s ON s.id = f.id WHEN MATCHED AND s.shop = 1 THEN DELETE
     WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED AND s.id < 5000 THEN INSERT VALUES (s.id, s.shop, 1)',
    'MERGE INTO fact f USING apart a ON a.id = f.id WHEN NOT MATCHED THEN INSERT VALUES (a.id, a.shop)',
    'INSERT INTO fact SELECT id, 1, n FROM here ON CONFLICT (id) DO UPDATE SET n = fact.n + excluded.n WHERE fact.shop <> 2',
    'INSERT INTO fact SELECT i, 2 FROM generate_series(8900, 9100) i ON CONFLICT DO NOTHING']) AS statement;

-- G6: these would leave rows on the wrong node.
SELECT t.assert(NOT on_nodes(statement), statement), agree('fact', 'apart') FROM unnest(ARRAY[
    'UPDATE fact SET id = -fact.id FROM stage s WHERE s.id = fact.id AND s.id < 200',
    'UPDATE apart SET shop = s.shop FROM stage s WHERE s.id = apart.id AND s.id < 500',
    'MERGE INTO fact f USING stage s ON s.id = f.id WHEN NOT MATCHED THEN INSERT VALUES (s.id + 20000, 1)',
    'INSERT INTO fact SELECT id + 30000, shop FROM stage WHERE id < 2000']) AS statement;

SELECT same_error('UPDATE fact SET n = CASE WHEN s.id = 3002 THEN -1 ELSE 1 END FROM stage s WHERE s.id = fact.id', '23514'),
       same_error('UPDATE fact SET shop = nullif(s.id, 3002) FROM stage s WHERE s.id = fact.id', '23502'),
       same_error('UPDATE fact SET shop = 1 / (s.id - 3002) FROM stage s WHERE s.id = fact.id', '22012'),
       same_error('MERGE INTO fact f USING (TABLE stage UNION ALL TABLE stage) s ON s.id = f.id WHEN MATCHED THEN DELETE', '21000'),
       t.both('DELETE FROM fact WHERE id > 0 AND id <> 3002'),
       same_error('INSERT INTO fact SELECT id, shop FROM stage', '23505'),
       agree('fact');

-- Types that nodes lack, foreign keys, own writes, and a join index that must hear of the change.
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (x int, y text);
SELECT t.both('TRUNCATE fact'), t.both('INSERT INTO fact SELECT id, shop FROM stage WHERE id <= 300'),
       placed('odd', 'id int REFERENCES fact, m public.mood, p public.pair, n int', 'distribute_on = random'),
       t.both($$INSERT INTO odd SELECT id, 'low', (id, 'y')::public.pair, 0 FROM fact$$);
CREATE MATERIALIZED VIEW a.totals WITH (join_index) AS SELECT m, sum(n) AS n, count(*) FROM a.odd GROUP BY m;
ANALYZE a.odd;
SELECT t.assert(on_nodes('UPDATE odd SET n = odd.n + s.shop FROM stage s WHERE s.id = odd.id'));
BEGIN;
SELECT t.assert(on_nodes(statement), statement), t.same('SELECT m, sum(n), count(*) FROM odd GROUP BY m'), agree('odd')
FROM unnest(ARRAY['DELETE FROM odd USING apart a WHERE a.id = odd.id', 'DELETE FROM odd USING here h WHERE h.id = odd.id']) AS statement;
SELECT t.both($$UPDATE odd SET m = 'high', n = 1 FROM stage s WHERE s.id = odd.id AND s.shop > 9$$) FROM generate_series(1, 2);
COMMIT;
SELECT agree('odd'), t.same('SELECT m, sum(n), count(*) FROM odd GROUP BY m');
DROP MATERIALIZED VIEW a.totals;
SELECT drop_twins('odd');

-- An array of enums is stored as it is, though nodes search one as integers.
SELECT placed('moods', 'id int, m public.mood, list public.mood[]', 'distribute_on = id'),
       t.both($$INSERT INTO moods SELECT id, 'low', '{low}' FROM stage$$), agree('moods');
ANALYZE a.moods;
SELECT t.assert(on_nodes($$UPDATE moods SET list = '{high,low}' FROM here WHERE here.id = moods.id AND m = ANY ('{low,high}')$$)),
       agree('moods'), drop_twins('moods');
DROP TYPE mood, pair;

-- Loads whose keys and node-unique values may be on any node.
CREATE FUNCTION loads(source text, columns text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('COPY (%s) TO %L', source, current_setting('test.file'));
    RETURN format('COPY %s FROM %L', columns, current_setting('test.file'));
END $$;
SELECT set_config('test.file', :'scratch' || '/batch', false),
       placed('keyed', 'id int PRIMARY KEY, zone int, code text COLLATE public.blind UNIQUE, n numeric UNIQUE', 'distribute_on = zone'),
       t.both(loads($$SELECT i * 2, i, 'c' || i, i FROM generate_series(1, 36000) i$$, 'keyed')),
       t.equal((SELECT fast_rows FROM aisle.last_copy), 36000);

-- Against old rows and new ones, by hashes and, where the table is far larger than the load, by probes.
SELECT same_error(loads(format('SELECT CASE i WHEN 700 THEN %s ELSE -i END, 5, CASE i WHEN 700 THEN %s END, CASE i WHEN 700 THEN %s END
                                FROM generate_series(1, %s) i UNION ALL VALUES (-999999, 6, ''new'', 0.5)', id, code, n, rows), 'keyed'), '23505')
FROM (VALUES ('4', 'NULL', 'NULL::int'), ('72000', 'NULL', 'NULL::int'), ('-999999', 'NULL', 'NULL::int'), ('0', '''C2''', 'NULL::int'),
             ('0', '''NEW''', 'NULL::int'), ('0', 'NULL', '2.00'), ('0', 'NULL', '0.50')) AS twice (id, code, n),
     unnest('{1100, 4000}'::int[]) AS rows;
SELECT t.both('DELETE FROM keyed WHERE id <= 6000'), t.both(loads($$SELECT i * 2, -i, 'C' || i, i FROM generate_series(1, 3000) i$$, 'keyed')),
       same_error('INSERT INTO keyed SELECT -id, id, NULL, CASE id WHEN 77 THEN 30000 END FROM stage', '23505'),
       t.both('INSERT INTO keyed SELECT -id, id FROM stage'), agree('keyed');

SELECT placed('homes', 'zone int, household int, street text', $$distribute_on = zone, node_unique = 'household, street'$$),
       t.both(loads($$SELECT i % 100, i % 300, 's' || i % 200 FROM generate_series(1, 5000) i$$, 'homes')),
       t.equal((SELECT fast_rows FROM aisle.last_copy), 5000), agree('homes');
SELECT t.assert(outcome(loads(source, 'homes'), 'a') LIKE '23505 value of column "' || name || '" violates node_unique%', source)
FROM (VALUES ('SELECT i, 1000 + i / 1500, NULL FROM generate_series(1, 3000) i', 'household'),
             ('SELECT 1, 1000 + i, ''s'' || i FROM generate_series(1, 3000) i', 'street')) AS loads (source, name);

-- Only the arbiter skips rows, and one that it skips collides with no other key.
SELECT placed('two', 'a int UNIQUE, b int UNIQUE', 'distribute_on = random'), t.both('INSERT INTO two VALUES (1, 1), (2, 2)'),
       t.equal(t.both('INSERT INTO two VALUES (1, 2), (7, 3), (7, 3), (2, 3), (8, 1), (8, 4) ON CONFLICT (b) DO NOTHING'), 2::bigint),
       same_error('INSERT INTO two VALUES (9, 1), (1, 9) ON CONFLICT (b) DO NOTHING', '23505'),
       same_error('INSERT INTO two VALUES (9, 10), (9, 1), (9, 11) ON CONFLICT (b) DO NOTHING', '23505'), agree('two');

-- Where nulls are not distinct, they conflict.
SELECT placed('one_null', 'k int UNIQUE NULLS NOT DISTINCT, n int', 'distribute_on = k'), t.both('INSERT INTO one_null VALUES (NULL, 0)'),
       t.both('INSERT INTO one_null VALUES (NULL, 1), (1, 1) ON CONFLICT (k) DO UPDATE SET n = 2'),
       t.both('INSERT INTO one_null VALUES (NULL, 3), (2, 3) ON CONFLICT DO NOTHING RETURNING k'), agree('one_null'), drop_twins('one_null');

-- Rows stay only where the table would have put them: not by a node-unique column, nor all on one node at random.
CREATE TABLE a.lone (k int CHECK (k <> 0), u int NOT NULL) WITH (node_unique = 'u');
CALL aisle.partition_by('a.lone', 'node1', 'k > 0');
INSERT INTO a.lone SELECT i, i FROM generate_series(1, 3000) i;
ANALYZE a.lone;
SELECT t.fails('INSERT INTO a.lone SELECT -k, u FROM a.lone', '%fits no node%');
CREATE TABLE a.thirds (k int);
CALL aisle.partition_by('a.thirds', 'node1', 'k <= 3000', 'node2', 'k = 3001', 'node3', 'k > 3001');
CREATE TABLE a.even (k int CHECK (k > 0)) WITH (distribute_on = random);
INSERT INTO a.thirds SELECT generate_series(1, 3002);
ANALYZE a.thirds;
INSERT INTO a.even SELECT k FROM a.thirds WHERE k <= 3000;
SELECT t.equal(spread('a.even'), '{1000, 1000, 1000}');

-- An index that nodes cannot compute still refuses the rows that it fails on, or a dump could not be restored.
SELECT placed('computed', 'id int, n int', 'distribute_on = id'), t.both('INSERT INTO computed SELECT id, shop FROM stage'),
       same_error('CREATE INDEX ON computed (public.own(1 / n))', '22012'), t.both('CREATE INDEX ON computed (public.own(1 / (n + 1)))');
ANALYZE a.computed;
SELECT same_error(statement, '22012') FROM unnest(ARRAY[
    'UPDATE computed SET n = -1', 'UPDATE computed SET n = -1 FROM stage s WHERE s.id = computed.id',
    'INSERT INTO computed SELECT id, -1 FROM stage', loads('SELECT generate_series(1, 3000), -1', 'computed')]) AS statement;
SELECT drop_twins('computed');

-- An error that only a node can raise has the user's names.
CREATE TABLE a.long (k int, body text) WITH (distribute_on = k);
CREATE INDEX by_body ON a.long (body);
SELECT t.assert(said LIKE '54000 % for index "by_body" by_body % in relation "long".', said)
FROM outcome($$INSERT INTO long SELECT 1, string_agg(md5(i::text), '') FROM generate_series(1, 200) i$$, 'a') AS said;
DROP TABLE a.lone, a.thirds, a.even, a.long;

-- Criteria that compare with constants are tried once for each gap between them.
SELECT t.twin('ranged', 'k smallint, wide bigint, s text');
CALL aisle.partition_by('a.ranged', 'node1', 'k < -5 OR k IN (7, 9) OR k IS NULL', 'node2', 'k BETWEEN -5 AND 2000 AND k <> 7 AND 9 <> k',
                        'node3', 'k > 1999 AND k <> 3000 AND k < 5000000000');
SELECT t.both(loads($$SELECT nullif(i, 50), i::bigint * i * i * i, repeat('x', abs(i) % 40) FROM generate_series(-1000, 1999) i
                      UNION ALL VALUES (-32768, -32769, NULL), (32767, NULL, '')$$, 'ranged')),
       t.equal(spread('a.ranged'), '{999, 2002, 1}'), agree('ranged'),
       t.assert(outcome(loads('SELECT generate_series(0, 2500), 0, 0', 'ranged'), 'a') LIKE '23514 % fits two nodes%(2000)%'),
       t.assert(outcome(loads('SELECT generate_series(2001, 4500), 0, 0', 'ranged'), 'a') LIKE '23514 % fits no node%(3000)%');

SELECT drop_twins('two, ranged, fact, stage, apart, shop, here, keyed, homes');
