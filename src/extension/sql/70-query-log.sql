
CREATE FUNCTION aisle.logged_shapes()
    RETURNS TABLE (query_id bigint, user_name text, command text, query text, calls bigint, mean_ms float8, max_ms float8,
                   total_ms float8, rows bigint, blocks_read bigint, blocks_total bigint, bytes_spilled bigint,
                   bytes_moved bigint, join_indexes text[], fallbacks bigint, first_call timestamptz, last_call timestamptz,
                   tables regclass[], equality_filters text[], range_filters text[], other_filters text[], joins text[],
                   groups text[], distincts text[], sample text, search_path text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_logged_shapes';
CREATE VIEW aisle.query_log AS SELECT * FROM aisle.logged_shapes();
COMMENT ON VIEW aisle.query_log IS 'each shape of query: its calls and time, and the columns that it filters, joins and groups on';

CREATE FUNCTION aisle.logged_columns()
    RETURNS TABLE (query_id bigint, user_name text, calls bigint, total_ms float8, used_for text, table_name regclass,
                   column_name text, other_table regclass, other_column text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_logged_columns';
CREATE VIEW aisle.query_log_columns AS SELECT * FROM aisle.logged_columns();
COMMENT ON VIEW aisle.query_log_columns IS 'the columns of aisle.query_log''s shapes, a row for each use';

CREATE FUNCTION aisle.logged_runs()
    RETURNS TABLE (query_id bigint, user_name text, pid int, started timestamptz, duration_ms float8, rows bigint,
                   blocks_read bigint, blocks_total bigint, bytes_spilled bigint, bytes_moved bigint, join_indexes text[],
                   nodes_used int, fell_back text, query text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_logged_runs';
CREATE VIEW aisle.query_history AS SELECT * FROM aisle.logged_runs();
COMMENT ON VIEW aisle.query_history IS 'the latest queries on Aisle tables, oldest first';

GRANT SELECT ON aisle.query_log, aisle.query_log_columns, aisle.query_history TO PUBLIC;

CREATE FUNCTION aisle.reset_query_log() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_reset_query_log';
COMMENT ON FUNCTION aisle.reset_query_log IS 'empties this database''s query log and history';
REVOKE EXECUTE ON FUNCTION aisle.reset_query_log FROM PUBLIC;
