
CREATE FUNCTION aisle.advise(space_percent float8 DEFAULT 30, what_if text DEFAULT NULL, node_rows bigint DEFAULT 50000000)
    RETURNS TABLE (step int, kind text, subject text, statements text[], reason text, saved_ms float8, saved_percent float8,
                   bytes bigint, bytes_allowed bigint, bytes_rewritten bigint, percent_read_before float8,
                   percent_read_after float8, queries text[], speedups float8[])
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'aisle_advise';
COMMENT ON FUNCTION aisle.advise IS 'proposes a design for the logged queries, or judges the statements in what_if';
