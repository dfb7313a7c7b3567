-- Checks that only bound a column are proved for many rows at once, and still refuse the one row that breaks them.
CREATE TABLE bounded (
    n int2 CHECK (n BETWEEN -128 AND 127), word bpchar CHECK (length(word) <= 3),
    day date CHECK (day IS NOT NULL AND day > '2029-12-31' AND day < '2031-01-01')
) USING aisle;

CREATE FUNCTION pg_temp.load(file text, odd_row text, columns text DEFAULT 'n, word, day') RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format($copy$COPY (SELECT %s FROM (SELECT '127', 'abc', '2030-01-01' FROM generate_series(1, 3000) UNION ALL VALUES (%s)
                         UNION ALL SELECT '-128', NULL, '2030-12-31' FROM generate_series(1, 3000)) AS rows (n, word, day)) TO %L$copy$,
                   columns, odd_row, file);
    EXECUTE format('COPY bounded (%s) FROM %L', columns, file);
END $$;

SELECT pg_temp.load(:'scratch' || '/limits', $$' 1', 'åäö  ', 'Jan 2, 2030'$$);
SELECT t.equal(fast_rows, 6001::bigint) FROM aisle.last_copy;
SELECT t.fails(format('SELECT pg_temp.load(%L, %L)', :'scratch' || '/limits', odd_row), '23514')
FROM unnest(ARRAY[$$'128', 'a', '2030-01-01'$$, $$'-129', 'a', '2030-01-01'$$, $$' +128', 'a', '2030-01-01'$$,
                  $$'1', 'abcd', '2030-01-01'$$, $$'1', 'a', '2029-12-31'$$, $$'1', 'a', '2031-01-01'$$,
                  $$'1', 'a', 'infinity'$$, $$'1', 'a', NULL$$]) AS odd_row;
SELECT t.fails(format('SELECT pg_temp.load(%L, %L, %L)', :'scratch' || '/limits', $$'1', 'a', NULL$$, 'n, word'), '23514');
SELECT t.equal(count(*), 6001::bigint) FROM bounded;
