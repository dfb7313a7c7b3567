# shellcheck shell=bash
# No setting of PostgreSQL's makes a snapshot or an index lose rows.
source tests/lib/shell.sh
source tests/lib/grid.sh
only_if_long

start_warehouse --set fsync=off --set shared_buffers=16MB --set aisle.auto_groom=off

# The threshold, which PostgreSQL 17 lacks, counts whole minutes.
sql "SELECT format('ALTER SYSTEM SET %s = 1', name) FROM pg_settings WHERE name = 'old_snapshot_threshold'" | aisle sql -Xq
aisle stop
sql 'CREATE TABLE swept AS SELECT generate_series(1, 2000) i; CREATE TABLE rewritten AS TABLE swept'
open_session reader
ask reader 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT'
sql 'DELETE FROM swept; DELETE FROM rewritten'
for _ in {1..13}; do
    sql 'SELECT FROM pg_current_xact_id(), pg_sleep(10)'
done
sql 'VACUUM swept' -c 'VACUUM FULL rewritten'
equal "$(ask reader 'SELECT count(*) FROM swept; SELECT count(*) FROM rewritten')" $'2000\n2000'

# An index's page reaches the disk, and the asynchronous commit of a delete does not.  Checksums would log the page.
aisle stop
"$pg_bin/pg_checksums" --disable --no-sync "$AISLE_DIR/data" >/dev/null
sql "CREATE EXTENSION pg_prewarm; CREATE TABLE keyed (i int PRIMARY KEY); INSERT INTO keyed SELECT generate_series(1, 2000)" -c CHECKPOINT \
    -c "CREATE UNLOGGED TABLE filler USING heap WITH (fillfactor = 10) AS SELECT repeat('x', 900) FROM generate_series(1, 2500)"
evict="SELECT FROM generate_series(1, 8) WHERE pg_prewarm('filler') < 0"
lookup='SELECT count(*) FROM keyed WHERE i = 5'
kill -STOP "$(sql "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")"
sql 'SET synchronous_commit = off; INSERT INTO keyed VALUES (9999)' -c BEGIN -c 'DELETE FROM keyed WHERE i = 5' -c "$evict" \
    -c COMMIT -c "$lookup" -c "$evict" >/dev/null
crash
equal "$(sql "$lookup")" "$(sql "SET aisle.engine = required; $lookup")"
