-- Small JSON documents, a fifth as many.
CREATE TABLE event (id int, body jsonb);
INSERT INTO event SELECT i, json_object('kind', 'kind ' || hash(i) % 20, 'amount', hash(i, 1) % 1000, 'session', md5(i::text), 'client', json_object('os', 'os ' || hash(i, 2) % 7, 'width', hash(i, 3) % 2000), 'tags', ['a' || hash(i, 4) % 9, 'b']) FROM range(:rows // 5) r (i);
-- queries
SELECT body ->> 'kind', count(*) FROM event GROUP BY 1;
SELECT sum((body ->> 'amount')::int) FROM event WHERE (body ->> 'kind') = 'kind 3';
SELECT body -> 'client' ->> 'os', max((body -> 'client' ->> 'width')::int) FROM event GROUP BY 1;
SELECT count(DISTINCT body ->> 'session') FROM event;
SELECT count(*) FROM event WHERE (body -> 'tags' ->> 0) = 'a4';
SELECT count(*) FROM event WHERE body @> '{"kind": "kind 3"}'; -- SELECT count(*) FROM event WHERE json_contains(body, '{"kind": "kind 3"}')
SELECT count(*) FROM event WHERE body ? 'amount'; -- SELECT count(*) FROM event WHERE json_exists(body, 'amount')
SELECT sum((body -> 'amount')::int) FROM event;
SELECT sum((body ->> 'amount')::numeric) FROM event;
SELECT jsonb_typeof(body -> 'client'), sum(jsonb_array_length(body -> 'tags')) FROM event GROUP BY 1; -- SELECT json_type(body -> 'client'), sum(json_array_length(body -> 'tags')) FROM event GROUP BY 1
SELECT count(*) FROM event WHERE body -> 'tags' ?| ARRAY['a1', 'a2']; -- SELECT count(*) FROM event WHERE (body ->> '$.tags[*]') && ['a1', 'a2']
SELECT body #>> '{tags, 0}', count(*) FROM event GROUP BY 1; -- SELECT body ->> '$.tags[0]', count(*) FROM event GROUP BY 1
SELECT body -> 'kind', count(*) FROM event GROUP BY 1;
SELECT max(body ->> 'client') FROM event;
