
-- Changes to the ranges of Teradata's and Db2's tables.  The check row_is_in_a_range admits their rows, and its
-- comment is a JSON object with a condition for each range that has a name.  There %1$I stands for the column.
-- An MQT holds whatever its query gives, so it has no check.  Its rule has the comment, with the column under an empty name.

CREATE FUNCTION aisle.range_check(table_name regclass, OUT column_name name, OUT type text, OUT condition text, OUT names jsonb)
    LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT relkind = 'm' FROM pg_class WHERE oid = table_name) THEN
        names := (SELECT obj_description(oid, 'pg_rewrite') FROM pg_rewrite WHERE ev_class = table_name);
        SELECT attname, format_type(atttypid, atttypmod), names - '' INTO column_name, type, names
            FROM pg_attribute WHERE attrelid = table_name AND attnum = (names ->> '')::smallint;
        RETURN;
    END IF;
    EXECUTE format('LOCK %s', table_name);
    IF EXISTS (SELECT FROM pg_constraint WHERE conrelid = table_name AND conname ~ '^row_has_a_partition|^row_is_in_a_range_') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the ranges of table %s cannot be changed, as they are not on one plain column', table_name);
    END IF;
    SELECT attname, format_type(atttypid, atttypmod), pg_get_expr(conbin, conrelid),
           coalesce(obj_description(pg_constraint.oid, 'pg_constraint'), '{}')
        INTO column_name, type, condition, names
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
        WHERE conrelid = table_name AND conname = 'row_is_in_a_range';
END $$;

CREATE PROCEDURE aisle.keep_range_names(mqt regclass, column_name text, names jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
DECLARE
    number smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = mqt AND attname = (parse_ident(column_name))[1]);
BEGIN
    EXECUTE format('COMMENT ON RULE "_RETURN" ON %s IS %L', mqt, names || jsonb_build_object('', number));
END $$;

-- With a null condition, only the names change.
CREATE PROCEDURE aisle.set_ranges(table_name regclass, condition text, names jsonb) LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT relkind = 'm' FROM pg_class WHERE oid = table_name) THEN
        CALL aisle.keep_range_names(table_name, quote_ident((aisle.range_check(table_name)).column_name), names);
        RETURN;
    ELSIF condition IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT row_is_in_a_range, ADD CONSTRAINT row_is_in_a_range CHECK (%s)',
                       table_name, condition);
    END IF;
    EXECUTE format('COMMENT ON CONSTRAINT row_is_in_a_range ON %s IS %L', table_name, nullif(names, '{}'));
END $$;

CREATE PROCEDURE aisle.add_range(table_name regclass, range text) LANGUAGE plpgsql AS $$
DECLARE
    old record := aisle.range_check(table_name);
BEGIN
    IF old.condition IS NOT NULL THEN
        CALL aisle.set_ranges(table_name, format('%s OR (%s) IS TRUE', old.condition, format(range, old.column_name)), old.names);
    END IF;
END $$;

-- With no check, the table has a partition for rows outside all ranges, and keeps them.  Otherwise they go to the keeper, or
-- are deleted, or there must be none.
CREATE PROCEDURE aisle.drop_range(table_name regclass, range text, with_delete boolean, keeper regclass DEFAULT NULL)
    LANGUAGE plpgsql AS $$
DECLARE
    old record := aisle.range_check(table_name);
BEGIN
    IF old.condition IS NULL THEN
        RETURN;
    ELSIF keeper IS NOT NULL THEN
        CALL aisle.archive(table_name, format(range, old.column_name), keeper::text);
    ELSIF with_delete THEN
        EXECUTE format('DELETE FROM %s WHERE %s', table_name, format(range, old.column_name));
    END IF;
    CALL aisle.set_ranges(table_name, format('%s AND (%s) IS NOT TRUE', old.condition, format(range, old.column_name)), old.names);
END $$;

-- Db2 calls a range that has no name PARTn, with the first n that is free from its own place on.
CREATE FUNCTION aisle.next_range_number(names jsonb) RETURNS bigint IMMUTABLE PARALLEL SAFE
    RETURN (SELECT greatest(count(*), max(substring(name FROM '^part(\d{1,9})$')::integer) + 1) FROM jsonb_object_keys(names) AS name);

