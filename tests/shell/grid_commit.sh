#!/usr/bin/env bash
# A transfer between nodes is whole or absent in every snapshot, whichever server is killed at whichever step (G8, G9).
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

start_grid 2 --set aisle.auto_groom=on --set aisle.groom_interval=200
sql 'CREATE DATABASE second'
databases=(postgres second)
for database in "${databases[@]}"; do
    create_accounts "$database"
done

transfer="$(add -1 1); $(add 1 11)"
balances='SELECT sum(balance) FILTER (WHERE id = 1), sum(balance) FILTER (WHERE id = 11) FROM account'
moved=0

expect_moved() {
    local database
    for database in "${databases[@]}"; do
        equal "$(sql "$balances" -d "$database")" "$((100 - moved))|$((100 + moved))"
    done
}

# hold_at POINT: a transfer in each database stops there.
hold_at() {
    local database
    for database in "${databases[@]}"; do
        open_session "$database" -d "$database"
        tell "$database" "SET synchronous_commit = off; SET aisle.fault = '$1 stop'; BEGIN; $transfer; COMMIT"
        wait_until is_held "${backend[$database]}"
    done
}

# release REGEX: they go on, and each says that.
release() {
    local database
    for database in "${databases[@]}"; do
        kill -CONT "${backend[$database]}"
        matches "$(hear "$database")" "$1"
    done
}

settles() {
    aisle start 2>/dev/null
    expect_moved
    wait_until nothing_is_prepared
    expect_moved
}

echo 'Between the phases, readers neither wait nor see half, and recovery leaves a live commit alone'
hold_at prepared
expect_moved
kill_server node1
aisle start
wait_until prints 2 node_sql node1 "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT aisle.node_forget%'"
equal "$(node_sql node1 'SELECT count(*) FROM pg_prepared_xacts')" 2
expect_moved
release 'committed, but node "node1" has not confirmed'
moved=$((moved + 1))
settles

echo 'What the controller has committed is seen before any node has been told'
open_session old
ask old 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1'
hold_at committed
equal "$(ask old "$balances")" "$((100 - moved))|$((100 + moved))"
moved=$((moved + 1))
expect_moved
equal "$(sql 'SELECT balance FROM account WHERE id = 11')" $((100 + moved))
release '^$'
equal "$(ask old "$balances; COMMIT")" "$((101 - moved))|$((99 + moved))"

echo 'A transaction that overtakes a prepared one is seen without it'
ask second "RESET aisle.fault; BEGIN; $(add 0 3)"
sql "$(add 0 4)" -d second
tell second "SET LOCAL aisle.fault = 'prepared stop'; COMMIT"
wait_until is_held "${backend[second]}"
sql "$(add 9 5)" -d second
open_session old -d second
ask old 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1'
kill -CONT "${backend[second]}"
equal "$(hear second)$(ask old 'SELECT balance FROM account WHERE id = 5; COMMIT')" 109

echo 'A transaction with more subtransactions than a snapshot can list'
open_session old
ask old 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1'
sql "$(add 0 3)" # between the node's floor and its oldest running transaction
tell postgres "DO 'BEGIN FOR i IN 1..100 LOOP BEGIN $(add 1 2); PERFORM 1 / (i % 10); EXCEPTION WHEN OTHERS THEN END; END LOOP; END'"
wait_until is_held "${backend[postgres]}"
node_sql node1 'SELECT pg_current_xact_id()'
second_account='SELECT balance FROM account WHERE id = 2'
equal "$(sql "$second_account") $(ask old "$second_account")" '190 100'
kill -CONT "${backend[postgres]}"
equal "$(hear postgres)$(ask old "$second_account; COMMIT")" 100
sql "$(add -90 2)"

echo 'A writer need not wait for the second phase of the rows that it builds on'
sql "CREATE TABLE entry (account int REFERENCES account, n int) WITH (follows = 'account')"
tell postgres 'INSERT INTO account VALUES (21, 0), (22, 0)'
wait_until is_held "${backend[postgres]}"
sql 'INSERT INTO entry VALUES (21, 1)' -c 'DELETE FROM account WHERE id = 22'
kill -CONT "${backend[postgres]}"
equal "$(hear postgres)" ''
equal "$(sql 'SELECT id, n FROM account LEFT JOIN entry ON id = account WHERE id > 20')" '21|1'
sql 'DROP TABLE entry; DELETE FROM account WHERE id > 20'

echo 'An error after the first phase takes it back'
fails 'No space left' sql "SET aisle.fault = 'prepared full'; $transfer"
fails 'cannot PREPARE' sql "BEGIN; $transfer; PREPARE TRANSACTION 'mine'"
nothing_is_prepared
expect_moved

