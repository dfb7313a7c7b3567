# shellcheck shell=bash
# A flipped bit anywhere that matters gives an error, never a wrong answer, without PostgreSQL's checksums too.
source tests/lib/shell.sh

aisle start --set shared_buffers=16MB --set autovacuum=off
sql 'CREATE TABLE t USING aisle AS SELECT i, md5(i::text) FROM generate_series(1, 2000) i; INSERT INTO t VALUES (0, 0)'
query='SELECT count(*), sum(i), sum(hashtext(md5)) FROM t'
want=$(sql "$query")
blocks=$(($(sql "SELECT pg_relation_size('t')") / 8192))

# The file has the meta page, the extent's pages, then one page each of statistics, directory and tail.
directory=$((blocks - 2))
tail=$((blocks - 1))
places=(0:64 0:81 1:24 1:36 1:40 1:64 2:5000 2:8191
    "$directory:12" "$directory:48" "$directory:68" "$directory:72" "$directory:80" "$directory:100" "$directory:160"
    "$tail:12" "$tail:68" "$tail:76" "$tail:112")

# One damaged copy of the table for each place, and one whose pages are swapped.
for index in "${!places[@]}" swapped; do
    sql "CREATE TABLE t_$index (LIKE t) USING aisle"
done
declare -A files
while IFS='|' read -r name path; do
    files[$name]=$AISLE_DIR/data/$path
done < <(sql "SELECT relname, pg_relation_filepath(oid) FROM pg_class WHERE relname ~ '^t(_|$)'")
aisle stop
if "$("$pg_config" --bindir)/pg_controldata" "$AISLE_DIR/data" | grep -Eq 'checksum version: +1'; then
    "$("$pg_config" --bindir)/pg_checksums" --disable --no-sync "$AISLE_DIR/data" >/dev/null
fi

for index in "${!places[@]}"; do
    offset=$((${places[index]%:*} * 8192 + ${places[index]#*:}))
    cat "${files[t]}" >"${files[t_$index]}"
    printf '%b' "\\0$(printf %o $(($(od -An -tu1 -j "$offset" -N1 "${files[t]}") ^ 8)))" |
        dd of="${files[t_$index]}" bs=1 seek="$offset" conv=notrunc status=none
done
cat "${files[t]}" >"${files[t_swapped]}"
dd if="${files[t]}" of="${files[t_swapped]}" bs=8192 skip=2 seek=3 count=1 conv=notrunc status=none

aisle start
for engine in off required; do
    equal "$(sql "SET aisle.engine = $engine; $query")" "$want"
    for index in "${!places[@]}"; do
        fails "block ${places[index]%:*} of table \"t_$index\" is damaged" sql "SET aisle.engine = $engine; ${query}_$index"
    done
    fails 'block 3 of table "t_swapped" is damaged' sql "SET aisle.engine = $engine; ${query}_swapped"
done
sql 'TRUNCATE t_0; DROP TABLE t_1'
equal "$(sql 'SELECT count(*) FROM t_0')" 0
