-- NUMERIC of every size and display scale: as scaled integers, packed, and in PostgreSQL's form.
SELECT setseed(0.41);
SET jit = off;

CREATE FUNCTION digits(most int) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg((ARRAY['0', '9', '5', floor(random() * 10)::text])[style], ''), '')
    FROM (SELECT 1 + floor(random() * 6)::int AS wanted, floor(random() * (most + 1))::int AS n) AS s,
         LATERAL (SELECT CASE WHEN random() < 0.1 THEN 4 ELSE least(wanted, 4) END AS style
                  FROM generate_series(1, n)) AS d
$$;
CREATE FUNCTION number(whole int, decimals int) RETURNS numeric LANGUAGE sql AS $$
    SELECT CASE WHEN random() > 0.03 THEN
        (CASE WHEN random() < 0.3 THEN '-0' ELSE '0' END || digits(whole) || '.' || digits(decimals))::numeric END
$$;

SELECT t.twin('n', 'id int, money numeric(12,2), fine numeric(18,9), whole int8, mixed numeric,
                    wide numeric(38,10), huge numeric, odd numeric');
INSERT INTO h.n
SELECT i, number(9, 2), number(8, 9), number(18, 0), number(5, 5), number(27, 10), number(70, 90),
       CASE WHEN random() < 0.2 THEN (ARRAY['NaN', 'Infinity', '-Infinity', '0.00'])[1 + i % 4]::numeric
            ELSE number(6, 6) END
FROM generate_series(1, 1100) AS i;
INSERT INTO a.n TABLE h.n;

DO $$
DECLARE
    columns text[] := '{money, fine, whole::numeric, mixed, wide, huge, odd, (money / 7)}';
    x text;
    y text;
BEGIN
    FOREACH x IN ARRAY columns LOOP
        FOREACH y IN ARRAY columns LOOP
            PERFORM t.assert(t.same_values(format(
                '%1$s + %2$s, %1$s - %2$s, %1$s * %2$s, %1$s / %2$s, %1$s %% %2$s, %1$s < %2$s, %1$s = %2$s,
                 round(%1$s / %2$s, 2), trunc(%1$s / %2$s, 5), ceil(%1$s / %2$s), %1$s / %2$s >= 1,
                 %1$s / %2$s * %2$s > %1$s, %1$s / %2$s * %2$s = %1$s,
                 CASE %1$s / 3 WHEN 0 THEN NULL ELSE %2$s / %1$s END <= %1$s * 0.5', x, y),
                format('n WHERE %s <> 0', y)) > 500);
        END LOOP;
        PERFORM t.equal(t.same_values(format(
            '-%1$s, abs(%1$s), floor(%1$s), ceil(%1$s), round(%1$s), round(%1$s, 3), round(%1$s, -2), round(%1$s, -4),
             round(%1$s, 70), trunc(%1$s, 1), trunc(%1$s, -5), %1$s::float8, coalesce(%1$s, 0), sqrt(abs(%1$s * 2)),
             %1$s::text', x),
            'n'), 1100);
        PERFORM t.assert(t.same_values(format('%1$s::int4, %1$s::float4, %1$s::numeric(9,2), %1$s::numeric(5,-2)', x),
                                       format('n WHERE abs(%s) < 999999', x)) > 50);
        PERFORM t.equal(t.same_order(format('SELECT id FROM n ORDER BY %s DESC, id', x)), 1100);
        PERFORM t.equal(t.same(format('SELECT id %% 300, sum(%1$s), avg(%1$s), trim_scale(min(%1$s)),
                                       trim_scale(max(%1$s)), count(DISTINCT %1$s) FROM n GROUP BY 1', x)), 300);
        PERFORM t.assert(t.same(format('SELECT min(id), count(*) FROM n GROUP BY %s', x)) > 100);
        PERFORM t.equal(t.same_values(format('1 / %s', x), 'n'), -1);
        PERFORM t.equal(t.same_values(format('1 / %s > 5', x), 'n'), -1);
        PERFORM t.equal(t.same(format('SELECT sum(%1$s), sum(-abs(%1$s) / 3), sum(%1$s * 0) FROM n', x)), 1);
        PERFORM t.equal(t.same_values(format('%s::int2', x), 'n'), -1);
        PERFORM t.equal(t.same_values(format('%s::numeric(4,1)', x), 'n'), -1);
    END LOOP;
END $$;

SELECT t.assert(t.same('SELECT x.id, y.id FROM n AS x JOIN n AS y ON x.odd = y.mixed') > 100);
SELECT t.equal(t.same_values('huge * 1e131000 * 1e60', 'n'), -1);
SELECT t.equal(t.same_values('huge * 1e-16380, money / 1e2000', 'n WHERE id < 20'), 19);

-- Enough groups and extents for the workers' sums to be merged.
SELECT t.twin('many', 'k int, x numeric(9,2)');
SELECT t.both('INSERT INTO many SELECT i % 9000, i / 100.0 FROM generate_series(1, 140000) AS i');
SELECT t.equal(t.same('SELECT k, sum(x / 3), max(x / 3) FROM many GROUP BY k'), 9000);

SELECT t.equal(t.host_calls('money / 7 * huge, round(money / 7, 2), wide % 3, odd > wide, huge::float8, (wide / 1e20)::int8', 'n'), 0);
SELECT t.equal(t.same('SELECT sum(money + 1), sum(money - 0.5), sum(id + 3), sum(id - 4), avg(whole + 5), sum(DISTINCT id % 3 + 1)
                       FROM n GROUP BY id / 2'), 551);
SELECT t.equal(t.same('SELECT sum(k + 1), sum(x - 2), count(*) FROM many WHERE k < ' || bound), 1) FROM unnest('{0, 5, 9000}'::int[]) AS bound;

-- Subtotals near 38 digits are added up for a rollup, and a part that a CASE guards is shared only if it is sure to be computed.
SELECT t.twin('parts', 'id int, n numeric');
SELECT t.both('INSERT INTO parts SELECT i, round(9e29 * sign(i % 9 - 1.0) + i, i % 3) FROM generate_series(1, 3000) i');
SELECT t.equal(t.same('SELECT id % 5, id % 2, sum(n), sum(abs(n)) FILTER (WHERE id > 9) FROM parts GROUP BY ROLLUP (1, 2)'), 16);
SELECT t.equal(t.same('SELECT id FROM parts GROUP BY id HAVING CASE sum(id % 3) / 2.0 WHEN 0 THEN 0 ELSE id / (sum(id % 3) / 2.0) END > 3000'), 500);
SELECT t.equal(t.same('SELECT id FROM parts GROUP BY id HAVING CASE WHEN sum(id % 3) > 0 THEN 6 / sum(id % 3) + 6 / sum(id % 3) END = 6'), 1000);

SELECT t.equal(t.same_values(replace('sqrt(abs(@)), @ ^ 2, power(@ / 7, 2), sign(@), round(@, -3), trunc(@, -30), floor(@ * 1e-30)', '@', name), 'n'), 1100)
FROM unnest('{money, fine, mixed, wide, huge, odd}'::text[]) AS name;
SELECT t.equal(t.same_values('width_bucket(money, -50, 999.5, 7), width_bucket(mixed, 0, 100, 10), width_bucket(wide, 0, 1, 3),
                              width_bucket(mixed, 9, 0, 3), width_bucket(id::float8 / 10, 1, 100.3, 331), width_bucket(id::float8, 9, 0, 3)', 'n'), 1100);
SELECT t.equal(t.same_values('sqrt(money)', 'n'), -1);

-- Roots of 64-bit digits at each scale: around powers of ten, around squares, and of every length.
SELECT t.twin('roots', 'id int, n int8');
INSERT INTO h.roots
SELECT row_number() OVER (), n
FROM (SELECT 10::numeric ^ power + step FROM generate_series(0, 18) AS power, generate_series(-1, 1) AS step
      UNION ALL SELECT floor(2 ^ (random() * 31.4))::numeric ^ 2 + i % 3 - 1 FROM generate_series(1, 100) AS i
      UNION ALL SELECT floor(2 ^ (random() * 62.9))::int8 # i FROM generate_series(1, 200) AS i
      UNION ALL VALUES (9223372036854775807), (NULL)) AS found (n);
INSERT INTO a.roots TABLE h.roots;
SELECT t.equal(t.same_values(string_agg(format('sqrt(n * 1e-%s)::text', scale), ', '), 'roots'), 359) FROM generate_series(0, 19) AS scale;
SELECT t.equal(t.same('SELECT id % 9, sum(sqrt(n * 0.01)), avg(sqrt(n * 1e-18)), max(sqrt(n * 0.1)), min(round(sqrt(n::numeric), 3)),
                              sum(CASE WHEN n > 5 THEN sqrt(n - 5::numeric) END) FROM roots GROUP BY 1'), 9);
SELECT t.equal(t.host_calls('sqrt(abs(money))', 'n'), 0);

-- Squares just over a half, which PostgreSQL's shortened product may round down.
SELECT t.twin('halves', 'id int, x numeric');
SELECT t.both('INSERT INTO halves VALUES (1, 0.7743303266499815), (2, -0.0840613640393097), (3, 0.3555092070113284), (4, 139.6923461397487588)');
SELECT t.equal(t.same_values('x ^ 2', 'halves'), 4);

-- Digits of up to 128 bits, in segments of different widths: constant, with a dictionary, narrow and all null.
SELECT t.twin('wide', 'id int, x numeric(38, 10), y numeric(38, 30)');
SELECT t.both(format('INSERT INTO wide SELECT i, %s, nullif(i %% 50, 0) / 7e20 FROM generate_series(%s, %s) AS i', x, 1100 * n, 1100 * n + 1099))
FROM unnest(ARRAY['1e20', 'nullif(i % 3, 1) * -7e25', 'i / 3.0', 'NULL', 'nullif(i % 9, 0) * hashint4(i)::numeric * 1e8 / 7',
                  'sign(i % 2 - 0.5) * 9999999999999999999999999999.9999999999']) WITH ORDINALITY AS kinds (x, n);
SELECT t.both('INSERT INTO wide VALUES (1, -128e-10, 0), (2, 1e27, NULL)');
SELECT t.equal(t.same(query), 6602) FROM unnest(ARRAY['TABLE wide', 'SELECT id, x - y, x * 2, x::text, y::float8, x IS NULL FROM wide']) AS query;
SELECT t.equal(t.same('TABLE wide', 'off'), 6602);
SELECT t.equal(t.same('SELECT id / 1100, sum(x), avg(y), min(x), max(y), count(x), count(DISTINCT x) FROM wide GROUP BY 1'), 7);
SELECT t.equal(t.same('SELECT sum(x), min(x), max(x), count(x), sum(y) FROM wide WHERE ' || condition), 1)
FROM unnest(ARRAY['true', 'x IS NULL', 'x IS NOT NULL', 'x = 1e20', 'x > 400.5', 'x IN (1e27, -14e25)', 'x < -1e27 OR x IS NULL', 'y < 1e-20']) AS condition;
SELECT t.equal(t.same_order('SELECT id FROM wide ORDER BY x DESC NULLS LAST, y, id LIMIT 700'), 700);
SELECT t.assert(t.same('SELECT a.id, b.id FROM wide a JOIN wide b ON a.x = b.id') > 300);
SELECT t.assert(t.same('SELECT a.id FROM wide a WHERE x IN (SELECT x FROM wide WHERE id % 1000 = 1)') > 1000);
SELECT t.equal(t.both('INSERT INTO wide SELECT -id, x, y FROM wide'), 6602);
SELECT t.both('UPDATE wide SET x = -x WHERE id % 2 = 0');
CALL aisle.groom('a.wide');
SELECT t.equal(t.same('TABLE wide'), 13204);
