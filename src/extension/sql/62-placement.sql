
-- Where placed tables' rows really are: see grid/table/home.h.  It is not dumped.
CREATE TABLE aisle.homes (
    table_id oid PRIMARY KEY, kind "char" NOT NULL, group_id int NOT NULL, nodes int[] NOT NULL, columns int[] NOT NULL,
    criteria text[] NOT NULL, parent oid NOT NULL, child_columns int[] NOT NULL, parent_columns int[] NOT NULL,
    node_unique int[] NOT NULL, is_moving bool NOT NULL, other_nodes int[] NOT NULL, earlier_map int NOT NULL,
    version bigint NOT NULL
) USING heap;

CREATE PROCEDURE aisle.partition_by(table_name regclass, VARIADIC nodes_and_conditions text[])
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_partition_by';
COMMENT ON PROCEDURE aisle.partition_by IS 'gives each node the rows that meet its condition';

CREATE FUNCTION aisle.node_of(regclass, tid) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_node_of';
COMMENT ON FUNCTION aisle.node_of IS 'the node that has the row with this tableoid and ctid';

CREATE FUNCTION aisle.table_skew(regclass) RETURNS TABLE (node text, rows bigint, bytes bigint, percent_off_mean float8)
    LANGUAGE c STABLE STRICT ROWS 4 AS 'MODULE_PATHNAME', 'aisle_table_skew';

CREATE VIEW aisle.skew AS
    SELECT class.oid::regclass AS table_name, skew.*
    FROM pg_catalog.pg_class AS class, aisle.table_skew(class.oid) AS skew
    WHERE class.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'aisle');
COMMENT ON VIEW aisle.skew IS 'how much of each placed table is on each of its nodes';
GRANT SELECT ON aisle.skew TO PUBLIC;

-- A node's side.

CREATE FUNCTION aisle.serve_table(bytea) RETURNS SETOF bytea
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_serve_table';

-- The arguments are SQL, which runs with the caller's own rights.  A dropped column has a null type, and keeps its
-- place so that columns have the controller's numbers.
CREATE FUNCTION aisle.shape_table(name text, needs text[], columns text[], types text[], defaults text[], retyped text[],
                                  indexes text[], definitions text[], organize_on text) RETURNS void
    LANGUAGE plpgsql SET search_path = public SET client_min_messages = warning AS $$
DECLARE
    known int := coalesce((SELECT relnatts FROM pg_class WHERE oid = to_regclass(name)), 0);
    command text;
BEGIN
    FOREACH command IN ARRAY needs LOOP
        BEGIN
            EXECUTE command;
        EXCEPTION WHEN unique_violation THEN -- another transaction has just made it
        END;
    END LOOP;
    IF to_regclass(name) IS NULL THEN
        EXECUTE format('CREATE TABLE %s (%s) USING aisle', name,
                       (SELECT string_agg(c || ' ' || coalesce(t, 'int'), ', ') FROM unnest(columns, types) AS u (c, t)));
        known := cardinality(columns);
    END IF;
    FOR i IN known + 1 .. cardinality(columns) LOOP
        EXECUTE format('ALTER TABLE %s ADD %s %s', name, columns[i], coalesce(types[i], 'int'))
                || coalesce(' DEFAULT ' || quote_literal(defaults[i]), '');
    END LOOP;
    FOR command IN
        SELECT CASE WHEN types[attnum] IS NULL THEN format('DROP %s', attname)
                    ELSE format('ALTER %1$s DROP DEFAULT, ALTER %1$s TYPE %2$s', attname, types[attnum]) END
        FROM pg_attribute
        WHERE attrelid = name::regclass AND attnum BETWEEN 1 AND cardinality(types) AND NOT attisdropped
            AND (types[attnum] IS NULL OR attname = ANY (retyped))
    LOOP
        EXECUTE format('ALTER TABLE %s %s', name, command);
    END LOOP;
    FOR i IN 1 .. cardinality(indexes) LOOP
        CONTINUE WHEN to_regclass(indexes[i]) IS NOT NULL;
        -- A key that has become deferrable goes from k to i.
        EXECUTE format('DROP INDEX IF EXISTS k%s', substr(indexes[i], 2));
        EXECUTE definitions[i];
    END LOOP;
    IF organize_on <> coalesce(aisle.table_option(name::regclass, 'organize_on'), '') THEN
        EXECUTE format('ALTER TABLE %s %s', name, CASE organize_on WHEN '' THEN 'RESET (organize_on)'
                                                  ELSE format('SET (organize_on = %L)', organize_on) END);
    END IF;
END $$;
