#!/usr/bin/env bash
# Advice on placement and replicas, and that --apply leaves it in effect.
# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

copy_new_warehouse 3
aisle start --set shared_buffers=32MB --set fsync=off --set aisle.auto_groom=off

# log QUERY: leaves just that in the log, and its rows in $answer.
log() {
    query=$1
    sql 'SELECT aisle.reset_query_log()' >/dev/null
    answer=$(sql "$query")
}

# scheme [NODE-ROWS]: the steps that place tables.
scheme() {
    sql "SELECT reason, array_to_string(statements, '; ') FROM aisle.advise(0, node_rows => ${1:-50000000})
         WHERE kind IN ('partition', 'nodes')"
}

placement() {
    sql "SELECT aisle.table_placement('$1')"
}

# It finds the region, replicates the dimension that is broadcast, and moves the rows under a writer.
sql "CREATE TABLE sale WITH (distribute_on = 'random') AS
         SELECT i AS id, (ARRAY['EU', 'US', 'it''s'])[1 + abs(hashint8(i)) % 3] AS region, abs(hashint4(-i)) % 1000 AS item,
                abs(hashint4(i + 500000)) % 40000 AS buyer, CASE WHEN i % 9 > 0 THEN 0 ELSE i END AS coupon
         FROM generate_series(1, 150000) i" \
    -c "CREATE TABLE item AS SELECT i AS id, 'n' || i % 9 AS name FROM generate_series(0, 999) i"

log "SELECT stddev(id) FROM sale WHERE region IN ('EU', 'US', 'it''s')"
equal "$(scheme)" ''
log 'SELECT stddev(id) FROM sale WHERE coupon = 0'
equal "$(scheme)" ''
matches "$(scheme 10000)" '150 thousand rows suit 15 to 75 nodes, and it has 3'
log "SELECT count(DISTINCT buyer) FROM sale WHERE region = 'EU'"
matches "$(scheme)" "^[^;]*No value of buyer is then on two nodes.*distribute_on = 'buyer'"

log "SELECT name, max(length(name) * sale.id), stddev(buyer) FROM sale JOIN item ON item.id = item WHERE region = 'EU' GROUP BY 1 ORDER BY 1"
matches "$(sql "EXPLAIN $query")" Broadcast
matches "$(aisle advise --what-if "CALL aisle.partition_by('sale', 'node1', \$\$region = 'EU'\$\$, 'node2', \$\$region <> 'EU'\$\$)")" '1 faster'
fails 'group "none" does not exist' aisle advise --what-if 'ALTER TABLE sale SET (node_group = none)'
fails 'cannot judge table "sale" following' aisle advise --what-if 'ALTER TABLE sale SET (follows = item)'
(
    for ((rows = 0; ; rows++)); do
        [[ ! -e $scratch/applied ]] || break
        echo "INSERT INTO sale (id, region) VALUES (0, 'new');"
        sleep 0.05
    done
    echo "SELECT $rows;"
) | aisle sql -XqAt -v ON_ERROR_STOP=1 >"$scratch/written" &
writer=$!
advice=$(aisle advise --space 100 --apply 2>&1) || true
touch "$scratch/applied"
wait $writer
matches "$advice" 'partition public.sale.*by region.*replica public.item.*in effect'
equal "$(sql "$query" -c 'SELECT join_indexes, nodes_used FROM aisle.last_query')" "$answer"$'\n{item_replica}|1'
matches "$(sql "EXPLAIN $query")" 'Scan on item_replica  \(rows=1000\)'
matches "$(aisle advise --space 100)" 'Nothing to change'
matches "$(aisle advise --what-if 'ALTER TABLE sale SET (distribute_on = random)')" 'slower: SELECT name'
equal "$(sql "SELECT count(*) FROM sale WHERE region = 'new'")" "$(<"$scratch/written")"

# Criteria may say where rows are allowed to be.
log 'SELECT count(DISTINCT buyer) FROM sale'
equal "$(scheme)" ''

# A replica does not hide the large table that it is joined to.
log 'SELECT name, coupon FROM sale JOIN item ON item.id = item WHERE buyer = 77'
matches "$(aisle advise --space 0)" "sale SET \(organize_on = 'buyer'"

# Two large tables are hashed on what joins them.
sql "CREATE TABLE \"Order\" WITH (distribute_on = 'random') AS SELECT i AS id, i % 7 AS kind FROM generate_series(1, 110000) i" \
    -c "CREATE TABLE line WITH (distribute_on = 'random') AS SELECT i AS \"order\", i % 13 AS count FROM generate_series(1, 120000) i"
log 'SELECT kind, stddev(count * id) FROM "Order" JOIN line ON id = "order" GROUP BY 1 ORDER BY 1'
PGOPTIONS='-c aisle.fault=batch_moved\ full' fails 'space' aisle advise --space 0 --apply
matches "$(aisle advise --space 0 --apply)" 'this finishes it'
matches "$(sql "EXPLAIN $query")" co-located
equal "$(sql "$query")" "$answer"
equal "$(scheme)" ''

# A family leaves the controller for as many nodes as its rows need.  Households lie within regions.
sql "CREATE TABLE customer AS SELECT i AS id, i / 2 AS household, i / 2 % 6 AS region FROM generate_series(0, 29999) i" \
    -c 'CREATE TABLE visit AS SELECT abs(hashint4(i)) % 30000 AS customer, i AS seconds FROM generate_series(1, 110000) i' \
    -c 'ALTER TABLE customer ADD PRIMARY KEY (id)' -c 'ALTER TABLE visit ADD FOREIGN KEY (customer) REFERENCES customer'
log 'SELECT count(DISTINCT household), stddev(seconds) FROM visit JOIN customer ON id = customer WHERE region = 1'
matches "$(scheme 200000)" "by region, on 3 nodes.*No value of household.*partition_by.*visit SET \(follows = 'public.customer'\)"
log 'SELECT stddev(seconds * household) FROM visit JOIN customer ON id = customer WHERE household = 70'
aisle advise --space 0 --node-rows 300000 --apply >/dev/null
equal "$(placement customer), $(placement visit)" 'hash (household) in customer_nodes_1, follows customer in customer_nodes_1'
equal "$(sql "SELECT count(*) FROM aisle.skew WHERE table_name = 'visit'::regclass AND rows > 0")" 2
equal "$(sql "$query" -c 'SELECT nodes_used FROM aisle.last_query')" "$answer"$'\n1'
aisle check

# A partitioned table is sampled on the nodes, though the parent itself is on none.
sql "CREATE TABLE parted (id int, k int) PARTITION BY RANGE (k) WITH (distribute_on = 'id');
     CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF parted DEFAULT;
     INSERT INTO parted SELECT i, i % 10 FROM generate_series(1, 200000) i"
log 'SELECT k, sum(id) FROM parted GROUP BY k'
matches "$(aisle advise)" 'join_index.*parted'
