-- Calls into PostgreSQL from a query on many threads: nested queries, errors, cancels and the memory limit.

SET aisle.threads = 64;
SET client_connection_check_interval = 1;
SELECT t.twin('wide', 'id int8, k int');
SELECT t.both(format('INSERT INTO wide SELECT i * 1000003::int8, i %% 40 FROM generate_series(%s, %s) i', part * 20000, part * 20000 + 19999))
FROM generate_series(0, 5) part;

CREATE FUNCTION is_odd(n int8) RETURNS boolean STABLE LANGUAGE sql SET work_mem = '1MB' RETURN n % 2 = 1;
SELECT t.same('SELECT count(*) FROM wide WHERE is_odd(k) AND md5(id::text) < ''1''');

-- The inner query fails for one key, and the function catches that.
CREATE FUNCTION nested(key int) RETURNS numeric STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(id / (key - 3)) FROM wide WHERE k = key AND id < 9e9);
EXCEPTION WHEN division_by_zero THEN
    RETURN -1;
END $$;
SELECT t.equal(t.same('SELECT nested(k), count(*) FROM wide WHERE id % 5000 = 3 OR id % 30011 = 0 GROUP BY 1') > 1, true);

-- An error on any thread, in a kernel or in a call, ends the query, and the next one runs.
SELECT t.equal(t.same(format('SELECT sum(%s) FROM wide', failing)), -1::bigint, failing)
FROM unnest(ARRAY['1 / (id - 119000357000)', 'ln(abs(id - 70000210000))']) failing, generate_series(1, 3);
SELECT t.same('SELECT k, count(*) FROM wide GROUP BY k');

-- Rows so many that threads pause within an extent still come in the order of the extents.
SELECT t.equal(count(*) FILTER (WHERE id = n / 20 * 1000003), 120000 * 20::bigint)
FROM (SELECT p.id, count(random()) OVER (ROWS UNBOUNDED PRECEDING) - 1 AS n FROM a.wide p, a.wide q WHERE q.id < 20 * 1000003) s;

-- Each of these would run for hours.
SET aisle.engine = required;
CREATE PROCEDURE is_cancelled(query text) LANGUAGE sql AS $$SELECT t.fails(query, '57014')$$;
SET statement_timeout = 100;
CALL is_cancelled('SELECT count(*) FROM a.wide p, a.wide q, a.wide r');
CALL is_cancelled('SELECT count(*) FROM a.wide p, a.wide q, a.wide r WHERE p.k + q.k + r.k < 0');
CALL is_cancelled('SELECT max(md5(p.id || ''-'' || q.id)) FROM a.wide p, a.wide q');
CALL is_cancelled('SELECT p.id FROM a.wide p, a.wide q, a.wide r ORDER BY p.id + q.id + r.id LIMIT 1');
RESET statement_timeout;

SET aisle.threads = 4;
SET aisle.memory_limit = '16MB';
-- Rows that stream through need no more memory as they grow in number.
SELECT t.equal(count(*), 120000 * 80::bigint) FROM a.wide p, a.wide q WHERE q.id < 80 * 1000003;
RESET aisle.memory_limit;
SELECT t.equal(count(*), 120000 * 20::bigint) FROM (SELECT FROM a.wide p, a.wide q WHERE q.id < 20 * 1000003 GROUP BY p.id, q.id) g;

-- Dense keys find their groups in an array, even when there are over a million of them.
SET aisle.threads = 1;
SELECT t.same('SELECT n, count(*), sum(key * total) FROM (
    SELECT nullif(p.k * 30000 + (p.id + q.id) % 30000, 9) AS key, count(*) AS n, sum(q.k) AS total
    FROM wide p, wide q WHERE q.id < 4 * 1000003 GROUP BY 1) g GROUP BY n');
