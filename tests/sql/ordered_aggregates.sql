-- Aggregates that sort, the statistical ones, DISTINCT ON, WITH TIES, and keys that cannot be hashed.

SET jit = off;
SELECT t.twin('o', 'id int, few int2, some_ int, big int8, price numeric(9, 2), mixed numeric, wild numeric, real8 float8, real4 float4,
                    word text, icu text COLLATE "en-x-icu", code char(3), flag bool, span interval, bits varbit, cash money, words tsvector');
SELECT t.both($$INSERT INTO o SELECT i, nullif(abs(hashint4(i)) % 4, 3), nullif(hashint4(i + 1) % 25, 7), hashint8(i)::int8 * 4000000000,
    nullif(hashint4(i + 2) % 900, 5) / 20.0, round(hashint4(i + 3) % 50 / 4.0, i % 3), CASE i % 997 WHEN 0 THEN 'NaN' ELSE i % 31 / 7.0 END,
    CASE WHEN i = 5 THEN 'Infinity' WHEN i = 90 THEN 'NaN' WHEN i % 11 > 0 THEN 1e9::float8 + hashint4(i + 4) % 600 / 7.0 END, nullif(i % 16, 3) / 3.0,
    nullif(repeat('ab', i % 6) || hashint4(i) % 7, '3'), chr(65 + i % 5 + i % 2 * 32), (ARRAY['a', E'a\t', 'é', 'b c', ''])[i % 6],
    nullif(i % 5, 0) > 2, i % 13 * interval '7 hours', nullif(i % 9, 0)::bit(4), i % 7, to_tsvector('simple', 'w' || i % 6)
    FROM generate_series(1, 3000) i$$);

CREATE FUNCTION public.try(calls text[], source text DEFAULT 'o') RETURNS void LANGUAGE sql AS $$
    SELECT t.assert(t.same(format(form, call, source)) > 0, call)
    FROM unnest(calls) call,
         unnest(ARRAY['SELECT %s FROM %s', 'SELECT %s FROM %s WHERE id < 0', 'SELECT few, word, %s FROM %s GROUP BY few, word',
                      'SELECT id / 2, %s FROM %s WHERE id < 200 GROUP BY 1']) form
$$;

SELECT public.try(ARRAY[
    $$string_agg(word, ',' ORDER BY id DESC), string_agg(icu, word ORDER BY icu, id) FILTER (WHERE flag), count(*), sum(price)$$,
    $$string_agg(DISTINCT word, '; '), string_agg(DISTINCT icu, '' ORDER BY icu DESC), string_agg(word::bytea, NULL ORDER BY id)$$,
    'array_agg(mixed ORDER BY span, id), array_agg(id ORDER BY span, id), jsonb_agg(word ORDER BY price NULLS FIRST, id)',
    'array_agg(DISTINCT some_), array_agg(DISTINCT few ORDER BY few DESC) FILTER (WHERE flag), count(DISTINCT word)',
    'json_object_agg(DISTINCT icu, few)::text, avg(DISTINCT span), stddev(DISTINCT some_), corr(DISTINCT few, some_)',
    'sum(real8 ORDER BY id DESC), avg(price ORDER BY word), count(word ORDER BY id), max(icu ORDER BY id)',
    'percentile_cont(0.5) WITHIN GROUP (ORDER BY real8), percentile_cont(0.31) WITHIN GROUP (ORDER BY price DESC), percentile_cont(1) WITHIN GROUP (ORDER BY id)',
    'percentile_disc(0) WITHIN GROUP (ORDER BY icu), percentile_disc(0.9) WITHIN GROUP (ORDER BY price NULLS FIRST) FILTER (WHERE flag)',
    'mode() WITHIN GROUP (ORDER BY some_), mode() WITHIN GROUP (ORDER BY word DESC), mode() WITHIN GROUP (ORDER BY span)',
    $$percentile_disc('{0.1, NULL, 1}'::float8[]) WITHIN GROUP (ORDER BY word), percentile_cont(0.4) WITHIN GROUP (ORDER BY span),
      percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY id)$$,
    $$rank(3) WITHIN GROUP (ORDER BY some_), dense_rank('b', 2) WITHIN GROUP (ORDER BY icu DESC, few) FILTER (WHERE flag),
      percent_rank(1.5) WITHIN GROUP (ORDER BY price), cume_dist(NULL) WITHIN GROUP (ORDER BY word)$$,
    'bit_and(few), bit_or(some_), bit_and(big) FILTER (WHERE flag), min(code), max(code)',
    'count(DISTINCT bits), count(DISTINCT words), max(DISTINCT cash)']);
SELECT t.assert(t.same(format($$SELECT few, string_agg(word, '' ORDER BY id), array_agg(DISTINCT some_), rank(2) WITHIN GROUP (ORDER BY some_), stddev(price)
                                FROM o WHERE id < %s GROUP BY ROLLUP (few)$$, most)) > 0) FROM unnest('{0, 50}'::int[]) most;
SELECT t.equal(t.same('SELECT percentile_disc(1.5) WITHIN GROUP (ORDER BY id) FROM o'), -1);

SELECT public.try(ARRAY[format('var_pop(%1$s), var_samp(%1$s), stddev_pop(%1$s), stddev(%1$s) FILTER (WHERE flag)', arg)])
FROM unnest('{few, some_, big, price, mixed, wild, price / 1e9, 5}'::text[]) arg;

-- Roots of every length, also those whose squares pass 128 bits.
SELECT t.twin('roots', 'k int, n int8, d numeric(38, 18)');
SELECT t.both($$INSERT INTO roots SELECT i / 3, hashint8(i)::int8 * hashint4(i) >> i / 3 % 64,
                round(hashint4(-i) * 10.0 ^ (i / 3 % 30 - 22), 18) FROM generate_series(1, 3000) i$$);
