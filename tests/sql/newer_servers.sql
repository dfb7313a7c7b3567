-- What PostgreSQL 17 and 18 added to SQL gives the heap twin's answers, in the engine, in batches and through join indexes.
SET client_min_messages = warning;
SELECT current_setting('server_version_num')::int >= 170000 AS has_17, current_setting('server_version_num')::int >= 180000 AS has_18 \gset

CREATE FUNCTION remake(columns text, filled text DEFAULT 'id, v') RETURNS void LANGUAGE sql AS $$
    SELECT t.both('DROP TABLE IF EXISTS r CASCADE'), t.twin('r', columns),
           t.both(format('INSERT INTO r (%s) SELECT i, nullif(i %% 10, 9) FROM generate_series(1, 5000) i', filled)),
           t.both(format('INSERT INTO r (%s) VALUES (0, 1)', filled))
$$;
-- The statement, which may fail, and then the table.
CREATE FUNCTION leaves_twins(statement text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM CASE WHEN statement ~ 'RETURNING' THEN t.same(statement, 'on') ELSE t.both(statement) END;
    PERFORM t.same('SELECT count(*), sum(hashtext(ROW(r.*)::text)) FROM r');
END $$;
CREATE FUNCTION plan(statement text) RETURNS text LANGUAGE plpgsql SET search_path = a AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN plan;
END $$;

SELECT t.twin('s', 'id int, v int'), t.both('INSERT INTO s SELECT i, i % 7 FROM generate_series(3000, 7000) i'),
       t.both('CREATE TABLE few AS SELECT * FROM s WHERE id < 3010');

-- These two write through receivers whose layout PostgreSQL keeps to itself.
SELECT t.assert(plan('CREATE TABLE copied USING aisle AS TABLE s') ~ 'Writes Batches'), t.both('CREATE MATERIALIZED VIEW kept AS TABLE s');
SELECT t.both('DELETE FROM s WHERE id = 7000; REFRESH MATERIALIZED VIEW kept'), t.equal(t.same('TABLE kept'), 4000);
SELECT t.equal(count(*), 4001) FROM a.copied;

\if :has_17
SELECT remake('id int, v int'), t.index('sums', 'SELECT v, sum(id) FROM r GROUP BY v'), t.both('CREATE VIEW low AS SELECT * FROM r WHERE v < 5');
SELECT leaves_twins(statement), t.same('SELECT v, sum(id) FROM r GROUP BY v') FROM unnest(ARRAY[
    'MERGE INTO r USING s ON r.id = s.id WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED BY SOURCE AND r.v = 2 THEN DELETE',
    'MERGE INTO r USING s ON r.id = s.id WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = r.v + 1 WHEN NOT MATCHED BY TARGET AND s.v = 1 THEN INSERT VALUES (s.id, 0)',
    'MERGE INTO r USING s ON r.id = s.id WHEN NOT MATCHED BY SOURCE THEN DO NOTHING WHEN MATCHED AND s.v = 6 THEN DELETE',
    'MERGE INTO r USING (TABLE s LIMIT 0) s ON r.id = s.id WHEN NOT MATCHED BY SOURCE AND r.v = 4 THEN DELETE',
    'MERGE INTO low AS r USING s ON r.id = s.id WHEN MATCHED THEN UPDATE SET v = r.v + 1',
    'MERGE INTO r USING s ON r.id = s.id WHEN MATCHED AND s.v = 3 THEN DELETE WHEN MATCHED THEN UPDATE SET v = 1
     WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v) RETURNING merge_action(), r.*, s.v AS source',
    'WITH merged AS (MERGE INTO r USING s ON r.id = s.id WHEN MATCHED THEN UPDATE SET v = 2
                     RETURNING (SELECT count(*) || merge_action() FROM few WHERE v = r.v) AS action) SELECT action, count(*) FROM merged GROUP BY 1'
]) statement;
SELECT t.same(query, 'on') FROM unnest(ARRAY[
    $$SELECT sum(JSON_VALUE(jsonb_build_object('a', v), '$.a' RETURNING int DEFAULT 7 ON EMPTY)) FROM r WHERE v::text IS JSON$$,
    $$SELECT v, any_value(v), json_array_length(JSON_ARRAYAGG(id)) FROM r GROUP BY v$$,
    $$SELECT sum(x) FROM r, JSON_TABLE(jsonb_build_array(v, id), '$[*]' COLUMNS (x int PATH '$')) AS found$$,
    $$SELECT max(to_timestamp(id) AT LOCAL), sum(CASE v WHEN 1 THEN interval 'infinity' ELSE id * interval '1 s' END) FROM r$$,
    $$SELECT span, count(*), max(timestamp '2030-01-01' + span) FROM r,
             LATERAL (SELECT CASE v WHEN 1 THEN interval 'infinity' WHEN 2 THEN '-infinity' ELSE v * interval '1 day' END) AS found (span) GROUP BY 1$$,
    $$SELECT max(CASE v WHEN 1 THEN timestamp 'infinity' ELSE '2030-01-01' END - timestamp '2000-01-01') FROM r$$]) query;
