#!/usr/bin/env bash
# What a commit across nodes costs, and how soon a deadlock is broken and a crash is cleaned up after.
#
#   bench/grid_commit.sh [NODES]    at least 2; the default is 4

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

nodes=${1:-4}
((nodes >= 2)) || die "it needs two nodes or more"
make_scratch

# report LABEL START
report() {
    printf '%-52s %8d ms\n' "$1" $((($(microseconds) - $2) / 1000))
}

began=$(microseconds)
"$aisle" start --nodes "$nodes" 2>/dev/null
report "making and starting $nodes nodes" "$began"
url=$("$aisle" url --direct)

began=$(microseconds)
sql -c "CREATE TABLE spread (id int) WITH (distribute_on = 'id')"
report 'the first placed table' "$began"

sql -c 'CREATE TABLE here (id int PRIMARY KEY, balance int); CREATE TABLE placed (LIKE here INCLUDING ALL)' \
    -c "CALL aisle.partition_by('placed', 'node1', 'id <= 500', 'node2', 'id > 500')" \
    -c 'INSERT INTO here SELECT i, 0 FROM generate_series(1, 1000) i; INSERT INTO placed TABLE here'

# transfer TABLE FROM TO [PAUSE]
transfer() {
    echo "BEGIN; UPDATE $1 SET balance = balance - 1 WHERE id = $2; ${4:+SELECT pg_sleep($4);}"
    echo "UPDATE $1 SET balance = balance + 1 WHERE id = $3; COMMIT;"
}

for table in here placed; do
    { printf '%s\n' '\set from random(1, 500)' '\set to random(501, 1000)' && transfer "$table" :from :to; } >"$scratch/transfer.sql"
    printf '%-52s %8s ms\n' "a transfer, in table $table" \
        "$(pgbench -n -M prepared -T 5 -f "$scratch/transfer.sql" "$url" | awk '/^latency average/ { print $4 }')"
done

began=$(($(microseconds) + 500000))
transfer placed 1 1000 0.5 | sql >/dev/null 2>>"$scratch/errors" &
transfer placed 1000 1 0.5 | sql >/dev/null 2>>"$scratch/errors" || true
wait
report 'from a deadlock across nodes to its end' "$began"
grep -q 'deadlock detected' "$scratch/errors" || die "there was no deadlock"

{ echo "SET aisle.fault = 'committed kill';" && transfer placed 1 1000; } | sql 2>/dev/null && die "the controller did not crash"
began=$(microseconds)
for node in node1 node2; do
    until [[ $(sql --url "$("$aisle" url --node "$node")" -c 'SELECT count(*) FROM pg_prepared_xacts') == 0 ]]; do
        sleep 0.05
    done
done
report "from the controller's crash until nothing is prepared" "$began"
