-- ON CONFLICT asks the nodes about many rows at once, and still gives heap's rows, counts and errors.

-- Runs in the middle of a batch, and takes a key that a later row of it brings.
CREATE FUNCTION meddles(id int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF id = 901 THEN
        INSERT INTO up VALUES (903, 3, 50) ON CONFLICT DO NOTHING;
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION try_upserts(setup text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    adding text := ' ON CONFLICT (id) DO UPDATE SET v = up.v + excluded.v';
BEGIN
    PERFORM t.twin('up', 'gone int, id int UNIQUE, zone int, v int CHECK (v < 1000 AND public.meddles(id))'),
            t.both('ALTER TABLE up DROP gone');
    EXECUTE setup;
    PERFORM t.twin('down', 'id int REFERENCES up (id)'),
            t.both('INSERT INTO up SELECT i * 2, i % 4, 1 FROM generate_series(1, 20) i'), t.both('INSERT INTO down VALUES (2)');
    PERFORM t.equal(outcome(statement, 'a'), outcome(statement, 'h'), statement), agree('up') FROM unnest(ARRAY[
        'INSERT INTO up SELECT i, i % 4, i FROM generate_series(1, 30) i' || adding,
        'INSERT INTO up VALUES (NULL, 1, 1), (NULL, 1, 2), (1, 1, 3), (41, 2, 4)' || adding,
        'INSERT INTO up SELECT i, 0, 1 FROM generate_series(25, 45) i' || adding || ' WHERE up.id % 3 = 0',
        'INSERT INTO up VALUES (1, 99, 1), (2, 99, 1), (3, 99, 1)' || adding,
        'INSERT INTO up VALUES (1, 1, 1), (50, 1, 1), (2, 1, 999)' || adding,
        'INSERT INTO up VALUES (1, 1, 1), (50, 1, 1), (1, 1, 1)' || adding,
        'INSERT INTO up VALUES (50, 1, 1), (1, 1, 1), (50, 1, 1)' || adding,
        'INSERT INTO up VALUES (50, 1, 1), (1, 1, 1), (50, 1, 1)' || adding || ' WHERE up.id < 50',
        'INSERT INTO up SELECT i, 1, 1 FROM generate_series(900, 905) i' || adding || ' WHERE up.id <> 903',
        'INSERT INTO up VALUES (1, 3, 1), (60, 3, 1), (5, 3, 1) ON CONFLICT (id) DO UPDATE SET zone = 3, id = up.id + 70',
        -- The second batch meets the first's rows: one that it wrote, and one that it only locked.
        'INSERT INTO up SELECT 100 + i % 520, 1, 1 FROM generate_series(1, 530) i' || adding || ' RETURNING id',
        'INSERT INTO up SELECT CASE WHEN i IN (1, 514, 515) THEN 4 ELSE 100 + i END, 1, i FROM generate_series(1, 520) i' ||
            adding || ' WHERE excluded.v > 1 RETURNING id',
        'INSERT INTO up SELECT i, 2, 1 FROM generate_series(1, 60) i ON CONFLICT (id) DO NOTHING RETURNING id']) AS statement;
    PERFORM drop_twins('down, up');
END $$;

SELECT try_upserts(setup) FROM unnest(ARRAY[
    'ALTER TABLE a.up SET (distribute_on = id)', 'ALTER TABLE a.up SET (distribute_on = zone)',
    'ALTER TABLE a.up SET (distribute_on = replicated)',
    $$CALL aisle.partition_by('a.up', 'node1', 'zone < 2', 'node2', 'zone IN (2, 3)')$$]) AS setup;

-- currval and lastval give the number that the same row drew.
SELECT placed('drawn', 'k int PRIMARY KEY, v bigint', 'distribute_on = k'), t.both('CREATE SEQUENCE draws'),
       t.both('INSERT INTO drawn SELECT generate_series(1, 90)');
SELECT t.both($$INSERT INTO drawn SELECT i, nextval('draws') FROM generate_series(81, 99) i
                ON CONFLICT (k) DO UPDATE SET v = -lastval()$$), agree('drawn');
SELECT t.both($$INSERT INTO drawn SELECT i, nextval('draws') FROM generate_series(71, 89) i
                ON CONFLICT (k) DO UPDATE SET v = (SELECT currval('draws') + drawn.k)$$), agree('drawn');
SELECT drop_twins('drawn'), t.both('DROP SEQUENCE draws');
