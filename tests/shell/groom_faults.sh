# shellcheck shell=bash
# A groom that is refused, cancelled, killed or out of disk loses no row, and keeps the batches that it finished.
source tests/lib/shell.sh

groom="CALL aisle.groom('t')"
digest='SELECT count(*), sum(i), sum(i::bigint * k) FROM t WHERE i > 0'
organized="SELECT aisle.percent_organized('t')"

start_warehouse --set shared_buffers=32MB --set aisle.auto_groom=off --set aisle.groom_memory=16MB --set autovacuum=off
sql "CREATE TABLE t (i int, k int); INSERT INTO t SELECT i, hashint4(i) FROM generate_series(1, 600000) i"
want=$(sql "$digest")

sql "ALTER TABLE t SET (organize_on = 'k')"
for text in 'true; DROP TABLE t' 'true) OR (true' 'true UNION SELECT 1' 'true, true' 'true FROM t' '' 'true AS x'; do
    fails 'syntax error|one condition' sql "CALL aisle.groom('t', \$\$$text\$\$)"
done
fails 'column "nope" does not exist' sql "CALL aisle.groom('t', 'nope = 1')"
fails 'must be type boolean' sql "CALL aisle.groom('t', 'i')"
fails 'read-only transaction' sql 'SET default_transaction_read_only = on' -c "$groom"
equal "$(sql "$organized")" 0

# While a reader holds a lock that the second batch's index expression wants, the groom is watched and cancelled.
sql "CREATE FUNCTION gate(i int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
         'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN i; END';
     CREATE INDEX gated ON t (gate(i)) WHERE i = 599999"
sql 'SELECT pg_advisory_lock(1), pg_sleep(600)' &>/dev/null &
wait_until prints 1 sql "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
sql "$groom" &>"$scratch/groom" &
groomer=$!
wait_until prints 1 sql 'SELECT count(*) FROM pg_locks WHERE NOT granted'
equal "$(sql 'SELECT table_name, operation, phase, rows_done > 0, rows_total FROM aisle.progress')" 't|groom|sorting|t|600000'
equal "$(sql "$digest")" "$want"
sql "SELECT pg_cancel_backend(pid) FROM aisle.progress" >/dev/null
wait "$groomer" && fail "the groom was not cancelled"
matches "$(<"$scratch/groom")" 'canceling statement'
sql "SELECT pg_cancel_backend(pid) FROM pg_locks WHERE locktype = 'advisory'" >/dev/null
wait
equal "$(sql 'SELECT count(*) FROM aisle.progress')" 0
matches "$(sql "$organized")" '^[1-9][0-9](\.|$)'
sql 'DROP INDEX gated'

# Each point, in the second batch, beside a load.
keys=(i k)
round=0
for point in move_claimed move_written move_finished groom_committed; do
    for fault in full kill; do
        sql "ALTER TABLE t SET (organize_on = '${keys[round++ % 2]}')"
        sql "INSERT INTO t SELECT -i, $round FROM generate_series(1, 5000) i"
        sql 'INSERT INTO t SELECT 0, i FROM generate_series(1, 70000) i' &>/dev/null &
        fails 'No space left|closed the connection' sql "SET aisle.fault = '$point $fault 1'" -c "$groom"
        wait
        wait_until prints "$want" sql "$digest" 2>/dev/null
        equal "$(sql 'SELECT count(*) FROM t WHERE i < 0')" $((round * 5000))
        equal "$(sql 'SELECT count(*) % 70000 FROM t WHERE i = 0')" 0
        sql 'DELETE FROM t WHERE i = 0' -c 'VACUUM t'
    done
done

# So too VACUUM's.
for point in swept tidied; do
    for fault in full kill; do
        sql 'INSERT INTO t SELECT 0, i FROM generate_series(1, 70000) i' -c 'DELETE FROM t WHERE i = 0'
        sql 'INSERT INTO t SELECT 0, i FROM generate_series(1, 70000) i' &>/dev/null &
        fails 'No space left|closed the connection' sql "SET aisle.fault = '$point $fault'" -c 'VACUUM t'
        wait
        wait_until prints "$want" sql "$digest" 2>/dev/null
        equal "$(sql 'SELECT count(*) % 70000 FROM t WHERE i = 0')" 0
    done
done
sql "$groom"
equal "$(sql "$digest")" "$want"
equal "$(sql "$organized")" 100
aisle check
