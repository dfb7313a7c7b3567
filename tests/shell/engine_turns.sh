#!/usr/bin/env bash
# Statements take turns at the processors: a long one starves nobody, and one that is blocked holds no turn.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

aisle start --set aisle.total_threads=1 2>/dev/null
# shellcheck disable=SC2016 # the dollars are SQL's
sql 'CREATE TABLE n USING aisle AS SELECT i::int8 FROM generate_series(1, 200000) i' -c \
    'CREATE FUNCTION blocks(int8) RETURNS int8 LANGUAGE plpgsql STABLE AS $$
     BEGIN IF $1 = 190000 THEN PERFORM pg_advisory_xact_lock(1); END IF; RETURN $1; END $$'
endless='SELECT max(p.i * q.i + r.i) FROM n p, n q, n r'
middling='SELECT count(*) FROM n p, n q WHERE p.i <= 100 AND p.i + q.i > 200000'

# activity NAME CONDITION
activity() {
    sql "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name LIKE '$1' AND $2"
}

for name in long1 long2 long3; do
    PGAPPNAME=$name fails 'canceling statement' sql "$endless" &
done
wait_until prints t activity 'long%' "wait_event = 'Extension'"
wait_until prints 3 sql "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND application_name LIKE 'long%'"
equal "$(sql "$middling")" 5050
sql "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'long%'" >/dev/null

for job in $(jobs -p); do wait "$job"; done

# The holder of a lock needs the turn of the statement that waits for it.
mkfifo "$scratch/commands"
aisle sql -XqAt <"$scratch/commands" >"$scratch/holder" &
holder=$!
exec 3>"$scratch/commands"
echo 'SELECT FROM pg_advisory_lock(1);' >&3
wait_until prints 1 sql "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
PGAPPNAME=blocked sql 'SET aisle.engine = required' -c 'SELECT sum(blocks(i)) FROM n' >"$scratch/blocked" 3>&- &
wait_until prints t activity blocked "wait_event = 'advisory'"
echo "$middling;" >&3
exec 3>&-
wait "$holder"
wait $!
equal "$(<"$scratch/holder") $(<"$scratch/blocked")" '5050 20000100000'

[[ -n ${LONG:-} ]] || exit 0

# Open cursors take no share, so they do not put off a long statement's turn among a stream of others.
for _ in $(seq 60); do
    PGAPPNAME=cursor fails 'canceling statement' \
        sql "BEGIN; DECLARE c CURSOR FOR SELECT * FROM n, ($middling) m; FETCH c; SELECT pg_sleep(600)" &
done
wait_until prints 60 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
PGAPPNAME=long fails 'canceling statement' sql "$endless" &
wait_until prints t activity long "state = 'active'"
long=$(sql "SELECT pid FROM pg_stat_activity WHERE application_name = 'long'")

ticks() {
    cut -d ' ' -f 14 "/proc/$long/stat"
}

has_reached() {
    (($(ticks) >= $1))
}

wait_until has_reached 100
for _ in 1 2; do
    yes "$middling;" | aisle sql -Xq >/dev/null 2>&1 || true &
done
wait_until prints t activity long "wait_event = 'Extension'"
wait_until has_reached $(($(ticks) + 250))
sql "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name IN ('cursor', 'long')" -c \
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = '$middling;'" >/dev/null
for job in $(jobs -p); do wait "$job"; done
