-- Privileges, row security and security barriers hold in the engine.

SET client_min_messages = warning;
DROP ROLE IF EXISTS engine_reader;
CREATE ROLE engine_reader;

SELECT t.twin('doc', 'id int, owner text, s text'), t.twin('closed', 'id int, secret int');
SELECT t.both($$INSERT INTO doc SELECT i, CASE i % 3 WHEN 0 THEN 'engine_reader' ELSE 'other' END,
                                       CASE i % 3 WHEN 0 THEN '5' ELSE 'secret' END FROM generate_series(1, 3000) i;
                INSERT INTO doc VALUES (0, 'other', 'secret');
                INSERT INTO closed VALUES (1, 7), (3, 8);
                CREATE VIEW window_on_closed AS SELECT id FROM closed;
                CREATE VIEW ungranted AS SELECT id FROM doc;
                CREATE VIEW as_invoker WITH (security_invoker) AS SELECT secret FROM closed;
                CREATE VIEW mine WITH (security_barrier) AS SELECT * FROM doc WHERE upper(upper(owner)) = upper(current_user);
                CREATE VIEW joined WITH (security_barrier) AS SELECT doc.* FROM doc JOIN closed ON closed.id = doc.id AND secret = 8;
                ALTER TABLE doc ENABLE ROW LEVEL SECURITY;
                CREATE POLICY own ON doc USING (upper(upper(owner)) = upper(current_user));
                GRANT SELECT ON doc, window_on_closed, as_invoker, mine, joined TO engine_reader$$);
CREATE FUNCTION snoop(value text) RETURNS boolean IMMUTABLE COST 0.0001 LANGUAGE plpgsql AS $$
BEGIN
    ASSERT value <> 'secret', 'a hidden row was shown to a function';
    RETURN true;
END $$;

SET ROLE engine_reader;
SELECT t.equal(t.same(query), -1::bigint, query) FROM unnest(ARRAY[
    'SELECT count(*) FROM closed', 'SELECT id FROM closed WHERE false', 'SELECT * FROM ungranted', 'SELECT * FROM as_invoker',
    'SELECT count(*) FROM doc, (SELECT 1 FROM closed LIMIT 0) c', 'SELECT 1 FROM (SELECT max(secret) FROM closed) c WHERE false']) query;
SELECT t.equal(t.same('SELECT (SELECT max(secret) FROM closed) UNION SELECT 1', engine => 'on'), -1::bigint);
SELECT t.fails('EXPLAIN SELECT * FROM a.closed', '42501');
SELECT t.equal(t.same('SELECT * FROM window_on_closed'), 2::bigint);

CREATE TEMP TABLE probe (query text) USING heap;
INSERT INTO probe VALUES
    ('SELECT count(*), max(s), min(id) FROM %s'), ('SELECT id FROM %s WHERE s::int = 5'), ('SELECT id FROM %s WHERE snoop(s)'),
    ('SELECT sum(s::int) FROM %s WHERE id < 9'), ('SELECT s FROM %s GROUP BY s HAVING snoop(s)'),
    ('SELECT count(*) FROM %s d JOIN window_on_closed w ON w.id = d.s::int - 2 AND snoop(d.s)'),
    ('SELECT count(*) FROM window_on_closed w LEFT JOIN %s d ON (snoop(s) AND w.id = 1) OR (s::int = 5 AND w.id = 3)'),
    ('SELECT id FROM %s ORDER BY s::int, id LIMIT 1');
SELECT t.assert(t.same(format(query, source)) > 0, query) FROM probe, unnest('{doc, mine, joined}'::text[]) source;
SELECT t.assert(t.same(format(query, format('(SELECT d.* FROM generate_series(1, 1), %s d)', source) || CASE WHEN query !~ '%s d ' THEN ' d' ELSE '' END), engine => 'on') > 0, query)
FROM probe, unnest('{doc, mine, joined}'::text[]) source;
RESET ROLE;

-- A policy that PostgreSQL must test keeps the user's functions out of the engine beneath it.
SELECT t.both('ALTER POLICY own ON doc USING (id % 3 = 0 AND EXISTS (SELECT FROM window_on_closed w WHERE w.id = doc.id))');
SET ROLE engine_reader;
SELECT t.assert(t.same(format(query, 'doc'), engine => 'on') > 0, query) FROM probe;
RESET ROLE;

-- Plans made earlier, or for another role.
GRANT SELECT (id) ON a.closed TO engine_reader;
PREPARE open_column AS SELECT count(id) FROM a.closed;
PREPARE visible AS SELECT count(*) FROM a.doc;
EXECUTE visible \gset all_
SET ROLE engine_reader;
EXECUTE visible \gset own_
EXECUTE open_column;
SELECT t.equal(ARRAY[:all_count, :own_count], '{3001, 1}'), t.fails('SELECT id FROM a.closed WHERE secret = 7', '42501');
RESET ROLE;
REVOKE SELECT (id) ON a.closed FROM engine_reader;
SET ROLE engine_reader;
SELECT t.fails('EXECUTE open_column', '42501');
RESET ROLE;

-- Functions that the engine has kernels for.
REVOKE EXECUTE ON FUNCTION length(text), int4mul, max(int4), avg(int4) FROM PUBLIC;
SET ROLE engine_reader;
SELECT t.equal(t.same(format('SELECT %s FROM mine', call)), -1::bigint, call)
FROM unnest('{sum(length(s)), sum(id * 2), max(id), avg(id)}'::text[]) call;
RESET ROLE;

-- An aggregate's own functions are called with its owner's right to them.
CREATE FUNCTION add_up(int, int) RETURNS int RETURN $1 + $2;
CREATE AGGREGATE total(int) (sfunc = add_up, stype = int, initcond = 0);
ALTER AGGREGATE total(int) OWNER TO engine_reader;
SELECT t.equal(t.same('SELECT total(id) FROM closed'), 1);
REVOKE EXECUTE ON FUNCTION add_up FROM PUBLIC;
SELECT t.equal(t.same('SELECT total(id) FROM closed'), -1);

DROP OWNED BY engine_reader;
DROP ROLE engine_reader;
