-- NUMERIC(38, 10), a twenty-fifth as many: amounts whose digits fit 64 bits, and balances whose digits do not.
CREATE TABLE entry (book int, amount numeric(38, 10), balance numeric(38, 10));
INSERT INTO entry SELECT hash(i) % 500, (hash(i, 1) % 1000000000000000)::numeric(18) * 0.0000000001, (hash(i, 3) % 10000000000000000)::numeric(18) + (hash(i, 4) % 10000000000)::numeric(18) * 0.0000000001::numeric(38, 10) FROM range(:rows // 25) r (i);
-- queries
SELECT book, sum(amount), min(amount) FROM entry GROUP BY book;
SELECT book, sum(balance), min(balance) FROM entry GROUP BY book;
SELECT sum(balance - amount) FROM entry;
SELECT sum(amount * amount) FROM entry;
SELECT count(*) FROM entry WHERE balance > 5000000000000000.5;
SELECT balance FROM entry ORDER BY balance DESC LIMIT 10;
SELECT count(DISTINCT balance) FROM entry;
SELECT round(balance, -14), count(*) FROM entry GROUP BY 1;
