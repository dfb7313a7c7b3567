# shellcheck shell=bash
# Real clients, straight to the server and through the gateway; and the recipe for dbt in docs/clients.md.
source tests/lib/shell.sh

psql=("$pg_bin/psql" -XqAt -v ON_ERROR_STOP=1)
poolers=()
trap 'kill "${poolers[@]}" 2>/dev/null || true; clean_up' EXIT

start_on_some_port --set shared_buffers=32MB --set fsync=off --set aisle.groom_interval=100ms
password=$(<"$AISLE_DIR/password")
gateway=127.0.0.1 server=$(sql 'SHOW listen_addresses')
sql "CREATE TABLE sale AS SELECT i % 10 AS shop, (i / 4.0)::numeric(9, 2) AS amount FROM generate_series(1, 3000) i"
total=1125375.00

url() {
    echo "postgresql://postgres:$password@$1:$port/postgres"
}

# has NAME COMMAND...: scripts/setup installs the clients only as root or with sudo.
has() {
    "${@:2}" &>/dev/null || ! echo "$1 is not installed, so it is not tried"
}

for host in $gateway "$server"; do
    matches "$("${psql[@]}" "$(url "$host")" -P tuples_only=off -c '\dt+ sale')" 'sale\|table\|.*\|aisle\|'
    equal "$("${psql[@]}" "$(url "$host")" -c BEGIN -c '\copy sale FROM pstdin csv' -c '\copy (SELECT max(shop) FROM sale) TO pstdout' \
        -v FETCH_COUNT=100 -c 'SELECT amount FROM sale ORDER BY 1 OFFSET 2999' <<<'77,800')" $'77\n750.00\n800.00'

    if has ODBC grep -q 'PostgreSQL Unicode' /etc/odbcinst.ini; then
        odbc=$(printf '%s\n' 'SET aisle.engine = required' "SELECT sum(amount) FROM sale WHERE {fn abs(shop)} >= 0" 'help sale' |
            isql -3 -b -v '-d|' -k "Driver=PostgreSQL Unicode;Server=$host;Port=$port;Database=postgres;Uid=postgres;Pwd=$password;UseDeclareFetch=1" 2>&1)
        matches "$odbc" "$total.*sale\|shop\|4\|int4.*sale\|amount\|2\|numeric"
    fi
done

if has JDBC test -f /usr/share/java/postgresql.jar && has Java command -v java; then
    line='3.30 4.40 5.50 6.60 7.70 8.80 758.80 3008 day:date amount:numeric'
    equal "$(java -XX:TieredStopAtLevel=1 -cp /usr/share/java/postgresql.jar tests/clients/Jdbc.java \
        "jdbc:postgresql://"{$gateway,"$server"}":$port/postgres?user=postgres&password=$password")" "$line"$'\n'"$line"
fi

if has psycopg /usr/bin/python3 -c 'import psycopg'; then
    equal "$(/usr/bin/python3 - "$(url $gateway)" "$(url "$server")" <<'PYTHON'
import sys, psycopg
for url in sys.argv[1:]:
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute("CALL aisle.groom('sale')")
        with conn.transaction(force_rollback=True), conn.cursor("named") as cursor:
            with conn.cursor().copy("COPY sale FROM STDIN") as copy:
                copy.write_row((11, "0.50"))
            conn.cursor().executemany("INSERT INTO sale VALUES (%s, %s)", [(12, 1), (12, None)])
            conn.execute("SET LOCAL aisle.engine = required")
            total = conn.execute("SELECT sum(amount) FROM sale WHERE shop = ANY(%s)", [[11, 12]], binary=True, prepare=True)
            print(repr(total.fetchone()[0]), cursor.execute("SELECT shop FROM sale ORDER BY 1 DESC").fetchmany(3), end=";")
PYTHON
    )" "Decimal('1.50') [(12,), (12,), (11,)];Decimal('1.50') [(12,), (12,), (11,)];"
fi

