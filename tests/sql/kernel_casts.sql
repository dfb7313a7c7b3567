-- Casts from text and to it, formats, and arithmetic on times and intervals.
SELECT setseed(0.61);
SET jit = off;
SET datestyle = 'ISO, MDY';

SELECT t.twin('c', 'id int, number text, stamp_text text, day_text text, word text, day date, stamp timestamp,
                    zoned timestamptz, later timestamp, span interval, n int, x float8');
INSERT INTO h.c
SELECT i, CASE WHEN i % 40 = 0 THEN t.pick('NaN', ' 1', '+2.50', '-0.0', '1e-40', '9e37', NULL)
               ELSE t.pick('', '-') || floor(10 ^ (random() * 30))::numeric || t.pick('', '.', '.5', '.0050', 'e-3', '.25E+4') END,
       CASE WHEN i % 40 = 1 THEN t.pick('infinity', 'epoch', '1066-10-14', '0100-01-01 BC', '2200-02-28 24:00', NULL)
            ELSE stamp || t.pick('', '', '+02', 'Z') END,
       to_char(stamp, t.pick('YYYY-MM-DD HH24:MI:SS', 'YYYY-MM-DD HH24:MI:SS', 'YYYY-FMMM-FMDD HH24:MI', 'YYYY/MM/DD')),
       t.pick('t', 'OFF', 'yes', ' f', NULL), stamp, stamp, stamp AT TIME ZONE 'UTC',
       stamp + t.pick('1', '-1', '0.001')::float8 * t.below(900) * interval '23 hours 7 minutes',
       make_interval(0, t.below(40) - 20, 0, t.below(80) - 40, 0, 0, nullif(t.below(9), 0) * (random() - 0.5) * 1e5),
       t.below(90) - 30, (random() - 0.2) * 4e9
FROM generate_series(1, 1100) AS i,
     LATERAL (SELECT ('{2024-03-10,2024-11-03,2024-02-29,2024-01-31,1999-12-31,1883-11-18,2011-12-30,NULL}'::timestamp[])[1 + i % 8]
                     + t.below(50) * interval '29 minutes' + t.pick('0', '1.5', '0.000001', '59.12345')::interval AS stamp) AS s;
INSERT INTO a.c TABLE h.c;

SELECT t.equal(t.same_values($$number::numeric, number::numeric(45, 3), number::float8, number::float4, number::numeric::float8,
    word::bool, stamp::text::timestamp::time::text::time, md5(id::text)::uuid, span::text::interval, ('\x' || md5(word))::bytea,
    format('{%s, %s}', id, n)::int[], format('[%s, "%s"]', n, word)::jsonb, format('10.0.%s.1', id % 256)::inet,
    make_date(2000 + n, 1 + id % 12, 1 + id % 28), x::numeric, (x / 1e13)::numeric, (id / 8.0::float8 + 1e13)::numeric,
    (id / 16.0::float4 + 1000::float4)::float4::numeric$$, 'c'), 1100);

-- Floats near a half, which their first rounding may carry across it.
SELECT t.twin('halves', 'id int, x float8, r float4');
INSERT INTO h.halves SELECT i, x, x FROM generate_series(1, 1100) AS i,
    LATERAL (SELECT (floor(10 ^ (i % 16 * random())) + 0.5) / 100 * (1 - i % 2 * 2) * (1 + (i % 7 - 3) * 10::float8 ^ -(5 + i % 12)) AS x) AS s;
INSERT INTO a.halves TABLE h.halves;
SELECT t.equal(t.same_values('round(x::numeric, 2), round(r::numeric, 2), x::numeric(20, 4), round(r::numeric), x::numeric', 'halves'), 1100);

CREATE PROCEDURE compare_times() LANGUAGE plpgsql AS $$
DECLARE
    zone text;
    name text;
BEGIN
    FOREACH zone IN ARRAY '{America/New_York, Pacific/Apia, <+0530>-5:30}'::text[] LOOP
        PERFORM set_config('TimeZone', zone, true);
        FOREACH name IN ARRAY '{stamp, zoned, stamp_text::timestamptz}'::text[] LOOP
            PERFORM t.equal(t.same_values(replace($calls$
                @::text, concat(@, day), @::time, @::date, date_trunc('week', @), extract(hour FROM @), date_part('dow', @),
                to_char(@, 'YYYY-MM-DD"T"HH24:MI:SS.US'), to_char(@, 'hh12:mi am, FMDay FMDD Mon'), to_char(@, 'YYYYMMDDHH24:00'),
                to_char(@, 'HH PM "Hours" MS_SS'), to_char(@, 'SSSS FMHH24'), @ + interval '1 day', @ + span, @ - span,
                @ - n * interval '90 minutes', date_trunc('day', @, 'America/Sao_Paulo'), date_trunc('hour', @, 'Asia/Kathmandu'),
                date_bin('25 hours', @, '2024-03-01 00:00:07'), @ < later $calls$, '@', name), 'c'), 1100);
        END LOOP;
        PERFORM t.equal(t.same_values($calls$
            to_timestamp(day_text, 'YYYY-MM-DD HH24:MI:SS'), to_date(day_text, 'YYYY-MM-DD HH24:MI:SS'), to_timestamp(x), to_timestamp(n),
            to_date(to_char(day, 'DD.MM.YYYY'), 'DD.MM.YYYY'), to_timestamp(to_char(day, 'MMYYYY'), 'MMYYYY'), stamp_text::date,
            age(later, stamp)::text, age(zoned, later)::text, extract(year FROM to_timestamp(x)) $calls$, 'c'), 1100);
    END LOOP;
END $$;
CALL compare_times();

SELECT t.equal(t.same_values(replace($$
    extract(year FROM @), extract(month FROM @), extract(day FROM @), extract(hour FROM @), extract(minute FROM @),
    extract(second FROM @), extract(epoch FROM @), date_part('epoch', @), date_part('hour', @), (@ * n)::text,
    (n / 2.0 * @)::text$$, '@', name), 'c'), 1100)
FROM unnest(ARRAY['span', '(later - stamp)', 'age(later, stamp)']) AS name;
SELECT t.equal(t.same('SELECT n, sum(span), avg(span), min(span), max(span), avg(later - stamp) FILTER (WHERE id % 9 = 0),
                              count(DISTINCT span) FROM c GROUP BY n'), 90);
SELECT t.equal(t.same_order('SELECT id FROM c ORDER BY span DESC, later - stamp, id'), 1100);
SELECT t.assert(t.same($$SELECT a.id, b.id FROM c a JOIN c b ON a.later - a.stamp = b.n * interval '23 hours 7 minutes'$$) > 50);
SELECT t.assert(t.same($$SELECT min(id) FROM c GROUP BY n % 3 * interval '1 day' + id % 3 * interval '24 hours'$$) = 7);

SELECT t.equal(t.same_values(call, 'c'), -1, call)
FROM unnest(ARRAY['number::int8', 'number::numeric(20, 2)', 'word::date', 'word::jsonb', $$to_date(day_text, 'YYYY-DD-MM HH24:MI:SS')$$,
                  'make_date(n, 2, 29)', 'to_timestamp(x * 1e6)', 'span * floor(x)', 'stamp - span * 1e5']) AS call;
SELECT t.equal(t.same($$SELECT sum(interval '100 months' * (n + 1e6)) FROM c$$), -1);

-- Only the whole of a sum of intervals must be in range.  In heap's order no part of these overflows, but each extent does.
SELECT t.twin('swing', 'id int, span interval');
INSERT INTO h.swing SELECT i, ('{2147483647 mons,-2147483647 mons,2147483647 days,-2147483647 days,2562047788 hours,-2562047788 hours}'::interval[])[1 + i % 6]
FROM generate_series(0, 599) AS i;
INSERT INTO h.swing VALUES (600, '-2147483648 mons 2147483647 days 1 second'), (601, NULL);
INSERT INTO a.swing SELECT * FROM h.swing ORDER BY id % 2;
SELECT t.equal(t.same('SELECT sum(span)::text, avg(span)::text, sum(span) FILTER (WHERE id > 600) FROM swing'), 1);
SELECT t.equal(t.same('SELECT id / 12, sum(span)::text, avg(span)::text FROM swing GROUP BY ROLLUP (1)'), 52);
SELECT t.equal(t.same(format('SELECT %s(span) FROM swing WHERE id IN (%s, %2$s + 6)', name, id)), -1)
FROM unnest('{sum, avg}'::text[]) AS name, generate_series(0, 5) AS id;
SELECT t.equal(t.host_calls($$x::numeric::text::numeric, later::timestamptz::time, age(later, stamp), stamp + span * n, to_timestamp(x),
                              format('[%s]', n)::jsonb, date_bin('1 hour', zoned, '2020-01-01'), to_char(stamp, 'HH24:MI')$$, 'c'), 0);
