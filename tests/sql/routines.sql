-- Walks the catalog, and uses every routine and view of the extension as a role that has no business with the tables.
-- Nothing may crash, give an internal error, show a value or change anything.  A new routine that answers such a role,
-- or that takes raw bytes from one, fails here until it is listed below with the reason that it may.
SET client_min_messages = error;
DROP ROLE IF EXISTS routine_stranger, routine_owner;
CREATE ROLE routine_stranger;
CREATE ROLE routine_owner;
CREATE SCHEMA probed AUTHORIZATION routine_owner;
GRANT USAGE ON SCHEMA probed TO routine_stranger;
SET search_path = probed;

-- The stranger may read nothing of `closed`, no row of `policed`, and only the id of `partly`.
SET ROLE routine_owner;
CREATE TABLE closed (id int PRIMARY KEY, word text) USING aisle WITH (distribute_on = 'id', organize_on = 'id');
INSERT INTO closed SELECT i, 'hush' || i FROM generate_series(1, 4321) i;
CREATE TABLE policed USING aisle WITH (distribute_on = 'id') AS TABLE closed;
ALTER TABLE policed ENABLE ROW LEVEL SECURITY;
CREATE TABLE partly USING aisle WITH (distribute_on = 'id') AS SELECT id, word FROM closed WHERE id <= 4000;
GRANT SELECT ON policed TO routine_stranger;
GRANT SELECT (id) ON partly TO routine_stranger;
CREATE MATERIALIZED VIEW summary USING aisle WITH (join_index) AS SELECT word, count(*) FROM closed GROUP BY word;
SELECT count(*) FROM closed WHERE word = 'hush7';
CREATE TABLE parent (id int) PARTITION BY HASH (id);
CREATE TABLE plain (id int) USING heap;
CREATE VIEW seen AS SELECT 1;
CREATE SEQUENCE counter;
CREATE TYPE pair AS (a int, b int);
RESET ROLE;

CREATE TABLE member USING heap AS
    SELECT classid, objid FROM pg_depend
    WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'aisle');
CREATE VIEW routine AS SELECT pg_proc.* FROM pg_proc JOIN member ON classid = 'pg_proc'::regclass AND objid = oid;
CREATE VIEW relation AS SELECT pg_class.* FROM pg_class JOIN member ON classid = 'pg_class'::regclass AND objid = oid;

