-- Sorts of more rows than one thread finishes alone, by keys that take several words.

SELECT t.twin('s', 'id int, word text COLLATE "C", real8 float8, wide numeric(30, 0), list int[]');
SELECT t.both($$INSERT INTO s SELECT i, CASE WHEN i % 50 > 0 THEN repeat('x', 7 * (i % 20 / 18) + 7) || left(md5((i / 2)::text), i % 23) END,
    CASE WHEN i % 9 = 0 THEN hashint4(i) * 1e200::float8 ELSE 1 + hashint4(i / 3) / 1e18::float8 END,
    nullif(hashint4(i) % 2, 1) * 1e25 + hashint4(i / 2), CASE WHEN i % 99 > 0 THEN ARRAY[hashint4(i - i % 7 / 6)] END
    FROM generate_series(1, 90000) i$$);

SET aisle.threads = 3;
SELECT t.equal(t.same(format($$SELECT sum(hashint8(id * n)), sum(hashint8(id * r))
                               FROM (SELECT id, row_number() OVER (ORDER BY %1$s, id DESC) n, rank() OVER (ORDER BY %1$s) r FROM s) s$$, keys)), 1)
FROM unnest(ARRAY['word DESC', 'real8', 'wide NULLS FIRST, word', 'list DESC NULLS LAST', 'id % 5, list']) keys;
