-- Functions of text, patterns and collations, on strings with characters of every length.
SELECT setseed(0.17);
SET jit = off;

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE plpgsql
AS 'BEGIN RETURN choices[1 + floor(random() * cardinality(choices))]; END';

CREATE FUNCTION word(most int, VARIADIC letters text[]) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(pick(VARIADIC letters), ''), '') FROM generate_series(1, floor(random() * (most + 1))::int)
$$;

SELECT t.twin('s', 'id int, plain text, mixed text, long text, short text, padded char(8), digits text, n int, big int8');
INSERT INTO h.s
SELECT i, word(9, 'a', 'a', 'b', 'b', 'A', 'i', 'I', '1', ' ', '/', '.', '-', E'\n', '@', '[', 'z', 'Z'),
       CASE WHEN i % 19 > 0 THEN word(9, 'a', 'b', 'B', 'é', 'É', '日', '😀', ' ', '/', '1', 'ß', 'İ', E'\x1d') END,
       word(CASE WHEN i % 5 = 0 THEN 200 ELSE 20 END, 'a', 'a', 'a', 'b', 'é'),
       CASE WHEN i % 23 > 0 THEN word(2, 'a', 'b', 'é', ' ', '/', 'aa') END, word(4, 'a', 'B', 'é', ' ', E'\t'),
       pick('', '', '', '-', '+', ' ') || word(1, '0') || floor(10 ^ (random() * 11))::int8,
       CASE WHEN i % 50 = 0 THEN pick('2147483647', '-2147483648', NULL)::int ELSE floor(random() * 25) - 12 END,
       CASE WHEN i % 9 = 0 THEN pick('9223372036854775807', '-9223372036854775808', '0')::int8 ELSE hashint8(i) END
FROM generate_series(1, 1100) AS i;
INSERT INTO a.s TABLE h.s;

SELECT t.equal(t.same_values(replace($$
    substr(@, n), substring(@ FROM n FOR id % 7), substr(@, 2, 2147483647), left(@, n), right(@, n), @ || short,
    concat(@, n, NULL::text, padded, short), upper(@), lower(@), lower(@ COLLATE "tr-x-icu"), upper(@ COLLATE "en-x-icu"),
    trim(@), ltrim(@), rtrim(@), btrim(@, short), ltrim(@, 'ab'), rtrim(@, 'b a'), strpos(@, short), position('aab' IN @),
    replace(@, short, 'éé'), replace(@, 'aa', short), split_part(@, short, nullif(n / 4, 0)), lpad(@, n % 13, short),
    rpad(@, n % 13, 'é1'), lpad(@, 7), reverse(@), starts_with(@, short), length(@), @ LIKE '%aaaab%', @ LIKE '%é%b_a%',
    @ NOT LIKE '%aaaaaaaaaaaaaaaaaaaa%', @ ILIKE '%aB%', @ NOT ILIKE 'É_%', @ COLLATE "en-x-icu" ILIKE '%É%',
    @ COLLATE "tr-x-icu" ILIKE '%I%', md5(left(@, 3) || 'x'), nullif(@, short), greatest(@, short, 'ab'),
    @ IS DISTINCT FROM short, (left(@, 1), n) <= (short, 3) $$, '@', name), 's'), 1100)
FROM unnest('{plain, mixed, long}'::text[]) AS name, unnest('{portable, avx2, avx512}'::text[]) AS isa
WHERE set_config('aisle.instruction_set', isa, false) || name <> '';

SELECT t.equal(t.same_values('length(padded), padded ~ $$a $$, n::text, big::text, big::text::int8, digits::int8', 's'), 1100);
SELECT t.equal(t.same_values(call, 's'), -1, call)
FROM unnest(ARRAY['digits::int', 'plain::int8', 'substr(plain, 1, n)', 'split_part(plain, short, n)', 'lpad(plain, n, $$x$$)',
                  'plain ~ $$a{2,1}$$', 'plain ~ $$(a$$', 'regexp_replace(plain, $$a$$, $$b$$, $$y$$)']) AS call;

