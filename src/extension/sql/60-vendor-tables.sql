
-- The steps of translated DDL that need the catalog.  Each runs with its caller's privileges.

CREATE FUNCTION aisle.unenforced(kind text, VARIADIC columns "any") RETURNS boolean
    LANGUAGE c IMMUTABLE PARALLEL SAFE SUPPORT aisle.simplify_vendor_call AS 'MODULE_PATHNAME', 'aisle_unenforced';
CREATE FUNCTION aisle.unenforced(kind text) RETURNS boolean IMMUTABLE PARALLEL SAFE RETURN true;
COMMENT ON FUNCTION aisle.unenforced(text, "any") IS 'in a check, records a key that is neither enforced nor trusted';

CREATE FUNCTION aisle.column_names(table_name regclass, numbers smallint[]) RETURNS name[] STABLE
    RETURN ARRAY(SELECT attname FROM unnest(numbers) WITH ORDINALITY AS listed (number, place)
                 JOIN pg_attribute ON attrelid = table_name AND attnum = number ORDER BY place);

CREATE VIEW aisle.unenforced_keys AS
    SELECT conrelid::regclass AS table_name, conname AS constraint_name, declared[1] AS kind,
           aisle.column_names(conrelid, conkey) AS columns, replace(declared[2], '''''', '''') AS refers_to
    FROM pg_constraint, regexp_match(pg_get_constraintdef(oid),
        '^CHECK \((?:aisle\.)?unenforced\(''(PRIMARY KEY|UNIQUE|FOREIGN KEY)(?: REFERENCES (.*))?''::text') AS declared
    WHERE contype = 'c' AND declared IS NOT NULL;
COMMENT ON VIEW aisle.unenforced_keys IS 'the keys that are only recorded';

CREATE PROCEDURE aisle.drop_primary_key(table_name regclass) LANGUAGE plpgsql AS $$
DECLARE
    key name := coalesce((SELECT conname FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'),
        (SELECT min(constraint_name) FROM aisle.unenforced_keys AS keys WHERE keys.table_name = $1 AND kind = 'PRIMARY KEY'));
BEGIN
    IF key IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('table %s has no primary key', $1);
    END IF;
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', $1, key);
END $$;

CREATE PROCEDURE aisle.drop_type_limit(table_name regclass, column_name text) LANGUAGE plpgsql AS $$
DECLARE
    check_name name := (SELECT conname FROM pg_constraint WHERE conrelid = table_name AND conname ~ '^type_limit_of_'
                        AND aisle.column_names(conrelid, conkey)::text[] = parse_ident(column_name));
BEGIN
    IF check_name IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', table_name, check_name);
    END IF;
END $$;

-- The table becomes a definition: see extension/vendor/global_temporary.c.
CREATE PROCEDURE aisle.make_global_temporary(table_name regclass, until_commit boolean) LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('ALTER TABLE %s ADD CONSTRAINT is_global_temporary%s CHECK (false)', table_name,
                   CASE WHEN until_commit THEN '_until_commit' END);
END $$;

-- The library calls this as the definition's owner.  COPY and TRUNCATE are pointed at the instance, and need the grants there.
CREATE PROCEDURE aisle.make_instance(definition regclass, name text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text;
BEGIN
    EXECUTE format('CREATE TEMPORARY TABLE %I (LIKE %s INCLUDING ALL EXCLUDING IDENTITY) USING aisle %s', name, definition,
                   (SELECT 'ON COMMIT DELETE ROWS' FROM pg_constraint
                    WHERE conrelid = definition AND conname = 'is_global_temporary_until_commit'));
    CALL aisle.settle_copy(format('pg_temp.%I', name)::regclass, definition, keeps_partitions => true);
    FOR command IN
        SELECT format('GRANT %s ON pg_temp.%I TO %s', privilege_type, name, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_class, aclexplode(relacl) WHERE oid = definition AND NOT relrowsecurity AND grantee <> relowner
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

-- After LIKE INCLUDING ALL, which copies no trigger, and checks that stand for more than columns.
CREATE PROCEDURE aisle.settle_copy(table_name regclass, source regclass, keeps_partitions boolean) LANGUAGE plpgsql AS $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT conname FROM pg_constraint WHERE conrelid = table_name
            AND (conname ~ '^is_global_temporary' OR NOT keeps_partitions AND conname ~ '^row_(is_in_a_range|has_a_)') LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', table_name, name);
    END LOOP;
    FOR name IN SELECT (aisle.column_names(source, tgattr::smallint[]))[1] FROM pg_trigger
                WHERE tgrelid = source AND tgfoid = 'aisle.fold_to_upper_case'::regproc LOOP
        CALL aisle.store_in_upper_case(table_name, quote_ident(name));
    END LOOP;
END $$;

-- Teradata

CREATE FUNCTION aisle.row_digest(record) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_row_digest';
CREATE FUNCTION aisle.set_table_index(regclass) RETURNS regclass
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'aisle_set_table_index';
COMMENT ON FUNCTION aisle.set_table_index IS 'the index that makes the table a SET table, or null';

-- The index starts with the distribution key, so that each node can check its own rows.
CREATE PROCEDURE aisle.set_table(table_name regclass, is_set boolean DEFAULT true) LANGUAGE plpgsql AS $$
DECLARE
    key text := nullif(nullif(aisle.table_option(table_name, 'distribute_on'), 'random'), 'replicated');
    columns text := (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                     WHERE attrelid = table_name AND attnum > 0 AND NOT attisdropped);
    index_name name;
BEGIN
    IF aisle.set_table_index(table_name) IS NOT NULL THEN
        EXECUTE format('DROP INDEX %s', aisle.set_table_index(table_name));
    END IF;
    SELECT relname || '_is_a_set_table' INTO index_name FROM pg_class AS own WHERE oid = table_name
        AND NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = own.relnamespace
                        AND relname = (own.relname || '_is_a_set_table')::name);
    IF is_set AND columns IS NOT NULL THEN
        EXECUTE format('CREATE UNIQUE INDEX %s ON %s (%s aisle.row_digest(ROW(%s))) NULLS NOT DISTINCT',
                       quote_ident(index_name), table_name, key || ',', columns);
    END IF;
END $$;
COMMENT ON PROCEDURE aisle.set_table IS 'makes a table refuse duplicate rows, or take them again';

CREATE PROCEDURE aisle.copy_kind(table_name regclass, source regclass) LANGUAGE plpgsql AS $$ BEGIN
    CALL aisle.set_table(table_name, aisle.set_table_index(source) IS NOT NULL);
END $$;

CREATE PROCEDURE aisle.copy_layout(table_name regclass, source regclass) LANGUAGE plpgsql AS $$
DECLARE
    options text := (SELECT string_agg(format('%s = %L', option, value), ', ')
                     FROM unnest('{distribute_on, organize_on, node_group}'::text[]) AS option,
                          aisle.table_option(source, option) AS value WHERE value IS NOT NULL);
BEGIN
    IF options IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s SET (%s)', table_name, options);
    END IF;
END $$;

CREATE PROCEDURE aisle.key_on_first_column(table_name regclass, organizes boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
    key text := (SELECT '"' || replace(attname, '"', '""') || '"' FROM pg_attribute
                 WHERE attrelid = table_name AND attnum > 0 AND atttypid NOT IN ('json'::regtype, 'xml'::regtype)
                 ORDER BY attnum LIMIT 1);
BEGIN
    EXECUTE format('ALTER TABLE %s SET (distribute_on = %L)', table_name, coalesce(key, 'random'));
    IF organizes AND key IS NOT NULL AND aisle.table_option(table_name, 'organize_on') IS NULL THEN
        EXECUTE format('ALTER TABLE %s SET (organize_on = %L)', table_name, key);
    END IF;
END $$;

CREATE PROCEDURE aisle.drop_index_on(table_name regclass, columns text) LANGUAGE plpgsql AS $$
DECLARE
    found_index regclass := (SELECT min(indexrelid) FROM pg_index WHERE indrelid = table_name AND indexprs IS NULL
        AND aisle.column_names(indrelid, indkey::smallint[])::text[] = ARRAY(
            SELECT (parse_ident(name[1]))[1] FROM regexp_matches(columns, '((?:"[^"]*")+|\w+)', 'g') AS name));
BEGIN
    IF found_index IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('table %s has no index on (%s)', table_name, columns);
    END IF;
    EXECUTE format('DROP INDEX %s', found_index);
END $$;

CREATE FUNCTION aisle.fold_to_upper_case() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- The trigger fires on an update of just that column, which so survives a rename or a restore.
    name text := (SELECT (aisle.column_names(tgrelid, tgattr::smallint[]))[1] FROM pg_trigger
                  WHERE tgrelid = TG_RELID AND tgname = TG_NAME);
BEGIN
    RETURN jsonb_populate_record(NEW, jsonb_build_object(name, upper(to_jsonb(NEW) ->> name COLLATE "und-x-icu")));
END $$;

CREATE PROCEDURE aisle.store_in_upper_case(table_name regclass, column_name text) LANGUAGE plpgsql AS $$
DECLARE
    number smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = table_name AND attname = (parse_ident(column_name))[1]);
BEGIN
    EXECUTE format('CREATE TRIGGER %I BEFORE INSERT OR UPDATE OF %I ON %s FOR EACH ROW EXECUTE FUNCTION aisle.fold_to_upper_case()',
                   'upper_case_' || number, (parse_ident(column_name))[1], table_name);
END $$;

CREATE PROCEDURE aisle.expect_standbys(table_name regclass) LANGUAGE plpgsql AS $$
DECLARE
    node_count bigint;
    alone text;
    lagging text;
BEGIN
    SELECT count(*), string_agg(node, ', ') FILTER (WHERE standby IS NULL),
           string_agg(format('%s is %s', node, standby), ', and that of ') FILTER (WHERE standby <> 'synchronous')
        INTO node_count, alone, lagging FROM (SELECT node, groups, standby FROM aisle.nodes OFFSET 0) AS asked_once
        WHERE coalesce(aisle.table_option(table_name, 'node_group'), 'all') = ANY (groups || 'all'::text);
    IF alone IS NOT NULL THEN
        RAISE WARNING 'FALLBACK does not protect table %: there is no standby for %', table_name, alone
            USING HINT = 'Run "aisle start --fallback", or call aisle.add_standby.';
    ELSIF lagging IS NOT NULL THEN
        RAISE WARNING 'FALLBACK does not protect table %: the standby of %', table_name, lagging;
    ELSIF node_count = 0 AND NOT EXISTS (SELECT FROM pg_stat_replication) THEN
        RAISE WARNING 'FALLBACK does not protect table %: this server has no standby', table_name
            USING HINT = 'A second copy of the rows is a streaming standby.';
    END IF;
END $$;

CREATE PROCEDURE aisle.comment_on(name text, comment text) LANGUAGE plpgsql AS $$
DECLARE
    parts text[] := parse_ident(name);
    kind text := (SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END
                  FROM pg_class WHERE oid = CASE WHEN cardinality(parts) < 3 THEN to_regclass(name) END);
BEGIN
    EXECUTE format('COMMENT ON %s %s IS %L', coalesce(kind, CASE cardinality(parts) WHEN 1 THEN 'SCHEMA' ELSE 'COLUMN' END), name, comment);
END $$;

CREATE PROCEDURE aisle.use_schema(schema regnamespace) LANGUAGE plpgsql AS $$ BEGIN
    PERFORM set_config('search_path', schema::text, false);
END $$;

-- Db2

CREATE TABLE aisle.tablespaces (tablespace_name text PRIMARY KEY, node_group text NOT NULL) USING heap;
SELECT pg_extension_config_dump('aisle.tablespaces', '');
COMMENT ON TABLE aisle.tablespaces IS 'Db2''s tablespaces, each of which names a group of nodes';

CREATE PROCEDURE aisle.expect_nodes(names text[]) LANGUAGE plpgsql AS $$
DECLARE
    missing text := (SELECT string_agg(name, ', ') FROM unnest(names) AS name WHERE name NOT IN (SELECT node FROM aisle.nodes));
BEGIN
    IF missing IS NOT NULL AND EXISTS (SELECT FROM aisle.nodes) THEN
        RAISE undefined_object USING MESSAGE = format('there is no node named %s', missing),
            HINT = 'aisle.nodes lists the nodes, and aisle.add_node() adds one.';
    END IF;
END $$;

CREATE PROCEDURE aisle.create_tablespace(name text, node_group text) LANGUAGE plpgsql AS $$ BEGIN
    IF node_group <> 'all' AND EXISTS (SELECT FROM aisle.nodes) AND NOT EXISTS (SELECT FROM aisle.nodes WHERE node_group = ANY (groups)) THEN
        RAISE undefined_object USING MESSAGE = format('database partition group "%s" does not exist', node_group);
    END IF;
    INSERT INTO aisle.tablespaces VALUES ($1, $2) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING MESSAGE = format('tablespace "%s" already exists', name);
    END IF;
END $$;

CREATE FUNCTION aisle.tablespace_group(name text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_group text := (SELECT node_group FROM aisle.tablespaces WHERE tablespace_name = $1);
BEGIN
    IF found_group IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('tablespace "%s" does not exist', name),
            HINT = 'Make it with CREATE TABLESPACE ... IN DATABASE PARTITION GROUP.';
    END IF;
    RETURN found_group;
END $$;

CREATE PROCEDURE aisle.drop_tablespace(name text) LANGUAGE plpgsql AS $$ BEGIN
    PERFORM aisle.tablespace_group(name);
    DELETE FROM aisle.tablespaces WHERE tablespace_name = $1;
END $$;

-- Null stands for all.
CREATE FUNCTION aisle.partition_nodes(partitions integer[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    nodes text[] := ARRAY(SELECT node FROM aisle.nodes);
    last integer := (SELECT max(number) FROM unnest(partitions) AS number);
BEGIN
    IF last >= cardinality(nodes) THEN
        RAISE undefined_object USING MESSAGE = format('database partition %s does not exist', last),
            DETAIL = format('The warehouse''s nodes are partitions 0 to %s.', cardinality(nodes) - 1);
    END IF;
    RETURN CASE WHEN partitions IS NULL THEN nodes ELSE ARRAY(SELECT nodes[number + 1] FROM unnest(partitions) AS number) END;
END $$;

CREATE FUNCTION aisle.can_place_group(name text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM aisle.nodes;
    IF NOT FOUND THEN
        RAISE NOTICE 'the warehouse has no nodes, so the tables of group "%" stay on this server', name;
    END IF;
    RETURN FOUND;
END $$;

CREATE PROCEDURE aisle.create_partition_group(name text, partitions integer[] DEFAULT NULL) LANGUAGE plpgsql AS $$ BEGIN
    IF aisle.can_place_group(name) THEN
        CALL aisle.create_group(name, aisle.partition_nodes(partitions));
    END IF;
END $$;

CREATE PROCEDURE aisle.alter_partition_group(name text, added integer[], dropped integer[]) LANGUAGE plpgsql AS $$ BEGIN
    IF aisle.can_place_group(name) THEN
        CALL aisle.alter_group(name, aisle.partition_nodes(added), aisle.partition_nodes(dropped));
    END IF;
END $$;

CREATE PROCEDURE aisle.redistribute_partition_group(name text, added integer[], dropped integer[]) LANGUAGE plpgsql AS $$ BEGIN
    IF NOT aisle.can_place_group(name) THEN
        RETURN;
    ELSIF name <> 'all' AND NOT EXISTS (SELECT FROM aisle.nodes WHERE name = ANY (groups)) THEN
        RAISE undefined_object USING MESSAGE = format('database partition group "%s" does not exist', name);
    ELSIF cardinality(added || dropped) > 0 THEN
        CALL aisle.alter_partition_group(name, added, dropped);
    END IF;
    CALL aisle.redistribute(name);
END $$;

CREATE PROCEDURE aisle.drop_partition_group(name text) LANGUAGE plpgsql AS $$ BEGIN
    IF EXISTS (SELECT FROM aisle.nodes) THEN
        CALL aisle.drop_group(name);
    END IF;
    DELETE FROM aisle.tablespaces WHERE node_group = $1;
END $$;

CREATE PROCEDURE aisle.implicit_schema(name text) LANGUAGE plpgsql AS $$ BEGIN
    IF to_regnamespace(name) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', (parse_ident(name))[1]);
    END IF;
END $$;

CREATE PROCEDURE aisle.copy_type_limits(table_name regclass, source regclass) LANGUAGE plpgsql AS $$
DECLARE
    action text;
BEGIN
    FOR action IN SELECT format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)) FROM pg_constraint
                  WHERE conrelid = source AND conname ~ '^type_limit_of_' LOOP
        EXECUTE format('ALTER TABLE %s %s', table_name, action);
    END LOOP;
END $$;

-- In Db2 a declared table is SESSION.T, and never hides the table T.
CREATE PROCEDURE aisle.search_temporary_last() LANGUAGE plpgsql AS $$ BEGIN
    IF current_setting('search_path') !~ '\mpg_temp\M' THEN
        PERFORM set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), ''), 'pg_temp'), false);
    END IF;
END $$;

CREATE FUNCTION aisle.source_columns(query text) RETURNS TABLE (place smallint, source oid, source_column smallint)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'aisle_source_columns';

CREATE PROCEDURE aisle.copy_type_limits_of(table_name regclass, query text) LANGUAGE plpgsql AS $$
DECLARE
    actions text := (
        SELECT string_agg(format('ADD CONSTRAINT %I %s', 'type_limit_of_' || left(own.attname, 40) || CASE WHEN length(own.attname) > 40 THEN '_' || place ELSE '' END,
            replace(replace(replace(pg_get_constraintdef(pg_constraint.oid), '(' || old || ')', '(' || new || ')'),
                            '(' || old || ' ', '(' || new || ' '), ', ' || old || ')', ', ' || new || ')')), ', ')
        FROM aisle.source_columns(query)
        JOIN pg_attribute AS own ON own.attrelid = table_name AND own.attnum = place
        JOIN pg_attribute AS theirs ON theirs.attrelid = source AND theirs.attnum = source_column
        JOIN pg_constraint ON conrelid = source AND conkey = ARRAY[source_column] AND conname ~ '^type_limit_of_',
        quote_ident(theirs.attname) AS old, quote_ident(own.attname) AS new);
BEGIN
    IF actions IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', table_name, actions);
    END IF;
END $$;

-- A constraint that is not enforced has its definition as the first argument of aisle.unenforced().
CREATE PROCEDURE aisle.enforce(table_name regclass, name text, is_enforced boolean) LANGUAGE plpgsql AS $$
DECLARE
    old record;
    recorded text;
    definition text;
BEGIN
    SELECT conname, contype, pg_get_constraintdef(oid) AS sql,
           (SELECT string_agg(quote_ident(key), ', ') FROM unnest(aisle.column_names(conrelid, conkey)) AS key) AS columns
        INTO old FROM pg_constraint WHERE conrelid = table_name AND conname = (parse_ident(name))[1] AND contype IN ('c', 'f');
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('table %s has no check or foreign key %s', table_name, name);
    END IF;
    recorded := replace(substring(old.sql FROM '^CHECK \((?:aisle\.)?unenforced\(''((?:[^'']|'''')*)''::text'), '''''', '''');
    IF is_enforced AND recorded ~ '^(CHECK \(|FOREIGN KEY)' THEN
        definition := CASE WHEN recorded ~ '^CHECK' THEN recorded
                           ELSE format('FOREIGN KEY (%s)%s', old.columns, substr(recorded, length('FOREIGN KEY '))) END;
    ELSIF NOT is_enforced AND recorded IS NULL THEN
        definition := CASE old.contype WHEN 'c' THEN format('CHECK (aisle.unenforced(%L))', old.sql)
            ELSE format('CHECK (aisle.unenforced(%L, %s))', replace(old.sql, ' (' || old.columns || ') REFERENCES', ' REFERENCES'), old.columns) END;
    END IF;
    IF definition IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I, ADD CONSTRAINT %2$I %s', table_name, old.conname, definition);
    END IF;
END $$;

CREATE PROCEDURE aisle.copy_column_attributes(table_name regclass, query text, identity boolean) LANGUAGE plpgsql AS $$
DECLARE
    action text;
BEGIN
    FOR action IN
        SELECT CASE WHEN identity THEN format(
                   'ALTER %I SET NOT NULL, ALTER %1$I ADD GENERATED %s AS IDENTITY (START %s INCREMENT %s MINVALUE %s MAXVALUE %s %s CYCLE)',
                   own.attname, CASE theirs.attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, seqstart, seqincrement,
                   seqmin, seqmax, CASE WHEN NOT seqcycle THEN 'NO' END)
               ELSE format('ALTER %I SET DEFAULT %s', own.attname, pg_get_expr(adbin, adrelid)) END
        FROM aisle.source_columns(query)
        JOIN pg_attribute AS own ON own.attrelid = table_name AND own.attnum = place
        JOIN pg_attribute AS theirs ON theirs.attrelid = source AND theirs.attnum = source_column AND theirs.attgenerated = ''
        LEFT JOIN pg_attrdef ON adrelid = source AND adnum = source_column
        LEFT JOIN pg_sequence ON theirs.attidentity <> '' AND seqrelid = pg_get_serial_sequence(source::regclass::text, theirs.attname)::regclass
        WHERE CASE WHEN identity THEN seqrelid ELSE adrelid END IS NOT NULL
    LOOP
        EXECUTE format('ALTER TABLE %s %s', table_name, action);
    END LOOP;
END $$;

-- A function that takes the table's row keeps it from being dropped, follows its renames, and is dumped.
CREATE FUNCTION aisle.drop_restriction(table_name regclass) RETURNS regprocedure STABLE
    RETURN (SELECT min(pg_proc.oid) FROM pg_proc JOIN pg_class ON proargtypes[0] = reltype
            WHERE pg_class.oid = table_name AND proname = 'restrict_on_drop');

CREATE PROCEDURE aisle.restrict_drop(table_name regclass, restricts boolean) LANGUAGE plpgsql AS $$
DECLARE
    class pg_class := (SELECT pg_class FROM pg_class WHERE oid = table_name);
BEGIN
    IF NOT pg_has_role(class.relowner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', table_name);
    ELSIF restricts AND aisle.drop_restriction(table_name) IS NULL THEN
        EXECUTE format('CREATE FUNCTION %s.restrict_on_drop(%s) RETURNS boolean RETURN true', class.relnamespace::regnamespace,
                       class.reltype::regtype);
    ELSIF NOT restricts AND aisle.drop_restriction(table_name) IS NOT NULL THEN
        EXECUTE format('DROP FUNCTION %s', aisle.drop_restriction(table_name));
    END IF;
END $$;

-- A join index is never stale, and a plain table never waits for a check.
CREATE PROCEDURE aisle.refresh_table(table_name regclass, only_if_empty boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
    class pg_class := (SELECT pg_class FROM pg_class WHERE oid = table_name);
BEGIN
    IF class.relkind <> 'm' AND NOT only_if_empty THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a materialized query table that the system maintains', table_name);
    ELSIF class.relkind = 'm' AND NOT (only_if_empty AND class.relispopulated)
        AND NOT EXISTS (SELECT FROM aisle.join_index_state(table_name)) THEN
        EXECUTE format('REFRESH MATERIALIZED VIEW %s', table_name);
    END IF;
END $$;

-- Netezza

CREATE PROCEDURE aisle.expect_database(name text) LANGUAGE plpgsql AS $$ BEGIN
    IF lower(name) <> lower(current_database()) THEN
        RAISE feature_not_supported USING MESSAGE = format('SET CATALOG cannot leave the database "%s"', current_database()),
            HINT = format('Connect to "%s".', name);
    END IF;
END $$;

CREATE PROCEDURE aisle.unload_external(query text, file text, options text[])
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_unload_external';
CREATE FUNCTION aisle.write_external() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_write_external';

-- An external table is a view that reads its file, with triggers that write it.
CREATE PROCEDURE aisle.create_external_table(name text, shape text, file text, options text[]) LANGUAGE plpgsql AS $$
DECLARE
    columns text;
BEGIN
    EXECUTE format('CREATE VIEW %s AS %s', name, shape);
    SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum) INTO columns
        FROM pg_attribute WHERE attrelid = name::regclass;
    EXECUTE format('DROP VIEW %s', name);
    EXECUTE format('CREATE VIEW %s AS SELECT * FROM aisle.external_rows(NULL::record, %L, %L::text[]) AS external (%s)',
                   name, file, options, columns);
    EXECUTE format('CREATE TRIGGER write_row INSTEAD OF INSERT ON %s FOR EACH ROW
                    EXECUTE FUNCTION aisle.write_external(%L, %L)', name, file, options);
    EXECUTE format('CREATE TRIGGER close_file AFTER INSERT ON %s EXECUTE FUNCTION aisle.write_external(%L, %L)',
                   name, file, options);
END $$;

CREATE FUNCTION aisle.is_external_table(regclass) RETURNS boolean STABLE
    RETURN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgfoid = 'aisle.write_external'::regproc);

-- As at Netezza and Db2, a table takes with it its materialized views and the foreign keys that refer to it.  At Teradata
-- it goes alone, or not at all.
CREATE PROCEDURE aisle.drop_tables(names text[], if_exists boolean DEFAULT false, alone boolean DEFAULT false)
    LANGUAGE plpgsql AS $$
DECLARE
    dropped regclass;
    name text;
    command text;
BEGIN
    FOREACH name IN ARRAY names LOOP
        CONTINUE WHEN if_exists AND to_regclass(name) IS NULL;
        dropped := coalesce(aisle.history_table(name::regclass), name::regclass);
        IF aisle.drop_restriction(dropped) IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING MESSAGE = format('cannot drop table %s, which has RESTRICT ON DROP', dropped),
                HINT = 'ALTER TABLE ... DROP RESTRICT ON DROP allows it.';
        ELSIF dropped <> name::regclass THEN
            EXECUTE format('DROP VIEW %s', name::regclass);
        END IF;
        FOR command IN
            SELECT format('DROP MATERIALIZED VIEW IF EXISTS %s', ev_class::regclass)
            FROM pg_depend JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
            JOIN pg_class ON pg_class.oid = ev_class AND relkind = 'm' AND ev_class <> dropped
            WHERE refclassid = 'pg_class'::regclass AND refobjid = dropped
            UNION
            SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
            FROM pg_constraint WHERE confrelid = dropped AND conrelid <> dropped AND conparentid = 0
        LOOP
            EXIT WHEN alone;
            EXECUTE command;
        END LOOP;
        EXECUTE format('DROP %s %s', CASE WHEN aisle.is_external_table(dropped) THEN 'VIEW'
            WHEN (SELECT relkind = 'm' FROM pg_class WHERE oid = dropped) THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END, dropped);
    END LOOP;
END $$;

CREATE PROCEDURE aisle.drop_views(names text[], if_exists boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY names LOOP
        CONTINUE WHEN if_exists AND to_regclass(name) IS NULL;
        EXECUTE format('DROP %s VIEW %s', (SELECT 'MATERIALIZED' FROM pg_class WHERE oid = name::regclass AND relkind = 'm'),
                       name::regclass);
    END LOOP;
END $$;

GRANT SELECT ON aisle.unenforced_keys, aisle.tablespaces TO PUBLIC;
