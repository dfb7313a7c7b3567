# shellcheck shell=bash
# With LONG=1: the examples of the README and of docs/, as they are printed but for hosts, paths and sizes.
# dialects_grid.sh and clients.sh run those of their own pages.
source tests/lib/shell.sh

only_if_long

PATH=$PATH:$("$pg_config" --bindir)
export HOME=$scratch/home
mkdir -m 777 "$HOME"
cd "$HOME"

# example PAGE TEXT [SED-SCRIPT]: runs the page's first block of sh or SQL that has TEXT in it.
example() {
    local page=$root/docs/$1.md block
    [[ $1 != README ]] || page=$root/README.md
    block=$(awk -v text="$2" '/^```$/ && kept ~ /^```(sh|sql)\n/ && index(kept, text) { printf "%s", kept; exit }
                              /^```/ { kept = "" } { kept = kept $0 "\n" }' "$page" | sed -E "s|'/data/|'$HOME/|; ${3:-}")
    [[ -n $block ]] || fail "$1 has no example with \"$2\""
    [[ $block != *example.com* ]] || fail "the example names another host: $block"
    echo "== $1: $2"
    if [[ $block == '```sh'* ]]; then
        bash -e -o pipefail -c "${block#*$'\n'}"
    else
        aisle sql -X -v ON_ERROR_STOP=1 <<<"${block#*$'\n'}"
    fi
}

empty_the_database() {
    sql 'SET client_min_messages = warning' -c 'DROP SCHEMA public CASCADE' -c 'CREATE SCHEMA public'
}

# sales ROWS: prints a query for them.
sales() {
    echo "SELECT date '2023-12-01' + i % 480 AS day, i % 50 AS shop, i % 900 AS amount FROM generate_series(1, $1) i"
}

create_sale() {
    sql 'CREATE TABLE sale (day date, shop int, amount numeric(10, 2))' -c "INSERT INTO sale $(sales "$1")"
}

printf 'day,shop,amount\n2030-01-31,7,9.50\n' | tee sales.csv sales-2024.csv sale.csv | gzip >sales-2025.csv.gz
example README 'aisle load' 's|^build/bin/||'
empty_the_database
example README 'CREATE EXTENSION' '/CREATE EXTENSION/d'
empty_the_database
example cli 'aisle stop'
example cli 'ALTER SYSTEM' "s|DIR|$AISLE_DIR|"
example demo --write '/^make/d; s/--scale [0-9]+/--scale 0.01/'
example report 'aisle report'

empty_the_database
port=$((20000 + RANDOM % 10000))
example gateway 'GROOM TABLE' "s/5480/$port/"

# shellcheck disable=SC2016 # a placeholder
printf 'CREATE DATABASE ${DB} AS PERM = 1000;\nCREATE TABLE ${DB}.t (a INTEGER) PRIMARY INDEX (a);\n.QUIT 0\n' >nightly.bteq
echo 'CREATE TABLE u (a INTEGER NOT NULL) DISTRIBUTE BY HASH (a);' >schema.ddl
example scripts 'aisle run'
aisle sql --direct -Xq -v ON_ERROR_STOP=1 -f schema.sql

empty_the_database
create_sale 200000
seq 0 49 | sed 's/$/,north/; 1i shop,region' >shops.csv
printf '2030-01-01\t1\t2\n2030-01-02\tx\t2\n' >export.txt
echo '31-01-2030|7|9.50' >sales.txt
echo "DATAFILE $HOME/sales.txt { TableName sale Delimiter '|' DateStyle DMY }" >sales.ctl
example loading --create
example loading nzload
example copy 'COPY sale' 's/lineorder FROM STDIN(.*)/sale FROM STDIN\1\n2030-01-01|1|2|\n\\./'
sql 'ALTER TABLE shop ADD PRIMARY KEY (shop)'
example join-indexes 'CREATE MATERIALIZED VIEW' | grep -F '{daily}'
example query-log total_ms
example advisor 'aisle advise'
example advisor 'FROM aisle.advise'
sql 'CREATE SCHEMA s' -c 'CREATE TABLE s.other AS SELECT 1 AS one'
example operating 'aisle check'
sql 'CREATE DATABASE whole TEMPLATE template0' -c 'CREATE DATABASE part'
URL="$(aisle url)&dbname=whole" example operating pg_restore '/-t sale/d'
URL="$(aisle url)&dbname=part" example operating pg_restore '/--jobs/d'
equal "$(sql 'SELECT count(*) FROM sale' -d whole)" "$(sql 'SELECT count(*) FROM sale' -d part)"
rm -r dump
sql 'CREATE TABLE delivery AS SELECT 1 AS item, 2 AS shop, 3 AS units'
example changes MERGE
example archiving purges
example archiving 'WITH moved'

empty_the_database
sql "CREATE TABLE old_sale USING heap AS $(sales 10)"
example storage 'SET ACCESS METHOD'
empty_the_database
example organizing RESET
example organizing only_where

empty_the_database
sql 'CREATE DATABASE sales' -c 'CREATE EXTENSION postgres_fdw'
example sharding 'CREATE SERVER' "s/-- On each shard/\\\\c sales/; s/-- On the coordinator/\\\\c postgres/; s/'app'/'postgres'/
                                  s|'db0'|'$(sql 'SHOW unix_socket_directories')', port '$port'|"
equal "$(sql 'SELECT count(*) FROM sale')" 0
example gateway 'ALTER ROLE' 's/^SET/CREATE ROLE ann; SET/'
aisle stop

for host in east west north; do
    aisle start -D "$scratch/$host" --set fsync=off --set shared_buffers=32MB --set max_prepared_transactions=100
done
export AISLE_DIR=$scratch/grid
example grid 'aisle start'
empty_the_database
example placement partition_by
sql "INSERT INTO customer VALUES (1, 'EU', 1), (2, 'US', 2)" -c 'INSERT INTO sale VALUES (1, 5), (2, 6)'
example fallback --fallback
example backup 'aisle restore' "s|/backups|$HOME|; /--url/d"
equal "$(sql 'SELECT sum(amount) FROM sale' -D ~/trial)" 11
aisle stop -D ~/trial
example backup --use-list
equal "$(sql 'SELECT sum(amount) FROM sale' -D ~/larger)" 11
aisle stop -D ~/larger

empty_the_database
create_sale 0
echo '2025-04-02,1,2' >april.csv
example archiving 'In April'
empty_the_database
sql 'CREATE TABLE sale (day date, client int, amount numeric)' -c "CALL aisle.partition_by('sale', 'node1', 'client = 7', 'node2', 'client <> 7')"
echo '2024-04-02,7,2' >client7.csv
example archiving client7

empty_the_database
sql "CALL aisle.add_node('west', '$(aisle url --direct -D "$scratch/west")')"
example grid create_group "s|'host=.*'|'$(aisle url --direct -D "$scratch/east" | sed 's/&/\\&/')'|"
sql "CREATE TABLE part AS SELECT i AS id, 'part ' || i AS name, true AS is_current FROM generate_series(1, 100) i" \
    -c "CREATE TABLE item WITH (distribute_on = 'amount') AS SELECT i % 100 AS part, i AS amount FROM generate_series(1, 20000) i" \
    -c "CREATE TABLE sale WITH (distribute_on = 'random') AS SELECT generate_series(1, 20000) AS customer"
example grid-queries aisle.replicate
example redistributing remove_node "s|'host=.*'|'$(aisle url --direct -D "$scratch/north" | sed 's/&/\\&/')'|"
example redistributing skew_forecast
aisle check
