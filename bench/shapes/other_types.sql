-- Arrays, bytea, intervals and addresses, a fifth as many.
CREATE TABLE basket (id int, items int[], tags text[]);
CREATE TABLE blob (id int, content bytea);
CREATE TABLE call (id int, took interval);
CREATE TABLE request (id int, address inet);
INSERT INTO basket SELECT i, list_transform(range(1 + i % 6), lambda n: hash(i, n) % 5000), list_transform(range(1 + i % 4), lambda n: 'tag' || hash(n, i) % 300) FROM range(:rows // 5) r (i);
INSERT INTO blob SELECT i, '\x' || sha256(i::text) FROM range(:rows // 5) r (i);
INSERT INTO call SELECT i, to_days((i % 3)::int) + to_seconds(hash(i) % 80000) FROM range(:rows // 5) r (i);
INSERT INTO request SELECT i, concat_ws('.', 10, hash(i) % 256, hash(i, 1) % 256, hash(i, 2) % 256) FROM range(:rows // 5) r (i);
-- queries
SELECT cardinality(items), count(*) FROM basket GROUP BY 1; -- SELECT len(items), count(*) FROM basket GROUP BY 1
SELECT tags[1], sum(items[2]) FROM basket GROUP BY 1;
SELECT count(*) FROM basket WHERE 'tag7' = ANY (tags); -- SELECT count(*) FROM basket WHERE list_contains(tags, 'tag7')
SELECT count(*) FROM basket WHERE items @> ARRAY[7];
SELECT count(*) FROM basket WHERE tags && ARRAY['tag1', 'tag2'];
SELECT max(array_to_string(tags, '/')) FROM basket;
SELECT sum(length(content)) FROM blob; -- SELECT sum(strlen(content)) FROM blob
SELECT id % 10, avg(took), max(took) FROM call GROUP BY 1;
SELECT sum(extract(epoch FROM took)) FROM call;
