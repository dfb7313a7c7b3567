-- Zone maps skip blocks and never an answer: special values, nulls, other types, other collations.

CREATE COLLATION case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TYPE grade AS ENUM ('c', 'b', 'a');

SELECT t.twin('z', 'id int, f float8, small int2, day date, n numeric, icu text COLLATE "en-x-icu", blind text COLLATE case_blind,
                    padded char(8), span interval, address inet, grade grade, long text COLLATE "en-x-icu"');

-- Every column rises with i, by its own order.  Row 5 has the odd values.
CREATE FUNCTION add_rows(first int, last int) RETURNS bigint LANGUAGE sql RETURN t.both(format($$
    INSERT INTO z
    SELECT i, CASE i WHEN 5 THEN 'NaN' WHEN 6 THEN NULL WHEN 7 THEN '-0' ELSE i::float8 END, i / 10, date '2030-01-01' + i / 10,
           CASE i WHEN 5 THEN 'NaN'::numeric ELSE i END, word, word, i + 10000,
           CASE i WHEN 5 THEN '24 hours' ELSE make_interval(days => i) END, inet '10.0.0.0' + i,
           (CASE WHEN i < 2000 THEN 'c' WHEN i < 7000 THEN 'b' ELSE 'a' END)::grade,
           CASE WHEN i = 5 THEN repeat('z', 300) WHEN i > 2048 THEN word END
    FROM generate_series(%s, %s) i, LATERAL (SELECT chr(CASE i %% 2 WHEN 0 THEN 65 ELSE 97 END + i / 1000) || i + 10000) w (word)
$$, first, last));

CREATE TABLE conditions (condition text, skips boolean) USING heap;
INSERT INTO conditions VALUES
    ('f > 9000', true), ('f <> 2', false), ('f >= 0', false), ('f = 0', true), ('f IS NULL', true),
    ('small = 7::int8', true), ('small = 100000', true),
    ('day < timestamp ''2030-01-02 09:00''', true), ('day = timestamp ''2030-01-02 09:00''', false),
    ('n > 8000', true), ('n = ''NaN''', true), ('n = 3000.00', true),
    ('icu < ''b''', true), ('icu < ''b'' COLLATE "C"', false), ('icu = ''D13000''', true), ('icu >= ''H''', true),
    ('blind = ''d13000''', true), ('padded = ''13000  ''', true), ('padded > ''17000''', true),
    ('span = ''1 day''', true), ('span >= ''20 years''', true), ('address < ''10.0.1.0''', true),
    ('grade = ''a''', true), ('grade < ''b''', true), ('long > ''y''', true), ('long <= ''c12100''', true);

CREATE FUNCTION check_answers() RETURNS void LANGUAGE sql AS $$
    SELECT t.equal(t.same('SELECT count(*), sum(id) FROM z WHERE ' || condition), 1) FROM conditions;
    SELECT t.same('SELECT id, f, n, span FROM z WHERE id < 10'),
           t.same('SELECT max(long), max(f), min(n), max(icu) FROM z'),
           t.same_order('SELECT f FROM z ORDER BY f DESC')
$$;

CREATE FUNCTION skips_blocks(condition text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT count(*), sum(id) FROM a.z WHERE ' || condition;
    RETURN (SELECT blocks_read < blocks_total FROM aisle.last_query);
END $$;

SELECT add_rows(1, 20), check_answers(), t.both('TRUNCATE z');
SELECT add_rows(1, 5000), add_rows(5001, 8192), check_answers();
SELECT t.equal(array_agg(condition), NULL, 'no block skipped') FROM conditions WHERE skips AND NOT skips_blocks(condition);
SELECT add_rows(1, 20), check_answers();

-- These change the order without rewriting a row, so the stored bounds must not be used.
SELECT t.both('ALTER TABLE z ALTER icu TYPE text COLLATE "C", ALTER blind TYPE text COLLATE "da-x-icu"'), check_answers();
SELECT t.both('ALTER TABLE z ALTER icu TYPE text COLLATE "da-x-icu"'), check_answers();
SELECT t.equal(count(minimum), 0::bigint) FROM aisle.zone_maps WHERE table_name = 'a.z'::regclass AND column_name = 'icu';
ALTER TYPE grade ADD VALUE 'd' BEFORE 'b';
INSERT INTO conditions VALUES ('grade > ''d''', true);
SELECT check_answers();
VACUUM FULL a.z;
SELECT check_answers(), t.assert(skips_blocks('icu >= ''H'''));
