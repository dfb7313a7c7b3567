-- For store_damage_seeded.sh: t is sound, and t_0, t_1 and so on are damaged copies of it.

CREATE FUNCTION answer(query text, name text, engine text) RETURNS text LANGUAGE plpgsql SET aisle.engine = on AS $$
DECLARE
    found text;
BEGIN
    PERFORM set_config('aisle.engine', engine, true);
    EXECUTE format(query, name) INTO found;
    RETURN coalesce(found, 'nothing');
EXCEPTION WHEN data_corrupted THEN
    RETURN NULL;
END $$;

CREATE TABLE reading USING heap AS SELECT query, engine, answer(query, 't', engine) AS want FROM unnest('{required, off}'::text[]) engine, unnest(ARRAY[
    'SELECT (count(*), sum(id), sum(n), sum(hashtext(word)))::text FROM %s WHERE id >= 0',
    'SELECT (count(*), min(id), max(n))::text FROM %s WHERE id >= 0',
    'SELECT sum(id) FROM %s WHERE word >= ''w699'' AND id >= 0',
    'SELECT sum(id) FROM %s WHERE word = ''w5'' AND n > 100']) query;

-- Whether a reader met damage.
CREATE FUNCTION is_refused(name text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    one record;
    refused boolean := false;
BEGIN
    FOR one IN SELECT *, answer(query, name, engine) AS got FROM reading LOOP
        ASSERT one.got = one.want IS NOT FALSE, format('%s gave a wrong answer: %s', name, one);
        refused := refused OR one.got IS NULL;
    END LOOP;
    RETURN refused;
END $$;

CREATE TABLE copy USING heap AS
    SELECT name, is_refused(name), EXISTS (SELECT FROM aisle.check_table(name::regclass) WHERE severity = 'error') AS is_found
    FROM generate_series(0, :count - 1) i, concat('t_', i) name;
DO $$ BEGIN
    ASSERT NOT EXISTS (SELECT FROM copy WHERE is_refused AND NOT is_found), (SELECT 'aisle check passed ' || min(name) FROM copy WHERE is_refused AND NOT is_found);
    ASSERT (SELECT avg(is_refused::int) > 0.4 AND avg(is_found::int) > 0.6 FROM copy), 'the damage mostly missed';
END $$;

-- These may fail, and the readers then say whether they did harm.
\set ON_ERROR_STOP off
\set VERBOSITY sqlstate
SELECT format(work, name) FROM copy, unnest(ARRAY[
    'INSERT INTO %s SELECT -i, 0, '''' FROM generate_series(1, 1100) i', 'INSERT INTO %s VALUES (-1)', 'UPDATE %s SET n = n WHERE id %% 500 = 3',
    'CALL aisle.groom(%L)', 'VACUUM ANALYZE %s']) work \gexec
SELECT format('VACUUM FULL %s', name) FROM copy WHERE NOT is_refused(name) \gexec
\set ON_ERROR_STOP on
\set VERBOSITY default
SELECT count(is_refused(name)) FROM copy;
SELECT format('DROP TABLE %s', name) FROM copy \gexec
