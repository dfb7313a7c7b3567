# shellcheck shell=bash
# With LONG=1: a promotion's redirect ends with the node's last use, but never leads back to the old primary.
source tests/lib/shell.sh
source tests/lib/grid.sh
source tests/lib/standby.sh

only_if_long

start_host() {
    at "$1" aisle start --set fsync=off --set shared_buffers=32MB --set max_prepared_transactions=20 "${@:2}"
}

add_east() {
    sql "CALL aisle.add_node('east', 'host=$scratch/east/socket user=postgres')" -d "$1" 2>&1
    sql "CREATE TABLE t WITH (distribute_on = 'k') AS SELECT generate_series(1, 9) AS k" -d "$1"
}

remove_east() {
    equal "$(sql 'SELECT sum(k) FROM t' -d "$1")" 45
    sql 'DROP TABLE t' -c "CALL aisle.remove_node('east')" -d "$1"
}

databases_at() {
    at "$1" sql "SELECT count(*) FROM pg_database WHERE datname LIKE 'aisle%'"
}

start_host warehouse
start_host east
sql 'CREATE DATABASE second'
add_east postgres
at east sql "SELECT pg_create_physical_replication_slot('spare', true)" >/dev/null
at east back_up spare standby
start_host spare --set "primary_conninfo=$(at east aisle url --direct)" --set primary_slot_name=spare
sql "CALL aisle.add_standby('east', 'host=$scratch/spare/socket')" -c "CALL aisle.promote_node('east')"

echo 'While the old primary is there, the name leads to the new one'
remove_east postgres
matches "$(add_east postgres)" 'NOTICE: .*the standby that was promoted'
equal "$(databases_at spare)" 1

echo 'So it does while another database uses it, though the host has a new server'
at east aisle stop
rm -r "$scratch/east"
start_host east
matches "$(add_east second)" 'NOTICE: .*the standby that was promoted'
equal "$(databases_at east) $(databases_at spare)" '0 2'

echo 'After the last use it leads to that server'
remove_east postgres
remove_east second
equal "$(add_east postgres)$(add_east second)" ''
equal "$(databases_at east) $(databases_at spare)" '2 0'
at spare aisle stop
aisle stop
equal "$(sql 'INSERT INTO t VALUES (10)' -c 'SELECT sum(k) FROM t')" 55
