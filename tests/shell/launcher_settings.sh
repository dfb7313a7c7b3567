# shellcheck shell=bash
# Settings last, a bad one cannot wedge the warehouse, and TCP needs the password.
source tests/lib/shell.sh

restart() {
    aisle stop
    aisle start "$@"
}

awkward="it's a \\ # = \"test\""
aisle start --set shared_buffers=24MB --set "app.note=$awkward" --set 'shared_preload_libraries=pg_stat_statements,aisle'
sql "ALTER SYSTEM SET work_mem = '5MB'"
echo 'jit = on' >>"$AISLE_DIR/data/postgresql.conf"
restart
equal "$(sql "SELECT current_setting('shared_buffers'), current_setting('work_mem'), current_setting('jit')")" '24MB|5MB|on'
equal "$(sql 'SHOW app.note')" "$awkward"

aisle start --set shared_buffers=24MB
fails 'running with other settings' aisle start --set shared_buffers=32MB
restart --set Shared_Buffers=32MB
equal "$(sql 'SHOW shared_buffers')" 32MB
aisle stop

fails 'takes NAME=VALUE' aisle start --set work_mem
fails 'takes NAME=VALUE' aisle start --set "a b=1"
fails 'line break' aisle start --set $'work_mem=1MB\nfsync=off'
fails 'from 1 to 65535' aisle start --port 65536
fails 'not kept.*work_mem' aisle start --set work_mem=plenty --set shared_buffers=16MB
fails 'not kept.*no_such_setting' aisle start --set no_such_setting=1
fails 'not kept.*shared_preload_libraries' aisle start --set shared_preload_libraries=
is_stopped
equal "$(sql "SELECT current_setting('shared_buffers'), current_setting('work_mem')")" '32MB|5MB'

equal "$(sql 'SHOW listen_addresses')" ''
fails 'does not listen on TCP' aisle url --tcp
aisle stop

start_on_some_port --set shared_buffers=32MB
restart
equal "$(sql 'SELECT inet_server_addr(), inet_server_port()' --url "$(aisle url --tcp)")" "127.0.0.2|$port"
fails 'password authentication failed' sql 'SELECT 1' --url "postgresql://postgres:wrong@127.0.0.1:$port/postgres"
fails 'already in use' aisle start -D "$scratch/second" --port "$port"
equal "$(sql 'SELECT 1' -D "$scratch/second")" 1
