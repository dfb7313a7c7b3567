# shellcheck shell=bash
# With LONG=1: a base backup that begins when a load has logged its pages, but not yet written them, has them.
source tests/lib/shell.sh
source tests/lib/grid.sh
source tests/lib/standby.sh

only_if_long

aisle start --set shared_buffers=32MB --set fsync=off --set wal_keep_size=128MB
sql 'CREATE TABLE t (i int, note text)'
open_session loader
tell loader "SET aisle.fault = 'pages_logged stop'; INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 9000) i"
wait_until is_held "${backend[loader]}"
back_up standby standby &
backer=$!
timeout 10 tail --pid "$backer" -f /dev/null || echo 'the backup waits for the load'
kill -CONT "${backend[loader]}"
wait "$backer"
equal "$(hear loader)" ''
at standby aisle start --set "primary_conninfo=$(aisle url --direct)"
catch_up
equal "$(at standby sql 'SELECT count(*) FROM t WHERE note = md5(i::text)')" 9000
