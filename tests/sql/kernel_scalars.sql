-- Floats, times and comparisons, at the edges of their ranges and around changes of the clock.
SELECT setseed(0.23);
SET jit = off;

SELECT t.twin('f', 'id int, x float8, y float8, r float4, big int8, n numeric');
INSERT INTO h.f
SELECT i, CASE WHEN i % 8 = 0 THEN ('{0,-0,NaN,Infinity,-Infinity,0.5,-0.5,2.5,1e300,5e-324,NULL,1,-1,2147483647.5,1e15}'::float8[])[1 + i / 8 % 15]
               ELSE (random() - 0.3) * 10 ^ (random() * 50 - 25) END,
       floor(random() * 13 - 6) / 2, (random() - 0.5) * 10 ^ (random() * 12 - 4), hashint8(i)::int8 * hashint4(i),
       round((random() * 4)::numeric, i % 3)
FROM generate_series(1, 1100) AS i;
INSERT INTO a.f TABLE h.f;

SELECT t.assert(t.same_values(calls, 'f WHERE ' || condition) > 200, calls)
FROM (VALUES ('-x, abs(x), floor(x), ceil(x), round(x), trunc(x), sqrt(abs(x)), -r, abs(r), big::float4, r::int8', 'true'),
             ('x::numeric, r::numeric, y::numeric, round(x::numeric, 2)', 'true'),
             ('greatest(x, y, r), least(x, NULL, 0), nullif(x, 0), x IS DISTINCT FROM y, (y, x) > (0, r)', 'true'),
             ('greatest(n, 2), least(n, 2.00, big), nullif(n, 1), n IS NOT DISTINCT FROM 2, (n, id) < (2, 500)', 'true'),
             ('(y, 1 / (y - 1)) < (0, 1), CASE WHEN y <> 0 THEN 1 / y END + CASE WHEN y <> 0 THEN 1 / y END', 'true'),
             ('ln(x), log(x)', 'x > 0'),
             ('sign(x), atan(x), atan2(x, y), cbrt(x), asin(y / 3), acos(y / 3), tan(r), radians(r), degrees(r)', 'true'),
             ('exp(x), sin(x), cos(x), x::int2, x::int4, x::int8', 'abs(x) < 700'),
             ('x::float4, power(abs(x), y), x ^ 3', 'abs(x) BETWEEN 1e-30 AND 1e30')) AS cases (calls, condition);
SELECT t.equal(t.same_values(call, 'f WHERE x IS DISTINCT FROM $$NaN$$'), -1, call)
FROM unnest('{sqrt(x), ln(y), exp(x), x::float4, x::int4, r::int2, sin(x), asin(y), radians(x), y ^ y, x ^ 2}'::text[]) AS call;

-- Parts that several aggregates share, some of them guarded.
SELECT t.equal(t.same('SELECT sum(n * 2), sum(n * 2 + 1), max((n * 2 + 1) / 3), sum(id / n) FILTER (WHERE n <> 0),
                              sum(CASE WHEN n <> 0 THEN id / n END), sum(coalesce(nullif(n, 1), 0)) FROM f GROUP BY y'), 13);

SELECT t.twin('moment', 'id int, day date, stamp timestamp, zoned timestamptz, span interval');
INSERT INTO h.moment
SELECT i, stamp::date + i % 2, stamp, (stamp + (i % 7 - 3) * interval '4 hours') AT TIME ZONE 'UTC',
       nullif(i % 4, 3) * interval '12 hours' + i % 3 * interval '1 month -30 days'
FROM generate_series(1, 1100) AS i,
     LATERAL (SELECT ('{2024-03-10,2024-11-03,2024-04-07,2024-10-06,2024-02-10,2024-03-09,2024-01-31,2011-12-30,2018-11-04,
                        1999-12-31,1883-11-18,2024-12-03,NULL}'::timestamp[])[1 + i % 13]
                     + floor(random() * 14 - 2) * interval '15 minutes' - i % 5 / 3 * random() * interval '1 day' AS stamp) AS s;
INSERT INTO a.moment TABLE h.moment;

CREATE PROCEDURE compare_times() LANGUAGE plpgsql AS $$
DECLARE
    zone text;
    name text;
BEGIN
    FOREACH zone IN ARRAY '{UTC, America/New_York, Australia/Lord_Howe, Pacific/Apia, America/Sao_Paulo}'::text[] LOOP
        PERFORM set_config('TimeZone', zone, true);
        FOREACH name IN ARRAY '{day, stamp, zoned}'::text[] LOOP
            PERFORM t.assert(t.same_values(replace($calls$
                @ + interval '1 month', @ - interval '1 month 1 day 90 minutes', @ + interval '1 day', @ - interval '36 hours',
                @ + interval '-13 months 2 days', extract(epoch FROM @), date_part('epoch', @), @ < stamp, @ = day, zoned >= @,
                @::timestamptz, @ AT TIME ZONE 'America/New_York', @ AT TIME ZONE 'utc', @ AT TIME ZONE 'EST',
                to_char(@, 'YYYY-MM-DD'), to_char(@, 'FMMonth, Dy Q IW'), to_char(@, 'DD HH24'), to_char(@, ''),
                greatest(@, zoned), (@, id) > (stamp, 600) $calls$, '@', name), 'moment') >= 1100);
        END LOOP;
        PERFORM t.equal(t.same_values($calls$
            extract(second FROM zoned), extract(milliseconds FROM stamp), extract(microseconds FROM stamp), date_part('second', stamp),
            zoned - stamp, extract(epoch FROM stamp - day), zoned - stamp > interval '4 hours', zoned - stamp <= span,
            span = interval '1 day', greatest(span, interval '24 hours'), stamp + span $calls$, 'moment WHERE id > 0'), 1100);
    END LOOP;
END $$;
CALL compare_times();
SELECT t.equal(t.same_values($$zoned + interval '300000 years'$$, 'moment'), -1);
SELECT t.equal(t.host_calls($$zoned + interval '1 day', zoned AT TIME ZONE 'Asia/Tokyo', stamp < zoned, day < stamp,
                              extract(epoch FROM zoned - stamp), extract(second FROM zoned), zoned - stamp < span$$, 'moment'), 0);
SELECT t.equal(t.host_calls('sqrt(abs(r)), r::numeric, y::int, exp(y), greatest(x, y)', 'f'), 0);
SELECT t.equal(t.same_values($$CASE WHEN x > 1 THEN 'high' WHEN y > 0 THEN NULL WHEN r > 1 THEN '' ELSE 'low' END$$, 'f'), 1100);

-- Infinite values make the bounds unsafe, and PostgreSQL does the work for them.
SELECT t.both($$INSERT INTO moment VALUES (0, 'infinity', '-infinity', 'infinity', '1 day')$$);
SELECT t.equal(t.same_values($$day + interval '1 month', extract(epoch FROM zoned), day < stamp, stamp::timestamptz$$, 'moment'), 1101);
