#!/usr/bin/env bash
# The examples of docs/dialects.md, and the vendors' views of a grid.
source tests/lib/shell.sh
source tests/lib/grid.sh
source tests/lib/annotated.sh

start_grid 2

for vendor in Netezza Teradata Db2 Omnidex; do
    example=$(sed -n "/^## $vendor\$/,/^\`\`\`\$/p" docs/dialects.md | sed '1,/^```sql$/d; $d')
    matches "$example" EXPLAIN
    run_annotated -d postgres <<<"$example"
done

run_annotated -d postgres <<'END'
SET aisle.dialect = teradata;
CT guest (name VARCHAR(9), n INTEGER);
INSERT guest SEL 'guest ' || i MOD 50, 1 FROM generate_series(1, 60) AS i;
INSERT guest SEL upper(name) || ' ', n FROM guest;
SEL count(*), count(DISTINCT hashamp(hashbucket(hashrow(name)))), hashamp() FROM guest
WHERE hashamp(hashbucket(hashrow(name))) = aisle.dbpartitionnum(tableoid, ctid);
--> 50|2|1
SEL sum(n) FROM guest WHERE name = 'GUEST 7 ';
--> 1
SEL nodes_used FROM aisle.last_query;
--> 1
SEL count(*), count(DISTINCT vproc) FROM DBC.TableSizeV WHERE TableName = 'GUEST' AND CurrentPerm > 0;
--> 2|2

SET aisle.dialect = db2;
CREATE NODEGROUP second ON NODE (1);
CREATE NODEGROUP third ON NODE (2);
--> ERROR:  database partition 2 does not exist
CREATE TABLESPACE small IN second;
CREATE TABLESPACE lost IN third;
--> ERROR:  database partition group "third" does not exist
CREATE TABLE tiny AS (SELECT * FROM part) WITH DATA IN small;
SELECT DBPARTITIONNUM(id), count(*) FROM tiny GROUP BY 1;
--> 1|100
ALTER DATABASE PARTITION GROUP second ADD DBPARTITIONNUM (0) WITHOUT TABLESPACES;
REDISTRIBUTE DATABASE PARTITION GROUP second UNIFORM;
--> ...
SELECT count(DISTINCT DBPARTITIONNUM(id)), count(*) FROM tiny;
--> 2|100
REDISTRIBUTE DATABASE PARTITION GROUP second NOT ROLLFORWARD RECOVERABLE UNIFORM DROP DBPARTITIONNUM (1) STOP AT 2031-05-09-22.00.00.000000;
--> ...
SELECT DBPARTITIONNUM(id), count(*) FROM tiny GROUP BY 1;
--> 0|100
DROP NODEGROUP second;
--> ERROR:  cannot drop node group "second", which has tables
DROP TABLE tiny;
DROP NODEGROUP second;
SELECT tablespace_name FROM aisle.tablespaces;
--> facts

SET aisle.dialect = netezza;
SELECT skew < 0.1, used_bytes = used_min + used_max, (SELECT count(*) FROM _v_dslice WHERE ds_used > 0)
FROM _v_table_storage_stat WHERE tablename = 'TILL_LINE';
--> t|t|2

SET aisle.dialect = omnidex;
CREATE ENVIRONMENT post NODE north IN "post.xml";
--> ERROR:  there is no node named north
CREATE TABLE "Depot" PHYSICAL "depot.dat" ("ID" INTEGER, name C STRING(9) QUICKTEXT,);
--> NOTICE:  PHYSICAL files are not read*
INSERT INTO scan VALUES (999, NULL);
--> ERROR:  *
END
no_server_crashed
