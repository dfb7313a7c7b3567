
-- A string that is also a date or time, as the vendor reads it: see dialect/moments.c.
DO $$
DECLARE
    type text;
    target text;
BEGIN
    FOREACH type IN ARRAY '{date, time, timestamp}'::text[] LOOP
        EXECUTE format('CREATE TYPE aisle.written_%1$s AS (string text, value %1$s)', type);
        FOREACH target IN ARRAY '{text, bpchar, varchar}'::text[] LOOP
            EXECUTE format('CREATE FUNCTION aisle.written_as_%2$s(aisle.written_%1$s) RETURNS %2$s
                            IMMUTABLE PARALLEL SAFE RETURN ($1).string', type, target);
            EXECUTE format('CREATE CAST (aisle.written_%1$s AS %2$s) WITH FUNCTION aisle.written_as_%2$s(aisle.written_%1$s) AS %3$s',
                           type, target, CASE target WHEN 'varchar' THEN 'ASSIGNMENT' ELSE 'IMPLICIT' END);
        END LOOP;
        EXECUTE format($function$
            CREATE FUNCTION aisle.written_value(aisle.written_%1$s) RETURNS %1$s LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $body$ BEGIN
                IF ($1).value IS NULL THEN
                    RAISE invalid_datetime_format USING MESSAGE = format('cannot read "%%s" as a %1$s', ($1).string),
                        DETAIL = 'It must fit the column''s FORMAT, with a year of four digits, and at most six after the point.',
                        HINT = 'Write it as YYYY-MM-DD.';
                END IF;
                RETURN ($1).value;
            END $body$ $function$, type);
        EXECUTE format('CREATE CAST (aisle.written_%1$s AS %1$s) WITH FUNCTION aisle.written_value(aisle.written_%1$s) AS IMPLICIT', type);
    END LOOP;
END $$;

CREATE FUNCTION aisle.written_as_timestamp(aisle.written_date) RETURNS timestamp
    IMMUTABLE PARALLEL SAFE RETURN aisle.written_value($1);
CREATE CAST (aisle.written_date AS timestamp) WITH FUNCTION aisle.written_as_timestamp AS ASSIGNMENT;
CREATE FUNCTION aisle.written_as_date(aisle.written_timestamp) RETURNS date IMMUTABLE PARALLEL SAFE RETURN aisle.written_value($1);
CREATE CAST (aisle.written_timestamp AS date) WITH FUNCTION aisle.written_as_date AS ASSIGNMENT;

CREATE FUNCTION aisle.formatted(anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1';
COMMENT ON FUNCTION aisle.formatted IS 'under a cast to a string, has a column written by its FORMAT';

-- In Db2 the difference of two dates is the number YYYYMMDD.  Where the translator has marked the second, the planner's
-- hook puts in this operator.
CREATE FUNCTION aisle.subtrahend(anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1';
CREATE FUNCTION aisle.date_duration(date, date) RETURNS integer IMMUTABLE PARALLEL SAFE
    RETURN extract(year FROM age($1::timestamp, $2::timestamp)) * 10000 + extract(month FROM age($1::timestamp, $2::timestamp)) * 100
        + extract(day FROM age($1::timestamp, $2::timestamp));
CREATE OPERATOR aisle.- (leftarg = date, rightarg = date, function = aisle.date_duration);

-- Teradata's temporal tables.  All rows are in NAME_history, and NAME is a view of the current ones.

CREATE FUNCTION aisle.period(date, date) RETURNS daterange IMMUTABLE STRICT PARALLEL SAFE RETURN daterange($1, $2);
CREATE FUNCTION aisle.period(timestamp, timestamp) RETURNS tsrange IMMUTABLE STRICT PARALLEL SAFE RETURN tsrange($1, $2);
CREATE FUNCTION aisle.period(timestamptz, timestamptz) RETURNS tstzrange IMMUTABLE STRICT PARALLEL SAFE RETURN tstzrange($1, $2);

-- The period from now to the end of time.  The argument gives only its type.
CREATE FUNCTION aisle.from_now(daterange) RETURNS daterange STABLE PARALLEL SAFE RETURN daterange(current_date, '9999-12-31');
CREATE FUNCTION aisle.from_now(tsrange) RETURNS tsrange STABLE PARALLEL SAFE
    RETURN tsrange(localtimestamp, '9999-12-31 23:59:59.999999');
CREATE FUNCTION aisle.from_now(tstzrange) RETURNS tstzrange STABLE PARALLEL SAFE
    RETURN tstzrange(now(), '9999-12-31 23:59:59.999999+00');

-- The row with one of its periods cut at the present: the part before it, or the rest.  The array lacks a row whose part is empty.
CREATE FUNCTION aisle.cut_at_present(version anyelement, period text, is_past boolean) RETURNS anyarray LANGUAGE plpgsql AS $$
DECLARE
    part text;
BEGIN
    EXECUTE format('SELECT ($1).%I %s aisle.from_now(($1).%1$I)', period, CASE WHEN is_past THEN '-' ELSE '*' END) INTO part USING version;
    RETURN CASE WHEN part <> 'empty' THEN ARRAY[jsonb_populate_record(version, jsonb_build_object(period, part))] END;
END $$;

-- Fires for current rows.  The arguments name the valid and the transaction time, or are empty.
CREATE FUNCTION aisle.keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    valid text := nullif(TG_ARGV[0], '');
    recorded text := nullif(TG_ARGV[1], '');
    keep text := format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM unnest($1)',
                        TG_RELID::regclass, aisle.stored_columns(TG_RELID));
    reopened jsonb := CASE WHEN recorded IS NULL THEN '{}' ELSE jsonb_build_object(recorded, aisle.from_now(NULL::tstzrange)::text) END;
BEGIN
    IF recorded IS NOT NULL THEN
        EXECUTE keep USING aisle.cut_at_present(OLD, recorded, true);
    END IF;
    IF valid IS NOT NULL AND (TG_OP = 'DELETE' OR to_jsonb(NEW) -> valid = to_jsonb(OLD) -> valid) THEN
        EXECUTE keep USING aisle.cut_at_present(jsonb_populate_record(OLD, reopened), valid, true);
        IF TG_OP = 'UPDATE' THEN
            NEW := (aisle.cut_at_present(NEW, valid, false))[1];
        END IF;
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    RETURN jsonb_populate_record(NEW, reopened);
END $$;

CREATE PROCEDURE aisle.make_temporal(table_name regclass, valid_time text, transaction_time text) LANGUAGE plpgsql AS $$
DECLARE
    class pg_class := (SELECT pg_class FROM pg_class WHERE oid = table_name);
    periods text[] := ARRAY[(parse_ident(valid_time))[1], (parse_ident(transaction_time))[1]];
    is_current text; -- %1$s stands for the row
    period record;
BEGIN
    FOR period IN SELECT attname, atttypid::regtype AS type FROM pg_attribute WHERE attrelid = table_name AND attname = ANY (periods) LOOP
        IF period.attname = periods[2] AND period.type <> 'tstzrange'::regtype THEN
            RAISE invalid_table_definition USING MESSAGE = 'TRANSACTIONTIME takes a PERIOD(TIMESTAMP(6) WITH TIME ZONE)';
        END IF;
        EXECUTE format('ALTER TABLE %s ALTER %I SET DEFAULT aisle.from_now(NULL::%s)', table_name, period.attname, period.type);
        is_current := concat_ws(' AND ', is_current, format(
            CASE period.attname WHEN periods[1] THEN '%%1$s.%s @> lower(aisle.from_now(NULL::%s))'
                                ELSE 'upper(%%1$s.%s) >= upper(aisle.from_now(NULL::%s))' END,
            replace(quote_ident(period.attname), '%', '%%'), period.type));
    END LOOP;
    EXECUTE format('ALTER TABLE %s RENAME TO %I', table_name, class.relname || '_history');
    EXECUTE format('CREATE VIEW %s.%I AS SELECT * FROM %s AS history WHERE %s', class.relnamespace::regnamespace, class.relname,
                   table_name, format(is_current, 'history'));
    EXECUTE format('CREATE TRIGGER keep_history BEFORE UPDATE OR DELETE ON %s FOR EACH ROW WHEN (%s)
                    EXECUTE FUNCTION aisle.keep_history(%L, %L)', table_name, format(is_current, 'OLD'),
                   coalesce(periods[1], ''), coalesce(periods[2], ''));
END $$;

CREATE FUNCTION aisle.history_table(current_rows regclass) RETURNS regclass STABLE
    RETURN (SELECT tgrelid FROM pg_class AS own, pg_class AS history JOIN pg_trigger ON tgrelid = history.oid
            WHERE own.oid = $1 AND own.relkind = 'v' AND history.relnamespace = own.relnamespace
                AND history.relname = (own.relname || '_history')::name AND tgfoid = 'aisle.keep_history'::regproc);