CREATE PROCEDURE aisle.name_ranges(table_name regclass, ranges text[], names text[]) LANGUAGE plpgsql AS $$
DECLARE
    old record := aisle.range_check(table_name);
    first bigint := aisle.next_range_number(old.names);
    taken text := (SELECT min(name) FROM unnest(names) AS name WHERE old.names ? name);
    added jsonb := (SELECT jsonb_object_agg(coalesce(name, 'part' || first + place - 1), range)
                    FROM unnest(ranges, names) WITH ORDINALITY AS listed (range, name, place));
BEGIN
    IF taken IS NOT NULL THEN
        RAISE duplicate_object USING MESSAGE = format('table %s already has a partition "%s"', table_name, taken);
    ELSIF old.column_name IS NULL THEN
        RAISE wrong_object_type USING MESSAGE = format('table %s is not partitioned by range', table_name);
    END IF;
    CALL aisle.set_ranges(table_name, NULL, old.names || added);
END $$;

-- For EVERY.  Db2 allows 32,767 partitions.
CREATE PROCEDURE aisle.name_every_range(table_name regclass, range text, start text, width text, is_exclusive boolean)
    LANGUAGE plpgsql AS $$
DECLARE
    old record := aisle.range_check(table_name);
    names jsonb;
BEGIN
    EXECUTE format($query$
        WITH RECURSIVE parts (n, low, high) AS (
            SELECT -1, NULL::%1$s, CAST(%2$s AS %1$s)
            UNION ALL
            SELECT n + 1, high, CAST(CAST(%2$s AS %1$s) + (n + 2) * %3$s AS %1$s) FROM parts
            WHERE n < 32766 AND (n < 0 OR (SELECT %4$s FROM (SELECT high AS key) AS bound)))
        SELECT jsonb_object_agg('part' || $1 + n, format($2, to_jsonb(low) #>> '{}', to_jsonb(high) #>> '{}') || $3)
        FROM parts WHERE n >= 0 $query$, old.type, start, width, format(range, 'key'))
    INTO names USING aisle.next_range_number(old.names),
        CASE WHEN is_exclusive THEN '%%1$I > %L AND %%1$I <= %L AND ' ELSE '%%1$I >= %L AND %%1$I < %L AND ' END, range;
    CALL aisle.set_ranges(table_name, NULL, old.names || names);
END $$;

CREATE FUNCTION aisle.stored_columns(table_name regclass) RETURNS text STABLE
    RETURN (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = table_name AND attnum > 0 AND NOT attisdropped AND attgenerated = '');

CREATE PROCEDURE aisle.attach_range(table_name regclass, range text, source regclass) LANGUAGE plpgsql AS $$
DECLARE
    old record := aisle.range_check(table_name);
    has_strays boolean;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE feature_not_supported USING MESSAGE = 'ATTACH PARTITION needs READ COMMITTED, or it could miss rows';
    END IF;
    EXECUTE format('LOCK %s', source);
    EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE (%s) IS NOT TRUE)', source, format(range, old.column_name)) INTO has_strays;
    IF has_strays THEN
        RAISE check_violation USING MESSAGE = format('table %s has rows outside the new partition''s range', source);
    END IF;
    EXECUTE format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s', table_name, aisle.stored_columns(table_name),
                   aisle.stored_columns(source), source);
    EXECUTE format('DROP TABLE %s', source);
END $$;

CREATE PROCEDURE aisle.detach_range(table_name regclass, name text, target text) LANGUAGE plpgsql AS $$
DECLARE
    old record := aisle.range_check(table_name);
    range text := old.names ->> name;
BEGIN
    IF range IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('table %s has no partition "%s"', table_name, name);
    END IF;
    EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING GENERATED) USING aisle', target, table_name);
    CALL aisle.copy_layout(target::regclass, table_name);
    CALL aisle.copy_type_limits(target::regclass, table_name);
    CALL aisle.set_ranges(table_name, NULL, old.names - name);
    IF old.condition IS NOT NULL THEN
        CALL aisle.drop_range(table_name, range, with_delete => false, keeper => target::regclass);
        RETURN;
    END IF;
    EXECUTE format('INSERT INTO %s SELECT * FROM %s WHERE %s', target, table_name, format(range, old.column_name));
    RAISE NOTICE '% still has those rows, as an MQT holds all that its query gives', table_name;
END $$;
