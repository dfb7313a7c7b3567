# shellcheck shell=bash
# Seeded join indexes, with writers, folds, grooms and vacuums running together until the server is killed.  Each random
# query must give the same rows with the indexes as without, in one snapshot, inside the writers' transactions too.
# SEED picks the definitions and histories, ROUNDS the number of crashes, and STEPS how much is done before each.
source tests/lib/shell.sh
source tests/lib/histories.sh

start_warehouse --set shared_buffers=16MB --set synchronous_commit=off --set aisle.auto_groom=off --set deadlock_timeout=20ms \
    --set aisle.fold_interval=20ms
sql '' -f tests/shell/join_index_histories.sql -c "SELECT setseed(0.${SEED:-1})" -c 'CALL define(12)' >/dev/null

url=$(aisle url --direct)
for ((round = 0; round < ${ROUNDS:-2}; round++)); do
    goal=$(($(sql 'SELECT last_value FROM steps') + ${STEPS:-150}))
    start_writers "${SEED:-1}$round" 'read committed' 'read committed' 'repeatable read'
    until_crash groom yes "CALL aisle.groom('f'); CALL aisle.groom('d'); CALL aisle.groom('j1'); CALL aisle.groom('j2'); SELECT pg_sleep(0.1);" &
    clients+=($!)
    until_crash vacuum yes "VACUUM FREEZE f, d, e, j1, j3; CALL aisle.fold('j4'); SELECT pg_sleep(0.1); CHECKPOINT;" &
    clients+=($!)
    wait_until has_reached "$goal"
    ! has_failed || fail "a client failed in round $round"
    crash
    wait "${clients[@]}"
    aisle start
    equal "$(sql "SELECT subject, problem FROM aisle.check() WHERE severity = 'error'")" ''
    wait_until prints 0 sql 'SELECT count(*) FROM aisle.join_indexes WHERE pending_changes IS DISTINCT FROM 0'
    equal "$(sql "SELECT subject, problem FROM aisle.check() WHERE subject <> 'settings'")" ''
done

# A crash skips some numbers of each sequence, so these bounds leave room for that.
read -r asked used pending < <(sql 'SELECT a.last_value, u.last_value, p.last_value FROM asked a, used u, pending p' -F ' ')
echo "$asked queries, $used through an index, $pending of those with pending changes"
((used * 3 > asked && pending > 100)) || fail "the indexes were hardly used"
