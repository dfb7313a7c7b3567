# shellcheck shell=bash
# A flipped bit anywhere that matters gives an error, never a wrong answer, without PostgreSQL's checksums too.
source tests/lib/shell.sh
source tests/lib/damage.sh

start_warehouse --set shared_buffers=16MB --set autovacuum=off --set aisle.auto_groom=off
sql 'CREATE TABLE t USING aisle AS SELECT i, md5(i::text) FROM generate_series(1, 2000) i; INSERT INTO t VALUES (0, 0)'
query='SELECT count(*), sum(i), sum(hashtext(md5)) FROM t'
want=$(sql "$query")
blocks=$(($(sql "SELECT pg_relation_size('t')") / 8192))

# The file has the meta page, the tree's one leaf, a page of statistics, the extent's pages and the directory.
directory=$((blocks - 1))
places=(0:64 0:81 1:12 1:34 1:40 1:48 1:68 1:76 1:112 1:170 3:24 3:36 3:40 3:64 4:5000 4:8191
    "$directory:12" "$directory:56" "$directory:68" "$directory:72" "$directory:80" "$directory:100" "$directory:160")

# One damaged copy of the table for each place, and one whose pages are swapped.
for index in "${!places[@]}" swapped; do
    sql "CREATE TABLE t_$index (LIKE t) USING aisle"
done
declare -A files
while IFS='|' read -r name path; do
    files[$name]=$AISLE_DIR/data/$path
done < <(sql "SELECT relname, pg_relation_filepath(oid) FROM pg_class WHERE relname ~ '^t(_|$)'")
stop_without_checksums

for index in "${!places[@]}"; do
    offset=$((${places[index]%:*} * 8192 + ${places[index]#*:}))
    cat "${files[t]}" >"${files[t_$index]}"
    flip_bits "${files[t_$index]}" "$offset" 8
done
cat "${files[t]}" >"${files[t_swapped]}"
dd if="${files[t]}" of="${files[t_swapped]}" bs=8192 skip=4 seek=5 count=1 conv=notrunc status=none

aisle start
for engine in off required; do
    equal "$(sql "SET aisle.engine = $engine; $query")" "$want"
    for index in "${!places[@]}"; do
        fails "block ${places[index]%:*} of table \"t_$index\" is damaged" sql "SET aisle.engine = $engine; ${query}_$index"
    done
    fails 'block 5 of table "t_swapped" is damaged' sql "SET aisle.engine = $engine; ${query}_swapped"
done
aisle check t
fails "checked $((${#places[@]} + 2)) tables: $((${#places[@]} + 1)) errors" aisle check
fails 'error: t_swapped: block 5 of table "t_swapped" is damaged' aisle check t t_swapped
fails 'relation "nothing" does not exist' aisle check nothing
sql 'TRUNCATE t_0; DROP TABLE t_1'
equal "$(sql 'SELECT count(*) FROM t_0')" 0
