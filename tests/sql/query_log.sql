-- What the query log makes of statements: shapes, columns, samples, and who sees them.

SET client_min_messages = warning;
DROP ROLE IF EXISTS log_reader, log_other;
CREATE ROLE log_reader;
CREATE ROLE log_other;

CREATE TABLE shop (id int PRIMARY KEY, region varchar(9), open boolean) USING aisle;
CREATE TABLE sale (id int, shop int, day date, amount numeric, "No$1te" text) USING aisle;
CREATE TABLE plain (id int, shop int REFERENCES shop) USING heap;
CREATE VIEW recent AS SELECT shop AS place, amount, day FROM sale WHERE day > '2030-01-05';
INSERT INTO shop SELECT i, 'r' || i % 3, true FROM generate_series(0, 9) i;
INSERT INTO sale SELECT i, i % 10, date '2030-01-01' + i / 100, i, 'n' || i FROM generate_series(1, 5000) i;
GRANT SELECT ON recent TO log_reader, log_other;

-- The one entry that the statements make.
CREATE FUNCTION logged(VARIADIC statements text[]) RETURNS aisle.query_log LANGUAGE plpgsql AS $$
DECLARE
    statement text;
    entry aisle.query_log;
BEGIN
    PERFORM aisle.reset_query_log();
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
    SELECT * INTO STRICT entry FROM aisle.query_log;
    RETURN entry;
END $$;

