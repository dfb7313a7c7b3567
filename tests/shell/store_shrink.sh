# shellcheck shell=bash
# Shortening a file disturbs no reader, here or on a standby, and survives a crash; aisle check knows its free pages.
source tests/lib/shell.sh
source tests/lib/standby.sh

digest='SELECT count(*), sum(i), sum(hashtext(note)) FROM t WHERE i > 20000'
groom="CALL aisle.groom('t')"
pages="SELECT pg_relation_size('t') / 8192"

# Two thirds of the file are then free, at its start.  The tail's leaves are at its end.
fill() {
    sql "TRUNCATE t; $(printf 'INSERT INTO t SELECT i, md5(i::text) FROM generate_series(%s) i;' '1, 20000' '20001, 30000' '30001, 30900')"
    sql 'DELETE FROM t WHERE i <= 20000' -c 'VACUUM (TRUNCATE off) t'
}

# Prints the statements for one session, which lets another run COMMAND in between.
# around FIRST COMMAND SECOND
around() {
    printf '%s;\n\\! %s\n%s;\n' "$1" "$2" "$3"
}

session() {
    aisle sql -XqAt -v ON_ERROR_STOP=1
}

start_warehouse --set fsync=off --set autovacuum=off --set aisle.auto_groom=off
primary=$(aisle url --direct)
sql 'CREATE TABLE t (i int PRIMARY KEY, note text)'
aisle stop
cp -a "$AISLE_DIR" "$scratch/standby"
touch "$scratch/standby/data/standby.signal"
aisle start
at standby aisle start --set "primary_conninfo=$primary"
fill
want=$(sql "$digest")
full=$(sql "$pages")

# A reader that has the old place of an extent keeps those pages, though others are written.  Nobody waits for it.
around 'BEGIN; SET aisle.engine = off; DECLARE d CURSOR FOR SELECT i, CASE WHEN i = 30000 THEN note END FROM t; MOVE 1 IN d' \
    "aisle sql -Xq -c \"$groom\" -c 'VACUUM t' -c \"INSERT INTO t SELECT -i, md5(i::text) FROM generate_series(1, 30000) i\"" \
    'MOVE 9998 IN d; FETCH d' | session >"$scratch/read"
equal "$(<"$scratch/read")" "30000|$(sql "SELECT md5('30000')")"

# Sessions that remember a leaf past the cut, on both servers.
fill
lookup='SELECT i FROM t WHERE i = 30900'
cat >"$scratch/shrink" <<END
aisle sql -Xq -D '$AISLE_DIR' -c "$groom" -c 'CHECKPOINT'
END
sql CHECKPOINT
catch_up
mkfifo "$scratch/go"
around "$lookup" "cat '$scratch/go'" "$lookup" | at standby session >"$scratch/read" &
reader=$!
wait_until test -s "$scratch/read"
equal "$(around "$lookup" "sh '$scratch/shrink'" "$lookup" | session | xargs)" '30900 30900'
(($(sql "$pages") < full / 2)) || fail "the file has $(sql "$pages") of $full pages"
catch_up
: >"$scratch/go"
wait "$reader"
equal "$(xargs <"$scratch/read")" '30900 30900'
equal "$(at standby sql "$digest" -c "$pages" | xargs)" "$want $(sql "$pages")"
at standby aisle check
at standby aisle stop

for point in extent_lowered truncating; do
    for fault in full kill; do
        fill
        fails 'No space left|closed the connection' sql "SET aisle.fault = '$point $fault'" -c "$groom"
        wait_until prints "$want" sql "$digest" 2>/dev/null
        sql "$groom"
        (($(sql "$pages") < full / 2)) || fail "after $point $fault the file has $(sql "$pages") of $full pages"
    done
done

# A cut across files, and across pages of the free map.  Unused pages stand in for the first gigabyte.
file=$AISLE_DIR/data/$(sql "SELECT pg_relation_filepath('t')")
aisle stop
truncate -s 1G "$file"
aisle start
sql 'UPDATE t SET note = note'
[[ -s $file.1 ]] || fail "the table has no second file"
sql "$groom" -c 'UPDATE t SET note = note' -c 'VACUUM t' -c "$groom"
(($(sql "$pages") < full / 2)) || fail "the file still has $(sql "$pages") pages"
crash
aisle start
equal "$(sql "$digest")" "$want"
aisle check

# A stale free map, as after a lost write, and a damaged map of a move.  No query would notice either.
fill
sql "CREATE TABLE moved WITH (organize_on = i) AS SELECT generate_series(1, 3000) i" -c CHECKPOINT
file=$AISLE_DIR/data/$(sql "SELECT pg_relation_filepath('t')")
map=$(od -An -tu4 -j 92 -N 4 "$file")
dd if="$file" of="$scratch/map" bs=8192 skip=$((map)) count=1 status=none
sql 'INSERT INTO t SELECT -i, md5(i::text) FROM generate_series(1, 2000) i'
around 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT' "aisle sql -Xq -c \"CALL aisle.groom('moved')\"" COMMIT | session
moved=$AISLE_DIR/data/$(sql "SELECT pg_relation_filepath('moved')")
aisle stop
dd if="$scratch/map" of="$file" bs=8192 seek=$((map)) conv=notrunc status=none
printf x | dd of="$moved" bs=1 seek=$(($(stat -c %s "$moved") - 8000)) conv=notrunc status=none
aisle start
fails 'block [0-9]+ is in use, but marked as free' aisle check t
fails 'damaged|invalid page' aisle check moved
