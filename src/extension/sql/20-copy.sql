
CREATE FUNCTION aisle.copy_report()
    RETURNS TABLE (table_name regclass, fast_rows bigint, extents bigint, fell_back text)
    LANGUAGE c PARALLEL RESTRICTED ROWS 1 AS 'MODULE_PATHNAME', 'aisle_copy_report';

CREATE VIEW aisle.last_copy AS SELECT * FROM aisle.copy_report();
COMMENT ON VIEW aisle.last_copy IS 'the path that this connection''s latest COPY into an aisle table took';

GRANT SELECT ON aisle.last_copy TO PUBLIC;
