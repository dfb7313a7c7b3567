#!/usr/bin/env bash
# Fifty dashboards beside a nightly load and MERGE, with grooming and folding on.  It fails if any statement does.
#   bench/soak.sh [SECONDS [SCALE]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

seconds=${1:-1200}
make_scratch
"$aisle" start --set max_connections=80 --set aisle.total_memory=1GB 2>/dev/null
url=$("$aisle" url --direct)
"$aisle" demo --scale "${2:-2}" --write "$scratch/data" 2>/dev/null
sql -f "$scratch/data/schema.sql" -c "ALTER TABLE sale SET (organize_on = 'sale_date')"
for file in "$scratch"/data/*.csv; do
    "$aisle" load "$(basename "$file" .csv)" "$file" >/dev/null 2>&1
done
sql -c "CALL aisle.groom('sale')" -c "CREATE MATERIALIZED VIEW by_region WITH (join_index) AS
        SELECT sale_date, region, sum(amount), count(*) FROM sale JOIN store USING (store_id) GROUP BY 1, 2"

cd "$scratch"
day='\set day random(0, 1400)'
since="sale_date BETWEEN date '2022-01-01' + :day::int AND date '2022-01-01' + :day::int"
printf '%s\n' "$day" "SELECT payment, sum(amount) FROM sale WHERE $since GROUP BY 1" >short.sql
printf '%s\n' "$day" "SELECT region, sum(amount) FROM sale JOIN store USING (store_id) WHERE $since + 90 GROUP BY 1" >indexed.sql
printf '%s\n' "$day" "SELECT brand, count(DISTINCT customer_id) FROM sale JOIN product USING (product_id) WHERE $since + 30
                      GROUP BY 1 ORDER BY 2 DESC LIMIT 10" >medium.sql
echo 'SELECT customer_id, payment, sum(amount), max(sold_at) FROM sale GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 10' >long.sql
kinds=(short indexed medium long)

# Each night replaces one week, and corrects another.
cat >night.sql <<'SQL'
SELECT date '2022-01-01' + (random() * 1400)::int AS first, date '2022-01-01' + (random() * 1400)::int AS other \gset
\set week `pwd`/data/week.csv
COPY (SELECT * FROM sale WHERE sale_date BETWEEN :'first' AND :'first'::date + 6) TO STDOUT (FORMAT csv) \g :week
BEGIN;
DELETE FROM sale WHERE sale_date BETWEEN :'first' AND :'first'::date + 6;
\copy sale FROM 'data/week.csv' (FORMAT csv)
COMMIT;
MERGE INTO sale USING (SELECT DISTINCT receipt_id FROM sale WHERE sale_date BETWEEN :'other' AND :'other'::date + 6) AS fix
ON sale.receipt_id = fix.receipt_id WHEN MATCHED THEN UPDATE SET cost = amount / 2;
SQL

work_nights() {
    until [[ -e over ]]; do
        sql -f night.sql
        echo >>nights
        sleep 5
    done
}

watch_engine_bytes() {
    until [[ -e over ]]; do
        echo 'SELECT memory_held FROM aisle.resources;'
        sleep 1
    done | sql >held
}

# The kilobytes that the server's processes have to themselves.
watch_processes() {
    until [[ -e over ]]; do
        sql -c "SELECT format('/proc/%s/status', pid) FROM pg_stat_activity" | xargs grep -hs RssAnon | awk '{ all += $2 } END { print all }' || true
        sleep 10
    done >memory
}

# dashboards LABEL CLIENTS SECONDS
dashboards() {
    rm -f times.*
    pgbench -n -c "$2" -T "$3" -M prepared --log --log-prefix times -f short.sql@60 -f indexed.sql@25 -f medium.sql@14 -f long.sql@1 \
        "$url" >report || die "$(<report)"
    printf '%s: %.1f queries a second\n' "$1" "$(awk '$1 == "tps" { print $3 }' report)"
    for kind in "${!kinds[@]}"; do
        awk -v kind="$kind" '$4 == kind { print $3 / 1000 }' times.* | sort -n |
            awk -v name="${kinds[kind]}" '{ at[NR] = $1 } END { printf "  %-8s median %8.1f ms, 99%% %8.1f ms\n", name, at[int(NR / 2) + 1], at[int(NR * 0.99) + 1] }'
    done
}

totals() {
    sql -c "SET aisle.use_join_indexes = $1" -c 'SELECT count(*), sum(amount) FROM sale JOIN store USING (store_id)'
}

before=$(totals off)
dashboards 'One client alone' 1 $((seconds / 40 + 15))
work_nights &
nights=$!
watch_engine_bytes &
watch_processes &
dashboards 'Fifty beside the writers' 50 "$seconds"
touch over
wait "$nights"
wait
dashboards 'One client afterwards' 1 $((seconds / 40 + 15))
echo "The engine held at most $(($(sort -n held | tail -1) / 2 ** 20)) MB of 1024."
awk -v lines="$(wc -l <memory)" '{ part = int((NR - 1) * 4 / lines); sum[part] += $1; count[part]++ }
    END { printf "The processes held, by quarter:"; for (part = 0; part < 4; part++) printf " %d", sum[part] / count[part] / 1024; print " MB." }' memory
echo "$(wc -l <nights) nights; the table has $(sql -c "SELECT pg_size_pretty(pg_relation_size('sale'))")."
[[ $(totals on) == "$before" && $(totals off) == "$before" ]] || die 'the totals have changed'
! grep -m 3 'ERROR\|WARNING\|PANIC' "$AISLE_DIR/server.log" || die 'the server logged errors'
"$aisle" check
