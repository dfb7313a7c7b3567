
CREATE FUNCTION aisle.skew_forecast(group_name text DEFAULT 'all', nodes text[] DEFAULT NULL)
    RETURNS TABLE (table_name regclass, node text, rows bigint, percent_off_mean float8, rows_arriving bigint)
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_skew_forecast';
COMMENT ON FUNCTION aisle.skew_forecast IS 'how a group''s hashed tables would lie after a redistribution over these nodes';
REVOKE ALL ON FUNCTION aisle.skew_forecast FROM PUBLIC;
