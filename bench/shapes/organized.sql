-- Organized on the day, beside DuckDB's rows in that order.
CREATE TABLE sale (id int, day date, shop int, item int, status text, amount numeric(9, 2));
INSERT INTO sale SELECT i, date '2020-01-01' + (hash(i) % 1500)::int, hash(i, 1) % 500, hash(i, 2) % 100000, ['open', 'paid', 'void'][1 + i % 3], hash(i, 3) % 100000 / 100 FROM range(:rows) r (i) ORDER BY 2;
ALTER TABLE sale SET (organize_on = 'day');
-- queries
SELECT sum(amount) FROM sale WHERE day = '2022-03-01';
SELECT shop, sum(amount) FROM sale WHERE day BETWEEN '2022-03-01' AND '2022-03-31' GROUP BY shop;
SELECT status, count(DISTINCT item) FROM sale WHERE day BETWEEN '2021-01-01' AND '2021-12-31' GROUP BY status;
SELECT day, sum(amount) FROM sale GROUP BY day;
SELECT date_trunc('month', day), count(*) FROM sale WHERE shop = 7 GROUP BY 1;
SELECT id FROM sale ORDER BY day DESC, id LIMIT 100;
