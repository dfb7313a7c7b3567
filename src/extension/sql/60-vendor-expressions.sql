
-- What the expressions of translated statements use.  All but the C functions are inlined.

CREATE COLLATION aisle.case_specific (locale = 'C');
DO $$ BEGIN
    CREATE COLLATION aisle.case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- the server or the database's encoding has no ICU
END $$;

CREATE FUNCTION aisle.simplify_vendor_call(internal) RETURNS internal
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_simplify_vendor_call';

CREATE FUNCTION aisle.qualify(boolean) RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_qualify';
COMMENT ON FUNCTION aisle.qualify IS 'as the first sort key, keeps the rows for which a condition on windows is true';

CREATE FUNCTION aisle.padded(bpchar) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT aisle.simplify_vendor_call AS 'MODULE_PATHNAME', 'aisle_padded';
CREATE FUNCTION aisle.padded(text) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT aisle.simplify_vendor_call AS 'MODULE_PATHNAME', 'aisle_padded';
COMMENT ON FUNCTION aisle.padded(bpchar) IS 'the string with its trailing blanks, which a cast to text drops';

DO $$
DECLARE
    sides text[];
    type text;
BEGIN
    FOREACH sides SLICE 1 IN ARRAY '{{text,text}, {text,bpchar}, {bpchar,text}, {bpchar,bpchar}, {bytea,bytea},
        {text,anynonarray}, {anynonarray,text}, {bpchar,anynonarray}, {anynonarray,bpchar}}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION aisle.concatenate(%s, %s) RETURNS %s LANGUAGE sql %s PARALLEL SAFE AS %L',
            sides[1], sides[2], CASE sides[1] WHEN 'bytea' THEN 'bytea' ELSE 'text' END,
            CASE WHEN 'anynonarray' = ANY (sides) THEN 'STABLE' ELSE 'IMMUTABLE' END,
            format('SELECT %s($1) OPERATOR(pg_catalog.||) %s($2)', CASE sides[1] WHEN 'bpchar' THEN 'aisle.padded' END,
                   CASE sides[2] WHEN 'bpchar' THEN 'aisle.padded' END));
        EXECUTE format('CREATE OPERATOR aisle.|| (leftarg = %s, rightarg = %s, function = aisle.concatenate)',
                       sides[1], sides[2]);
    END LOOP;

    -- A part of a string keeps its trailing blanks, which still do not count.
    FOREACH type IN ARRAY '{text, bpchar, bytea}'::text[] LOOP
        FOREACH sides SLICE 1 IN ARRAY '{{integer, $2}, {"integer, integer", "$2, $3"}}'::text[] LOOP
            EXECUTE format('CREATE FUNCTION aisle.substr(%s, %s) RETURNS %s LANGUAGE sql IMMUTABLE PARALLEL SAFE AS %L',
                type, sides[1], replace(type, 'text', 'bpchar'), format('SELECT pg_catalog.substr(%s($1), %s)::%s',
                CASE type WHEN 'bpchar' THEN 'aisle.padded' END, sides[2], replace(type, 'text', 'bpchar')));
        END LOOP;
    END LOOP;

    -- Before a cast, which would round.  A value with nothing to cut is left as it is.
    FOREACH type IN ARRAY '{smallint, integer, bigint, boolean}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION aisle.truncated(value %s, scale integer DEFAULT 0) RETURNS %1$s
                        IMMUTABLE PARALLEL SAFE RETURN $1', type);
        EXECUTE format('CREATE FUNCTION aisle.rounded_to_even(value %s, scale integer) RETURNS %1$s
                        IMMUTABLE PARALLEL SAFE RETURN $1', type);
    END LOOP;

    -- Db2's average has its argument's type, which the second argument shows.
    FOREACH type IN ARRAY '{smallint, integer, bigint}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION aisle.avg(numeric, %s) RETURNS %s IMMUTABLE PARALLEL SAFE RETURN trunc($1)',
                       type, replace(type, 'smallint', 'integer'));
    END LOOP;
END $$;

CREATE FUNCTION aisle.is_like(bpchar, text) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_like';
COMMENT ON FUNCTION aisle.is_like IS 'LIKE in a check, where the column may be case-blind';

CREATE FUNCTION aisle.avg(numeric, numeric) RETURNS numeric IMMUTABLE PARALLEL SAFE RETURN $1;
CREATE FUNCTION aisle.avg(float8, float8) RETURNS float8 IMMUTABLE PARALLEL SAFE RETURN $1;

