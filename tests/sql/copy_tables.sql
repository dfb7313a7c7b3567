-- COPY into tables with defaults, constraints, triggers and privileges, against the heap twin.
SELECT set_config('t.file', :'scratch' || '/tables', false);
SET aisle.threads = 4;

-- Fields find their columns past dropped, generated and omitted ones.
SELECT t.twin('shaped', $$a int, b int, c numeric, g int GENERATED ALWAYS AS (b * 2) STORED, id serial,
                          k bigint GENERATED ALWAYS AS IDENTITY, note text DEFAULT 'none', absent date$$);
SELECT t.both('ALTER TABLE shaped DROP a');
SELECT t.write_file(t.lines(E'%1$s,%1$s\n', 1, 140000));
SELECT t.same_copy('shaped (c, b)', '(format csv)', '^140000 rows', 'loaded 140000 rows');
SELECT t.write_file(t.lines(E'%1$s,%1$s\n', 1, 70000) || E'1,2000000000\n1\n');
SELECT t.same_copy('shaped (c, b)', '(format csv)', '22003.*line 70001: "1,2000000000"');

-- Constraints fail at the same row, with the same row in the detail.
SELECT t.write_file(t.lines(E'%1$s,"%1$s\n.50"\n', 1, 70000));
CREATE DOMAIN small AS int CHECK (VALUE < 69000);
CREATE DOMAIN present AS int NOT NULL;
CREATE DOMAIN code AS varchar(8);
SELECT t.twin('checked', columns), t.same_copy('checked (n, s)', '(format csv)', outcome, path), t.both('DROP TABLE checked')
FROM (VALUES ('n int CHECK (n > 0), s text', '^70000 rows', 'loaded 70000'),
             ('n numeric(9, 2) CHECK (n <> 68000), s char(12)', '23514.*68000.00.*line 135999', ''),
             ('n small, s text', '23514.*column n', ''),
             ('n int, s code', '22001.*column s', ''),
             ('n int, s text, more int NOT NULL', '23502.*line 1', ''),
             ('n int, s text, id serial, more int NOT NULL DEFAULT nullif(currval(''checked_id_seq''), 9)', '23502', ''),
             ('n int, s text, more int NOT NULL DEFAULT nullif(nextval(''checked_id_seq''), 2001), id serial', '23502.*line 2001', ''),
             ('n int, s text, more present', '^70000 rows', 'loaded 70000'),
             ('n int, s text, more text DEFAULT repeat(''x'', 2500)', '^70000 rows', 'loaded [1-9].*and [1-9]'))
     cases (columns, outcome, path);
SELECT t.twin('required', 'n present, s text');
SELECT t.write_file(t.lines(E'%s,x\n', 1, 2000) || E',x\n');
SELECT t.same_copy('required', '(format csv)', '23502.*line 2001, column n: null input');

CREATE TABLE a.stamped (n int, id uuid DEFAULT gen_random_uuid()) USING aisle;
SELECT t.write_file(t.lines(E'%s\n', 1, 3000));
SELECT t.assert((t.try_copy('a', 'on', 'stamped (n)', '')).path ~ 'loaded 3000 rows');

-- What the fast path leaves to PostgreSQL, and why.
SELECT t.twin('plain', 'n int');
SELECT t.same_copy('plain', 'WHERE n > 5', '^2995 rows', 'WHERE');
SELECT t.same_copy('plain', '(format csv, quote ''-'')', '^3000 rows', 'unusual');
SELECT t.same_copy('plain', '(freeze)', 'cannot perform COPY FREEZE');
SELECT t.same_copy('plain', '(format binary)', 'signature not recognized');
SELECT t.same_copy('plain', '(colour blue)', 'not recognized');
SELECT t.same_copy('plain (missing)', '', '42703');
SELECT t.same_copy('nowhere', '', '42P01');
SELECT t.assert((t.try_copy('a', 'off', 'plain', '')).path ~ 'aisle.engine is off');

CREATE FUNCTION doubled() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.n := 2 * NEW.n; RETURN NEW; END $$;
SELECT t.twin('triggered', 'n int');
SELECT t.both('CREATE TRIGGER doubled BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION doubled()');
SELECT t.same_copy('triggered', '', '^3000 rows', 'triggers');

