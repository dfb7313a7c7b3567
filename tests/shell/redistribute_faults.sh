# shellcheck shell=bash
# A redistribution loses and doubles nothing, whichever server is killed or out of space at whichever step, and is
# finished by calling it again.  The servers take turns to be killed; with LONG=1 each is, at every point.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 2 --set client_min_messages=warning
sql "CALL aisle.create_group('g', '{node1}');
     CREATE TABLE item (id int PRIMARY KEY, v int) WITH (distribute_on = 'id', node_group = 'g');
     CREATE TABLE rate (id int PRIMARY KEY, v int) WITH (distribute_on = 'replicated', node_group = 'g');
     CREATE TABLE twin (id int, v int) USING heap;
     INSERT INTO twin SELECT i, i % 7 FROM generate_series(1, 2000) i;
     INSERT INTO item TABLE twin;
     INSERT INTO rate TABLE twin"
servers=(controller node1 node2)
turn=0

# They can be written too, and each row is found by its key.
tables_are_whole() {
    equal "$(sql "UPDATE twin SET v = v + 1 WHERE id % 100 = 0; UPDATE item SET v = v + 1 WHERE id % 100 = 0;
                  UPDATE rate SET v = v + 1 WHERE id % 100 = 0" \
        -c "SELECT 'differs', * FROM ((TABLE item UNION ALL TABLE rate) EXCEPT ALL (TABLE twin UNION ALL TABLE twin)) AS extra" \
        -c "SELECT problem FROM aisle.check_table('item') UNION ALL SELECT problem FROM aisle.check_table('rate')" \
        -c 'SELECT (SELECT count(*) FROM item), (SELECT count(*) FROM rate), count(*) FROM item WHERE id IN (1, 2, 3, 4)')" '2000|2000|4'
}

recovers() {
    tables_are_whole
    sql "CALL aisle.redistribute('g')"
    tables_are_whole
    equal "$(sql "SELECT count(*) FROM aisle.homes WHERE is_moving OR other_nodes <> '{}'")" 0
}

swap_nodes() {
    sql "DO \$\$
         DECLARE
             inside text[] := ARRAY(SELECT name FROM aisle.grid_node WHERE (SELECT members FROM aisle.grid_group WHERE name = 'g') = ARRAY[id]);
             outside text[] := ARRAY(SELECT name FROM aisle.grid_node WHERE name <> inside[1]);
         BEGIN
             CALL aisle.alter_group('g', outside, inside);
         END \$\$"
}

leave_nodes() {
    sql 'ALTER TABLE item RESET (distribute_on, node_group)'
}

return_to_nodes() {
    sql "ALTER TABLE item SET (distribute_on = 'id', node_group = 'g')"
}

is_held_or_idle() {
    is_held "$1" || prints t sql "SELECT state = 'idle' AND query ~ 'redistribute' FROM pg_stat_activity WHERE pid = $1"
}

# It stops each time that it comes to the point again.
goes_to_the_end() {
    kill -CONT "$1"
    is_held_or_idle "$1" && ! is_held "$1"
}

# kill_at POINT PASSES SERVER: sets $was_reached.
kill_at() {
    open_session mover
    tell mover "SET aisle.fault = '$1 stop $2'; CALL aisle.redistribute('g')"
    wait_until is_held_or_idle "${backend[mover]}"
    was_reached=0
    if is_held "${backend[mover]}"; then
        echo "$3 dies at $1 $2"
        was_reached=1
        kill_server "$3"
        if [[ $3 != controller ]]; then
            wait_until goes_to_the_end "${backend[mover]}"
            matches "$(hear mover)" "^$|node \"$3\""
        fi
        aisle start 2>/dev/null
    fi
    [[ $was_reached$3 == 1controller ]] || echo '\q' >&"${session_input[mover]}"
    recovers
}

# victims: prints the servers for the next point.
victims() {
    ((${LONG:-0})) && echo "${servers[@]}" || echo "${servers[turn % 3]}"
}

# kill_at_each POINT FIRST LAST
kill_at_each() {
    local passes server
    for ((passes = $2, was_reached = 1; was_reached && passes <= $3; passes++, turn++)); do
        for server in $(victims); do
            swap_nodes
            kill_at "$1" "$passes" "$server"
        done
    done
}

kill_at_each step_done 0 100
((turn > 10)) || fail "there were only $turn steps"
kill_at_each batch_moved 0 0
for point in prepared committed; do
    # The fourth transaction that writes on nodes is the batch.
    kill_at_each "$point" $((${LONG:-0} ? 0 : 3)) $((${LONG:-0} ? 100 : 3))
done
for server in $(victims); do
    leave_nodes
    kill_at table_copied 0 "$server"
    return_to_nodes
    kill_at committed 0 "$server"
done

echo 'The controller is out of space'
for fault in 'step_done full 5' 'batch_moved full' 'table_copied full' 'prepared full 3'; do
    swap_nodes
    fails 'No space left' sql "SET aisle.fault = '$fault'" -c "CALL aisle.redistribute('g')"
    recovers
done

echo 'The rows that a failed move has left on the controller never show'
leave_nodes
fails 'No space left' sql "SET aisle.fault = 'table_copied full'" -c "CALL aisle.redistribute('g')"
equal "$(sql BEGIN -c 'DELETE FROM item' -c 'ALTER TABLE item RESET (node_group)' \
    -c "SELECT count(*), aisle.table_placement('item') FROM item" -c ROLLBACK)" '0|controller'
fails 'No space left' sql "SET aisle.fault = 'table_copied full'" -c "CALL aisle.redistribute('g')"
recovers
return_to_nodes
recovers

set_on_nodes() {
    local node
    for node in node1 node2; do
        node_sql "$node" "ALTER SYSTEM SET aisle.fault = '$1'" -c 'SELECT FROM pg_reload_conf()'
        wait_until prints "$1" node_sql "$node" 'SHOW aisle.fault'
    done
}

for point in extent_written rows_left rows_arrived node_prepare; do
    echo "A node is out of space at $point"
    swap_nodes
    set_on_nodes "$point full"
    fails 'No space left' sql "CALL aisle.redistribute('g')"
    set_on_nodes ''
    recovers
done
wait_until nothing_is_prepared
no_server_crashed
