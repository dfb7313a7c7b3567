
-- The views in which the vendors' DBAs look for layout and skew.

CREATE FUNCTION aisle.dbpartitionnum(oid, tid) RETURNS integer
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_partition_of_row';
CREATE FUNCTION aisle.datasliceid(oid, tid) RETURNS integer STABLE RETURN aisle.dbpartitionnum($1, $2) + 1;
COMMENT ON FUNCTION aisle.dbpartitionnum IS 'the place in aisle.nodes, from 0, of the node with this tableoid and ctid';

CREATE FUNCTION aisle.hashrow(VARIADIC "any") RETURNS integer LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_hashrow';
COMMENT ON FUNCTION aisle.hashrow IS 'the slot that a distribution key with these values has in a group''s map';
CREATE FUNCTION aisle.hashbucket(slot integer DEFAULT 32767) RETURNS integer IMMUTABLE PARALLEL SAFE RETURN slot;
CREATE FUNCTION aisle.hashamp(slot integer) RETURNS integer LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_hashamp';
CREATE FUNCTION aisle.hashamp() RETURNS integer STABLE RETURN (SELECT greatest(count(*), 1) - 1 FROM aisle.nodes);

-- Netezza shows in capitals what may be written bare.
CREATE FUNCTION aisle.vendor_name(name) RETURNS text IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN $1 = lower($1) THEN upper($1) ELSE $1 END;

CREATE FUNCTION aisle.key_columns(table_name regclass, option text)
    RETURNS TABLE (place integer, attname name, attnum smallint) STABLE
BEGIN ATOMIC
    SELECT place, attname, attnum
    FROM regexp_matches(nullif(nullif(aisle.table_option(table_name, option), 'random'), 'replicated'),
                        '((?:"[^"]*")+|[^", ]+)', 'g') WITH ORDINALITY AS listed (name, place)
    JOIN pg_attribute ON attrelid = table_name AND attname = (parse_ident(name[1]))[1];
END;

CREATE VIEW aisle.vendor_tables AS
    SELECT class.oid AS objid, aisle.vendor_name(current_database()) AS database, aisle.vendor_name(nspname) AS schema,
           aisle.vendor_name(relname) AS tablename, aisle.vendor_name(pg_get_userbyid(relowner)) AS owner,
           relkind, nspname, relname
    FROM pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'm', 'v') AND nspname NOT IN ('pg_catalog', 'information_schema', 'aisle')
        AND NOT pg_is_other_temp_schema(relnamespace) AND NOT (relpersistence = 't' AND relname ~ '^global_temporary_\d+$');

-- A table on the controller counts as being on the first node.
CREATE FUNCTION aisle.bytes_on_slices(table_name regclass) RETURNS TABLE (slice integer, bytes bigint)
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (SELECT FROM aisle.nodes) THEN
        RETURN QUERY SELECT ordinality::integer, skew.bytes FROM aisle.skew JOIN aisle.list_nodes() WITH ORDINALITY USING (node)
            WHERE skew.table_name = $1;
    END IF;
    IF NOT FOUND THEN
        RETURN QUERY SELECT 1, pg_relation_size($1);
    END IF;
END $$;

CREATE VIEW aisle._v_table AS
    SELECT objid, tablename, owner, CASE relkind WHEN 'v' THEN 'EXTERNAL TABLE' ELSE 'TABLE' END AS objtype,
           obj_description(objid, 'pg_class') AS description, database, schema
    FROM aisle.vendor_tables WHERE relkind IN ('r', 'p') OR aisle.is_external_table(objid);

CREATE VIEW aisle._v_table_dist_map AS
    SELECT objid, tablename, owner, place AS distseqno, attnum AS distattnum, aisle.vendor_name(attname) AS attname, database, schema
    FROM aisle.vendor_tables, aisle.key_columns(objid, 'distribute_on') WHERE relkind IN ('r', 'p');

CREATE VIEW aisle._v_table_organize_column AS
    SELECT objid, tablename, owner, place AS orgseqno, attnum, aisle.vendor_name(attname) AS attname, database, schema
    FROM aisle.vendor_tables, aisle.key_columns(objid, 'organize_on') WHERE relkind IN ('r', 'p');

CREATE VIEW aisle._v_table_storage_stat AS
    SELECT objid, tablename, owner, sizes.*, database, schema
    FROM aisle.vendor_tables, LATERAL (
        SELECT sum(bytes)::bigint AS used_bytes, sum(bytes)::bigint AS allocated_bytes, min(bytes) AS used_min,
               max(bytes) AS used_max, avg(bytes)::bigint AS used_avg,
               coalesce((max(bytes) - min(bytes)) / nullif(avg(bytes), 0), 0)::float8 AS skew
        FROM aisle.bytes_on_slices(objid)) AS sizes
    WHERE relkind IN ('r', 'm');

