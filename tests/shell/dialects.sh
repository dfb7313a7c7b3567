#!/usr/bin/env bash
# The vendors' statements keep their meaning, on one server.
source tests/lib/shell.sh
source tests/lib/annotated.sh

start_warehouse --set aisle.auto_groom=off --set timezone=UTC
mkdir -m 700 "$scratch/files"
chown --reference="$AISLE_DIR/data" "$scratch/files"

for vendor in netezza teradata db2 omnidex times temporary; do
    sql 'CREATE DATABASE vendors'
    run_annotated -d vendors -v scratch="$scratch/files" <"tests/dialect/$vendor.sql"
    sql "ALTER DATABASE vendors RENAME TO $vendor"
done

fails 'line 2, column seen: .* has more than 6 digits after the point' aisle load --url "$(aisle url --direct)&dbname=times" event - \
    <<<$'day,seen\n2024-05-05,2024-05-05 01:02:03.1234567'

# A dump keeps what the translation made.
sql 'CREATE DATABASE restored TEMPLATE template0'
"$pg_bin/pg_dump" "$(aisle url)&dbname=teradata" | aisle sql -Xq -v ON_ERROR_STOP=1 -d restored >/dev/null
run_annotated -d restored <<'END'
INSERT INTO visit VALUES (2, 'BO ', 1, 'a', 3);
--> ERROR:  *visit_is_a_set_table*
INSERT INTO badge VALUES (5, 'low', 5);
INSERT INTO score VALUES (1, 1), (2, 2);
SELECT name, (SELECT team FROM best) FROM badge WHERE name LIKE 'l%';
--> LOW|2
END

# A database without ICU takes the extension, and lacks only case-blind columns.
sql "CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII'"
run_annotated -d bytes <<'END'
CREATE EXTENSION aisle;
CREATE SET TABLE exact (word VARCHAR(5) CASESPECIFIC);
END

# psql's own queries pass under every dialect, and the server's errors point into the user's text.
matches "$(aisle sql -XAt -d teradata -c 'SET aisle.dialect = teradata' -c '\d visit')" 'who\|bpchar\|case_blind'
fails $'LINE 2: FROM nowhere\n {13}\\^' aisle sql -X -c $'SEL TOP 1 nvl(1, 2)\nFROM nowhere'
