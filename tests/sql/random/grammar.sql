-- What random tables hold and random queries are made of.  A new type, function or aggregate is a new row.

CREATE SCHEMA r;
CREATE COLLATION r.case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TYPE r.grade AS ENUM ('c', 'b', 'a', 'z');

-- Hides a constant from the planner, as a parameter of a generic plan is hidden.
CREATE FUNCTION r.late(value anyelement) RETURNS anyelement STABLE LANGUAGE plpgsql AS 'BEGIN RETURN value; END';

-- `canonical` picks one of the values that are equal but not identical, since a group may show any of them.
-- `ordinary` makes a value from the integer n.  `types` are what a column of the kind may be declared as.
CREATE TABLE r.kind (name text, types text[], canonical text, ordinary text, awkward text[]) USING heap;
INSERT INTO r.kind VALUES
    ('bool', '{bool}', '%s', 'n % 2 = 0', '{t,f}'),
    ('small', '{int2}', '%s', 'n % 1000', '{0,1,-1,2,7,100,32767,-32768}'),
    ('int', '{int4}', '%s', 'n', '{0,1,-1,2,3,10,-7,255,256,65536,2147483647,-2147483648}'),
    ('big', '{int8}', '%s', 'n * 1000003::int8',
     '{0,1,-1,3,4294967296,1152921504606846976,9223372036854775807,-9223372036854775808}'),
    ('numeric', '{numeric,numeric,"numeric(40,2)"}', 'trim_scale(%s)', 'round(n / 4.0, abs(n) % 3)',
     '{0,0.00,1,1.0,1.00,-1.5,2.5,0.005,-0.5,3,99999.999}'),
    ('numeric', '{numeric}', 'trim_scale(%s)', 'n * 0.25',
     '{NaN,1e17,-999999999999999999,1e30,0.000000000000000001,1e-25,123456789012345678901234567890.5}'),
    ('float', '{float8}', '(%s + 0::float8)', 'n / 4.0', '{0,-0,1,-1,0.1,2.5,NaN,Infinity,-Infinity,1e150,1e-150}'),
    ('real', '{float4}', '(%s + 0::float4)', 'n / 4.0', '{0,-0,1,0.1,2.5,NaN,Infinity,3e38}'),
    ('text', '{text,"text COLLATE \"C\"",varchar(40)}', '%s', $$'k' || n$$,
     '{""," ",a,A,ab,"ab ",abc,b,k1,k10,é,éa,日本語,%,_,a%b,abcdefghijklmnopqrstuvwxyz}'),
    ('icu', '{"text COLLATE \"en-x-icu\""}', '%s', $$chr(65 + abs(n) % 2 * 32 + abs(n) % 5) || n$$, '{"",a,A,b,Z,é,ab,"a b"}'),
    ('blind', '{"text COLLATE r.case_blind"}', 'lower(%s COLLATE "C")', $$chr(65 + abs(n) % 2 * 32) || n / 2$$, '{"",a,A,oak,OAK,Z}'),
    ('char', '{char(6),bpchar}', '(%s)::text', $$'k' || n % 1000$$, '{""," ",a,"a ",ab,k1,é,"a\t"}'),
    ('date', '{date}', '%s', $$date '2024-03-01' + n$$, '{2000-01-01,1999-12-31,2024-03-10,2024-11-03,2024-02-29,1950-06-01}'),
    ('date', '{date}', '%s', $$date '2024-03-01' + n$$, '{infinity,-infinity,"0001-01-01 BC",0900-01-01,20000-01-01}'),
    ('stamp', '{timestamp}', '%s', $$timestamp '2024-03-09' + n * interval '47 minutes'$$,
     '{2000-01-01,"1999-12-31 23:59:59.999999","2024-03-10 02:30","2024-11-03 01:30",2024-03-10,1950-06-01}'),
    ('zoned', '{timestamptz}', '%s', $$timestamptz '2024-11-02 00:00+00' + n * interval '47 minutes'$$,
     '{"2024-03-10 07:00+00","2024-11-03 05:30+00","2024-11-03 06:30+00","1999-12-31 23:59:59.5+00","1880-01-01 00:00+00"}'),
    ('zoned', '{timestamptz}', '%s', $$timestamptz '2024-03-09 00:00+00' + n * interval '47 minutes'$$,
     '{infinity,-infinity,"0500-01-01 00:00+00"}'),
    ('span', '{interval}', 'justify_interval(%s)', $$n * interval '12 hours'$$, '{0,"1 day","24 hours","1 month","30 days","-1 second"}'),
    ('grade', '{r.grade}', '%s', '(enum_range(NULL::r.grade))[abs(n) % 4 + 1]', '{a,b,c,z}'),
    ('uuid', '{uuid}', '%s', 'md5(n::text)', '{00000000-0000-0000-0000-000000000000,ffffffff-ffff-ffff-ffff-ffffffffffff}'),
    ('array', '{"int4[]"}', '%s', 'ARRAY[n % 3, n]', '{"{}","{1}","{1,NULL}","{0,0}"}');

