-- Correlated subqueries as reports write them: in an outer join's ON, as the latest row before a day, and on rows.
SET client_min_messages = warning;
SELECT t.twin('sale', 'id int, shop int, day date, qty int, price numeric(9, 2), state text, doc jsonb');
SELECT t.twin('shop', 'id int, name text, boss int'), t.twin('rate', 'low int, day date, rate numeric');
SELECT t.both($$
    INSERT INTO sale SELECT i, nullif(i % 11, 0), date '2030-01-01' + nullif(i % 90, 7), i % 7, i * 1.37, 's' || i % 3,
                            jsonb_build_object('k', i % 4) FROM generate_series(1, 120) i;
    INSERT INTO sale SELECT * FROM sale WHERE id = 30;
    INSERT INTO shop SELECT i, 'n' || i, nullif(i / 2, 0) FROM generate_series(1, 13) i;
    INSERT INTO rate SELECT i * 2, date '2030-01-09' + i * 20, i / 10.0 FROM generate_series(0, 3) i$$);

CREATE FUNCTION pg_temp.check(VARIADIC queries text[]) RETURNS void LANGUAGE plpgsql
AS 'BEGIN PERFORM t.assert(t.same(query) > 0, query) FROM unnest(queries) query; END';

SELECT pg_temp.check(format('SELECT * FROM shop c %s JOIN sale o ON o.shop = c.id AND %s', kind, condition))
FROM unnest('{LEFT, RIGHT, FULL}'::text[]) kind, unnest(ARRAY[
    'o.day = (SELECT max(day) FROM sale WHERE shop = c.id)', 'o.day = (SELECT max(day) FROM sale WHERE shop = o.shop)',
    'NOT EXISTS (SELECT FROM rate WHERE low = o.qty)', 'c.boss NOT IN (SELECT low FROM rate WHERE low < c.id)',
    '(SELECT count(*) FROM rate WHERE day < o.day) = 0 AND (SELECT count(*) FROM shop WHERE boss = c.id) > 1']) condition;
SELECT t.equal(t.same('SELECT * FROM shop c LEFT JOIN sale o ON EXISTS (SELECT FROM rate WHERE low = o.qty + c.id)', 'on') > 0, true);

SELECT pg_temp.check(format('SELECT * FROM sale o LEFT JOIN LATERAL (%s LIMIT 2) x ON true WHERE qty < 5', latest),
                     format('SELECT * FROM shop c, sale o, LATERAL (%s LIMIT 1) x (v) WHERE c.id = o.shop AND v > 0', latest),
                     format('SELECT id, (%s LIMIT 1) FROM sale o', latest),
                     format('SELECT shop, sum(price * (%s LIMIT 1)) FROM sale o GROUP BY shop', latest),
                     format('SELECT id, (SELECT count(*) FROM (%s LIMIT 3) x) FROM sale o', latest))
FROM unnest(ARRAY['SELECT rate FROM rate WHERE day <= o.day ORDER BY day DESC',
                  'SELECT rate FROM rate ORDER BY abs(day - o.day), low',
                  'SELECT price FROM sale WHERE shop = o.shop AND day < o.day ORDER BY day DESC, id']) latest;
