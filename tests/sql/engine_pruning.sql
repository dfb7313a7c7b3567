-- Each kind of condition skips blocks.  Four years are loaded in order of time, 1,024 rows to ten days.

SET TimeZone = 'America/New_York';
SELECT t.twin('event', 'id int, at timestamptz, stamp timestamp, day date, sku text, icu text COLLATE "en-x-icu", padded char(9), span interval'),
       t.twin('calendar', 'day date, id int8, sku text, holiday boolean');
CREATE TABLE origin USING heap AS SELECT date_trunc('day', now()) - interval '1460 days' AS start;
SELECT t.both($$
    INSERT INTO event
    SELECT i, at, at, at, 'S' || i + 1000000, chr(65 + i % 2 * 32) || i + 1000000, i + 1000000, at - start
    FROM origin, generate_series(0, 149999) i, LATERAL (SELECT start + i * interval '841.5 seconds') moment (at)$$);
SELECT t.both($$INSERT INTO calendar SELECT start::date + i, i * 100, 'S' || i * 100 + 1000000, i = 700 FROM origin, generate_series(0, 1460) i$$);
SELECT start::date + 700 AS day, extract(year FROM start)::int + 1 AS year FROM origin \gset
SELECT date :'day' - extract(doy FROM date :'day')::int + 69 AS spring \gset

CREATE FUNCTION check_share(most float8, label text) RETURNS void LANGUAGE sql
RETURN (SELECT t.assert(blocks_read <= most * blocks_total, format('%s read %s blocks of %s', label, blocks_read, blocks_total)) FROM aisle.last_query);

CREATE FUNCTION reads(most float8, query text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.assert(t.same(query) > 0, query);
    PERFORM check_share(most, query);
END $$;

-- One day in a block of its own is under 1%; a range that spans two blocks is under 2%.
SELECT reads(0.01, format('SELECT id FROM event WHERE day = %L', day)) FROM h.event WHERE id = 70 * 1024 + 512;
SELECT reads(0.025, format('SELECT id FROM event WHERE ' || condition, :'day')) FROM unnest(ARRAY[
    'id = 70000', 'id IN (5, 70000, 149999)', 'id < 50 OR id > 149950', 'id / 100 = 700', 'id = 70000.0', 'id + 5 = 70000::int8',
    'at > now() - interval ''3 days''', 'day >= current_date - 3', 'at::date = %L', 'stamp::date = %L', 'day = %L::timestamptz',
    'date_trunc(''day'', at) = %L', 'date_trunc(''day'', stamp) = %L', 'at >= %L::date AND at < %1$L::date + 1',
    '(at AT TIME ZONE ''Asia/Tokyo'')::date = %L', 'day + 30 = %L', 'sku LIKE ''S10700%%''', 'sku LIKE ''S10700_1''',
    'starts_with(sku, ''S10700'')', 'sku IN (''S1000005'', ''S1070000'')', 'sku > ''S1149900''', 'icu > ''a1149900''',
    'icu BETWEEN ''a1070000'' AND ''A1070100''', 'padded = ''1070000''', 'padded < ''1000050''', 'span < ''3 days''',
    'span BETWEEN ''700 days'' AND ''16824 hours''']) condition;
SELECT reads(0.025, 'SELECT id FROM event WHERE ' || condition) FROM unnest(ARRAY[
    $$(id, sku) IN ((5, 'S1000005'), (6, 'S1000007'), (NULL, 'S1000008'), (70000, 'S1070000'))$$,
    $$id BETWEEN 9 AND 20 AND id % 2 = 0 OR id = 70000 AND padded > '1' OR id IS NULL AND sku = ''$$,
    $$id < 9 AND sku LIKE 'S100000%' OR sku = 'S1070000' AND day IS NOT NULL$$]) condition;
SELECT reads(1, $$SELECT id FROM event WHERE id = 5 AND sku > 'S' OR sku = 'S1070000' OR id = 9$$);
SELECT reads(0.04, format('SELECT id FROM event WHERE date_trunc(''month'', at) = date_trunc(''month'', timestamptz %L)', :'day')),
       reads(0.27, format('SELECT max(id + 1) FROM event WHERE extract(year FROM at) = %s', :year)),
       reads(0.27, format('SELECT max(id + 1) FROM event WHERE date_part(''year'', day) = %s', :year));

-- The clocks change on one of these days.
SELECT reads(0.02, format('SELECT id FROM event WHERE at::date = date %L + %s', :'spring', i)) FROM generate_series(-2, 5) i;

SELECT reads(0.04, 'SELECT e.id FROM event e JOIN calendar c USING (day) WHERE holiday'),
       reads(0.04, 'SELECT e.id FROM event e JOIN calendar c USING (id) WHERE holiday'),
       reads(0.04, 'SELECT e.id FROM event e JOIN calendar c USING (sku) WHERE holiday'),
       reads(0, 'SELECT count(*), sum(id), min(at), max(day) FROM event');
SET aisle.threads = 1;
SELECT reads(0.5, 'SELECT id FROM event ORDER BY at DESC LIMIT 3');

SET plan_cache_mode = force_generic_plan;
SET aisle.engine = required;
PREPARE by_value (int, int[], text) AS SELECT id FROM a.event WHERE ($1 IS NULL OR id = $1) AND ($2 IS NULL OR id = ANY ($2)) AND sku LIKE $3;
PREPARE by_day (date) AS SELECT id FROM a.event WHERE at::date = $1;
EXECUTE by_value(70000, NULL, '%');
SELECT t.equal(:ROW_COUNT, 1), check_share(0.01, 'a parameter');
EXECUTE by_value(NULL, '{5, 70000}', '%');
SELECT t.equal(:ROW_COUNT, 2), check_share(0.02, 'an array');
EXECUTE by_value(NULL, NULL, 'S10700%');
SELECT t.equal(:ROW_COUNT, 100), check_share(0.02, 'a pattern');
EXECUTE by_day(:'day');
SELECT t.assert(:ROW_COUNT > 90), check_share(0.02, 'a day');

-- An OR over several columns runs on the encoded rows, or where few are left on their values.
SELECT t.twin('mixed', 'a int, b numeric(6, 1), c text, d boolean');
SELECT t.both($$INSERT INTO mixed SELECT nullif(i % 101, 3), nullif(i % 37, 4) / 10.0, 'c' || nullif(i % 53, 5), nullif(i % 3, 2) = 0
                FROM generate_series(1, 5000) i$$), t.both('DELETE FROM mixed WHERE a = 8');
SELECT t.assert(t.same(format('SELECT * FROM mixed WHERE %s AND (%s)', first, arms)) > 0, arms)
FROM unnest(ARRAY['true', 'a = 7']) first, unnest(ARRAY[
    'a < 9 OR b = 0.35 OR b = 0.3', $$a <> 7 AND NOT d OR c LIKE 'c1%' OR b IS NULL$$, 'a NOT IN (7, NULL) OR d',
    $$a > 2 AND a < 8 AND c > 'c3' OR a = 9 AND b > 1 OR a IS NULL AND d$$, $$c LIKE 'c_1' OR b > 3$$, 'a > 999 OR b >= 0']) arms;
