-- Expressions and aggregates at the edges of their types, with rows in the tail, in extents and in both.

SELECT t.twin('e', 'x int, d int, big int8, n numeric(8,2), mixed numeric, f float8, day date, at timestamptz,
                    padded char(5), short varchar(9), icu text COLLATE "en-x-icu"');
CREATE FUNCTION add_rows(copies int) RETURNS bigint LANGUAGE sql RETURN t.both(format($$
    INSERT INTO e SELECT v.* FROM generate_series(1, %s), (VALUES
        (1, 0, 1152921504606846976, 'NaN'::numeric, 1.0, 2::float8, 'infinity'::date, '2030-01-01 20:00+00'::timestamptz, 'ab', 'ab', 'n9x'),
        (1, 5, 1152921504606846978, 3, 2.50, 'NaN', '2030-05-01', '2030-03-10 07:00+00', 'ab  ', 'ab ', 'N9'),
        (4, 5, NULL, NULL, 1e17, NULL, NULL, NULL, 'é', NULL, 'a'),
        (NULL, -2, -7, -0.01, -0.000001, '-0', '1999-12-31', '1999-12-31 23:59:59.9+00', NULL, '', NULL)) v
$$, copies));

CREATE FUNCTION check_all() RETURNS void LANGUAGE plpgsql AS $check$
BEGIN
    PERFORM t.assert(t.same(query) > 0, query) FROM unnest(ARRAY[
        'SELECT sum(x) FILTER (WHERE x > 1), sum(DISTINCT x), sum(length(x::text)), count(*) FILTER (WHERE d > 9) FROM e',
        'SELECT sum(10 / d) FILTER (WHERE d <> 0), count(DISTINCT d) FILTER (WHERE x = 1), stddev(x) FILTER (WHERE d > 0) FROM e',
        'SELECT sum(n), max(n), min(n), avg(n), max(f), min(f), max(day), min(day) FROM e',
        'SELECT day + 1, day - 1, day::timestamp, extract(year FROM day), date_trunc(''month'', day) FROM e',
        'SELECT big / 2, big % 2, -7 / (x + 1), big::numeric * big * big, x::int2 + d::int2 FROM e',
        'SELECT avg(big), sum(big), avg(x), sum(mixed), avg(mixed), sum(mixed * mixed), sum(mixed * mixed * mixed) FROM e',
        'SELECT mixed + 0.5, mixed * n, -mixed, round(mixed, 1), trunc(mixed), mixed::float8, coalesce(n, mixed, 7) FROM e',
        'SELECT x, sum(CASE WHEN d = 0 THEN 1.5 ELSE 0 END), sum(CASE WHEN d > 0 THEN mixed END) FROM e GROUP BY x',
        'SELECT padded, length(padded), octet_length(padded), padded || ''|'', padded = short FROM e WHERE padded = ''ab''',
        'SELECT icu FROM e WHERE icu LIKE ''n9%''',
        'SELECT short, count(*) FROM e GROUP BY short',
        'SELECT padded, count(*), max(icu), min(short) FROM e GROUP BY padded',
        'SELECT CASE WHEN d <> 0 THEN 10 / d END, coalesce(x, 10 / d), d = 0 OR 10 / d > 1 FROM e GROUP BY 1, 2, 3',
        'SELECT x FROM e WHERE d <> 0 AND 10 / d = 2',
        'SELECT 1 FROM e WHERE 10 / d = 2 HAVING 1 < 2',
        'SELECT x FROM e WHERE x = ALL (''{}'')',
        'SELECT x NOT IN (2, NULL), x IN (1, NULL), x = ANY (''{}''), x > ALL (NULL::int[]) FROM e GROUP BY 1, 2, 3, 4',
        'SELECT f FROM e WHERE f > 9',
        'SELECT f FROM e WHERE f = 0',
        'SELECT count(*), sum(x), max(icu), array_agg(x) FROM e WHERE false',
        'SELECT count(*), sum(x), avg(f), array_agg(x) FROM e WHERE x > 9',
        'SELECT at::date, extract(hour FROM at), date_trunc(''day'', at), count(*) FROM e GROUP BY 1, 2, 3',
        'SELECT count(DISTINCT at - timestamptz ''2000-01-01'') FROM e',
        'SELECT ROW(x, d) IS NULL, ARRAY[x, d], to_jsonb(icu), x::oid FROM e GROUP BY 1, 2, 3, 4']) query;
    PERFORM t.equal(t.same(query), 0::bigint, query) FROM unnest(ARRAY[
        'SELECT x FROM e WHERE x NOT IN (2, NULL)', 'SELECT x FROM e WHERE x = ANY (''{}'')',
        'SELECT x FROM e WHERE day = timestamp ''2030-05-01 09:00''']) query;
    PERFORM t.equal(t.same(format('SELECT max(%s) FROM e', failing)), -1::bigint, failing) FROM unnest(ARRAY[
        '2147483647 + x', '10 / d', '10 % d', 'big * 8', 'big::int', '(x * 10000)::int2', 'mixed::numeric(5,2)',
        'mixed::int', 'n::int', 'mixed / d', 'f / d', 'f * 1e308', 'f * 1e-320 * 1e-320', 'icu::int', 'day - day',
        '-(-2147483647 - x / x)', '(icu LIKE ''n9\'')::int']) failing;
    PERFORM t.equal(t.same('SELECT count(10 / d) FROM e'), -1::bigint);
    PERFORM t.same_order(format('SELECT x FROM e ORDER BY x %s LIMIT 3', direction))
    FROM unnest('{ASC, DESC, NULLS FIRST, DESC NULLS LAST}'::text[]) direction;
END $check$;

SET TimeZone = 'America/New_York';
SELECT add_rows(1), check_all(), t.both('TRUNCATE e');
SELECT add_rows(300), check_all();
SELECT add_rows(1);
SELECT set_config('aisle.instruction_set', name, false), check_all() FROM unnest('{portable, avx2, avx512}'::text[]) name;

-- Neither costs more than its text: a subject that is itself a CASE, and a long list of a type with no kernel.
SELECT t.same('SELECT max(' || repeat('CASE ', 40) || 'x + d' || repeat(' WHEN 1 THEN 6 WHEN 6 THEN 1 ELSE 3 END', 40) || '), count(*) FROM e GROUP BY x, d'),
       t.same('SELECT count(*) FROM e p, e q WHERE p.x = 4 AND (p.d + q.x)::text::name IN (' || string_agg(quote_literal(i), ', ') || ')')
FROM generate_series(7, 5000) i;
SELECT t.equal(t.same('SELECT x::money, count(DISTINCT d::money) FROM e GROUP BY 1'), 3::bigint);

-- A plan freezes neither a setting nor a parameter, and a parameter that guards another keeps it from failing.
SET aisle.engine = required;
SET plan_cache_mode = force_generic_plan;
PREPARE on_day AS SELECT count(*) FROM a.e WHERE at::date = '2030-01-02';
EXECUTE on_day \gset
SELECT t.equal(:count, 0);
SET TimeZone = 'Asia/Tokyo';
EXECUTE on_day \gset
SELECT t.equal(:count, 301);

PREPARE guarded (int) AS SELECT count(*) FROM a.e WHERE $1 = 0 OR x > 10 / $1;
PREPARE gated (int) AS SELECT count(*) FROM a.e p JOIN a.e q USING (big) WHERE $1 <> 0 AND p.x > 10 / $1 AND q.x > 10 / $1;
PREPARE chosen (int) AS SELECT sum(CASE WHEN $1 = 0 THEN x ELSE 10 / $1 END) AS count FROM a.e;
EXECUTE guarded(0) \gset
SELECT t.equal(:count, 1204);
EXECUTE guarded(5) \gset
SELECT t.equal(:count, 301);
EXECUTE gated(0) \gset
SELECT t.equal(:count, 0);
EXECUTE gated(20) \gset
SELECT t.equal(:count, 2 * 301 * 301);
EXECUTE chosen(0) \gset
SELECT t.equal(:count, 6 * 301);
PREPARE page (int, int) AS SELECT x FROM a.e ORDER BY x LIMIT $1 OFFSET $2;
SELECT t.fails('EXECUTE page(-1, 0)', '2201W'), t.fails('EXECUTE page(1, -1)', '2201X');
EXECUTE page(NULL, 1200);
SELECT t.equal(:ROW_COUNT, 4);
