#!/usr/bin/env bash
# aisle advise prints a script and applies it, on one server and on a grid.
# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

aisle start --nodes 2 --set shared_buffers=32MB --set fsync=off --set aisle.auto_groom=off
matches "$(aisle advise --apply)" 'Nothing to change'
fails 'space' aisle advise --space lots
fails 'cannot judge this statement' aisle advise --apply --what-if 'CREATE TABLE made (v int)'
equal "$(sql "SELECT to_regclass('made')")" ''

# Neither a name nor a query's text gets out of its comment.
name=$'"odd\nDROP TABLE visit; --"'
sql "CREATE TABLE visit AS SELECT abs(hashint4(i)) % 4000 AS page, i AS seconds FROM generate_series(1, 200000) i" \
    -c "CREATE TABLE $name AS SELECT i % 50 AS kind, i AS amount FROM generate_series(1, 200000) i"
for _ in 1 2 3; do
    sql "SELECT kind, sum(amount) FROM $name GROUP BY 1" -c 'SELECT seconds FROM visit WHERE page = 3' >/dev/null
done
aisle advise >"$scratch/advice.sql"
matches "$(<"$scratch/advice.sql")" 'join index.*Gain: saves.*Cost: adds.*faster: SELECT kind.*organize public.visit.*Blocks read: 100%'
equal "$(sql 'SELECT count(*) FROM aisle.join_indexes')" 0
aisle sql -Xq -v ON_ERROR_STOP=1 -f "$scratch/advice.sql"
matches "$(aisle advise)" 'keep public.visit.*Nothing to change'

idea="ALTER TABLE visit SET (organize_on = 'seconds')"
matches "$(aisle advise --what-if "$idea")" 'loses.*slower: SELECT seconds'
equal "$(sql "SELECT aisle.table_option('visit', 'organize_on')")" page
aisle advise --what-if "$idea" --apply >/dev/null
equal "$(sql "SELECT organize_on, percent_organized FROM aisle.tables WHERE table_name = 'visit'::regclass")" 'seconds|100'

# On the grid it finds the region, and replicates the dimension that is broadcast.
fill="INSERT INTO sale SELECT i, (ARRAY['EU', 'US', 'AS', 'it''s'])[1 + i % 4], abs(hashint4(i)) % 1000, i % 13 FROM generate_series(1, 200000) i"
sql "CREATE TABLE sale (id int, region text, item int, amount int) WITH (distribute_on = 'random')" -c "$fill" \
    -c "CREATE TABLE item AS SELECT i AS id, 'n' || i % 9 AS name FROM generate_series(0, 999) i" \
    -c 'SELECT aisle.reset_query_log()' >/dev/null
query="SELECT name, max(length(name) * sale.id), stddev(amount) FROM sale JOIN item ON item.id = item WHERE region = 'EU' GROUP BY 1 ORDER BY 1"
answer=$(sql "$query")
matches "$(sql "EXPLAIN $query")" Broadcast
aisle report -o - | grep -c 'replica: public.item' >/dev/null
sql "SELECT statements[1] FROM aisle.advise() WHERE kind = 'partition'" >"$scratch/partition.sql"
matches "$(aisle advise --apply 2>&1)" 'replica public.item.*partition public.sale.*left to you.*in effect'
equal "$(sql "$query" -c 'SELECT join_indexes FROM aisle.last_query')" "$answer"$'\n{item_replica}'
[[ $(aisle advise) != *replicate* ]] || fail "it proposes the replica again"

sql 'TRUNCATE sale' -f "$scratch/partition.sql" -c "$fill"
equal "$(sql "SELECT rows FROM aisle.skew WHERE table_name = 'sale'::regclass")" $'100000\n100000'
for region in EU US; do
    equal "$(sql "SELECT count(*) FROM sale WHERE region = '$region'" -c 'SELECT nodes_used FROM aisle.last_query')" $'50000\n1'
done
[[ $(aisle advise) != *partition_by* ]] || fail "it proposes the key again"