-- In a form, @kind is any expression, #kind a constant, and ~ a comparison.  @ and # alone are of one random
-- kind.  A form that `fails` raises an error for some values.
CREATE TABLE r.form (kind text, form text, fails boolean) USING heap;

CREATE PROCEDURE r.add_forms(kind text, fails boolean, VARIADIC forms text[]) LANGUAGE sql
AS 'INSERT INTO r.form SELECT kind, unnest(forms), fails';

-- Those of kind "any" give the kind of their @.
CALL r.add_forms('any', false, 'CASE WHEN @bool THEN @ END', 'CASE WHEN @bool THEN @ WHEN @bool THEN # ELSE @ END',
    'coalesce(@, @)', 'coalesce(@, #)', 'nullif(@, #)', 'CASE @int WHEN #int THEN @ WHEN 1 THEN # END',
    'CASE @ WHEN # THEN @ WHEN @ THEN # ELSE @ END');
CALL r.add_forms('bool', false, '@ ~ @', '@ ~ #', '@ ~ #', '@ ~ #', '# ~ @', '@ IS NULL', '@ IS NOT NULL', '@ IN (#, #, #)',
    '@ NOT IN (#, #)', '@ BETWEEN # AND #', '@ NOT BETWEEN # AND #', '@ IS DISTINCT FROM @',
    '@bool AND @bool', '@bool AND @bool', '@bool OR @bool', '@bool OR @bool', 'NOT @bool', '@bool IS TRUE',
    '@bool IS NOT FALSE', '@bool IS UNKNOWN', '@int ~ @big', '@small ~ #big', '@int ~ #numeric', '@big ~ #float',
    '@real ~ @float', '@real ~ #float', '@numeric ~ @int', '@numeric ~ #numeric', '@int ~ ANY (#array)', '@int ~ ALL (#array)',
    '@date ~ #stamp', '@date ~ #zoned', '@stamp ~ #zoned', '@zoned ~ #date', '@zoned ~ #stamp', '@date ~ @stamp',
    '@zoned::date ~ #date', $$date_trunc('day', @zoned) ~ #zoned$$, '@char ~ #text', '@icu COLLATE "C" ~ #text',
    $$@text LIKE 'a%'$$, $$@text NOT LIKE 'k1%'$$, $$@text LIKE '%a_'$$, $$@text LIKE '_'$$, $$@text LIKE 'k%1%0'$$,
    '@text LIKE #text', $$@char LIKE 'a%'$$, $$@char LIKE 'ab'$$, $$@icu LIKE 'a%'$$, $$@text ILIKE 'A%'$$,
    'starts_with(@text, #text)');
CALL r.add_forms('small', false, '@small / 3::int2', '@small % 5::int2');
CALL r.add_forms('small', true, '@small + @small', '@int::int2', '-@small', '@numeric::int2');
CALL r.add_forms('int', false, '@small + 1', '@small * 3', '@int / 4', '@int % 7', '@int % -1', 'length(@text)', 'length(@char)',
    '@bool::int', 'abs(@small::int)', 'cardinality(@array)', 'greatest(@int, @int)', '@small::int / nullif(@small, 0)',
    '@int % nullif(@int, 0)');
CALL r.add_forms('int', true, '@int + @int', '@int - @small', '@int * @int', '@int / @int', '@int % @int', '-@int', 'abs(@int)',
    '@big::int', '@numeric::int', '@date - @date', 'CASE WHEN @bool THEN 10 / @int END');
CALL r.add_forms('big', false, '@int::int8 + @int', '@int::int8 * @int', '@big / 1000', '@big % 10', '@int - 1::int8');
CALL r.add_forms('big', true, '@big + @big', '@big * @int', '@big / @int', '-@big', 'abs(@big)', '@numeric::int8');
CALL r.add_forms('numeric', false, '@numeric + @numeric', '@numeric - @numeric', '@numeric * @numeric', '@numeric * @big',
    '@numeric + @int', '-@numeric', 'abs(@numeric)', 'round(@numeric)', 'round(@numeric, 1)', 'round(@numeric, -1)',
    'trunc(@numeric, 2)', 'round(@numeric, 30)', '@big::numeric', '@numeric / 3', 'nullif(extract(month FROM @date), 2)',
    'extract(dow FROM @zoned)', 'extract(hour FROM @zoned)', 'extract(minute FROM @stamp)', 'extract(week FROM @stamp)');
CALL r.add_forms('numeric', true, '@numeric::numeric(6,1)', '@numeric::numeric(20,4)', '@numeric / @numeric');
CALL r.add_forms('float', false, '@real::float8', '@big::float8', '@float - @int', '-@float', '@real * 2::float8',
    $$date_part('year', @zoned)$$, $$date_part('doy', @date)$$, 'extract(year FROM @date)::float8');
