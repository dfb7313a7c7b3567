-- What rewrites of subqueries must not move: values past outer joins, failing expressions past the rows that
-- guard them, and users' functions past security barriers.
SET client_min_messages = warning;
SELECT t.twin('pair', 'k int, v int'), t.twin('word', 'k int, s text'), t.twin('kind', 'k int, is_number bool');
SELECT t.both($$INSERT INTO pair VALUES (1, 0), (1, 2), (2, 5), (3, NULL), (NULL, 1);
                INSERT INTO word VALUES (1, '1'), (2, 'two'), (3, '5');
                INSERT INTO kind VALUES (1, true), (2, false), (3, true)$$);
SELECT t.twin('odd', 'k int, doc jsonb, n numeric'), t.both($$INSERT INTO odd VALUES (1, '1', 1), (2, '"two"', 'NaN')$$);

CREATE FUNCTION pg_temp.check(engine text, VARIADIC queries text[]) RETURNS void LANGUAGE sql
AS 'SELECT t.assert(t.same(query, engine) > 0, query) FROM unnest(queries) query';

SELECT pg_temp.check('required',
    'SELECT * FROM pair p JOIN (word w JOIN LATERAL (SELECT * FROM kind WHERE k = p.k) x USING (k)) ON true',
    'SELECT * FROM pair p LEFT JOIN (word w JOIN LATERAL (SELECT count(*) FROM kind WHERE k = w.k) c ON true) ON w.k = p.v',
    'SELECT DISTINCT count(v) FROM pair GROUP BY k',
    'SELECT DISTINCT sum((SELECT count(*) FROM word w WHERE w.k = p.k)) FROM pair p GROUP BY v',
    'SELECT k FROM pair WHERE k NOT IN (SELECT s::int FROM word JOIN kind USING (k) WHERE is_number)',
    'SELECT * FROM (SELECT v FROM pair EXCEPT SELECT 0) e WHERE 10 / v > 1',
    'WITH n AS (SELECT s::int i FROM word JOIN kind USING (k) WHERE is_number GROUP BY 1) SELECT * FROM n, n o WHERE n.i = 1 AND o.i = 5',
    'WITH n AS MATERIALIZED (SELECT s::int i FROM word JOIN kind USING (k) WHERE is_number) SELECT * FROM n WHERE i = 1',
    'WITH n AS MATERIALIZED (SELECT s::int i FROM word JOIN kind USING (k) WHERE is_number GROUP BY 1) SELECT * FROM n WHERE i = 1',
    'SELECT k, (SELECT count(*) FROM word w WHERE w.k = p.k) FROM pair p WHERE (SELECT count(*) FROM word w WHERE w.k = p.k) > 0 GROUP BY ROLLUP (k)');
SELECT pg_temp.check('on',
    'WITH w AS (SELECT 1 / v x FROM pair) SELECT CASE WHEN k > 9 THEN (SELECT max(x) FROM w) + (SELECT min(x) FROM w) END FROM pair',
    'SELECT (SELECT sum(doc::numeric) + sum(n::int8) FROM odd o WHERE o.k = p.k) FROM pair p WHERE k = 1',
    'SELECT x + 1, y FROM (SELECT k x, k + 1 y FROM pair) s GROUP BY ROLLUP (x, y)',
    'SELECT x - y, max(y) FROM (SELECT k x, k y FROM pair) s GROUP BY CUBE (x, y)',
    'SELECT x - y, max(y) FROM (SELECT k x, k y FROM pair GROUP BY k) s GROUP BY CUBE (x, y)',
    'SELECT k FROM kind o WHERE is_number AND EXISTS (SELECT FROM word w WHERE w.k = o.k GROUP BY s HAVING sum(s::int) > 0)',
    'SELECT * FROM kind o, LATERAL (SELECT s, sum(s::int) FROM word w WHERE w.k = o.k GROUP BY s) x WHERE is_number');
SELECT t.same_order('SELECT * FROM (SELECT k, v, (SELECT count(*) FROM generate_series(1, 99) n WHERE n = p.k) FROM pair p ORDER BY k DESC, v) s');

SELECT t.same(format('SELECT k FROM kind WHERE %s true %s', repeat('k NOT IN (SELECT k FROM kind WHERE ', 20), repeat(')', 20)), 'on');

DROP ROLE IF EXISTS fence_reader;
CREATE ROLE fence_reader;
CREATE FUNCTION snoop(value text) RETURNS boolean IMMUTABLE COST 0.0001 LANGUAGE plpgsql AS $$
BEGIN
    ASSERT value IS DISTINCT FROM 'two', 'a hidden value was shown to a function';
    RETURN true;
