#!/usr/bin/env bash
# What standbys add to a commit, how long a promotion takes, and how long a backup makes a writer wait.
#
#   bench/grid_fallback.sh [ROWS]    on two nodes; the default is 10 million

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

rows=${1:-10000000}
make_scratch

# timed LABEL COMMAND...
timed() {
    local began
    began=$(microseconds)
    "${@:2}" 2>"$scratch/errors" || die "$(<"$scratch/errors")"
    printf '%-52s %8d ms\n' "$1" $((($(microseconds) - began) / 1000))
}

transfer_time() {
    printf '%-52s %8s ms\n' "$1" \
        "$(pgbench -n -M prepared -T 5 -f "$scratch/transfer.sql" "$url" | awk '/^latency average/ { print $4 }')"
}

"$aisle" start --nodes 2 2>/dev/null
url=$("$aisle" url --direct)
sql -c "CREATE TABLE sale WITH (distribute_on = 'id') AS SELECT id, hashint8(id) AS amount FROM generate_series(1, $rows::int8) id" \
    -c 'CREATE TABLE account (id int PRIMARY KEY, balance int)' \
    -c "CALL aisle.partition_by('account', 'node1', 'id <= 500', 'node2', 'id > 500')" \
    -c 'INSERT INTO account SELECT i, 0 FROM generate_series(1, 1000) i'
printf '%s\n' '\set from random(1, 500)' '\set to random(501, 1000)' 'BEGIN;' \
    'UPDATE account SET balance = balance - 1 WHERE id = :from;' \
    'UPDATE account SET balance = balance + 1 WHERE id = :to;' 'COMMIT;' >"$scratch/transfer.sql"

transfer_time 'a transfer between two nodes'
timed 'making their standbys' "$aisle" start --fallback
transfer_time 'the same transfer with standbys'

# The writer runs in rounds, until the backup is over.
until [[ -e $scratch/enough || ! -d $scratch ]]; do
    pgbench -n -M prepared -T 2 -f "$scratch/transfer.sql" --log --log-prefix "$scratch/latency" "$url" >/dev/null
done &
timed "a backup of $rows rows, under transfers" "$aisle" backup "$scratch/backup"
: >"$scratch/enough"
wait
printf '%-52s %8d ms\n' 'the slowest transfer meanwhile' "$(awk '$3 > most { most = $3 } END { print int(most / 1000) }' "$scratch"/latency.*)"
timed 'restoring it' "$aisle" restore "$scratch/backup" -D "$scratch/copy"
[[ $(sql -D "$scratch/copy" -c 'SELECT sum(balance) FROM account') == 0 ]] || die 'the copy has the wrong total'

"$aisle" stop --force -D "$AISLE_DIR/nodes/node2" 2>/dev/null
timed "promoting node2's standby, and a first query" sql -o /dev/null -c "CALL aisle.promote_node('node2')" -c 'SELECT count(*) FROM sale'
