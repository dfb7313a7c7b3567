#!/usr/bin/env bash
# The engine inside a backend: ended from outside while its threads run, and beside another library's hooks.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

aisle start --set aisle.threads=4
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
done
