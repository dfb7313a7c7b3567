
-- Only src/joinindex/record.c reads and writes it.
CREATE MATERIALIZED VIEW aisle.join_index_records USING heap AS
    SELECT 0::oid AS join_index, 0::bigint AS oldest_xid, ''::bytea AS record, ''::text AS problem WHERE false;

-- And src/joinindex/remote.c this one.
CREATE MATERIALIZED VIEW aisle.join_index_notices USING heap AS SELECT 0::oid AS join_index, 0::oid AS changed_table WHERE false;
CREATE INDEX join_index_notices_index ON aisle.join_index_notices (join_index, changed_table);

CREATE PROCEDURE aisle.fold(index_name regclass DEFAULT NULL) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_fold';
COMMENT ON PROCEDURE aisle.fold IS 'folds the pending changes into a join index now, or into all that the role owns';

CREATE FUNCTION aisle.join_index_state(regclass, verify boolean DEFAULT false)
    RETURNS TABLE (kind text, tables regclass[], pending_changes bigint, problem text, wrong_rows bigint)
    LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'aisle_join_index_state';

CREATE VIEW aisle.join_indexes AS
    SELECT class.oid::regclass AS index_name, state.kind, state.tables,
           aisle.table_option(class.oid, 'organize_on') AS organize_on, summary.rows, summary.bytes,
           state.pending_changes,
           pg_catalog.pg_stat_get_numscans(class.oid) + pg_catalog.pg_stat_get_xact_numscans(class.oid) AS times_used,
           state.problem
    FROM pg_catalog.pg_class AS class, aisle.join_index_state(class.oid) AS state
        LEFT JOIN aisle.table_summary(class.oid) AS summary ON true
    WHERE class.relkind = 'm';
COMMENT ON VIEW aisle.join_indexes IS 'the size, pending changes and use of each join index';

GRANT SELECT ON aisle.join_indexes TO PUBLIC;
