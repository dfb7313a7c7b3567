-- Text that compares without case, half as many.
CREATE TABLE account (name text COLLATE nocase, plan int);
CREATE TABLE message (sender text COLLATE nocase, city text COLLATE nocase, bytes int);
INSERT INTO account SELECT 'User' || i || '@Example.com', hash(i) % 5 FROM range(:rows // 40) r (i);
INSERT INTO message SELECT ['user', 'USER', 'User'][1 + i % 3] || hash(i) % (:rows // 40)::uint64 || '@example.com', ['city ', 'City '][1 + i % 2] || hash(i, 1) % 400, hash(i, 2) % 9000 FROM range(:rows // 2) r (i);
-- queries
SELECT lower(city), total FROM (SELECT city, sum(bytes) AS total FROM message GROUP BY city) g;
SELECT count(*) FROM message WHERE city = 'CITY 7';
SELECT count(*) FROM message WHERE sender = 'uSER7@EXAMPLE.COM';
SELECT count(DISTINCT sender) FROM message;
SELECT plan, sum(bytes) FROM message JOIN account ON name = sender GROUP BY plan;
SELECT lower(sender) FROM (SELECT sender FROM message ORDER BY sender LIMIT 10) t;
