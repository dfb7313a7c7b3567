-- COPY's syntax and options on the fast path: the rows, or the error and its context, are the heap twin's.
SELECT set_config('t.file', :'scratch' || '/formats', false);
SELECT t.twin('pair', 'n int NOT NULL, s text');

-- Runs are cut between records, whatever the number of threads, and the header is skipped once.
SELECT t.write_file(E'n,s\r\n' || t.lines(E'%s,"a\r\n""b"",\n"\r\n', 1, 200000));
SELECT set_config('aisle.threads', threads::text, false),
       t.same_copy('pair', '(format csv, header match)', '^200000 rows', 'loaded 200000 rows as 4 extents, and 0 ')
FROM unnest('{1, 2, 7, 64}'::int[]) threads;
SET aisle.threads = 3;
SELECT t.same_copy('pair (s, n)', '(format csv, header match)', 'column name mismatch.*line 1');

-- Little goes to the tail, and so does a small remainder.
TRUNCATE h.pair, a.pair;
SELECT t.write_file(t.lines(E'%s\tx\n', 1, count)), t.same_copy('pair', '', '^' || count || ' rows', path)
FROM (VALUES (0, 'loaded 0 rows as 0 extents, and 0 '), (1023, 'loaded 0 rows as 0 extents, and 1023 '),
             (1024, 'loaded 1024 rows as 1 extents, and 0 '), (65536, 'loaded 65536 rows as 1 extents, and 0 '),
             (65540, 'loaded 65536 rows as 1 extents, and 4 ')) cases (count, path);

-- Each awkward line comes first, amid good lines and last, in both formats and with both line endings.
DO $$
DECLARE
    line bytea;
    ending text;
    clauses text;
    good bytea;
BEGIN
    FOREACH line IN ARRAY ARRAY[
        '', '1', '1,a,', '1,a,b', ',a', '\\N,a', '1,', '1,""', '1,\\N', '1,"\\N"', 'x,a', ' 1 ,a', '"1",a', '"1"2,a"b"c',
        '1,"a', '1,a\\', '1,a\015', '1,a\015b', '1,a\012', '1,"a\015"', '1,"a\012"', '1,a\\\012b', '1,a\\\015', '1,\\,',
        '\\.', '\\.,a', '1,a\\.', '1,\\\\.', '"\\.",a', '\\.\015', '1,\000', '1,\\0', '1,\377', '1,\\377', '1,\342\202',
        '1,\342\202\254', '1,\\342\\x82\\254', '\\61,\\t\\q', '1,\355\240\200', '\357\273\2771,a']::bytea[] LOOP
        TRUNCATE h.pair, a.pair; -- or each digest would pass over all the loads that were taken back
        FOREACH ending IN ARRAY ARRAY[E'\n', E'\r\n'] LOOP
            good := convert_to(t.lines('%s,x' || ending, 1, 1100), 'UTF8');
            FOREACH clauses IN ARRAY ARRAY['(delimiter '','')', '(format csv)', '(format csv, escape ''\'', header)'] LOOP
                PERFORM t.write_file(content), t.same_copy('pair', clauses, '', 'loaded')
                FROM unnest(ARRAY[line || ending::bytea || good || '?'::bytea, good || line || ending::bytea || good,
                                  good || line]) content;
            END LOOP;
        END LOOP;
    END LOOP;
END $$;

SELECT t.write_file(t.lines(E'%s\tx\n', 1, 2000) || E'\\.\nnot read\n');
SELECT t.same_copy('pair', '', '^2000 rows', 'loaded 2000 rows');
SELECT t.write_file(t.lines(E'%s\tx\n', 1, 1999) || E'2000\tno line ending');
SELECT t.same_copy('pair', '', '^2000 rows', 'loaded 2000 rows');
SELECT t.write_file(t.lines(E'%s\tx\r', 1, 2000));
SELECT t.same_copy('pair', '', '^2000 rows', 'loaded 0 rows');

-- The first error in the file wins, whichever thread or stage meets it.
SELECT t.write_file(t.lines(E'%s,"\n"\n', 1, 70000) || first || t.lines(E'%s,x\n', 1, 70000) || second),
       t.same_copy('pair', '(format csv)', 'line 140000')
FROM unnest(ARRAY[E'x,x\n', E'1\n', E',x\n']) first, unnest(ARRAY[E'y,y\n', '1,"open']) second;

