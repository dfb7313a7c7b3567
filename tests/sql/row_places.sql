-- Small cases that columnar stores and incremental views are known to get wrong.  Each runs with its rows in the
-- tail, in an extent, and split between the two.
SET client_min_messages = warning;
SET synchronous_commit = off;
CREATE COLLATION case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
DROP ROLE IF EXISTS places_reader;
CREATE ROLE places_reader;

-- Makes the twins anew.  In 'both', the first rows are in an extent and the second in the tail.
CREATE PROCEDURE fill(place text, columns text, first text, second text, name text DEFAULT 'r') LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.both(format('DROP TABLE IF EXISTS %I CASCADE', name)), t.twin(name, columns);
    PERFORM t.both(format('INSERT INTO %I %s', name, first));
    IF place = 'both' THEN
        CALL aisle.groom(('a.' || name)::regclass);
    END IF;
    PERFORM t.both(format('INSERT INTO %I %s', name, second));
    IF place = 'extent' THEN
        CALL aisle.groom(('a.' || name)::regclass);
    END IF;
    PERFORM t.equal(CASE WHEN extents = 0 THEN 'tail' WHEN tail_rows = 0 THEN 'extent' ELSE 'both' END, place)
    FROM aisle.tables WHERE table_name = ('a.' || name)::regclass;
END $$;

-- In the engine, and in PostgreSQL's executor.
CREATE FUNCTION gives(want text, query text) RETURNS void LANGUAGE sql AS $$
    SELECT t.equal(coalesce(found.error, array_to_string(found.lines, ' ')), want, format('%s (%s, %s)', query, side, engine))
    FROM (VALUES ('h', 'off'), ('a', 'off'), ('a', 'required')) AS way (side, engine), t.answer(query, side, engine) AS found
$$;

CREATE PROCEDURE zone_maps(place text) LANGUAGE plpgsql AS $body$
BEGIN
    CALL fill(place, 'x float8, y float8', $$VALUES (2, 2), ('NaN', NULL)$$, 'VALUES (2, NULL)');
    PERFORM gives('(1)', 'SELECT count(*) FROM r WHERE ' || test) FROM unnest('{x > 9, x <> 2, y >= 2}'::text[]) test;

    CALL fill(place, 'x int2, day date', $$VALUES (7, '2030-05-01')$$, $$VALUES (7, '2030-05-01')$$);
    PERFORM gives('(2)', $$SELECT count(*) FROM r WHERE x = 7::int8 AND day < timestamp '2030-05-01 09:00'$$),
            gives('(0)', $$SELECT count(*) FROM r WHERE day = timestamp '2030-05-01 09:00'$$);

    CALL fill(place, 'x text COLLATE "en-x-icu", y text COLLATE case_blind', $$VALUES ('a', 'oak'), ('Z', 'elm')$$,
              $$VALUES ('Z', 'Oak')$$);
    PERFORM gives('(a)', $$SELECT x FROM r WHERE x < 'b'$$), gives('(3)', $$SELECT count(*) FROM r WHERE x < 'b' COLLATE "C"$$),
            t.equal(t.both($$DELETE FROM r WHERE y = 'OAK'$$), 2);

    CALL fill(place, 'x int, long text', $$VALUES (1, repeat('z', 299) || 'y'), (9, '')$$, $$VALUES (5, repeat('z', 300))$$);
    PERFORM t.both('DELETE FROM r WHERE x = 9'), gives('(5,t)', $$SELECT max(x), max(long) = repeat('z', 300) FROM r$$),
            t.both('INSERT INTO r VALUES (50)');
    CALL aisle.groom('a.r');
    PERFORM gives('(1)', 'SELECT count(*) FROM r WHERE x = ' || x) FROM unnest('{1, 50}'::int[]) x;

    CALL fill(place, 'x int', 'VALUES (1), (8), (NULL)', 'VALUES (3), (9)');
    PERFORM t.both('CREATE INDEX ON r (x)'), gives('() (9) (8) (3) (1)', 'SELECT x FROM r ORDER BY x DESC');
    SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_nestloop = off;
    PERFORM gives('(4)', 'SELECT count(*) FROM r JOIN r AS other USING (x)');

    CALL fill(place, 'id int, f float8, n numeric, span interval', $$VALUES (1, 0, 1.0, '1 day'), (2, '-0', 1.00, '24 hours')$$,
              $$VALUES (3, '-0', 1, '24 hours')$$);
    PERFORM gives('(0,1.0,"1 day") (-0,1.00,24:00:00) (-0,1,24:00:00)', 'SELECT f, n, span FROM r ORDER BY id');
