-- The engine writes Aisle tables from batches when nothing needs the rows one by one.  The tables are then
-- the heap twins', and keep the query's order.

SET aisle.threads = 3;
SELECT t.twin('source', 'id int, small int2, price numeric(12, 2), mixed numeric, f float4, day date, flag bool, word varchar(9), note text, key uuid');
SELECT t.both(format($$
    INSERT INTO source
    SELECT i, nullif(i %% 100, 7), i * 0.37 - 500, nullif(round(i / 7.0, i %% 4), 1), i / 3.0, date '2020-01-01' + i %% 900, i %% 3 = 0,
           nullif('w' || i %% 50, 'w1'), CASE WHEN i %% 9 > 0 THEN 'note ' || i END, CASE WHEN i %% 1000 = 0 THEN md5(i::text)::uuid END
    FROM generate_series(%s, %s) i$$, part * 34000 + 1, part * 34000 + 34000))
FROM generate_series(0, 1) part;

CREATE FUNCTION digest(name text, side text) RETURNS text LANGUAGE plpgsql SET aisle.engine = off AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT count(*) || '' '' || sum(hashtext(r::text)) FROM %I.%I r', side, name) INTO result;
    RETURN result;
END $$;

SET client_min_messages = warning;
CREATE FUNCTION writes(statement text, name text, in_batches boolean) RETURNS bigint LANGUAGE plpgsql
SET search_path = a, public SET default_table_access_method = aisle AS $$
DECLARE
    plan jsonb;
    rows bigint;
BEGIN
    IF statement !~ '^REFRESH' THEN
        BEGIN
            EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || statement INTO plan;
            RAISE division_by_zero;
        EXCEPTION WHEN division_by_zero THEN
            PERFORM t.equal(plan @? 'strict $.**."Writes Batches"', in_batches, 'batches for ' || statement);
        END;
    END IF;
    rows := t.both(statement);
    PERFORM t.equal(digest(name, 'a'), digest(name, 'h'), statement);
    RETURN rows;
END $$;

SELECT t.equal(writes('CREATE TABLE whole AS TABLE source', 'whole', true), 68000::bigint);
SELECT t.equal(writes($$
    CREATE TABLE computed AS
    SELECT price * mixed AS product, price * 1e20 AS huge, price / 7 AS share, upper(word), NULL::numeric AS nothing, 'x'::name AS constant,
           ARRAY[id, small] AS pair, day + interval '1 hour' AS stamp, f * f AS square, CASE WHEN flag THEN 'NaN' ELSE price END AS odd
    FROM source WHERE id % 20 = 0 ORDER BY note COLLATE "C" DESC, id$$, 'computed', true), 3400::bigint);
SELECT t.same_order('TABLE computed');
SELECT t.equal(count(*) FILTER (WHERE id = n), 68000::bigint) FROM (SELECT id, row_number() OVER () AS n FROM a.whole) s;
SELECT t.equal(writes('CREATE TABLE nothing AS SELECT * FROM source WHERE id < 0', 'nothing', true), 0::bigint);
SELECT writes('CREATE MATERIALIZED VIEW daily AS SELECT day, flag, small, sum(price) FROM source GROUP BY 1, 2, 3 ORDER BY 1, 2, 3', 'daily', true);

-- Defaults, casts, a dropped column, and a remainder that goes to the tail.
SELECT t.twin('target', 'gone int, id int8 NOT NULL, price numeric(9, 1), word char(4), tag text DEFAULT ''new'', small int NOT NULL DEFAULT 1');
SELECT t.both('ALTER TABLE target DROP gone');
SELECT t.equal(writes('INSERT INTO target (id, price, word) SELECT id, price, word FROM source WHERE id <= 65600', 'target', true), 65600::bigint);
SELECT t.equal(writes('INSERT INTO target SELECT * FROM target WHERE id <= 10', 'target', true), 10::bigint);
SELECT t.both('INSERT INTO source SELECT * FROM source WHERE id <= 2000');
SELECT writes('REFRESH MATERIALIZED VIEW daily', 'daily', true);

-- Errors are PostgreSQL's, and leave nothing behind.
SELECT t.fails('INSERT INTO a.target (id, small) SELECT id, small FROM a.source', 'null value in column "small"');
SELECT t.fails('INSERT INTO a.target (id, word) SELECT id, note FROM a.source', '22001');
SELECT t.fails('INSERT INTO a.target (id) SELECT 1 / (id - 67999) FROM a.source', '22012');
SELECT t.equal(digest('target', 'a'), digest('target', 'h'));

-- Each of these but the keyed one needs the rows one by one.
CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := -NEW.id; RETURN NEW; END$$;
SELECT t.twin('numbered', 'id int, n serial'), t.twin('checked', 'id int CHECK (id > 0)'), t.twin('keyed', 'id int PRIMARY KEY'),
       t.twin('generated', 'id int, twice int GENERATED ALWAYS AS (id * 2) STORED'), t.twin('triggered', 'id int');
SELECT t.both('CREATE TRIGGER negate BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION negate()');
SELECT nextval('h.numbered_n_seq') FROM generate_series(1, 1500);
SELECT writes(format('INSERT INTO %s (id) SELECT id FROM whole WHERE id <= 1500', name), name, name = 'keyed')
FROM unnest(ARRAY['numbered', 'checked', 'keyed', 'generated', 'triggered']) name;
SELECT t.equal(t.same('INSERT INTO target (id) SELECT id FROM whole WHERE id <= 1500 RETURNING id, tag', engine => 'on'), 1500::bigint);

-- An organized table's extents are sorted.
CREATE TABLE a.organized (id int, day date) USING aisle WITH (organize_on = 'day');
INSERT INTO a.organized SELECT id, day FROM a.whole WHERE id <= 20000;
SELECT t.equal(count(*) FILTER (WHERE day < before), 0::bigint), t.equal(sum(id), 200010000::bigint)
FROM (SELECT id, day, lag(day) OVER () AS before FROM a.organized) s;
