#!/usr/bin/env bash
# The histories of join_index_histories.sh, with tables and indexes on nodes, and a node killed in each round.  SEED
# picks the placements too.
source tests/lib/shell.sh
source tests/lib/histories.sh
source tests/lib/grid.sh

export SEED=${SEED:-3}
start_grid 3 --set deadlock_timeout=20ms --set aisle.fold_interval=20ms
export PGOPTIONS='-c search_path=a'
sql "CALL aisle.create_group('some', '{node2, node3}')" -f tests/grid/place_at_random.sql -f tests/shell/join_index_histories.sql \
    -c "SELECT setseed(0.$SEED)" -c "CALL define(9, ARRAY['', ', distribute_on = replicated', ', distribute_on = c1'])" >/dev/null

url=$(aisle url --direct)
for ((round = 0; round < ${ROUNDS:-1}; round++)); do
    goal=$(($(sql 'SELECT last_value FROM steps') + ${STEPS:-60}))
    start_writers "$SEED$round" 'read committed' 'repeatable read'
    until_crash upkeep yes "CALL aisle.groom('f'); CALL aisle.groom('j2'); VACUUM FREEZE f, d, e, j1; CALL aisle.fold('j4'); SELECT pg_sleep(0.2);" &
    clients+=($!)
    wait_until has_reached "$goal"
    ((round > 0)) || no_server_crashed
    ! has_failed || fail "a client failed in round $round"
    read -r asked used pending < <(sql 'SELECT a.last_value, u.last_value, p.last_value FROM asked a, used u, pending p' -F ' ')
    echo "$asked queries, $used through an index, $pending of those with pending changes"
    kill_server node2
    kill_server controller
    wait "${clients[@]}"
    rm "$scratch"/*.err
    aisle start
    equal "$(sql "SELECT subject, problem FROM aisle.check() WHERE severity = 'error' AND subject <> 'settings'")" ''
    wait_until prints 0 sql 'SELECT count(*) FROM aisle.join_indexes WHERE pending_changes IS DISTINCT FROM 0'
    equal "$(sql "SELECT subject, problem FROM aisle.check() WHERE subject <> 'settings'")" ''
done
((used > 1 && pending > 1)) || fail "the indexes were not used"
