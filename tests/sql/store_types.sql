-- Every kind of type reads back as written, from the tail, from extents and from both.

CREATE TYPE mood AS ENUM ('low', 'fair', 'high');
CREATE TYPE pair AS (n int, label text);
CREATE DOMAIN price AS numeric(10, 2) CHECK (VALUE >= 0);
CREATE DOMAIN code AS varchar(12);

-- Seven values of each type; the eighth row of each round is null.
CREATE TABLE samples (name text, type text, literals text[]) USING heap;
INSERT INTO samples VALUES
    ('bool', 'bool', '{t,f,t,t,f,f,t}'),
    ('byte', '"char"', ARRAY['a', 'Z', '', '\377', '\200', '0', '\177']),
    ('int2', 'int2', '{0,-1,1,32767,-32768,7,8}'),
    ('int4', 'int4', '{0,-1,1,2147483647,-2147483648,7,8}'),
    ('int8', 'int8', '{0,-1,1,9223372036854775807,-9223372036854775808,7,8}'),
    ('oid', 'oid', '{0,1,2147483647,2147483648,4294967295,7,8}'),
    ('xid', 'xid', '{0,1,2147483647,2147483648,4294967295,7,8}'),
    ('xid8', 'xid8', '{0,1,9223372036854775808,18446744073709551615,5,7,8}'),
    ('lsn', 'pg_lsn', '{0/0,0/1,80000000/0,FFFFFFFF/FFFFFFFF,1/1,2/2,3/3}'),
    ('tid', 'tid', '{"(0,0)","(0,1)","(4294967295,65535)","(1,1)","(2,2)","(3,3)","(4,4)"}'),
    ('float4', 'float4', '{0,-0,NaN,Infinity,-Infinity,1e-45,0.1}'),
    ('float8', 'float8', '{0,-0,NaN,Infinity,-Infinity,5e-324,0.1}'),
    ('scales', 'numeric', '{1.0,1.00,1,-0.001,0,0.000,12345.678}'),
    ('unfit', 'numeric', '{NaN,Infinity,-Infinity,1e100,1e-100,9223372036854775808,1.50}'),
    ('edge', 'numeric', '{9223372036854775807,-9223372036854775808,0.000000000000000001,1,2,3,4}'),
    ('price', 'price', '{0,0.01,99999999.99,5,6,7,8}'),
    ('money', 'money', '{0,-1,1,92233720368547758.07,-92233720368547758.08,7,8}'),
    ('text', 'text', ARRAY['', ' ', 'a', 'Z', 'żółć', repeat('long', 100), 'a ']),
    ('icu', 'text COLLATE "en-x-icu"', ARRAY['', ' ', 'a', 'Z', 'żółć', 'B', 'a ']),
    ('padded', 'char(5)', ARRAY['', 'ab', 'ab ', 'abcde', 'ż', E'ab\t', 'Z']),
    ('code', 'code', '{"",a,b,c,d,e,f}'),
    ('name', 'name', ARRAY['', 'a', repeat('n', 63), 'Z', 'ż', 'b', 'c']),
    ('bytea', 'bytea', ARRAY['\x', '\x00', '\x0000', '\xff', '\x00ff', '\x80', '\x7f']),
    ('date', 'date', '{2030-05-01,infinity,-infinity,4713-01-01 BC,5874897-12-31,2000-01-01,1999-12-31}'),
    ('time', 'time', '{00:00,24:00,12:00:00.000001,01:00,02:00,03:00,04:00}'),
    ('timetz', 'timetz', '{12:00+00,13:00+01,00:00+15,24:00-15,01:00+00,02:00+00,03:00+00}'),
    ('stamp', 'timestamp', '{2030-05-01 09:00,infinity,-infinity,2000-01-01,1999-12-31,2001-01-01,2002-01-01}'),
    ('stamptz', 'timestamptz', '{2030-05-01 09:00+02,infinity,-infinity,2000-01-01,1999-12-31,2001-01-01,2002-01-01}'),
    ('span', 'interval', '{1 day,24 hours,1 mon,30 days,-1 day,0,1 year 1 us}'),
    ('uuid', 'uuid', ARRAY[md5('1'), md5('2'), md5('3'), repeat('0', 32), repeat('f', 32), md5('4'), md5('5')]),
    ('inet', 'inet', '{10.0.0.1,10.0.0.0/8,::1,255.255.255.255,0.0.0.0/0,fe80::/10,10.0.0.1/8}'),
    ('mac', 'macaddr', '{000000000000,ffffffffffff,800000000000,000000000001,000000000002,000000000003,000000000004}'),
    ('bits', 'varbit', '{"",0,1,00,10,111111111,000000000}'),
    ('json', 'json', ARRAY['{"a": 1,  "a": 2}', 'null', '[]', '1.0', '1.00', '"x"', '{}']),
    ('jsonb', 'jsonb', ARRAY['{"a": 1}', 'null', '[]', '1.0', '1.00', '"x"', '{}']),
    ('point', 'point', ARRAY['(0,0)', '(-0,0)', '(NaN,1)', '(1,2)', '(2,3)', '(3,4)', '(4,5)']),
    ('polygon', 'polygon', ARRAY['(0,0)', '((0,0),(1,1))', '((0,0),(1,1),(1,0))', '(1,2)', '(2,3)', '(3,4)', '(4,5)']),
    ('words', 'tsvector', ARRAY['', 'a', 'a:1 b:2', 'b', 'c', 'd', 'e']),
    ('ints', 'int8[]', ARRAY['{}', '{NULL}', '{1,2}', '[0:1]={1,2}', '{{1},{2}}', '{3}', '{-3}']),
    ('texts', 'text[]', ARRAY['{}', '{NULL}', '{a,b}', '{""}', '{{a},{b}}', '{Z}', '{ż}']),
    ('points', 'point[]', ARRAY['{}', '{NULL}', '{"(1,2)"}', '{"(2,2)"}', '{"(3,2)"}', '{"(4,2)"}', '{"(5,2)"}']),
    ('range', 'numrange', ARRAY['empty', '(,)', '[1.0,2)', '[1.00,2)', '[3,3]', '(,0)', '(0,)']),
    ('mood', 'mood', '{high,low,fair,low,high,fair,low}'),
    ('pair', 'pair', ARRAY['(,)', '(1,a)', '(1,)', '(2,"")', '(3,c)', '(4,d)', '(5,e)']);

