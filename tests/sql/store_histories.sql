-- Seeded random histories of inserts, subtransactions, DDL and rollbacks leave the same rows as in heap.

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE SEQUENCE names;

CREATE FUNCTION random_statement() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    dice float := random();
    victim name := (SELECT max(attname) FROM pg_attribute
                    WHERE attrelid = 'h.r'::regclass AND attnum > 2 AND NOT attisdropped);
BEGIN
    RETURN CASE
        WHEN dice < 0.70 THEN format('INSERT INTO r (id, note) SELECT i, %s FROM generate_series(1, %s) i',
                                     pick('NULL', 'i % 3', 'md5(i::text)', 'repeat(''x'', 9000 / i)', 'repeat(''y'', 400)'),
                                     pick('0', '1', '1', '2', '300', '1023', '1024', '1025'))
        WHEN dice < 0.78 THEN 'INSERT INTO r SELECT * FROM r WHERE id % 11 = 1'
        WHEN dice < 0.86 THEN format('ALTER TABLE r ADD c%s %s', nextval('public.names'),
                                     pick('int', 'int8 DEFAULT -1', 'text DEFAULT ''old''', 'numeric DEFAULT 0.50',
                                          'float8 DEFAULT ''NaN''', 'interval DEFAULT ''1 day'''))
        WHEN dice < 0.90 AND victim IS NOT NULL THEN format('ALTER TABLE r DROP %I', victim)
        WHEN dice < 0.93 AND victim IS NOT NULL THEN format('ALTER TABLE r ALTER %I DROP DEFAULT', victim)
        WHEN dice < 0.96 THEN format('ALTER TABLE r ALTER id TYPE %s', pick('int4', 'int8', 'numeric'))
        ELSE 'TRUNCATE r'
    END;
END $$;

CREATE FUNCTION check_twins() RETURNS void LANGUAGE sql AS $$
    SELECT t.same('SELECT count(*), sum(hashtext(r::text)) FROM r', engine => 'off'),
           t.same('SELECT * FROM r WHERE id = 1')
$$;

CREATE FUNCTION play(depth int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    FOR step IN 1..3 LOOP
        IF depth < 2 AND random() < 0.3 THEN
            BEGIN
                PERFORM play(depth + 1);
                IF random() < 0.5 THEN
                    RAISE division_by_zero;
                END IF;
            EXCEPTION WHEN division_by_zero THEN
            END;
        ELSE
            PERFORM t.both(random_statement());
        END IF;
    END LOOP;
    PERFORM check_twins();
END $$;

CREATE PROCEDURE history(seed float) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed);
    FOR round IN 1..6 LOOP
        PERFORM play(0);
        IF random() < 0.25 THEN
            ROLLBACK;
        ELSE
            COMMIT;
        END IF;
    END LOOP;
END $$;

SELECT t.twin('r', 'id int, note text');
SELECT unnest(ARRAY[format('CALL history(%s)', seed / 100.0), (ARRAY['VACUUM', 'VACUUM FREEZE', 'VACUUM FULL', 'ANALYZE'])[1 + seed % 4] || ' a.r',
                    'SELECT check_twins()'])
FROM generate_series(1, 12) seed \gexec
