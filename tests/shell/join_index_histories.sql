-- For join_index_histories.sh: tables, random definitions, queries near them, and random changes.
CREATE TABLE d (k int PRIMARY KEY, a int, b text) WITH (organize_on = 'a');
CREATE TABLE e (k int, c int);
CREATE TABLE f (id int, k int NOT NULL REFERENCES d, e int, g int, n numeric(6, 2), x int) PARTITION BY HASH (id) WITH (organize_on = 'x');
CREATE TABLE f0 PARTITION OF f FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE f1 PARTITION OF f FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO d SELECT i, nullif(i % 5, 0), 'b' || i % 3 FROM generate_series(0, 29) i;
INSERT INTO e SELECT i % 8, nullif(i % 3, 0) FROM generate_series(1, 10) i;
INSERT INTO f SELECT i, i % 25, nullif(i % 12, 0), nullif(i % 4, 0), i % 50 / 4.0, nullif(i % 23, 0) FROM generate_series(1, 2500) i;
CREATE SEQUENCE asked;
CREATE SEQUENCE used;
CREATE SEQUENCE pending;

CREATE FUNCTION pick(choices anyarray) RETURNS anyelement LANGUAGE sql AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';
CREATE FUNCTION some_of(choices text[], share float) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT choice FROM unnest(choices) choice WHERE random() < share);
CREATE FUNCTION up_to(most int) RETURNS int LANGUAGE sql RETURN floor(random() * most);

-- Each FROM, others that an index on it may answer, and the columns of its tables.
CREATE TABLE shapes (joins text, near text[], keys text[]) USING heap;
INSERT INTO shapes VALUES
    ('f', '{f JOIN e ON e.k = f.g}', '{f.g, f.k, f.e, f.x % 3}'),
    ('f JOIN d ON d.k = f.k', '{f, d JOIN f ON f.k = d.k, f LEFT JOIN d ON d.k = f.k}', '{f.g, d.a, d.b, d.k}'),
    ('f JOIN d ON d.k = f.k JOIN e ON e.k = f.e', '{e JOIN f ON e.k = f.e}', '{f.g, d.b, e.c, e.k}'),
    ('f LEFT JOIN e ON e.k = f.e', '{f JOIN e ON e.k = f.e}', '{f.g, f.e, e.c, e.k}'),
    ('f LEFT JOIN e ON e.k = f.e AND e.c > 0 LEFT JOIN d ON d.k = e.c', '{f LEFT JOIN e ON e.k = f.e AND e.c > 0}', '{f.g, e.k, d.a, d.b}'),
    ('f JOIN d ON d.k = f.k JOIN d p ON p.k = d.a', '{d p JOIN d ON p.k = d.a JOIN f ON d.k = f.k}', '{f.g, d.b, p.a, p.b}'),
    ('d LEFT JOIN f ON d.k = f.k', '{d JOIN f ON d.k = f.k}', '{f.g, f.k, d.a, d.b}');
CREATE TABLE definitions (joins text, near text[], keys text[], condition text, measures text[]) USING heap;

-- The indexes take the further options in turn.
CREATE PROCEDURE define(count int, options text[] DEFAULT '{""}') LANGUAGE plpgsql AS $$
DECLARE
    made definitions;
    columns text;
BEGIN
    FOR i IN 1..count LOOP
        SELECT joins, near, keys[1:1] || some_of(keys[2:], 0.8) INTO made.joins, made.near, made.keys FROM shapes OFFSET i % 7 LIMIT 1;
        made.condition := pick('{true, true, f.x > 3, f.g IS DISTINCT FROM 2}'::text[]);
        made.measures := CASE WHEN random() < 0.65 THEN
            '{count(*)}' || some_of('{sum(f.n), avg(f.x), sum(f.n * f.x), count(f.e)}', 0.6) || some_of('{min(f.x), max(f.n), sum(f.x::float8)}', 0.2) END;
        SELECT string_agg(value || ' AS c' || place, ', ') INTO columns
        FROM unnest(made.keys || coalesce(made.measures, '{f.n, f.x}')) WITH ORDINALITY AS item (value, place);
        EXECUTE format('CREATE MATERIALIZED VIEW j%s WITH (join_index, organize_on = c1%s) AS SELECT %s FROM %s WHERE %s %s',
                       i, options[1 + i % cardinality(options)], columns, made.joins,
                       made.condition, CASE WHEN made.measures IS NOT NULL THEN 'GROUP BY ' || array_to_string(made.keys, ', ') END);
        INSERT INTO definitions SELECT made.*;
    END LOOP;