SELECT t.twin('every', 'id int, ' || string_agg(format('%I %s', name, type), ', ')) FROM samples;

CREATE FUNCTION add_rows(first int, last int) RETURNS bigint LANGUAGE sql AS $$
    SELECT t.both(format('INSERT INTO every SELECT i, %s FROM generate_series(%s, %s) i',
                         string_agg(format('(%L::text[])[i %% 8]::%s', literals, type), ', '), first, last))
    FROM public.samples
$$;

CREATE FUNCTION check_layout(want_tail int, want_extents int) RETURNS void LANGUAGE sql AS $$
    SELECT t.equal(tail_rows, want_tail::bigint, 'tail rows'), t.equal(extents, want_extents::bigint, 'extents')
    FROM aisle.tables WHERE table_name = 'a.every'::regclass
$$;

SELECT add_rows(1, 20), check_layout(20, 0);
SELECT t.equal(t.same('TABLE every'), 20);

SELECT t.both('TRUNCATE every'), add_rows(1, 2500), check_layout(0, 1);
SELECT t.equal(t.same('TABLE every', engine => 'off'), 2500);

SELECT add_rows(2501, 2509), add_rows(2510, 3600), check_layout(9, 2);
SELECT t.equal(t.same('TABLE every', engine => 'off'), 3600);
SELECT t.equal(t.same('TABLE every'), 3600);

