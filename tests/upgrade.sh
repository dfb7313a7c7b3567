#!/usr/bin/env bash
# Upgrades a warehouse of one build to the PostgreSQL of another, with pg_upgrade.  .ci/run does it from 15 to 18.
#
#   tests/upgrade.sh OLD-BUILD NEW-BUILD

cd "$(dirname "$0")/.." || exit
BUILD=$1
source tests/lib/shell.sh
source tests/lib/warehouse.sh
old=$scratch/old new=$scratch/new

# use BUILD WAREHOUSE
use() {
    PATH=$(realpath "$1")/bin:$PATH
    AISLE_DIR=$2
    bin=$("$(<"$1/obj/pg_config")" --bindir)
}

# pg_upgrade wants all the programs beside the server that has the extension, which pg_ctl finds by its own path.
gather_programs() {
    cp "$bin/pg_ctl" "$AISLE_DIR/server$bin"
    cp --symbolic-link --no-clobber "$bin"/* "$AISLE_DIR/server$bin" 2>/dev/null || true
    echo "$AISLE_DIR/server$bin"
}

as_server() {
    if ((EUID == 0)); then
        setpriv --reuid "$(stat -c %u "$old/data")" --regid "$(stat -c %g "$old/data")" --clear-groups "$@"
    else
        "$@"
    fi
}

use "$1" "$old"
aisle start --set shared_buffers=32MB --set aisle.auto_groom=off
fill_warehouse
sql 'BEGIN; DELETE FROM sale WHERE id % 3 = 0; INSERT INTO split SELECT 1, i FROM generate_series(1, 2000) i; ROLLBACK'
want=$(describe_warehouse -d postgres)
# Late minor releases of 15 give columns an option, pg_attver, that earlier ones of 18 refuse for any table.
for database in postgres template1; do
    sql "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'" -d "$database"
done
aisle stop
old_bin=$(gather_programs)

use "$2" "$new"
aisle start --set shared_buffers=32MB --set aisle.auto_groom=off
sql 'DROP EXTENSION aisle' -c '\connect template1' -c 'DROP EXTENSION aisle' -c 'DROP SCHEMA aisle'
sql 'DROP SCHEMA aisle'
aisle stop
new_bin=$(gather_programs)

# conda-forge's build looks for libraries where it is installed, wherever its programs are.
libraries=$new/server$("$bin/pg_config" --pkglibdir)
install -d -o "$(stat -c %u "$old/data")" "$scratch/work"
(cd "$scratch/work" && as_server "$bin/pg_upgrade" --username postgres --no-sync --old-bindir "$old_bin" --new-bindir "$new_bin" \
    --old-datadir "$old/data" --new-datadir "$new/data" --new-options "--dynamic_library_path=$libraries") ||
    fail "$(grep -h -i -A 3 error "$new"/data/pg_upgrade_output.d/*/log/*.log)"

aisle start
equal "$(describe_warehouse -d postgres)" "$want"
wait_until uses_join_index
aisle check
equal "$(sql "SELECT aisle.percent_organized('split_0')")" 100
sql "SET default_table_access_method = heap; DROP TABLE split_0;
     CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
     UPDATE sale SET flag = 7 WHERE id % 9 = 0" -c "CALL aisle.groom('sale')" -c 'VACUUM FREEZE sale'
equal "$(sql "SELECT organize_on FROM aisle.tables WHERE table_name = 'split_0'::regclass")" b
fails 'duplicate key' sql 'INSERT INTO sale (id) VALUES (4321)'
aisle check
echo "ok      the upgrade to PostgreSQL $(sql 'SHOW server_version')"
