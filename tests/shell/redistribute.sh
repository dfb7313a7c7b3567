# shellcheck shell=bash
# Full tables change their placement: tests/placement/redistributing.sql.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 3
for script in helpers redistributing; do
    aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f "tests/placement/$script.sql"
done
for node in node1 node2 node3; do
    equal "$(node_sql "$node" "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'" -d "$(node_database "$node")")" 0
done
no_server_crashed
