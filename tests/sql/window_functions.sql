-- Window functions, with chosen and with random windows and frames.  For a longer hunt:
--   SEED=7 SEEDS=20 tests/run window_functions

\set first `echo "${SEED:-1}"`
\set seeds `echo "${SEEDS:-1}"`
SET jit = off;

SELECT t.twin('w', 'id int, few int2, some_ int, big int8, price numeric(9, 2), mixed numeric, wild numeric, half float8, single float4,
                    day date, at timestamp, zoned timestamptz, word text, icu text COLLATE "en-x-icu", code char(3), flag bool, span interval');
SELECT t.both($$INSERT INTO w SELECT i, nullif(abs(hashint4(i)) % 4, 3), nullif(hashint4(i + 1) % 25, 7), hashint8(i)::int8 * 4000000000,
    nullif(hashint4(i + 2) % 900, 5) / 20.0, round(hashint4(i + 3) % 50 / 4.0, i % 3), CASE i % 97 WHEN 0 THEN 'NaN' ELSE i % 31 / 7.0 END,
    CASE i % 211 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN NULL ELSE (hashint4(i + 4) % 60 / 2.0)::float8 END, i % 16 / 4.0,
    date '2024-01-20' + nullif(hashint4(i + 5) % 70, 1), timestamp '2024-01-31' + hashint4(i + 6) % 400 * interval '5 hours',
    timestamptz '2024-03-10' + hashint4(i + 7) % 90 * interval '1 hour', nullif(repeat('ab', i % 6) || hashint4(i) % 7, '3'),
    chr(65 + i % 5 + i % 2 * 32), left(md5((i % 9)::text), 1 + i % 3), nullif(i % 5, 0) > 2, i % 13 * interval '7 hours'
    FROM generate_series(1, 1300) i$$);

-- Several windows, and windows over groups, under DISTINCT, ORDER BY and LIMIT, and in subqueries.
SELECT t.equal(t.same($$SELECT id, rank() OVER (PARTITION BY few ORDER BY price DESC), sum(price) OVER (PARTITION BY few ORDER BY price DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING),
                               avg(big) OVER (PARTITION BY word, code), count(*) OVER (), row_number() OVER (ORDER BY icu, id) - id FROM w$$), 1300);
SELECT t.equal(t.same($$SELECT few, code, sum(price) * 100 / sum(sum(price)) OVER (PARTITION BY few), avg(sum(price)) OVER (PARTITION BY code),
                               lag(sum(big), 1, count(*)) OVER (ORDER BY few, code) FROM w GROUP BY few, code HAVING count(*) > 1$$), 36);
SELECT t.equal(t.same('SELECT DISTINCT few, max(word) OVER (PARTITION BY few) FROM w'), 4);
SELECT t.equal(t.same_order('SELECT id, ntile(7) OVER (ORDER BY id) FROM w ORDER BY sum(id) OVER (PARTITION BY some_) DESC, id LIMIT 20'), 20);
SELECT t.equal(t.same($$SELECT a.id, b.n FROM w a LEFT JOIN (SELECT id, row_number() OVER (ORDER BY id DESC) n FROM w WHERE flag) b USING (id)$$), 1300);
SELECT t.equal(t.same('SELECT rank() OVER (ORDER BY id), sum(id) OVER () FROM w WHERE id < 0'), 0);
SELECT t.equal(t.same('SELECT generate_series(1, 2), rank() OVER (ORDER BY few) FROM w WHERE id < 9'), 16);
SELECT t.equal(t.same('SELECT few, code, grouping(code), rank() OVER (PARTITION BY grouping(few, code), few ORDER BY sum(price)) FROM w GROUP BY ROLLUP (few, code)'), 41);
SELECT t.equal(t.same('SELECT id, sum((SELECT count(*) FROM w b WHERE b.some_ = a.some_)) OVER (ORDER BY id), lag(icu, 1, ''c'') OVER (ORDER BY id) < ''D'' FROM w a WHERE id < 50'), 49);

-- Conditions above a window: on its ranks, on its partitions, and on anything else.
SELECT t.assert(t.same(format('SELECT * FROM (SELECT few, some_, %2$s k, %1$s() OVER (%3$s ORDER BY %2$s %4$s) n FROM w) s WHERE %5$s',
                              function, key, partition, direction, condition)) > 0)
FROM unnest('{rank, dense_rank}'::text[]) function, unnest('{price, word, icu, big * 1e15}'::text[]) key,
     unnest(ARRAY['', 'PARTITION BY few, some_ % 2']) partition, unnest('{ASC, DESC}'::text[]) direction,
     unnest(ARRAY['n = 1', 'n <= 30 AND few IS NOT NULL AND some_ <> 1']) condition
WHERE (partition, condition) <> ('', 'n <= 30 AND few IS NOT NULL AND some_ <> 1') OR key = 'price';
SELECT t.equal(t.same('SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY few ORDER BY id) n, count(*) OVER (PARTITION BY few ORDER BY id ROWS BETWEEN 1 PRECEDING AND 9 FOLLOWING) FROM w) s WHERE n < 3'), 8);
SELECT t.assert(t.same('SELECT * FROM (SELECT id, day, count(*) OVER (PARTITION BY day), sum(id) OVER (PARTITION BY few, day) FROM w) s WHERE day > ''2024-02-01'' AND id > 9') > 0);

-- Left to PostgreSQL.
SELECT t.equal(t.same(format('SELECT id, %s FROM w', call), engine => 'on'), 1300), t.fails(format('SELECT t.same(''SELECT %s FROM w'')', call), reason)
FROM (VALUES ('count(random()) OVER (ORDER BY id)', 'volatile'),
             ('last_value(id) OVER (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING EXCLUDE TIES)', 'EXCLUDE TIES')) v (call, reason);

-- Errors.
SELECT t.equal(t.same(format('SELECT %s FROM w', call)), -1, call) FROM unnest(ARRAY[
    'ntile(0) OVER ()', 'nth_value(id, few) OVER ()', 'sum(id) OVER (ROWS -1 PRECEDING)', 'sum(id) OVER (ORDER BY id GROUPS NULL PRECEDING)',
    'sum(id) OVER (ORDER BY id RANGE -1 PRECEDING)', $$sum(id) OVER (ORDER BY price RANGE 'NaN' PRECEDING)$$,
    $$sum(id) OVER (ORDER BY day RANGE '-1 day' PRECEDING)$$, 'sum(1e308::float8) OVER (ORDER BY id)']) call;
SELECT t.equal(t.same('SELECT id, lag(id, 1, 1 / (id - 5)) OVER (ORDER BY id), sum(1 / few) FILTER (WHERE few <> 0) OVER () FROM w'), 1300);

-- An aggregate's own inverse is used, as its trace shows.
CREATE FUNCTION public.put(text, int) RETURNS text LANGUAGE sql STRICT RETURN right($1, 20) || '+' || $2;
CREATE FUNCTION public.take(text, int) RETURNS text LANGUAGE sql STRICT RETURN CASE WHEN $2 % 10 <> 0 THEN $1 || '-' || $2 END;
CREATE AGGREGATE public.trace (int) (sfunc = public.put, stype = text, initcond = 'plain', msfunc = public.put, minvfunc = public.take, mstype = text, minitcond = 'moving');
SELECT t.equal(t.same($$SELECT id, public.trace(some_) FILTER (WHERE flag) OVER (PARTITION BY few ORDER BY id ROWS 3 PRECEDING) FROM w$$), 1300);

-- Partitions longer than a morsel, on several threads.
SELECT t.twin('long', 'id int, part int, word text');
SELECT t.both('INSERT INTO long SELECT i, CASE WHEN i % 8 > 0 THEN 0 ELSE i % 1000 END, ''a common prefix '' || hashint4(i / 2) FROM generate_series(1, 160000) i');
SET aisle.threads = 3;
SELECT t.equal(t.same($$SELECT part, sum(hashtext(concat(id, ' ', n, ' ', s, ' ', m, ' ', l))) FROM (
    SELECT *, dense_rank() OVER o n, sum(id) OVER o s, min(id) OVER (o GROUPS 2 PRECEDING) m, last_value(word) OVER o l
    FROM long WINDOW o AS (PARTITION BY part ORDER BY word DESC)) s GROUP BY part$$), 125);
SELECT t.equal(count(*), 160000::bigint) FROM (SELECT id, row_number() OVER () n FROM a.long) s WHERE id = n;

-- Spilled: dealt twice over, and with a partition that no dealing divides.
SET aisle.spill_after = '64kB';
SELECT t.equal(t.same($$SELECT count(*), sum(hashtext(concat(id, ' ', n, ' ', s))) FROM (
    SELECT id, lag(word) OVER (PARTITION BY nullif(id % 2, 0), word ORDER BY id) n, sum(id) OVER (PARTITION BY part) s FROM long) s$$), 1);
SELECT t.equal(t.same($$SELECT id % 500, md5(string_agg(word, '' ORDER BY id)), mode() WITHIN GROUP (ORDER BY part) FROM long WHERE id < 30000 GROUP BY 1$$), 500);
SELECT t.equal(t.same('SELECT id, rank() OVER (PARTITION BY id % 77 ORDER BY word) FROM long WHERE id < 9000'), 8999);
SELECT t.equal(count(*), 160000::bigint) FROM (SELECT id, row_number() OVER () n FROM a.long) s WHERE id = n;
SELECT t.equal(t.same($$SELECT md5(string_agg(word, icu ORDER BY id)), mode() WITHIN GROUP (ORDER BY code), percentile_cont(0.3) WITHIN GROUP (ORDER BY big),
                               array_agg(DISTINCT some_), rank(2) WITHIN GROUP (ORDER BY few) FROM w GROUP BY id % 50 = 0$$), 2);
RESET aisle.spill_after;

-- Totals over whole partitions need no sort.
SELECT t.equal(t.same($$SELECT part, word < 'a common prefix 2', s, n, w, f, low, high, v, b, everything, count(*) FROM (
    SELECT *, sum(id) OVER p s, count(nullif(id % 3, 0)) OVER p n, avg(id * 1e15) OVER p w, sum(id::float8) OVER p f, min(nullif(id, part)) OVER p low,
           max(id / 7.0::float8) FILTER (WHERE part > 500) OVER p high, stddev(id) OVER p v, bit_and(id) OVER p b, count(*) OVER () everything
    FROM long WINDOW p AS (PARTITION BY nullif(part, 8), left(word, 17))) s WHERE id % 5 = 0 GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11$$) > 100, true);

-- One partition keeps to the limit, and so does one heavy key among light ones.
SELECT t.both('INSERT INTO long SELECT id + 160000 * n, part, word FROM long, generate_series(1, 2) n');
SET aisle.memory_limit = '16MB';
DO $$
DECLARE
    call text;
    plan jsonb;
BEGIN
    FOREACH call IN ARRAY ARRAY['lead(word, 100000) OVER (ORDER BY word)', 'max(word) OVER (PARTITION BY part ORDER BY id ROWS 200000 PRECEDING)'] LOOP
        EXECUTE format('EXPLAIN (ANALYZE, FORMAT json) SELECT count(x) FROM (SELECT %s x FROM a.long) s', call) INTO plan;
        PERFORM t.assert(jsonb_path_query_first(plan, '$.**."Peak Memory"')::int BETWEEN 1 AND 16 * 1024, plan::text);
    END LOOP;
END $$;
RESET aisle.memory_limit;
RESET aisle.threads;

-- Random calls.  One whose answer depends on the order of peers has none, or takes the ordering key itself.
CREATE FUNCTION public.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE FUNCTION public.random_call() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    mode text := pick('ROWS', 'ROWS', 'GROUPS', 'RANGE', 'RANGE');
    key text := pick('few', 'some_', 'big', 'price', 'mixed', 'wild', 'half', 'day', 'at', 'zoned', 'span');
    has_peers boolean := mode = 'RANGE' OR (mode = 'GROUPS' AND random() < 0.8);
    offsets text[] := CASE WHEN mode <> 'RANGE' THEN '{0, 1, 2, 5, 40, 9223372036854775807}'
                           WHEN key IN ('few', 'some_', 'big') THEN '{0, 1, 3::int2, 1e17::int8, 9223372036854775807}'
                           WHEN key IN ('price', 'mixed', 'wild', 'half') THEN '{0, 0.5, 0.125, 3, ''Infinity''}'
                           ELSE '{''0'', ''5 hours'', ''36 hours'', ''2 days'', ''1 month''}' END;
    edges text[] := ARRAY['UNBOUNDED PRECEDING', '% PRECEDING', 'CURRENT ROW', '% FOLLOWING', 'UNBOUNDED FOLLOWING'];
    first int := pick('1', '2', '2', '3', '4');
    last int := greatest(first, pick('2', '3', '4', '4', '5')::int);
    exclusion text := pick('NO OTHERS', 'NO OTHERS', 'NO OTHERS', 'CURRENT ROW', 'GROUP', 'TIES');
    any_column text := pick('some_', 'big', 'mixed', 'half', 'word', 'icu', 'code', 'span');
    call text;
BEGIN
    IF mode <> 'RANGE' AND random() < 0.4 THEN
        key := pick('word', 'icu', 'code', 'flag, few');
    END IF;
    IF random() < 0.6 THEN
        call := pick('count(*)', 'count(word)', 'sum(few)', 'sum(big)', 'sum(price)', 'sum(mixed)', 'sum(wild)', 'sum(half)', 'sum(single)',
                     'avg(some_)', 'avg(mixed)', 'avg(half)', 'sum(span)', 'min(some_)', 'max(big * 1e15)', 'min(half)', 'max(word)', 'min(icu)',
                     'max(code)', 'min(wild)', 'bool_and(flag)', 'bit_or(some_)', 'bit_and(big)', 'stddev(price)', 'var_pop(big)',
                     'regr_count(half, single)', CASE WHEN NOT has_peers THEN pick('min(mixed)', 'string_agg(code, '''')', 'array_agg(few)') ELSE 'count(few)' END)
                || pick('', '', ' FILTER (WHERE flag)', ' FILTER (WHERE id % 40 = 0)');
    ELSIF has_peers THEN
        call := pick('rank()', 'dense_rank()', 'percent_rank()', 'cume_dist()');
    ELSE
        call := format(pick('row_number()', 'ntile(7)', 'ntile(few + 1)', 'lag(%s)', 'lead(%s, some_)', 'lag(%s, few, %1$s)', 'lead(mixed, 2, 0.125)',
                            'first_value(%s)', 'last_value(%s)', 'nth_value(%s, 3)', 'nth_value(%s, few + 1)'), any_column);
    END IF;
    IF call ~ '_value' AND exclusion = 'TIES' AND mode = 'ROWS' AND (first = 4 OR last = 2) THEN
        exclusion := 'GROUP';
    END IF;
    RETURN format('%s OVER (%s ORDER BY %s %s%s %s BETWEEN %s AND %s EXCLUDE %s)', call,
                  pick('', '', '', 'PARTITION BY few', 'PARTITION BY code, flag', 'PARTITION BY mixed', 'PARTITION BY span'), key,
                  pick('', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST'), CASE WHEN has_peers THEN '' ELSE ', id' END, mode,
                  replace(edges[first], '%', pick(VARIADIC offsets)), replace(edges[last], '%', pick(VARIADIC offsets)), exclusion);
END $$;

CREATE PROCEDURE public.try_calls(seed int) LANGUAGE plpgsql AS $$
DECLARE
    answered int := 0;
BEGIN
    PERFORM setseed(seed / 2147483647.0);
    FOR i IN 1..400 LOOP
        PERFORM set_config('TimeZone', pick('UTC', 'America/New_York'), true);
        PERFORM set_config('aisle.spill_after', pick('0', '1kB'), true); -- which pages a partition, sixteen rows to a page
        answered := answered + (t.same(format('SELECT id, %s FROM w WHERE id %% %s = 0', random_call(), pick('4', '9'))) > 0)::int;
    END LOOP;
    PERFORM t.assert(answered > 350, 'most calls give rows');
END $$;

SELECT format('CALL public.try_calls(%s)', seed) FROM generate_series(:first, :first + :seeds - 1) seed \gexec
