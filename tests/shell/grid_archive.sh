#!/usr/bin/env bash
# The revolving window on a grid: archives, a node that takes a new month, and work on one client's node alone.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 3
aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f tests/archive/helpers.sql -c "SET test.options = 'distribute_on = month'" \
    -f tests/archive/cases.sql
no_server_crashed
