-- A star of :rows sales, which PostgreSQL and DuckDB both fill quickly.  Days rise with the id.
CREATE TABLE sale (id int, day date, shop int, item int, customer int, quantity int, price numeric(12, 2), status text);
CREATE TABLE shop (id int, region int);
CREATE TABLE item (id int, brand int, name text);
CREATE TABLE customer (id int PRIMARY KEY, visits int);
-- rows
INSERT INTO shop SELECT n, n % 10 FROM generate_series(0, 99) numbers (n);
INSERT INTO item SELECT n, n % 40, 'item ' || n FROM generate_series(0, 999) numbers (n);
INSERT INTO customer SELECT n, 0 FROM (SELECT generate_series(0, :rows / 10 - 1)) numbers (n);
INSERT INTO sale SELECT id, date '2020-01-01' + (id::bigint * 1000 / :rows)::int, h % 100, h / 100 % 1000, h / 7 % (:rows / 10),
                        1 + h / 11 % 50, h / 13 % 100000 * 0.01, CASE h / 17 % 3 WHEN 0 THEN 'open' WHEN 1 THEN 'shipped' ELSE 'returned' END
FROM (SELECT id, (id::bigint * id % 2147483647 * 48271 % 2147483647)::int AS h
      FROM (SELECT generate_series(0, :rows - 1)) numbers (id)) hashes;