SELECT t.equal(array_agg(proname), NULL, 'routines that run as their owner') FROM routine WHERE prosecdef;
SELECT t.equal(array_agg(proname), NULL, 'routines that may pass a row policy') FROM routine WHERE proleakproof;
SELECT t.equal(array_agg(relname), NULL, 'relations that a stranger can write') FROM relation
WHERE has_table_privilege('routine_stranger', oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER, REFERENCES');
SELECT t.equal(array_agg(relname::text), '{tablespaces}', 'tables that a stranger can read') FROM relation
WHERE relkind <> 'v' AND has_any_column_privilege('routine_stranger', oid, 'SELECT');

-- The first sample of each type is its usual one.  No text is a connection string or an absolute path.
CREATE TABLE sample (type regtype, literals text[]) USING heap;
INSERT INTO sample SELECT type, ARRAY(SELECT format('%L::%s', value, type) FROM unnest(values || NULL::text) value) FROM (VALUES
    ('regclass'::regtype, '{closed, policed, partly, summary, parent, plain, seen, counter, pair, closed_pkey, 0, 4000000000}'::text[]),
    ('oid', ARRAY['closed'::regclass::oid::text, 'seen'::regclass::oid::text, '0']),
    ('text', ARRAY['true', 'closed', 'organize_on', 'id', '%"(']), ('name', '{closed}'), ('bpchar', '{closed}'),
    ('text[]', ARRAY['{closed}', '{}', '{NULL}', '{{id, true}}']), ('bytea', ARRAY['\x01', '\x', '\xffffffffffffffffffffffffffffffff']),
    ('int2', '{1}'), ('int4', '{1, -1, 2147483647}'), ('int8', '{1, -1}'), ('numeric', '{1}'), ('float8', '{1, NaN}'),
    ('int2[]', ARRAY['{1}', '{NULL}']), ('int4[]', ARRAY['{1}', '{NULL}']), ('float8[]', ARRAY['{1}']), ('bool', '{true, false}'),
    ('tid', ARRAY['(0,1)', '(0,0)', '(4294967295,65535)']), ('jsonb', ARRAY['{}', '1']), ('regnamespace', '{probed}'),
    ('date', '{2030-01-01}'), ('time', '{10:00}'), ('timestamp', '{2030-01-01}'), ('timestamptz', '{2030-01-01}'), ('interval', '{1 day}'),
    ('daterange', '{empty}'), ('tsrange', '{empty}'), ('tstzrange', '{empty}'), ('aisle.written_date', ARRAY['(a,)']),
    ('aisle.written_time', ARRAY['(a,)']), ('aisle.written_timestamp', ARRAY['(a,)']), ('aisle.no_column', '{}')) AS plain (type, values);
INSERT INTO sample VALUES ('record', ARRAY['ROW(1)', 'ROW(''b'')', 'ROW(''b''::cstring, NULL, ROW())', 'NULL::closed']);
INSERT INTO sample SELECT type, ARRAY['1', '''b''', 'NULL::closed', 'ROW(1)', 'point(1, 1)']
FROM unnest('{"\"any\"", anyelement, anynonarray, anycompatible}'::regtype[]) type;

SELECT t.equal(array_agg(DISTINCT type::regtype), NULL, 'types with no sample') FROM routine, unnest(proargtypes) type
WHERE type <> 'internal'::regtype AND type NOT IN (SELECT sample.type FROM sample);

-- Each argument takes each of its samples in turn, while the others keep their usual one.
CREATE TABLE attempt USING heap AS
    WITH argument AS (
        SELECT routine.oid, place, literals, CASE WHEN provariadic NOT IN (0, '"any"'::regtype) AND place = pronargs THEN 'VARIADIC ' END AS word
        FROM routine, unnest(proargtypes::regtype[]) WITH ORDINALITY AS listed (type, place) JOIN sample USING (type))
    SELECT DISTINCT proname::text AS name, proargtypes::regtype[] AS types, prokind = 'p' AS is_procedure,
           format('aisle.%I(%s)', proname, (SELECT string_agg(concat(word, CASE place WHEN varied.place THEN literal ELSE literals[1] END),
                                                              ', ' ORDER BY place) FROM argument WHERE oid = routine.oid)) AS call
    FROM routine LEFT JOIN (SELECT oid, place, unnest(literals) AS literal FROM argument) AS varied USING (oid)
    WHERE 'internal'::regtype <> ALL (proargtypes);
INSERT INTO attempt SELECT relname, '{}', false, oid::regclass FROM relation;

-- Whatever it does is rolled back.
CREATE FUNCTION outcome(role text, attempt, OUT state text, OUT shown text) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE format('SET LOCAL ROLE %I', role);
    IF $2.is_procedure THEN
        EXECUTE 'CALL ' || $2.call;
    ELSE
        EXECUTE format(CASE WHEN $2.call ~ '\)$' THEN 'SELECT string_agg(found::text, '' '') FROM (SELECT %s AS found) AS called'
                            ELSE 'SELECT string_agg(found::text, '' '') FROM %s AS found' END, $2.call) INTO shown;
    END IF;
    state := 'ok';
    RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    IF state IS NULL THEN
        state := SQLSTATE;
        shown := concat_ws(' ', SQLERRM, detail);
    END IF;
END $$;

CREATE TABLE result USING heap AS
    SELECT role, attempt.*, found.* FROM attempt, unnest('{routine_stranger, routine_owner}'::text[]) role, outcome(role, attempt) AS found;
CREATE VIEW strangers AS SELECT * FROM result WHERE role = 'routine_stranger';
CREATE FUNCTION finds_none(label text, calls text[]) RETURNS void LANGUAGE sql RETURN t.equal(array_to_string(calls, E'\n'), NULL, label);

SELECT t.assert(count(*) > 1000 AND bool_or(shown ~ 'hush') AND bool_or(shown ~ '\m4321\M'), 'what the owner sees') FROM result;
SELECT finds_none('internal errors', array_agg(DISTINCT call || ': ' || shown)) FROM result
WHERE state LIKE 'XX%' AND shown !~ '^float8_regr_combine'; -- PostgreSQL's own
SELECT finds_none('values or counts that were shown', array_agg(call)) FROM strangers WHERE shown ~ 'hush|\m4321\M';
SELECT finds_none('raw bytes that were taken', array_agg(DISTINCT call)) FROM result
WHERE 'bytea'::regtype = ANY (types) AND state <> '42501' AND call !~ 'NULL' AND name NOT IN ('concatenate', 'substr');

SELECT finds_none('answers about a closed table', array_agg(call)) FROM strangers
WHERE call ~ '''closed''::regclass' AND call !~ 'NULL' AND state = 'ok' AND (is_procedure OR shown IS NOT NULL) AND name <> ALL (ARRAY[
    -- These tell what the catalog, or pg_relation_size, tells anyone.
    'table_option', 'table_placement', 'node_of', 'column_names', 'stored_columns', 'help_table', 'key_columns', 'is_external_table',
    'checked_condition', 'bytes_on_slices', 'expect_standbys',
    -- These found nothing to do.  Their statements would have run with the caller's rights.
    'copy_kind', 'copy_layout', 'copy_type_limits', 'drop_type_limit', 'set_table', 'refresh_table', 'settle_copy', 'drop_range',
    'copy_type_limits_of']);

RESET search_path;
DROP OWNED BY routine_stranger, routine_owner CASCADE;
DROP ROLE routine_stranger, routine_owner;