CALL r.add_forms('float', true, '@float + @float', '@float * @float', '@float / @float', '@numeric::float8', '@float / @real');
CALL r.add_forms('real', true, '@real + @real', '@real * @real', '@real / @real');
CALL r.add_forms('text', false, 'upper(@text)', '@text || @text', 'left(@text, 2)', '@char::text', '@int::text', '@grade::text');
CALL r.add_forms('char', false, '@text::char(3)');
CALL r.add_forms('date', false, '@date + 7', '@date - 400', '@stamp::date', '@zoned::date');
CALL r.add_forms('stamp', false, '@date::timestamp', '@zoned::timestamp', $$date_trunc('month', @stamp)$$,
    $$date_trunc('hour', @stamp)$$, $$date_trunc('week', @stamp)$$, $$@stamp + interval '36 hours'$$,
    $$@stamp + interval '1 month'$$, $$@zoned AT TIME ZONE 'Europe/London'$$);
CALL r.add_forms('zoned', false, '@date::timestamptz', '@stamp::timestamptz', $$date_trunc('day', @zoned)$$,
    $$date_trunc('hour', @zoned)$$, $$date_trunc('year', @zoned)$$, $$@zoned - interval '1 day'$$);
CALL r.add_forms('any', false, 'nullif(@, @)', 'least(@, @, #)', 'greatest(@, @)', 'CASE WHEN @bool THEN # WHEN @bool THEN # ELSE # END');
CALL r.add_forms('bool', false, '(@, @int) < (@, #int)', '(@, @) >= (#, #)', $$@text ILIKE '%K1%'$$, '@date ~ @zoned', '@stamp ~ @zoned',
    $$textregexeq(@text, '^[ak].*[0c]$')$$, '@numeric / 7 ~ @numeric');
CALL r.add_forms('int', false, 'strpos(@text, @text)', '@small - 7');
CALL r.add_forms('int', true, '@text::int', '@float::int', '@real::int');
CALL r.add_forms('numeric', false, '@numeric % nullif(@numeric, 0)', 'round(@numeric / nullif(@numeric, 0), 2)', 'ceil(@numeric)',
    'floor(@numeric / 3)', '@real::numeric', 'extract(second FROM @zoned)', 'nullif(extract(epoch FROM @stamp), 0)');
CALL r.add_forms('float', false, 'sqrt(abs(@float))', 'round(@float)', 'floor(@float)');
CALL r.add_forms('float', true, 'ln(@float)', 'exp(@float)', '@float ^ @float');
CALL r.add_forms('text', false, 'lower(@text)', 'substr(@text, @int, 3)', 'right(@text, @small)', 'btrim(@text, @text)',
    $$replace(@text, @text, 'é')$$, 'split_part(@text, @text, -1)', 'lpad(@text, 5, @text)', 'concat(@text, @int, @char)',
    $$regexp_replace(@text, '([a-z]+)(\d*)', '\2\1', 'g')$$, $$substring(@text FROM '(.)b')$$, $$to_char(@zoned, 'YYYY-MM Dy')$$);
CALL r.add_forms('stamp', false, $$@date - interval '1 month 1 hour'$$);
CALL r.add_forms('zoned', false, $$@zoned + interval '1 month 2 days 3 hours'$$, $$@stamp AT TIME ZONE 'America/New_York'$$);

-- Aggregates whose result does not depend on the order of the rows.
CREATE TABLE r.aggregate (kind text, form text) USING heap;
INSERT INTO r.aggregate VALUES
    ('big', 'count(*)'), ('big', 'count(*)'), ('big', 'count(@)'), ('big', 'count(@)'), ('big', 'count(DISTINCT @)'),
    ('big', 'sum(@small)'), ('big', 'sum(@int)'), ('big', 'sum(DISTINCT @int)'), ('numeric', 'sum(@big)'),
    ('numeric', 'sum(@numeric)'), ('numeric', 'sum(@numeric)'), ('numeric', 'avg(@numeric)'), ('numeric', 'avg(@int)'),
    ('numeric', 'avg(@big)'), ('numeric', 'avg(DISTINCT @small)'), ('numeric', 'var_pop(@int)'), ('int', 'bit_xor(@int)'),
    ('float', 'sum(@int::float8)'), ('float', 'avg(@small::float4)'), ('bool', 'bool_and(@bool)'), ('bool', 'bool_or(@bool)'),
    ('int', 'bit_and(@int)'), ('big', 'bit_or(@big)'), ('numeric', 'stddev(@numeric)'), ('numeric', 'var_samp(DISTINCT @big)'),
    ('int', 'mode() WITHIN GROUP (ORDER BY @int)'), ('date', 'percentile_disc(0.3) WITHIN GROUP (ORDER BY @date DESC)'),
    ('float', 'percentile_cont(0.5) WITHIN GROUP (ORDER BY @small)'), ('big', 'rank(#int) WITHIN GROUP (ORDER BY @int)'),
    ('text', 'string_agg(DISTINCT @int::text, '','')');
INSERT INTO r.aggregate
SELECT name, format('%s(@%s)', extreme, name) FROM (SELECT DISTINCT name FROM r.kind ORDER BY 1) kinds, unnest('{min,max}'::text[]) extreme
WHERE name NOT IN ('bool', 'uuid');

-- Keys that join across types.
CREATE TABLE r.cross_key (kind text, other text) USING heap;
INSERT INTO r.cross_key VALUES ('int', 'big'), ('small', 'int'), ('int', 'numeric'), ('real', 'float'), ('char', 'text'), ('date', 'stamp');