-- Nulls and empty strings.
SELECT t.twin('three', 'a text, b text, c int');
SELECT t.write_file(repeat(E',"",1\nNA,"NA",-1\n"",,"-1"\n', 500));
SELECT t.same_copy('three', format('(format csv, null %L%s)', marker, forced), '^1500 rows')
FROM unnest('{"", NA, -1}'::text[]) marker,
     unnest('{"", ", force_null (a, b, c)", ", force_not_null (a, c)", ", force_null (a, b), force_not_null (a, b)"}'::text[]) forced;

-- Encodings are converted ahead of the parser.  In SJIS the second byte of a character can be \ or |.
SELECT t.write_file(convert_to(t.lines(E'%s|' || word || E'\n', 1, 70000), encoding) || ending),
       t.same_copy('pair', format('(delimiter ''|'', encoding %L)', encoding), outcome)
FROM (VALUES ('LATIN1', 'déjà', ''::bytea, '^70000 rows'), ('SJIS', '表ポ', '', '^70000 rows'),
             ('SJIS', '表', '1|\225', '22021.*line 70001'), ('WIN1252', '€', '1|\201\012', '22P05.*line 70001'),
             ('WIN1252', '€', 'x|\0121|\201\012', '22P02.*line 70001')) cases (encoding, word, ending, outcome);

-- Extents end by bytes too, and a record may be longer than any buffer.
SELECT t.write_file(t.lines(E'%s\t' || repeat('wide ', 200000) || E'\n', 1, 40));
SELECT t.same_copy('pair', '', '^40 rows', 'loaded 40 rows as 2 extents');

-- Aisle's own options give what the twin gets from a tidy file, on both paths, with true line numbers.
SELECT t.twin('single', 's text');
TRUNCATE h.pair, a.pair;
CREATE FUNCTION own_options(target text, clauses text, untidy text, tidy text, failure text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own text := format('(trailing_delimiter, skip_blank_lines true, %s', clauses);
    want record;
    fast record;
    slow record;
BEGIN
    PERFORM t.write_file(tidy);
    want := t.try_copy('h', 'off', target, '(' || clauses);
    PERFORM t.write_file(untidy);
    fast := t.try_copy('a', 'on', target, own);
    slow := t.try_copy('a', 'off', target, own);
    PERFORM t.equal(fast.outcome, slow.outcome, own);
    IF failure IS NULL THEN
        PERFORM t.equal(fast.outcome, want.outcome, own), t.assert(slow.path ~ 'engine is off', slow.path),
                t.assert(fast.path ~ 'loaded [1-9]|WHERE', fast.path);
    ELSE
        PERFORM t.assert(fast.outcome ~ failure, fast.outcome);
    END IF;
END $$;

SELECT own_options('pair', format || ', delimiter ''|'', header match)' || filter,
                   replace(E'\nn|s|\n' || t.lines(E'%1$s|x|\n\n\n%1$s|\n%1$s||\n', 1, 700) || '1|x|' || bad, E'\n', ending),
                   E'n|s\n' || t.lines(E'%1$s|x\n%1$s|\n%1$s|\n', 1, 700) || '1|x', failure)
FROM unnest('{format csv, format text}'::text[]) format, unnest(ARRAY[E'\n', E'\r\n']) ending,
     (VALUES ('', '', NULL), (' WHERE n % 3 = 0', '', NULL), ('', E'\n\nx|x|\n\n', 'line 3505, column n'),
             ('', E'\n1|x||\n\n', 'extra data.*line 3504:'), ('', E'\n1|x|y\n', 'extra data.*line 3504:'))
         cases (filter, bad, failure);
SELECT own_options('pair', 'format csv)', t.lines(E'\n%1$s,"\n\n,",\n', 1, 70000) || E'x,\n' || t.lines(E'%s,\n', 1, 9), '',
                   'line 279999, column n');
SELECT own_options('single', 'format csv)', repeat(E'a,\n,\n', 1000) || E'\\.,\nb,\n,', repeat(E'a\n\n', 1000) || E'"\\."\nb\n\n');
\set file :scratch/formats
COPY h.pair TO :'file' (format binary);
SELECT t.assert((t.try_copy('h', 'on', 'pair', '(trailing_delimiter)')).outcome ~ 'not recognized'),
       t.assert((t.try_copy('a', 'on', 'pair', '(trailing_delimiter 7)')).outcome ~ 'requires a Boolean'),
       t.assert((t.try_copy('a', 'on', 'pair', '(format binary, skip_blank_lines)')).outcome ~ '0A000');