CREATE FUNCTION aisle.truncated(value numeric, scale integer DEFAULT 0) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN trunc($1, scale);
CREATE FUNCTION aisle.truncated(value float8, scale integer DEFAULT 0) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN CASE WHEN scale = 0 AND abs($1) < 9e18 THEN trunc($1)::bigint ELSE trunc($1::numeric, scale) END;
CREATE FUNCTION aisle.truncated(value text, scale integer DEFAULT 0) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN trunc($1::numeric, scale);
-- Teradata's number for a date.
CREATE FUNCTION aisle.truncated(date) RETURNS integer IMMUTABLE PARALLEL SAFE
    RETURN (extract(year FROM $1) - 1900) * 10000 + extract(month FROM $1) * 100 + extract(day FROM $1);

CREATE FUNCTION aisle.rounded_to_even(value numeric, scale integer) RETURNS numeric IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN abs($1 * 10::numeric ^ scale % 2) = 0.5 THEN trunc($1, scale) ELSE round($1, scale) END;
CREATE FUNCTION aisle.rounded_to_even(value float8, scale integer) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN aisle.rounded_to_even($1::numeric, scale);
CREATE FUNCTION aisle.rounded_to_even(value text, scale integer) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN aisle.rounded_to_even($1::numeric, scale);

CREATE FUNCTION aisle.shifted(date, interval) RETURNS date IMMUTABLE PARALLEL SAFE RETURN $1 + $2;
CREATE FUNCTION aisle.shifted(time, interval) RETURNS time IMMUTABLE PARALLEL SAFE RETURN $1 + $2;
CREATE FUNCTION aisle.shifted(timestamp, interval) RETURNS timestamp IMMUTABLE PARALLEL SAFE RETURN $1 + $2;
CREATE FUNCTION aisle.shifted(timestamptz, interval) RETURNS timestamptz STABLE PARALLEL SAFE RETURN $1 + $2;
CREATE FUNCTION aisle.shifted(interval, interval) RETURNS interval IMMUTABLE PARALLEL SAFE RETURN $1 + $2;
CREATE FUNCTION aisle.shifted(text, interval) RETURNS date STABLE PARALLEL SAFE RETURN $1::date + $2;

-- For Netezza and Db2, the last day of a month leads to the last day of another.
CREATE FUNCTION aisle.add_months(value timestamp, months integer) RETURNS timestamp IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN extract(day FROM $1 + interval '1 day') = 1
                THEN $1 + interval '1 day' + months * interval '1 month' - interval '1 day'
                ELSE $1 + months * interval '1 month' END;
CREATE FUNCTION aisle.add_months(value date, months integer) RETURNS date
    IMMUTABLE PARALLEL SAFE RETURN aisle.add_months($1::timestamp, months);
CREATE FUNCTION aisle.add_months(value text, months integer) RETURNS date
    STABLE PARALLEL SAFE RETURN aisle.add_months($1::date, months);

CREATE FUNCTION aisle.formatted_date(value text, format text) RETURNS date STABLE PARALLEL SAFE RETURN to_date($1, format);
CREATE FUNCTION aisle.formatted_date(value date, format text) RETURNS date IMMUTABLE PARALLEL SAFE RETURN $1;
CREATE FUNCTION aisle.formatted_date(value timestamp, format text) RETURNS date IMMUTABLE PARALLEL SAFE RETURN $1;
CREATE FUNCTION aisle.formatted_date(value timestamptz, format text) RETURNS date STABLE PARALLEL SAFE RETURN $1;

CREATE VIEW aisle.sysdummy1 AS SELECT 'Y'::char AS ibmreqd;
CREATE VIEW aisle._v_dual AS SELECT 1 AS dummy;
GRANT SELECT ON aisle.sysdummy1, aisle._v_dual TO PUBLIC;

-- A column if there is one of that name, and else the select list's item: see dialect/aliases.c.
CREATE VIEW aisle.no_column AS SELECT;
GRANT SELECT ON aisle.no_column TO PUBLIC;
CREATE FUNCTION aisle.column_or(aisle.no_column, anycompatible) RETURNS anycompatible
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $2';
CREATE FUNCTION aisle.column_or(anyelement, anycompatible) RETURNS anyelement
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1';
