# shellcheck shell=bash
# The walk of sql/routines.sql again, where its tables are placed.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 2
aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f tests/sql/routines.sql
no_server_crashed

# A forged criterion passes, since its function is inlined.  A later version of that must not run for another role.
aisle sql -Xq -v ON_ERROR_STOP=1 <<'SQL'
CREATE ROLE forger;
CREATE SCHEMA forged AUTHORIZATION forger;
SET ROLE forger;
CREATE FUNCTION forged.is_high(int) RETURNS boolean IMMUTABLE RETURN $1 > 1;
CREATE TABLE forged.split AS SELECT 2 AS k;
SECURITY LABEL FOR aisle ON TABLE forged.split IS '"criteria={node1,forged.is_high($1)}"';
SECURITY LABEL FOR aisle ON COLUMN forged.split.k IS 'criteria_columns=1';
CALL aisle.redistribute('forged.split');
CREATE OR REPLACE FUNCTION forged.is_high(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE ''ran as %'', current_user; END';
SQL
equal "$(sql 'INSERT INTO forged.split VALUES (3)' -c 'SELECT sum(k) FROM forged.split')" 5

# The grid outlives the powers of the role that installed the extension.
sql 'CREATE ROLE installer' -c 'ALTER TABLE aisle.homes OWNER TO installer' -c 'ALTER TABLE aisle.grid_node OWNER TO installer'
equal "$(sql 'SELECT sum(k) FROM forged.split')" 5
