-- The queries of engine_random_shapes.sql, on tables with random join indexes, folded and pending.  For a longer hunt:
--   SEED=7 SEEDS=20 QUERIES=500 tests/run join_index_shapes

\ir random/grammar.sql
\ir random/generator.sql
\ir random/shapes.sql
\set first `echo "${SEED:-1}"`
\set seeds `echo "${SEEDS:-1}"`
\set queries `echo "${QUERIES:-100}"`

ALTER PROCEDURE r.make_shape_tables RENAME TO make_bare_tables;

CREATE PROCEDURE r.change_shape_tables() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.both(format(r.pick('INSERT INTO %s VALUES (%s, %s, NULL)', 'DELETE FROM %s WHERE a = %s AND b <> %s',
                                 'UPDATE %s SET a = %s WHERE c = %s'), name, r.up_to(4) - 1, r.up_to(4) - 1))
    FROM unnest('{three, six, nine, parted}'::text[]) name WHERE r.chance(0.7);
END $$;

CREATE PROCEDURE r.make_shape_tables() LANGUAGE plpgsql AS $$
DECLARE
    names text[] := '{three, six, nine, parted}';
    columns text;
BEGIN
    PERFORM t.both('DROP TABLE IF EXISTS three, six, nine, parted CASCADE');
    CALL r.make_bare_tables();
    PERFORM t.index(name || '_groups', format('SELECT %s, sum(c), count(c), %s FROM %s GROUP BY %1$s',
                                              r.pick('a, b', 'a, b, c', 'a, b, c'), r.pick('min(c)', 'sum(a + b) AS s'), name)),
            t.index(name || '_rows', format('SELECT %s FROM %s WHERE %s IS NOT NULL', r.pick('a, b', 'a, b, c'), name, r.pick('a', 'b', 'c')))
    FROM unnest(names) name;
    FOR i IN 1..30 LOOP
        columns := 'x.a, x.b, x.c, y.a, y.b, y.c';
        PERFORM t.index(format('pairs_%s', i), format(
            r.pick('SELECT %s FROM %3$s', 'SELECT %s FROM %3$s', 'SELECT %s, count(*) FROM %3$s GROUP BY %2$s'),
            regexp_replace(columns, 'y\.(.)', 'y.\1 AS y\1', 'g'), columns,
            format('%s x %s JOIN %s y ON %s', r.pick(VARIADIC names), r.pick('INNER', 'LEFT'), r.pick(VARIADIC names),
                   CASE WHEN r.chance(0.2) THEN 'true' ELSE format('x.%s = y.%s', r.pick('a', 'b', 'c'), r.pick('a', 'b', 'c')) END)));
    END LOOP;
    CALL r.change_shape_tables();
    CALL aisle.fold();
    CALL r.change_shape_tables();
END $$;

SET jit = off;
SET client_min_messages = warning;
SELECT format('CALL r.run_shapes(%s, %s)', seed, :queries) FROM generate_series(:first, :first + :seeds - 1) seed \gexec

SELECT t.equal(string_agg(format(E'\n-- seed %s, %s\n%s;\n%s;\n%s', seed, engine, settings, query, difference), E'\n'), NULL, 'twins differ')
FROM (SELECT * FROM r.trial WHERE difference IS NOT NULL ORDER BY length(query) LIMIT 5) shortest;
SELECT t.assert(sum(times_used) > :queries / 4, 'uses of indexes: ' || sum(times_used)) FROM aisle.join_indexes;
SELECT t.indexes_are_sound();
