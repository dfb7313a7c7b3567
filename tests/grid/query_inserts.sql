-- INSERT ... SELECT and CREATE TABLE AS leave rows on their nodes when they belong there.

SELECT t.placed('source', 'k int, v int, note text', 'distribute_on = k'),
       t.placed('same', 'gone int, note text, k bigint, v int NOT NULL DEFAULT 7', 'distribute_on = k'),
       t.placed('other', 'k int, v int, note text', 'distribute_on = v'),
       t.placed('anywhere', 'k int, v int, note text', 'distribute_on = random');
SELECT t.both('ALTER TABLE same DROP gone; INSERT INTO source SELECT i, nullif(i % 1000, 999), md5(i::text) FROM generate_series(1, 20000) i');

SELECT t.equal(t.both('INSERT INTO same (k, note) SELECT k, upper(note) FROM source'), 20000), t.assert(t.moved() < 100000);
SELECT t.equal(t.both('INSERT INTO anywhere TABLE source'), 20000), t.assert(t.moved() < 100000);
SELECT t.equal(t.both('INSERT INTO other TABLE source'), 20000), t.assert(t.moved() > 500000);
SELECT t.equal(t.both('INSERT INTO same SELECT max(b.note), a.k, count(*) FROM source a JOIN same b USING (k) GROUP BY a.k'), 20000),
       t.assert(t.moved() < 100000);
SELECT t.equal(t.both('INSERT INTO same SELECT note, k + 1, 1 FROM same WHERE k < 5'), 8);
SELECT t.equal(t.same('TABLE same'), 40008), t.equal(t.same('TABLE anywhere'), 20000), t.equal(t.same('TABLE other'), 20000),
       t.pruned('SELECT * FROM same WHERE k = 4', 4, 1), t.pruned('SELECT * FROM other WHERE v = 4', 20, 1);

-- The error is the controller's, and takes back what other nodes had inserted.
SELECT t.fails('INSERT INTO a.same SELECT note, k, v FROM a.source', 'null value in column "v" of relation "same"');
SELECT t.equal(t.both('INSERT INTO same SELECT note, k, v FROM source WHERE v IS NOT NULL'), 19980);
SELECT t.equal(t.same('TABLE same'), 59988);

CREATE TABLE a.made WITH (distribute_on = id) AS SELECT note, k AS id FROM a.source;
SELECT t.assert(t.moved() < 100000);
CREATE TABLE h.made USING heap AS SELECT note, k AS id FROM h.source;
SELECT t.equal(t.same('TABLE made'), 20000), t.pruned('SELECT * FROM made WHERE id = 4', 1, 1),
       t.assert(t.plan('TABLE made', 'COSTS') ~ 'Scan on made  \(rows=20000\)', 'the planner knows of the rows');
