#!/usr/bin/env bash
# Queries on placed tables give the heap twin's answers, from the nodes and by the plans that they should.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 4 --set aisle.auto_fold=off
for script in tests/grid/query_${PART:-*}.sql; do
    run_on_grid tests/grid/plans.sql "$script"
done
no_server_crashed
