
CREATE FUNCTION aisle.run_fragment(message bytea, sharers int) RETURNS SETOF bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_run_fragment';

COMMENT ON FUNCTION aisle.run_fragment IS 'For the controller alone: runs part of its query on this node';

CREATE AGGREGATE aisle.combine_regressions(float8[]) (
    sfunc = pg_catalog.float8_regr_combine, stype = float8[], initcond = '{0, 0, 0, 0, 0, 0}');

COMMENT ON AGGREGATE aisle.combine_regressions(float8[]) IS 'Used in plans: adds up the nodes'' sums of squares';
