-- Seeded random writes, subtransactions and DDL leave the same rows as in heap, under each placement.

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION number(below int) RETURNS int LANGUAGE sql RETURN floor(random() * below);
CREATE SEQUENCE names;

CREATE FUNCTION some_rows() RETURNS text LANGUAGE sql
RETURN pick(format('id = %s', number(60)), format('id %% 97 = %s', number(97)), format('id IN (%s, %s, NULL)', number(60), number(60)),
            format('zone = %s AND id < 40', number(6)), format('code = ''c%s''', number(60)), 'v IS NULL AND own(id) < 30');

-- No statement's outcome depends on the order of the rows.
CREATE FUNCTION random_statement() RETURNS text LANGUAGE sql AS $$
    SELECT pick(
        format('INSERT INTO r VALUES (%s, %s, ''c%s'', 1)', number(60), number(6), number(60)),
        format('INSERT INTO r SELECT i, i %% 6, ''c'' || i FROM generate_series(%s, %s) i', first, first + pick('0', '5', '20')::int),
        format('INSERT INTO r SELECT i, i %% 6, NULL, i / 3.0 FROM generate_series(%s, %s) i', 100 + bulk, 100 + bulk + pick('9', '9', '3100')::int),
        format('INSERT INTO r VALUES (%s, %s, NULL, 2) ON CONFLICT (id) DO UPDATE SET zone = excluded.zone, v = r.v + 1', number(60), number(6)),
        format('INSERT INTO r SELECT i, 0, ''c'' || i FROM generate_series(%s, %s) i ON CONFLICT DO NOTHING', first, first + 6),
        format('UPDATE r SET v = %s WHERE %s', pick('v + 1', 'NULL', 'id * 1.50', '10 / zone'), some_rows()),
        format('UPDATE r SET zone = (zone + %s) %% 6 WHERE %s', number(6), some_rows()),
        format('UPDATE r SET id = %s, code = ''c%s'' WHERE id = %s', number(60), number(60), number(60)),
        format('DELETE FROM r WHERE %s', pick(some_rows(), 'id > 200')),
        format('MERGE INTO r USING generate_series(%s, %s) i ON id = i WHEN MATCHED AND zone = 1 THEN DELETE
                WHEN MATCHED THEN UPDATE SET zone = 1 WHEN NOT MATCHED THEN INSERT VALUES (i, 4)', first, first + 5),
        format('UPDATE r SET v = o.zone + %s FROM r o WHERE o.id = r.id + %s', pick('0', '0.5'), number(2)),
        format('DELETE FROM c USING r WHERE id = parent AND zone = %s', number(6)),
        format('INSERT INTO r SELECT i, i %% 6 FROM generate_series(%s, %s) i ON CONFLICT (id) DO UPDATE SET v = r.zone + 4', 100 + bulk, 200 + bulk),
        format('INSERT INTO c SELECT id, zone FROM r WHERE id < 60 AND id %% 3 = %s', number(3)),
        format('UPDATE c SET parent = %s WHERE n = %s', pick(number(60)::text, 'NULL'), number(6)),
        pick(format('ALTER TABLE r ADD x%s text DEFAULT ''old''', nextval('public.names')), 'ALTER TABLE r ALTER v TYPE numeric(12, 3) USING v + 0',
             'TRUNCATE c', 'DELETE FROM c WHERE n = 2'))
    FROM (SELECT number(60), number(9000)) AS dice (first, bulk)
$$;

-- Which of several rows an error is about does depend on it.
CREATE FUNCTION play(depth int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR step IN 1..5 LOOP
        IF depth < 2 AND random() < 0.15 THEN
            BEGIN
                PERFORM play(depth + 1);
                PERFORM 1 / number(2);
            EXCEPTION WHEN division_by_zero THEN
            END;
        ELSE
            statement := random_statement();
            PERFORM t.equal(left(outcome(statement, 'a'), 5), left(want, 5), statement), t.assert(want !~ '^42... ', want)
            FROM outcome(statement, 'h') AS want;
        END IF;
    END LOOP;
END $$;

CREATE PROCEDURE history(seed int, options text, rounds int) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed / 1000.0), placed('r', 'id int PRIMARY KEY, zone int, code text UNIQUE, v numeric CHECK (v <> 3)', options);
    IF options LIKE 'organize_on%' THEN
        EXECUTE (SELECT format('CALL aisle.partition_by(''a.r'', %s)', string_agg(format('%L, ''zone %% %s = %s''', node, nodes, place - 1), ', '))
                 FROM (SELECT node, count(*) OVER (), row_number() OVER (ORDER BY node) FROM aisle.nodes) AS places (node, nodes, place));
    END IF;
    PERFORM placed('c', 'parent int REFERENCES r ON DELETE CASCADE ON UPDATE CASCADE, n int',
                   CASE WHEN options LIKE '%replicated%' THEN 'distribute_on = n' ELSE 'follows = r' END);
    COMMIT;
    FOR round IN 1..rounds LOOP
        PERFORM play(0), agree('r', 'c');
        IF random() < 0.2 THEN
            ROLLBACK;
        ELSE
            COMMIT;
        END IF;
    END LOOP;
    PERFORM agree('r', 'c'), drop_twins('r, c');
END $$;

SELECT format('CALL history(%s, %L, %s)', :seed + n, options, :rounds)
FROM unnest(ARRAY[$$distribute_on = 'id'$$, $$distribute_on = 'zone, code'$$, $$distribute_on = 'random'$$,
                  $$distribute_on = 'replicated'$$, $$organize_on = 'id'$$]) WITH ORDINALITY AS placements (options, n) \gexec
