
CREATE FUNCTION aisle.is_single_row(row_count bigint) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_is_single_row';

COMMENT ON FUNCTION aisle.is_single_row IS 'Used in plans: fails as a scalar subquery does on more than one row';