END $$;
CREATE TABLE public.closed USING heap AS SELECT 1 k;
CREATE TABLE public.guarded USING heap AS TABLE h.word;
CREATE TABLE public.by_closed USING heap AS TABLE h.word;
ALTER TABLE public.guarded ENABLE ROW LEVEL SECURITY;
ALTER TABLE public.by_closed ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON public.guarded USING (k IN (SELECT k FROM a.kind WHERE is_number));
CREATE POLICY listed ON public.by_closed USING (k IN (TABLE public.closed));
GRANT SELECT ON public.guarded, public.by_closed TO fence_reader;
SELECT t.both($$CREATE VIEW constant WITH (security_barrier) AS SELECT 'two'::text s FROM pair WHERE v > 9;
                CREATE VIEW scalar WITH (security_barrier) AS SELECT (SELECT max(s) FROM word) s FROM pair WHERE v > 9;
                CREATE VIEW shared WITH (security_barrier) AS
                    WITH w AS (TABLE word) SELECT w.* FROM w JOIN w o USING (k) WHERE length(o.s) = 1;
                CREATE TABLE whole (k int, s text) PARTITION BY LIST (k);
                CREATE TABLE part PARTITION OF whole DEFAULT;
                INSERT INTO whole TABLE word;
                ALTER TABLE whole ENABLE ROW LEVEL SECURITY;
                CREATE POLICY odd ON whole USING (EXISTS (SELECT FROM kind WHERE kind.k = whole.k AND is_number));
                GRANT SELECT ON constant, scalar, shared, whole, pair, kind TO fence_reader$$);

SET ROLE fence_reader;
SELECT t.assert(t.same(format(query, source)) > 0, format(query, source))
FROM unnest('{constant, scalar, shared, whole, public.guarded}'::text[]) source, unnest(ARRAY[
    'SELECT count(*) FROM pair, %s WHERE snoop(s)',
    'WITH w AS (TABLE %s) SELECT count(*) FROM pair, w, w o WHERE snoop(w.s) AND snoop(o.s)',
    'SELECT count(*) FROM pair p WHERE EXISTS (SELECT FROM %s WHERE snoop(s) AND length(s) = p.k)',
    'SELECT count(*) FROM (SELECT s FROM %s UNION ALL SELECT k::text FROM pair) u WHERE snoop(s)']) query;
SELECT t.equal(t.same(query), -1::bigint, query) FROM unnest(ARRAY[
    'SELECT * FROM part', 'SELECT * FROM pair, public.closed LIMIT 0', 'SELECT * FROM pair, public.by_closed LIMIT 0',
    'WITH w AS (TABLE word) SELECT * FROM pair, w, w o WHERE false', 'SELECT * FROM pair WHERE k IN (SELECT k FROM word) LIMIT 0']) query;
RESET ROLE;

-- Privileges are those of whoever opens a cursor, and the rows those of that moment.
BEGIN;
DECLARE later CURSOR FOR SELECT count(*) FROM a.pair JOIN public.closed USING (k);
INSERT INTO public.closed VALUES (2);
SET LOCAL ROLE fence_reader;
FETCH later \gset
SELECT t.equal(:count, 2);
ROLLBACK;

DROP OWNED BY fence_reader;
DROP ROLE fence_reader;

-- Feeds see transition tables and PL/pgSQL's variables, and a cached plan notices changes to what they read.
CREATE TABLE public.seen (total bigint) USING heap;
CREATE FUNCTION note_matches() RETURNS trigger LANGUAGE plpgsql SET aisle.engine = required AS $$
DECLARE
    least_v int := (SELECT count(*) FROM public.seen);
    matches bigint;
BEGIN
    SELECT count(*) INTO matches FROM a.pair JOIN added USING (k), generate_series(0, least_v) n WHERE v >= least_v AND added.k > -least_v;
    INSERT INTO public.seen VALUES (matches);
    RETURN NULL;
END $$;
CREATE TRIGGER noted AFTER INSERT ON public.closed REFERENCING NEW TABLE added FOR EACH STATEMENT EXECUTE FUNCTION note_matches();
SELECT 'INSERT INTO public.closed VALUES (1), (2)' FROM generate_series(1, 8) \gexec
SELECT t.equal(array_agg(total), '{3, 4, 6, 4, 5, 6, 0, 0}') FROM public.seen;

CREATE TABLE public.mixed (k int) PARTITION BY LIST (k);
CREATE TABLE public.mixed_one PARTITION OF public.mixed FOR VALUES IN (1) USING heap;
INSERT INTO public.mixed VALUES (1);
PREPARE joined AS SELECT count(*) FROM a.pair JOIN public.mixed USING (k);
EXECUTE joined \gset before_
CREATE TABLE public.mixed_two PARTITION OF public.mixed FOR VALUES IN (2) USING heap;
INSERT INTO public.mixed VALUES (2);
EXECUTE joined \gset after_
SELECT t.equal(ARRAY[:before_count, :after_count], '{2, 3}');

-- A family of heap tables is left to PostgreSQL, until one of them changes its kind.
SET aisle.engine = required;
SELECT count(*) FROM public.mixed WHERE random() < 2;
ALTER TABLE public.mixed_two SET ACCESS METHOD aisle;
SELECT t.fails('SELECT count(*) FROM public.mixed WHERE random() < 2', 'engine alone');
