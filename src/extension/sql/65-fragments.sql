
CREATE FUNCTION aisle.run_fragment(message bytea, sharers int) RETURNS SETOF bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_run_fragment';

COMMENT ON FUNCTION aisle.run_fragment IS 'For the controller alone: runs part of its query on this node';

CREATE AGGREGATE aisle.combine_regressions(float8[]) (
    sfunc = pg_catalog.float8_regr_combine, stype = float8[], initcond = '{0, 0, 0, 0, 0, 0}');

COMMENT ON AGGREGATE aisle.combine_regressions(float8[]) IS 'Used in plans: adds up the nodes'' sums of squares';

CREATE FUNCTION aisle.follow_table(own_table regclass, action int, cut bytea) RETURNS bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_follow_table';

COMMENT ON FUNCTION aisle.follow_table IS 'For the controller alone: keeps and reads a table''s changes for its join indexes';

CREATE PROCEDURE aisle.replicate(table_name regclass, group_name text DEFAULT 'all', columns text[] DEFAULT NULL,
                                 only_where text DEFAULT NULL, replica_name text DEFAULT NULL)
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
DECLARE
    source pg_catalog.pg_class := (SELECT class FROM pg_catalog.pg_class AS class WHERE oid OPERATOR(pg_catalog.=) table_name);
BEGIN
    IF table_name IS NULL OR group_name IS NULL THEN
        RAISE null_value_not_allowed USING message = 'the table and the group of aisle.replicate cannot be null';
    END IF;
    EXECUTE pg_catalog.format(
        'CREATE MATERIALIZED VIEW %s.%I USING aisle WITH (join_index, distribute_on = replicated, node_group = %L) AS SELECT %s FROM %s WHERE %s',
        source.relnamespace::pg_catalog.regnamespace,
        coalesce(replica_name, pg_catalog.concat(source.relname, '_replica', '_' OPERATOR(pg_catalog.||) nullif(group_name, 'all'))),
        group_name,
        coalesce((SELECT pg_catalog.string_agg(pg_catalog.format('%I', name), ', ') FROM pg_catalog.unnest(columns) AS name), '*'),
        table_name, aisle.checked_condition(table_name, coalesce(only_where, 'true')));
END $$;

COMMENT ON PROCEDURE aisle.replicate IS 'keeps a copy of a table, or of some of its rows and columns, on every node of a group';

CREATE FUNCTION aisle.checked_condition(table_name regclass, condition text) RETURNS text
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'aisle_checked_condition';

COMMENT ON FUNCTION aisle.checked_condition IS 'the condition as one expression over the table, fit to be part of a statement';
