-- 500 columns, a fiftieth as many rows.  A part in braces is repeated for each number # from 1 to 499.
CREATE TABLE survey (id int{, c# int});
INSERT INTO survey SELECT i{, hash(i, #) % (# * 20)::uint64} FROM range(:rows // 50) r (i);
-- queries
SELECT c1, sum(c400) FROM survey WHERE c7 < 30 GROUP BY c1;
SELECT count(*){, sum(c#)} FROM survey WHERE c1 < 10;
SELECT c1{, max(c#)} FROM survey GROUP BY c1;
SELECT * FROM survey WHERE id = 7;
SELECT * FROM survey ORDER BY c499 DESC, id LIMIT 10;
SELECT count(*) FROM survey WHERE false{ OR c# = 3};
SELECT sum(0{ + c#}) FROM survey;
