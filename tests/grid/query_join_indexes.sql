-- Replicas, and join indexes over placed tables or with a placement of their own.  Needs four nodes.

CALL aisle.create_group('duo', ARRAY['node3', 'node4']);
SELECT t.placed('fact', 'id int, dim int, amount numeric(8, 2)', 'distribute_on = id'),
       t.placed('minor', 'id int, dim int', 'distribute_on = id, node_group = duo'),
       t.placed('dim', 'id int PRIMARY KEY, name text, region int', 'distribute_on = id'),
       t.twin('local', 'id int, name text');
SELECT t.both($$INSERT INTO fact SELECT i, i % 5000, i % 97 FROM generate_series(1, 60000) i;
                INSERT INTO minor SELECT id, dim FROM fact WHERE id <= 30000;
                INSERT INTO dim SELECT i, md5(i::text), i % 5 FROM generate_series(1, 5000) i;
                INSERT INTO local SELECT id, name FROM dim$$);

\set star 'SELECT region, sum(amount), max(name) FROM fact JOIN dim ON dim.id = dim GROUP BY region'
SELECT t.through('', :'star'), t.assert(t.moved() > 500000);
CALL aisle.replicate('a.dim');
SELECT t.equal(t.through('dim_replica', :'star'), 5), t.assert(t.moved() < 40000);
SELECT t.assert(t.plan(:'star') ~ 'co-located\s+Reason: dim_replica is replicated' AND t.plan(:'star') !~ 'Broadcast');
SET aisle.use_join_indexes = off;
SELECT t.through('', :'star');
RESET aisle.use_join_indexes;

-- It is exact before a fold and after, whichever way the table is written.
SELECT format('SELECT t.both(%L)', change), format('SELECT t.through_fold(''dim_replica'', %L)', :'star') FROM unnest(ARRAY[
    $$INSERT INTO dim VALUES (0, 'zero', 9)$$, $$UPDATE dim SET region = 7 WHERE id = 40$$, $$UPDATE dim SET id = id + 9000 WHERE id < 9$$,
    $$DELETE FROM dim WHERE id BETWEEN 100 AND 120$$, $$DELETE FROM dim WHERE id = 77 RETURNING id$$,
    $$INSERT INTO dim VALUES (41, 'zz', 8) ON CONFLICT (id) DO UPDATE SET name = 'zzz'$$]) change \gexec
BEGIN;
SELECT t.both('DELETE FROM dim WHERE id = 500'), t.through_fold('dim_replica', :'star');
SAVEPOINT undone;
SELECT t.both('DELETE FROM dim WHERE id = 501'), t.through('dim_replica', :'star');
ROLLBACK TO undone;
SELECT t.both('DELETE FROM dim WHERE id = 502'), t.through('dim_replica', :'star');
COMMIT;
CALL aisle.groom('a.dim');
VACUUM FREEZE a.dim;
SELECT t.through_fold('dim_replica', :'star');

