-- The engine does some work ahead of need.  An error in that work is raised only if PostgreSQL would meet it.
SET client_min_messages = warning;
SELECT t.twin('shop', 'k int, open bool'), t.twin('nothing', 'k int'), t.twin('sale', 'k int, n int, d int, s text');
SELECT t.twin('long', 'i int, d int'), t.twin('amount', 'k numeric, v int, f float8');
SELECT t.both($$INSERT INTO shop VALUES (1, true), (2, true), (3, false), (4, true), (NULL, true);
                INSERT INTO sale VALUES (1, 10, 2, '1'), (1, 20, 5, '2'), (2, NULL, 1, NULL), (3, 2000000000, 0, 'x'), (3, 1, 1, '1');
                INSERT INTO amount VALUES (1.0, 1, 1e200), (1.00, 2, -1e200), (1.0, 4, 1), (2, 8, 2);
                INSERT INTO long SELECT i, (i <> 2500)::int FROM generate_series(1, 3000) i$$);

CREATE FUNCTION pg_temp.answers(VARIADIC queries text[]) RETURNS void LANGUAGE plpgsql
AS 'BEGIN PERFORM t.assert(t.same(query) >= 0, query) FROM unnest(queries) query; END';
CREATE FUNCTION pg_temp.fails(VARIADIC queries text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.equal((t.answer(query, 'a', 'required')).error, (t.answer(query, 'h', 'off')).error, query),
            t.equal(t.same(query), -1::bigint, query)
    FROM unnest(queries) query;
END $$;

-- Subqueries with no outer column.
SELECT pg_temp.answers(format('SELECT * FROM nothing WHERE k = (%s)', subquery),
                       format('SELECT * FROM shop WHERE k > 9 AND k = (%s)', subquery),
                       format('SELECT sum(k + (%s)) FROM shop WHERE k %% 7 = 6', subquery),
                       format('SELECT k, (%s) FROM shop WHERE k > 9 ORDER BY 2', subquery),
                       format('SELECT * FROM nothing WHERE k = (SELECT max(k) FROM shop WHERE k < (%s))', subquery)),
       pg_temp.fails(format('SELECT * FROM shop WHERE k > 3 AND k = (%s)', subquery),
                     format('SELECT sum(k + (%s)) FROM shop', subquery),
                     format('SELECT * FROM shop WHERE k = (SELECT max(k) FROM shop WHERE k < (%s))', subquery))
FROM unnest(ARRAY['SELECT max(n / d) FROM sale', 'SELECT n FROM sale', 'SELECT max(n * 2) FROM sale',
                  'SELECT min(s::int) FROM sale', 'SELECT 1 / min(d) FROM sale']) subquery;
SELECT pg_temp.answers(
    'SELECT sum(CASE WHEN k > 9 THEN (SELECT max(n * 2) FROM sale) ELSE k END) FROM shop',
    'SELECT sum(CASE WHEN k > 9 THEN (SELECT n FROM sale) ELSE k END) FROM shop',
    'WITH w AS (SELECT n / d x FROM sale) SELECT * FROM nothing WHERE k BETWEEN (SELECT min(x) FROM w) AND (SELECT max(x) FROM w)');
SELECT pg_temp.fails('WITH w AS (SELECT n / d x FROM sale) SELECT * FROM w JOIN w o USING (x)');

-- Constants in subqueries that are sure not to run.
SELECT t.equal(t.same(query, 'on'), rows, query) FROM (VALUES
    ('SELECT sum(CASE WHEN false THEN (SELECT max(n + 1 / 0) FROM sale) ELSE k END) FROM shop', 1::bigint),
    ('SELECT * FROM shop WHERE true OR k IN (SELECT 1 / 0 FROM sale)', 5),
    ('SELECT k FROM (SELECT k, (SELECT n FROM sale WHERE n = 1 / 0) FROM shop) s ORDER BY k', 5),
    ('SELECT sum(CASE WHEN k > 9 THEN (SELECT max(n + 1 / 0) FROM sale) END) FROM shop', -1)) cases (query, rows);

-- Correlated aggregates, which fail on the rows of shop 3.
SELECT pg_temp.answers(format('SELECT * FROM shop o WHERE open AND 0 < (%s)', subquery),
                       format('SELECT sum(CASE WHEN open THEN (%s) END) FROM shop o', subquery),
                       format('SELECT * FROM shop o, LATERAL (%s) x WHERE open', subquery)),
       pg_temp.fails(format('SELECT * FROM shop o WHERE 0 < (%s)', subquery),
                     format('SELECT * FROM shop o, LATERAL (%s) x', subquery))
FROM unnest(ARRAY['SELECT sum(n * 2) FROM sale WHERE k = o.k', 'SELECT avg(n / d) FROM sale WHERE k = o.k',
                  'SELECT count(s::int) + max(n) FROM sale WHERE k = o.k', 'SELECT count(*) FROM sale WHERE k = o.k AND n / d > 4',
                  'SELECT regr_count(n, 1 / d) FILTER (WHERE n > 5) FROM sale WHERE k = o.k',
                  'SELECT length(string_agg((n / d)::text, s ORDER BY n)) FROM sale WHERE k = o.k',
                  'SELECT sum(DISTINCT n * 2) FROM sale WHERE k BETWEEN o.k AND o.k']) subquery;
SELECT pg_temp.answers('SELECT good FROM shop o, LATERAL (SELECT sum(n) good, sum(n / d) bad FROM sale WHERE k = o.k) x');
SELECT pg_temp.answers(
    'SELECT * FROM shop o, LATERAL (SELECT sum(n / d) q, max(n) m FROM sale WHERE k = o.k) x WHERE open AND m > 0 AND q > 9',
    'SELECT k, (SELECT count(*) FROM sale WHERE k = x.k) FROM (SELECT k, (SELECT sum(d + d) FROM sale WHERE k < o.k) s FROM shop o) x
     JOIN shop USING (k) WHERE s > 14');

-- Arguments that a window function never fetches.
SELECT pg_temp.answers(format('SELECT i, %s OVER (ORDER BY i) FROM long WHERE i BETWEEN 2490 AND 2500', call)),
       pg_temp.fails(format('SELECT i, %s OVER (ORDER BY i DESC) FROM long WHERE i BETWEEN 2490 AND 2500', call))
FROM unnest(ARRAY['lag(i / d)', 'lag(2147481148 + i, 2)', 'lag(coalesce(i / d, 7), 1, -1)', 'first_value(i / d)',
                  'nth_value(i / d, 1)', 'lead((i / d)::text COLLATE "C", -1)']) call;

-- Rows past a limit, or past where a cursor stops.
SELECT pg_temp.answers(
    'SELECT * FROM long WHERE i / d > 0 LIMIT 3', 'SELECT * FROM long WHERE i / d > 0 LIMIT 2499',
    'SELECT * FROM long WHERE i / d > 2490 OFFSET 4 LIMIT 5',
    'SELECT count(*) FROM (SELECT * FROM long WHERE i / d > 0 LIMIT 9) s',
    'SELECT sum(q) FROM (SELECT i / d q FROM long LIMIT 2499) s',
    'SELECT * FROM shop WHERE EXISTS (SELECT FROM long WHERE i / d > 2000)');
SELECT pg_temp.fails('SELECT * FROM long WHERE i / d > 0 LIMIT 2500', 'SELECT * FROM shop WHERE EXISTS (SELECT FROM long WHERE i / d > 2600)');
BEGIN;
DECLARE partial CURSOR FOR SELECT i FROM a.long WHERE i / d > 0;
MOVE 2498 IN partial;
FETCH partial \gset last_
FETCH PRIOR FROM partial \gset prior_
SELECT t.equal(ARRAY[:last_i, :prior_i], '{2499, 2498}'), t.fails('FETCH 2 FROM partial', '22012');
ROLLBACK;

-- The same past the first batch of a union or a join, and where only the executor is told to stop.
SELECT pg_temp.answers('SELECT i FROM long WHERE i / d > 0 UNION ALL SELECT k FROM shop LIMIT 2499',
                       'SELECT i, k::text FROM long LEFT JOIN shop ON k = i WHERE i / (d + coalesce(k, 0)) >= 0 LIMIT 2499');
SELECT pg_temp.fails('SELECT i FROM long WHERE i / d > 0 UNION ALL SELECT k FROM shop LIMIT 2500');
CREATE FUNCTION first_in_sql(least_i int) RETURNS int LANGUAGE sql AS 'SELECT i FROM a.long WHERE i / d >= least_i';
CREATE FUNCTION first_into(least_i int, OUT first int) LANGUAGE plpgsql
AS 'BEGIN SELECT i INTO first FROM a.long WHERE i / d >= least_i; END';
CREATE FUNCTION first_of_loop(least_i int, OUT first int) LANGUAGE plpgsql
AS 'BEGIN FOR first IN SELECT i FROM a.long WHERE i / d >= least_i LOOP EXIT; END LOOP; END';
SELECT t.equal(ARRAY[first_in_sql(2499), first_into(2499), first_of_loop(2490)], '{2499, 2499, 2490}'),
       t.fails('SELECT first_into(2500)', '22012');

-- What was written before a kept error stays, and a cancel is never kept.
BEGIN;
INSERT INTO a.nothing SELECT generate_series(1, 500);
SELECT t.equal(count(*), 0::bigint) FROM a.shop WHERE k > 9 AND k = (SELECT max(k / (k - 1)) FROM a.nothing);
COMMIT;
SELECT t.equal(count(*), 500::bigint) FROM a.nothing;
CREATE FUNCTION cancel(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
SELECT t.fails('SELECT * FROM a.shop WHERE k > 9 AND k = (SELECT max(cancel(k)) FROM a.shop)', '57014');
SELECT t.fails($$SELECT aisle.raise_again('junk')$$, '22023');

-- Conditions that tell equal keys apart, and floats whose squares overflow.
SELECT pg_temp.answers(
    'SELECT * FROM (SELECT k, sum(v) OVER (PARTITION BY k) FROM amount) s WHERE scale(k) = 1',
    'SELECT * FROM (SELECT k, sum(v) OVER (PARTITION BY k), count(*) OVER () FROM amount) s WHERE scale(k) = 1',
    'SELECT k, sum(v) FROM amount GROUP BY k HAVING scale(k) = 2',
    'SELECT avg(f) FROM amount WHERE v > 2');
SELECT pg_temp.fails('SELECT avg(f) FROM amount');

BEGIN;
SELECT t.both('DELETE FROM long WHERE i > 2900');
SELECT pg_stat_get_xact_tuples_returned('a.long'::regclass) AS read_before \gset
SELECT sum(d) FROM a.long;
SELECT t.equal(pg_stat_get_xact_tuples_returned('a.long'::regclass) - :read_before, 2900::bigint, 'seq_tup_read');
COMMIT;

-- NOT IN on rows, with a null in every place.
SELECT t.twin('triple', 'a int, b text, c int');
SELECT t.both($$INSERT INTO triple SELECT * FROM unnest('{1, 2, NULL}'::int[]) a, unnest('{x, y, NULL}'::text[]) b, unnest('{1, 2, NULL}'::int[]) c$$);
SELECT pg_temp.answers(format('SELECT * FROM triple WHERE (a, b) NOT IN (SELECT a, b FROM triple WHERE %s)', chosen),
                       format('SELECT * FROM triple ORDER BY (a, b, c) IN (SELECT * FROM triple WHERE %s)', chosen),
                       format('SELECT (a, b, c) IN (SELECT * FROM triple WHERE %s), sum(a) FROM triple GROUP BY 1', chosen),
                       format('SELECT * FROM triple WHERE (a, 1) <> ALL (SELECT a, c FROM triple WHERE %s)', chosen),
                       format('SELECT * FROM triple WHERE (a, c) < ALL (SELECT a + 1, c FROM triple WHERE %s)', chosen))
FROM unnest(ARRAY['false', 'true', 'a = 1 AND b = ''x'' AND c = 1', 'a = 1 AND b IS NULL', 'a IS NULL AND b = ''y'' AND c = 2']) chosen;

-- The files of a subquery that failed, and of one that did not, last until the query ends.
SET aisle.spill_after = 1;
SELECT pg_temp.answers('WITH w AS (TABLE long) SELECT * FROM shop WHERE k < (SELECT count(DISTINCT i) FROM w)
                        AND (k < 9 OR k = (SELECT max(1 / n) FROM (SELECT sum(d) n FROM w GROUP BY i) s))');
