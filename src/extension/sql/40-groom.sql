
CREATE PROCEDURE aisle.groom(table_name regclass, only_where text DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_groom';
COMMENT ON PROCEDURE aisle.groom IS 'puts a table in the order of its keys, and packs it';

-- A groom, a fold or a redistribution reports as a CLUSTER does, with its own figures in the last three parameters.
CREATE VIEW aisle.progress AS
    SELECT pid, relid::regclass AS table_name,
           CASE WHEN param18 <= 3 THEN 'groom' WHEN param18 <= 5 THEN 'fold' ELSE 'redistribute' END AS operation,
           (ARRAY['sorting', 'merging', 'packing', 'folding', 'building', 'moving', 'waiting'])[param18] AS phase,
           param19 AS rows_done, param20 AS rows_total
    FROM pg_catalog.pg_stat_get_progress_info('CLUSTER')
    WHERE param18 > 0 AND datid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())
    UNION ALL
    SELECT pid, relid::regclass, 'load', 'loading', tuples_processed, NULL
    FROM pg_catalog.pg_stat_progress_copy JOIN pg_catalog.pg_class AS class ON class.oid = relid
    WHERE command = 'COPY FROM' AND datname = pg_catalog.current_database()
        AND class.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'aisle');
COMMENT ON VIEW aisle.progress IS 'the grooms, folds, loads and redistributions that are running';

GRANT SELECT ON aisle.progress TO PUBLIC;