-- As a scan's condition, a pattern's longest literal is first sought in the compressed text.
SELECT t.twin('prose', 'id int, body text');
INSERT INTO h.prose SELECT i, CASE WHEN i % 7 > 0 THEN word(30, 'shelf ', 'a ', 'é', 'b', '50% ') || i END FROM generate_series(1, 3000) AS i;
INSERT INTO a.prose TABLE h.prose;
SELECT t.equal(count(*), 1::bigint) FROM aisle.zone_maps
WHERE table_name = 'a.prose'::regclass AND column_name = 'body' AND encoding LIKE '%symbol%';
SELECT t.assert(t.same(format('SELECT id FROM prose WHERE body %s %L', operator, pattern)) > 0)
FROM unnest('{LIKE, NOT LIKE}'::text[]) AS operator,
     unnest(ARRAY['%shelf shelf b%', '%é12%', '%77', 'a_%50\% éb%', '%b_shelf a a%9', '%shelf a shelf a%', '%_%']) AS pattern
WHERE (operator, pattern) <> ('NOT LIKE', '%_%');

-- Collations.
CREATE COLLATION case_blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
CREATE COLLATION by_number (provider = icu, locale = 'de-u-kn-ka-shifted');
DO $$
DECLARE
    name text;
BEGIN
    -- And libc's, where the system has one that is not C.
    FOREACH name IN ARRAY '{C, en-x-icu, case_blind, by_number}'::text[] ||
        ARRAY(SELECT collname::text FROM pg_collation WHERE collprovider = 'c' AND collname LIKE '__\___.utf8' LIMIT 1)
    LOOP
        PERFORM t.equal(t.same_values(format('mixed COLLATE %1$I < plain, mixed COLLATE %1$I >= ''b'',
            mixed COLLATE %1$I = short, padded COLLATE %1$I > ''a'', least(mixed COLLATE %1$I, plain) COLLATE "C"', name), 's'), 1100);
        PERFORM t.equal(t.same_order(format('SELECT id FROM s ORDER BY mixed || plain COLLATE %I DESC, id', name)), 1100);
        PERFORM t.equal(t.same_order(format('SELECT id FROM s ORDER BY padded COLLATE %I, id LIMIT 300', name)), 300);
        PERFORM t.assert(t.same(format('SELECT min(id), count(*) FROM s GROUP BY mixed COLLATE %I', name)) > 500);
        PERFORM t.equal(t.same(format('SELECT min(mixed COLLATE %1$I), max(plain COLLATE %1$I), max(padded COLLATE %1$I)
                                       FROM s GROUP BY id %% 100', name)), 100);
    END LOOP;
END $$;

-- Random regular expressions, with groups that may match in several ways, and some that are not valid.
CREATE FUNCTION pattern(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := '';
BEGIN
    FOR i IN 0..floor(random() * (depth + 2)) LOOP
        result := result || CASE
            WHEN depth = 2 AND random() < 0.35 THEN '(' || pattern(1) || ')'
            WHEN depth > 0 AND random() < 0.2 THEN
                pick('(?:', '(?:', '(') || pattern(0) || pick('', '|' || pattern(0), '|') || ')' || pick('', '?', '*', '+', '{2}')
            WHEN random() < 0.03 THEN word(3, '[', ']', '-', '^', '$', '\', '{', '}', '1', ',', '?', '|', ')', 'a', ':', '*')
            ELSE pick('a', 'a', 'b', 'ab', '.', '.', 'é', '/', '[^/]', '[a-b]', '[^a1-]', '\.', '\d', '\w', '\S', '\s', '[[:alpha:]1]', '\n')
                 || pick('', '', '', '*', '*', '+', '?', '{1,2}', '{2,}', '{0,2}') END;
    END LOOP;
    RETURN result;
END $$;

\set patterns `echo "${PATTERNS:-150}"`
CREATE TABLE trial USING heap AS
SELECT p, t.same_values(format($$ %1$s ~ %2$L, %1$s !~* %2$L, substring(%1$s FROM %2$L), regexp_replace(%1$s, %2$L, '<\1|\2|\&\\\x>\'),
                                  regexp_replace(%1$s, %2$L, '[\1]', 'g'), regexp_replace(%1$s, %2$L, '', 'gi') $$, subject, p),
                        's WHERE id <= 60') AS rows
FROM (SELECT pick('', '', '^') || pattern(2) || pick('', '', '$') AS p,
             pick('plain', 'mixed', 'long', 'mixed COLLATE "en-x-icu"', 'plain COLLATE "en-x-icu"') AS subject
      FROM generate_series(1, :patterns)) AS patterns;
SELECT t.assert(avg((rows = 60)::int) > 0.8, 'most patterns are valid') FROM trial;

-- Kernels do the work, and leave to PostgreSQL just the rows that they decline.
SELECT t.equal(t.host_calls($$substr(mixed, n), upper(plain), replace(long, 'a', short), concat(n, mixed), big::text::int8,
    plain ILIKE '%a%', mixed ~ 'a.*é$', plain ~* '\w{2}', regexp_replace(mixed, '^a?(?:b/)?([^/]+)/.*$', '\1'),
    substring(long FROM 'b(a+)'), nullif(plain, short), (plain, n) < (short, 1)$$, 's'), 0);
SELECT t.equal(t.host_calls('lower((mixed || id) COLLATE "en-x-icu")', 's'), (SELECT count(*) FROM h.s WHERE length(mixed) < octet_length(mixed)));

-- Patterns that would take a kernel quadratic time.
SELECT t.both($$INSERT INTO s (id, long) VALUES (0, repeat('a', 3000) || 'cab')$$);
SELECT t.equal(t.same_values($$regexp_replace(long, 'a*b', ''), strpos(long, repeat('a', 99) || 'c' || 'a')$$, 's WHERE id = 0'), 1);

-- The literal ends of a LIKE pattern, of every length around a word's, which must not overlap each other.
SELECT t.equal(t.same_values(string_agg(format($$long LIKE '%1$s%%', long LIKE '%%%1$s', long LIKE '%1$s%%%1$s', long LIKE '%1$s', long LIKE '_%%é%1$s'$$,
                                               repeat('a', n)), ', '), 's'), 1101)
FROM unnest('{0, 1, 3, 7, 8, 9, 17}'::int[]) AS n;

-- Values of symbols, read all together and far apart: long, empty, null, and with rare runs of the byte that is the escape.
SELECT t.twin('coded', 'id int, value bytea');
INSERT INTO h.coded
SELECT i, CASE WHEN i % 31 = 0 THEN NULL WHEN i % 17 = 0 THEN ''
               ELSE convert_to(repeat('item ' || hashint4(i), CASE WHEN i BETWEEN 1500 AND 1600 THEN 20 ELSE 1 END), 'utf8')
                    || substr(sha256(i::text::bytea), 1, i % 3) END
FROM generate_series(1, 5000) AS i;
UPDATE h.coded SET value = substr('\xffffffff41ff'::bytea, 1 + id / 700 % 4) || value || '\xff' WHERE id % 700 = 3;
INSERT INTO a.coded SELECT * FROM h.coded ORDER BY id;
SELECT t.assert(t.same('SELECT * FROM coded WHERE hashint4(id) % 1 = 0 AND id % ' || step || ' = 3 % ' || step) > 5) FROM unnest('{1, 2, 7, 700}'::int[]) AS step;

-- Ranges over values of one length, with bounds that no value begins as, and with bounds that are values.
SELECT t.twin('keyed', 'id int, key uuid');
SELECT t.both($$INSERT INTO keyed SELECT i, overlay(md5(i::text) PLACING CASE i WHEN 1500 THEN repeat('0', 16) WHEN 1501 THEN repeat('f', 16) ELSE '' END FROM 1)::uuid
                FROM generate_series(1, 3500) AS i$$);
SELECT t.assert(t.same(format('SELECT id FROM keyed WHERE id %% 9 > 0 AND key %s %L', test, bound)) > 0)
FROM unnest('{<, <=, >, >=}'::text[]) AS test, unnest(ARRAY[rpad('2', 32, '0'), md5('7'), left(md5('7'), 16) || repeat('f', 16)]) AS bound;
SELECT t.equal(t.same(format('SELECT id FROM keyed WHERE key = %L', md5('7'))), 1);
