#!/usr/bin/env bash
# Adding a fourth node under writes: how many rows move, how long it takes, and how long a writer is kept waiting.
# Then the same for a change of key and for moves to and from the controller.  It fails if any statement or audit does.
#
#   bench/redistribute.sh [MILLIONS]    of accounts, which have a primary key; the default is 2.  Sales are five times as many

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tests/lib/bank.sh
source "$root/tests/lib/bank.sh"

rows=$(awk -v millions="${1:-2}" 'BEGIN { printf "%d", millions * 1e6 }')
make_scratch
aisle start --nodes 3 --set client_min_messages=warning 2>/dev/null
create_bank "$rows"
sql -c "CREATE TABLE sale (account int, day date, quantity int, amount numeric(12, 2)) WITH (distribute_on = 'account')" \
    -c "INSERT INTO sale SELECT id, date '2030-01-01' + (id + n) % 365, 1 + (id + n) % 50, (id * n % 100000) / 100.0
        FROM account, generate_series(1, 5) AS n"

# The nodes of a hundredth of the accounts.
sample='SELECT id, aisle.node_of(tableoid, ctid) AS node FROM account WHERE id % 100 = 0'
sql -c "CREATE TABLE before USING heap AS $sample"

# under_writes LABEL PSQL-ARGUMENT...
under_writes() {
    rm -f "$scratch"/latency.*
    open_bank -l --log-prefix="$scratch/latency"
    sleep 1
    local began took
    began=$(microseconds)
    sql "${@:2}"
    took=$((($(microseconds) - began) / 1000))
    close_bank || die "a statement failed"
    cat "$scratch"/latency.* | awk -v label="$1" -v took="$took" '$3 > longest { longest = $3 }
        END { printf "%-36s %9d ms %14d %16d ms\n", label, took, NR, longest / 1000 }'
}

printf '%-36s %12s %14s %19s\n' '' time transactions 'the slowest of them'
under_writes 'no move' -c 'SELECT FROM pg_sleep(2)' -o /dev/null
aisle start --nodes 4 2>/dev/null
under_writes 'a fourth node, for every table' -c 'CALL aisle.redistribute()'
moved=$(sql -c "SELECT round(100 * avg((before.node <> now.node)::int), 1) FROM before JOIN ($sample) AS now USING (id)")
under_writes 'another key for the sales' -c "ALTER TABLE sale SET (distribute_on = 'day')" -c "CALL aisle.redistribute('sale')"
under_writes 'the accounts to the controller' -c 'ALTER TABLE account RESET (distribute_on)' -c "CALL aisle.redistribute('account')"
under_writes 'the accounts to the nodes' -c "ALTER TABLE account SET (distribute_on = 'id')" -c "CALL aisle.redistribute('account')"
echo "the fourth node moved $moved% of the accounts"
