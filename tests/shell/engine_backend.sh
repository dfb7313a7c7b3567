#!/usr/bin/env bash
# The engine inside a backend: ended from outside while its threads run, beside another library's hooks, and updated.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"
# shellcheck source=tests/lib/grid.sh
source "$root/tests/lib/grid.sh"

start_warehouse --set aisle.threads=4
sql 'CREATE TABLE n USING aisle AS SELECT i FROM generate_series(1, 200000) i'
bystander=$(sql "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")

for endless in 'count(*)' 'max(md5((p.i + q.i)::text))'; do
    for ending in cancel terminate; do
        fails '(canceling statement|terminating connection) due to' sql "SELECT $endless FROM n p, n q, n r" &
        running="FROM pg_stat_activity WHERE query LIKE 'SELECT $endless FROM n p%' AND now() - query_start > '0.1 s'"
        wait_until prints t sql "SELECT pg_${ending}_backend(pid) $running AND state = 'active'"
        wait $!
    done
done
# A crash would have restarted every process.
equal "$(sql "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")" "$bystander"

sql 'CREATE DATABASE bare TEMPLATE template0'
for libraries in aisle,pg_stat_statements pg_stat_statements,aisle; do
    aisle stop
    aisle start --set "shared_preload_libraries=$libraries" --set pg_stat_statements.track_planning=on
    matches "$(sql 'SHOW shared_preload_libraries')" "${libraries/,/.*}"
    sql 'CREATE EXTENSION IF NOT EXISTS pg_stat_statements'
    sql 'SELECT pg_stat_statements_reset()'
    equal "$(sql 'SELECT sum(i) FROM n WHERE i < 4' -c 'SELECT blocks_read FROM aisle.last_query' | xargs)" '6 1'
    equal "$(sql "SELECT plans, calls FROM pg_stat_statements WHERE query LIKE 'SELECT sum(i)%'")" '1|1'
    equal "$(sql 'SELECT count(*) > 0 FROM pg_class' -d bare)" t
    equal "$(sql "SELECT plans, calls FROM pg_stat_statements WHERE query LIKE 'SELECT count(*) >%'")" '1|1'
done

# O6: a connection keeps its plans across an update that replaces a function of the engine's, and changes a catalog.
control=$(find "$AISLE_DIR/server" -type f -name aisle.control)
version=$(sql "SELECT extversion FROM pg_extension WHERE extname = 'aisle'")
cat >"${control%.control}--$version--next.sql" <<'SQL'
DROP FUNCTION aisle.is_single_row;
CREATE FUNCTION aisle.is_single_row(bigint) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'aisle_is_single_row';
CREATE INDEX ON aisle.join_index_records (oldest_xid);
SQL
chmod 644 "${control%.control}--$version--next.sql"
sql 'CREATE MATERIALIZED VIEW total WITH (join_index) AS SELECT count(*) FROM n'
open_session old
ask old 'PREPARE single AS SELECT sum((SELECT i FROM n WHERE i = o.i)) FROM n o WHERE i < 4'
answers='EXECUTE single; INSERT INTO n VALUES (9); TABLE total; SELECT join_indexes FROM aisle.last_query'
equal "$(ask old "$answers" | xargs)" '6 200001 {total}'
sql 'ALTER EXTENSION aisle UPDATE TO next'
equal "$(ask old "$answers; CALL aisle.fold(); $answers" | xargs)" '6 200002 {total} 6 200003 {total}'
