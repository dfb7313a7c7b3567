-- These take a list of expressions, and a source that has a column `id`.  They make the expressions grouping keys,
-- since those of a final target list would be left to PostgreSQL.
CREATE FUNCTION t.values_query(expressions text, source text) RETURNS text LANGUAGE sql
RETURN format('SELECT id, %1$s FROM %2$s GROUP BY id, %1$s', expressions, source);

CREATE FUNCTION t.same_values(expressions text, source text) RETURNS bigint LANGUAGE sql
RETURN t.same(t.values_query(expressions, source));

-- How many values PostgreSQL computes for the engine.
CREATE FUNCTION t.host_calls(expressions text, source text) RETURNS bigint LANGUAGE plpgsql SET search_path = a, public AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || t.values_query(expressions, source) INTO plan;
    RETURN jsonb_path_query_first(plan, '$.**."Calls To PostgreSQL"');
END $$;
