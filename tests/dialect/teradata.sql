-- A statement's own syntax shows its vendor.
CREATE SET TABLE shop, FALLBACK, NO BEFORE JOURNAL, CHECKSUM = DEFAULT, DEFAULT MERGEBLOCKRATIO (
    id INTEGER NOT NULL, "Town" VARCHAR(8) CHARACTER SET LATIN NOT CASESPECIFIC COMPRESS ('a', 'b'),
    code CHAR(3) CASESPECIFIC, floors BYTEINT COMPRESS, acct# DECIMAL TITLE 'Account'
) UNIQUE PRIMARY INDEX (id);
--> WARNING:  FALLBACK does not protect table shop: this server has no standby
SELECT aisle.table_option('shop', 'distribute_on'), aisle.table_option('shop', 'organize_on');
--> id|id
SET aisle.dialect = teradata;

-- Types keep their limits.
INS shop (1, 'Oslo', 'ab', 127, 1.5);
INS shop (2, 'Kristiansand', 'ab', 1, 1);
--> ERROR:  *type_limit_of_town*
INS shop (2, 'Oslo', 'ab', 128, 1);
--> ERROR:  *type_limit_of_floors*
SEL acct#, "TOWN" FROM shop;
--> 2|Oslo

-- SET: VALUES and UPDATE fail, and SELECT skips.  Nulls, cases and trailing blanks do not tell rows apart.
CT visit (shop INTEGER, who VARCHAR(9), paid NUMBER, tag VARCHAR(2) CS);
INS visit (1, 'Åse', NULL, 'a');
INS visit (1, 'åSE  ', NULL, 'a ');
--> ERROR:  *visit_is_a_set_table*
INS visit (1, 'Åse', NULL, 'A');
INSERT INTO visit SEL 1, 'ÅSE', NULL, 'a';
INSERT visit SEL 2, 'Bo', 1.0, 'a' UNION ALL SEL 2, 'BO', 1.00, 'a';
SEL count(*) FROM visit;
--> 3
UPD visit SET visit.tag = 'a' WHERE shop = 1;
--> ERROR:  *visit_is_a_set_table*
SET aisle.duplicate_rows = error;
INSERT visit SEL * FROM visit;
--> ERROR:  *visit_is_a_set_table*
RESET aisle.duplicate_rows;
INSERT shop SEL * FROM shop;
INSERT shop SEL id, 'Bergen', code, floors, acct# FROM shop;
--> ERROR:  *shop_id_idx*
CREATE TABLE wide_keys (a BIGINT);
INSERT wide_keys SEL 1 UNION ALL SEL 4294967296 UNION ALL SEL -1;
SEL count(*) FROM wide_keys;
--> 3

-- It stays SET as its columns change, and its copies are SET too.
ALTER TABLE visit ADD note VARCHAR(5), ADD stars BYTEINT DEFAULT 3;
INS visit (2, 'Bo', 1, 'a', 'new', 3);
ALTER TABLE visit DROP note;
--> ERROR:  could not create unique index*
DEL visit WHERE note = 'NEW';
ALTER TABLE visit DROP note;
INS visit (2, 'bo', 1, 'a', 3);
--> ERROR:  *visit_is_a_set_table*
CREATE TABLE visit_copy AS visit WITH DATA;
INS visit_copy (2, 'bo', 1, 'a', 3);
--> ERROR:  duplicate key*
CREATE MULTISET TABLE visit_bag AS visit WITH DATA AND STATISTICS;
INSERT visit_bag SEL * FROM visit;
CREATE TABLE visitors AS (SEL who FROM visit_bag) WITH DATA;
CREATE TABLE heap_of AS (SEL who FROM visit_bag) WITH DATA NO PRIMARY INDEX;
CREATE TABLE none_of (name) AS (SEL who FROM visit_bag) WITH NO DATA UNIQUE PRIMARY INDEX (name);
SEL (SEL count(*) FROM visit_bag), (SEL count(*) FROM visitors), (SEL count(*) FROM heap_of), (SEL count(*) FROM none_of);
--> 6|2|6|0
SEL aisle.table_option('visitors', 'distribute_on'), aisle.table_option('heap_of', 'distribute_on');
--> who|random

