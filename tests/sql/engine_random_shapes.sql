-- Random subqueries, set operations and chains of joins give the heap twin's answer.  For a longer hunt:
--   SEED=7 SEEDS=20 tests/run engine_random_shapes

\ir random/grammar.sql
\ir random/generator.sql
\ir random/shapes.sql
\set first `echo "${SEED:-1}"`
\set seeds `echo "${SEEDS:-1}"`

SET jit = off;
SET client_min_messages = warning;
\set queries `echo "${QUERIES:-500}"`
SELECT format('CALL r.run_shapes(%s, %s)', seed, :queries) FROM generate_series(:first, :first + :seeds - 1) seed \gexec

SELECT t.equal(string_agg(format(E'\n-- seed %s, %s\n%s;\n%s;\n%s', seed, engine, settings, query, difference), E'\n'), NULL, 'twins differ')
FROM (SELECT * FROM r.trial WHERE difference IS NOT NULL ORDER BY length(query) LIMIT 5) shortest;
SELECT t.assert(avg((coalesce(rows, 0) > 0)::int) > 0.5, 'most queries give rows'),
       t.assert(avg((engine = 'refused')::int) < 0.25, 'most queries run in the engine alone') FROM r.trial;
