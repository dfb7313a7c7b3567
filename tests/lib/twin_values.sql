-- Compares a list of expressions for each row of a source that has a column `id`.  They are grouping keys, since
-- those of a final target list would be left to PostgreSQL.
CREATE FUNCTION t.same_values(expressions text, source text) RETURNS bigint LANGUAGE sql AS $$
    SELECT t.same(format('SELECT id, %1$s FROM %2$s GROUP BY id, %1$s', expressions, source))
$$;
