-- A query contacts only the nodes that may have its rows.  Needs four nodes.

SELECT t.placed('big', 'k bigint, v int', 'distribute_on = k'),
       t.placed('pair', 'x int, y text, v int', $$distribute_on = 'x, y'$$);
SELECT t.both('INSERT INTO big SELECT nullif(i, 0), i FROM generate_series(0, 2000) i'),
       t.both($$INSERT INTO pair SELECT i % 20, 'y' || i % 7, i FROM generate_series(1, 140) i$$);

-- G1: the constant's type is not the column's.
SELECT t.pruned('SELECT * FROM big WHERE k = ' || value, 1, 1)
FROM unnest(ARRAY['12', '12.0', '12::int2', '12::int8', '(SELECT 6 + 6)']) value;
SELECT t.equal(t.same('SELECT * FROM big WHERE k = 12.5'), 0), t.equal(t.same('SELECT * FROM big WHERE k = 12::float8'), 1);
SELECT t.pruned('SELECT * FROM big WHERE k IS NULL', 1, 1),
       t.pruned('SELECT * FROM big WHERE k = 5 OR (k = 5 AND v > 9)', 1, 1),
       t.pruned('SELECT * FROM big WHERE k = 5 OR v = 9', 2, 4),
       t.pruned('SELECT * FROM big WHERE k <> ALL (ARRAY[1, 2])', 1998, 4),
       t.pruned('SELECT * FROM big WHERE k = ANY (ARRAY[7, 7])', 1, 1),
       t.pruned($$SELECT * FROM big WHERE k = ANY ('{}')$$, 0, 0),
       t.pruned('SELECT count(*), sum(v) FROM big WHERE k = 3 AND false', 1, 0),
       t.pruned($$SELECT * FROM pair WHERE x = 3 AND y = 'y3'$$, 1, 1),
       t.pruned($$SELECT * FROM pair WHERE x = 3 AND (y = 'y3' OR y = 'y3' AND v = 1)$$, 1, 1),
       t.pruned('SELECT * FROM pair WHERE x = 3', 7, 4),
       t.pruned('SELECT * FROM big a JOIN big b USING (k) WHERE b.k = 77', 1, 1);

-- Parameters and stable functions prune at each execution.
SET plan_cache_mode = force_generic_plan;
PREPARE lookup (int) AS SELECT t.equal(sum(v), $1) FROM a.big WHERE k = $1;
SELECT format('EXECUTE lookup(%s)', k), 'SELECT t.equal(nodes_used, 1) FROM aisle.last_query' FROM generate_series(1, 12) k \gexec
EXECUTE lookup(NULL);
SELECT t.equal(nodes_used, 0) FROM aisle.last_query;
RESET plan_cache_mode;
SET app.key = 1500;
SELECT t.pruned($$SELECT * FROM big WHERE k = current_setting('app.key')::int$$, 1, 1);

-- G2: criteria, with a gap between them.
SELECT t.twin('gap', 'k int');
CALL aisle.partition_by('a.gap', 'node1', 'k BETWEEN 1 AND 10', 'node2', 'k BETWEEN 21 AND 30');
SELECT t.both('INSERT INTO gap SELECT i FROM generate_series(1, 30) i WHERE i NOT BETWEEN 11 AND 20');
SELECT t.pruned('SELECT * FROM gap WHERE k BETWEEN 15 AND 22', 2, 1),
       t.pruned('SELECT * FROM gap WHERE NOT (k = 3)', 19, 2),
       t.pruned('SELECT * FROM gap WHERE k = 3 OR k = 23', 2, 2),
       t.pruned('SELECT * FROM gap WHERE k IN (3, 15)', 1, 1),
       t.pruned('SELECT * FROM gap WHERE k IS NULL', 0, 0),
       t.pruned('SELECT count(*), max(k) FROM gap WHERE k = 15', 1, 0),
       t.pruned('SELECT k, count(*) FROM gap WHERE k = 15 GROUP BY ROLLUP (k)', 1, 0),
       t.pruned('SELECT * FROM gap a LEFT JOIN gap b ON a.k = b.k AND b.k > 20', 20, 2),
       t.pruned('SELECT * FROM (SELECT * FROM gap WHERE k < 3) a FULL JOIN (SELECT * FROM gap WHERE k > 28) b USING (k)', 4, 2);

SELECT t.planned('SELECT * FROM gap WHERE k > 20', 10, 'Gather\s+Nodes: node2\s+Nodes Pruned: 1');
SELECT t.assert(t.plan('SELECT * FROM gap WHERE k > 20', 'ANALYZE') ~ 'Node node2: rows=10 time=[0-9.]+ ms\s+Bytes Moved: [1-9]');
SELECT t.equal(jsonb_path_query_array(t.plan('SELECT * FROM gap', 'ANALYZE, FORMAT JSON')::jsonb, 'strict $.**."Node Runs"[*]."Rows"'), '[10, 10]');

-- A cached plan follows a table to another placement, and forgets a proof that no longer holds.
SELECT t.placed('moving', 'k int, v int NOT NULL', 'distribute_on = k, node_unique = v');
PREPARE groups (int) AS SELECT t.equal(count(*), $1) FROM (SELECT v FROM a.moving GROUP BY v) s;
SET plan_cache_mode = force_generic_plan;
EXECUTE groups(0);
ALTER TABLE a.moving RESET (node_unique);
INSERT INTO a.moving SELECT i, 1 FROM generate_series(1, 20) i;
EXECUTE groups(1);
TRUNCATE a.moving;
EXECUTE groups(0);
ALTER TABLE a.moving RESET (distribute_on);
EXECUTE groups(0);
INSERT INTO a.moving VALUES (1, 1);
EXECUTE groups(1);
