
CREATE FUNCTION aisle.handler(internal) RETURNS table_am_handler
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_handler';

CREATE ACCESS METHOD aisle TYPE TABLE HANDLER aisle.handler;
COMMENT ON ACCESS METHOD aisle IS 'columnar tables with zone maps';

CREATE FUNCTION aisle.table_summary(regclass)
    RETURNS TABLE (rows bigint, deleted_rows bigint, tail_rows bigint, extents bigint, bytes bigint)
    LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'aisle_table_summary';

CREATE FUNCTION aisle.table_option(regclass, name text) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_table_option';
COMMENT ON FUNCTION aisle.table_option IS 'the value of an option such as organize_on, as SET takes it';

CREATE FUNCTION aisle.percent_organized(regclass) RETURNS float8
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_percent_organized';

CREATE FUNCTION aisle.table_placement(regclass) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_table_placement';
COMMENT ON FUNCTION aisle.table_placement IS 'where the rows of a table are';

CREATE FUNCTION aisle.table_zone_maps(regclass)
    RETURNS TABLE (extent bigint, column_name name, rows bigint, minimum text, maximum text, nulls bigint,
                   encoding text, bytes bigint)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_table_zone_maps';

-- A condition on table_name applies to pg_class, so the functions run only for the tables that pass it.
CREATE VIEW aisle.tables AS
    SELECT class.oid::regclass AS table_name, summary.*,
           aisle.table_option(class.oid, 'organize_on') AS organize_on, aisle.percent_organized(class.oid),
           aisle.table_placement(class.oid) AS placement
    FROM pg_catalog.pg_class AS class, aisle.table_summary(class.oid) AS summary
    WHERE class.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'aisle');
COMMENT ON VIEW aisle.tables IS 'the size of each aisle table';

CREATE VIEW aisle.zone_maps AS
    SELECT class.oid::regclass AS table_name, zone.*
    FROM pg_catalog.pg_class AS class, aisle.table_zone_maps(class.oid) AS zone
    WHERE class.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'aisle');
COMMENT ON VIEW aisle.zone_maps IS 'the range and encoding of each column of each extent';

GRANT SELECT ON aisle.tables, aisle.zone_maps TO PUBLIC;
