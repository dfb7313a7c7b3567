
CREATE FUNCTION aisle.check_pages(regclass) RETURNS TABLE (severity text, subject text, problem text)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_check_table';

CREATE FUNCTION aisle.check_table(regclass) RETURNS TABLE (severity text, subject text, problem text)
    LANGUAGE sql STRICT AS $$
    WITH pages AS (SELECT * FROM aisle.check_pages($1))
    TABLE pages
    UNION ALL
    SELECT CASE WHEN problem IS NULL THEN 'error' ELSE 'warning' END, $1::text,
           coalesce('the join index cannot be used: ' || problem,
                    pg_catalog.format('%s rows of the join index differ from its tables; REFRESH rebuilds it', wrong_rows))
    FROM aisle.join_index_state($1, NOT EXISTS (SELECT FROM pages WHERE severity = 'error'))
    WHERE problem IS NOT NULL OR wrong_rows > 0
$$;
COMMENT ON FUNCTION aisle.check_table IS
    'reads every page of a table, holds its zone maps against its rows, and a join index''s rows against its tables';

CREATE FUNCTION aisle.check_server() RETURNS TABLE (severity text, subject text, problem text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'warning', 'settings', format('%s is %s, so %s', name, setting, effect)
    FROM (VALUES ('fsync', 'off', 'a power failure can damage any table'),
                 ('full_page_writes', 'off', 'a power failure can leave pages half written'),
                 ('zero_damaged_pages', 'on', 'a damaged page is wiped instead of reported'),
                 ('ignore_checksum_failure', 'on', 'damage to heap tables and indexes may go unreported'),
                 ('autovacuum', 'off', 'dead index entries stay until a VACUUM'),
                 ('aisle.auto_groom', 'off', 'tables are groomed only by CALL aisle.groom'))
        AS risk (name, setting, effect)
    WHERE current_setting(name) = setting
    UNION ALL
    SELECT 'error', 'versions', format('the extension is at %s and its files at %s; run ALTER EXTENSION aisle UPDATE',
                                       installed_version, default_version)
    FROM pg_available_extensions WHERE name = 'aisle' AND installed_version <> default_version
    UNION ALL
    SELECT 'warning', 'versions', 'the database''s collation has changed version; rebuild its indexes on text'
    FROM pg_database
    WHERE datname = current_database() AND datcollversion <> pg_database_collation_actual_version(oid)
$$;
COMMENT ON FUNCTION aisle.check_server IS 'finds risky settings, and versions that do not match';

CREATE FUNCTION aisle.tables_to_check() RETURNS SETOF regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid::regclass FROM pg_class
    WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'aisle') AND relkind IN ('r', 'm')
        AND has_table_privilege(oid, 'SELECT') AND NOT pg_is_other_temp_schema(relnamespace)
        AND (relpersistence = 'p' OR NOT pg_is_in_recovery())
    ORDER BY relnamespace, relname
$$;

CREATE FUNCTION aisle.check() RETURNS TABLE (severity text, subject text, problem text) LANGUAGE sql AS $$
    SELECT * FROM aisle.check_server()
    UNION ALL
    SELECT found.* FROM aisle.tables_to_check() AS name, aisle.check_table(name) AS found
$$;
COMMENT ON FUNCTION aisle.check IS 'checks the server, and every aisle table that the role may read';
