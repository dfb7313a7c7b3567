-- Partitions that their bounds rule out are not opened.  Each has one block, so blocks_total counts the others.

SELECT t.both($$CREATE TABLE daily (day date, shop int, note text) PARTITION BY RANGE (day);
    CREATE TABLE other_days PARTITION OF daily DEFAULT;
    CREATE TABLE tomorrow (gone int, note text, shop int, day date) PARTITION BY LIST ((shop % 3));
    ALTER TABLE tomorrow DROP gone;
    CREATE TABLE tomorrow_0 PARTITION OF tomorrow FOR VALUES IN (0, NULL);
    CREATE TABLE tomorrow_1 PARTITION OF tomorrow FOR VALUES IN (1, 2) PARTITION BY HASH (note);
    CREATE TABLE tomorrow_1a PARTITION OF tomorrow_1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE tomorrow_1b PARTITION OF tomorrow_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    ALTER TABLE daily ATTACH PARTITION tomorrow FOR VALUES FROM ('2030-01-11') TO ('2030-01-12')$$);
SELECT t.both(format('CREATE TABLE day_%s PARTITION OF daily FOR VALUES FROM (%L) TO (%L)', i, date '2030-01-01' + i, date '2030-01-02' + i))
FROM generate_series(0, 9) i;
SELECT t.both($$INSERT INTO daily SELECT date '2030-01-01' + nullif(i % 13, 12), nullif(i % 7, 6), 'n' || i % 5 FROM generate_series(1, 1300) i$$);
SET test.day = '2030-01-03';

CREATE FUNCTION public.opens(partitions int, condition text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.assert(t.same('SELECT * FROM daily WHERE ' || condition) >= least(partitions, 1), condition);
    PERFORM t.equal(blocks_total, partitions, condition) FROM aisle.last_query;
END $$;

SELECT public.opens(partitions, condition) FROM (VALUES
    (14, 'true'), (14, $$note <> 'n1'$$), (1, $$day = '2030-01-04'$$), (3, $$'2030-01-03' > day$$),
    (2, $$day IN ('2030-01-01', '2030-01-09', NULL)$$), (1, 'day IS NULL'), (2, $$day = '2030-01-02' OR day = '2030-01-12'$$),
    (14, $$day = '2030-01-02' OR shop = 1$$), (0, $$day = '2030-01-02' AND day > '2030-01-05'$$),
    (3, $$day = '2030-01-11'$$), (1, $$day = '2030-01-11' AND shop % 3 = 0$$), (1, $$day = '2030-01-11' AND shop % 3 = 2 AND note = 'n1'$$),
    (1, $$day = current_setting('test.day')::date + 1$$), (0, $$day = current_setting('test.absent', true)::date$$),
    (2, $$day = ANY (ARRAY[current_setting('test.day')::date, '2030-01-01'])$$)) v (partitions, condition);
SELECT t.equal(t.same($$SELECT * FROM daily WHERE day = (SELECT min(day) + 2 FROM day_0)$$), 100);
SELECT t.equal(blocks_total, 2) FROM aisle.last_query;

-- One plan prunes anew in each execution.
SET plan_cache_mode = force_generic_plan;
SET aisle.engine = required;
PREPARE days (date, date) AS SELECT count(*) AS n FROM a.daily WHERE day BETWEEN $1 AND $2;
EXECUTE days('2030-01-02', '2030-01-02') \gset
SELECT t.equal(:n, 100), t.equal(blocks_total, 1) FROM aisle.last_query;
EXECUTE days('2030-01-05', '2030-01-08') \gset
SELECT t.equal(:n, 400), t.equal(blocks_total, 4) FROM aisle.last_query;
EXECUTE days(NULL, '2030-01-08') \gset
SELECT t.equal(:n, 0), t.equal(blocks_total, 0) FROM aisle.last_query;

-- A condition that guards another does so here too.
PREPARE guarded (int) AS SELECT count(*) AS n FROM a.daily WHERE $1 = 0 OR day = date '2030-01-01' + 8 / $1;
EXECUTE guarded(0) \gset
SELECT t.equal(:n, 1300);
EXECUTE guarded(4) \gset
SELECT t.equal(:n, 100), t.equal(blocks_total, 1) FROM aisle.last_query;

-- Small partitions are copied from shared buffers into memory, but only so many: each of these has 140 pages.
RESET ALL;
CREATE TABLE a.slices (part int, noise bytea) PARTITION BY LIST (part);
SELECT format('CREATE TABLE a.slice_%s PARTITION OF a.slices FOR VALUES IN (%1$s) USING aisle', i) FROM generate_series(1, 10) i \gexec
CREATE TABLE h.noise AS
SELECT string_agg(sha512(int4send(i)), '') AS noise FROM generate_series(1, 18000) i GROUP BY i % 1500;
INSERT INTO a.slices SELECT part, noise FROM generate_series(1, 10) part, h.noise;
DO $$
DECLARE
    query text := 'SELECT sum(get_byte(noise, 700)) FROM a.slices';
    plan jsonb;
    pages int;
BEGIN
    PERFORM t.equal((SELECT sum(get_byte(noise, 700)) FROM a.slices), (SELECT 10 * sum(get_byte(noise, 700)) FROM h.noise));
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
    pages := (plan #>> '{0,Plan,Shared Hit Blocks}')::int + (plan #>> '{0,Plan,Shared Read Blocks}')::int;
    PERFORM t.assert(pages BETWEEN 300 AND 800, pages || ' pages through buffers');
END $$;
