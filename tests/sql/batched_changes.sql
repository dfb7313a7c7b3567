-- The engine does large changes in batches, and leaves the tables as heap's.  What it cannot do goes row by row.

SET aisle.threads = 3;
SET search_path = a, public;

-- Runs the statement on both sides.  `way` is 'batches', 'rows', or a pattern for why an attempt was given up.
CREATE FUNCTION public.changes(way text, statement text, name text DEFAULT 'item') RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    line text;
    got bigint;
    want bigint;
    took text;
BEGIN
    PERFORM t.enter('h', 'off');
    EXECUTE statement;
    GET DIAGNOSTICS want = ROW_COUNT;
    PERFORM t.enter('a', 'on');
    FOR line IN EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, TIMING OFF) ' || statement LOOP
        got := coalesce(got, substring(line, 'Rows Changed In Batches: (\d+)')::bigint);
        took := coalesce(took, substring(line, 'Went Row By Row: (.*)'));
    END LOOP;
    took := coalesce(took, CASE WHEN got IS NULL THEN 'rows' ELSE 'batches' END);
    PERFORM t.assert(took LIKE way, format('%s for %s', took, statement));
    PERFORM t.equal(coalesce(got, want), want, statement);
    PERFORM t.same(format('SELECT count(*), sum(hashtext(r::text)) FROM %I r', name), engine => 'off');
    RETURN want;
END $$;

