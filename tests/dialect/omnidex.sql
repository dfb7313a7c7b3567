SET aisle.dialect = omnidex;
CREATE TABLE "PEOPLE" ("HOME" CHARACTER(4) OMNIDEX, "BORN" ANSI DATE OMNIDEX, "AGE" INTEGER) IN "town.xml";
INSERT INTO people SELECT 'h' || i % 3, '2000-01-01', i FROM generate_series(1, 10) AS i;

-- A rollup answers for its table.
CREATE TABLE "BY_HOME" PHYSICAL "dat/homes.dat" ("HOME" CHARACTER(4) OMNIDEX BITMAP, "HEADS" UNSIGNED INTEGER,)
    AS "select HOME, count(*) NUM_PEOPLE from PEOPLE group by HOME" IN "town.xml";
--> NOTICE:  the rollup is a join index*
UPDATE ROLLUPS;
INSERT INTO people VALUES ('h1', NULL, 11);
SELECT heads FROM by_home WHERE home = 'h1';
--> 5
SELECT index_name FROM aisle.join_indexes;
--> by_home
DROP TABLE by_home;

PARTITION people BY "case when age < 4 then 'young' else 'old' end" IN "dat";
--> NOTICE:  no files are written*
--> old|8
--> young|3
PARTITION people INTO 2;
--> NOTICE:  no files are written*
--> 1|6
--> 2|5
