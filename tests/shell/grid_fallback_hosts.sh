#!/usr/bin/env bash
# With LONG=1: the steps of docs/fallback.md and docs/backup.md on servers that the launcher does not look after.
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh
# shellcheck source=tests/lib/standby.sh
source tests/lib/standby.sh

only_if_long

total='SELECT sum(balance) FROM account'

# start_host NAME [AISLE-START-ARGUMENT...]: sets $port.
start_host() {
    for _ in 1 2 3; do
        port=$((20000 + RANDOM % 10000))
        ! at "$1" aisle start --set listen_addresses=localhost --set "port=$port" --set fsync=off \
            --set shared_buffers=32MB --set max_prepared_transactions=20 "${@:2}" || return 0
    done
    return 1
}

# follow STANDBY PRIMARY: sets $port.
follow() {
    rm -rf "${scratch:?}/$1"
    at "$2" sql "SELECT pg_create_physical_replication_slot('$1', true)" >/dev/null
    at "$2" back_up "$1" standby
    start_host "$1" --set "primary_conninfo=$(at "$2" aisle url --direct)" --set "primary_slot_name=$1"
}

start_grid 1
start_host east
conninfo="host=localhost port=$port user=postgres password=$(<"$scratch/east/password")"
sql "CALL aisle.add_node('node2', '$conninfo')" -c 'CREATE DATABASE second TEMPLATE template0'
create_accounts postgres
sql 'CREATE EXTENSION aisle' -c "CALL aisle.add_node('other name', '$conninfo')" \
    -c "CREATE TABLE t WITH (distribute_on = 'k') AS SELECT 1 AS k" -d second
sql 'CREATE DATABASE unused TEMPLATE template0' -c '\c unused' -c 'CREATE EXTENSION aisle' -c "CALL aisle.add_node('far', '$conninfo')"
follow east2 east
sql "CALL aisle.add_standby('node2', 'host=localhost port=$port')"
equal "$(sql 'SELECT standby FROM aisle.nodes' -d second)" synchronous
! "$pg_bin/pg_dumpall" --dbname "$(aisle url --direct)" | grep 'aisle server' || fail 'a dump has the standby'

echo 'An old primary that is restarted is not used, and is closed'
sql "$(add 1 11)"
at east crash
sql "CALL aisle.promote_node('node2')" -c "$(add 1 11)"
at east aisle start
equal "$(sql "$total")" 2002
equal "$(sql 'INSERT INTO t VALUES (2)' -c 'SELECT sum(k) FROM t' -d second)" 3
wait_until prints f at east sql "SELECT bool_or(datallowconn) FROM pg_database WHERE datname LIKE 'aisle%'"

fails 'It is an old primary' sql "CREATE TABLE t WITH (distribute_on = 'k') AS SELECT 1 AS k" -d unused
sql 'DROP DATABASE unused'

echo 'It becomes the standby, and then the node again'
at east aisle stop
follow east east2
sql "CALL aisle.add_standby('node2', 'host=localhost port=$port')" -c "$(add 1 11)"
mapfile -t frozen < <(at east2 server_pids)
kill -STOP "${frozen[@]}" 2>/dev/null || true
sql "CALL aisle.promote_node('node2')"
equal "$(sql "$(add 1 11)" -c "$total")" 2004
at east2 crash

echo 'A tablespace that is made during a backup is noticed'
open_session pauser
ask pauser 'BEGIN; SELECT aisle.pause_commits()' >/dev/null
fails 'has tablespaces' aisle backup "$scratch/refused" &
backer=$!
wait_until prints t sql "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'aisle backup' AND wait_event_type = 'Lock'"
sql 'SET allow_in_place_tablespaces = on' -c "CREATE TABLESPACE late LOCATION ''"
ask pauser COMMIT
wait "$backer"
sql 'DROP TABLESPACE late'

echo 'A backup of a promoted node, and a restore that is interrupted'
aisle backup "$scratch/backup"
aisle restore "$scratch/backup" -D "$scratch/copy" 2>"$scratch/progress" &
wait_until grep -q 'restoring node1' "$scratch/progress"
kill -9 $!
fails 'did not finish' at copy sql "$total"
aisle restore "$scratch/backup" -D "$scratch/copy"
at copy sql "$(add 100 11)"
equal "$(at copy sql "$total")$(sql "$total")" 21042004
at copy sql 'DROP TABLE account' -c "CALL aisle.remove_node('node2')"
at copy aisle start --fallback
equal "$(at copy sql 'SELECT node, standby FROM aisle.nodes' -d second)" 'other name|synchronous'
at copy aisle stop

echo "Another server at the standby's address is not promoted"
follow east2 east
standby_port=$port
sql "CALL aisle.add_standby('node2', 'host=localhost port=$port')"
sql 'ALTER SYSTEM SET aisle.standby_timeout = 0' -c 'SELECT pg_reload_conf()' >/dev/null
at east2 aisle stop
start_host stranger
at stranger sql "ALTER ROLE postgres PASSWORD '$(<"$scratch/east/password")'"
until [[ $(at stranger sql "SELECT pg_switch_wal() > '$(at east sql 'SELECT pg_current_wal_lsn()')' FROM pg_create_restore_point('')") == t ]]; do :; done
at stranger aisle stop
at stranger aisle start --set "port=$standby_port"
fails "none of the node's databases" sql "CALL aisle.promote_node('node2')"
at stranger aisle stop
at east2 aisle start

echo "The controller's standby knows of the promotions, and replaces a node that was lost with the controller"
back_up standby standby
at standby aisle start --set "primary_conninfo=$(aisle url --direct)"
catch_up
kill_server controller
at standby sql 'SELECT pg_promote()' >/dev/null
fails 'belongs to another copy' at standby sql "CALL aisle.promote_node('other name')" -d second
at east crash
at standby sql "CALL aisle.promote_node('other name')" -d second
equal "$(at standby sql 'CALL aisle.claim_nodes()' -c 'SELECT sum(k) FROM t' -d second)" 3
fails 'could not connect to node "node1"' at standby sql 'CALL aisle.claim_nodes()'
equal "$(at standby sql "$total WHERE id > 10")" 1004

echo 'A grid with fallback in a place that its account cannot reach, with a frozen old primary'
mkdir -m 700 "$scratch/closed"
AISLE_DIR="$scratch/closed/a grid"
aisle start --nodes 1 --fallback --set fsync=off --set shared_buffers=32MB
sql "CREATE TABLE t WITH (distribute_on = 'k') AS SELECT 5 AS k"
mapfile -t frozen < <(pids_of node1)
kill -STOP "${frozen[@]}" 2>/dev/null || true
sql "CALL aisle.promote_node('node1')"
aisle start
aisle backup "$scratch/closed/backup"
aisle stop
aisle restore --replace "$scratch/closed/backup"
aisle start --fallback
equal "$(sql 'TABLE t' -c 'SELECT standby FROM aisle.nodes' | xargs)" '5 synchronous'
