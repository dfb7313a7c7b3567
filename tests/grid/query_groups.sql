-- Aggregates, windows and limits do on the nodes what they can.  Needs four nodes.

SELECT t.placed('sale', 'k int, v int, code int UNIQUE, home int, price numeric, weight float8, wait interval, note text',
                'distribute_on = k, node_unique = home');
SELECT t.both($$INSERT INTO sale SELECT nullif(i % 500, 0), i % 7, nullif(i, i / 100 * 100), nullif(i % 500 + 9000, 9000), round(i / 8.0, i % 3),
                       i / 4.0, i * interval '1 minute', 'note ' || i % 90 FROM generate_series(1, 5000) i$$);

SELECT t.planned('SELECT v, count(*), count(k), sum(price), avg(price), avg(k), avg(weight), avg(weight::real), sum(wait), avg(wait), min(note),
                         max(weight), bit_or(k), bool_and(k > 1), sum(k) FILTER (WHERE note > ''note 5'') FROM sale GROUP BY v', 7,
                 'Placement: final.*Gather.*Placement: partial\n'),
       t.planned('SELECT k, array_agg(v ORDER BY weight), count(DISTINCT note) FROM sale GROUP BY k HAVING count(*) > 1', 500,
                 'Gather.*Placement: finished on nodes\s+Reason: its keys are node-unique, by the hash key of sale'),
       t.planned('SELECT DISTINCT k, v FROM sale', 3500, 'finished on nodes'),
       t.planned('SELECT DISTINCT v FROM sale', 7, 'partial'),
       t.planned('SELECT v, count(DISTINCT k), avg(DISTINCT k) FROM sale GROUP BY v', 7, 'distinct counts add up, by the hash key of sale'),
       t.planned('SELECT count(DISTINCT code) FROM sale', 1, 'distinct counts add up, by a unique key of sale'),
       t.planned('SELECT count(DISTINCT home) FROM sale', 1, 'distinct counts add up, by a node-unique column of sale'),
       t.planned('SELECT count(DISTINCT note), count(DISTINCT k), sum(DISTINCT v) FILTER (WHERE k > 9), sum(price) FROM sale', 1,
                 'partial, with distinct values'),
       t.planned('SELECT v, percentile_disc(0.5) WITHIN GROUP (ORDER BY k) FROM sale GROUP BY v', 7, 'percentile_disc needs all of a group''s rows'),
       t.planned('SELECT k, rank() OVER (PARTITION BY k ORDER BY v) FROM sale', 5000, 'Gather.*Window\s+Placement: finished on nodes');

SELECT t.planned(format('SELECT v, %1$s(k), %1$s(price), %1$s(v), %1$s(price) FILTER (WHERE code = 7), %1$s(nullif(price, 2) + ''NaN''),
                                round(%1$s(weight)::numeric, 6), %1$s(weight) FILTER (WHERE code = 7) FROM sale GROUP BY v', name), 7, 'partial')
FROM unnest('{variance, var_pop, var_samp, stddev, stddev_pop, stddev_samp}'::text[]) name;
SELECT t.planned(format('SELECT round(%1$s(k, weight)::numeric, 3), %1$s(k, weight) FILTER (WHERE k < 0) FROM sale', name), 1, 'partial')
FROM unnest('{corr, covar_pop, regr_count, regr_slope, regr_intercept, regr_avgx, regr_avgy, regr_syy}'::text[]) name;

-- An expression of a unique column is expected to be unique too, which is no reason to gather the table.
SELECT t.planned('SELECT left(weight::text, 1), sum(weight * 4) FROM sale GROUP BY 1', 10, 'Gather.*Placement: partial');

-- Nulls of a unique column, and those that an outer join adds, are on many nodes.
SELECT t.planned('SELECT code, count(*) FROM sale GROUP BY code', 4951, 'partial'),
       t.planned('SELECT b.k, count(*) FROM sale a LEFT JOIN sale b ON a.k = b.k AND b.k < 3 GROUP BY b.k', 3, 'partial.*co-located');

-- G5
SELECT t.placed('twenty', 'k int, v int', 'distribute_on = k');
SELECT t.both('INSERT INTO twenty SELECT i, 1 FROM generate_series(1, 20) i');
SELECT t.equal(t.same('SELECT * FROM (SELECT k, v, count(*) FROM twenty GROUP BY GROUPING SETS ((k), (v))) s'), 21),
       t.equal(t.same_order('SELECT DISTINCT ON (v) v, code FROM sale ORDER BY v, code LIMIT 3'), 3),
       t.equal(t.same_order('SELECT DISTINCT ON (k) k, code FROM sale ORDER BY k, code LIMIT 3'), 3),
       t.equal(t.same('SELECT k FROM sale ORDER BY k FETCH FIRST 3 ROWS WITH TIES'), 10);

-- Few rows move for a top-N or a limit.
SELECT t.equal(t.same_order('SELECT * FROM sale ORDER BY weight DESC LIMIT 5 OFFSET 3'), 5), t.assert(t.moved() < 40000);
SELECT t.planned('SELECT k FROM sale ORDER BY weight LIMIT 5', 5, 'Top-N.*Gather.*Top-N'),
       t.planned('SELECT 1 FROM sale LIMIT 2 OFFSET 1', 2, 'Gather.*Limit\s+Count: ''3''');
SET plan_cache_mode = force_generic_plan;
PREPARE page (bigint, bigint, bigint) AS SELECT t.equal(count(*), $3) FROM (SELECT FROM a.sale ORDER BY code LIMIT $1 OFFSET $2) s;
EXECUTE page(4, 4998, 2);
EXECUTE page(NULL, 10, 4990);
EXECUTE page(7, NULL, 7);
EXECUTE page(9223372036854775807, 1, 4999);
SELECT t.fails('EXECUTE page(-1, 0, 0)', '2201W'), t.fails('EXECUTE page(1, -5, 0)', '2201X');
