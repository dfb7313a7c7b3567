#!/usr/bin/env bash
# Text in libc's en_US.UTF-8, as a database's default collation and as a named one, is ordered as on heap, and
# by the engine's own threads.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

export LOCPATH=$scratch/locales
"$root/scripts/make-locale" en_US.UTF-8 "$LOCPATH"
start_warehouse
sql "CREATE DATABASE english TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER libc LOCALE 'en_US.UTF-8'"

sql '\connect english' -c 'CREATE EXTENSION aisle' -f "$root/tests/lib/twin.sql" -f "$root/tests/lib/twin_values.sql" -f - >/dev/null <<'SQL'
SET jit = off;
CREATE COLLATION public.american (provider = libc, locale = 'en_US.UTF-8');
SELECT t.assert('a' < 'B' AND 'é' < 'f' COLLATE public.american, 'the locale is not that of the bytes');

-- Cases, accents composed and not, signs that count only in a tie, and characters that the locale finds equal.
CREATE FUNCTION public.word(seed int, letters int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg((ARRAY['a', 'A', 'b', 'B', 'é', U&'e\0301', 'E', 'ß', 'ss', ' ', '-', '_', '1', 'Ω', '中', '😀', U&'\+0E0100', U&'\+0E0101', U&'\200B'])
                          [1 + abs(hashint4(seed * 8 + i)) % 19], '') FROM generate_series(1, letters) i);
SELECT t.twin('w', 'id int, few text, many text, named varchar(9) COLLATE public.american, padded char(8), long text');
CREATE TABLE public.words USING heap AS
SELECT i, public.word(i % 90, i % 90 % 4) few, public.word(i, 5) many, public.word(-i, i % 4) named, public.word(i + 1, i % 4) padded,
       CASE WHEN i % 200 = 0 THEN repeat('x', 900) || public.word(i, 2) ELSE '' END long FROM generate_series(1, 12000) i;
SELECT t.both('INSERT INTO w TABLE public.words');

SET aisle.threads = 3;
SELECT t.equal(t.same_order(format('SELECT id FROM w ORDER BY %s, id', keys)), 12000)
FROM unnest('{many, many DESC, "few NULLS FIRST, many", named DESC NULLS LAST, padded, long}'::text[]) keys;
SELECT t.equal(t.same_order(format('SELECT id FROM w ORDER BY %s, id LIMIT 70', keys)), 70)
FROM unnest('{many, "few DESC, many", padded DESC NULLS LAST, named}'::text[]) keys;
SELECT t.equal(t.same('SELECT id % 7, min(many), max(many), min(named), max(padded), max(few), max(long) FROM w GROUP BY 1'), 7);
SELECT t.assert(t.same(format('SELECT id FROM w WHERE %s', condition)) BETWEEN 1 AND 11999, condition)
FROM unnest(ARRAY[$$many BETWEEN 'b' AND 'E'$$, $$few > 'B'$$, 'many < few', $$padded <= 'é '$$, $$named >= 'ss'$$, $$many LIKE 'a%'$$]) condition;
SELECT t.equal(t.same_values('many < few, greatest(many, few), named > ''b''', 'w'), 12000);
SELECT t.equal(t.host_calls('many < few, named > ''b'', padded <= ''é''', 'w'), 0);
SELECT t.equal(t.same($$SELECT id, rank() OVER (PARTITION BY few ORDER BY padded DESC), min(many) OVER (ORDER BY id ROWS 5 PRECEDING) FROM w$$), 12000);
SELECT t.equal(t.same($$SELECT id % 3, string_agg(DISTINCT named, ''), percentile_disc(0.3) WITHIN GROUP (ORDER BY many) FROM w GROUP BY 1$$), 3);

-- A run too long for one thread, and then runs on disk.
SELECT t.equal(t.same_order($$SELECT md5(string_agg(x, '')) FROM (SELECT many || n AS x FROM w, generate_series(1, 6) n ORDER BY 1 OFFSET 0) s$$), 1);
SET aisle.spill_after = '64kB';
SELECT t.equal(t.same_order('SELECT id FROM w ORDER BY many DESC, id'), 12000);
SELECT t.equal(t.same('SELECT id, dense_rank() OVER (ORDER BY named), max(many) OVER (ORDER BY id ROWS 50 PRECEDING) FROM w'), 12000);
SQL
