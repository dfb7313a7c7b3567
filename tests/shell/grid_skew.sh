#!/usr/bin/env bash
# The balancer evens tables out with little movement, and says what would help where it cannot.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_grid 4
export PGOPTIONS='-c client_min_messages=warning'

# new_group NAME: of three nodes.
new_group() {
    sql "CALL aisle.create_group('$1', '{node1, node2, node3}')"
}

# keys TABLE GROUP QUERY: a table hashed on the query's one column.
keys() {
    sql "CREATE TABLE $1 (k) WITH (distribute_on = k, node_group = $2) AS $3"
}

# forecast EXPRESSION GROUP [NODES]: of the rows of aisle.skew_forecast, after any warnings.
forecast() {
    sql "SELECT $1 FROM aisle.skew_forecast('$2', nullif('${3:-}', '')::text[])" 2>&1
}

# skew TABLE
skew() {
    sql "SELECT max(abs(percent_off_mean)) FROM aisle.skew WHERE table_name = '$1'::regclass"
}

# holds CONDITION: on numbers.
holds() {
    awk "BEGIN { exit !($1) }" || fail "not true: $1"
}

worst='max(abs(percent_off_mean))' moved='100.0 * sum(rows_arriving) / sum(rows)'
four='{node1, node2, node3, node4}'

# An even group moves nothing.  A new node gets its share and no more, and one that leaves gives up only its own.
new_group even
keys wide even 'SELECT generate_series(1, 300000)'
keys words even "SELECT 'w' || i % 90000 FROM generate_series(1, 200000) i"
keys tiny even 'SELECT 7 FROM generate_series(1, 50)'
equal "$(forecast 'sum(rows_arriving)' even)" 0
equal "$(forecast "$worst FILTER (WHERE table_name <> 'tiny'::regclass) < 1, $moved BETWEEN 24.5 AND 26" even "$four")" 't|t'
equal "$(forecast "$worst FILTER (WHERE table_name <> 'tiny'::regclass) < 1, $moved < 34" even '{node3, node1}')" 't|t'
fails 'at least one node' forecast 1 even '{}'
fails 'node "nowhere" does not exist' forecast 1 even '{nowhere}'

# The counts are those of the nodes, for every way of hashing, with followers at any depth and partitions together.
new_group kinds
sql "CREATE TYPE mood AS ENUM ('a', 'b', 'c'); CREATE TYPE pair AS (x int, y int);
     CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
     CREATE TABLE several (gone int, n numeric, m mood, f float8) WITH (distribute_on = 'f, n, m', node_group = kinds);
     INSERT INTO several SELECT 0, nullif(i, 5) / 4.0, 'b', i % 7 FROM generate_series(1, 299) i;
     ALTER TABLE several DROP gone; DELETE FROM several WHERE f = 3;
     CREATE TABLE parent (k int PRIMARY KEY, code text UNIQUE) WITH (distribute_on = k, node_group = kinds);
     CREATE TABLE child (id int PRIMARY KEY, code text REFERENCES parent (code)) WITH (follows = parent);
     CREATE TABLE grandchild (id int REFERENCES child) WITH (follows = child);
     INSERT INTO parent SELECT i, 'c' || i FROM generate_series(1, 50) i;
     INSERT INTO child SELECT i, 'c' || 1 + i % 37 FROM generate_series(1, 120) i;
     INSERT INTO grandchild SELECT 1 + i % 97 FROM generate_series(1, 250) i;
     CREATE TABLE parted (k int) PARTITION BY RANGE (k) WITH (distribute_on = k, node_group = kinds);
     CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100); CREATE TABLE high PARTITION OF parted DEFAULT;
     INSERT INTO parted SELECT generate_series(1, 250)"
keys pairs kinds 'SELECT (i, i)::pair FROM generate_series(1, 200) i'
keys names kinds "SELECT ('N' || i) COLLATE blind FROM generate_series(1, 200) i"
keys spans kinds "SELECT i * interval '1 hour' FROM generate_series(1, 200) i"
equal "$(sql "SELECT count(*), count(*) FILTER (WHERE now.rows = later.rows) FROM aisle.skew_forecast('kinds') AS later
              JOIN (SELECT coalesce(pg_partition_root(table_name), table_name) AS table_name, node, sum(rows) AS rows
                    FROM aisle.skew GROUP BY 1, 2) AS now USING (table_name, node)")" '24|24'

# Few keys of very unequal weight.
new_group lumpy
keys shops lumpy 'SELECT k FROM generate_series(1, 60) k, generate_series(1, 20000 / (k + 3))'
holds "$(skew shops) > 5"
equal "$(forecast "$worst < 1" lumpy)" t
equal "$(forecast "$worst < 1, $moved < 30" lumpy "$four")" 't|t'

# A heavy key that fits a node, in a table that shares its group with a small one.
new_group heavy
keys sales heavy 'SELECT CASE WHEN i % 10 = 0 THEN 0 ELSE i END FROM generate_series(1, 300000) i'
keys items heavy 'SELECT generate_series(1, 3000)'
holds "$(skew sales) > 12"
equal "$(forecast "$worst < 1, $moved < 8" heavy)" 't|t'
sql "CALL aisle.redistribute('heavy')"
holds "$(skew sales) < 1 && $(skew items) < 1"
equal "$(forecast 'sum(rows_arriving)' heavy)" 0
equal "$(sql 'SELECT count(*), count(DISTINCT k) FROM sales')" '300000|270001'

# No map suits that table and a large even one, which is the one to stay.
keys visits heavy 'SELECT i % 200000 FROM generate_series(1, 600000) i'
sql 'INSERT INTO sales SELECT 0 FROM generate_series(1, 80000)'
said=$(forecast "$worst FILTER (WHERE table_name <> 'sales'::regclass) < 1" heavy)
matches "$said" $'^WARNING:  table sales stays [0-9.]+% off the mean[^\n]*\nHINT:  Move it to a group of its own[^\n]*\nt$'

# A key that is more than a node's share is named, but only to those who may read it.
new_group hopeless
keys calls hopeless "SELECT CASE WHEN i % 2 = 0 THEN 'secret' ELSE i::text END FROM generate_series(1, 20000) i"
said=$(forecast "round($worst)" hopeless)
matches "$said" $'no map can even out table calls.*Key \\(k\\)=\\(secret\\) has 50.0% of its rows.*\n50$'

# So is the parent's key that has too many children.
new_group family
sql "CREATE TABLE town (id int PRIMARY KEY, name text) WITH (distribute_on = name, node_group = family);
     CREATE TABLE house (town int REFERENCES town) WITH (follows = town);
     INSERT INTO town SELECT i, 'town ' || i FROM generate_series(1, 50) i;
     INSERT INTO house SELECT greatest(i % 100 - 50, 1) FROM generate_series(1, 2000) i"
matches "$(sql "CALL aisle.redistribute('family')" 2>&1)" 'no map can even out table house.*Key \(name\)=\(town 1\)'

sql 'CREATE ROLE operator'
as_operator() {
    sql 'SET ROLE operator' -c "SELECT count(*) FROM aisle.skew_forecast('hopeless')" 2>&1
}
fails 'permission denied' as_operator
sql 'GRANT EXECUTE ON FUNCTION aisle.skew_forecast TO operator'
matches "$(as_operator)" $'DETAIL:  One key has 50.0% .*\n0$'
sql 'GRANT SELECT ON calls TO operator; ALTER TABLE calls ENABLE ROW LEVEL SECURITY'
matches "$(as_operator)" $'DETAIL:  One key has 50.0% .*\n0$'
no_server_crashed
