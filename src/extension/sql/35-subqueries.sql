
CREATE FUNCTION aisle.is_single_row(row_count bigint) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_is_single_row';

COMMENT ON FUNCTION aisle.is_single_row IS 'Used in plans: fails as a scalar subquery does on more than one row';

CREATE FUNCTION aisle.error_of("any") RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_error_of';

COMMENT ON FUNCTION aisle.error_of IS 'Used in plans: the error that its argument raises, or null';

CREATE FUNCTION aisle.raise_again(error text) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_raise_again';

COMMENT ON FUNCTION aisle.raise_again IS 'Used in plans: raises an error that was kept until a row asked for it';
