-- Assertions for the SQL tests.  The oracle is a heap twin: schema h holds heap tables, schema a holds Aisle
-- tables with the same names and rows, and one query text must give the same answer in both.

CREATE SCHEMA t;
CREATE SCHEMA h;
CREATE SCHEMA a;
GRANT USAGE ON SCHEMA t, h, a TO PUBLIC;

CREATE FUNCTION t.assert(holds boolean, label text DEFAULT 'assertion') RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE assert_failure USING message = format('%s: got %s', label, coalesce(holds::text, 'NULL'));
    END IF;
END $$;

CREATE FUNCTION t.equal(got anycompatible, want anycompatible, label text DEFAULT 'not equal')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF got IS DISTINCT FROM want THEN
        RAISE assert_failure USING message = format('%s: got %L, want %L', label, got, want);
    END IF;
END $$;

-- The statement must raise an error.  expected is its SQLSTATE, or a pattern found somewhere in its message:
-- a LIKE pattern if it has a percent sign, else a regular expression.
CREATE FUNCTION t.fails(statement text, expected text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    outcome text := 'it succeeded';
BEGIN
    BEGIN
        EXECUTE statement;
    EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
        IF (CASE WHEN expected ~ '^[0-9A-Z]{2}[0-9][0-9A-Z]{2}$|^[0-9]{2}[0-9A-Z]{3}$' THEN SQLSTATE = expected
                 WHEN strpos(expected, '%') > 0 THEN SQLERRM LIKE '%' || expected || '%'
                 ELSE SQLERRM ~ expected END) THEN
            RETURN;
        END IF;
        outcome := format('it raised %s: %s', SQLSTATE, SQLERRM);
    END;
    RAISE assert_failure USING message = format('want error %L, but %s', expected, outcome), detail = statement;
END $$;

-- Points names and new tables at one side.  The caller's SET clauses undo it.
CREATE FUNCTION t.enter(side text, engine text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('search_path', side || ', public', true),
            set_config('default_table_access_method', CASE side WHEN 'h' THEN 'heap' ELSE 'aisle' END, true),
            set_config('aisle.engine', engine, true);
END $$;

-- Runs a statement on each side, and returns the number of rows that it processed, which must agree.
CREATE FUNCTION t.both(statement text, engine text DEFAULT 'on') RETURNS bigint LANGUAGE plpgsql
SET search_path = public SET default_table_access_method = heap SET aisle.engine = off AS $$
DECLARE
    want bigint;
    got bigint;
BEGIN
    PERFORM t.enter('h', 'off');
    EXECUTE statement;
    GET DIAGNOSTICS want = ROW_COUNT;
    PERFORM t.enter('a', engine);
    EXECUTE statement;
    GET DIAGNOSTICS got = ROW_COUNT;
    PERFORM t.equal(got, want, 'rows processed by ' || statement);
    RETURN got;
END $$;

CREATE FUNCTION t.twin(name text, columns text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.both(format('CREATE TABLE %I (%s)', name, columns));
END $$;

-- What a query gives on one side: its rows as text, or its error.  The query runs as it stands, because
-- wrapping it in another would change the plan under test.
CREATE FUNCTION t.answer(query text, side text, engine text, OUT lines text[], OUT state text, OUT error text)
LANGUAGE plpgsql SET search_path = public SET default_table_access_method = heap SET aisle.engine = off AS $$
DECLARE
    r record;
    detail text;
BEGIN
    lines := '{}';
    PERFORM t.enter(side, engine);
    BEGIN
        FOR r IN EXECUTE query LOOP
            lines := array_append(lines, r::text);
        END LOOP;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        state := SQLSTATE;
        error := format('error %s (%s)', SQLSTATE, concat_ws('; ', SQLERRM, nullif(detail, '')));
    END;
END $$;

-- The first few differences between two lists of rows, or NULL.
CREATE FUNCTION t.differences(want text[], got text[], ordered boolean) RETURNS text LANGUAGE sql
SET aisle.engine = off AS $$
    SELECT string_agg(left(line, 500), E'\n') FROM (
        (SELECT 'only on heap:  ' || line AS line
         FROM (SELECT unnest(want) COLLATE "C" EXCEPT ALL SELECT unnest(got)) missing (line) ORDER BY 1 LIMIT 5)
        UNION ALL
        (SELECT 'only on aisle: ' || line
         FROM (SELECT unnest(got) COLLATE "C" EXCEPT ALL SELECT unnest(want)) extra (line) ORDER BY 1 LIMIT 5)
        UNION ALL
        (SELECT format('row %s: heap %s, aisle %s', n, w, g)
         FROM unnest(want, got) WITH ORDINALITY pairs (w, g, n)
         WHERE ordered AND w IS DISTINCT FROM g ORDER BY n LIMIT 5)
    ) found
$$;

CREATE FUNCTION t.compare(query text, engine text, ordered boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    want record := t.answer(query, 'h', 'off');
    got record;
    differences text;
BEGIN
    -- A misspelt query would fail alike on both sides, and so pass.  Only a lack of privilege is an answer.
    IF want.state LIKE '42%' AND want.state <> '42501' THEN
        RAISE assert_failure USING message = 'the query is invalid: ' || want.error, detail = query;
    END IF;
    got := t.answer(query, 'a', engine);
    IF got.state IS NOT DISTINCT FROM want.state THEN
        IF want.state IS NOT NULL THEN
            RETURN -1;
        END IF;
        IF got.lines <> want.lines THEN
            differences := t.differences(want.lines, got.lines, ordered);
        END IF;
        IF differences IS NULL THEN
            RETURN cardinality(want.lines);
        END IF;
    END IF;
    RAISE assert_failure USING
        message = format('twins differ: heap gave %s, aisle gave %s',
                         coalesce(want.error, cardinality(want.lines) || ' rows'),
                         coalesce(got.error, cardinality(got.lines) || ' rows')),
        detail = concat_ws(E'\n', query, differences);
END $$;

-- Both return the number of rows, or -1 if the two sides raised the same SQLSTATE.
-- engine => 'on' lets the query fall back to PostgreSQL's executor.
CREATE FUNCTION t.same(query text, engine text DEFAULT 'required') RETURNS bigint LANGUAGE sql
RETURN t.compare(query, engine, false);

CREATE FUNCTION t.same_order(query text, engine text DEFAULT 'required') RETURNS bigint LANGUAGE sql
RETURN t.compare(query, engine, true);