END $body$;

CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO seen VALUES (old.k); RETURN NULL; END $$;

CREATE PROCEDURE changes(place text) LANGUAGE plpgsql AS $body$
BEGIN
    CALL fill(place, 'k int', 'VALUES (1), (2)', 'VALUES (3)');
    PERFORM t.equal(t.both('DELETE FROM r WHERE k <> 2'), 2), gives('(2)', 'TABLE r');
    CALL fill(place, 'k int', 'VALUES (1), (2)', 'VALUES (3)');
    PERFORM t.both('DROP TABLE IF EXISTS seen; CREATE TABLE seen (k int);
                    CREATE TRIGGER note AFTER DELETE ON r FOR EACH ROW EXECUTE FUNCTION note_row()'),
            t.equal(t.same('DELETE FROM r WHERE k <> 2 RETURNING k', 'on'), 2), gives('(1) (3)', 'TABLE seen ORDER BY 1');

    CALL fill(place, 'k int PRIMARY KEY, note text', $$VALUES (4, 'four')$$, $$VALUES (6, 'six')$$);
    PERFORM t.equal(t.both('INSERT INTO r VALUES (3), (4), (5), (6) ON CONFLICT DO NOTHING'), 2),
            t.fails('INSERT INTO a.r SELECT i, 1 / (3000 - i) FROM generate_series(1001, 3000) i', '22012'),
            t.both('INSERT INTO r SELECT generate_series(1001, 3000); REINDEX TABLE r; CREATE INDEX ON r USING hash (note)');
    SET LOCAL enable_seqscan = off;
    PERFORM gives('(2004)', 'SELECT count(*) FROM r WHERE k > 0'), gives('(4,four) (6,six)', $$
        SELECT r.* FROM (VALUES ('four'), ('six')) AS wanted (note) JOIN r USING (note) ORDER BY k$$);

    CALL fill(place, 'k int', 'VALUES (1), (2)', 'VALUES (3)');
    PERFORM t.both('ALTER TABLE r ADD c int DEFAULT 6; ALTER TABLE r ALTER c SET DEFAULT 8'), gives('(18)', 'SELECT sum(c) FROM r'),
            t.fails('ALTER TABLE a.r ADD d text; INSERT INTO a.r VALUES (4, 4, ''x''); SELECT 1 / 0', '22012'),
            t.both('ALTER TABLE r ADD d int8'), gives('(18,0)', 'SELECT sum(c), count(d) FROM r');
    CALL aisle.groom('a.r');
    PERFORM t.both('ALTER TABLE r ADD id int GENERATED ALWAYS AS IDENTITY'),
            gives('(1,6) (2,6) (3,6)', 'SELECT id, c FROM r ORDER BY 1');
    CALL fill(place, 'k int', 'VALUES (1), (2)', 'VALUES (3)');
    PERFORM t.both('ALTER TABLE r DROP k'), gives('(3)', 'SELECT count(*) FROM r');

    CALL fill(place, 'k int PRIMARY KEY', 'VALUES (1)', 'VALUES (2)');
    CALL fill(place, 'k int REFERENCES r ON DELETE CASCADE', 'VALUES (1), (2)', 'VALUES (1), (2)', 'child');
    PERFORM t.fails('INSERT INTO a.child VALUES (3)', '23503'), t.both('INSERT INTO child VALUES (1), (2)'),
            t.both('DELETE FROM r WHERE k = 1'), gives('(3)', 'SELECT count(*) FROM child');

    CALL fill(place, 'note text', 'SELECT md5(i::text) FROM generate_series(1, 700) i', 'SELECT generate_series(1, 700)');
    PERFORM t.both('DROP TABLE seen; CREATE TABLE seen (LIKE r); INSERT INTO seen TABLE r'), t.equal(t.same('TABLE seen'), 1400);
END $body$;

CREATE PROCEDURE plans(place text) LANGUAGE plpgsql AS $body$
DECLARE
    rows refcursor;
    got int[] := '{0, 0, 0}';
    value int;
BEGIN
    CALL fill(place, 'x int, at timestamptz', $$VALUES (1, '2030-01-01 20:00+00')$$, 'VALUES (2, NULL), (3, NULL)');
    PREPARE on_day AS SELECT count(*) FROM a.r WHERE at::date = '2030-01-02';
    EXECUTE 'EXECUTE on_day' INTO value;
    PERFORM t.equal(value, 0), set_config('TimeZone', 'Asia/Tokyo', true);
    EXECUTE 'EXECUTE on_day' INTO value;
    PERFORM t.equal(value, 1);
    DEALLOCATE on_day;

    OPEN rows SCROLL FOR SELECT x FROM a.r;
    FOR i IN 1..3 LOOP
        MOVE RELATIVE CASE i WHEN 3 THEN -1 ELSE 1 END FROM rows;
        FETCH RELATIVE 0 FROM rows INTO value;
        got[i] := value;
    END LOOP;
    CLOSE rows;
    PERFORM t.equal(got, '{1, 2, 1}');

    CALL fill(place, 's text, is_open bool', $$VALUES ('secret', false), ('5', true)$$, $$VALUES ('secret', false)$$);
    PERFORM t.both('ALTER TABLE r ENABLE ROW LEVEL SECURITY; CREATE POLICY open ON r USING (is_open);
                    GRANT SELECT ON r TO places_reader');
    SET LOCAL ROLE places_reader;
    PERFORM gives('(5)', 'SELECT s FROM r WHERE s::int = 5'), gives('(1,5)', 'SELECT count(*), max(s) FROM r');
    RESET ROLE;
END $body$;

CREATE PROCEDURE join_indexes(place text) LANGUAGE plpgsql AS $body$
DECLARE
    statement text;
    groups text := 'SELECT g, count(*), sum(x), min(x), sum(n) AS total FROM r GROUP BY g';
BEGIN
    CALL fill(place, 'g int, x int, n numeric(6, 2)', $$VALUES (NULL, 2, 1), (1, 5, 'NaN'), (2, 1, 1), (3, 7, 7)$$,
              'VALUES (NULL, 3, 1), (1, NULL, 2), (2, 4, 1), (3, 7, 7)');
    PERFORM t.index('groups', groups), t.through('groups', 'SELECT count(*), sum(x), count(DISTINCT g) FROM r'),
            t.through('groups', 'SELECT count(*) FROM r WHERE g = 9');
    FOREACH statement IN ARRAY ARRAY['UPDATE r SET x = x * 2 WHERE g IS NULL', 'DELETE FROM r WHERE x = 5', 'DELETE FROM r WHERE x = 1',
                                     'DELETE FROM r WHERE ctid = (SELECT max(ctid) FROM r WHERE g = 3)', 'DELETE FROM r'] LOOP
        PERFORM t.both(statement), t.same(groups), t.equal(t.same('SELECT count(*), sum(x) FROM r'), 1);
        CALL aisle.fold();
        PERFORM t.through('groups', groups);
    END LOOP;

    CALL fill(place, 'k int', 'VALUES (1)', 'VALUES (2)');
    CALL fill(place, 'k int', 'VALUES (1)', 'VALUES (-1), (NULL)', 'u');
    PERFORM t.index('pairs', 'SELECT r.k, u.k AS other FROM r LEFT JOIN u ON r.k = u.k'), t.index('positive', 'SELECT k FROM u WHERE k > 0'),
            t.index('selves', 'SELECT r.k FROM r JOIN r AS other USING (k)');
    PERFORM gives('(1)', 'SELECT count(*) FROM r JOIN u ON r.k = u.k'), gives('(3)', 'SELECT count(*) FROM u'),
            gives('(2,0)', 'SELECT count(*), count(u.k) FROM r LEFT JOIN u ON r.k = u.k AND u.k > 5'),
            t.both('INSERT INTO r VALUES (7); UPDATE r SET k = 1 WHERE k = 2; ALTER TABLE r RENAME k TO "Key"'),
            gives('(5)', 'SELECT count(*) FROM r JOIN r AS other USING ("Key")'), t.indexes_are_sound();
END $body$;

SELECT format('CALL %s(%L)', cases, place)
FROM unnest('{zone_maps, changes, plans, join_indexes}'::text[]) cases, unnest('{tail, extent, both}'::text[]) place \gexec

DROP OWNED BY places_reader;
DROP ROLE places_reader;
