-- Every operator that spills gives the heap twin's answer, and shows in EXPLAIN that it spilled.

CREATE FUNCTION spillers(query text) RETURNS text LANGUAGE plpgsql
SET search_path = a, public SET aisle.engine = required AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT string_agg(DISTINCT node->>'Operator', ', ')
            FROM jsonb_path_query(plan, 'strict $.** ? (@.Spilled > 0)') node);
END $$;

CREATE FUNCTION spills(operator text, query text, ordered boolean DEFAULT false) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.assert(t.compare(query, 'required', ordered) > 0, 'rows from ' || query);
    PERFORM t.assert(spillers(query) ~ operator, operator || ' spills in ' || query);
END $$;

-- Half of the rows have one value of `hot`.
SELECT t.twin('big', 'id int, k int, hot int, wide numeric(30, 2), word text, phrase text COLLATE "C", f float8');
SELECT t.both(format($$
    INSERT INTO big
    SELECT i, nullif(i * 7919 %% 9001, 5), CASE WHEN i %% 2 = 0 THEN 7 WHEN i %% 11 > 0 THEN i END, i %% 5003 * 1.25,
           nullif('w' || i %% 37, 'w3'), CASE WHEN i %% 13 > 0 THEN repeat(chr(65 + i %% 50), i %% 40) || i %% 4001 END, i %% 97 / 4.0
    FROM generate_series(%s, %s) i$$, part * 6000 + 1, part * 6000 + 6000))
FROM generate_series(0, 3) part;
SELECT t.twin('other', 'id int, k int, hot int, name text COLLATE "C"');
SELECT t.both($$
    INSERT INTO other
    SELECT i, nullif(i * 31 % 12007, 62), CASE WHEN i % 3000 = 0 THEN 7 WHEN i % 7 > 0 THEN i * 3 END, 'name ' || i % 5000
    FROM generate_series(1, 12000) i$$);
SELECT t.twin('skewed', 'id int, hot int');
SELECT t.both('INSERT INTO skewed SELECT i, CASE WHEN i % 3 > 0 THEN 7 WHEN i % 2 > 0 THEN i END FROM generate_series(1, 3000) i');
SELECT t.twin('tag', 'id int, label text');
SELECT t.both($$INSERT INTO tag SELECT i, 'label number ' || i % 20 || ' of twenty' FROM generate_series(0, 96) i$$);
ANALYZE;

SET jit = off;
SET aisle.threads = 3;
SELECT t.equal(spillers('SELECT b.k, count(*) FROM big b JOIN other o USING (id) GROUP BY 1 ORDER BY 2'), NULL, 'nothing spills unasked');
SET aisle.spill_after = '24kB';

-- Keys that only PostgreSQL can compare.  1.0 and 1.00 are equal in an array, though their bytes differ.
SELECT t.twin('listed', 'id int, pair numeric[], doc jsonb');
SELECT t.both($$INSERT INTO listed SELECT i, CASE WHEN i % 50 > 0 THEN ARRAY[round(i % 3001, i % 2)] END, jsonb_build_object('n', i % 2200)
                FROM generate_series(1, 7000) i$$);
SELECT spills(operator, query) FROM (VALUES
    ('Aggregate', 'SELECT min(id), count(*) FROM listed GROUP BY pair'),
    ('Aggregate', 'SELECT min(id), sum(id) FROM listed GROUP BY doc, pair, id % 2'),
    ('Aggregate', 'SELECT count(DISTINCT pair), count(DISTINCT doc), sum(id) FROM listed'),
    ('Aggregate', $$SELECT doc, string_agg(id::text, ' ') FROM (SELECT * FROM listed ORDER BY id OFFSET 0) s GROUP BY doc$$),
    ('Window', 'SELECT id, sum(id) OVER (PARTITION BY pair ORDER BY id) FROM listed'),
    ('Join', 'SELECT a.id, b.id FROM listed a FULL JOIN listed b ON a.pair = b.pair AND a.id < b.id')) v (operator, query);
SELECT t.equal(count(DISTINCT pair), 3001::bigint), t.assert(array_agg(id) = ARRAY(SELECT generate_series(1, 7000)), 'rows keep their order')
FROM (SELECT * FROM a.listed ORDER BY id OFFSET 0) s;

-- Sums and extremes of long numbers grow as spilled groups are merged.
SELECT t.twin('long', 'id int, n numeric');
SELECT t.both($$INSERT INTO long SELECT i, repeat('9', 60 + i % 7 * 10)::numeric FROM generate_series(1, 9000) i$$);
SELECT spills('Aggregate', 'SELECT id % 1500, max(n), sum(n), min(-n), count(*) FROM long GROUP BY 1');

