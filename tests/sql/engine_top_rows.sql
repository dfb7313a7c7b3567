-- A top-N reads its other columns only for the rows that it gives, and its cutoff and a join's keys filter strings in the scan.

SELECT t.twin('visit', 'id int, score int, person uuid, name text COLLATE "C", kind text, note text, amount numeric, exact numeric, ratio float8, wide numeric(38, 10)'),
       t.twin('person', 'person uuid, name text COLLATE "C", kind text, tier int');
SELECT t.both($$
    INSERT INTO visit
    SELECT i, nullif(h % 5000, 7), md5((h % 60000)::text)::uuid, nullif(left(md5(i::text), h % 12), 'a'), 'kind ' || h % 4000,
           CASE WHEN i % 3 > 0 THEN repeat('note ', i % 5) || i END, round(h % 1000 / 7.0, i % 3), CASE WHEN i > 70000 THEN 1e30 ELSE 0 END + i, h / 3.0, h * 1e15
    FROM generate_series(1, 140000) i, LATERAL (SELECT abs(hashint4(i) / 2)) hash (h)$$),
       t.both($$INSERT INTO person SELECT md5(i::text)::uuid, left(md5(i::text), 9), nullif('kind ' || i, 'kind 9'), i % 3 FROM generate_series(1, 4500) i$$),
       t.both('DELETE FROM visit WHERE id % 11 = 0'),
       t.both($$INSERT INTO visit VALUES (0, 4999, NULL, '', NULL, 'in the tail', 'NaN', -1, 0, 0)$$);

CREATE FUNCTION check_top_rows() RETURNS bigint LANGUAGE sql
RETURN (SELECT count(t.same_order(query)) FROM unnest(ARRAY[
    'SELECT * FROM visit ORDER BY score DESC NULLS LAST, id LIMIT 50',
    'SELECT note, exact FROM visit WHERE note LIKE ''%7'' ORDER BY ratio, id LIMIT 1000 OFFSET 24',
    'SELECT id, amount FROM visit ORDER BY score + id % 7, id DESC LIMIT 3',
    'SELECT * FROM visit WHERE score = 7 ORDER BY id LIMIT 3',
    'SELECT v.*, p.name FROM visit v LEFT JOIN person p ON p.tier = v.score ORDER BY v.score, v.id, p.name LIMIT 900',
    'SELECT sum(amount), count(note) FROM (SELECT * FROM visit ORDER BY id DESC LIMIT 700) top']) query);
SELECT check_top_rows();
SET aisle.spill_after = '16kB';
SET aisle.batch_rows = 300;
SELECT check_top_rows();
RESET ALL;

SELECT t.same_order(format('SELECT id, %1$s FROM visit ORDER BY %1$s %2$s, id LIMIT 20', key, direction))
FROM unnest(ARRAY['person', 'name', 'exact', 'wide']) key, unnest(ARRAY['', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST']) direction;
SET aisle.threads = 1;
SELECT t.same_order('SELECT note FROM visit ORDER BY person, id LIMIT 1');
SELECT t.assert(blocks_read < 0.6 * blocks_total, format('read %s blocks of %s', blocks_read, blocks_total)) FROM aisle.last_query;
RESET aisle.threads;

-- Bounds that are shorter than a word, as long, and longer.
SELECT t.same(format('SELECT count(*), sum(id) FROM visit WHERE name %s %L', comparison, left(md5(id::text), bytes)))
FROM unnest(ARRAY['<', '>=', '<=']) comparison, unnest(ARRAY[1, 8, 11]) bytes, (SELECT min(id) FROM h.visit WHERE length(name) = 11) longest (id);

-- Too many keys to list.  Only `kind` has a dictionary.
SELECT t.assert(t.same(format('SELECT id, tier FROM visit JOIN person USING (%s) WHERE tier = 1 AND id %% 5 = 0', key)) > 0, key)
FROM unnest(ARRAY['person', 'name', 'kind']) key;

-- Late columns of partitions with deleted rows, another order of columns and a later one, and of a join index.
SELECT t.both($$CREATE TABLE split (id int, note text, wide numeric(38, 10), kind text) PARTITION BY LIST ((id % 2));
                CREATE TABLE split_0 PARTITION OF split FOR VALUES IN (0);
                CREATE TABLE split_1 (kind text, wide numeric(38, 10), note text, id int);
                ALTER TABLE split ATTACH PARTITION split_1 FOR VALUES IN (1);
                INSERT INTO split SELECT id, note, wide, kind FROM visit WHERE id < 6000;
                ALTER TABLE split ADD late numeric(38, 10) DEFAULT 1e25; INSERT INTO split VALUES (-2); DELETE FROM split WHERE id % 3 = 0$$);
SELECT t.equal(t.same_order('SELECT * FROM split ORDER BY kind DESC, id LIMIT 300'), 300);
\set pairs 'SELECT id, note, wide, late, tier FROM split JOIN person USING (kind)'
SELECT t.index('pairs', :'pairs'), t.equal(t.through('pairs', :'pairs' || ' ORDER BY note, id LIMIT 300'), 300);
SELECT t.both('DELETE FROM split WHERE id % 50 = 1'), t.equal(t.through_fold('pairs', :'pairs' || ' ORDER BY wide, id LIMIT 300'), 300);
