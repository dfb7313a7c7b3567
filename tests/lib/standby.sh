# shellcheck shell=bash
# shellcheck disable=SC2154 # shell.sh sets scratch and pg_bin
# For tests with a second warehouse that is made from the first.

# at NAME COMMAND...
at() {
    AISLE_DIR=$scratch/$1 "${@:2}"
}

# back_up NAME standby|recovery: a warehouse around a base backup.
back_up() {
    mkdir "$scratch/$1"
    cp -a "$AISLE_DIR"/{aisle.lock,password,extension.sql} "$scratch/$1"
    "$pg_bin/pg_basebackup" --dbname "$(aisle url)" --checkpoint fast --no-sync --pgdata "$scratch/$1/data"
    touch "$scratch/$1/data/$2.signal"
    chown -R --reference="$AISLE_DIR/data" "$scratch/$1/data"
    chmod --reference="$AISLE_DIR" "$scratch/$1"
}

catch_up() {
    wait_until prints t at standby sql "SELECT pg_last_wal_replay_lsn() >= '$(sql 'SELECT pg_current_wal_flush_lsn()')'"
}
