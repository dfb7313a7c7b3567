# shellcheck shell=bash
# The walk of sql/routines.sql again, where its tables are placed.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 2
aisle sql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f tests/sql/routines.sql
no_server_crashed
