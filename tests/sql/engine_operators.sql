-- Joins, groups and sorts on tables large enough for threads.

CREATE COLLATION case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TYPE grade AS ENUM ('c', 'b', 'a');
SET aisle.threads = 4;

SELECT t.twin(name, 'id int, k int, sparse int8, word text, f float8, n numeric, span interval, blind text COLLATE case_blind,
                     icu text COLLATE "en-x-icu", grade grade, day date')
FROM unnest('{large, small, empty}'::text[]) name;
CREATE FUNCTION add_rows(name text, first int, last int, keys int) RETURNS bigint LANGUAGE sql RETURN t.both(format($$
    INSERT INTO %I
    SELECT i, k, hashint4(k)::int8 * 4294967291, 'w' || k, CASE k WHEN 1 THEN 'NaN' WHEN 0 THEN '-0' ELSE k / 8::float8 END,
           round(k / 2.0, 1 + i %% 3), CASE i %% 2 WHEN 0 THEN k * interval '1 day' ELSE k * interval '24 hours' END,
           chr(65 + i %% 2 * 32) || k, chr(65 + i %% 2 * 32 + i %% 7) || i %% 500, (enum_range(NULL::grade))[i %% 4], date '2030-01-01' + k
    FROM generate_series(%s, %s) i, LATERAL (SELECT nullif(i * 7 %% %s, 5)) key (k)
$$, name, first, last, keys));
SELECT add_rows('large', 1, 12000, 9000), add_rows('large', 12001, 24000, 9000), add_rows('large', 24001, 36000, 9000),
       add_rows('large', 36001, 36020, 9000), add_rows('small', 1, 300, 200), add_rows('small', 3000, 3002, 30011);
ANALYZE;

-- Each kind of join builds the smaller side, so both orders cover both build sides.
SELECT t.equal(t.same(format('SELECT count(*), count(p.id), count(q.id), sum(p.id::int8 * q.id), min(p.word), max(q.word) FROM %s ON %s',
                             tables, condition)), 1::bigint)
FROM unnest('{large p JOIN small q, large p LEFT JOIN small q, small p LEFT JOIN large q, large p FULL JOIN small q}'::text[]) tables,
     unnest(ARRAY['p.k = q.k', 'p.k = q.id', 'p.sparse = q.sparse', 'p.word = q.word', 'p.f = q.f', 'p.n = q.n', 'p.k = q.n',
                  'p.k::int8 = q.k::int2', 'p.span = q.span', 'p.blind = q.blind', 'p.k = q.k AND p.id % 3 < q.id % 3',
                  'p.k = q.k AND p.grade = q.grade', 'p.sparse = q.sparse AND p.word = q.word', 'p.day = q.day::timestamp::date']) condition;
SELECT t.assert(t.same(query) > 0, query) FROM unnest(ARRAY[
    'SELECT count(*), sum(p.id), sum(q.id) FROM large p FULL JOIN large q ON p.id = q.id + 30000',
    'SELECT count(*), sum(p.id) FROM large p JOIN small q ON p.id = q.id',
    'SELECT count(*), sum(p.id) FROM small p JOIN small q ON p.k < q.k LEFT JOIN empty r ON r.k = q.k',
    'SELECT count(*), sum(p.id) FROM small p JOIN small q ON p.day = q.day::timestamp',
    'SELECT * FROM empty p FULL JOIN small q USING (k)',
    'SELECT k, count(*) FROM small p FULL JOIN (SELECT k + 150 AS k FROM small) q USING (k) FULL JOIN small r USING (k) GROUP BY k',
    'SELECT p.id, q.one, q.filled FROM small p LEFT JOIN (SELECT id, 1 AS one, coalesce(k, 0) AS filled FROM large WHERE id < 99) q USING (id)',
    'SELECT p.id, q.* FROM small p LEFT JOIN (SELECT id, count(k), count(*) FROM large GROUP BY id) q USING (id)',
    'SELECT p.id, q.* FROM small p LEFT JOIN (SELECT count(*) FROM empty) q ON true',
    'SELECT p.id, q.share FROM small p LEFT JOIN (SELECT id, 10 / (id - 2000) AS share FROM large) q USING (id)',
    'SELECT p.id FROM small p LEFT JOIN large q ON q.id = p.id * 200 WHERE q.id IS NULL',
    'SELECT count(*) FROM small p JOIN small q ON p.k = q.k JOIN small r ON r.k = q.k AND r.id = p.id JOIN large s ON s.id = r.id',
    'SELECT count(*) FROM (SELECT id FROM large ORDER BY id DESC LIMIT 35900) p JOIN small q USING (id)']) query;
SELECT t.equal(t.same('SELECT count(*) FROM small t0' || string_agg(format(' JOIN small t%s USING (id)', i), '')), 1::bigint)
FROM generate_series(1, 70) i;

SELECT t.assert(t.same(format('SELECT count(*), sum(c), sum(c * s), max(w) FROM (SELECT count(*) c, sum(id) s, min(word) w FROM large GROUP BY %s) g', keys)) = 1)
FROM unnest(ARRAY['id', 'k', 'sparse', 'word', 'f', 'n', 'span', 'blind', 'grade', 'grade, icu', 'word, icu, sparse', 'n * 1e20, k']) keys;
SELECT t.assert(t.same(query) > 0, query) FROM unnest(ARRAY[
    'SELECT grade, count(DISTINCT k), count(DISTINCT word), sum(DISTINCT sparse), avg(DISTINCT k), count(DISTINCT blind), count(*) FROM large GROUP BY 1',
    'SELECT grade, sum(n), avg(n), sum(sparse), sum(sparse * n * 1e15), max(f), sum(span), max(icu), var_samp(k), bit_or(k) FROM large GROUP BY 1',
    'SELECT k, array_agg(k), string_agg(word, '',''), jsonb_agg(day) FILTER (WHERE id > 9000) FROM large WHERE k < 50 GROUP BY k',
    'SELECT count(*), count(k), sum(k), min(day), max(sparse), sum(n) FROM large',
    'SELECT count(*), sum(k), min(k), max(k) FROM large WHERE id > 11000',
    'SELECT word FROM large GROUP BY word HAVING count(*) > 4 AND word > ''w1''',
    'SELECT DISTINCT grade, k % 10 FROM large',
    'SELECT array_agg(id) FROM (SELECT id FROM large WHERE k < 9 ORDER BY word DESC, id) s']) query;

SELECT t.assert(t.same_order(format('SELECT id FROM large %s ORDER BY %s, id %s', rows, keys, cut)) > 0)
FROM unnest(ARRAY['id DESC', 'k NULLS FIRST', 'k DESC NULLS LAST', 'sparse DESC', 'word', 'f DESC', 'n', 'n * 1e20 DESC', 'span DESC',
                  'blind', 'icu DESC', 'icu COLLATE "C"', 'grade NULLS FIRST, k', 'k % 3, icu', 'word USING ~>~']) keys,
     (VALUES ('WHERE id % 20 = 0', ''), ('', 'LIMIT 7'), ('', 'LIMIT 900 OFFSET 800')) variant (rows, cut);
SELECT t.equal(t.same('SELECT k FROM large ORDER BY k FETCH FIRST 2 ROWS WITH TIES', engine => 'on'), 4::bigint);

-- A plain scan gives rows in the order that they were stored, on any number of threads.
SELECT t.equal(count(*), 36020::bigint) FROM (SELECT id, row_number() OVER () AS n FROM a.large) s WHERE id = n;
