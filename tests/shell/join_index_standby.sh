# shellcheck shell=bash
# O7: a standby answers through a join index, with changes pending too, while the primary folds, grooms and shrinks.
source tests/lib/shell.sh
source tests/lib/grid.sh
source tests/lib/standby.sh

start_warehouse --set shared_buffers=16MB --set aisle.auto_groom=off --set aisle.auto_fold=off --set autovacuum=off \
    --set wal_keep_size=1GB --set fsync=off
sql 'CREATE TABLE sale (id int, shop int, qty int); INSERT INTO sale SELECT i, i % 7, hashint4(i) % 9999 FROM generate_series(1, 90000) i' \
    -c 'CREATE MATERIALIZED VIEW shops WITH (join_index) AS SELECT shop, sum(qty) FROM sale GROUP BY 1'
back_up standby standby
at standby aisle start --set "primary_conninfo=$(aisle url --direct)" --set hot_standby_feedback=on \
    --set wal_receiver_status_interval=1s --set max_standby_streaming_delay=0

query='SELECT sum(qty), count(*) FROM sale WHERE shop < 5'
through="$query; SELECT join_indexes, pg_current_xact_id_if_assigned() FROM aisle.last_query"

# change KEY: deletes and moves rows, and leaves in $want what $through must give.
change() {
    sql "DELETE FROM sale WHERE id % 100 = length('$1'); INSERT INTO sale VALUES (0, 1, 1)" \
        -c "ALTER TABLE sale SET (organize_on = '$1')" -c "CALL aisle.groom('sale')"
    want="$(sql 'SET aisle.use_join_indexes = off' -c "$query")"$'\n{shops}|'
    catch_up
}

# Without the lock of a truncation, which would cancel any reader.
purge() {
    sql 'DELETE FROM sale WHERE id % 100 = 50' -c 'CALL aisle.fold()' -c 'VACUUM (FREEZE, TRUNCATE false) sale, shops' \
        -c 'CREATE TABLE flushes_the_log (); DROP TABLE flushes_the_log'
    catch_up
}

change id
at standby open_session reader
equal "$(ask reader "BEGIN ISOLATION LEVEL REPEATABLE READ; $through")" "$want"
wait_until prints t sql "SELECT bool_or(backend_xmin IS NOT NULL) FROM pg_stat_replication"
purge
equal "$(ask reader "$through; COMMIT")" "$want"
change shop
equal "$(ask reader "$through")" "$want"
matches "$(ask reader 'CALL aisle.fold()')" 'read-only'

# Without feedback the primary lets go of facts that the reader's record needs.  It is cancelled, not misled.
at standby sql 'ALTER SYSTEM SET hot_standby_feedback = off' -c 'SELECT pg_reload_conf()' >/dev/null
wait_until prints f sql "SELECT bool_or(backend_xmin IS NOT NULL) FROM pg_stat_replication"
equal "$(ask reader "BEGIN ISOLATION LEVEL REPEATABLE READ; $through")" "$want"
purge
wait_until grep -q "conflict with recovery" "$scratch/standby/server.log"

# Nor does an index lose an entry unannounced.
# seeks_after ID COMMAND...: a snapshot from before the command finds that row, or is cancelled.
seeks_after() {
    catch_up
    at standby open_session "seeker$1"
    ask "seeker$1" 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT'
    "${@:2}"
    sql 'CREATE TABLE flushes_the_log (); DROP TABLE flushes_the_log'
    catch_up
    # A cancelled psql may be gone before it has been told everything.
    matches "$(trap '' PIPE; ask "seeker$1" "SELECT id FROM stock WHERE id = $1; COMMIT")" "^$1\$|conflict with recovery"
}

# The writer that fills the index's page has an older horizon than the reader that marked the entry.
delete_behind_writer() {
    open_session holder
    open_session writer
    ask holder 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT'
    sql 'DELETE FROM stock WHERE id = 6'
    ask writer 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM stock WHERE id = 6'
    ask holder COMMIT
    sql 'SELECT FROM stock WHERE id = 6'
    ask writer 'INSERT INTO stock SELECT generate_series(-60, -1); COMMIT'
}

sql 'CREATE TABLE stock (id int PRIMARY KEY); INSERT INTO stock SELECT generate_series(1, 2000)'
seeks_after 6 delete_behind_writer
sql 'CREATE MATERIALIZED VIEW stocks WITH (join_index) AS SELECT count(*) FROM stock'
seeks_after 5 sql 'DELETE FROM stock WHERE id = 5' -c 'VACUUM stock'