CREATE FUNCTION public.both_fail(statement text, state text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.enter('h', 'off');
    PERFORM t.fails(statement, state);
    PERFORM t.enter('a', 'on');
    PERFORM t.fails(statement, state);
END $$;

SELECT t.twin('item', 'gone int, id int NOT NULL, k int, price numeric(9, 2) CHECK (price < 90000), word varchar(9), pair int[]');
SELECT t.twin('news', 'id int, k int, price numeric, word text');
SELECT t.both('ALTER TABLE item DROP gone');
SELECT t.both($$INSERT INTO item SELECT i, nullif(i % 10, 9), i * 0.25, 'w' || i % 50 FROM generate_series(1, 20000) i$$);
SELECT t.both($$INSERT INTO item SELECT i, i % 10, 1, 'tail' FROM generate_series(20001, 20300) i$$);
SELECT t.both('ALTER TABLE item ADD late int DEFAULT 6');
SELECT t.both($$INSERT INTO news SELECT i, i % 4, i / 7.0, nullif('n' || i % 3, 'n0') FROM generate_series(10000, 25000, 5) i ORDER BY hashint4(i)$$);
ANALYZE a.item, a.news, h.item, h.news;

-- Without keys.
SELECT t.equal(changes('batches', 'UPDATE item SET price = price * 1.013, word = upper(word) WHERE k = 3'), 2030::bigint);
SELECT changes('batches', 'UPDATE item SET (k, late) = (news.k, DEFAULT), price = news.price FROM news WHERE news.id = item.id');
SELECT changes('batches', 'UPDATE item SET late = late + 1 FROM news WHERE news.k = item.k AND news.id < 10100');
SELECT changes('batches', 'UPDATE item SET late = (SELECT max(n.id) FROM news n WHERE n.k = item.k) WHERE id > 19900 OR k = 1');
SELECT changes('batches', 'UPDATE item SET price = s.total FROM (SELECT k, avg(price) AS total FROM item GROUP BY k) s WHERE s.k = item.k AND id > 5000');
SELECT changes('batches', 'DELETE FROM item USING news WHERE news.id = item.id + 1');
SELECT changes('batches', 'DELETE FROM item WHERE k = 2 AND NOT EXISTS (SELECT FROM news WHERE news.id = item.id)');
SELECT changes('batches', 'WITH twins AS (SELECT id, row_number() OVER (PARTITION BY word, k, id / 3000 ORDER BY id) AS n FROM item) DELETE FROM item WHERE id IN (SELECT id FROM twins WHERE n > 30)');
SELECT changes('batches', $$
    MERGE INTO item USING news ON news.id = item.id
    WHEN MATCHED AND news.k = 0 THEN DELETE
    WHEN MATCHED AND item.word = 'tail' THEN DO NOTHING
    WHEN MATCHED AND 6 / news.k = 6 THEN UPDATE SET price = news.price, late = NULL
    WHEN MATCHED THEN UPDATE SET word = news.word, late = 100 / (news.k - 1)
    WHEN NOT MATCHED AND news.k > 0 THEN INSERT (id, price, word) VALUES (news.id, news.price / news.k, news.word)$$);
SELECT changes('batches', 'MERGE INTO item USING h.news ON news.id = item.id WHEN NOT MATCHED THEN INSERT VALUES (news.id)');
SELECT changes('batches', 'MERGE INTO item USING news ON news.id = item.id AND item.k = 1 WHEN MATCHED THEN DELETE');

-- Errors are PostgreSQL's.
SELECT both_fail('UPDATE item SET id = nullif(id, 19001)', '23502');
SELECT both_fail('UPDATE item SET price = id * 5', '23514');
SELECT both_fail('UPDATE item SET price = id * 1000', '23514');
SELECT both_fail($$UPDATE item SET word = word || 'too long'$$, '22001');
SELECT both_fail('MERGE INTO item USING news ON news.k = item.k AND news.id < 10100 WHEN MATCHED THEN UPDATE SET late = 0', '21000');
SELECT both_fail('MERGE INTO item USING news ON news.id / 10 = item.id WHEN MATCHED AND news.id % 10 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET late = 0', '21000');

SELECT t.both('ALTER TABLE item ADD CONSTRAINT divides CHECK (1 / (price + 1) >= 0)');
SELECT t.equal(changes('batches', 'UPDATE item SET price = -1 WHERE id % 2 > 1'), 0::bigint);
SELECT t.both('ALTER TABLE item DROP CONSTRAINT divides');

-- What needs single rows.
SELECT changes('rows', 'UPDATE item SET pair[2] = id WHERE k = 4');
SELECT changes('rows', 'UPDATE item SET late = 1 WHERE k = 4 RETURNING id');
SELECT changes('rows', 'UPDATE item SET late = (random() * 0)::int WHERE k = 4');

-- Rows that this transaction has locked, inserted and changed, and a rollback.
BEGIN;
SELECT t.both('SELECT FROM item WHERE id % 2 = 0 AND id < 3000 FOR UPDATE');
SELECT t.both('INSERT INTO item VALUES (-1, 5)');
SELECT changes('batches', 'UPDATE item SET late = 2 WHERE k = 5');
SAVEPOINT before;
SELECT changes('batches', 'DELETE FROM item');
ROLLBACK TO before;
SELECT changes('batches', 'UPDATE item SET late = late + 1 WHERE k >= 5');
COMMIT;

-- With keys.
SELECT t.both('ALTER TABLE item ADD PRIMARY KEY (id); CREATE INDEX ON item (lower(word)) WHERE k > 2');
SELECT changes('batches', 'UPDATE item SET word = id % 77, k = k + 1 WHERE id % 3 <> 0');
SELECT changes('%another key', 'UPDATE item SET id = -id - 1 WHERE k = 6');
SELECT changes('batches', 'MERGE INTO item USING news ON news.id = item.id WHEN MATCHED THEN UPDATE SET id = news.id, k = news.k');
SELECT changes('batches', 'INSERT INTO item SELECT id + 30000, k, price FROM news');
SELECT changes('batches', 'INSERT INTO item SELECT id + 1, k FROM news ON CONFLICT DO NOTHING');
SELECT changes('batches', $$INSERT INTO item SELECT id + 2, k, price FROM news ON CONFLICT (id) DO UPDATE SET price = item.price + excluded.price, word = 'again'$$);
SELECT changes('batches', 'INSERT INTO item AS old SELECT id + 3, k FROM news ON CONFLICT ON CONSTRAINT item_pkey DO UPDATE SET k = excluded.k WHERE old.k > excluded.k');
SELECT changes('batches', 'MERGE INTO item USING news ON news.id + 4 = item.id WHEN MATCHED THEN UPDATE SET k = 7 WHEN NOT MATCHED THEN INSERT VALUES (news.id + 4, 8)');
SELECT changes('%unique', 'INSERT INTO item SELECT 100000 + id / 10 FROM news ON CONFLICT DO NOTHING');
SELECT both_fail('INSERT INTO item SELECT id FROM news', '23505');
SELECT both_fail('INSERT INTO item SELECT 200000 + id / 10 FROM news', '23505');
SELECT both_fail('INSERT INTO item SELECT 100000 + id / 10 FROM news ON CONFLICT (id) DO UPDATE SET k = 1', '21000');
SELECT both_fail('INSERT INTO item SELECT id + 1, k, 95000 FROM news ON CONFLICT DO NOTHING', '23514');
SELECT both_fail($$INSERT INTO item SELECT id + 1, k, 1, word || 'too long' FROM news ON CONFLICT DO NOTHING$$, '22001');
SELECT t.same('SELECT * FROM item WHERE id IN (3, 10001, 10002, 10003, 24999, 25004, 40000, 101000)', engine => 'on');
SELECT t.assert(t.same($$SELECT id FROM item WHERE lower(word) = '12' AND k > 2$$, engine => 'on') > 0);
CREATE EXTENSION amcheck;
SELECT bt_index_check(indexrelid, heapallindexed => true) FROM pg_index WHERE indrelid = 'a.item'::regclass;

-- A prepared statement sees a new trigger, and needs its privileges.
PREPARE bump (int) AS UPDATE item SET late = $1 WHERE k = 7;
SET plan_cache_mode = force_generic_plan;
EXECUTE bump(1);
SELECT t.equal(max(late), 1) FROM item WHERE k = 7;
CREATE FUNCTION double_late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.late = new.late * 2; RETURN new; END';
CREATE TRIGGER doubles BEFORE UPDATE ON item FOR EACH ROW EXECUTE FUNCTION double_late();
EXECUTE bump(2);
SELECT t.equal(min(late), 4) FROM item WHERE k = 7;
RESET plan_cache_mode;
BEGIN;
CREATE ROLE batch_deleter;
GRANT USAGE ON SCHEMA a, t TO batch_deleter;
GRANT SELECT, DELETE ON item TO batch_deleter;
SET LOCAL ROLE batch_deleter;
SELECT t.fails('DELETE FROM item USING news WHERE news.id = item.id', '42501');
ROLLBACK;

-- Several extents' worth, in a partition with a key; loads are sorted, and updates keep the order.
SELECT t.both('CREATE TABLE whole (id int PRIMARY KEY, k int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF whole FOR VALUES FROM (0) TO (100000)');
ALTER TABLE a.part SET (organize_on = 'k');
SELECT changes('batches', 'INSERT INTO part SELECT i, hashint4(i) FROM generate_series(1, 70000) i', 'part');
SELECT t.equal(count(*) FILTER (WHERE k < before), 1::bigint) FROM (SELECT k, lag(k) OVER () AS before FROM a.part) s;
SELECT changes('batches', 'UPDATE part SET k = k / 2', 'part');
SELECT t.assert(count(*) FILTER (WHERE k < before) <= 2) FROM (SELECT k, lag(k) OVER () AS before FROM a.part) s;
SELECT both_fail('INSERT INTO part SELECT generate_series(99000, 101000)', '23514');
SELECT t.equal(t.same('SELECT * FROM part WHERE id IN (1, 65537, 70000)', engine => 'on'), 3);

-- Through a parent: rows of two levels of partitions, in extents and in the tail.
SELECT t.both($$CREATE TABLE tree (id int, k int, v int, PRIMARY KEY (id, k)) PARTITION BY RANGE (id);
                CREATE TABLE low PARTITION OF tree FOR VALUES FROM (0) TO (5000);
                CREATE TABLE tiny PARTITION OF tree FOR VALUES FROM (5000) TO (5100);
                CREATE TABLE high PARTITION OF tree FOR VALUES FROM (5100) TO (30000) PARTITION BY LIST (k);
                CREATE TABLE zero PARTITION OF high FOR VALUES IN (0);
                CREATE TABLE rest PARTITION OF high DEFAULT;
                INSERT INTO tree SELECT i, i % 4, i FROM generate_series(1, 15000) i$$);
ANALYZE a.tree;
SELECT changes('batches', 'UPDATE tree SET v = -v WHERE id > 4000', 'tree');
SELECT changes('batches', 'MERGE INTO tree USING news ON news.id = tree.id AND news.k = tree.k WHEN MATCHED THEN UPDATE SET v = 1 WHEN NOT MATCHED THEN INSERT VALUES (news.id, news.k, 2)', 'tree');
SELECT changes('batches', 'INSERT INTO tree SELECT id + 4, k, 3 FROM news ON CONFLICT (id, k) DO UPDATE SET id = excluded.id, v = tree.v + excluded.v', 'tree');
SELECT t.equal(changes('batches', 'DELETE FROM tree WHERE id < 5050', 'tree'), 5049::bigint);
SELECT changes('%another key', 'UPDATE tree SET id = id - 5000 WHERE id < 6000', 'tree');
SELECT both_fail('INSERT INTO tree SELECT id + 9000, k FROM news ON CONFLICT DO NOTHING', '23514');
SELECT t.both('ALTER TABLE tree DROP CONSTRAINT tree_pkey; ALTER TABLE zero ADD CHECK (v < 99999)');
SELECT changes('a partition%', 'UPDATE tree SET k = 3 - k WHERE id > 6000', 'tree');
SELECT both_fail('UPDATE tree SET v = 99999', '23514');
SELECT t.same('SELECT tableoid::regclass::text, count(*) FROM tree GROUP BY 1', engine => 'off');

-- Foreign keys matter only if a key may change, or is still to be checked.
SELECT t.twin('shop', 'id int PRIMARY KEY, v int'), t.twin('sale', 'shop int REFERENCES shop ON UPDATE CASCADE DEFERRABLE, v int');
SELECT t.both('INSERT INTO shop SELECT i, i FROM generate_series(1, 300) i; INSERT INTO sale TABLE shop');
SELECT changes('batches', 'UPDATE shop SET v = 1', 'shop'), changes('batches', 'UPDATE sale SET v = 1', 'sale');
SELECT changes('%another key', 'UPDATE shop SET id = -id', 'sale');
SELECT both_fail('UPDATE sale SET shop = 1', '23503'), both_fail('DELETE FROM shop', '23503');
SELECT both_fail('SET CONSTRAINTS ALL DEFERRED; INSERT INTO sale VALUES (1); UPDATE sale SET v = 2; SET CONSTRAINTS ALL IMMEDIATE', '23503');

-- Seeded statements keep values of every storage class as they were written, also through a spill.
CREATE TYPE public.mood AS ENUM ('low', 'high');
CREATE DOMAIN public.positive AS int CHECK (VALUE > 0);
SELECT t.twin('mixed', 'id int, n numeric, f float8, c char(3), span interval, j jsonb, m mood, p positive, u uuid, long text');
SELECT t.both($$
    INSERT INTO mixed
    SELECT i, (ARRAY[1.0, 1.00, -7, 1e25, 'NaN', NULL])[1 + i % 6], (ARRAY['-0', 0, 'NaN', 2.5, NULL]::float8[])[1 + i % 5], nullif(i % 4, 3),
           (ARRAY['1 day', '24 hours']::interval[])[1 + i % 2], jsonb_build_array(i % 3), (enum_range(NULL::mood))[i % 3], 1 + i % 9,
           md5((i % 11)::text)::uuid, repeat('x', CASE WHEN i % 500 = 0 THEN 20000 ELSE i % 3 END)
    FROM generate_series(1, 2500) i$$);
CREATE FUNCTION public.assignments() RETURNS text LANGUAGE sql RETURN (
    SELECT string_agg(format('%1$s = s.%1$s', name), ', ') FROM unnest('{n, f, c, span, j, m, p, u, long}'::text[]) name
    WHERE random() < 0.4 OR name = 'p');
SELECT setseed(0.3);
SELECT set_config('aisle.spill_after', t.pick('0', '64kB'), true),
       changes('batches', format(t.pick(
           'UPDATE mixed SET %2$s FROM mixed s WHERE s.id = mixed.id + %1$s',
           'MERGE INTO mixed USING (SELECT * FROM mixed WHERE id < 2600) s ON s.id + %1$s = mixed.id
            WHEN MATCHED AND s.p = 1 THEN DELETE WHEN MATCHED AND s.f > 0 THEN UPDATE SET %2$s WHEN MATCHED AND s.m = ''low'' THEN UPDATE SET %3$s
            WHEN NOT MATCHED THEN INSERT VALUES (s.id + %1$s, s.n * 2, -s.f, s.c, s.span, s.j, s.m, s.p + 1, s.u, s.long)'),
           1 + t.below(50), assignments(), assignments()), 'mixed')
FROM generate_series(1, 12);
SELECT both_fail('UPDATE mixed SET p = p - 2', '23514');
SELECT t.equal(count(*), 0::bigint, 'findings') FROM aisle.check() WHERE severity = 'error';
