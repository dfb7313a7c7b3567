-- For the tests of aisle.archive, whose oracle is the statement that defines it, on heap twins.

SET client_min_messages = warning;

-- Twins, of which the Aisle one has the options in the setting test.options, if there are any.
CREATE FUNCTION twins(name text, columns text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.twin(name, columns);
    IF current_setting('test.options', true) <> '' THEN
        EXECUTE format('ALTER TABLE a.%I SET (%s)', name, current_setting('test.options'));
    END IF;
END $$;

-- The statement's error on one side, or 'done'.
CREATE FUNCTION attempt(statement text, side text) RETURNS text LANGUAGE plpgsql
SET search_path = public SET default_table_access_method = heap SET aisle.engine = off AS $$
BEGIN
    PERFORM t.enter(side, CASE side WHEN 'h' THEN 'off' ELSE 'on' END);
    EXECUTE statement;
    RETURN 'done';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- Both sides must end in the same way, which it returns.
CREATE FUNCTION move_twins(source text, condition text, target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    columns text := aisle.stored_columns(('h.' || source)::regclass);
    want text;
BEGIN
    IF to_regclass('h.' || target) IS NULL THEN
        EXECUTE format('CREATE TABLE h.%s (LIKE h.%s) USING heap', target, source);
    END IF;
    want := attempt(format('WITH moved AS (DELETE FROM %s WHERE %s RETURNING *) INSERT INTO %s (%s) SELECT %4$s FROM moved',
                           source, condition, target, columns), 'h');
    PERFORM t.equal(attempt(format('CALL aisle.archive(%L, %L, %L)', source, condition, target), 'a'), want, condition);
    RETURN left(want, 5);
END $$;

-- Returns the number of rows, which must be the same on both sides, and sound.
CREATE FUNCTION rows_of(name text) RETURNS bigint LANGUAGE sql AS $$
    SELECT t.equal((SELECT string_agg(problem, '; ') FROM aisle.check_table(('a.' || name)::regclass)), NULL, name);
    SELECT t.same('TABLE ' || name, 'on')
$$;

CREATE PROCEDURE archive(source text, condition text, target text, want_rows bigint, want_outcome text DEFAULT 'done')
LANGUAGE sql AS $$
    SELECT t.equal(move_twins(source, condition, target), want_outcome, condition);
    SELECT rows_of(source), t.equal(rows_of(target), want_rows, 'rows in ' || target);
$$;

-- A statement for each month, so that each has extents of its own.
CREATE PROCEDURE load_months(name text, first int, last int) LANGUAGE sql AS $$
    SELECT t.both(format($load$INSERT INTO %s (id, month, amount, note)
                               SELECT %s * 10000 + i, %2$s, nullif(i %% 50, 7) / 4.0, 'note ' || i %% 300
                               FROM generate_series(1, 1200) i$load$, name, month))
    FROM generate_series(first, last) AS month
$$;

-- Row by row, the months' extents would have been joined.
CREATE FUNCTION extents_of(name regclass) RETURNS bigint LANGUAGE sql AS $$
    SELECT extents FROM aisle.tables WHERE table_name = name
$$;

CREATE FUNCTION layout_of(name regclass) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(zone ORDER BY zone)
    FROM aisle.zone_maps, concat_ws(' ', column_name, rows, nulls, minimum, maximum, encoding, bytes) AS zone
    WHERE table_name = name
$$;
