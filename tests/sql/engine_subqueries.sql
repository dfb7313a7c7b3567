-- Subqueries, WITH, set operations, grouping sets and inputs that are not Aisle tables.
SELECT t.twin('shop', 'id int, region text, size numeric(6,1), boss int');
SELECT t.twin('sale', 'id int, shop int, item bigint, amount numeric, qty int2, note text');
SELECT t.twin('nothing', 'id int, note text');
SELECT t.both($$INSERT INTO shop SELECT nullif(i, 13), nullif('r' || i % 4, 'r3'), nullif(i % 7, 2) * 1.5, nullif(i / 5, 0)
                FROM generate_series(1, 40) i$$);
SELECT t.both($$INSERT INTO sale SELECT i, nullif(i * 7 % 31, 5), i % 211, round(i % 97 / 8.0, i % 3), nullif(i % 9, 8),
                       nullif('n' || i % 13, 'n0') FROM generate_series(1, 3000) i$$);
SELECT t.both($$INSERT INTO sale VALUES (0, 99, NULL, NULL, 0, 'lone')$$);
CREATE TABLE public.plain (id int, label text, weight numeric) USING heap;
INSERT INTO public.plain SELECT i % 35, 'p' || i % 3, i / 4.0 FROM generate_series(1, 50) i;

