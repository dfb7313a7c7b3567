-- Keys are recorded, and neither enforced nor trusted.
CREATE TABLE shop (id INT4 NOT NULL PRIMARY KEY, "TOWN" NVARCHAR(20) NULL, size BYTEINT) DISTRIBUTE ON RANDOM;
CREATE TABLE sale (
    shop INTEGER REFERENCES shop (id), day DATE, amount NUMERIC, ratio FLOAT(15), rough FLOAT(6),
    CONSTRAINT one_a_day UNIQUE (day, shop)
) DISTRIBUTE ON HASH (shop) ORGANIZE ON (day, shop);
SET aisle.dialect = netezza;
INSERT INTO shop VALUES (1, 'Oslo', 1), (1, 'Oslo ', 2), (2, NULL, 3);
INSERT INTO shop VALUES (NULL, 'Oslo', 1);
--> ERROR:  null value*
INSERT INTO sale (SELECT 1, DATE '2030-01-01', 1.5, 0.123456789012, 0.123456789012);
INSERT INTO sale VALUES (1, '2030-01-01', 1, 1, 1), (9, '2030-01-02', 1, 1, 1);
SELECT count(*), count(DISTINCT "TOWN") FROM sale LEFT JOIN shop ON shop.id = sale.shop;
--> 5|2
SELECT amount, ratio, rough FROM sale ORDER BY amount DESC LIMIT 1;
--> 2|0.123456789012|0.12345679
ALTER TABLE sale RENAME COLUMN day TO sold;
SELECT table_name, constraint_name, kind, columns, refers_to FROM aisle.unenforced_keys ORDER BY kind;
--> sale|sale_shop_check|FOREIGN KEY|{shop}|shop (id)
--> shop|shop_id_check|PRIMARY KEY|{id}|
--> sale|one_a_day|UNIQUE|{sold,shop}|
ALTER TABLE sale DROP CONSTRAINT one_a_day RESTRICT;
ALTER TABLE sale ADD CONSTRAINT sale_key PRIMARY KEY (shop);

-- Layout.
CREATE TABLE first_column (a INT, b INT, native TEXT COLLATE "C" GENERATED ALWAYS AS (a::text) STORED);
CREATE TEMP TABLE copied AS SELECT a.* FROM shop a JOIN shop b ON (a.size = b.size) DISTRIBUTE ON (id);
ALTER TABLE first_column ADD COLUMN (c VARCHAR(2), d TIMESPAN) ORGANIZE ON (b, c);
ALTER TABLE first_column MODIFY COLUMN (c VARCHAR(5));
INSERT INTO first_column (a, b, c, d) VALUES (1, 2, 'abcde', '1 day');
ALTER TABLE sale ORGANIZE ON NONE;
GROOM TABLE first_column RECORDS ALL RECLAIM BACKUPSET NONE;
GENERATE EXPRESS STATISTICS ON first_column (a, b);
SELECT tablename, attname, distseqno FROM _v_table_dist_map WHERE schema = 'PUBLIC' ORDER BY 1;
--> FIRST_COLUMN|A|1
--> SALE|SHOP|1
SELECT tablename, attname, orgseqno FROM _V_TABLE_ORGANIZE_COLUMN ORDER BY 3;
--> FIRST_COLUMN|B|1
--> FIRST_COLUMN|C|2
SELECT objtype, used_bytes > 0, skew FROM _v_table JOIN _v_table_storage_stat USING (objid) WHERE _v_table.tablename = 'SALE';
--> TABLE|t|0
SELECT attname, format_type FROM _v_relation_column WHERE name = 'SHOP' AND attnotnull;
--> ID|INTEGER
SELECT relation, contype, attname FROM _v_relation_keydata WHERE constraintname = 'SALE_KEY';
--> SALE|p|SHOP
SELECT datasliceid, count(*), (SELECT count(*) FROM _v_dslice) FROM sale GROUP BY 1;
--> 1|3|1