-- One table in two groups, part of a table, a table on the controller, and an index of the replica's own.
CALL aisle.replicate('a.local', 'duo');
CALL aisle.replicate('a.local', columns => ARRAY['id'], only_where => $$id <= 1000 AND name <> '\'$$, replica_name => 'low');
CREATE INDEX ON a.local_replica_duo (id);
SELECT t.both($$UPDATE local SET name = 'zz', id = id + 1 WHERE id IN (7, 1000)$$);
SELECT t.same('SELECT max(name), count(*) FROM minor JOIN local ON local.id = dim');
CALL aisle.fold();
SELECT t.through('local_replica_duo', 'SELECT max(name), count(*) FROM minor JOIN local ON local.id = dim'),
       t.through('', 'SELECT max(name), count(*) FROM fact JOIN local ON local.id = dim'),
       t.through('low', $$SELECT count(*) FROM fact JOIN local ON local.id = dim WHERE local.id < 900 AND name <> '\'$$),
       t.through('', 'SELECT max(name) FROM local');
SELECT t.fails($$CALL aisle.replicate('a.local', only_where => 'true; DROP TABLE a.fact')$$, '42601'),
       t.fails($$CALL aisle.replicate('a.local', 'nowhere')$$, 'nowhere');

SELECT t.index('names', 'SELECT name, count(*) FROM local GROUP BY name', ', distribute_on = name');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT t.passed_over('on nodes', $$SELECT count(*) FROM local WHERE name = 'zz'$$);
COMMIT;

-- An aggregate over placed tables is kept on the controller, and answers with no node.
SELECT t.index('by_region', 'SELECT region, sum(amount) AS total, max(amount) AS most FROM fact JOIN dim ON dim.id = dim GROUP BY region');
\set totals 'SELECT region, sum(amount), count(*) FROM fact JOIN dim ON dim.id = dim GROUP BY region'
SELECT t.through('by_region', :'totals');
SELECT t.equal(nodes_used, 0) FROM aisle.last_query;
SELECT t.both('INSERT INTO fact SELECT id, dim, 500 FROM fact WHERE id < 50'), t.through_fold('by_region', :'totals');
SELECT t.both('DELETE FROM fact WHERE amount = 500 AND id > 10'), t.through_fold('by_region', :'totals');

-- With a hash key of its own, a lookup by that key touches one node.
SELECT t.index('by_dim', 'SELECT dim, id, amount FROM fact', ', distribute_on = dim'),
       t.index('dim_totals', 'SELECT dim, sum(id) AS total FROM minor GROUP BY dim', ', distribute_on = dim');
SELECT t.equal(t.through('by_dim', 'SELECT id, amount FROM fact WHERE dim = 60'), 12);
SELECT t.equal(nodes_used, 1) FROM aisle.last_query;
SELECT t.through('', 'SELECT dim, amount FROM fact WHERE id = 60'), t.through('dim_totals', 'SELECT avg(id) FROM minor WHERE dim = 60');
SELECT t.equal(nodes_used, 1) FROM aisle.last_query;
SELECT t.both('UPDATE fact SET dim = 60 WHERE id = 61; DELETE FROM fact WHERE id = 5060; DELETE FROM minor WHERE id = 60');
SELECT t.equal(t.same('SELECT id, amount FROM fact WHERE dim = 60'), 12), t.same('SELECT avg(id) FROM minor WHERE dim = 60'), t.indexes_are_sound();
CALL aisle.fold();
SELECT t.equal(t.through('by_dim', 'SELECT id, amount FROM fact WHERE dim = 60'), 12);
SELECT t.equal(nodes_used, 1) FROM aisle.last_query;
SELECT t.through('dim_totals', 'SELECT avg(id) FROM minor WHERE dim = 60');

SELECT t.both('TRUNCATE dim'), t.both($$INSERT INTO dim SELECT i, 'again', 1 FROM generate_series(1, 3000) i$$);
SELECT t.equal(t.same(:'star'), 1), t.equal(t.same(:'totals'), 1);
CALL aisle.fold();
SELECT t.through('dim_replica', :'star'), t.through('by_region', :'totals'), t.indexes_are_sound();
SELECT t.equal(count(*), 0, 'notices left') FROM aisle.join_index_notices;

-- Digits of up to 128 bits pass exchanges, an index and a groom.
SELECT t.placed('wide', 'id int, k numeric(38, 10), x numeric(38, 10)', 'distribute_on = id, organize_on = x'),
       t.both('INSERT INTO wide SELECT i, nullif(i % 700, 5) * 1e20 - 3e22, hashint4(i) * 4e18 + 1e-10 FROM generate_series(1, 6000) i');
SELECT t.equal(t.same('SELECT p.id, p.x, q.x FROM wide p JOIN wide q ON p.k = q.k AND q.id <= 700'), 5991);
SELECT t.index('wide_sums', 'SELECT k, sum(x) FROM wide GROUP BY k'), t.both('DELETE FROM wide WHERE id % 97 = 0');
CALL aisle.groom('a.wide');
SELECT t.equal(t.through_fold('wide_sums', 'SELECT k, sum(x) FROM wide GROUP BY k'), 700), t.indexes_are_sound();
