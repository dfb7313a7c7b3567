-- Assertions for COPY FROM, on the twins of twin.sql.  A test first sets t.file to a path under :scratch.

CREATE FUNCTION t.write_file(content bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    object oid := lo_from_bytea(0, content);
BEGIN
    PERFORM lo_export(object, current_setting('t.file')), lo_unlink(object);
END $$;

CREATE FUNCTION t.write_file(content text) RETURNS void LANGUAGE sql
RETURN t.write_file(convert_to(content, 'UTF8'));

-- Lines made by format(pattern, n).
CREATE FUNCTION t.lines(pattern text, first int, last int) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(format(pattern, n), '' ORDER BY n), '') FROM generate_series(first, last) n);

-- Loads t.file on one side and takes the load back.  target is a table's name and maybe a column list.
-- outcome is the row count and a digest of the table, or the whole error.  path is from aisle.last_copy.
CREATE FUNCTION t.try_copy(side text, engine text, target text, clauses text, OUT outcome text, OUT path text)
LANGUAGE plpgsql SET search_path = public SET default_table_access_method = heap SET aisle.engine = off
SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    sequence regclass;
    loaded bigint;
    detail text;
    hint text;
    context text;
BEGIN
    PERFORM t.enter(side, engine);
    BEGIN
        FOR sequence IN SELECT oid FROM pg_class WHERE relkind = 'S' AND relnamespace = side::regnamespace LOOP
            PERFORM setval(sequence, 1, false);
        END LOOP;
        EXECUTE format('COPY %s FROM %L %s', target, current_setting('t.file'), clauses);
        GET DIAGNOSTICS loaded = ROW_COUNT;
        PERFORM t.enter(side, 'off');
        EXECUTE format('SELECT format(''%s rows: %%s, %%s'', count(*), sum(hashtextextended(whole::text, 0))) FROM %s whole',
                       loaded, split_part(target, ' ', 1)) INTO outcome;
        RAISE SQLSTATE 'UNDO0';
    EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
        NULL;
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, context = PG_EXCEPTION_CONTEXT;
        outcome := concat_ws(' | ', SQLSTATE, SQLERRM, nullif(detail, ''), nullif(hint, ''),
                             nullif(regexp_replace(context, '(SQL statement "COPY|PL/pgSQL function t.try_copy).*', ''), ''));
    END;
    SELECT coalesce(fell_back, format('loaded %s rows as %s extents, and %s row by row', fast_rows, extents, loaded - fast_rows))
    INTO path FROM aisle.last_copy;
END $$;

-- The twins must load the same rows or raise the same error, which must match `outcome`; `path` must match
-- the path of a load that succeeds.  Both are regular expressions.
CREATE FUNCTION t.same_copy(target text, clauses text, outcome text, path text DEFAULT 'loaded [1-9]')
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    want record := t.try_copy('h', 'off', target, clauses);
    got record := t.try_copy('a', 'on', target, clauses);
    label text := format('COPY %s %s', target, clauses);
BEGIN
    PERFORM t.equal(got.outcome, want.outcome, label);
    PERFORM t.assert(got.outcome ~ outcome, format('%s gave %s', label, got.outcome));
    PERFORM t.assert(got.outcome !~ '^\d+ rows' OR got.path ~ path, format('%s: %s', label, got.path));
END $$;

CREATE FUNCTION t.below(bound int) RETURNS int LANGUAGE sql RETURN floor(random() * bound);

-- In SQL it would be planned anew for each statement that calls it.
CREATE FUNCTION t.pick(VARIADIC choices text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN choices[1 + t.below(cardinality(choices))];
END $$;