-- Groups: every kind of key and state, DISTINCT, and states that the host holds.
SELECT spills('Aggregate', query) FROM unnest(ARRAY[
    'SELECT k, count(*), sum(id), sum(wide), min(phrase), max(phrase), max(f), sum(f), count(word) FROM big GROUP BY k',
    'SELECT phrase, word, count(*) FROM big GROUP BY 1, 2',
    'SELECT wide * 1e15, min(id) FROM big GROUP BY 1',
    'SELECT DISTINCT hot, word FROM big',
    'SELECT count(DISTINCT phrase), count(DISTINCT k), sum(DISTINCT wide) FROM big',
    'SELECT word, count(DISTINCT hot), count(*) FROM big GROUP BY 1',
    'SELECT label, k, count(*) FROM big JOIN tag ON tag.id = big.id % 97 GROUP BY 1, 2',
    'SELECT k, bit_xor(id), length(string_agg(phrase, '','')), count(DISTINCT word), sum(id) FROM big GROUP BY k',
    'SELECT label, phrase, bit_xor(k) FROM big JOIN tag ON tag.id = big.id % 97 GROUP BY 1, 2',
    'SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM big, tag WHERE tag.id < 14 GROUP BY big.id, tag.id) g']) query;

-- Joins of every kind, on spread keys, on one heavy key, on strings, and with no key at all.
SELECT spills('Join', format('SELECT count(*), count(b.id), count(o.id), sum(b.id::int8 * o.id), max(b.phrase), min(o.name) FROM big b %s JOIN other o ON %s', kind, condition))
FROM unnest(ARRAY['INNER', 'LEFT', 'RIGHT', 'FULL']) kind,
     unnest(ARRAY['b.k = o.k', 'b.hot = o.hot AND b.id % 5 <> o.id % 7', '''name '' || b.k = o.name AND b.id % 2 = o.id % 2']) condition;
SELECT spills('Join', format('SELECT count(*), count(p.id), count(q.id), sum(p.id), sum(q.id) FROM skewed p %s JOIN skewed q ON p.hot = q.hot AND p.id = q.id / 2 + (p.id - p.id)', kind))
FROM unnest(ARRAY['LEFT', 'FULL']) kind;
SELECT spills('Join', format('SELECT %s.id FROM %s WHERE %s EXISTS (SELECT FROM %s WHERE %s)', left(outer_side, 1), outer_side || ' ' || left(outer_side, 1), negation, inner_side || ' ' || left(inner_side, 1), condition))
FROM (VALUES ('big', 'other'), ('other', 'big')) sides (outer_side, inner_side), unnest(ARRAY['', 'NOT']) negation,
     unnest(ARRAY['b.k = o.k', 'b.hot = o.hot AND b.id < o.id']) condition;
SELECT spills('Join', format(query, '(SELECT * FROM skewed WHERE id % 2 = 0)')) FROM unnest(ARRAY[
    'SELECT count(*), sum(p.id - q.hot) FROM %s p, %1$s q',
    'SELECT p.id, q.id FROM %s p LEFT JOIN %1$s q ON p.id > q.id * 2 + 2000 AND p.id < q.id * 2 + 2010',
    'SELECT p.id FROM %s p WHERE EXISTS (SELECT FROM %1$s q WHERE q.id + p.id > 5000)',
    'SELECT p.id FROM %s p WHERE NOT EXISTS (SELECT FROM %1$s q WHERE q.id + p.id > 5000)']) query;
SELECT spills('Join', 'SELECT label, o.name, b.word, b.wide FROM big b JOIN tag ON tag.id = b.id % 97 JOIN other o ON o.k = b.k JOIN other p ON p.id = o.hot');
SELECT t.equal(t.same('SELECT 1 FROM big b JOIN other o USING (k) WHERE b.id <> o.id LIMIT 5000'), 5000::bigint);

-- Sorts, in the engine's orders and the host's.
SELECT spills('Sort|Top-N', 'SELECT id, phrase, wide FROM big ORDER BY ' || keys, true) FROM unnest(ARRAY[
    'k DESC, id', 'phrase NULLS FIRST, id DESC', 'word COLLATE "und-x-icu" DESC NULLS LAST, wide * 1e18, f, id',
    'hot, id LIMIT 9000 OFFSET 500', 'phrase DESC, id LIMIT 700']) keys;

-- A WITH query that is read twice, and set operations.
SELECT spills('With', 'WITH w AS MATERIALIZED (SELECT id, k, phrase FROM big) SELECT count(*), max(p.phrase) FROM w p JOIN w q ON p.id = q.k');
SELECT spills('Aggregate', 'SELECT k, word FROM big EXCEPT SELECT k, ''w4'' FROM other');

-- An input that PostgreSQL supplies.
SELECT spills('PostgreSQL Scan', 'SELECT b.id, b.phrase, b.wide, label FROM h.big b JOIN tag ON tag.id = b.k');

-- Values far larger than a block.
SELECT t.twin('essay', 'id int, body text COLLATE "C"');
SELECT t.both($$INSERT INTO essay SELECT i, repeat(md5((i % 30)::text), 5000) FROM generate_series(1, 40) i$$);
SET aisle.batch_rows = 7;
SELECT spills('Aggregate', 'SELECT md5(body), md5(max(body)), count(*) FROM essay GROUP BY body');
SELECT spills('Sort', 'SELECT id FROM essay ORDER BY body, id', true);
SELECT spills('Join', 'SELECT p.id, q.id FROM essay p JOIN essay q USING (body)');
RESET aisle.batch_rows;

-- The files are PostgreSQL's temporary files.
SET aisle.engine = required;
CREATE VIEW temporary_file AS SELECT * FROM pg_ls_tmpdir();
BEGIN;
DECLARE sorted CURSOR FOR SELECT id FROM a.big ORDER BY phrase;
SAVEPOINT first_fetch;
FETCH sorted;
ROLLBACK TO first_fetch;
SELECT t.equal(count(*), 1::bigint, 'an open cursor keeps its file') FROM temporary_file;
MOVE ALL IN sorted;
COMMIT;
SET temp_file_limit = '100kB';
SELECT t.fails('SELECT id FROM a.big ORDER BY phrase', 'exceeds "?temp_file_limit');
RESET temp_file_limit;
SELECT t.fails('SELECT sum(1 / (n - 1)) FROM (SELECT count(*) AS n FROM a.big GROUP BY hot) g', '22012');
SELECT t.equal(count(*), 0::bigint, 'files left behind') FROM temporary_file;

SET allow_in_place_tablespaces = on;
CREATE TABLESPACE spill_space LOCATION '';
BEGIN;
SET LOCAL temp_tablespaces = spill_space;
DECLARE sorted CURSOR FOR SELECT id FROM a.big ORDER BY phrase;
FETCH sorted;
SELECT t.equal(count(*), 1::bigint) FROM pg_tablespace, pg_ls_tmpdir(oid) WHERE spcname = 'spill_space';
COMMIT;
DROP TABLESPACE spill_space;

-- Under a real limit, memory stays within it.  KEYS=20000000 makes a longer run.
RESET aisle.spill_after;
SET aisle.memory_limit = '16MB';
\set keys `echo "${KEYS:-1200000}"`
CREATE FUNCTION within_limit(query text, want bigint) RETURNS void LANGUAGE plpgsql SET search_path = a, public AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || query INTO plan;
    PERFORM t.equal((plan #>> '{0,Plan,Actual Rows}')::numeric, want::numeric, query);
    PERFORM t.assert(plan @? 'strict $.** ? (@.Spilled > 0)', 'a spill in ' || query);
    PERFORM t.assert((plan #>> '{0,Plan,Peak Memory}')::int <= 20 * 1024, format('%s kB for %s', plan #>> '{0,Plan,Peak Memory}', query));
END $$;
SET aisle.engine = on;
CREATE TABLE a.many USING aisle AS SELECT i * 1000003::int8 AS key, i % 1000 AS small FROM generate_series(1, :keys) i;
SET aisle.engine = required;
SELECT within_limit(query, :keys) FROM unnest(ARRAY[
    'SELECT key, count(*) FROM many GROUP BY key',
    'SELECT key, bit_xor(small) FROM many GROUP BY key',
    'SELECT key FROM many ORDER BY small, key DESC',
    'SELECT p.small, q.small FROM many p JOIN many q USING (key)']) query;
SELECT within_limit(query, 300000) FROM unnest(ARRAY[
    'SELECT count(*) FROM many WHERE key <= 300000 * 1000003::int8 GROUP BY ARRAY[key, small]',
    'SELECT p.small FROM many p JOIN many q ON ARRAY[p.key] = ARRAY[q.key] WHERE p.key <= 3e5 * 1000003 AND q.key <= 3e5 * 1000003']) query;
