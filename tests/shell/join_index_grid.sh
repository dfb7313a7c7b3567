# shellcheck shell=bash
# J1 on a grid: a placed table is written while its join index is being built, and the index has those rows.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 2 --set aisle.auto_fold=off
create_accounts postgres
open_session builder
tell builder "SET aisle.fault = 'folded stop'; CREATE MATERIALIZED VIEW total WITH (join_index) AS SELECT sum(balance) FROM account"
wait_until is_held "${backend[builder]}"
sql "SET lock_timeout = '20s'" -c 'UPDATE account SET balance = 101 WHERE id IN (1, 11)'
kill -CONT "${backend[builder]}"
equal "$(hear builder)" ''
for pending in 4 0; do
    equal "$(sql 'SELECT sum(balance) FROM account' -c 'SELECT join_indexes FROM aisle.last_query' \
        -c 'SELECT pending_changes FROM aisle.join_indexes' -c 'CALL aisle.fold()')" "2002"$'\n{total}\n'"$pending"
done
