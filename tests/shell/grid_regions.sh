#!/usr/bin/env bash
# Ten regions on ten nodes: a query for one region contacts one node, and goes on when the others are lost.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 10
criteria=''
for region in {1..10}; do
    criteria+=", 'node$region', 'region = $region'"
done
sql 'CREATE TABLE customer (id int PRIMARY KEY, region int)' -c "CALL aisle.partition_by('customer'$criteria)" \
    -c 'CREATE TABLE sale (customer int REFERENCES customer, amount int) WITH (follows = customer)' \
    -c 'INSERT INTO customer SELECT i, i % 10 + 1 FROM generate_series(1, 100) i' \
    -c 'INSERT INTO sale SELECT i % 100 + 1, 2 FROM generate_series(1, 1000) i'

total='SELECT sum(amount) FROM sale JOIN customer ON id = customer'
used='SELECT nodes_used FROM aisle.last_query'
equal "$(sql "$total" -c "$used" | xargs)" '2000 10'
for region in {1..10}; do
    equal "$(sql "$total WHERE region = $region" -c "$used" | xargs)" '200 1'
done

matches "$(aisle demo --scale 0.002)" 'Many hands.*nodes used: ([2-9]|10);.*same answer.*One store, one node.*nodes used: 1;.*same answer'

kill_server node3
equal "$(sql "$total WHERE region IN (2, 4)" -c "$used" | xargs)" '400 2'
fails 'node3' sql "$total"
