-- Small cases that columnar engines are known to get wrong, with the rows in the tail, in extents and in both.
SET client_min_messages = warning;
SELECT t.twin('edge', $$id int NOT NULL, x int, money numeric(8, 2), day date, big bigint, code char(5),
                        name varchar(9) COLLATE "en-x-icu", divisor int$$);
\set fill 'SELECT t.both($$INSERT INTO edge VALUES (1, 1, ''NaN'', ''infinity'', 1::int8 << 60, ''ab'', ''n9x'', 0), (2, 1, 3, ''2030-01-01'', (1::int8 << 60) + 2, ''abc'', ''N9'', 5), (3, 4, NULL, NULL, NULL, NULL, ''n9x'', 5), (4, NULL, 3, NULL, NULL, ''ab '', NULL, 2), (5, NULL, 1, NULL, NULL, '''', ''n8'', 1)$$)'

CREATE FUNCTION pg_temp.check() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.assert(t.same_order(query) > 0, query) FROM unnest(ARRAY[
        'SELECT sum(x) FILTER (WHERE x > 1), sum(DISTINCT x), sum(length(x::text)) FROM edge',
        'SELECT sum(money), max(money), min(money), max(day + 1), avg(big), min(-7 * x / 2) FROM edge',
        'SELECT count(*), max(length(code)) FROM edge WHERE code = ''ab''',
        'SELECT name, count(*) FROM edge WHERE name LIKE ''n9%'' GROUP BY name',
        'SELECT CASE WHEN divisor <> 0 THEN 10 / divisor END FROM edge ORDER BY 1',
        'SELECT count(*) FROM edge WHERE x NOT IN (2, NULL)', 'SELECT count(*) FROM edge WHERE x = ALL (''{}'')',
        'SELECT count(r.id), count(*) FILTER (WHERE r.id IS NULL) FROM edge l LEFT JOIN edge r ON r.id = l.x',
        'SELECT x FROM edge ORDER BY x NULLS FIRST LIMIT 3', 'SELECT x FROM edge ORDER BY x DESC LIMIT 1',
        'SELECT x FROM edge ORDER BY x DESC NULLS LAST LIMIT 2',
        'SELECT id, n FROM edge o, LATERAL (SELECT count(*) n FROM edge WHERE id <= o.id) c ORDER BY id']) query;
    PERFORM t.equal(t.same(query), -1::bigint, query)
    FROM unnest(ARRAY['SELECT max(x + 2147483647) FROM edge', 'SELECT sum(10 / divisor) FROM edge']) query;
END $$;

:fill;
SELECT pg_temp.check();
CALL aisle.groom('a.edge');
SELECT pg_temp.check();
:fill;
SELECT pg_temp.check();

-- S4: the bounds of an extent that was groomed together with a later row.  S3: a case-blind DELETE.
SELECT t.twin('tree', 'x int, word text COLLATE aisle.case_blind');
SELECT t.both($$INSERT INTO tree VALUES (1, 'oak'), (2, 'Pine')$$);
CALL aisle.groom('a.tree');
SELECT t.both($$INSERT INTO tree VALUES (50, 'oak')$$);
CALL aisle.groom('a.tree');
SELECT t.equal(extents, 1), t.equal(t.same('SELECT * FROM tree WHERE x = 1'), 1), t.equal(t.same('SELECT * FROM tree WHERE x = 50'), 1)
FROM aisle.tables WHERE table_name = 'a.tree'::regclass;
SELECT t.both($$INSERT INTO tree VALUES (3, 'Oak')$$), t.equal(t.both($$DELETE FROM tree WHERE word = 'OAK'$$), 3),
       t.equal(t.same('TABLE tree'), 1);

-- E8: a plan does not freeze now().
SELECT t.twin('moment', 'at timestamptz'), t.both('INSERT INTO moment SELECT now() FROM generate_series(1, 2000)');
PREPARE past (int) AS SELECT t.equal(count(*), $1) FROM a.moment WHERE at < now();
SET plan_cache_mode = force_generic_plan;
BEGIN;
INSERT INTO a.moment SELECT now() FROM generate_series(1, 2000);
EXECUTE past(2000);
COMMIT;
EXECUTE past(4000);

-- A deleted row raises nothing, though its extent still holds it.
SELECT t.both('DELETE FROM edge WHERE divisor = 0');
SELECT t.equal(t.same('SELECT sum(10 / divisor) FROM edge'), 1::bigint);
