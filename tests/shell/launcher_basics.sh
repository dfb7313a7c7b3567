# shellcheck shell=bash
# A warehouse's life, the command line's mistakes, and aisle sql's arguments.
source tests/lib/shell.sh

exit_status() {
    local status=0
    "$@" &>/dev/null || status=$?
    echo "$status"
}

fails 'unknown command "begin"' aisle begin
fails 'unknown option --quickly' aisle start --quickly
fails 'option -D needs a value' aisle sql -D
fails '-D cannot be empty' aisle start -D ''
fails 'unexpected argument "now"' aisle stop now
fails 'not both' aisle url -D "$scratch" --url postgresql:///x
fails 'cannot take --url' aisle stop --url postgresql:///x
equal "$(exit_status aisle start --quickly)" 2

# Only start and sql create anything.
fails 'there is no warehouse' aisle url
fails 'there is no warehouse' aisle stop
equal "$(exit_status aisle status)" 3
[[ ! -e $AISLE_DIR ]]

# A directory that holds something else is left as it is.
mkdir -m 755 "$scratch/papers"
touch "$scratch/papers/letter"
fails 'neither empty nor a warehouse' aisle start -D "$scratch/papers"
equal "$(ls -A "$scratch/papers") $(stat -c %a "$scratch/papers")" 'letter 755'
fails 'Not a directory' aisle start -D "$scratch/papers/letter"

# Variables meant for another server change nothing.  Reading the output to its end shows that the server
# keeps no pipe open.
elsewhere=(env PGHOST="$scratch/none" PGPORT=1 PGDATA="$scratch/none" PGUSER=other PGDATABASE=other)
equal "$(PGOPTIONS='-c default_transaction_read_only=on' "${elsewhere[@]}" aisle start 2>/dev/null 7>&1)" ''
equal "$("${elsewhere[@]}" aisle sql -XAtc 'SELECT current_user, current_database()')" 'postgres|postgres'

matches "$(aisle start 2>&1)" 'already running'
matches "$(aisle status)" 'state +running.*postmaster.*checkpointer'
equal "$(sql "SELECT string_agg(current_setting(name), ' ') FROM unnest('{fsync, synchronous_commit,
    full_page_writes, data_checksums, jit, server_encoding, shared_preload_libraries}'::text[]) name")" \
    'on on on on off UTF8 aisle'
equal "$(sql "SELECT upper('é'), 'Z' < 'a'")" 'É|t'

# Tables are Aisle's by default, in a new database too.
sql 'CREATE DATABASE second'
sql 'CREATE ROLE clerk LOGIN'
for database in postgres second; do
    sql 'CREATE TABLE kept AS SELECT 42 AS answer' -d "$database"
    equal "$(sql "SELECT amname FROM pg_class JOIN pg_am ON relam = pg_am.oid WHERE relname = 'kept'" -d "$database")" aisle
done

url=$(aisle url)
[[ $(aisle url --direct) != "$url" ]]
equal "$("$pg_bin/psql" -XAt "$url" -c 'TABLE kept')" 42
equal "$(AISLE_DIR=$scratch/none sql 'SELECT current_user, current_database()' --url "$url" -d second -U clerk)" 'clerk|second'
equal "$(AISLE_DIR=$scratch/none sql 'TABLE kept' --url "$url&keepalives=0")" 42
matches "$(aisle status --url "$url")" 'running.*PostgreSQL.*Aisle'
equal "$(AISLE_DIR=$scratch/none aisle -D "$scratch/warehouse" sql -XAt -F -D -c 'SELECT 1, 2')" 1-D2
equal "$(echo 'TABLE kept' | aisle sql -XAt)" 42
fails 'division by zero' sql 'SELECT 1 / 0'

# Stop ends every process, a connected client's too.
sql 'SELECT pg_sleep(600)' &>/dev/null &
wait_until prints 1 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
aisle stop
equal "$(server_pids)" ''
equal "$(exit_status aisle status)" 3
matches "$(aisle stop 2>&1)" 'not running'
fails 'is not running' aisle url

# sql starts it again, with only results on standard output.
equal "$(sql 'TABLE kept')" 42
equal "$(aisle url)" "$url"

# The default place.
matches "$(AISLE_DIR='' XDG_DATA_HOME=$scratch/xdg aisle status 2>&1 || true)" "in $scratch/xdg/aisle\$"
matches "$(AISLE_DIR='' XDG_DATA_HOME='' HOME=$scratch aisle status 2>&1 || true)" "in $scratch/.local/share/aisle\$"
