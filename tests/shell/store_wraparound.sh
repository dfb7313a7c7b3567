# shellcheck shell=bash
# Rows that were inserted, changed, locked and moved read the same after transaction ids have gone all the way round.
source tests/lib/shell.sh

start_warehouse --set fsync=off --set aisle.auto_groom=off
sql "CREATE TABLE twin (id int PRIMARY KEY, v int) USING heap; CREATE TABLE kept (LIKE twin INCLUDING ALL) USING aisle"
sql 'CREATE MATERIALIZED VIEW sums WITH (join_index) AS SELECT id % 5 AS fifth, sum(v) FROM kept GROUP BY 1'
sql 'ALTER DATABASE template0 ALLOW_CONNECTIONS true'

# The join index answers, if need be after a fold, and as the twin does.
same_sums() {
    local sums='SELECT id % 5, sum(v) FROM twin GROUP BY 1 ORDER BY 1'
    equal "$(sql "${sums/twin/kept}")" "$(sql "$sums")"
    equal "$(sql 'CALL aisle.fold()' -c "${sums/twin/kept}" -c 'SELECT join_indexes FROM aisle.last_query')" "$(sql "$sums")"$'\n{sums}'
}

as_owner=(env -C /)
((EUID != 0)) || as_owner+=(setpriv --reuid "$(stat -c %u "$AISLE_DIR/data")" --regid "$(stat -c %g "$AISLE_DIR/data")" --clear-groups)

change() {
    for table in twin kept; do
        sql "INSERT INTO $table SELECT generate_series($1, $1 + 1999), 0; UPDATE $table SET v = v + 1 WHERE id % 7 = 0;
             DELETE FROM $table WHERE id % 100 = $1 / 2000; SELECT FROM $table WHERE id % 3 = 0 FOR SHARE" \
            -c "BEGIN; DELETE FROM $table; ROLLBACK" -c "CALL aisle.groom('kept')" -c "UPDATE $table SET v = -v WHERE id % 500 = 1" >/dev/null
    done
    equal "$(sql 'SELECT count(*), sum(hashtext(r::text)) FROM kept r')" "$(sql 'SELECT count(*), sum(hashtext(r::text)) FROM twin r')"
    same_sums
}

# Each jump lands on the start of a file of the commit log, and the old files are then cut off.
first=0
for next in $((1500 << 20)) $((3000 << 20)) $((1 << 20)); do
    change $((first += 2000))
    for database in template0 template1 postgres; do
        sql 'VACUUM FREEZE' -d "$database"
    done
    equal "$(sql "SELECT age(relfrozenxid) < 10 FROM pg_class WHERE oid = 'kept'::regclass")" t
    aisle stop
    "${as_owner[@]}" "$pg_bin/pg_resetwal" -x "$next" -e $((next == 1 << 20)) "$AISLE_DIR/data" >/dev/null
    aisle start
    same_sums
done
change $((first + 2000))
