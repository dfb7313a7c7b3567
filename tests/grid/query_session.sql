-- What nodes lack stays on the controller: the session, users' functions and types, and privileges.

CREATE TYPE public.mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE public.point2 AS (x int, mood mood);
CREATE DOMAIN public.positive AS int CHECK (VALUE > 0);
CREATE FUNCTION public.halved(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 / 2; END';
SELECT t.placed('event', 'k positive, at timestamptz, owner name, mood mood, moods mood[], spot point2, kind regclass, f float8, word text',
                'distribute_on = k');
SELECT t.both($$INSERT INTO event SELECT i, timestamptz '2030-01-01 20:00 UTC' + (i - 1) * interval '1 day', (ARRAY['reader', 'other'])[i % 2 + 1],
                       m, ARRAY[m], (i, m)::point2, 'public.point2', 0.1::float8 + 0.2::float8 * i, CASE i % 2 WHEN 0 THEN i::text ELSE 'secret' END
                FROM generate_series(1, 60) i, LATERAL (SELECT (enum_range(NULL::mood))[i % 3 + 1]) s (m)$$);

SELECT t.equal(t.same('TABLE event'), 60),
       t.planned($$SELECT mood, count(spot), count(DISTINCT k) FROM event WHERE mood IN ('sad', 'glad') AND mood <> 'fine' GROUP BY mood$$, 2,
                 'Gather.*partial.*Filter'),
       t.equal(t.same_order('SELECT mood, max(moods), min(k) FROM event GROUP BY mood ORDER BY mood LIMIT 2'), 2),
       t.planned($$SELECT k FROM event WHERE mood > 'sad' AND k < 10$$, 6, 'nodes lack.*Gather.*Filter: [^\n]*< 10'),
       t.equal(t.same($$SELECT kind::text, (spot).mood, count(*) FROM event WHERE moods @> '{glad}' GROUP BY 1, 2$$), 1),
       t.equal(t.same('SELECT * FROM event a JOIN event b ON a.spot = b.spot'), 60),
       t.equal(t.same('SELECT a.spot, b.spot FROM event a JOIN (SELECT * FROM event WHERE k < 3) b USING (mood)'), 40),
       t.equal(t.same('SELECT halved(k), count(*) FROM event WHERE halved(k) < 4 GROUP BY 1'), 4),
       t.pruned('SELECT * FROM event WHERE k = 7', 1, 1);

-- G12, and E8
SET plan_cache_mode = force_generic_plan;
PREPARE on_day (int) AS SELECT t.equal(min(k), $1) FROM a.event WHERE at::date = '2030-01-02';
SET TimeZone = UTC;
EXECUTE on_day(2);
SET TimeZone = 'Asia/Tokyo';
EXECUTE on_day(1);
SET DateStyle = 'German';
SET extra_float_digits = 0;
SELECT t.planned($$SELECT min(at::text), min(f::text), min(to_char(at, 'HH24 TZ')) FROM event$$, 1, 'partial');
SELECT t.planned($$SELECT min(concat('at ', at, k)), min(concat_ws('/', f, ARRAY[at])), min(array_to_string(ARRAY[f, NULL], '/', '-'))
                   FROM event$$, 1, 'partial'),
       t.planned($$SELECT count(*) FROM event WHERE concat(kind, mood) = 'point2sad'$$, 1, 'nodes lack.*Gather');
SET timezone_abbreviations = 'India';
SET quote_all_identifiers = on;
SELECT t.equal(t.same(format('SELECT k FROM event WHERE %s', condition), engine), rows, condition)
FROM (VALUES ($$at AT TIME ZONE 'IST' = '2030-01-02 01:30'$$, 1), ($$quote_ident(word) = '"secret"'$$, 30)) cases (condition, rows),
     unnest('{off, required}'::text[]) engine;
RESET timezone_abbreviations;
RESET quote_all_identifiers;
RESET DateStyle;
RESET extra_float_digits;
SELECT t.planned($$SELECT count(*) FROM event WHERE at > now() AND owner <> current_user$$, 1, 'partial');

-- E5: what a guard keeps from being evaluated is not evaluated for the nodes either.
PREPARE guarded (int) AS SELECT t.equal(sum(CASE WHEN k > 99 THEN 10 / $1 ELSE 1 END), 60) FROM a.event WHERE $1 = 0 OR k > 10 / $1;
EXECUTE guarded(0);
SELECT t.equal(t.same('SELECT sum(10 / (k - 7)) FROM event'), -1);

-- Subscripts, which a null array guards.
CREATE DOMAIN public.words AS text[];
SELECT t.placed('basket', 'k int, items int[], tags words, body jsonb, moods mood[], nothing int[]', 'distribute_on = k');
SELECT t.both($$INSERT INTO basket SELECT i, ARRAY[i % 3, i], ARRAY['tag ' || i % 2], jsonb_build_object('a', ARRAY[i % 5]), '{sad}'
                FROM generate_series(1, 60) i$$);
SELECT t.planned($$SELECT tags[1], items[:1], sum(items[k % 3]), sum(body['a'][0]::int) FROM basket GROUP BY 1, 2$$, 6, 'partial'),
       t.equal(t.same('SELECT moods[1], count(*) FROM basket GROUP BY 1'), 1);
PREPARE subscripted (int) AS SELECT t.equal(count(nothing[10 / $1]), 0) FROM a.basket;
EXECUTE subscripted(0);

-- E9: rescans, and cursors.
SELECT t.equal(t.same('SELECT n, (SELECT max(k) FROM event WHERE k <= n AND random() < 2) FROM generate_series(1, 5) n', 'on'), 5);
SELECT t.equal(t.same('SELECT n, ARRAY(SELECT k FROM event WHERE k <= n ORDER BY k LIMIT n) FROM generate_series(1, 5) n', 'on'), 5);
DO $$
DECLARE
    sums SCROLL CURSOR FOR SELECT k FROM a.event WHERE k <= 3 GROUP BY k;
    first int;
    again int;
BEGIN
    INSERT INTO a.event (k) VALUES (1);
    OPEN sums;
    DELETE FROM a.event WHERE k <= 3;
    FETCH sums INTO first;
    FETCH sums INTO again;
    FETCH PRIOR FROM sums INTO again;
    PERFORM t.assert(first = again AND first <= 3, 'the cursor keeps its snapshot and its order');
    CLOSE sums;
    ROLLBACK;
END $$;

-- O1, O2 and O4
CREATE ROLE reader;
CREATE FUNCTION public.owns(name) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN $1 = current_user; END';
SET ROLE reader;
SELECT t.fails('SELECT count(*) FROM a.event', '42501'), t.fails($$SELECT aisle.run_fragment('', 1)$$, 'controller');
RESET ROLE;
SELECT t.both('GRANT SELECT ON event TO reader; ALTER TABLE event ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON event USING (owner = current_user)');
SET ROLE reader;
SELECT t.planned('SELECT count(*), sum(k) FROM event WHERE word::int < 9', 1, 'partial');
RESET ROLE;
SELECT t.both('ALTER POLICY own ON event USING (owns(owner))');
SET ROLE reader;
SELECT t.equal(t.same('SELECT k FROM event WHERE word::int < 9'), 4), t.pruned('SELECT k FROM event WHERE k = 4', 1, 1);
RESET ROLE;
SELECT t.both('CREATE VIEW mine WITH (security_barrier) AS SELECT * FROM event WHERE halved(k) * 2 = k');
SELECT t.equal(t.same('SELECT k FROM mine WHERE word::int < 9'), 4);

-- E11: the nodes stop too, and the connection goes on.
SELECT t.placed('many', 'k int', 'distribute_on = k');
INSERT INTO a.many SELECT generate_series(1, 200000);
SET statement_timeout = '300ms';
SELECT t.fails('SELECT count(*) FROM a.many a, a.many b WHERE a.k % (b.k + 1) = 200001', '57014');
RESET statement_timeout;
SELECT t.equal(count(*), 200000) FROM a.many;
