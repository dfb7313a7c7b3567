-- Each kind of work that threads share, once and on few rows, so that it is quick under the thread sanitizer too.
SET aisle.threads = 4;
SELECT t.twin('r', 'id int, k int, n numeric(9, 2), word text COLLATE "en-x-icu"');
\set rows_file :scratch '/threads.txt'
COPY (SELECT i, i % 977, i / 7.0, md5((i % 5000)::text) FROM generate_series(1, 30000) i) TO :'rows_file';
SELECT t.both(format('COPY r FROM %L', :'rows_file'));
SELECT t.both('INSERT INTO r SELECT -id, k, n, word FROM r WHERE id BETWEEN 1 AND 2000') FROM generate_series(1, 4);

CREATE FUNCTION check_queries() RETURNS void LANGUAGE sql AS $$
    SELECT t.equal(t.same(format('SELECT count(*), sum(x) FROM (%s) AS found (x)', query)), 1) FROM unnest(ARRAY[
        'SELECT sum(n) FROM r GROUP BY id', 'SELECT count(DISTINCT k) FROM r GROUP BY word',
        'SELECT r.n FROM r JOIN r AS other ON other.id = r.id + 1', 'SELECT id FROM r ORDER BY word, id LIMIT 10000',
        'SELECT k * rank() OVER (PARTITION BY k ORDER BY n) FROM r', 'SELECT cardinality(array_agg(id)) FROM r GROUP BY k']) query
$$;
SELECT check_queries();
SET aisle.spill_after = '256kB';
SELECT check_queries();
RESET aisle.spill_after;

SELECT t.index('sums', 'SELECT k, sum(n) FROM r GROUP BY k'), t.both('UPDATE r SET n = n + 1 WHERE id % 5 = 0'),
       t.through_fold('sums', 'SELECT k, sum(n) FROM r GROUP BY k');
ALTER TABLE a.r SET (organize_on = 'k, word');
CALL aisle.groom('a.r');
SELECT t.equal(t.same('SELECT count(*), sum(id * n), sum(hashtext(word)) FROM r'), 1), t.indexes_are_sound();
