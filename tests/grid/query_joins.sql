-- Where joins run, and why.  Needs four nodes.

CALL aisle.create_group('pair', ARRAY['node1', 'node2']);
SELECT t.placed('orders', 'id int PRIMARY KEY, customer int, note text', 'distribute_on = id'),
       t.placed('item', 'order_id bigint, part int, amount numeric(8, 2)', 'distribute_on = order_id'),
       t.placed('loose', 'order_id int, part int', 'distribute_on = random'),
       t.placed('elsewhere', 'id int', 'distribute_on = id, node_group = pair'),
       t.placed('part', 'id int, name text', 'distribute_on = id'),
       t.placed('copied', 'id int, name text', 'distribute_on = replicated'),
       t.twin('local', 'id int, name text');
SELECT t.both($$INSERT INTO orders SELECT i, i % 100, 'order ' || i FROM generate_series(1, 3000) i;
                INSERT INTO item SELECT nullif(i / 3, 5), i % 50, i / 4.0 FROM generate_series(1, 9100) i;
                INSERT INTO loose SELECT nullif(i, 9), i % 50 FROM generate_series(1, 4000) i;
                INSERT INTO elsewhere SELECT i FROM generate_series(1, 3000) i;
                INSERT INTO part SELECT i, 'part ' || i % 5 FROM generate_series(1, 60) i;
                INSERT INTO copied TABLE part;
                INSERT INTO local TABLE part$$);

SELECT t.planned('SELECT count(*), sum(amount) FROM item JOIN orders ON id = order_id', 1,
                 'Placement: co-located\s+Reason: both inputs are placed by the hash key of item');
SELECT t.planned(format('SELECT count(*), count(id), count(part) FROM item %s JOIN orders ON id = order_id', kind), 1, 'co-located')
FROM unnest('{LEFT, RIGHT, FULL}'::text[]) kind;
SELECT t.planned('SELECT name, sum(amount) FROM item JOIN part ON id = part GROUP BY name', 5,
                 'Placement: broadcast\s+Reason: item is hashed on \(order_id\).*Broadcast\s+Nodes: node1, node2, node3, node4'),
       t.planned('SELECT name, sum(amount) FROM item JOIN local ON id = part GROUP BY name', 5,
                 'Placement: broadcast\s+Reason: local is on the controller'),
       t.planned('SELECT name, sum(amount) FROM item JOIN copied ON id = part GROUP BY name', 5,
                 'Placement: co-located\s+Reason: copied is replicated'),
       t.planned('SELECT count(*), max(note) FROM loose FULL JOIN orders ON id = order_id', 1,
                 'Placement: repartitioned\s+Reason: loose is spread at random.*Hash Key: loose.order_id'),
       t.planned('SELECT count(*), max(note) FROM orders JOIN elsewhere USING (id)', 1, 'are in different groups'),
       t.planned('SELECT count(*) FROM loose a FULL JOIN item b USING (part)', 1, 'Reason: .*(random|hashed)'),
       t.planned('SELECT count(*), max(note) FROM orders WHERE NOT EXISTS (SELECT FROM loose WHERE order_id = id)', 1, 'Anti Join'),
       t.planned('SELECT count(*), sum(amount) FROM item JOIN elsewhere ON id::float8 = order_id', 1, 'Reason: ');

