-- Keys of which 40% are null.
CREATE TABLE buyer (id int, region int);
CREATE TABLE sale (buyer int, shop int, code text, amount int);
INSERT INTO buyer SELECT CASE WHEN hash(i, 9) % 10 >= 4 THEN i END, hash(i) % 25 FROM range(:rows // 20) r (i);
INSERT INTO sale SELECT CASE WHEN hash(i, 1) % 10 >= 4 THEN hash(i) % (:rows // 20)::uint64 END, CASE WHEN hash(i, 2) % 10 >= 4 THEN hash(i, 3) % 300 END, CASE WHEN hash(i, 4) % 10 >= 4 THEN 'code ' || hash(i, 5) % 900 END, hash(i, 6) % 1000 FROM range(:rows) r (i);
-- queries
SELECT shop, sum(amount), count(buyer) FROM sale GROUP BY shop;
SELECT code, shop, count(*) FROM sale GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 5;
SELECT buyer, sum(amount) FROM sale GROUP BY buyer ORDER BY 2 DESC, 1 LIMIT 10;
SELECT region, sum(amount) FROM sale JOIN buyer ON id = buyer GROUP BY region;
SELECT region, sum(amount) FROM sale LEFT JOIN buyer ON id = buyer GROUP BY region;
SELECT count(*) FROM sale WHERE NOT EXISTS (SELECT 1 FROM buyer WHERE id = sale.buyer);
SELECT count(*), count(id), count(buyer) FROM sale FULL JOIN buyer ON id = buyer;
SELECT count(DISTINCT buyer), sum(coalesce(shop, -1)) FROM sale;
