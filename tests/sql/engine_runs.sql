-- Groups whose rows come in runs, long and short by turns, as they do in an organized table.
SELECT setseed(0.19);
SELECT t.twin('r', 'k int, name text, small int, large int8, price numeric(9, 2), score float8');
INSERT INTO h.r
SELECT nullif(k % 700, 3), nullif('run ' || k / 4, 'run 5'), CASE WHEN k % 5 > 0 AND random() > 0.2 THEN i END,
       (random() * 9e18)::int8, random() * 1000, i % 64
FROM generate_series(1, 1500) AS k, generate_series(1, CASE WHEN k / 300 % 2 = 0 THEN k % 211 ELSE k % 7 END) AS i;
INSERT INTO a.r TABLE h.r;

SELECT t.assert(t.same(format('SELECT %s, count(*), count(small), sum(small), min(small), max(price), sum(large), avg(price),
                                      sum(score), min(name), count(DISTINCT small), sum(small) FILTER (WHERE price > 500)
                               FROM r WHERE %s GROUP BY %1$s', keys, condition)) > 200)
FROM unnest('{k, name, "k, name"}'::text[]) AS keys, unnest('{true, price < 300}'::text[]) AS condition;
SELECT t.assert(t.same('SELECT DISTINCT k, name FROM r') > 1000);
