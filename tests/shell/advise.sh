#!/usr/bin/env bash
# aisle advise prints a script and applies it.
# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"

start_warehouse --set shared_buffers=32MB --set fsync=off --set aisle.auto_groom=off
matches "$(aisle advise --apply)" 'Nothing to change.*log is empty'
fails 'LINE 1: selec' aisle advise --what-if selec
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