CREATE FUNCTION uses(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT logged(statement);
    SELECT string_agg(used, '; ' ORDER BY used COLLATE "C")
    FROM (SELECT used_for || ' ' || table_name || '.' || column_name || coalesce(' ' || other_table || '.' || other_column, '')
          FROM aisle.query_log_columns) AS found (used)
$$;

-- The sample's answer, under other settings than it was logged with.
CREATE FUNCTION answer(entry aisle.query_log) RETURNS text LANGUAGE plpgsql
    SET search_path = '' SET DateStyle = 'ISO, MDY' SET aisle.log_queries = off AS $$
DECLARE
    result text;
BEGIN
    PERFORM set_config('search_path', entry.search_path, true);
    EXECUTE entry.sample INTO STRICT result;
    RETURN result;
END $$;

-- Constants, parameters, spelling and the length of a list make no new shape.
SELECT t.equal(calls, 4), t.equal(rows, 4), t.equal(query, 'SELECT sum(id) FROM sale WHERE shop IN (1, 2) AND id < 30'),
       t.equal(command, 'SELECT'), t.equal(tables, '{sale}'), t.equal(user_name, current_user::text), t.equal(fallbacks, 0),
       t.assert(0 < mean_ms AND mean_ms <= max_ms AND max_ms < total_ms), t.assert(first_call < last_call),
       t.assert(blocks_read = 4 AND blocks_total > 8), t.equal(answer(entry), '69')
FROM logged('SELECT sum(id) FROM sale WHERE shop IN (1, 2) AND id < 30',
            'select SUM(s.id) from public.sale s where shop in (1, 2, 3, 4) and id < 70',
            'PREPARE p (int, int) AS SELECT sum(id) FROM sale WHERE shop IN ($1, 5) AND id < $2', 'EXECUTE p (1, 9)',
            'EXPLAIN SELECT sum(id) FROM sale WHERE shop IN (1, 2) AND id < 30',
            'EXPLAIN ANALYZE SELECT sum(id) FROM sale WHERE shop IN (1, 2) AND id < 30') AS entry;
SELECT t.equal(count(*), 4), t.equal(sum(blocks_read), 4), t.equal(min(pid), pg_backend_pid()), t.equal(count(fell_back), 0),
       t.equal(count(DISTINCT query), 4), t.equal(sum(duration_ms)::real, (SELECT total_ms::real FROM aisle.query_log))
FROM aisle.query_history;

-- Anything else does.
SELECT aisle.reset_query_log();
SELECT sum(id) FROM sale WHERE shop = 1;
SELECT sum(id) FROM sale WHERE shop < 1;
SELECT sum(id) FROM sale WHERE id = 1;
SELECT max(id) FROM sale WHERE shop = 1;
SELECT sum(DISTINCT id) FROM sale WHERE shop = 1;
SELECT sum(id) FROM sale WHERE shop = 1 GROUP BY day;
SELECT sum(id) FROM sale WHERE shop = 1 GROUP BY amount;
SELECT sum(id) FROM sale WHERE shop = 1 GROUP BY ROLLUP (amount);
SELECT sum(id) FROM sale WHERE shop = 1 AND id = 1;
SELECT sum(id) FROM sale WHERE shop = 1 OR id = 1;
SELECT sum(id) FROM shop WHERE id = 1;
SELECT t.equal(count(*), 11) FROM aisle.query_log;

-- Heap tables, plain inserts, the checks of foreign keys and failures are left out.
SELECT aisle.reset_query_log();
SELECT * FROM plain;
INSERT INTO sale (id) VALUES (0);
INSERT INTO plain VALUES (1, 1);
SELECT t.fails('SELECT sum(1 / id) FROM sale', '22012');
SET aisle.log_queries = off;
DELETE FROM sale WHERE id = 0;
RESET aisle.log_queries;
SELECT t.equal((SELECT count(*) FROM aisle.query_log) + (SELECT count(*) FROM aisle.query_history), 0);

SELECT t.equal(equality_filters, '{shop.region}'), t.equal(range_filters, '{sale.day}'), t.equal(joins, '{sale.shop = shop.id}'),
       t.equal(other_filters, ARRAY['sale."No$1te"']), t.equal(groups, '{shop.id}'), t.equal(distincts, '{sale.amount}')
FROM logged($$SELECT count(DISTINCT amount) FROM sale JOIN shop ON shop = shop.id
              WHERE 'r1' = region AND day BETWEEN '2030-01-02' AND current_date AND "No$1te" LIKE '%7' GROUP BY shop.id$$);
SELECT t.equal(uses(statement), want, statement) FROM (VALUES
    ('SELECT DISTINCT place FROM recent WHERE amount = 4', 'equality sale.amount; group sale.shop; range sale.day'),
    ('SELECT 1 FROM sale JOIN shop USING (id) WHERE id > 4 AND open', 'equality shop.open; join sale.id shop.id; range sale.id'),
    ('SELECT 1 FROM sale WHERE shop IN (SELECT id FROM shop WHERE region IS NULL)', 'equality shop.region; join sale.shop shop.id'),
    ('SELECT 1 FROM shop WHERE NOT EXISTS (SELECT FROM sale WHERE shop = shop.id)', 'join sale.shop shop.id'),
    ('SELECT 1 FROM sale a, sale b WHERE a.id = b.id AND a.shop = a.id', 'join sale.id sale.id; other sale.id; other sale.shop'),
    ('SELECT 1 FROM sale WHERE day = (SELECT max(day) FROM sale) OR id <> 3', 'equality sale.day; other sale.id'),
    ('SELECT 1 FROM sale WHERE extract(year FROM day) = 2030 AND shop NOT IN (1, 2)', 'other sale.day; other sale.shop'),
    ('WITH w AS (SELECT shop s, sum(id) n FROM sale GROUP BY 1) SELECT (SELECT 1 FROM w WHERE s = 2 AND n > 0)',
     'equality sale.shop; group sale.shop'),
    ('SELECT 1 FROM (SELECT shop FROM sale UNION ALL SELECT id FROM shop) u WHERE shop >= 2', 'range sale.shop; range shop.id'),
    ('WITH RECURSIVE r AS (SELECT id FROM shop WHERE id = 1 UNION SELECT id FROM r WHERE id < 0) TABLE r', 'equality shop.id'),
    ('UPDATE sale SET id = 0 FROM shop WHERE shop = shop.id AND day < ''2000-01-01''', 'join sale.shop shop.id; range sale.day'),
    ('MERGE INTO sale USING plain ON sale.id = plain.shop WHEN MATCHED THEN DO NOTHING', 'join sale.id plain.shop')
) AS cases (statement, want);

-- A sample runs on its own, whatever the query was wrapped in.
CREATE SCHEMA "Else where";
CREATE TABLE "Else where".sale USING aisle AS SELECT 77 AS id;
CREATE FUNCTION from_variables(wanted int[], name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    bounds record := ROW(1, 100);
BEGIN
    RETURN (SELECT sum(id) FROM sale WHERE (id = ANY (wanted) OR id = wanted[1] + 1 OR "No$1te" IN (name, '$1''')) AND id < bounds.f2);
END $$;
CREATE FUNCTION in_standard_sql(first int) RETURNS bigint RETURN (SELECT count(*) FROM sale WHERE id > first);
SELECT t.equal(answer(logged(VARIADIC statements)), want, statements::text) FROM (VALUES
    (ARRAY['SELECT from_variables(''{5,9}'', ''n40'')'], '60'),
    (ARRAY['SELECT from_variables(NULL, E''it''''s \\'')'], NULL),
    (ARRAY['SELECT in_standard_sql(4990)'], '10'),
    (ARRAY['CREATE TEMP TABLE made USING heap AS SELECT count(*) FROM recent'], '4501'),
    (ARRAY['WITH w AS (SELECT max(id) FROM shop) INSERT INTO plain (shop) SELECT max - 1 FROM w'], '8'),
    (ARRAY['UPDATE recent SET place = place WHERE amount = 4000 RETURNING amount'], '4000'),
    (ARRAY['DECLARE c CURSOR FOR SELECT max(id) FROM sale', 'FETCH c', 'CLOSE c'], '5000'),
    (ARRAY['SET DateStyle = ''SQL, DMY''', 'PREPARE d (date) AS SELECT count(*) FROM sale WHERE day > $1 AND day < ''05/02/2030''',
           'EXECUTE d (''02/02/2030'')', 'RESET DateStyle'], '200'),
    (ARRAY['SET search_path = "Else where"', 'SELECT id FROM sale', 'RESET search_path'], '77')
) AS cases (statements, want);

SELECT t.equal(sample, NULL) FROM logged('WITH w AS (INSERT INTO plain (shop, id) SELECT id, 0 FROM shop) SELECT');

-- A cursor is one call.  Of several statements in one text, each keeps only its own.
SELECT aisle.reset_query_log();
BEGIN \; DECLARE c CURSOR FOR SELECT id FROM sale \; FETCH 3 c \; FETCH 4 c \; SELECT min(id) FROM shop \; COMMIT;
SELECT t.equal(array_agg(trim(query) || ':' || rows), ARRAY['SELECT min(id) FROM shop:1', 'DECLARE c CURSOR FOR SELECT id FROM sale:7'])
FROM aisle.query_history;

-- A plan that outlives its entry is made again, to describe it.
SET plan_cache_mode = force_generic_plan;
PREPARE kept (int) AS SELECT count(*) FROM sale WHERE id <= $1;
SELECT count(*) FROM sale WHERE id <= 1;
EXECUTE kept (2);
SELECT t.equal(calls, 2), t.equal(answer(entry), '4') FROM logged('EXECUTE kept (3)', 'EXECUTE kept (4)') AS entry;
RESET plan_cache_mode;

-- Too long a statement loses its sample, and its text is cut between characters.
SELECT t.equal(sample, NULL), t.equal(equality_filters, ARRAY['sale."No$1te"']), t.assert(octet_length(query) BETWEEN 1020 AND 1023),
       t.assert(query LIKE '%€')
FROM logged(format('SELECT 1 FROM sale WHERE "No$1te" IN (%L, %L)', repeat('€', 400),
                   (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i)));

-- Join indexes, spills and fallbacks.
CREATE MATERIALIZED VIEW by_shop USING aisle WITH (join_index) AS SELECT shop, sum(amount), count(*) FROM sale GROUP BY shop;
SELECT t.equal(join_indexes, '{by_shop}'), t.equal(tables, '{sale}') FROM logged('SELECT shop, sum(amount) FROM sale GROUP BY shop');
SELECT t.equal(join_indexes, '{by_shop}') FROM aisle.query_history;
DROP MATERIALIZED VIEW by_shop;
SELECT t.assert(bytes_spilled > 0)
FROM logged('SET aisle.spill_after = 1', 'SELECT "No$1te" FROM sale ORDER BY 1', 'RESET aisle.spill_after');
SELECT t.equal(fallbacks, 1) FROM logged('SELECT sum(id * random()) FROM sale');
SELECT t.equal(fell_back, (SELECT fell_back FROM aisle.last_query)), t.assert(fell_back IS NOT NULL) FROM aisle.query_history;

-- Names follow renames, and what is dropped is left out.
SELECT t.equal(calls, 2), t.equal(equality_filters, '{sale.number}'), t.equal(answer(entry), '4')
FROM logged('SELECT shop FROM sale WHERE id = 3', 'ALTER TABLE sale RENAME id TO number', 'SELECT shop FROM sale WHERE number = 4') AS entry;
ALTER TABLE sale DROP number CASCADE;
SELECT t.equal(equality_filters, '{}'), t.equal((SELECT count(*) FROM aisle.query_log_columns), 0) FROM aisle.query_log;
SELECT t.equal(tables, '{}') FROM logged('TABLE "Else where".sale', 'DROP TABLE "Else where".sale');

-- A role sees its own queries, and not those that a function ran as its owner.
CREATE FUNCTION as_owner() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS $$SELECT count(*) FROM shop WHERE region = 'secret'$$;
CREATE VIEW seen AS SELECT (SELECT count(*) FROM aisle.query_log) || ' ' || (SELECT count(*) FROM aisle.query_history) || ' ' ||
                           (SELECT count(DISTINCT user_name) FROM aisle.query_log_columns) AS counts;
GRANT SELECT ON seen TO PUBLIC;
GRANT USAGE ON SCHEMA t TO PUBLIC;
SELECT aisle.reset_query_log();
SET ROLE log_other;
SELECT count(*) FROM recent WHERE place = 1;
SET ROLE log_reader;
SELECT count(*), as_owner() FROM recent WHERE place = 2;
SELECT count(*), as_owner() FROM recent WHERE place = 2;
SELECT t.equal(counts, '1 2 1') FROM seen;
SELECT t.equal(user_name, 'log_reader'), t.assert(sample LIKE '%FROM recent%place = 2') FROM aisle.query_log;
SELECT t.fails('SELECT aisle.reset_query_log()', '42501'), t.fails('SET aisle.log_queries = off', '42501');
RESET ROLE;
GRANT pg_read_all_stats TO log_reader;
SET ROLE log_reader;
SELECT t.equal(counts, '3 5 3') FROM seen;
RESET ROLE;
DROP OWNED BY log_reader, log_other;
DROP ROLE log_reader, log_other;