# Six clients share two connections.  Each transaction divides by zero if it sees what is not its own.
if has PgBouncer test -x /usr/sbin/pgbouncer; then
    pool=$scratch/pool
    mkdir -m 700 "$pool"
    cat >"$pool/pgbouncer.ini" <<INI
[databases]
gateway = host=$gateway port=$port dbname=postgres user=postgres password=$password
server = host=$server port=$port dbname=postgres user=postgres password=$password
[pgbouncer]
unix_socket_dir = $pool
listen_port = $port
auth_type = any
pool_mode = transaction
default_pool_size = 2
log_connections = 0
log_disconnections = 0
INI
    cat >"$scratch/pooled.sql" <<'SQL'
BEGIN;
INSERT INTO sale VALUES (100 + :client_id, 0);
SET LOCAL aisle.engine = required;
SELECT 1 / (count(*) > 0)::int FROM sale WHERE shop = 100 + :client_id;
SELECT 1 / (fell_back IS NULL)::int FROM aisle.last_query;
COMMIT;
SELECT 1 / (current_setting('aisle.engine') = 'on')::int;
SQL
    as_user=()
    if ((EUID == 0)); then
        chown -R nobody "$pool"
        as_user=(--user nobody)
    fi
    /usr/sbin/pgbouncer "${as_user[@]}" "$pool/pgbouncer.ini" &
    poolers+=($!)
    wait_until test -S "$pool/.s.PGSQL.$port"
    for database in gateway server; do
        "$pg_bin/pgbench" -n -M extended -c 6 -t 10 -f "$scratch/pooled.sql" -h "$pool" -p "$port" $database
    done
    equal "$("${psql[@]}" -h "$pool" -p "$port" gateway -c 'GROOM TABLE sale' -c 'SELECT count(*) FROM sale WHERE shop >= 100')" 120
    equal "$(sql "SELECT count(*), count(DISTINCT pid) <= 4 FROM aisle.query_history WHERE query LIKE 'SELECT 1 /%'")" '120|t'
fi

# recipe NUMBER [MODEL]: that block of SQL on the page, filled in as dbt would.
recipe() {
    awk -v wanted="$1" '/^```/ { inside = /sql/ && ++count == wanted; next } inside' docs/clients.md |
        sed "s/{{ this }}/mart.${2:-}/; s/{{ target.schema }}/mart/g"
}

# build_model NAME QUERY [POST-HOOK]: the statements of dbt's table materialization.
build_model() {
    sql "BEGIN; CREATE TABLE mart.$1__dbt_tmp AS ($2);
         ALTER TABLE IF EXISTS mart.$1 RENAME TO $1__dbt_backup; ALTER TABLE mart.$1__dbt_tmp RENAME TO $1; ${3:-}
         COMMIT" -c "DROP TABLE IF EXISTS mart.$1__dbt_backup CASCADE" -U dbt
}

build_sale() {
    build_model sale "SELECT i % 10 AS shop_id, date '2030-01-01' + i % 50 AS day, $1 AS amount FROM generate_series(1, 20000) i" \
        "$(recipe 2 sale)"
}

build_shop() {
    build_model shop "SELECT i AS shop_id, i % $1 AS region FROM generate_series(0, 9) i"
}

# end_run ANSWER
end_run() {
    sql "$(recipe 3)" -U dbt
    equal "$(sql 'SELECT sum(amount) FROM mart.sale JOIN mart.shop USING (shop_id) WHERE region = 1' \
        -c 'SELECT cardinality(join_indexes) FROM aisle.last_query')" "$1"$'\n1'
    wait_until prints 'day|100' sql "SELECT organize_on, percent_organized FROM aisle.tables WHERE table_name = 'mart.sale'::regclass"
}

sql 'CREATE ROLE dbt LOGIN; CREATE SCHEMA mart AUTHORIZATION dbt; ALTER DATABASE postgres SET default_table_access_method = heap' \
    -c "$(recipe 1)"
build_sale 1
build_shop 2
end_run 10000
build_sale 3
end_run 30000
build_shop 5
end_run 12000
end_run 12000
