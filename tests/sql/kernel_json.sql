-- The operators of jsonb, on random documents; digests; UUIDs as keys and as text.
SELECT setseed(0.73);
SET jit = off;

CREATE FUNCTION pick(choices text[]) RETURNS text LANGUAGE sql AS $$
    SELECT choices[1 + floor(random() * cardinality(choices))]
$$;

-- Over 32 children have entries that hold an end, after the first.
CREATE FUNCTION document(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    kind float8 := CASE WHEN depth > 0 THEN random() ELSE 0 END;
    children int := CASE WHEN depth = 1 AND random() < 0.1 THEN 70 ELSE floor(random() * 5) END;
BEGIN
    RETURN CASE
        WHEN kind < 0.25 THEN pick('{"null", true, false, 1, 1.0, -0.050, 1e30, 12345.6, "\"a\"", "\"\"", "\"bé\"", "\"1\""}')
        WHEN kind < 0.5 THEN format('[%s]', (SELECT string_agg(document(depth - 1), ',') FROM generate_series(1, children)))
        ELSE format('{%s}', (SELECT string_agg(format('"%s": %s', pick(ARRAY['a', 'b', 'bé', '', '1', 'a long key ' || i]),
                                                      document(depth - 1)), ',') FROM generate_series(1, children) AS i))
    END;
END $$;

SELECT t.twin('j', 'id int, body jsonb, key text, place int');
INSERT INTO h.j
SELECT i, CASE WHEN i % 50 > 0 THEN document(1 + i % 3)::jsonb END, pick(ARRAY['a', 'bé', '', 'a long key 40', NULL]),
       pick('{0, 1, -1, 35, -70, -71, 70, 2147483647, -2147483647, NULL}')::int
FROM generate_series(1, 1500) AS i;
INSERT INTO a.j TABLE h.j;

SELECT t.equal(t.same_values($$body -> 'a', body ->> 'a', body -> key, body ->> key, body -> place, body ->> place,
    body -> 'a' -> 0, body -> 0 ->> 'b', body -> 'a' ->> 'a', body #> '{a, b}', body #>> '{a, a}', body #>> '{a, 1}',
    body #> '{}', body #>> '{a, NULL}', jsonb_extract_path_text(body, 'b', 'a'), body ? key, body ? '1',
    body -> 'a' = '1', hash_record(ROW(body -> 'a')), pg_column_size(body -> key), (body -> place)::text$$, 'j'), 1500);
SELECT t.assert(t.same($$SELECT body ->> 'a', count(*) FROM j GROUP BY 1$$) > 50);

SELECT t.equal(t.same_values(string_agg(format('body @> %1$L, %1$L <@ (body -> ''a'')', pattern), ', '), 'j'), 1500)
FROM (SELECT document(i % 3) FROM generate_series(1, 120) AS i
      UNION VALUES ('[[]]'), ('[{}]'), ('[1, 1]'), ('{"a": []}'), ('{"a": {}}'), ('{"a": 1}'), ('{"a": [1]}')) AS p (pattern);

-- A key of 16 bytes is held in two ways, by its last byte.
SELECT t.twin('u', 'id uuid, word text, raw bytea');
SELECT t.both($$INSERT INTO u SELECT nullif(md5((i % 3000)::text), md5('7'))::uuid, repeat('é', i % 90) || i,
                                     substr(decode(md5((i % 3000)::text), 'hex'), 1 + i % 2) FROM generate_series(1, 9000) AS i$$);
SELECT t.equal(t.same_values('id::text, concat(id, word), md5(word), md5(raw), md5(id::text)', 'u'), 9000);
SELECT t.equal(t.same('SELECT id, count(*) FROM u GROUP BY id'), 3000);
SELECT t.equal(t.same('SELECT raw, min(id::text) FROM u GROUP BY raw'), 3000);
SELECT t.equal(t.same('SELECT x.word, y.word FROM u AS x JOIN u AS y USING (id)'), 26991);

SELECT t.equal(t.same_values($$body::text, jsonb_typeof(body), jsonb_typeof(body -> key), body ?| '{a, 1}', body ?& '{a, b}', body ?| '{}',
    body ?& '{a, NULL}', body #> '{0}', body #>> '{-1, a}', body #>> '{1, 0}', body #> '{" 1"}', body -> 0 = body -> 1, body -> 'a' <> '[]',
    CASE jsonb_typeof(body) WHEN 'array' THEN jsonb_array_length(body) WHEN 'boolean' THEN body::bool::int END$$, 'j'), 1500);
SELECT t.assert(t.same_values('body::numeric, body::float8, CASE WHEN body < $$1e9$$ THEN body::int2 END', $$j WHERE jsonb_typeof(body) = 'number'$$) > 100);
SELECT t.equal(t.same_values(call, 'j'), -1, call) FROM unnest('{body::int8, body::numeric, body::bool, jsonb_array_length(body)}'::text[]) AS call;
SELECT t.assert(t.same('SELECT min(id), count(*) FROM j GROUP BY body') > 500);
SELECT t.assert(t.same($$SELECT x.id, y.id FROM j AS x JOIN j AS y ON x.body -> 'a' = y.body -> 0 WHERE x.id < 200$$) > 100);
SELECT t.equal(t.same_values($$('["\u0001\n\"\\\t/\u007f' || id || '"]')::jsonb::text, (repeat('[', id * 9) || repeat(']', id * 9))::jsonb ->> 0$$, 'j WHERE id < 10'), 9);
SELECT t.equal(t.host_calls($$body ->> key, body::text::jsonb, jsonb_typeof(body), body #>> '{0, a}', body ?| '{a, b}'$$, 'j WHERE length(body::text) < 20'), 0);