SELECT t.twin('spans', 'span interval, at timestamp');
SELECT t.both($$INSERT INTO spans VALUES ('infinity', '2030-01-01'), ('-infinity', '-infinity'), ('1 day', 'infinity'), ('2 days', '2030-01-01')$$);
SELECT t.same(format('SELECT %s FROM spans WHERE %s', value, test), 'on')
FROM unnest(ARRAY['span', 'at + span', 'at - timestamp ''2000-01-01''', 'extract(day FROM span)', '-span', 'sum(span)', 'avg(span)', 'max(span)']) value,
     unnest(ARRAY['true', 'span > ''1 day''', 'span < ''0''']) test;
SELECT t.twin('words', 'word text COLLATE pg_c_utf8'),
       t.both($$INSERT INTO words VALUES ('Straße'), ('ÉTÉ'), ('été 2b'), ('zoo'), ('Zoo')$$);
SELECT t.same_order(format($$SELECT upper(w), lower(w), initcap(w), w ILIKE 'É%%', w ~* '^z', w ~ '^\w+$'
                             FROM words, LATERAL (SELECT word COLLATE %I) AS found (w) ORDER BY w$$, collname))
FROM pg_collation WHERE collprovider = 'b';
\endif

\if :has_18
SELECT remake('id int PRIMARY KEY, v int');
SELECT leaves_twins(statement) FROM unnest(ARRAY[
    'UPDATE r SET v = v + 1 WHERE id % 3 = 0 RETURNING old.*, new.v AS after, (SELECT count(*) FROM few WHERE v = old.v AND id > new.v)',
    'DELETE FROM r USING s WHERE r.id = s.id AND s.v = 1 RETURNING WITH (OLD AS was) was.v, new.id, s.v AS source',
    'INSERT INTO r TABLE s ON CONFLICT (id) DO UPDATE SET v = 0 RETURNING old.v, new.*, old IS NULL']) statement;

-- Virtual columns, whose expression can change without a rewrite.
SELECT remake('id int, twice int GENERATED ALWAYS AS (id * 2) NOT NULL CHECK (twice < 90000), v int');
SELECT t.index('doubled', 'SELECT v, sum(twice) FROM r GROUP BY v'), t.through('doubled', 'SELECT sum(twice) FROM r');
SELECT leaves_twins(statement), t.same('SELECT v, sum(twice) FROM r GROUP BY v') FROM unnest(ARRAY[
    'DELETE FROM r WHERE twice % 14 = 0', 'UPDATE r SET id = twice WHERE twice > 4000', 'INSERT INTO r (id, v) TABLE s',
    'MERGE INTO r USING s ON twice = s.id WHEN MATCHED THEN DELETE', 'ALTER TABLE r DROP CONSTRAINT r_twice_check',
    'ALTER TABLE r ALTER twice SET EXPRESSION AS (id * 3)', 'ALTER TABLE r ADD late text GENERATED ALWAYS AS (''v'' || v)']) statement;
CALL aisle.fold();
SELECT t.through('doubled', 'SELECT v, sum(twice) FROM r GROUP BY v'), t.same('SELECT late, count(*) FROM r GROUP BY 1'),
       t.same('SELECT r FROM r', 'on'), t.same('SELECT twice FROM r WHERE twice < 99 FOR UPDATE', 'on'),
       t.fails('INSERT INTO a.r (v) SELECT v FROM a.s', '23502'), t.fails('ALTER TABLE a.r SET (organize_on = ''twice'')', 'virtual');
