#!/usr/bin/env bash
# Aisle tables as partitions under stock postgres_fdw.  Two databases stand for the shards' servers.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_warehouse --set fsync=off --set aisle.auto_groom=off --set timezone=UTC
libraries=(tests/lib/*.sql)
aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null "${libraries[@]/#/--file=}" -f tests/sharding/fdw.sql

# What postgres_fdw sent through its cursors ran in the engine, and zone maps skipped blocks.
ran_in_engine() {
    equal "$(sql "SELECT bool_and(fell_back IS NULL AND ${2:-true}) FROM aisle.query_history WHERE query ~ '^DECLARE.*$1'" -d shard0)" t
}
ran_in_engine 'WHERE ..day = 77' 'blocks_read * 4 < blocks_total'
ran_in_engine 'sum.*GROUP BY'
ran_in_engine 'INNER JOIN.*GROUP BY'
ran_in_engine 'LEFT JOIN'
ran_in_engine 'ORDER BY.*LIMIT'

sql 'CREATE MATERIALIZED VIEW totals WITH (join_index) AS SELECT customer, max(day) FROM sale GROUP BY customer' -d shard0
equal "$(sql 'SET enable_partitionwise_aggregate = on' -c "SELECT t.same('SELECT customer, max(day) FROM sale GROUP BY customer')")" 291
ran_in_engine 'max.day' "join_indexes = '{totals}'"
sql 'DROP MATERIALIZED VIEW totals' -d shard0

# A change that cannot be sent whole goes by ctid.  The shard is groomed after the snapshot that gives the ctids is taken,
# then between one row's change and the next, and then after the changes and before their commit.
open_session writer
open_session holder
ctids() {
    sql 'SELECT sum(hashtid(ctid)) FROM sale' -d shard0
}
for statement in 'UPDATE sale SET amount = amount + t.gate(id) WHERE id % 50 = 0' 'DELETE FROM sale WHERE id % 70 = 0 AND t.gate(id) = 1'; do
    sql 'ALTER TABLE sale SET (organize_on = day)' -c "CALL aisle.groom('sale')" -c 'ALTER TABLE sale SET (organize_on = id)' -d shard0
    before=$(ctids)
    equal "$(ask writer 'BEGIN; SELECT count(*) > 0 FROM a.sale')" t
    sql "CALL aisle.groom('sale')" -d shard0
    [[ $(ctids) != "$before" ]] || fail "the groom moved no row"
    ask holder 'SELECT pg_advisory_lock(1)' >/dev/null
    tell writer "SELECT t.both('$statement') > 200"
    wait_until prints 1 sql "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    sql "CALL aisle.groom('sale')" -d shard0
    ask holder 'SELECT pg_advisory_unlock(1)' >/dev/null
    equal "$(hear writer)" t
    sql "CALL aisle.groom('sale')" -d shard0
    equal "$(ask writer COMMIT)" ''
    equal "$(sql "SELECT t.same('TABLE sale') > 0")" t
done
equal "$(sql "SELECT count(*) FROM aisle.check_table('sale') WHERE severity = 'error'" -d shard0)" 0