-- Rows that are too many for one message, or for memory.
SELECT t.placed('wide', 'id int, other int, filler text', 'distribute_on = id');
SELECT t.both('INSERT INTO wide SELECT i, 3000 - i, (SELECT string_agg(md5(i || ''.'' || n), '''') FROM generate_series(1, 8) n)
               || repeat(md5(i::text), 300) FROM generate_series(1, 3000) i');
SET aisle.spill_after = '100kB';
SELECT t.planned('SELECT count(*), count(*) FILTER (WHERE a.filler < b.filler) FROM wide a FULL JOIN wide b ON a.id = b.other', 1, 'repartitioned');

-- A query that fails while it sends them leaves none for the next, also in a transaction on the nodes.
\set wide_join 'SELECT count(*), max(a.filler || b.filler) FROM wide a FULL JOIN wide b ON a.id = b.other WHERE a.id < 400 OR b.id < 400'
CREATE FUNCTION fails_midway(query text) RETURNS bigint LANGUAGE sql SET search_path = a, public AS $$
    SET LOCAL aisle.fault = 'parcels_sent full 2';
    SELECT t.fails(query, '53100');
    SET LOCAL aisle.fault = '';
    SELECT t.same(query)
$$;
BEGIN;
SELECT fails_midway(:'wide_join'), t.both('DELETE FROM wide WHERE id % 9 = 0'), fails_midway(:'wide_join');
COMMIT;
RESET aisle.spill_after;

-- G3: a replica's rows come once, whatever the other side has.
SELECT t.placed('nine', 'k int', 'distribute_on = replicated'), t.placed('nothing', 'k int', 'distribute_on = k');
SELECT t.both('INSERT INTO nine VALUES (9)');
SELECT t.equal(t.same(query || filter), 1, query) FROM unnest(ARRAY[
    'SELECT * FROM nine r LEFT JOIN nothing USING (k)', 'SELECT * FROM nine r FULL JOIN nothing USING (k)',
    'SELECT * FROM (TABLE nine UNION ALL TABLE nothing) r', 'SELECT count(*) FROM nine r']) query,
    unnest(ARRAY['', ' WHERE EXISTS (SELECT FROM item WHERE part = r.k)', ' WHERE NOT EXISTS (SELECT FROM nothing n WHERE n.k = r.k)']) filter;
SELECT t.pruned('SELECT count(*) FROM nine JOIN copied ON k = id', 1, 1);

-- G4: joins that only look co-located.
SELECT t.placed('mirror', 'k int, v int', 'distribute_on = k');
SELECT t.both('INSERT INTO mirror SELECT i, 21 - i FROM generate_series(1, 20) i');
SELECT t.equal(t.same('SELECT * FROM (TABLE mirror UNION ALL TABLE mirror) s JOIN mirror t ON t.k = s.v'), 40),
       t.equal(t.same('SELECT * FROM (TABLE mirror UNION ALL SELECT v, k FROM mirror) s JOIN mirror t ON t.k = s.k'), 40),
       t.planned('SELECT count(*) FROM (TABLE mirror UNION ALL TABLE mirror) s JOIN mirror t ON t.k = s.k', 1, 'co-located');

CREATE COLLATION public.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
SELECT t.placed('exact', 'word text', 'distribute_on = word'), t.placed('blind', 'word text COLLATE public.blind', 'distribute_on = word');
SELECT t.both($$INSERT INTO exact SELECT w || i FROM generate_series(1, 30) i, unnest('{oak, OAK}'::text[]) w; INSERT INTO blind TABLE exact$$);
SELECT t.equal(t.same('SELECT * FROM exact a JOIN exact b ON a.word = b.word COLLATE public.blind'), 120),
       t.equal(t.same('SELECT * FROM exact a JOIN blind b ON a.word = b.word'), 120),
       t.equal(t.same('SELECT * FROM exact a JOIN blind b ON a.word = b.word COLLATE "C"'), 60),
       t.equal(t.same('SELECT count(*) FROM exact GROUP BY word COLLATE public.blind'), 30),
       t.equal(t.same($$SELECT * FROM exact WHERE word = 'Oak7' COLLATE public.blind$$), 2),
       t.planned('SELECT count(*) FROM blind a JOIN blind b USING (word)', 1, 'co-located'),
       t.pruned($$SELECT * FROM blind WHERE word = 'Oak7'$$, 2, 1);

-- A family is together at any depth, and so are tables with the same criteria.
SELECT t.twin('household', 'id int PRIMARY KEY, region int'), t.twin('shop', 'area int, size int');
CALL aisle.partition_by('a.household', 'node1', 'region = 0', 'node2', 'region = 1', 'node3', 'region > 1');
CALL aisle.partition_by('a.shop', 'node1', 'area = 0', 'node2', 'area = 1', 'node3', 'area > 1');
SET search_path = h;
CREATE TABLE person (id int PRIMARY KEY, household int REFERENCES household) USING heap;
CREATE TABLE purchase (person int REFERENCES person, amount int) USING heap;
SET search_path = a;
CREATE TABLE person (id int PRIMARY KEY, household int REFERENCES household) USING aisle WITH (follows = household);
CREATE TABLE purchase (person int REFERENCES person, amount int) USING aisle WITH (follows = person);
RESET search_path;
SELECT t.both('INSERT INTO household SELECT i, i % 4 FROM generate_series(1, 40) i;
               INSERT INTO shop SELECT i % 4, i FROM generate_series(1, 4) i;
               INSERT INTO person SELECT i, nullif(i % 41, 0) FROM generate_series(1, 200) i;
               INSERT INTO purchase SELECT nullif(i % 201, 0), i FROM generate_series(1, 1000) i');
\set family 'FROM purchase JOIN person ON person.id = person JOIN household ON household.id = household'
SELECT t.planned('SELECT region, sum(amount) ' || :'family' || ' JOIN shop ON area = region GROUP BY region', 4,
                 'finished on nodes(.*co-located){3}'),
       t.pruned('SELECT sum(amount) ' || :'family' || ' WHERE region = 1', 1, 1),
       t.planned('SELECT household, count(*) FROM person GROUP BY household', 41, 'partial'),
       t.planned('SELECT count(DISTINCT household) FROM person', 1, 'distinct counts add up, by the foreign key of person');

-- Partitions need not be placed alike.
SELECT t.both('CREATE TABLE parted (k int, v int) PARTITION BY LIST (v);
               CREATE TABLE part_0 PARTITION OF parted FOR VALUES IN (0); CREATE TABLE part_1 PARTITION OF parted FOR VALUES IN (1);
               CREATE TABLE part_2 PARTITION OF parted FOR VALUES IN (2); CREATE TABLE part_3 (v int, k int);
               ALTER TABLE parted ATTACH PARTITION part_3 FOR VALUES IN (3)');
ALTER TABLE a.part_0 SET (distribute_on = k);
ALTER TABLE a.part_1 SET (distribute_on = k);
ALTER TABLE a.part_3 SET (distribute_on = k);
SELECT t.both('INSERT INTO parted SELECT i, i % 4 FROM generate_series(1, 100) i');
SELECT t.equal(t.same('SELECT * FROM parted JOIN mirror USING (k)'), 20), t.equal(t.same('SELECT * FROM parted WHERE v = 3'), 25),
       t.pruned('SELECT * FROM parted WHERE k = 9', 1, 1);

-- One server would first join the two smaller tables, which here would take `middle` away from `large`.
SELECT t.placed('large', 'k int, v int', 'distribute_on = k'), t.placed('middle', 'k int, other int', 'distribute_on = k'),
       t.placed('aside', 'id int, other int', 'distribute_on = id');
SELECT t.both('INSERT INTO large SELECT i % 3000, i FROM generate_series(1, 6000) i;
               INSERT INTO middle SELECT i, i FROM generate_series(1, 3000) i;
               INSERT INTO aside SELECT i, i FROM generate_series(1, 4000) i');
SELECT t.planned('SELECT count(*), sum(v) FROM aside JOIN middle USING (other) JOIN large USING (k)', 1,
                 'co-located\s+Reason: both inputs are placed by the hash key of large');
