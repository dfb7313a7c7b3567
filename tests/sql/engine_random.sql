-- Random queries on random tables give the heap twin's answer.  For a longer hunt:
--   SEED=7 SEEDS=20 tests/run engine_random

\ir random/grammar.sql
\ir random/generator.sql
\set first `echo "${SEED:-1}"`
\set seeds `echo "${SEEDS:-1}"`

SET jit = off;
\set queries `echo "${QUERIES:-400}"`
SELECT format('CALL r.run(%s, %s)', seed, :queries) FROM generate_series(:first, :first + :seeds - 1) seed \gexec

SELECT t.equal(string_agg(format(E'\n-- seed %s\n%s;\n%s;\n%s', seed, settings, query, difference), E'\n'), NULL, 'twins differ')
FROM (SELECT * FROM r.trial WHERE difference IS NOT NULL ORDER BY length(query) LIMIT 5) shortest;
SELECT t.assert(avg((coalesce(rows, 0) > 0)::int) > 0.5, 'most queries give rows') FROM r.trial;
