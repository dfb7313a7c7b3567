-- For the tests of placed tables.

ALTER DATABASE postgres SET client_min_messages = warning;
CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);

-- Nodes do not have it.
CREATE FUNCTION own(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';

-- What a statement does on one side: the rows that it processed, or its whole error.
CREATE FUNCTION outcome(statement text, side text) RETURNS text LANGUAGE plpgsql
SET search_path = public SET default_table_access_method = heap SET aisle.engine = off AS $$
DECLARE
    processed bigint;
    detail text;
    name text;
BEGIN
    PERFORM t.enter(side, CASE side WHEN 'h' THEN 'off' ELSE 'on' END);
    EXECUTE statement;
    GET DIAGNOSTICS processed = ROW_COUNT;
    RETURN processed;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, name = CONSTRAINT_NAME;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, name, detail);
END $$;

-- Both sides must fail in the same words.
CREATE FUNCTION same_error(statement text, state text) RETURNS void LANGUAGE sql AS $$
    SELECT t.equal(left(want, 5), state, want), t.equal(outcome(statement, 'a'), want, statement) FROM outcome(statement, 'h') AS want
$$;

-- Compares the twins through the access method and through the engine, and checks that each row is on its node.
CREATE FUNCTION agree(VARIADIC names text[]) RETURNS void LANGUAGE sql AS $$
    SELECT t.same('TABLE ' || name, 'off'), t.same('TABLE ' || name, 'on'),
           t.equal((SELECT string_agg(problem, '; ') FROM aisle.check_table(('a.' || name)::regclass)), NULL, name)
    FROM unnest(names) AS name
$$;

-- Twins, of which the Aisle one has these options.
CREATE FUNCTION placed(name text, columns text, options text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.twin(name, columns);
    PERFORM t.enter('a', 'on');
    EXECUTE format('ALTER TABLE %I SET (%s)', name, options);
END $$ SET search_path = public SET default_table_access_method = heap SET aisle.engine = off;

CREATE FUNCTION placement(name regclass) RETURNS text LANGUAGE sql RETURN aisle.table_placement(name);

CREATE FUNCTION spread(name regclass) RETURNS bigint[] LANGUAGE sql AS $$
    SELECT array_agg(rows ORDER BY node) FROM aisle.skew WHERE table_name = name
$$;

CREATE FUNCTION drop_twins(names text) RETURNS void LANGUAGE sql AS $$
    SELECT t.both('DROP TABLE ' || names)
$$;
