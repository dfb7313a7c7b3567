-- Makes random tables and queries from the grammar, all by random(), so that setseed() repeats them.
--
-- A scope lists the columns that an expression may use, each as 'kind expression'.  Every query has one right
-- answer: what can fail stands only where every plan evaluates it on the same rows, and a value that has
-- several equal forms is made canonical wherever a plan may choose among them.

CREATE TYPE r.source AS (sql text, scope text[]);

CREATE FUNCTION r.chance(share float8) RETURNS boolean LANGUAGE sql RETURN random() < share;
CREATE FUNCTION r.up_to(most int) RETURNS int LANGUAGE sql RETURN 1 + floor(random() * most);
CREATE FUNCTION r.pick(VARIADIC choices text[]) RETURNS text LANGUAGE plpgsql
AS 'BEGIN RETURN choices[r.up_to(cardinality(choices))]; END';

CREATE FUNCTION r.any_kind() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN r.chance(0.4) THEN r.pick('int', 'numeric', 'text') ELSE r.pick(VARIADIC ARRAY(SELECT name FROM r.kind)) END;
END $$;

CREATE FUNCTION r.canonical(kind_name text, expression text) RETURNS text LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT format(canonical, expression) FROM r.kind WHERE name = kind_name LIMIT 1); END';

CREATE FUNCTION r.constant(kind_name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    kind r.kind := (SELECT k FROM r.kind k WHERE name = kind_name ORDER BY random() LIMIT 1);
    type text := regexp_replace(kind.types[1], ' COLLATE.*', '');
    value text := CASE WHEN r.chance(0.04) THEN 'NULL'
                       WHEN r.chance(0.5) THEN quote_literal(r.pick(VARIADIC kind.awkward))
                       ELSE regexp_replace(kind.ordinary, '\mn\M', (r.up_to(r.pick('4', '40', '2000')::int) - 1)::text, 'g') END;
BEGIN
    RETURN format(r.pick('(%s)::%s', '(%s)::%s', 'r.late((%s)::%s)'), value, type);
END $$;

CREATE FUNCTION r.fill(form text, free_kind text, scope text[], depth int, may_fail boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    part text[];
    result text := '';
BEGIN
    FOR part IN SELECT regexp_matches(form, '([@#])([a-z]*)|(~)|([^@#~]+)', 'g') LOOP
        result := result || CASE
            WHEN part[1] = '@' THEN r.expression(coalesce(nullif(part[2], ''), free_kind), scope, depth, may_fail)
            WHEN part[1] = '#' THEN r.constant(coalesce(nullif(part[2], ''), free_kind))
            WHEN part[3] = '~' THEN r.pick('=', '<>', '<', '<=', '>', '>=')
            ELSE part[4] END;
    END LOOP;
    RETURN result;
END $$;

CREATE FUNCTION r.expression(kind_name text, scope text[], depth int, may_fail boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    chosen r.form;
BEGIN
    IF depth <= 0 OR r.chance(CASE kind_name WHEN 'bool' THEN 0.05 ELSE 0.45 END) THEN
        RETURN coalesce(r.pick(VARIADIC ARRAY(SELECT split_part(c, ' ', 2) FROM unnest(scope) c WHERE split_part(c, ' ', 1) = kind_name)),
                        r.constant(kind_name));
    END IF;
    SELECT * INTO chosen FROM r.form WHERE kind IN (kind_name, 'any') AND (may_fail OR NOT fails) ORDER BY random() LIMIT 1;
    RETURN '(' || r.fill(chosen.form, CASE chosen.kind WHEN 'any' THEN kind_name ELSE r.kind_in(scope) END, scope, depth - 1, may_fail) || ')';
END $$;

CREATE FUNCTION r.kind_in(scope text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN cardinality(scope) < 15 THEN split_part(r.pick(VARIADIC scope), ' ', 1) ELSE r.any_kind() END;
END $$;

-- Tables

CREATE TABLE r.twin (name text, rows int, scope text[]) USING heap;

-- Rows arrive in batches of these sizes: 1,024 or more make an extent, and fewer go to the tail.
CREATE PROCEDURE r.make_table(table_name text, VARIADIC batches int[]) LANGUAGE plpgsql AS $$
DECLARE
    kind r.kind;
    columns text[] := '{id int}';
    scope text[] := '{int id}';
    makers text[] := '{i}';
    rows int := 0;
    batch int;
BEGIN
    FOR kind IN SELECT * FROM r.kind LOOP
        scope := scope || format('%s %s%s', kind.name, kind.name, cardinality(columns));
        columns := columns || format('%s%s %s', kind.name, cardinality(columns), r.pick(VARIADIC kind.types));
        makers := makers || format('CASE WHEN random() < %s THEN NULL WHEN random() < %s THEN r.pick(VARIADIC %L::text[])::%s ELSE (%s)::%4$s END',
            r.pick('0', '0', '0', '0.1', '0.1', '0.1', '0.6', '1'), r.pick('0', '0.02', '0.3'), kind.awkward,
            regexp_replace(kind.types[1], ' COLLATE.*', ''),
            regexp_replace(kind.ordinary, '\mn\M', r.pick('i', '(i / 300)', '(i % 3)', '(hashint4(i) % 9)', '(hashint4(i) % 2000)'), 'g'));
    END LOOP;
    PERFORM t.twin(table_name, array_to_string(columns, ', '));
    FOREACH batch IN ARRAY batches LOOP
        EXECUTE format('INSERT INTO h.%I SELECT %s FROM generate_series(%s, %s) i', table_name, array_to_string(makers, ', '), rows, rows + batch - 1);
        EXECUTE format('INSERT INTO a.%I SELECT * FROM h.%1$I WHERE id >= %s', table_name, rows);
        rows := rows + batch;
    END LOOP;
    EXECUTE format('ANALYZE h.%I', table_name);
    INSERT INTO r.twin VALUES (table_name, rows, scope);
END $$;

-- Clauses.  `most_rows` keeps joins small.

CREATE SEQUENCE r.alias;

-- Whether to add a clause that the engine leaves to PostgreSQL.  Never in a query that must run in the engine.
CREATE FUNCTION r.leaves_engine(share float8) RETURNS boolean LANGUAGE sql
RETURN r.chance(share) AND current_setting('r.engine') = 'on';

CREATE FUNCTION r.aliased(source r.source) RETURNS r.source LANGUAGE plpgsql AS $$
DECLARE
    alias text := 's' || nextval('r.alias');
BEGIN
    RETURN (source.sql || ' ' || alias, ARRAY(SELECT replace(c, ' ', ' ' || alias || '.') FROM unnest(source.scope) c))::r.source;
END $$;

CREATE FUNCTION r.join_condition(one text[], other text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key r.cross_key := (SELECT k FROM r.cross_key k ORDER BY random() LIMIT 1);
BEGIN
    IF r.chance(0.75) THEN
        key.kind := r.kind_in(CASE WHEN cardinality(one) < cardinality(other) THEN one ELSE other END);
        key.other := key.kind;
    END IF;
    RETURN format('%s = %s', r.expression(key.kind, one, r.chance(0.3)::int), r.expression(key.other, other, r.chance(0.3)::int));
END $$;

CREATE FUNCTION r.from_item(most_rows int, depth int) RETURNS r.source LANGUAGE plpgsql AS $$
DECLARE
    one r.source;
    other r.source;
    kind text := r.pick('INNER', 'INNER', 'LEFT', 'RIGHT', 'FULL');
    condition text;
BEGIN
    IF depth <= 0 OR r.chance(0.3) THEN
        SELECT name, scope INTO one FROM r.twin WHERE rows <= most_rows ORDER BY random() * ln(rows + 3) DESC LIMIT 1;
        RETURN r.aliased((CASE WHEN r.chance(0.1) THEN 'h.' ELSE '' END || one.sql, one.scope)::r.source);
    ELSIF r.chance(0.1) THEN
        one := r.from_item(most_rows, 0);
        other := r.from_item(most_rows, 0);
        kind := r.any_kind();
        RETURN r.aliased((format('(SELECT %s AS c1, %s AS c2 FROM %s UNION ALL SELECT %s, %s FROM %s)',
                                 r.expression(kind, one.scope, 0), r.expression('numeric', one.scope, 1), one.sql,
                                 r.expression(kind, other.scope, 0), r.expression(r.pick('numeric', 'int'), other.scope, 1), other.sql),
                          ARRAY[kind || ' c1', 'numeric c2'])::r.source);
    ELSIF r.chance(0.35) THEN
        one := r.select(most_rows, depth - 1, false);
        IF r.chance(0.3) THEN
            one.sql := format(r.pick('(%s) UNION ALL (%1$s)', 'WITH w AS (%s) TABLE w UNION ALL TABLE w', 'WITH w AS (%s) TABLE w', 'WITH w AS MATERIALIZED (%s) TABLE w'), one.sql);
        END IF;
        RETURN r.aliased(('(' || one.sql || ')', one.scope)::r.source);
    END IF;
    one := r.from_item(most_rows / 8, depth - 1);
    other := r.from_item(CASE depth WHEN 1 THEN 60 ELSE 10 END, depth - 1);
    condition := r.join_condition(one.scope, other.scope);
    IF r.leaves_engine(0.15) THEN
        other := r.aliased((format('LATERAL (SELECT %s AS c1, %s AS c2 FROM %s WHERE %s%s)', r.expression('int', one.scope || other.scope, 2),
                                   r.expression('text', other.scope, 1), other.sql, condition, r.pick('', ' OFFSET 0')),
                            '{int c1, text c2}')::r.source);
        RETURN (format('(%s %s JOIN %s ON true)', one.sql, r.pick('INNER', 'LEFT'), other.sql), one.scope || other.scope)::r.source;
    END IF;
    IF r.chance(0.25) THEN
        condition := condition || r.pick(' AND ', ' AND ', ' OR ') || r.join_condition(one.scope, other.scope);
    END IF;
    IF r.chance(0.3) THEN
        condition := condition || ' AND ' || r.expression('bool', one.scope || other.scope, 2);
    END IF;
    RETURN (format(r.pick('(%s %s JOIN %s ON %s)', '(%3$s %2$s JOIN %1$s ON %4$s)'), one.sql, kind, other.sql, condition),
            one.scope || other.scope)::r.source;
END $$;

CREATE FUNCTION r.subquery_test(scope text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    other r.source := r.from_item(60, r.chance(0.2)::int);
    kind text := r.kind_in(scope);
    correlation text := r.join_condition(scope, other.scope) || ' AND ' || r.expression('bool', other.scope, 1);
BEGIN
    RETURN r.pick('', 'NOT ') || CASE r.up_to(4)
        WHEN 1 THEN format('EXISTS (SELECT FROM %s WHERE %s)', other.sql, correlation)
        WHEN 2 THEN format('(SELECT count(*) FROM %s WHERE %s) > 1', other.sql, correlation)
        WHEN 3 THEN format('%s IN (SELECT %s FROM %s)', r.expression(kind, scope, 1), r.expression(kind, other.scope, 1), other.sql)
        ELSE format('%s < (SELECT max(%s) FROM %s)', r.expression('int', scope, 1), r.expression('int', other.scope, 1), other.sql) END;
END $$;

CREATE FUNCTION r.where_clause(scope text[], most_rows int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN ' WHERE ' || nullif(concat_ws(r.pick(' AND ', ' AND ', ' OR '),
                                         CASE WHEN r.chance(0.6) THEN r.expression('bool', scope, r.up_to(3)) END,
                                         CASE WHEN most_rows <= 500 AND r.leaves_engine(0.4) THEN r.subquery_test(scope) END), '');
END $$;

CREATE FUNCTION r.aggregate_call(scope text[], may_fail boolean, OUT kind text, OUT sql text) LANGUAGE plpgsql AS $$
DECLARE
    chosen r.aggregate := (SELECT a FROM r.aggregate a ORDER BY random() LIMIT 1);
BEGIN
    kind := chosen.kind;
    sql := r.fill(chosen.form || CASE WHEN r.chance(0.2) THEN ' FILTER (WHERE @bool)' ELSE '' END, r.kind_in(scope), scope, 2, may_fail);
    IF chosen.form ~ '^(min|max)' THEN
        sql := r.canonical(kind, sql);
    END IF;
END $$;

-- The kind that a canonical value has.
CREATE FUNCTION r.canonical_kind(kind text) RETURNS text LANGUAGE sql
RETURN CASE kind WHEN 'blind' THEN 'text' WHEN 'char' THEN 'text' ELSE kind END;

-- With `ordered`, the order of the rows is part of the answer.
CREATE FUNCTION r.select(most_rows int, depth int, outermost boolean, ordered boolean DEFAULT false) RETURNS r.source
LANGUAGE plpgsql AS $$
DECLARE
    source r.source := r.from_item(most_rows, depth);
    limited boolean := (ordered OR NOT outermost) AND r.chance(CASE WHEN outermost THEN 0.7 ELSE 0.25 END);
    grouped boolean := r.chance(0.5) OR (most_rows > 5000 AND NOT limited);
    has_having boolean := grouped AND r.chance(0.2);
    is_distinct boolean := NOT grouped AND r.chance(0.15);
    may_fail boolean := outermost AND NOT limited AND NOT has_having AND depth = 0 AND NOT r.leaves_engine(1);
    kinds text[] := '{}';
    outputs text[] := '{}';
    keys text[] := '{}';
    order_keys text[] := '{}';
    kind text;
    item text;
BEGIN
    FOR i IN 1..r.up_to(3) - grouped::int LOOP
        kind := r.kind_in(source.scope);
        item := r.expression(kind, source.scope, 2, may_fail);
        keys := keys || format('coalesce(%s)', item); -- a bare constant would name an output
        IF grouped OR is_distinct OR limited OR ordered THEN
            kinds := kinds || r.canonical_kind(kind);
            outputs := outputs || r.canonical(kind, keys[i]);
        ELSE
            kinds := kinds || kind;
            outputs := outputs || item;
        END IF;
        IF item ~ '^s\d' THEN
            outputs[i] := replace(outputs[i], keys[i], item);
            keys[i] := item;
        END IF;
        order_keys := order_keys || CASE WHEN is_distinct THEN i::text ELSE keys[i] END;
    END LOOP;
    FOR i IN 1..r.up_to(4) * grouped::int LOOP
        SELECT * INTO kind, item FROM r.aggregate_call(source.scope, may_fail);
        kinds := kinds || r.canonical_kind(kind);
        outputs := outputs || item;
        order_keys := CASE WHEN i = 1 AND r.chance(0.5) THEN item || order_keys ELSE order_keys END;
    END LOOP;
    IF keys <> '{}' AND NOT is_distinct AND NOT may_fail AND r.chance(0.2) THEN
        kinds := kinds || 'big'::text;
        outputs := outputs || format(r.pick('count(*) OVER (PARTITION BY %s)', 'rank() OVER (ORDER BY %s)', 'dense_rank() OVER (PARTITION BY %2$s ORDER BY %1$s DESC)',
                                            'count(%2$s) OVER (ORDER BY %1$s GROUPS BETWEEN 2 PRECEDING AND 1 FOLLOWING EXCLUDE TIES)'),
                                     keys[1], keys[cardinality(keys)]);
    END IF;
    RETURN (concat('SELECT ', CASE WHEN is_distinct THEN 'DISTINCT ' END,
                   (SELECT string_agg(format('%s AS c%s', o, n), ', ') FROM unnest(outputs) WITH ORDINALITY u (o, n)),
                   ' FROM ', source.sql,
                   r.where_clause(source.scope, most_rows),
                   CASE WHEN grouped AND keys <> '{}' THEN
                       format(CASE WHEN NOT (limited OR ordered) AND r.leaves_engine(0.2) THEN ' GROUP BY ROLLUP (%s)' ELSE ' GROUP BY %s' END,
                              array_to_string(keys, ', ')) END,
                   CASE WHEN has_having THEN ' HAVING ' || r.fill(r.pick('count(*) ~ 2', 'min(@int) ~ #int', 'count(@) ~ 1'), 'int', source.scope, 1, false) END,
                   CASE WHEN limited OR ordered THEN ' ORDER BY ' ||
                       (SELECT string_agg(k || r.pick('', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST'), ', ') FROM unnest(order_keys) k) END,
                   CASE WHEN limited THEN format(r.pick(' LIMIT %s', ' LIMIT %s', CASE WHEN order_keys = '{}' THEN ' LIMIT %s' ELSE ' FETCH FIRST %s ROWS WITH TIES' END), r.pick('0', '1', '5', '5', '40', '600')) ||
                                          r.pick('', '', ' OFFSET 3') END),
            ARRAY(SELECT format('%s c%s', k, n) FROM unnest(kinds) WITH ORDINALITY u (k, n)))::r.source;
END $$;

-- Running

-- How the twins differ on a query, or NULL.  Of two values that would fail, either may be met first.
CREATE FUNCTION r.difference(query text, engine text, ordered boolean, OUT rows int, OUT difference text) LANGUAGE plpgsql AS $$
DECLARE
    want record := t.answer(query, 'h', 'off');
    got record := t.answer(query, 'a', engine);
    of_a_value text := '^error 22|cannot convert NaN';
BEGIN
    rows := CASE WHEN want.state IS NULL THEN cardinality(want.lines) END;
    IF want.error LIKE '%FULL JOIN is only supported%' OR (want.error ~ of_a_value AND got.error ~ of_a_value) THEN
        RETURN;
    ELSIF want.state IS NOT NULL OR got.state IS NOT NULL THEN
        difference := format('heap: %s; aisle: %s', coalesce(want.error, 'rows'), coalesce(got.error, 'rows'));
    ELSIF want.lines <> got.lines THEN
        difference := t.differences(want.lines, got.lines, ordered);
    END IF;
END $$;

CREATE TABLE r.trial (seed int, query text, engine text, ordered boolean, settings text, rows int, difference text) USING heap;

-- Makes new tables and `count` queries from the seed, and records how each went in r.trial.
CREATE PROCEDURE r.run(run_seed int, count int) LANGUAGE plpgsql AS $$
DECLARE
    item record;
    ordered boolean;
    engine text;
    most_rows int;
BEGIN
    PERFORM setseed(run_seed / 2147483647.0);
    PERFORM t.both('DROP TABLE ' || name) FROM r.twin;
    DELETE FROM r.twin;
    CALL r.make_table('empty', 0);
    CALL r.make_table('few', 3);
    CALL r.make_table('several', 9);
    CALL r.make_table('dozens', 50);
    CALL r.make_table('hundreds', 250);
    CALL r.make_table('thousands', 1030, 1100, 20);
    CALL r.make_table('many', 12000, 11000, 11000, 30);
    FOR i IN 1..count LOOP
        ordered := r.chance(0.35);
        engine := set_config('r.engine', r.pick('required', 'required', 'on'), false);
        most_rows := CASE WHEN engine = 'on' THEN 500 WHEN r.chance(0.15) THEN 40000 ELSE 4000 END;
        INSERT INTO r.trial VALUES (run_seed, (r.select(most_rows, r.up_to(3) - 1, true, ordered)).sql, engine, ordered,
            format('SET TimeZone = %L; SET aisle.threads = %s; SET aisle.instruction_set = %s; '
                   'SET aisle.spill_after = %s; SET aisle.batch_rows = %s',
                   r.pick('UTC', 'America/New_York', 'Australia/Lord_Howe'), r.pick('1', '3'), r.pick('portable', 'avx2', 'avx512'),
                   r.pick('0', '0', '1', '100'), r.pick('0', '0', '0', '3', '65')));
    END LOOP;
    FOR item IN SELECT ctid, * FROM r.trial WHERE seed = run_seed LOOP
        EXECUTE item.settings;
        UPDATE r.trial SET (rows, difference) = (SELECT * FROM r.difference(item.query, item.engine, item.ordered)) WHERE ctid = item.ctid;
    END LOOP;
END $$;
