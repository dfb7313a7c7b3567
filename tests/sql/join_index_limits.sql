-- Queries and statements at the edge of what a join index can answer exactly.
SET search_path = a, public;
SELECT t.twin('shop', 'id int PRIMARY KEY, city text');
SELECT t.twin('sale', 'id int NOT NULL, shop int REFERENCES shop, kind int, qty int2, amount numeric(8, 2), weight float8');
SELECT t.both($$INSERT INTO shop SELECT i, 'c' || i % 3 FROM generate_series(1, 6) i$$);
SELECT t.both($$INSERT INTO sale SELECT i, i % 5 + 1, nullif(i % 4, 3), nullif(i % 7, 0), CASE i WHEN 2 THEN 'NaN' ELSE i / 4.0 END, i / 8.0
                FROM generate_series(1, 60) i$$);
SELECT t.index('sums', 'SELECT city, kind, sum(qty) AS qty, sum(amount) AS amount, avg(weight), max(amount)
                        FROM sale JOIN shop ON shop = shop.id GROUP BY 1, 2');

-- Aggregates that are made from those of their operands, and the count of a column that is never null.
SELECT t.through('sums', format('SELECT city, %s FROM sale JOIN shop ON shop = shop.id GROUP BY ROLLUP (1)', value))
FROM unnest(ARRAY['sum(CASE WHEN kind = 1 THEN amount ELSE 0 END)', 'sum(CASE kind WHEN 2 THEN amount WHEN 0 THEN 0.000 END)',
                  'sum(CASE WHEN kind > 0 THEN qty ELSE 1 END) FILTER (WHERE kind < 2)', 'avg(CASE WHEN kind = 1 THEN qty END)',
                  'count(CASE WHEN kind IS NULL THEN amount END)', 'max(CASE WHEN kind = 9 THEN amount ELSE kind END)',
                  'sum(CASE WHEN kind = 0 THEN weight ELSE 0 END)', 'count(sale.id) FILTER (WHERE kind = 1)']) AS value;
SELECT t.through('sums', 'SELECT avg(weight) FILTER (WHERE kind = 1), avg(CASE WHEN kind = 2 THEN weight END) FROM sale');
SELECT t.through('sums', format('SELECT city, kind, %s FROM sale JOIN shop ON shop = shop.id GROUP BY 1, 2', value))
FROM unnest(ARRAY['avg(qty::bigint)', 'sum(qty::numeric)', 'sum(coalesce(qty, 0))', 'sum(coalesce(amount, 0))', 'sum(amount * 1.10)',
                  'sum(kind * amount)', 'sum(qty * 0.5)']) AS value;
SELECT t.passed_over('cannot be made', $$SELECT sum(amount * 'Infinity'), sum(coalesce(amount, 0.000)) FROM sale$$);
SELECT t.passed_over('cannot be made', 'SELECT sum(CASE WHEN qty > 1 THEN amount ELSE 0 END) FROM sale');
SELECT t.passed_over('cannot be made', 'SELECT count(shop) FROM sale');

-- Groups serve where it does not matter how often a row occurs.
SELECT t.equal(t.through('sums', 'SELECT id FROM shop WHERE id IN (SELECT kind FROM sale)'), 2);
SELECT t.equal(t.through('sums', 'SELECT id FROM shop s WHERE NOT EXISTS (SELECT FROM sale WHERE kind >= s.id)'), 4);

-- O3: a role that may read the index learns nothing of its stored rows.
CREATE ROLE join_index_guest;
GRANT SELECT ON sums TO join_index_guest;
ANALYZE sums;
SET ROLE join_index_guest;
SELECT t.equal(count(*), 12) FROM sums;
SELECT t.equal(count(*), 0) FROM (SELECT FROM pg_stats WHERE tablename = 'sums' UNION ALL SELECT FROM aisle.zone_maps) seen;
RESET ROLE;
DROP OWNED BY join_index_guest;
DROP ROLE join_index_guest;

-- A left join is an inner one only while every row has its match.
\set left 'SELECT city, count(*), sum(qty) FROM sale LEFT JOIN shop ON shop = shop.id'
SELECT t.both('INSERT INTO sale VALUES (61, 6)'), t.through_fold('sums', :'left' || ' GROUP BY 1');
SELECT t.passed_over('does not match', :'left' || $$ AND city = 'c1' GROUP BY 1$$);
SELECT t.both('INSERT INTO sale VALUES (62, NULL)'), t.passed_over('lacks a pending row', :'left' || ' GROUP BY 1');
CALL aisle.fold();
SELECT t.passed_over('does not match', :'left' || ' GROUP BY 1');
DROP MATERIALIZED VIEW sums;

SELECT t.index('spans', $$SELECT kind, avg(qty * interval '1 mon 1 hour') FROM sale GROUP BY 1$$);
SELECT t.through('spans', $$SELECT kind, avg(qty * interval '1 mon 1 hour') FROM sale GROUP BY 1$$);
DROP MATERIALIZED VIEW spans;

-- A condition never meets a row that has gone.
SELECT t.index('late', 'SELECT id, kind FROM sale WHERE id > 50');
SELECT t.both('DELETE FROM sale WHERE kind = 0'), t.through('late', 'SELECT id FROM sale WHERE id > 50 AND 2 / kind > 1');

-- A condition with no column does not multiply as one table after another takes an index.
SELECT t.index('ids', 'SELECT id FROM shop WHERE id < 2');
SELECT t.through('ids', format('SELECT count(*) FROM %s WHERE %s AND (SELECT max(qty) FROM sale) > 0',
                               string_agg('shop s' || i, ', '), string_agg(format('s%s.id < 2', i), ' AND ')))
FROM generate_series(1, 12) i;

-- Bounds on whole days that are not known until the statement runs.
SELECT t.twin('visit', 'at timestamp'), t.index('daily', 'SELECT at::date, count(*) FROM visit GROUP BY 1');
SELECT t.both($$INSERT INTO visit SELECT timestamp '2000-01-01' + i * interval '5 hours' FROM generate_series(1, 20) i$$);
SELECT t.through('daily', $$SELECT count(*) FROM visit WHERE at >= (SELECT date '2000-01-01' + min(id) FROM shop) AND at < current_date$$);
SET plan_cache_mode = force_generic_plan;
PREPARE since (timestamp) AS SELECT count(*) FROM visit WHERE at >= $1;
EXECUTE since('2000-01-03') \gset
SELECT t.equal((:count, join_indexes), (11, '{daily}'::text[])) FROM aisle.last_query;
EXECUTE since('2000-01-03 03:00') \gset
SELECT t.equal((:count, join_indexes), (10, '{}'::text[])) FROM aisle.last_query;

-- By name it is never behind, though the planner inlines a call that it alone can fold, or wants a whole row.
CREATE FUNCTION public.visits(wanted bool) RETURNS SETOF daily LANGUAGE sql STABLE AS 'SELECT * FROM daily WHERE wanted';
SELECT t.both('DELETE FROM visit');
SELECT t.equal(count(*), 0) FROM (SELECT true AS wanted) given, LATERAL (SELECT * FROM visits(wanted OR random() > 2)) seen;
SELECT t.both($$INSERT INTO visit VALUES ('2000-01-01')$$);
WITH same AS (UPDATE visit SET at = visit.at FROM daily, visits(true) v RETURNING daily, v)
SELECT t.equal(concat(daily, v), '(2000-01-01,1)(2000-01-01,1)') FROM same;

-- Keys that the client's encoding cannot hold.
SELECT t.twin('note', 'id int, body jsonb'), t.both('INSERT INTO note SELECT i, to_jsonb(chr(20000 + i)) FROM generate_series(1, 3) i');
SELECT t.index('notes', 'SELECT * FROM note WHERE id > 0'), t.both('DELETE FROM note WHERE id = 1');
SET client_encoding = latin1;
SELECT t.passed_over('client_encoding', 'SELECT id FROM note WHERE id > 0');
CALL aisle.fold('notes');
SELECT t.through('notes', 'SELECT id FROM note WHERE id > 0');
RESET client_encoding;

-- J9: immutable functions that obey a setting.
SELECT t.fails(format('SELECT t.index(%L, %L)', 'bad', query), 'with a setting')
FROM unnest(ARRAY['SELECT weight::text FROM sale', 'SELECT quote_ident(city) FROM shop', $$SELECT at AT TIME ZONE 'IST' AS at FROM visit$$]) AS query;
SELECT t.index('zoned', $$SELECT at AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'utc' AS at FROM visit$$);

-- ALTER TYPE changes which rows are null, and ALTER DOMAIN must not meet values that have gone.
CREATE TYPE public.pair AS (x int, y int);
CREATE DOMAIN public.level AS int;
SELECT t.twin('typed', 'p pair, l level'), t.both('INSERT INTO typed VALUES ((1, 1), -1), ((1, 2), NULL), ((2, 2), 2)');
SELECT t.index('levels', 'SELECT l, count(*) FROM typed WHERE p IS NOT NULL GROUP BY 1');
\set levels 'SELECT l, count(*) FROM typed WHERE p IS NOT NULL GROUP BY 1'
SELECT t.both('DELETE FROM typed WHERE (p).x = 1');
ALTER DOMAIN level ADD CHECK (VALUE > 0);
ALTER DOMAIN level SET NOT NULL;
SELECT t.equal(t.through('levels', :'levels'), 1);
ALTER TYPE pair ADD ATTRIBUTE z int;
SELECT t.equal(t.passed_over('has changed', :'levels'), 0);
CALL aisle.fold('levels');
SELECT t.equal(t.through('levels', :'levels'), 0);

-- A table with no partitions yet, or no longer.
SELECT t.both('CREATE TABLE parts (day int, v int) PARTITION BY LIST (day)');
SELECT t.fails($$SELECT t.index('bad', 'SELECT count(DISTINCT v) FROM parts')$$, 'DISTINCT');
SELECT t.fails($$SELECT t.index('bad', 'SELECT v FROM ONLY parts')$$, 'ONLY');
SELECT t.index('days', 'SELECT day, sum(v) FROM parts GROUP BY 1');
SELECT t.equal(count(*), 0) FROM days;
SELECT t.both('CREATE TABLE part PARTITION OF parts DEFAULT'), t.both('INSERT INTO parts VALUES (1, 1)');
CALL aisle.fold();
SELECT t.through('days', 'SELECT sum(v) FROM parts');

-- A fold would pass over the rows that its statement has yet to route to a partition.
CREATE FUNCTION public.after_fold(v int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN CALL aisle.fold('days'); RETURN v; END $$;
SELECT t.fails('INSERT INTO parts VALUES (1, after_fold(1))', 'being used by active queries');
DROP TABLE part;
CALL aisle.fold();
SELECT t.equal(problem, 'one of its tables has no partitions yet') FROM aisle.join_index_state('days');