-- Each gives rows, in the engine alone.
SELECT t.assert(t.same(query) > 0, query) FROM unnest(ARRAY[
    -- semi-joins and anti-joins, and the same as values
    'SELECT id FROM shop p WHERE EXISTS (SELECT FROM sale s WHERE s.shop = p.id AND qty > 6)',
    'SELECT id FROM shop p WHERE NOT EXISTS (SELECT 1 FROM sale s WHERE s.shop = p.id AND s.qty < p.size LIMIT 1)',
    'SELECT id FROM sale s WHERE EXISTS (SELECT FROM shop p WHERE s.shop = p.id AND region = ''r1'')',
    'SELECT id FROM shop p WHERE NOT EXISTS (SELECT FROM shop q WHERE q.size > p.size)',
    'SELECT id FROM shop WHERE id IN (SELECT shop FROM sale GROUP BY shop HAVING count(*) > 96)',
    'SELECT id FROM shop WHERE (id, boss) IN (SELECT shop, qty FROM sale)',
    'SELECT id FROM shop WHERE id NOT IN (SELECT shop FROM sale WHERE shop IS NOT NULL)',
    'SELECT count(*) FROM shop WHERE id NOT IN (SELECT shop FROM sale)',
    'SELECT id FROM shop WHERE id NOT IN (SELECT id FROM nothing)',
    'SELECT id FROM shop p WHERE boss NOT IN (SELECT qty FROM sale s WHERE s.shop = p.id AND s.id < 90)',
    'SELECT id FROM shop WHERE size > ALL (SELECT qty FROM sale WHERE qty < 5)',
    'SELECT id FROM shop WHERE size < ANY (SELECT qty FROM sale)',
    'SELECT id, id IN (SELECT shop FROM sale), id NOT IN (SELECT shop FROM sale WHERE shop < 9), size >= ALL (SELECT qty FROM sale) FROM shop',
    'SELECT id, (id, boss) NOT IN (SELECT shop, qty FROM sale s WHERE s.item = p.id) FROM shop p',
    'SELECT id FROM shop p WHERE region = ''r0'' OR EXISTS (SELECT FROM sale s WHERE s.shop = p.id AND note = ''lone'') OR boss IN (SELECT qty + 3 FROM sale)',
    'SELECT id FROM shop WHERE EXISTS (SELECT FROM sale WHERE qty = 7) AND NOT EXISTS (SELECT FROM nothing)',
    'SELECT id FROM shop p WHERE EXISTS (SELECT FROM sale s WHERE s.shop = p.id AND NOT EXISTS (SELECT FROM shop q WHERE q.boss = s.qty))',
    -- scalar subqueries: a count of no rows is 0, and other aggregates are null
    'SELECT id, (SELECT count(*) FROM sale s WHERE s.shop = p.id), (SELECT sum(amount) + 1 FROM sale s WHERE s.shop = p.id) FROM shop p',
    'SELECT id FROM shop p WHERE (SELECT count(qty) FROM sale s WHERE s.shop = p.id) = 0',
    'SELECT id, (SELECT coalesce(max(note), p.region) FROM sale s WHERE s.shop = p.id AND p.boss > 3) FROM shop p',
    'SELECT id, region, (SELECT count(*) FROM shop q WHERE q.size < p.size), (SELECT sum(q.size * p.id) FROM shop q WHERE q.boss = p.boss) FROM shop p',
    'SELECT id FROM sale s WHERE amount > (SELECT avg(amount) * 1.5 FROM sale o WHERE o.item = s.item AND o.qty = s.qty)',
    'SELECT id FROM sale WHERE amount = (SELECT max(amount) FROM sale) AND shop > (SELECT id FROM shop WHERE id = 3)',
    'SELECT id, (SELECT region FROM shop p WHERE p.id = s.shop), (SELECT 1 FROM nothing), (SELECT s.qty + p.boss FROM shop p WHERE p.id = s.shop) FROM sale s',
    'SELECT shop, sum((SELECT size FROM shop p WHERE p.id = s.shop)), (SELECT max(region) FROM shop p WHERE p.id = s.shop) FROM sale s GROUP BY shop',
    'SELECT shop FROM sale s GROUP BY shop HAVING sum(qty) > (SELECT sum(qty) / 32 FROM sale) AND shop IN (SELECT boss FROM shop)',
    'SELECT (SELECT region FROM shop p WHERE p.id = s.shop), count(*) FROM sale s GROUP BY 1',
    'SELECT s.id FROM sale s LEFT JOIN shop p ON p.id = s.shop AND p.size > (SELECT avg(size) FROM shop) WHERE p.id IS NULL',
    -- LATERAL
    'SELECT p.id, c.* FROM shop p, LATERAL (SELECT id, qty + p.boss FROM sale WHERE shop = p.id AND id < 50) c',
    'SELECT p.id, c.* FROM shop p LEFT JOIN LATERAL (SELECT count(*), min(note) FROM sale WHERE shop = p.id) c ON true',
    'SELECT p.id, c.* FROM shop p LEFT JOIN LATERAL (SELECT qty, count(*) FROM sale WHERE shop = p.id GROUP BY qty) c ON c.qty > 5',
    'SELECT p.id, c.* FROM shop p LEFT JOIN LATERAL (SELECT id, note FROM sale WHERE shop = p.id ORDER BY qty DESC, id LIMIT 3 OFFSET 1) c ON true',
    'SELECT p.id, c.* FROM shop p, LATERAL (SELECT id, rank() OVER (ORDER BY qty) FROM sale WHERE shop = p.id AND p.boss > 2) c',
    'SELECT id, (SELECT note FROM sale WHERE shop = p.id ORDER BY amount, id LIMIT 1) FROM shop p',
    -- WITH
    'WITH r AS (SELECT shop, sum(amount) total FROM sale GROUP BY shop) SELECT * FROM r WHERE total = (SELECT max(total) FROM r)',
    'WITH r AS (SELECT shop, qty, note, count(*) n FROM sale GROUP BY 1, 2, 3) SELECT * FROM r x JOIN r y USING (shop, note) WHERE x.qty = 1 AND y.qty = 2',
    'WITH r AS MATERIALIZED (SELECT qty FROM sale WHERE qty <> 0), q AS (SELECT 10 / qty v FROM r WHERE 10 / qty > 2) SELECT count(*) FROM q, q again WHERE q.v = again.v',
    'WITH r AS (SELECT id FROM nothing) SELECT count(*) FROM r, r again, shop',
    -- set operations
    'SELECT id, size FROM shop UNION ALL SELECT shop, amount FROM sale UNION ALL SELECT 1, 2.12345',
    'SELECT region FROM shop UNION SELECT note FROM sale',
    'SELECT id FROM shop INTERSECT SELECT shop FROM sale',
    'SELECT id, boss FROM shop EXCEPT SELECT shop, qty FROM sale',
    'SELECT boss, region FROM shop INTERSECT ALL SELECT qty, ''r1'' FROM sale WHERE id < 12',
    'SELECT qty, qty FROM sale EXCEPT ALL SELECT boss, boss FROM shop',
    'SELECT kind, region, count(*) FROM (SELECT ''a'' kind, id FROM shop UNION ALL SELECT ''b'', shop FROM sale) u JOIN shop USING (id) WHERE kind = ''b'' OR size > 3 GROUP BY 1, 2',
    'SELECT * FROM shop LEFT JOIN (SELECT 1 one, item FROM sale WHERE id < 9 UNION ALL SELECT 2, id FROM nothing) u ON item = id',
    -- grouping sets
    'SELECT shop, note, grouping(shop, note), count(*), sum(amount), avg(qty), max(note) FROM sale GROUP BY ROLLUP (shop, note)',
    'SELECT qty, note, count(DISTINCT item), count(*) FROM sale GROUP BY CUBE (qty, note) HAVING qty IS NULL OR grouping(note) = 1',
    'SELECT id, count(*), sum(id) FROM nothing GROUP BY GROUPING SETS ((), (id), ())',
    'SELECT count(DISTINCT id), count(*) FROM nothing GROUP BY ROLLUP (note)',
    'SELECT qty + 1, region, sum(amount) FILTER (WHERE item > 9) FROM sale JOIN shop p ON p.id = shop GROUP BY GROUPING SETS (qty + 1, region)',
    -- other inputs
    'SELECT label, sum(amount * weight) FROM sale JOIN public.plain p ON p.id = shop WHERE label <> ''p0'' GROUP BY 1',
    'SELECT * FROM shop FULL JOIN (VALUES (1, ''one''), (77, NULL)) v (id, word) USING (id)',
    'SELECT n, count(id) FROM generate_series(25, 35) n LEFT JOIN sale ON shop = n GROUP BY n',
    'SELECT id FROM shop WHERE id NOT IN (SELECT id FROM public.plain WHERE weight > (SELECT min(size) FROM shop))']) query;