SELECT pg_temp.check('SELECT * FROM sale o LEFT JOIN LATERAL (SELECT low FROM rate WHERE low > o.qty ORDER BY 12 / coalesce(low, 0) LIMIT 1) x ON true');
SELECT t.equal(t.same('SELECT sum((SELECT rate FROM rate WHERE day <= o.day ORDER BY day LIMIT 2)) FROM sale o'), -1::bigint);
SELECT t.assert(t.same('SELECT * FROM sale o LEFT JOIN LATERAL (SELECT rate FROM rate WHERE day <= o.day ORDER BY day DESC LIMIT 1) x
                        ON rate > 0.1', 'on') > 0);

SELECT pg_temp.check(
    'SELECT id, (SELECT name FROM shop WHERE id = o.shop LIMIT 1) FROM sale o',
    'SELECT * FROM shop c, LATERAL (SELECT shop FROM sale WHERE shop = c.id LIMIT 2) x',
    'SELECT * FROM sale WHERE shop NOT IN (SELECT id FROM shop ORDER BY id LIMIT 5)',
    'SELECT shop IN (SELECT boss FROM shop ORDER BY id LIMIT 5), count(*) FROM sale GROUP BY 1',
    'SELECT * FROM sale WHERE (shop, qty) NOT IN (SELECT id, boss FROM shop ORDER BY id OFFSET 1)',
    'SELECT * FROM sale WHERE (shop, qty) = (SELECT id, boss FROM shop WHERE id = 2)',
    'SELECT (shop, qty) < (SELECT id, boss FROM shop WHERE id = o.qty), count(*) FROM sale o GROUP BY 1',
    'SELECT (shop, qty) <> (SELECT min(id), max(boss) FROM shop WHERE id > o.id), count(*) FROM sale o GROUP BY 1',
    $$SELECT * FROM sale o WHERE price > (SELECT avg(price) FROM sale WHERE date_trunc('month', day) = date_trunc('month', o.day))$$,
    $$SELECT * FROM sale o WHERE price > (SELECT avg(price) FROM sale WHERE to_char(day, 'YYYYMM') = to_char(o.day, 'YYYYMM'))$$,
    $$SELECT * FROM shop c WHERE id = 13 OR EXISTS (SELECT FROM sale WHERE shop = c.id AND doc ->> 'k' = '1' AND state ~ 's[12]'
                                                    AND price / nullif(qty, 0) > 30)$$);
SELECT t.equal(t.same('SELECT * FROM sale WHERE (shop, qty) = (SELECT id, boss FROM shop)'), -1::bigint);

-- A calendar between two subqueries and a hierarchy are fed to the engine, which does the join.
SELECT pg_temp.check(
    $$SELECT d::date, sum(qty) FROM generate_series((SELECT min(day) FROM sale), (SELECT max(day) FROM sale), '1 day') d
      LEFT JOIN sale ON day = d GROUP BY d$$,
    'SELECT v, count(*) FROM sale JOIN (VALUES ((SELECT max(low) FROM rate)), (1)) x (v) ON qty = v WHERE v > 0 GROUP BY v',
    'WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n * 2 FROM r WHERE n < 9) SELECT n, sum(price) FROM sale JOIN r ON n = shop GROUP BY n');
SELECT t.assert(t.same(query, 'on') > 0, query) FROM unnest(ARRAY[
    'WITH RECURSIVE r AS (SELECT id FROM shop WHERE id = 2 UNION SELECT s.id FROM shop s JOIN r ON boss = r.id)
     SELECT r.id, sum(price) FROM sale JOIN r ON r.id = shop WHERE r.id > 2 GROUP BY 1',
    'WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r WHERE n > (SELECT count(*) FROM sale) LIMIT 3',
    'WITH m AS (SELECT max(qty) q FROM sale) SELECT count(*) FROM sale JOIN generate_series(1, (SELECT q FROM m)) g ON g = qty']) query;

DROP ROLE IF EXISTS calendar_reader;
CREATE ROLE calendar_reader;
GRANT SELECT ON h.sale, a.sale TO calendar_reader;
SET ROLE calendar_reader;
SELECT t.equal(t.same(query, 'on'), -1::bigint, query) FROM unnest(ARRAY[
    'SELECT count(*) FROM sale, generate_series(1, (SELECT max(low) FROM rate)) LIMIT 0',
    'WITH RECURSIVE r AS (SELECT low FROM rate UNION SELECT low FROM r) SELECT count(*) FROM sale, r LIMIT 0']) query;
RESET ROLE;
DROP OWNED BY calendar_reader;
DROP ROLE calendar_reader;
