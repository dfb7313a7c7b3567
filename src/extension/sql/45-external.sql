
CREATE FUNCTION aisle.external_rows(row_type anyelement, path text, options text[] DEFAULT '{}')
    RETURNS SETOF anyelement LANGUAGE c ROWS 100000 AS 'MODULE_PATHNAME', 'aisle_external_rows';
COMMENT ON FUNCTION aisle.external_rows IS 'reads a file on the server as a Netezza external table does';