SELECT t.equal(t.same_order('SELECT id FROM shop UNION SELECT qty FROM sale ORDER BY 1 DESC LIMIT 5 OFFSET 1'), 5);
SELECT t.equal(t.same_order('SELECT id, (SELECT count(*) FROM sale WHERE shop = p.id AND qty < p.size) FROM shop p ORDER BY 2, 1'), 40);

SELECT t.equal(t.same('SELECT (SELECT array_agg(id) FROM (SELECT id FROM sale WHERE shop = p.id ORDER BY qty, id) s) FROM shop p', engine => 'on'), 40);

SELECT current_setting('server_version_num')::int >= 180000 AS has_virtual_columns \gset
\if :has_virtual_columns
SELECT t.twin('priced', 'id int, twice int GENERATED ALWAYS AS (id * 2), known int GENERATED ALWAYS AS (coalesce(id, 0))');
SELECT t.both('INSERT INTO priced VALUES (1), (2), (NULL)');
SELECT t.equal(t.same('SELECT known, sum(twice) FROM priced WHERE known < 2 GROUP BY known'), 2);
SELECT t.equal(t.same('SELECT twice FROM shop LEFT JOIN priced USING (id)'), 40);
SELECT t.equal(t.same('SELECT known FROM shop LEFT JOIN priced USING (id)', engine => 'on'), 40);
\endif

-- More than one row is an error, but only for a row that asks.
SELECT t.equal(t.same('SELECT id FROM shop p WHERE (SELECT qty FROM sale WHERE shop = p.id) = 1'), -1);
SELECT t.equal(t.same('SELECT id FROM shop WHERE id = (SELECT shop FROM sale)'), -1);
SELECT t.equal(t.same('SELECT id, CASE WHEN id > 31 THEN (SELECT qty FROM sale WHERE shop = p.id) END FROM shop p'), 40);

-- PostgreSQL keeps a subquery that could fail on rows which no outer row matches.
SELECT t.equal(t.same('SELECT (SELECT sum(10 / qty) FROM sale s WHERE s.id = p.id AND s.id < 9) FROM shop p', engine => 'on'), 40);
SELECT t.fails('SELECT 1 FROM a.shop p WHERE (SELECT sum(10 / qty) FROM a.sale s WHERE s.id = p.id) > 0', 'division by zero');

-- Partitions, whose columns may stand in another order, are scanned as one table.
SELECT t.both('CREATE TABLE whole (day int, amount numeric, note text) PARTITION BY RANGE (day)');
SELECT t.both('CREATE TABLE early PARTITION OF whole FOR VALUES FROM (0) TO (10)');
SELECT t.twin('late', 'note text, gone int, amount numeric, day int');
SELECT t.both('ALTER TABLE late DROP gone');
SELECT t.both('ALTER TABLE whole ATTACH PARTITION late FOR VALUES FROM (10) TO (20)');
SELECT t.both($$INSERT INTO whole SELECT i / 500, round(i / 7.0, 1 + i / 5000), 'n' || i % 3 FROM generate_series(0, 9999) i$$);
SELECT t.equal(t.same('SELECT note, sum(amount), count(*) FROM whole JOIN shop ON day = id GROUP BY note'), 3);
PREPARE last_days AS SELECT sum(amount) FROM a.whole WHERE day >= 18;
EXECUTE last_days;
SELECT t.equal(blocks_read, 2), t.equal(blocks_total, 5) FROM aisle.last_query;
CREATE TABLE a.latest PARTITION OF a.whole FOR VALUES FROM (20) TO (30) USING aisle;
INSERT INTO a.whole VALUES (25, 1, 'new');
EXECUTE last_days;
SELECT t.equal(blocks_total, 6, 'a cached plan sees a new partition') FROM aisle.last_query;