-- Queries.
SELECT nvl(town, '?') FROM shop ORDER BY town LIMIT 1;
--> \?
SELECT decode(town, NULL, 'none', 'Oslo', 'capital', 'other'), nvl2(town, 1, 0) FROM shop ORDER BY size;
--> capital|1
--> other|1
--> none|0
UPDATE shop s SET s.size = 9 FROM sale WHERE sale.shop = s.id;
SELECT sum(size), add_months(DATE '2025-02-28', 1) FROM vendors..shop;
--> 21|2025-03-31
SELECT 1.5::NUMERIC, 'abc'::NVARCHAR(2), size + 1 AS next, next * 2 FROM shop WHERE next = 4;
--> 2|ab|4|8
CREATE MATERIALIZED VIEW towns AS SELECT town, id FROM shop ORDER BY town;
CREATE OR REPLACE MATERIALIZED VIEW towns AS SELECT town, size FROM shop ORDER BY size;
INSERT INTO shop VALUES (4, 'Bodø', 4);
ALTER VIEW towns MATERIALIZE REFRESH;
SELECT count(*), aisle.table_option('towns', 'organize_on') FROM towns;
--> 4|size
DROP VIEW towns;
SET CATALOG vendors;
SET CATALOG other;
--> ERROR:  SET CATALOG cannot leave the database "vendors"
DROP TABLE first_column IF EXISTS;
DROP TABLE first_column IF EXISTS;
DROP TABLE first_column;
--> ERROR:  relation "first_column" does not exist*
CREATE INDEX i ON shop (id);
--> ERROR:  *CREATE INDEX is not supported*

-- External tables have Netezza's defaults, and write what they can read back.
\set file :scratch/shop.txt
\set other :scratch/other.txt
CREATE TABLE memo (id INT, note VARCHAR(20), is_open BOOLEAN, at TIMESTAMP, price NUMERIC(5, 2));
INSERT INTO memo VALUES (1, 'a\b', true, '2030-01-31 23:59:58.5', 1.5), (2, NULL, NULL, NULL, NULL), (3, '', false, '2030-02-01', 0);
CREATE EXTERNAL TABLE :'file' USING (REMOTESOURCE 'ODBC') AS SELECT * FROM memo ORDER BY id;
SELECT pg_read_file(:'file');
--> 1|a\\b|1|2030-01-31 23:59:58.5|1.50
--> 2|NULL|NULL|NULL|NULL
--> 3||0|2030-02-01 00:00:00|0.00
-->
CREATE TABLE reread AS SELECT * FROM EXTERNAL :'file' SAMEAS memo USING (MAXERRORS 1);
INSERT INTO reread SELECT * FROM EXTERNAL :'file' USING (SKIPROWS 2);
SELECT count(*), (SELECT count(*) FROM (TABLE reread EXCEPT TABLE memo) AS strays) FROM reread;
--> 4|0
INSERT INTO memo VALUES (4, 'x;y' || chr(10), true, NULL, 1), (5, 'Null', true, NULL, 1);
CREATE EXTERNAL TABLE :'file' USING (DELIM ';') AS SELECT * FROM memo;
--> ERROR:  a value of column "note" could not be read back from the file
CREATE EXTERNAL TABLE outside SAMEAS memo
    USING (DATAOBJECT (:'other') DELIM ';' ESCAPECHAR '\' BOOLSTYLE Y_N DATESTYLE 'DMY' DATEDELIM '.' DECIMALDELIM ',' FILLRECORD);
INSERT INTO outside SELECT * FROM memo;
SELECT count(*), (SELECT count(*) FROM (TABLE outside EXCEPT TABLE memo) AS strays) FROM outside;
--> 5|0
INSERT INTO outside SELECT * FROM outside WHERE id = 1;
SELECT pg_read_file(:'other');
--> 1;a\\\\b;Y;31.01.2030 23:59:58.5;1,50
-->
CREATE EXTERNAL TABLE lines (line VARCHAR(99)) USING (DATAOBJECT (:'other'));
SELECT length(line) FROM lines;
--> 35
CREATE ROLE clerk;
GRANT ALL ON outside TO clerk;
SET ROLE clerk;
INSERT INTO outside VALUES (1);
--> ERROR:  permission denied*
RESET ROLE;
DROP TABLE outside, lines;
DROP ROLE clerk;