-- Indexes get their entries, though the rows are sorted, and the first duplicate is the one named.
SELECT t.twin('keyed', 'n int PRIMARY KEY, word text'), t.both('CREATE INDEX ON keyed (upper(word)) WHERE n > 10');
ALTER TABLE a.keyed SET (organize_on = 'word');
SELECT t.write_file(t.lines(E'%1$s\tw%1$s\n', 1, 3000));
SELECT t.same_copy('keyed', '', '^3000 rows');
SELECT t.write_file(t.lines(E'%1$s\tw%1$s\n', 1, 3000) || t.lines(E'%s\ta\n', 999, 3000));
SELECT t.same_copy('keyed', '', 'duplicate key.*999.*line 3001');
SELECT t.twin('excluding', 'n int, EXCLUDE (n WITH =)'), t.write_file(t.lines(E'%s\n', 1, 3000));
SELECT t.same_copy('excluding', '', '^3000 rows', 'exclusion');

CREATE FUNCTION counted() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) FROM counting); END $$;
SELECT t.twin('counting', 'n int, earlier bigint DEFAULT counted()');
SELECT t.write_file(t.lines(E'%s\n', 1, 50));
SELECT t.same_copy('counting (n)', '', '^50 rows', 'volatile');

SELECT t.both('CREATE TABLE parent (n int) PARTITION BY RANGE (n)');
SELECT t.both('CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (2000)');
SELECT t.both('CREATE TABLE rest PARTITION OF parent DEFAULT');
SELECT t.write_file(t.lines(E'%s\n', 1, 3000));
SELECT t.same_copy('parent', '', '^3000 rows', '');
SELECT t.same_copy('low', '', 'partition constraint.*line 2000');
SELECT t.assert(outcome ~ '^3000 rows' AND path ~ 'partitioned') FROM t.try_copy('a', 'on', 'parent', '(skip_blank_lines)');

-- Privileges, row security and read-only transactions.
\set file :scratch/tables
CREATE ROLE copy_loader;
SET ROLE copy_loader;
SELECT t.fails(format('COPY a.plain FROM %L', :'file'), '42501');
SELECT t.fails('COPY a.plain FROM PROGRAM ''seq 3000''', '42501');
RESET ROLE;
GRANT pg_read_server_files TO copy_loader;
GRANT INSERT (n) ON a.stamped TO copy_loader;
SET ROLE copy_loader;
SELECT t.fails(format('COPY a.plain FROM %L', :'file'), 'permission denied for table plain');
SELECT t.fails(format('COPY a.plain FROM %L (skip_blank_lines) WHERE n > 0', :'file'), 'permission denied for table plain');
SELECT t.fails(format('COPY a.stamped FROM %L', :'file'), 'permission denied for table stamped');
COPY a.stamped (n) FROM :'file';
SELECT t.equal(:ROW_COUNT, 3000);
RESET ROLE;
SELECT t.equal(count(DISTINCT id), 3000) FROM a.stamped;
ALTER TABLE a.stamped ENABLE ROW LEVEL SECURITY;
SET ROLE copy_loader;
SELECT t.fails(format('COPY a.stamped (n) FROM %L', :'file'), 'not supported with row-level security');
SET row_security = off;
SELECT t.fails(format('COPY a.stamped (n) FROM %L', :'file'), 'would be affected by row-level security');
RESET ROLE;
DROP OWNED BY copy_loader;
DROP ROLE copy_loader;

CREATE TEMP TABLE scratch (n int) USING aisle;
BEGIN READ ONLY;
SELECT t.fails(format('COPY a.plain FROM %L', :'file'), '25006');
COPY scratch FROM :'file';
SELECT t.equal(sum(n), 4501500) FROM scratch;
COMMIT;

-- A program that fails loads nothing; one that is cut off by the end marker has not failed.
SELECT t.fails('COPY a.plain FROM PROGRAM ''seq 200000; exit 3''', '38000');
SELECT t.equal(count(*), 0) FROM a.plain;
COPY a.plain FROM PROGRAM 'seq 200000; printf ''%s\n'' ''\.''; exec yes';
SELECT t.equal(count(*), 200000) FROM a.plain;

-- The widest table.
SELECT t.twin('wide', rtrim(t.lines('c%s int,', 1, 1600), ','));
SELECT t.write_file(t.lines(repeat(E'%1$s\t', 1599) || E'0\n', 1, 300));
SELECT t.same_copy('wide', '', '^300 rows', 'loaded 300 rows');