\set rows_file :scratch '/virtual.txt'
COPY (SELECT id, v FROM a.s) TO :'rows_file';
SELECT leaves_twins(format('COPY r FROM %L', :'rows_file')), t.fails(format('COPY a.r (v) FROM PROGRAM %L', 'seq 2000'), '23502');
CALL aisle.groom('a.r');
SELECT t.same('TABLE r'), t.indexes_are_sound();
SELECT t.equal(count(*), 0, 'zone maps of what is not stored') FROM aisle.zone_maps WHERE column_name IN ('twice', 'late');
SELECT t.twin('retyped', 'id int, twice int GENERATED ALWAYS AS (id * 2), v int'),
       t.both('INSERT INTO retyped (id, v) SELECT i, i FROM generate_series(1, 2000) i'),
       t.both('ALTER TABLE retyped ALTER twice TYPE numeric'), t.both('DELETE FROM retyped WHERE id = 1');
SELECT t.equal(t.same('TABLE retyped', 'off'), 1999);
CALL aisle.groom('a.retyped');
SELECT t.equal(t.same('TABLE retyped', 'on'), 1999);

SELECT t.both('CREATE TABLE split (id int, w int GENERATED ALWAYS AS (id + 1)) PARTITION BY LIST ((id % 2));
               CREATE TABLE split_0 PARTITION OF split FOR VALUES IN (0);
               CREATE TABLE split_1 PARTITION OF split (w GENERATED ALWAYS AS (-id)) FOR VALUES IN (1);
               INSERT INTO split SELECT id FROM s');
SELECT t.same('SELECT sum(w) FROM split', 'on'), t.same('SELECT sum(w) FROM split_1');

-- Constraints that are not enforced, or not yet valid, refuse and prove nothing.
SELECT t.twin('named', 'v int PRIMARY KEY'), t.both('INSERT INTO named VALUES (1), (2)');
SELECT remake('id int PRIMARY KEY CHECK (id < 10) NOT ENFORCED, v int REFERENCES named NOT ENFORCED');
SELECT t.index('linked', 'SELECT id, v FROM r JOIN named USING (v)'), t.through('', 'SELECT id, v FROM r');
SELECT t.assert(plan('UPDATE r SET v = v') !~ 'Went Row By Row'), t.both('DELETE FROM r WHERE id >= 3000; DELETE FROM named WHERE v = 1');
SELECT leaves_twins(format('COPY r FROM %L', :'rows_file')), t.equal(fell_back, NULL) FROM aisle.last_copy;
SELECT t.both('ALTER TABLE r ADD CONSTRAINT known NOT NULL v NOT VALID'), t.index('counts', 'SELECT id % 2 AS odd, count(*) FROM r GROUP BY 1');
SELECT t.same(query) FROM unnest(ARRAY['SELECT count(v) FROM r', 'SELECT count(*) FROM r WHERE v IS NULL',
                                       'SELECT count(*) FROM s WHERE v + 20 NOT IN (SELECT v FROM r)']) query;
SELECT t.fails('UPDATE a.r SET id = id', '23502');

-- A temporal key is unique, but not by equality.
CREATE EXTENSION btree_gist;
SELECT t.twin('term', 'id int, during int4range, price int, PRIMARY KEY (id, during WITHOUT OVERLAPS)'),
       t.both('INSERT INTO term SELECT i / 2, int4range(i % 2 * 10, i % 2 * 10 + 10), i FROM generate_series(0, 2999) i'),
       t.twin('use', 'id int, during int4range, FOREIGN KEY (id, PERIOD during) REFERENCES term (id, PERIOD during)'),
       t.both('INSERT INTO use SELECT i, ''[5,15)'' FROM generate_series(1, 1200) i');
SELECT t.index('uses', 'SELECT use.id, price FROM use JOIN term ON use.id = term.id AND use.during = term.during'),
       t.equal(t.same('SELECT id FROM use'), 1200);
CALL aisle.groom('a.term');
SELECT t.fails('INSERT INTO a.term SELECT id, during FROM a.use', '23P01'), t.fails('UPDATE a.term SET during = ''[0,20)''', '23P01'),
       t.fails('INSERT INTO a.term SELECT -id, ''empty'' FROM a.use', '23514'), t.fails('DELETE FROM a.term WHERE price % 2 = 0', '23503'),
       t.fails('INSERT INTO a.use SELECT id, ''[5,25)'' FROM a.term', '23503'),
       t.equal(t.both('INSERT INTO term SELECT id + 1000, during FROM use ON CONFLICT DO NOTHING'), 701);
\endif
