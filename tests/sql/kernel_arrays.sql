-- Arrays with nulls, several dimensions and odd bounds, and text that is made of pieces.
SELECT setseed(0.37);
SET jit = off;

CREATE FUNCTION list(VARIADIC choices text[]) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN random() < 0.05 THEN NULL WHEN items IS NULL THEN '{}'
                ELSE format(t.pick('{%s}', '{%s}', '{%s}', '{{%s},{%1$s}}', '[-2:%2$s]={%1$s}'), items, count - 3) END
    FROM (SELECT string_agg(t.pick(VARIADIC choices), ',') AS items, count(*) FROM generate_series(1, t.below(11))) AS drawn
$$;

SELECT t.twin('l', 'id int, small int2[], big int8[], words text[], floats float4[], numbers numeric[], word text, line text, n int');
INSERT INTO h.l
SELECT i, list('1', '-2', '32767', 'NULL', '4', '5')::int2[], list('1', '-2', '9223372036854775807', '3')::int8[],
       list('a', '""', 'bé', '"four"', 'NULL', 'a much longer word')::text[], list('0.1', '-0', 'NaN', 'NULL')::float4[],
       list('1.50', '1e40', 'NULL')::numeric[], t.pick('a', '', 'bé', 'o''CLOCK 2nd_a', ' é ', NULL),
       (SELECT string_agg(t.pick('a', 'ab', '/', '//', 'é', 'id=7', repeat('x', 40)), '') FROM generate_series(1, i % 9)),
       nullif(t.below(12) - 3, 8)
FROM generate_series(1, 1100) AS i;
INSERT INTO a.l TABLE h.l;

SELECT t.equal(t.same_values($$small[1], small[n], big[n], words[n], floats[n]::text, numbers[2], cardinality(words), array_length(big, 1),
    array_length(big, 2), n = ANY (small), n <> ALL (big), 4 = ANY (small), word = ANY (words), '' <> ALL (words), n < ANY (big),
    small @> '{1, 4}', small @> '{}', small @> '{1, NULL}', '{a, four}' <@ words, words && '{bé, ""}', '{3}' && big, big <@ '{1, 3}',
    array_to_string(words, word), array_to_string(words, ', '), words[2:3]$$, 'l'), 1100);

SELECT t.equal(t.same_values($$string_to_array(line, '/'), string_to_array(line, coalesce(word, '//')), string_to_array(line, word),
    hash_array(string_to_array(line, 'a')), (string_to_array(line, '/'))[n], split_part(line, '/', nullif(n, 0)),
    line LIKE ANY ('{a%, %/}'), line NOT LIKE ALL ('{a%, %é%, NULL}'), lower(line) ~ ANY ('{^ab, //}'), numbers[1] IN (1.5, 2),
    (regexp_match(line, '(a+)b?/+(.)'))[2], (regexp_match(line, 'id=\d'))[1], (regexp_match(line, '(a)b'))[2], regexp_like(line, 'b/'),
    regexp_substr(line, '(a|b)+/'), initcap(word), initcap(word COLLATE "en-x-icu"), translate(line, 'a/xa', '-'), translate(line, 'é', 'e'),
    repeat(word, n), ascii(word), line::varchar(3), length(line::bytea), concat_ws('é', word, n, line), concat_ws(', ', id, NULL, word),
    concat_ws('-', word), concat_ws(word, id, n), concat('<', word, '>'), format('%s%%%s and %s', word, n, line), format('%s', word, n),
    format('%L', word), word || line || n || '.' || word$$, 'l'), 1100);
SELECT t.equal(t.same_values(format('concat_ws(%L, %s id)', '-', repeat('word, line || n, ', 45)), 'l'), 1100);
SELECT t.equal(t.same_values($$length(repeat(line, 20000) || word), md5(array_to_string(words, repeat('x', 400000)))$$, 'l WHERE id < 9'), 8);
SELECT t.equal(t.same_values($$format('%s %s', word)$$, 'l'), -1);

SELECT t.equal(t.same_values($$id & n, id | n, n # -id, n >> 1, small[1] >> 3, big[1] & 255, big[1] | big[2], id >> n$$, 'l'), 1100);
SELECT t.equal(t.host_calls($$words[n], n = ANY (small), words && '{a}', (string_to_array(line, '/'))[2], line LIKE ANY ('{%a, %/}'),
                              (regexp_match(line, 'id=([0-9]+)'))[1], concat_ws('-', word, n), format('%s!', line), line::varchar(3)$$, 'l'), 0);