END $$;

CREATE FUNCTION random_query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    model definitions := (SELECT definitions FROM definitions ORDER BY random() LIMIT 1);
    joins text := CASE WHEN random() < 0.7 THEN model.joins ELSE pick(model.near) END;
    usable text[] := ARRAY(SELECT key FROM unnest(model.keys) key WHERE joins ~ ('(^|JOIN |d )' || left(key, 1) || '( |$)'));
    keys text[] := some_of(usable, 0.5);
    measures text[] := coalesce(model.measures, CASE WHEN random() < 0.5 THEN '{sum(f.n), max(f.x), count(*)}'::text[] END);
BEGIN
    RETURN format('SELECT %s FROM %s WHERE %s AND %s %s',
                  array_to_string(keys || CASE WHEN measures IS NULL THEN '{f.x}' ELSE some_of(measures, 0.6) || pick(measures) END, ', '),
                  joins, model.condition,
                  pick(ARRAY['true', pick(usable) || ' IS NULL', '(' || pick(usable) || $_$)::text <> '1'$_$, 'f.g < 3']),
                  CASE WHEN measures IS NOT NULL AND keys <> '{}' THEN 'GROUP BY ' || array_to_string(keys, ', ') END);
END $$;

CREATE FUNCTION answer(query text, indexes text, OUT digest text, OUT is_used boolean) LANGUAGE plpgsql STABLE
SET aisle.use_join_indexes = on AS $$
DECLARE
    r record;
    total numeric := 0;
    count int := 0;
BEGIN
    PERFORM set_config('aisle.use_join_indexes', indexes, true);
    FOR r IN EXECUTE query LOOP
        total := total + hashtext(r::text);
        count := count + 1;
    END LOOP;
    digest := count || ' rows, ' || total;
    is_used := (SELECT join_indexes <> '{}' FROM aisle.last_query);
END $$;

-- Being stable, it reads all in its caller's snapshot.
CREATE FUNCTION compare(query text) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    want record := answer(query, 'off');
    got record := answer(query, 'on');
BEGIN
    ASSERT NOT want.is_used AND got.digest = want.digest, format('%s gave %s, and %s through an index', query, want.digest, got.digest);
    PERFORM nextval('asked');
    IF got.is_used THEN
        PERFORM nextval('used'), CASE WHEN pending_changes > 0 THEN nextval('pending') END
        FROM aisle.join_index_state((SELECT join_indexes[1] FROM aisle.last_query)::regclass);
    END IF;
END $$;

CREATE FUNCTION change() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    low int := up_to(4000);
    high int := low + CASE WHEN random() < 0.06 THEN up_to(2500) ELSE up_to(20) END;
    key int := up_to(30);
BEGIN
    CASE up_to(12)
    WHEN 0, 1, 2 THEN
        INSERT INTO f SELECT i, key, nullif(i % 13, 0), nullif(i % 5, 0), CASE WHEN i % 300 = 0 THEN 'NaN' ELSE i % 70 / 4.0 END, up_to(30)
        FROM generate_series(low, high) i;
    WHEN 3, 4 THEN DELETE FROM f WHERE id BETWEEN low AND high;
    WHEN 5, 6 THEN UPDATE f SET x = nullif(key, 0), g = nullif(key % 4, 0), id = id + key % 2 WHERE id BETWEEN low AND high;
    WHEN 7 THEN UPDATE d SET a = nullif(up_to(6), 0), b = 'b' || up_to(4) WHERE k = key;
    WHEN 8 THEN INSERT INTO e VALUES (up_to(13), nullif(up_to(4), 0));
    WHEN 9 THEN DELETE FROM e WHERE k = key % 13;
    WHEN 10 THEN INSERT INTO d VALUES (30 + key, key % 5, 'new') ON CONFLICT (k) DO UPDATE SET a = d.a + 1;
    ELSE
        -- More subtransactions than a snapshot lists.
        FOR i IN 1..CASE WHEN random() < 0.2 THEN 70 ELSE 1 END LOOP
            BEGIN
                INSERT INTO f VALUES (low, key, 1, 1, 1, 1);
            EXCEPTION WHEN division_by_zero THEN
            END;
        END LOOP;
    END CASE;
END $$;

CREATE FUNCTION verify() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    query text := random_query();
BEGIN
    PERFORM compare(query);
END $$;

\ir write_for_ever.sql