SELECT t.equal(t.same($$SELECT k, stddev(n), stddev_pop(n % 1000), variance(n), stddev(d), stddev_pop(d), stddev(d::numeric(20, 3)) FROM roots GROUP BY k$$), 1001);

-- HAVING estimates a deviation or a mean, unless the other side is close: as here, some group's own value.
CREATE TABLE public.deviations AS SELECT k, stddev(n / 1000000000) AS spread, avg(n) AS mean FROM h.roots GROUP BY k;
SELECT t.assert(t.same(format('SELECT k, stddev(n / 1000000000), avg(n) FROM roots GROUP BY k HAVING %s %s %s', value, operator, bound)) > 0)
FROM public.deviations, unnest('{=, <=, >=}'::text[]) AS operator,
     LATERAL (VALUES ('stddev(n / 1000000000)', spread), ('avg(n)', mean),
                     ('CASE avg(n) WHEN 0 THEN 0 ELSE stddev(n / 1000000000) * 1.0 / avg(n) END', spread * 1.0 / nullif(mean, 0))) AS test (value, bound)
WHERE k BETWEEN 1 AND 36 AND k % 2 = 0;
SELECT t.assert(t.same('SELECT k, avg(n) FROM roots GROUP BY ROLLUP (k) HAVING avg(n) - stddev(n % 1000) > 0 OR stddev(n % 1000) IS NULL') > 0);
SELECT t.equal(t.same('SELECT avg(n) FROM roots WHERE k < 0 HAVING avg(n) IS NULL'), 1);

-- One thread adds floats in PostgreSQL's order, and so gives its very digits.
SET aisle.threads = 1;
\set by_id '(SELECT * FROM o ORDER BY id OFFSET 0) o'
SELECT public.try(ARRAY['variance(real8), stddev_pop(real4), stddev(real8) FILTER (WHERE id > 99), var_pop(real4)'], :'by_id');
SELECT public.try(ARRAY[string_agg(format('%s(%s)', function, args), ', ')], :'by_id')
FROM unnest('{corr, covar_pop, covar_samp, regr_count, regr_avgx, regr_avgy, regr_sxx, regr_syy, regr_sxy, regr_slope, regr_intercept, regr_r2}'::text[]) function,
     unnest('{"real8, real4", "some_, few", "few, price"}'::text[]) args GROUP BY args;
SELECT t.equal(t.same('SELECT var_pop(id * 1e200::float8) FROM o'), -1);

-- Several threads merge their states without losing the small differences of large numbers.
SELECT t.twin('spread', 'id int, x float8');
SELECT t.both('INSERT INTO spread SELECT i, 1e9 + hashint4(i) % 100 + i / 1000 FROM generate_series(1, 140000) i');
SET aisle.threads = 3;
SELECT t.equal(t.same('SELECT id % 3, round(stddev(x)::numeric, 3), round(corr(x, id)::numeric, 4), variance(id), bit_or(id) FROM spread GROUP BY 1'), 3);
SELECT t.equal(t.same('SELECT sum(round(v::numeric, 1)) > 0, round(avg(v)::numeric, 2) FROM (SELECT var_pop(x - 1e9) OVER (ORDER BY id ROWS 40 PRECEDING) v FROM spread WHERE id < 9000) s'), 1);
RESET aisle.threads;

SELECT t.equal(t.same('SELECT bits, words, cash, count(*) FROM o GROUP BY 1, 2, 3'), 126);
SELECT t.equal(t.same('SELECT DISTINCT bits, ARRAY[cash] FROM o'), 63);

SELECT t.equal(t.same_order('SELECT DISTINCT ON (few, icu) few, icu, id FROM o ORDER BY icu DESC, few, price NULLS FIRST, id'), 40);
SELECT t.equal(t.same('SELECT DISTINCT ON (word) word FROM o'), 78);
SELECT t.equal(t.same_order('SELECT DISTINCT ON (few) few, sum(id), rank() OVER (ORDER BY sum(id)) FROM o GROUP BY few, code ORDER BY few, 2 DESC LIMIT 3'), 3);
SELECT t.assert(t.same('SELECT * FROM (SELECT DISTINCT ON (some_) some_, id, flag FROM o ORDER BY some_, id DESC) s WHERE flag AND some_ > 0') > 0);

SELECT t.assert(t.same(format('SELECT id FROM o ORDER BY %s FETCH FIRST %s ROWS WITH TIES', key, count)) >= least(count, 3000))
FROM unnest('{few, "price DESC", "icu, word"}'::text[]) key, unnest('{0, 1, 70, 9223372036854775807}'::int8[]) count;
SELECT t.assert(t.same_order('SELECT some_ FROM o ORDER BY some_ OFFSET 100 FETCH FIRST 30 ROWS WITH TIES') > 30);
SELECT t.assert(t.same('SELECT count(*) FROM (SELECT DISTINCT few, code FROM o ORDER BY few OFFSET 2 FETCH FIRST 5 ROWS WITH TIES) s WHERE few > 0') > 0);
SELECT t.equal(t.same('SELECT id FROM o ORDER BY few OFFSET 5 FETCH FIRST 0 ROWS WITH TIES'), 0);

-- Squares of these have more digits than NUMERIC holds.
SELECT t.twin('extreme', 'huge numeric, tiny numeric');
SELECT t.both('INSERT INTO extreme SELECT 9e131071 + i, 4e-500 + i * 1e-500 + i % 2 * 1e-16383 FROM generate_series(1, 5) i');
SELECT t.equal(t.same('SELECT variance(huge), variance(tiny), stddev_pop(tiny) FROM extreme'), 1);
