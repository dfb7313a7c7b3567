-- aisle.external_rows over many reads of its file, with long records, a dropped column, domains and bad rows.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE shape (gone int, id positive, note text, day date);
ALTER TABLE shape DROP gone;
CREATE TABLE want USING heap AS
    SELECT id, CASE id WHEN 7 THEN repeat(E'é|\n', 300000) WHEN 8 THEN NULL ELSE repeat('\', id % 5) END AS note,
           date '2024-01-01' + id AS day
    FROM generate_series(1, 20000) id;

\set file :scratch '/external.txt'
COPY (SELECT id::text, replace(note, E'\n', ' '), to_char(day, 'DD/MM/YYYY') FROM want
      UNION ALL VALUES ('0', 'not positive', ''), ('1', 'no such day', '30/02/2024'))
    TO :'file' (delimiter '|', null 'null', encoding 'latin9');

CREATE TABLE got USING heap AS
    SELECT * FROM aisle.external_rows(NULL::shape, :'file', ARRAY['escapechar', '\', 'datestyle', 'dmy', 'encoding', 'latin9', 'maxerrors', '3']);
SELECT t.equal((SELECT count(*) FROM got), 20000);
SELECT t.assert(NOT EXISTS (SELECT id, replace(note, E'\n', ' '), day FROM want EXCEPT TABLE got));

-- The nth bad row fails the statement.
SELECT t.fails(format('SELECT FROM aisle.external_rows(NULL::record, %L, %L) AS (id positive, note text, day date)', :'file',
                      ARRAY['escapechar', '\', 'datestyle', 'dmy', 'encoding', 'latin9', 'maxerrors', '2']), '22008');
