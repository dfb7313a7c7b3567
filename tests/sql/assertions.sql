-- The assertions themselves must be able to fail.  Views stand in for tables, to make the sides differ.

SELECT t.fails($$SELECT t.assert(NULL, 'unknown')$$, 'unknown: got NULL');
SELECT t.fails($$SELECT t.equal(1, 2::bigint)$$, $$got '1', want '2'$$);
SELECT t.fails($$SELECT t.equal(NULL, 0)$$, 'got NULL');
SELECT t.fails($$SELECT t.fails('SELECT 1', '22012')$$, 'it succeeded');
SELECT t.fails($$SELECT t.fails('SELECT 1 / 0', '22003')$$, 'it raised 22012');
SELECT t.fails($$SELECT t.fails('SELECT 1 / 0', 'overflow')$$, 'it raised 22012');
SELECT t.fails('SELECT 1 / 0', 'div%zero');

CREATE VIEW h.v (x, n) AS VALUES (1, 1.0), (1, 2.0), (2, 3.0), (NULL, 0);
CREATE VIEW a.v (x, n) AS VALUES (2, 3.00), (1, 2.0), (2, 1.0), (NULL, 0);

SELECT t.equal(t.same('SELECT DISTINCT x FROM v'), 3);
SELECT t.equal(t.same_order('SELECT DISTINCT x FROM v ORDER BY x'), 3);
SELECT t.equal(t.same('SELECT x FROM v WHERE false'), 0);
SELECT t.equal(t.same('SELECT n::int FROM v'), 4);
SELECT t.fails($$SELECT t.same_order('SELECT n::int FROM v')$$, 'twins differ');
SELECT t.fails($$SELECT t.same('SELECT x FROM v')$$, 'twins differ');
SELECT t.fails($$SELECT t.same('SELECT n FROM v')$$, 'twins differ');

SELECT t.equal(t.same('SELECT 1 / n FROM v'), -1);
SELECT t.fails($$SELECT t.same('SELECT 1 / (sum(x) - 4) FROM v')$$, 'heap gave error 22012.*aisle gave 1 rows');
SELECT t.fails($$SELECT t.same('SELECT 1 / (sum(x) - 5) FROM v')$$, 'heap gave 1 rows, aisle gave error 22012');
SELECT t.fails($$SELECT t.same('SELECT misspelt FROM v')$$, 'the query is invalid');
SELECT t.fails($$SELECT t.both('SELECT FROM v WHERE x = 1')$$, 'rows processed');

-- The caller's settings are back afterwards, inside a transaction too.
BEGIN;
SET LOCAL search_path = t;
SELECT t.same('SELECT 1'), t.both('SELECT 1');
SELECT t.equal(current_setting('search_path'), 't');
COMMIT;
