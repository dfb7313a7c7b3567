-- Keys that are UUIDs.
CREATE TABLE person (id uuid, tier int);
CREATE TABLE visit (id uuid, person uuid, seconds int);
INSERT INTO person SELECT md5('p' || i)::uuid, hash(i) % 10 FROM range(:rows // 20) r (i);
INSERT INTO visit SELECT md5(i::text)::uuid, md5('p' || hash(i) % (:rows // 20)::uint64)::uuid, hash(i, 1) % 600 FROM range(:rows) r (i);
-- queries
SELECT count(DISTINCT id) FROM visit;
SELECT person, sum(seconds) FROM visit GROUP BY person ORDER BY 2 DESC, 1 LIMIT 10;
SELECT tier, sum(seconds) FROM visit JOIN person ON person.id = visit.person GROUP BY tier;
SELECT sum(seconds) FROM visit JOIN person ON person.id = visit.person WHERE tier = 3;
SELECT seconds FROM visit WHERE id = 'c4ca4238-a0b9-2382-0dcc-509a6f75849b';
SELECT id FROM visit ORDER BY id LIMIT 10;
SELECT count(*) FROM visit WHERE id < '20000000-0000-0000-0000-000000000000';
SELECT left(id::text, 2), count(*) FROM visit GROUP BY 1;