-- A unique index admits one null.
INS none_of (NULL);
CREATE MULTISET TABLE badge (n INTEGER, name VARCHAR(5) UPPERCASE, m INTEGER UNIQUE) INDEX by_name (name);
INS badge (1, 'åse', NULL);
INS badge (2, 'bo', NULL);
--> ERROR:  duplicate key*
SEL name, aisle.table_option('badge', 'distribute_on') FROM badge;
--> ÅSE|m
DROP INDEX by_name ON badge;
CREATE UNIQUE INDEX (n, name), INDEX (n) ON badge;
DROP INDEX (n, name) ON badge;
DROP INDEX (n, name) ON badge;
--> ERROR:  table badge has no index on (n, name)

-- Case-blind columns compare, group, join, match and prune that way, in the engine.
CREATE MULTISET TABLE sale (town VARCHAR(12), n INTEGER) PRIMARY INDEX (town);
INSERT sale SEL CASE i MOD 2 WHEN 0 THEN 'town ' ELSE 'TOWN ' END || (i MOD 101 + 100), i FROM generate_series(1, 40400) AS i;
CALL aisle.groom('sale');
INS shop (3, 'Town 107 ', 'x', 1, 1);
SET aisle.engine = required;
SEL count(*) FROM sale WHERE town = 'tOwN 107  ';
--> 400
SEL blocks_read * 10 < blocks_total FROM aisle.last_query;
--> t
SEL count(*) FROM sale WHERE town IN ('Town 107', 'town 108') OR town BETWEEN 'TOWN 199' AND 'town 200';
--> 1600
SEL blocks_read * 4 < blocks_total FROM aisle.last_query;
--> t
SEL count(*), count(DISTINCT town) FROM (SEL town FROM sale GROUP BY town) AS towns;
--> 101|101
SEL count(*) FROM sale JOIN shop ON sale.town = shop.town;
--> 400
SEL count(*) FROM sale WHERE town LIKE 'ToWn 10%' AND town NOT LIKE ANY ('%X') AND position('WN' IN town) = 3;
--> 4000
SEL count(*) FROM sale WHERE town (CASESPECIFIC) = 'town 107';
--> 200
RESET aisle.engine;
SEL count(*) FROM visit a, visit b WHERE a.who = b.tag OR b.tag = 'A' (NOT CS);
--> 9
SEL code || '!', chars(code), oreplace(town, 'o', '0'), index(town, 'SL') FROM shop WHERE id = 1;
--> ab !|3|Osl0|2

CT coded (blind CHAR(2) CHECK (blind LIKE 'a%'), exact CHAR(2) CHECK (exact NOT LIKE 'a%' AND exact LIKE '_ ') CASESPECIFIC);
INS coded ('A', 'A');
INS coded ('b', 'A');
--> ERROR:  *coded_blind_check*
INS coded ('A', 'a');
--> ERROR:  *coded_exact_check*

-- Ranges include their ends, and refuse what is outside.
CREATE MULTISET TABLE day_sale (day_of DATE FORMAT 'YY/MM/DD', n INTEGER) PRIMARY INDEX (n)
    PARTITION BY RANGE_N(day_of BETWEEN DATE '2000-01-01' AND DATE '2029-12-31' EACH INTERVAL '1' DAY);
INS day_sale ('2029-12-31', 1);
INS day_sale ('2030-01-01', 1);
--> ERROR:  *row_is_in_a_range*
INS day_sale (NULL, 1);
--> ERROR:  *row_is_in_a_range*
ALTER TABLE day_sale MODIFY PRIMARY INDEX DROP RANGE BETWEEN '2029-01-01' AND '2029-12-31' EACH INTERVAL '1' DAY
    ADD RANGE BETWEEN '2030-01-01' AND '2030-12-31' EACH INTERVAL '1' DAY WITH DELETE;
INS day_sale ('2030-01-01', 2);
INS day_sale ('2029-06-01', 3);
--> ERROR:  *row_is_in_a_range*
SEL n, aisle.table_option('day_sale', 'organize_on') FROM day_sale;
--> 2|day_of, n
INS day_sale ('2030-07-01', 4);
CREATE MULTISET TABLE old_sale (day_of DATE, n INTEGER);
ALTER TABLE day_sale MODIFY DROP RANGE BETWEEN '2030-01-01' AND '2030-12-31' ADD RANGE BETWEEN '2030-07-01' AND '2031-06-30'
    WITH INSERT INTO old_sale;
