#!/usr/bin/env bash
# The random queries give the heap twin's answers on tables that are placed at random.  SEED, SEEDS and QUERIES are as for
# engine_random.sql, and NODES lists the sizes of grid: LONG=1 makes that "1 4 25".
source tests/lib/shell.sh
source tests/lib/grid.sh

for nodes in ${NODES:-4 ${LONG:+1 25}}; do
    export AISLE_DIR=$scratch/grid-$nodes
    start_grid "$nodes"
    sql "SELECT format('CALL aisle.create_group(''some'', %L)', array_agg(node))
         FROM (SELECT node FROM aisle.nodes ORDER BY node DESC LIMIT 3) last_nodes" | aisle sql -Xq -v ON_ERROR_STOP=1
    for script in ${SCRIPTS:-engine_random engine_random_shapes}; do
        run_on_grid tests/grid/place_at_random.sql "tests/sql/$script.sql"
    done
    no_server_crashed
    aisle stop
done
