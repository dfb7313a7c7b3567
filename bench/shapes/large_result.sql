-- A tenth of the rows goes to the client.
CREATE TABLE sale (id int, day date, shop int, item int, status text, amount numeric(9, 2));
INSERT INTO sale SELECT i, date '2020-01-01' + (hash(i) % 1500)::int, hash(i, 1) % 500, hash(i, 2) % 100000, ['open', 'paid', 'void'][1 + i % 3], hash(i, 3) % 100000 / 100 FROM range(:rows) r (i);
-- queries
SELECT * FROM sale WHERE shop < 50;
SELECT * FROM sale WHERE shop < 50 ORDER BY amount, id;
SELECT id, amount::float8 / 7, status || ' ' || shop FROM sale WHERE shop < 50;