for point in prepare prepared committed; do
    echo "The controller dies at $point"
    hold_at "$point"
    kill_server controller
    [[ $point != committed ]] || moved=$((moved + 1))
    aisle start 2>/dev/null
    wait_until nothing_is_prepared # with no reader's help
    expect_moved
done

echo 'A node dies before it prepares'
hold_at prepare
kill_server node2
release 'ERROR: .*node "node2"'
settles

echo 'A node dies before its second phase, and a snapshot outlives it'
open_session old
ask old 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1'
hold_at committed
kill_server node2
release 'committed, but node "node2" has not confirmed'
moved=$((moved + 1))
equal "$(sql 'SELECT balance FROM account WHERE id = 1')" $((100 - moved))
fails 'node "node2"' sql "$balances"
settles
sql "CALL aisle.groom('account')" -c 'VACUUM FREEZE account'
equal "$(ask old "$balances; COMMIT")" "$((101 - moved))|$((99 + moved))"

databases=(second)
for point in node_prepare node_commit; do
    echo "A node dies at $point"
    node_sql node2 "ALTER DATABASE $(node_database node2 second) SET aisle.fault = '$point stop'"
    open_session second -d second
    ask second "BEGIN; $transfer"
    node_sql node2 "ALTER DATABASE $(node_database node2 second) RESET aisle.fault"
    victim=$(node_sql node2 "SELECT pid FROM pg_stat_activity WHERE application_name = 'aisle ${backend[second]}'")
    tell second COMMIT
    wait_until is_held "$victim"
    kill_server node2
    matches "$(hear second)" 'node "node2"'
    [[ $point != node_commit ]] || moved=$((moved + 1))
    settles
done

echo 'Transfers and audits, beside grooms and random kills'
RANDOM=${SEED:-1}
for ((i = 0; i < 300; i++)); do
    amount=$((RANDOM % 50))
    echo "BEGIN; $(add "-$amount" $((1 + RANDOM % 10))); SAVEPOINT s; $(add "$amount" $((11 + RANDOM % 10))); COMMIT;"
done >"$scratch/transfers.sql"
for ((i = 0; i < 100; i++)); do
    echo 'SELECT sum(balance) FROM account;'
    echo 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sum(balance) AS half FROM account WHERE id <= 10 \gset'
    echo 'SELECT sum(balance) + :half FROM account WHERE id > 10; COMMIT;'
done >"$scratch/audits.sql"
url=$(aisle url --direct)
repeat() {
    until [[ -e $scratch/enough || ! -d $scratch ]]; do
        aisle sql --url "$url" -XqAt -v ON_ERROR_STOP=1 -f "$scratch/$1.sql" >>"$scratch/sums" 2>>"$scratch/errors" || sleep 0.1
    done
}
has_audits() {
    (($(wc -l <"$scratch/sums") >= $1))
}
: >"$scratch/sums"
clients=()
for script in transfers transfers audits audits; do
    repeat "$script" &
    clients+=($!)
done
servers=(node1 controller node2)
for ((round = 0; round < ${ROUNDS:-3}; round++)); do
    wait_until has_audits $(($(wc -l <"$scratch/sums") + 150 + RANDOM % 100))
    kill_server "${servers[round % 3]}"
    aisle start 2>/dev/null
done
wait_until has_audits $(($(wc -l <"$scratch/sums") + 100))
: >"$scratch/enough"
wait "${clients[@]}"
equal "$(sort -u "$scratch/sums")" 2000
equal "$(grep ERROR "$scratch/errors" | grep -vE 'connect(ion)? to node' || true)" ''
wait_until nothing_is_prepared
equal "$(sql 'SELECT sum(balance), count(*), sum(balance) FILTER (WHERE id > 10) > 1100 FROM account')" '2000|20|t'

echo 'The nodes forget what every snapshot sees'
wait_until prints 0 node_sql node1 'SELECT count(*) FROM aisle.node_commit' -d "$(node_database node1)"
no_server_crashed

echo 'A crash does not bring back a floor under which the node has tidied'
node_url=$(aisle url --node node1)
on_node() {
    aisle sql --url "$node_url" -XAtc "$1" 2>/dev/null
}
kill_server controller
floors='SELECT slot_name, xmin FROM pg_replication_slots ORDER BY 1'
before=$(on_node "$floors")
checkpointer=$(on_node "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
kill -9 "$checkpointer"
wait_until prints t on_node "SELECT pid <> $checkpointer FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
equal "$(on_node "$floors")" "$before"