-- Each column alone, and the zone maps against the type's own order.
CREATE FUNCTION check_zone(column_ text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    zone record;
    holds boolean;
BEGIN
    SELECT * INTO STRICT zone FROM aisle.zone_maps
    WHERE table_name = 'a.every'::regclass AND extent = 0 AND column_name = column_;
    PERFORM t.equal(zone.nulls, 312::bigint, column_ || ' nulls');
    IF zone.minimum IS NULL THEN
        RETURN false;
    END IF;
    EXECUTE format('SELECT (SELECT %1$I = %2$L FROM h.every ORDER BY %1$I LIMIT 1)
                       AND (SELECT %1$I = %3$L FROM h.every ORDER BY %1$I DESC NULLS LAST LIMIT 1)',
                   column_, zone.minimum, zone.maximum) INTO holds;
    PERFORM t.assert(holds, format('%s from %s to %s', column_, zone.minimum, zone.maximum));
    RETURN true;
END $$;

SELECT t.equal(t.same(format('SELECT id, %I FROM every', name)), 3600) FROM samples;
SELECT t.equal(array_agg(name ORDER BY name), '{json,jsonb,pair,point,points,polygon,xid}', 'without zone maps')
FROM samples WHERE CASE WHEN name <> 'text' THEN NOT check_zone(name) END;

-- A rewrite, and COPY in both directions.
VACUUM FULL a.every;
SELECT check_layout(0, 1), t.equal(t.same('TABLE every', engine => 'off'), 3600);
SELECT t.both(format('COPY every TO %L (FORMAT binary)', :'scratch' || '/every'));
SELECT t.both(format('COPY every FROM %L (FORMAT binary)', :'scratch' || '/every'));
SELECT check_layout(0, 2), t.equal(t.same('TABLE every', engine => 'off'), 7200);

-- Toasted inputs outlive their table; rows larger than a page stay in the tail; batches are capped by bytes.
CREATE TABLE toasted (id int, packed text, loose text) USING heap;
ALTER TABLE toasted ALTER loose SET STORAGE external;
INSERT INTO toasted SELECT i, repeat(md5(i::text), 300), repeat(md5(i::text), 400) FROM generate_series(1, 5) i;
INSERT INTO toasted SELECT i, repeat(md5(i::text), 65536), NULL FROM generate_series(6, 45) i;
SELECT t.twin('large', 'id int, packed text, loose text');
SELECT t.both('INSERT INTO large SELECT * FROM toasted WHERE id <= 5');
SELECT t.both('INSERT INTO large SELECT * FROM toasted WHERE id > 5');
DROP TABLE toasted;
SELECT t.equal(tail_rows, 5::bigint), t.equal(extents, 3::bigint) FROM aisle.tables WHERE table_name = 'a.large'::regclass;
SELECT t.equal(t.same('SELECT id, md5(packed), md5(loose) FROM large'), 45);
ANALYZE a.large;
SELECT t.equal(reltuples, 45::real) FROM pg_class WHERE oid = 'a.large'::regclass;

-- ANALYZE computes expressions on a row's own wide values, and past its memory on an earlier row's.
CREATE TABLE documents USING aisle WITH (autovacuum_enabled = off) AS
SELECT i % 2 = 0 AS is_json, format(CASE i % 2 WHEN 0 THEN '[%s, "%s"]' ELSE '%s, %s' END, i, repeat('x', 9000)) AS body,
       i || repeat('y', 9000) AS note FROM generate_series(1, 200) i;
CREATE INDEX ON documents ((body::jsonb -> 0)) WHERE is_json;
CREATE STATISTICS notes ON (left(note, 4)) FROM documents;
ANALYZE documents;
SELECT t.equal((SELECT n_distinct FROM pg_stats_ext_exprs WHERE statistics_name = 'notes'), -1::real);
SET maintenance_work_mem = '1MB';
ANALYZE documents;
SELECT t.assert((SELECT -n_distinct BETWEEN 0.2 AND 0.4 FROM pg_stats_ext_exprs WHERE statistics_name = 'notes'));
RESET maintenance_work_mem;
-- So it does for an ancestor's expressions, whose columns have other numbers.
CREATE TABLE folders (note text, part int) PARTITION BY LIST (part);
CREATE TABLE folder PARTITION OF folders DEFAULT PARTITION BY LIST (part);
CREATE TABLE sheets (part int, note text) USING aisle;
ALTER TABLE folder ATTACH PARTITION sheets DEFAULT;
INSERT INTO folders SELECT note, 1 FROM documents;
CREATE STATISTICS filed ON (left(note, 4)) FROM folders;
ANALYZE folders;
SELECT t.equal((SELECT n_distinct FROM pg_stats_ext_exprs WHERE statistics_name = 'filed'), -1::real);

-- No columns, and the most that PostgreSQL allows.
SELECT t.twin('nothing', ''), t.both('INSERT INTO nothing DEFAULT VALUES');
SELECT t.both('INSERT INTO nothing SELECT FROM generate_series(1, 70000)');
SELECT t.equal(t.same('SELECT count(*) FROM nothing'), 1), t.equal(count(*), 70001::bigint) FROM a.nothing;

SELECT t.twin('wide', string_agg(format('c%s int2', i), ', ')) FROM generate_series(1, 1600) i;
SELECT t.both(format('INSERT INTO wide SELECT %s FROM generate_series(1, %s) i', string_agg('i + ' || c, ', '), n))
FROM generate_series(1, 1600) c, unnest('{2,200}'::int[]) n GROUP BY n;
SELECT t.equal(t.same('TABLE wide'), 202);
SELECT t.equal(maximum, '1800') FROM aisle.zone_maps WHERE table_name = 'a.wide'::regclass AND column_name = 'c1600';
