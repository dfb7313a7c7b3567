# shellcheck shell=bash
# Dumps, base backups with point-in-time recovery, and a standby that reads while the primary grooms.
source tests/lib/shell.sh
source tests/lib/standby.sh
source tests/lib/warehouse.sh

start_warehouse --set shared_buffers=32MB --set aisle.auto_groom=off --set autovacuum=off --set wal_keep_size=1GB
primary=$(aisle url)
fill_warehouse
want=$(describe_warehouse)
matches "$want" 'halved\|5000\|half.sale\|68601\|note, "Sold, on".split_0\|[0-9]+\|b'

"$pg_bin/pg_dump" --format directory --jobs 2 --no-sync --file "$scratch/dump" "$primary"
sql 'CREATE DATABASE whole TEMPLATE template0' -c 'CREATE DATABASE single'
"$pg_bin/pg_restore" --exit-on-error --jobs 2 --dbname "$primary&dbname=whole" "$scratch/dump"
equal "$(describe_warehouse -d whole)" "$want"
uses_join_index -d whole
equal "$(sql 'INSERT INTO sale (id, amount, flag) VALUES (-1, 5, 1)' -c 'SELECT avg::int FROM by_flag WHERE flag = 1' -d whole)" 5
"$pg_bin/pg_dump" -t sale -t 'split*' -t halved -t by_flag "$primary" | sql '' -d single -f - >/dev/null
equal "$(describe_warehouse -d single)" "$want"
equal "$(sql "SET default_table_access_method = heap; DROP TABLE split_0;
              CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
              INSERT INTO split SELECT i, i FROM generate_series(1, 9) i" -d single -c "CALL aisle.groom('split')" \
    -c "SELECT aisle.percent_organized('split_0')")" 100
sql 'DROP DATABASE whole' -c 'DROP DATABASE single'

back_up standby standby
back_up past recovery

# The standby's queries run in the engine and take no transaction id, while rows move and their pages are reused.
at standby aisle start --set "primary_conninfo=$primary" --set hot_standby_feedback=on --set wal_receiver_status_interval=1s
digest='WITH s AS (SELECT * FROM sale) SELECT count(*), sum(amount), sum(id) FROM s'
total=$(sql "$digest")
for keys in id 'amount, id' note; do
    sql "ALTER TABLE sale SET (organize_on = '$keys')" -c "CALL aisle.groom('sale')"
done &
for _ in {1..10}; do
    equal "$(at standby sql "BEGIN; SET LOCAL aisle.engine = required; $digest; SELECT pg_current_xact_id_if_assigned()")" "$total"
done
wait $!
catch_up
equal "$(at standby describe_warehouse)" "$(describe_warehouse)"
equal "$(at standby sql "SELECT aisle.percent_organized('sale')")" 100
at standby aisle check
at standby uses_join_index
spilled=$(at standby sql "BEGIN; SET LOCAL aisle.spill_after = '64kB'; EXPLAIN ANALYZE SELECT id, max(note) FROM sale GROUP BY id;
                          SELECT 'no id' WHERE pg_current_xact_id_if_assigned() IS NULL")
matches "$spilled" 'Spilled.*no id$'
fails 'read-only' at standby sql "CALL aisle.groom('sale')"

# Without feedback, a reader whose pages are reused is cancelled, and never misled.
at standby aisle stop
at standby aisle start --set hot_standby_feedback=off --set max_standby_streaming_delay=0
at standby sql "BEGIN ISOLATION LEVEL REPEATABLE READ; $digest; SELECT pg_sleep(100)" &>"$scratch/reader" &
reader=$!
wait_until prints 1 at standby sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
sql "ALTER TABLE sale SET (organize_on = 'id')" -c "CALL aisle.groom('sale')" -c "SELECT pg_create_restore_point('groomed')" >/dev/null
want=$(describe_warehouse)
sql "DELETE FROM sale WHERE id > 100" -c "CALL aisle.groom('sale')" -c 'SELECT pg_switch_wal()' >/dev/null
wait "$reader" && fail "the reader was not cancelled"
matches "$(<"$scratch/reader")" 'conflict with recovery'
at standby aisle stop

at past aisle start --set "restore_command=cp '$AISLE_DIR/data/pg_wal/%f' '%p'" --set recovery_target_name=groomed \
    --set recovery_target_action=promote
wait_until prints f at past sql 'SELECT pg_is_in_recovery()'
equal "$(at past describe_warehouse)" "$want"
at past sql 'UPDATE sale SET flag = 7 WHERE id % 9 = 0' -c "CALL aisle.groom('sale')"
at past aisle check
