-- Makes queries that vary in shape, not in expressions: subqueries, LATERAL, WITH, set operations, grouping sets
-- and chains of joins.  Every source has columns a, b and c, with few whole numbers, so that rows match often.
--
-- A scope lists columns.  `outside` are those of enclosing levels, and `names` the tables and WITH queries.

CREATE PROCEDURE r.make_shape_tables() LANGUAGE plpgsql AS $$
DECLARE
    item record;
BEGIN
    PERFORM t.both('DROP TABLE IF EXISTS zero, three, six, nine, parted; DROP TABLE IF EXISTS public.fed');
    PERFORM t.twin(name, format('a int, b %s, c %s', r.pick('int', 'int8'), r.pick('int', 'int2', 'numeric(4)')))
    FROM unnest('{zero, three, six, nine}'::text[]) name;
    PERFORM t.both('CREATE TABLE parted (a int, b int, c int) PARTITION BY LIST (a);
                    CREATE TABLE low PARTITION OF parted FOR VALUES IN (0, 1);
                    CREATE TABLE rest PARTITION OF parted DEFAULT');
    FOR item IN SELECT * FROM unnest('{three, six, nine, parted}'::text[], '{3, 6, 9, 7}'::int[]) u (name, rows) LOOP
        EXECUTE format('INSERT INTO h.%I SELECT nullif(r.up_to(5), 5) - 1, r.up_to(4) - 1, nullif(r.up_to(6), 3) - 1
                        FROM generate_series(1, %s); INSERT INTO a.%1$I TABLE h.%1$I; ANALYZE h.%1$I', item.name, item.rows);
    END LOOP;
    CREATE TABLE public.fed USING heap AS SELECT r.up_to(4) a, nullif(r.up_to(4), 4) b, n c FROM generate_series(0, 4) n;
END $$;

CREATE FUNCTION r.number(scope text[], names text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    source r.source;
    value text;
BEGIN
    IF depth > 0 AND r.chance(0.2) THEN
        source := r.tables(names, scope, depth - 1);
        value := r.number(CASE WHEN r.chance(0.15) THEN source.scope || scope ELSE source.scope END, names, 0);
        RETURN format(CASE WHEN r.chance(0.7) THEN '(SELECT %s FROM %3$s%s)'
                           ELSE '(SELECT %2$s FROM %s%s' || r.pick(')', ' ORDER BY 1 LIMIT 1)', ' ORDER BY 1 DESC LIMIT 1)') END,
                      r.summary(source.scope, names, depth - 1), value, source.sql, r.restriction(source.scope, scope, names, depth - 1));
    END IF;
    RETURN format(CASE WHEN r.chance(0.75) THEN '%s' ELSE r.pick('(%s + 1)', 'coalesce(%s, 2)', '(%s - %s)', '(1 + 1)', 'nullif(%s, %s)') END,
                  r.pick(VARIADIC scope), r.pick(VARIADIC scope));
END $$;

-- The argument always has a column of its own level, or the aggregate would belong to an outer one.
CREATE FUNCTION r.summary(scope text[], names text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN format(r.pick('count(*)', 'count(%s)', 'sum(%s)', 'min(%s)', 'max(%s)', 'count(DISTINCT %s)', 'sum(%s + %s)',
                         'count(%s) FILTER (WHERE %3$s)'),
                  r.pick(VARIADIC scope), r.number(scope, names, depth), r.test(scope, names, depth));
END $$;

CREATE FUNCTION r.comparison(one text[], other text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat_ws(' ', r.number(one, NULL, 0), CASE WHEN r.chance(0.7) THEN '=' ELSE r.pick('<', '>=', '<>', 'IS NOT DISTINCT FROM') END,
                     r.number(other, NULL, 0));
END $$;

CREATE FUNCTION r.test(scope text[], names text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    subquery text;
BEGIN
    IF r.chance(0.15) THEN
        RETURN format(r.pick('(%s OR %s)', '(%s AND %s)', '(NOT (%s AND %s))', '((%s) IS NOT FALSE)'), r.test(scope, names, depth), r.test(scope, names, 0));
    ELSIF depth <= 0 OR r.chance(0.4) THEN
        RETURN format(r.pick('%s IS NULL', '%s IS NOT NULL', '%s < 3', '%s > 0', '%s <> 1', '%s <= %s', '%s <> %s'),
                      r.number(scope, names, depth), r.number(scope, names, 0));
    END IF;
    subquery := r.query(names, scope, depth - 1, 1);
    RETURN CASE WHEN r.chance(0.1)
        THEN format('(%s, %s) %s (%s)', r.number(scope, names, 0), r.number(scope, names, 0), r.pick('IN', 'NOT IN'), r.query(names, scope, depth - 1, 2))
        ELSE format(r.pick('EXISTS (%s)', 'NOT EXISTS (%s)', '%2$s IN (%1$s)', '%2$s NOT IN (%1$s)', '%2$s < ANY (%1$s)', '%2$s >= ALL (%1$s)',
                           'NOT %2$s = ALL (%1$s)'), subquery, r.number(scope, names, 0)) END;
END $$;

CREATE FUNCTION r.restriction(scope text[], outside text[], names text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(' WHERE ' || nullif(concat_ws(' AND ',
        CASE WHEN outside <> '{}' AND r.chance(0.6) THEN r.comparison(scope, outside) END,
        CASE WHEN outside <> '{}' AND r.chance(0.08) THEN r.test(scope || outside, names, depth) END,
        CASE WHEN r.chance(0.25 + 0.2 * depth) THEN r.test(scope, names, depth) END), ''), '');
END $$;

CREATE FUNCTION r.one_table(names text[], outside text[], depth int) RETURNS r.source LANGUAGE plpgsql AS $$
BEGIN
    RETURN r.aliased((CASE
        WHEN depth > 0 AND r.chance(0.35) THEN
            CASE WHEN outside <> '{}' AND r.chance(0.4) THEN format('LATERAL (%s)', r.query(names, outside, depth - 1, 3))
                 ELSE format('(%s)', r.query(names, '{}', depth - 1, 3)) END
        WHEN r.chance(0.12) THEN r.pick('public.fed', 'public.fed', 'zero', '(SELECT * FROM (VALUES (1, 2, NULL), (0, 2, 3)) v (a, b, c))')
        ELSE r.pick(VARIADIC names) END, '{int a, int b, int c}')::r.source);
END $$;

CREATE FUNCTION r.tables(names text[], outside text[], depth int, joins int DEFAULT NULL) RETURNS r.source LANGUAGE plpgsql AS $$
DECLARE
    kind text := r.pick('INNER', 'INNER', 'LEFT', 'LEFT', 'RIGHT', 'FULL');
    on_the_right int;
    one r.source;
    other r.source;
BEGIN
    joins := coalesce(joins, floor(random() * random() * (greatest(depth, 0) + 3)));
    IF joins = 0 THEN
        one := r.one_table(names, CASE WHEN r.chance(0.7) THEN outside ELSE '{}' END, depth);
        RETURN (one.sql, ARRAY(SELECT split_part(c, ' ', 2) FROM unnest(one.scope) c))::r.source;
    END IF;
    on_the_right := floor(random() * random() * joins);
    one := r.tables(names, outside, depth, joins - 1 - on_the_right);
    other := r.tables(names, CASE WHEN kind IN ('INNER', 'LEFT') THEN one.scope ELSE '{}' END, depth, on_the_right);
    RETURN (format('(%s %s JOIN %s ON %s)', one.sql, kind, other.sql, CASE
                WHEN kind <> 'FULL' AND r.chance(CASE WHEN other.sql LIKE 'LATERAL%' THEN 0.7 ELSE 0.05 END) THEN 'true'
                ELSE concat_ws(' AND ', r.comparison(one.scope, other.scope),
                               CASE WHEN r.chance(0.3) THEN r.test(one.scope || other.scope, names, depth - 1) END) END),
            one.scope || other.scope)::r.source;
END $$;

CREATE FUNCTION r.query(names text[], outside text[], depth int, width int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := 'w' || nextval('r.alias');
    source r.source;
    keys text[];
    grouped boolean := r.chance(0.35);
    outputs text[];
BEGIN
    IF depth > 0 AND r.chance(0.12) THEN
        RETURN format('WITH %s AS %s(%s) SELECT * FROM (%s) whole', name, r.pick('', '', 'MATERIALIZED ', 'NOT MATERIALIZED '),
                      r.query(names, CASE WHEN r.chance(0.2) THEN outside ELSE '{}' END, depth - 1, 3),
                      r.query(names || array_fill(name, '{6}'), outside, depth, width));
    ELSIF r.chance(0.1) THEN
        outside := CASE WHEN r.chance(0.2) THEN outside ELSE '{}' END;
        RETURN format('(%s) %s (%s)', r.query(names, outside, depth - 1, width),
                      r.pick('UNION ALL', 'UNION ALL', 'UNION', 'INTERSECT', 'EXCEPT', 'INTERSECT ALL', 'EXCEPT ALL'), r.query(names, outside, depth - 1, width));
    END IF;
    source := r.tables(names, outside, depth);
    keys := ARRAY(SELECT DISTINCT r.pick(VARIADIC source.scope) FROM generate_series(2, r.up_to(3)));
    FOR i IN 1..width LOOP
        outputs := outputs || format('%s AS %s', CASE
            WHEN NOT grouped AND r.chance(0.06) THEN format('(%s)::int', r.test(source.scope, names, depth))
            WHEN NOT grouped AND r.chance(0.05) THEN
                format(r.pick('rank() OVER (ORDER BY %s)', 'count(*) OVER (PARTITION BY %s)'), r.number(source.scope, names, depth))
            WHEN NOT grouped THEN r.number(source.scope || CASE WHEN r.chance(0.1) THEN outside END, names, depth)
            WHEN i < width AND keys <> '{}' THEN CASE WHEN r.chance(0.1) THEN format('grouping(%s)', keys[1]) ELSE r.number(keys, names, depth) END
            ELSE r.summary(source.scope, names, depth) END, chr(96 + i));
    END LOOP;
    RETURN concat('SELECT ', CASE WHEN r.chance(0.1) THEN 'DISTINCT ' END, array_to_string(outputs, ', '), ' FROM ', source.sql,
                  r.restriction(source.scope, outside, names, depth),
                  CASE WHEN grouped AND keys <> '{}' THEN format(
                      ' GROUP BY ' || r.pick('%s', '%s', '%s', '%s', 'ROLLUP (%s)', 'CUBE (%s)', 'GROUPING SETS (%s, ())'), array_to_string(keys, ', ')) END,
                  CASE WHEN grouped AND r.chance(0.25) THEN
                      ' HAVING ' || CASE WHEN keys <> '{}' AND r.chance(0.6) THEN r.test(keys, names, depth)
                                         ELSE r.summary(source.scope, names, 0) || ' > ' || r.number('{1}', names, depth) END END,
                  CASE WHEN r.chance(0.15) THEN ' ORDER BY ' || left('1 DESC, 2     , 3', 8 * width - 2) || r.pick(' LIMIT 1', ' LIMIT 3', ' LIMIT 2 OFFSET 1', '') END);
END $$;

-- Long enough for either way of ordering joins.
CREATE FUNCTION r.chain() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    source r.source := r.tables('{three}', '{}', 0, 3 + r.up_to(8));
BEGIN
    RETURN format('SELECT count(*), count(%s), sum(%s) FROM %s%s', r.pick(VARIADIC source.scope), r.pick(VARIADIC source.scope),
                  source.sql, r.restriction(source.scope, '{}', '{three, six}', 1));
END $$;

-- Records in r.trial how `count` queries went.  One that the engine refuses is run with PostgreSQL's help.
CREATE PROCEDURE r.run_shapes(run_seed int, count int) LANGUAGE plpgsql AS $$
DECLARE
    trial r.trial;
BEGIN
    PERFORM setseed(run_seed / 2147483647.0);
    CALL r.make_shape_tables();
    FOR i IN 1..count LOOP
        trial := (run_seed, CASE WHEN r.chance(0.12) THEN r.chain()
                                 ELSE r.query('{three, six, six, nine, nine, parted}', '{}', r.pick('1', '1', '2')::int, 3) END,
                  r.pick('required', 'required', 'on'), false,
                  format('SET aisle.threads = %s; SET aisle.spill_after = %s; SET aisle.batch_rows = %s',
                         r.pick('1', '1', '3'), r.pick('0', '0', '0', '1'), r.pick('0', '0', '3')), NULL, NULL);
        CONTINUE WHEN length(trial.query) > 1500;
        EXECUTE trial.settings;
        RAISE LOG '%; %', trial.settings, trial.query; -- for finding the query that crashed
        SELECT * INTO trial.rows, trial.difference FROM r.difference(trial.query, trial.engine, false);
        IF trial.difference LIKE '%in the engine alone%' THEN
            trial.engine := 'refused';
            SELECT * INTO trial.rows, trial.difference FROM r.difference(trial.query, 'on', false);
        END IF;
        -- Which rows ask for a scalar subquery's value depends on the plan.
        IF trial.difference LIKE '%error 21000%' THEN
            trial.difference := NULL;
        END IF;
        INSERT INTO r.trial VALUES (trial.*);
    END LOOP;
END $$;