SEL day_sale.n, old_sale.n FROM day_sale, old_sale;
--> 4|2
CT graded (n INTEGER, m INTEGER) PRIMARY INDEX (n) PARTITION BY (CASE_N(n < 5, m < 9), RANGE_N(m BETWEEN 1, 3 AND 4, 7 AND *, UNKNOWN));
INS graded (1, NULL);
INS graded (6, 2);
INS graded (NULL, 2);
--> ERROR:  *row_has_a_partition"
INS graded (6, 9);
--> ERROR:  *row_has_a_partition"
INS graded (1, 5);
--> ERROR:  *row_is_in_a_range_2"

-- A volatile table empties at each commit, unless it says not to.
CREATE VOLATILE TABLE scratch (n INTEGER);
CREATE MULTISET VOLATILE TABLE kept, NO LOG AS (SEL 1 AS n) WITH DATA ON COMMIT PRESERVE ROWS;
BT;
INS scratch (1);
SEL count(*) FROM scratch;
--> 1
ET;
SEL (SEL count(*) FROM scratch), (SEL count(*) FROM kept);
--> 0|1

-- Queries.
CREATE MULTISET TABLE score (team INTEGER, points INTEGER);
INSERT score VALUES (1, 5), (1, 7), (2, NULL), (2, 3), (3, 7);
LOCKING ROW FOR ACCESS SEL TOP 2 points FROM score ORDER BY 1;
-->
--> 3
SEL TOP 1 WITH TIES points FROM score ORDER BY points DESC;
--> 7
--> 7
SEL * FROM score QUALIFY row_number() OVER (PARTITION BY team ORDER BY points DESC) = 1 WHERE team NE 3 ORDER BY -team;
--> 2|3
--> 1|7
SEL team, rank() OVER (ORDER BY sum(points)) AS place FROM score GROUP BY 1 QUALIFY place = 3;
--> 1|3
SEL DISTINCT points FROM score QUALIFY count(*) OVER (PARTITION BY points) > 1;
--> 7
SEL team FROM score AS s WHERE points = (SEL points FROM score WHERE team = s.team QUALIFY rank() OVER (ORDER BY points) = 1)
MINUS SEL TOP 0 team FROM score ORDER BY 1;
--> 1
--> 3
REPLACE VIEW best AS LOCKING score FOR ACCESS SEL * FROM score QUALIFY rank() OVER (ORDER BY points DESC) = 1;
SET aisle.engine = required;
SEL count(*) FROM best WHERE team > 1;
--> 1
RESET aisle.engine;
SEL sum(points) OVER (ORDER BY points) FROM score WHERE team = 1;
--> 12
--> 12
SET aisle.engine = required;
SEL team * 10 AS tens, tens + 1 next, sum(points) AS total, total * 2 FROM score WHERE next > 11 GROUP BY 1, 2 HAVING total > 3;
--> 30|31|7|14
RESET aisle.engine;
SEL points + 100 AS team, sum(team) AS points FROM score WHERE team = 3 AND points > 0 GROUP BY 1;
--> 107|3
SEL count(*) FROM (SEL * FROM score SAMPLE 2) AS s;
--> 2
SEL CAST(2.7 AS INTEGER), CAST(2.5 AS DECIMAL), CAST(-3.5 AS DECIMAL), 0.125 (DECIMAL(3, 2)), extract(YEAR FROM DATE '2025-02-03') / 10;
--> 2|2|-4|0.12|202
SEL '03/02/2025' (DATE, FORMAT 'DD/MM/YYYY'), add_months(DATE '2025-02-28', 1), DATE - DATE, zeroifnull(nullifzero(0)), 2 ** 3 (TITLE 'x');
--> 2025-02-03|2025-03-28|0|0|8
UPDATE s FROM score AS s, shop SET points = shop.floors WHERE s.team = shop.id;
SEL sum(points) FROM score;
--> 258
DEL score ALL;
CREATE MULTISET TABLE price (whole INTEGER, cents DECIMAL(5, 2));
INSERT price VALUES (2.9, 0.125), (-1.5e0 (FLOAT), 0.135);
MERGE price USING (SEL 7 AS n) AS new ON whole = n WHEN NOT MATCHED THEN INSERT (n, 0.145);
UPDATE price SET cents = CASE WHEN whole = 7 THEN cents + 0.005 ELSE cents END;
SEL whole, cents, DATE '2030-01-01' + whole + INTERVAL '1' MONTH - INTERVAL '1' DAY FROM price ORDER BY 1;
--> -1|0.14|2030-01-30
--> 2|0.12|2030-02-02
--> 7|0.14|2030-02-07