-- A slice has no fixed size here.
CREATE VIEW aisle._v_dslice AS
    SELECT slice AS ds_id, coalesce(sum(bytes), 0)::bigint AS ds_used, NULL::bigint AS ds_size, NULL::float8 AS ds_percentused
    FROM generate_series(1, aisle.hashamp() + 1) AS slice
    LEFT JOIN (SELECT slices.* FROM aisle.vendor_tables, aisle.bytes_on_slices(objid) AS slices WHERE relkind IN ('r', 'm')) AS used USING (slice)
    GROUP BY slice;

CREATE VIEW aisle._v_relation_column AS
    SELECT objid, tablename AS name, owner, CASE WHEN relkind IN ('r', 'p') THEN 'TABLE' ELSE 'VIEW' END AS type, attnum,
           aisle.vendor_name(attname) AS attname, upper(format_type(atttypid, atttypmod)) AS format_type, attnotnull,
           pg_get_expr(adbin, adrelid) AS coldefault, col_description(objid, attnum) AS description, database, schema
    FROM aisle.vendor_tables JOIN pg_attribute ON attrelid = objid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON adrelid = objid AND adnum = attnum;

CREATE VIEW aisle._v_relation_keydata AS
    SELECT objid, tablename AS relation, owner, aisle.vendor_name(constraint_name) AS constraintname, lower(left(kind, 1)) AS contype,
           place::integer AS conseq, aisle.vendor_name(attname) AS attname,
           upper(substring(refers_to FROM '([^. ]+)(?: \(.*)?$')) AS pkrelation, database, schema
    FROM aisle.vendor_tables JOIN aisle.unenforced_keys ON table_name = objid, unnest(columns) WITH ORDINALITY AS listed (attname, place);

CREATE FUNCTION aisle.help_table(table_name regclass)
    RETURNS TABLE ("column name" name, type text, nullable text, "case specific" text, comment text) STABLE
BEGIN ATOMIC
    SELECT attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'N' ELSE 'Y' END,
           (SELECT CASE WHEN collisdeterministic THEN 'Y' ELSE 'N' END FROM pg_collation WHERE oid = attcollation),
           col_description($1, attnum)
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum;
END;

GRANT SELECT ON aisle._v_table, aisle._v_table_dist_map, aisle._v_table_organize_column, aisle._v_table_storage_stat,
    aisle._v_dslice, aisle._v_relation_column, aisle._v_relation_keydata TO PUBLIC;

-- Teradata's names ignore case.
DO $$ BEGIN
IF to_regcollation('aisle.case_blind') IS NULL THEN
    RETURN;
END IF;

CREATE VIEW aisle.dbc_tablesv AS
    SELECT nspname::text COLLATE aisle.case_blind AS databasename, relname::text COLLATE aisle.case_blind AS tablename,
           CASE relkind WHEN 'v' THEN 'V' WHEN 'm' THEN 'I' ELSE 'T' END AS tablekind
    FROM aisle.vendor_tables;

CREATE VIEW aisle.dbc_tablesizev AS
    SELECT slice - 1 AS vproc, nspname::text COLLATE aisle.case_blind AS databasename,
           relname::text COLLATE aisle.case_blind AS tablename, bytes::float8 AS currentperm, bytes::float8 AS peakperm
    FROM aisle.vendor_tables, aisle.bytes_on_slices(objid) WHERE relkind IN ('r', 'm');

CREATE VIEW aisle.dbc_indicesv AS
    WITH indexes AS (
        SELECT indrelid, indexrelid, indisunique, aisle.column_names(indrelid, indkey::smallint[]) AS columns
        FROM pg_index WHERE indexprs IS NULL)
    SELECT nspname::text COLLATE aisle.case_blind AS databasename, relname::text COLLATE aisle.case_blind AS tablename,
           indexnumber, indextype, CASE WHEN is_unique THEN 'Y' ELSE 'N' END AS uniqueflag,
           columnname::text COLLATE aisle.case_blind, columnposition::integer
    FROM aisle.vendor_tables,
        LATERAL (SELECT ARRAY(SELECT attname FROM aisle.key_columns(objid, 'distribute_on') ORDER BY place)) AS own (key),
        LATERAL (SELECT 1::bigint, 'P', EXISTS (SELECT FROM indexes WHERE indrelid = objid AND indisunique AND columns = key), key
                 UNION ALL
                 SELECT 4 * row_number() OVER (ORDER BY indexrelid), 'S', indisunique, columns
                 FROM indexes WHERE indrelid = objid AND columns <> key) AS listed (indexnumber, indextype, is_unique, columns),
        unnest(columns) WITH ORDINALITY AS keys (columnname, columnposition)
    WHERE relkind <> 'v';

GRANT SELECT ON aisle.dbc_tablesv, aisle.dbc_tablesizev, aisle.dbc_indicesv TO PUBLIC;
END $$;
