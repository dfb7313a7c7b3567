-- A scattered tenth of the rows is deleted, and not yet groomed.
CREATE TABLE sale (id int, day date, shop int, item int, status text, amount numeric(9, 2));
INSERT INTO sale SELECT i, date '2020-01-01' + (hash(i) % 1500)::int, hash(i, 1) % 500, hash(i, 2) % 100000, ['open', 'paid', 'void'][1 + i % 3], hash(i, 3) % 100000 / 100 FROM range(:rows) r (i);
DELETE FROM sale WHERE item % 10 = 3;
-- queries
SELECT count(*) FROM sale;
SELECT sum(amount), max(day) FROM sale;
SELECT shop, sum(amount) FROM sale GROUP BY shop;
SELECT status, count(*) FROM sale WHERE day >= '2023-01-01' GROUP BY status;
SELECT id, amount FROM sale ORDER BY amount DESC, id LIMIT 10;