-- A join index answers for its tables, and follows their changes.
CREATE JOIN INDEX town_totals, NO FALLBACK AS SELECT town, sum(n) AS total, count(*) AS sales FROM sale GROUP BY 1 PRIMARY INDEX (town);
CREATE JOIN INDEX shop_sales AS SELECT (s.id, s.floors), (l.n, l.ROWID) FROM shop s JOIN sale l ON s.town = l.town PRIMARY INDEX (id);
INS sale ('TOWN 107', -1);
SEL count(*) FROM sale WHERE town = 'town 107' GROUP BY town;
--> 401
SEL count(*) FROM shop JOIN sale ON shop.town = sale.town WHERE floors = 1;
--> 401
SEL join_indexes FROM aisle.last_query;
--> {shop_sales}
CREATE HASH INDEX by_n (n) ON sale;
DROP JOIN INDEX town_totals;
DROP HASH INDEX by_n;
DROP JOIN INDEX shop_sales;
SEL indextype, uniqueflag, columnname FROM DBC.IndicesV WHERE TableName = 'SHOP';
--> P|Y|id
SEL vproc, currentperm > 0, hashamp(hashbucket(hashrow('a', 1))), hashamp() FROM DBC.TableSizeV WHERE TableName = 'Sale';
--> 0|t|0|0

-- Around the DDL.
COLLECT STATISTICS COLUMN (team, points), COLUMN (team) ON score;
COLLECT STATS ON score COLUMN PARTITION;
COLLECT STATS ON score COLUMN missing;
--> ERROR:  column "missing" of relation "score" does not exist
CREATE DATABASE mart FROM dbc AS PERM = 10e6, SPOOL = 1e6;
SET QUERY_BAND = 'job=nightly;' FOR SESSION;
DATABASE mart;
CT "A name of more than sixty-three characters, which differs only at its end: 1" (n INTEGER);
CT "A name of more than sixty-three characters, which differs only at its end: 2" (n INTEGER);
RENAME TABLE "a NAME of more than sixty-three characters, which differs only at its end: 2" TO mart.short;
COMMENT ON TABLE short AS 'renamed';
COMMENT ON mart.short.n 'a number';
HELP TABLE short;
--> n|integer|Y||a number
SEL count(*) FROM mart.short;
--> 0
DATABASE nowhere;
--> ERROR:  schema "nowhere" does not exist*

-- Words that a query makes up ignore case too, and an exact column knows the cases of all letters.
CREATE TABLE band AS (SEL 'Shop' AS kind, CASE WHEN id > 1 THEN 'High' ELSE 'Low' END AS size FROM public.shop) WITH DATA;
SEL count(*), upper('åse' (CASESPECIFIC)) FROM band WHERE kind = 'SHOP' AND size = 'low ';
--> 1|ÅSE

-- Trailing blanks are kept by functions, and count in no comparison.
CREATE MULTISET TABLE word (v VARCHAR(5), c CHAR(4) CS);
INSERT word VALUES ('ab', 'ab'), ('AB ', 'a');
SET aisle.engine = required;
SEL count(*), count(DISTINCT substr(v, 1, 3)), max(substring(c FROM 2 FOR 2) || upper(c) || '.') FROM word
WHERE v || '' = 'ab' AND trim(v) IN ('AB  ', 'x') AND substr(c, 4, 1) = ' ' AND 'full' = 'FULL ';
--> 2|1|b AB  .
RESET aisle.engine;
CREATE TABLE "Words" ("a word") AS (SEL v FROM word) WITH NO DATA;
INS words ('too long');
--> ERROR:  *type_limit_of_a word*

-- A copy keeps UPPERCASE, and has no ranges if it lists its own indexes.
CREATE TABLE badges AS public.badge WITH NO DATA;
INS badges (1, 'oak', 1);
CREATE TABLE any_day AS public.day_sale WITH NO DATA PRIMARY INDEX (n);
INS any_day ('1990-01-01', 1);
SEL name FROM badges, any_day;
--> OAK
