# shellcheck shell=bash
# The query log is bounded, outlives restarts and crashes, and works on a standby and beside pg_stat_statements.
source tests/lib/shell.sh
source tests/lib/standby.sh

file=$AISLE_DIR/data/pg_stat/aisle_query_log
everything='SELECT * FROM aisle.query_log ORDER BY query_id; TABLE aisle.query_history'
calls="SELECT calls FROM aisle.query_log WHERE query LIKE 'SELECT sum(%'"

start_warehouse --set shared_buffers=32MB --set aisle.query_log_size=40 --set aisle.query_history_size=10 \
    --set shared_preload_libraries=aisle,pg_stat_statements
sql 'CREATE EXTENSION pg_stat_statements; CREATE TABLE t AS SELECT generate_series(1, 100) AS i' -c 'CREATE DATABASE other'

# A flood of cheap shapes pushes out neither a dear one nor the newest.
sql 'SELECT sum(i), pg_sleep(0.5) FROM t'
sql "DO \$\$ BEGIN FOR n IN 1..100 LOOP EXECUTE format('SELECT %s FROM t', repeat('i + ', n) || n); END LOOP; END \$\$"
equal "$(sql "$calls")" 1
equal "$(sql "SELECT count(*) BETWEEN 38 AND 40, bool_or(query LIKE '% 100 FROM t') FROM aisle.query_log")" 't|t'
equal "$(sql "SELECT string_agg(substring(query FROM '\\d+'), ' ') FROM aisle.query_history")" "$(seq -s ' ' 91 100)"
equal "$(sql 'SELECT aisle.reset_query_log()' -c "$everything" -d other)" ''

# A restart keeps all of it, and the same statement is the same shape afterwards.
before=$(sql "$everything")
equal "$(sql "$calls" -c "${calls/aisle.query_log/pg_stat_statements}")" $'1\n1'
aisle stop
cp -a "$AISLE_DIR" "$scratch/standby"
aisle start --set shared_preload_libraries=pg_stat_statements,aisle --set aisle.query_log_save_interval=10ms
equal "$(sql "$everything")" "$before"
sql 'SELECT sum(i), pg_sleep(0) FROM t WHERE true' -c 'SELECT sum(i), pg_sleep(0.0) FROM t'
equal "$(sql "$calls ORDER BY 1" -c "${calls/aisle.query_log/pg_stat_statements} ORDER BY 1")" $'1\n2\n1\n2'

# A crash keeps what had been saved.
sql 'SELECT 424242 FROM t'
wait_until grep -qa 'SELECT 424242 FROM t' "$file"
before=$(sql "$everything")
crash
equal "$(sql "$everything")" "$before"

# A standby keeps a log of its own, here in less room than the file needs.
touch "$scratch/standby/data/standby.signal"
at standby aisle start --set aisle.query_log_size=20 --set aisle.query_history_size=2 --set aisle.query_log_save_interval=10ms
at standby sql 'SELECT max(i) FROM t WHERE i < 5'
equal "$(at standby sql "SELECT pg_is_in_recovery(), count(*) <= 20, max(range_filters) FROM aisle.query_log")" 't|t|{t.i}'
wait_until grep -qa 'SELECT max(i) FROM t WHERE i < 5' "$scratch/standby/data/pg_stat/aisle_query_log"

# A damaged file costs the log, and no more.
aisle stop
printf 'damage' | dd of="$file" bs=1 seek=100 conv=notrunc status=none
equal "$(sql "$everything")" ''
grep -q 'query log starts empty' "$AISLE_DIR/server.log"
