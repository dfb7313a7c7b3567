-- Seeded random values, files and options through COPY, against the heap twin.
SELECT set_config('t.file', :'scratch' || '/random', false), setseed(0.5);
SET datestyle = 'ISO, MDY';

CREATE FUNCTION digits(count int) RETURNS text LANGUAGE sql
RETURN left(t.pick(substr((random() + 1)::numeric::text || t.below(1000000000), 4) || t.below(1000000000),
                   substr((random() + 1)::numeric::text, 4), repeat('9', 25), '0005' || repeat('0', 20)), count);

CREATE FUNCTION two(bound int) RETURNS text LANGUAGE sql RETURN lpad(t.below(bound)::text, 2, '0');

CREATE FUNCTION document(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    children int := CASE WHEN depth = 1 AND t.below(20) = 0 THEN 70 ELSE t.below(4) END;
BEGIN
    RETURN t.pick('', '', E' \n') || CASE t.below(2) + 2 * sign(depth)
    WHEN 0 THEN t.pick('null', 'true', 'false', '0', '-0.0', '10', '1.50e1', '12345678901234567890.5', '1E-7', '7e+30', '1e400')
    WHEN 1 THEN t.pick('""', '"a"', '"bé😀"', '"\"\\\/\b\f\n\r\t"', '"\u00e9\u0041\u65E5 \ud83d\ude00"', format('"%s"', md5(random()::text) || 'xyz'))
    WHEN 2 THEN format('[%s]', (SELECT string_agg(document(depth - 1), ',') FROM generate_series(1, children)))
    ELSE format('{%s}', (SELECT string_agg(format('"%s" : %s', t.pick('a', 'b', '\u0061', '', 'é', 'a long key ' || i), document(depth - 1)), ',')
                         FROM generate_series(1, children) AS i))
    END;
END $$;

-- Mostly what the threads parse, with edges and near misses.
CREATE FUNCTION spelling(family text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CASE family
    WHEN 'int' THEN RETURN t.pick('', '', '-') || t.pick(digits(1 + t.below(4)), digits(1 + t.below(20)),
        (2::numeric ^ t.pick('15', '31', '63')::int - t.below(2))::numeric(20)::text);
    WHEN 'number' THEN RETURN t.pick('', '-') || digits(t.below(8) + 12 * (t.below(10) / 9)) ||
        t.pick('.' || digits(t.below(4)), '.' || digits(t.below(20)), '') || t.pick('', '', '', 'e' || t.below(90) - 45);
    WHEN 'bool' THEN RETURN t.pick('t', 'F', 'true', 'False', 'YES', 'no', 'on', 'OFF', 'y', 'n', '1', '0', 'tr', 'o', 'of');
    WHEN 'date' THEN RETURN format(t.pick('%s-%s-%s', '%s-%s-%s', '%s%s%s', '%1$s%4$s%2$s%4$s%3$s', '%2$s%4$s%3$s%4$s%1$s', '%3$s%4$s%2$s%4$s%1$s'),
        t.pick('20' || two(40), '19' || two(100), two(100) || two(100), two(30) || '00'),
        t.pick('02', '3', '10', '11', two(14)), t.pick(two(32), two(32), t.below(13)::text), t.pick('-', '/', '.'));
    WHEN 'time' THEN RETURN t.pick(two(25), t.below(4)::text, '23') || ':' || t.pick(two(61), '59') ||
        t.pick('', ':' || two(61), ':' || t.pick(two(61), '59') || '.' || digits(t.below(11)));
    WHEN 'stamp' THEN RETURN spelling('date') || t.pick('', t.pick(' ', 'T') || spelling('time'), ' ' || spelling('time'),
        t.pick(' ', 'T') || spelling('time') || t.pick('Z', t.pick('+', '-') || two(17) || t.pick('', two(61), ':' || two(61))));
    WHEN 'uuid' THEN RETURN t.pick(md5(random()::text), upper(md5(random()::text)::uuid::text), md5(random()::text)::uuid::text);
    WHEN 'text' THEN RETURN (SELECT coalesce(string_agg(t.pick('a', 'b', ' ', ' ', 'é', '😀', ',', '"', '''', '\', '.', 'N', E'\n', E'\r', E'\t', '|'), ''), '')
                      FROM generate_series(1, t.below(8)));
    WHEN 'wide' THEN RETURN t.pick('', '-') || digits(t.below(20)) || digits(t.below(12)) || '.' || digits(t.below(14)) || t.pick('', '', 'e-9', 'E+12');
    WHEN 'array' THEN RETURN format(t.pick('{%s,%s}', '{%s, %s,%1$s}', '{"%s"}', '{%s ,%s}', '{}', '{{%s},{%s}}'),
        t.pick(t.below(100)::text, '-32768', '1.5', '2030-01-31'), t.pick('NULL', 'nULl', '"null"', '1', '7', '""', '"a\"\\b"', 'abcd', 'a\,b'));
    WHEN 'bytea' THEN RETURN t.pick('\x', '\x', '\X', '') || left(t.pick(md5(random()::text), upper(md5(random()::text))), t.pick('0', '2', '7', '32')::int);
    WHEN 'span' THEN RETURN concat_ws(' ', t.pick(NULL, t.below(9) || ' years'), t.pick(NULL, '-3 mons', '1 month'), t.pick(NULL, '+1 day', '-99999999 days'),
        t.pick(NULL, '25 hours', '2 minutes 1 second', '1 day', t.pick('', '-', '+1') || spelling('time'), '1 hour ' || spelling('time')));
    WHEN 'address' THEN RETURN concat_ws('.', t.below(270), t.pick('0', '255', '01'), t.below(256), t.pick('1', '1', NULL)) || t.pick('', '', '/' || t.below(35), '/08');
    WHEN 'json' THEN RETURN document(t.below(3));
    END CASE;
END $$;

CREATE FUNCTION misspelt(value text) RETURNS text LANGUAGE sql
RETURN t.pick(overlay(value PLACING t.pick('', ' ', '-', '+', '.', ':', '/', '0', 'e', 'g', 'Z', 'é')
                      FROM 1 + t.below(length(value) + 1) FOR t.below(2)),
              left(value, t.below(length(value))), t.pick('NaN', 'infinity', '-Infinity', 'epoch', '-0', '-0.0'));

-- A cast would cut long text short, where input refuses it.
CREATE FUNCTION is_valid(value text, type text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %L::%s', value, type);
    RETURN type !~ 'char\(' OR length(rtrim(value)) <= substring(type FROM '\d+')::int;
EXCEPTION WHEN data_exception THEN
    RETURN false;
END $$;

CREATE FUNCTION quoted(value text, quote text, escape text) RETURNS text LANGUAGE sql
RETURN quote || replace(CASE WHEN escape = quote THEN value ELSE replace(value, escape, escape || escape) END,
                        quote, escape || quote) || quote;

CREATE TABLE spellings USING heap AS
SELECT type, value, is_valid(value, type) AS valid FROM (
    SELECT types, CASE WHEN n % 5 = 0 THEN misspelt(spelling(family)) ELSE spelling(family) END AS value
    FROM (VALUES ('int', '{int2, int4, int8}'::text[]),
                 ('number', '{numeric, "numeric(7,2)", "numeric(18,0)", "numeric(38,12)", "numeric(3,5)", "numeric(9,-2)", float4, float8}'),
                 ('bool', '{bool}'), ('date', '{date}'), ('time', '{time, time(0), time(2)}'), ('uuid', '{uuid}'),
                 ('stamp', '{timestamp, timestamp(1), timestamptz, timestamptz(0)}'),
                 ('text', '{text, varchar(4), char(4)}'), ('array', '{int2[], int8[], float4[], date[], text[], varchar[]}'),
                 ('wide', '{numeric(38), "numeric(38,10)", "numeric(50,25)"}'), ('bytea', '{bytea}'), ('span', '{interval}'),
                 ('address', '{inet}'), ('json', '{json, jsonb}')) families (family, types),
         generate_series(1, CASE WHEN family = 'stamp' THEN 2500 WHEN family IN ('array', 'wide', 'bytea') THEN 300 ELSE 1000 END) n
    OFFSET 0) spelt, unnest(types) type;
INSERT INTO spellings SELECT 'jsonb', value, is_valid(value, 'jsonb')
FROM unnest(ARRAY['"\u0000"', '"\ud83d"', '"\ude00\ud83d"', '"\u12"', '"\x"', E'"\t"', '[1,]', '{"a":1,}', '[01]', '[1.]', '[.5]', '-', '1 2', 'truex', '',
                  repeat('[', 99) || repeat(']', 99), '[' || repeat('"ab",', 300) || '1]']) value;

-- Every valid spelling has its value, and every other its error.
CREATE FUNCTION check_spellings(wanted text, zone text, style text) RETURNS void LANGUAGE plpgsql
SET timezone = 'UTC' SET datestyle = 'ISO' AS $$
DECLARE
    content text;
    invalid text[];
BEGIN
    PERFORM set_config('timezone', zone, true), set_config('datestyle', style, true), t.twin('one', 'v ' || wanted);
    SELECT string_agg(line, '') FILTER (WHERE valid), array_agg(line) FILTER (WHERE NOT valid) INTO content, invalid
    FROM (SELECT quoted(value, '"', '"') || E'\n' AS line, CASE style WHEN 'MDY' THEN valid ELSE is_valid(value, type) END AS valid
          FROM spellings WHERE type = wanted OFFSET 0) judged;
    PERFORM t.write_file(repeat(content, 20000 / length(content) + 3)), t.same_copy('one', '(format csv)', '^\d+ rows');
    IF wanted ~ 'jsonb|\[\]' THEN
        PERFORM t.both(format('COPY one FROM %L (format csv)', current_setting('t.file')));
        EXECUTE format('SELECT t.assert(bool_and(ROW(v)::record *= ROW(v::text::%s)::record), %L) FROM a.one', wanted, 'the same bytes');
    END IF;
    PERFORM t.write_file(repeat(line, 1024)), t.same_copy('one', '(format csv)', '^22... .*column v')
    FROM unnest(invalid[:20] || invalid[cardinality(invalid) - 14:]) line;
    PERFORM t.both('DROP TABLE one');
END $$;

SELECT check_spellings(type, 'UTC', 'MDY') FROM spellings GROUP BY type ORDER BY type;
SELECT check_spellings(type, zone, style) FROM (VALUES
    ('date', 'UTC', 'DMY'), ('date', 'UTC', 'YMD'), ('timestamptz', 'America/New_York', 'DMY'),
    ('timestamptz', 'Australia/Lord_Howe', 'MDY'), ('timestamptz', 'Pacific/Apia', 'MDY'),
    ('timestamptz', '<+0530>-5:30', 'MDY'), ('timestamptz(0)', 'AAA3BBB', 'MDY')) settings (type, zone, style);

-- Random tables and formats, whole and then with damaged bytes.
DO $$
DECLARE
    types text[];
    csv boolean;
    delimiter text;
    quote text;
    escape text;
    marker text;
    ending text;
    clauses text;
    content bytea;
BEGIN
    FOR round IN 1..40 LOOP
        types := ARRAY(SELECT type FROM (SELECT DISTINCT type FROM spellings ORDER BY 1) known
                       ORDER BY random() LIMIT t.below(5)) || 'text'::text;
        csv := t.below(3) > 0;
        delimiter := t.pick(',', '|', E'\t', ' ', ':');
        quote := t.pick('"', '''');
        escape := t.pick(quote, '\');
        marker := t.pick('', '\N', 'null', '-1');
        ending := t.pick(E'\n', E'\r\n');
        clauses := format('(delimiter %L, null %L, header %s%s)', delimiter, marker, t.pick('true', 'false'),
                          CASE WHEN csv THEN format(', format csv, quote %L, escape %L', quote, escape) END);
        PERFORM t.twin('many', string_agg(format('c%s %s', n, type), ', ')) FROM unnest(types) WITH ORDINALITY c (type, n);

        SELECT convert_to(repeat(string_agg(line || ending, '' ORDER BY number), CASE round % 10 WHEN 0 THEN 700 ELSE 1600 / count(*)::int END), 'UTF8')
        INTO content FROM (
            SELECT number, string_agg(CASE
                WHEN t.below(10) = 0 THEN marker
                WHEN NOT csv THEN regexp_replace(value, E'[\\\\\r\n' || delimiter || ']', '\\\&', 'g')
                WHEN t.below(4) = 0 OR value ~ (E'[\\\\\r\n' || delimiter || quote || ']') THEN quoted(value, quote, escape)
                ELSE value END, delimiter ORDER BY n) AS line
            FROM unnest(types) WITH ORDINALITY c (wanted, n),
                 LATERAL (SELECT value, row_number() OVER () AS number FROM (
                     SELECT value FROM spellings WHERE type = wanted AND valid ORDER BY random() LIMIT 200) drawn) numbered
            GROUP BY number HAVING count(*) = cardinality(types)) lines;
        PERFORM set_config('aisle.threads', (1 + t.below(5))::text, true);
        PERFORM t.write_file(convert_to(array_to_string(array_fill(marker, ARRAY[cardinality(types)]), delimiter) || ending, 'UTF8') || content);
        PERFORM t.same_copy('many', clauses, '^\d+ rows');
        FOR damage IN 1..CASE round % 10 WHEN 0 THEN 1 ELSE 8 END LOOP
            PERFORM t.write_file(set_byte(set_byte(content, t.below(length(content)), t.below(256)), t.below(length(content)),
                                          ascii(t.pick(delimiter, quote, escape, E'\n', E'\r', 'x'))));
            PERFORM t.same_copy('many', clauses, '', 'loaded');
        END LOOP;
        PERFORM t.both('DROP TABLE many');
    END LOOP;
END $$;
