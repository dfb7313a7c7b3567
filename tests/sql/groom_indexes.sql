-- Each groom gives every row a second entry, but takes the room of the last one's, even with no VACUUM in between.
CREATE TABLE stock (id bigint, units int) USING aisle WITH (autovacuum_enabled = off);
INSERT INTO stock SELECT i, 0 FROM generate_series(1, 4000) i;
ALTER TABLE stock ADD PRIMARY KEY (id);
SELECT pg_relation_size('stock_pkey') AS fresh \gset
SELECT statement
FROM generate_series(1, 15) AS round,
     unnest(ARRAY[format('UPDATE stock SET units = units + 1 WHERE id %% 50 = %s', round), $$CALL aisle.groom('stock')$$]) AS statement \gexec
SELECT t.assert(min(ctid) > '(200,1)', 'every row has moved each time'), t.equal(sum(units), 15 * 80::bigint) FROM stock;
SELECT t.assert(pg_relation_size('stock_pkey') <= 4 * :fresh, 'the index has stopped growing');
