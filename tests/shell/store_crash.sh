# shellcheck shell=bash
# kill -9 loses no committed row and shows no uncommitted one.  Each transaction writes the same rows to a heap
# twin, so after recovery the two must agree.
source tests/lib/shell.sh

file_of() {
    echo "$AISLE_DIR/data/$(sql "SELECT pg_relation_filepath('$1')")"
}

digest() {
    sql "SELECT count(*), sum(hashtext(r::text)) FROM $1 r"
}

start_warehouse --set shared_buffers=16MB --set max_prepared_transactions=2 --set aisle.auto_groom=off
aisle stop
if ! "$pg_bin/pg_controldata" "$AISLE_DIR/data" | grep -Eq 'checksum version: +1'; then
    "$pg_bin/pg_checksums" --enable --no-sync "$AISLE_DIR/data" >/dev/null
fi

sql 'CREATE TABLE twin (batch bigint, n int, note text) USING heap;
     CREATE TABLE kept (LIKE twin) USING aisle;
     CREATE SEQUENCE batches;
     CREATE FUNCTION load(rows int) RETURNS bigint LANGUAGE sql AS $$
         WITH made AS (SELECT b, i, md5((b + i)::text) FROM nextval('\''batches'\'') b, generate_series(1, rows) i),
              copied AS (INSERT INTO twin TABLE made)
         INSERT INTO kept TABLE made RETURNING batch $$'

# repeat STATEMENT: runs it until the server dies, and prints what each committed run gave.
repeat() {
    { yes "$1;" || true; } | "$pg_bin/psql" -XqAt -v ON_ERROR_STOP=1 "$url" 2>/dev/null || true
}

has_lines() {
    (($(wc -l <"$2") >= $1))
}

url=$(aisle url)
for victim in backend postmaster everything; do
    clients=()
    for rows in 1 2 700 3000 20000; do
        : >"$scratch/acknowledged.$rows"
        repeat "SELECT load($rows)" >"$scratch/acknowledged.$rows" &
        clients+=($!)
    done
    repeat CHECKPOINT &
    clients+=($!)
    repeat 'VACUUM FREEZE kept' &
    clients+=($!)
    repeat 'BEGIN; SELECT load(5000), load(3); SELECT pg_sleep(600)' >"$scratch/open" &
    clients+=($!)

    sleeper="SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_until prints t sql "SELECT EXISTS ($sleeper)"
    for rows in 1 2 700 3000 20000; do
        wait_until has_lines 2 "$scratch/acknowledged.$rows"
    done
    case $victim in
    backend) kill -9 "$(sql "$sleeper")" ;;
    postmaster) kill -9 "$(head -n 1 "$AISLE_DIR/data/postmaster.pid")" && wait_until is_stopped && aisle start ;;
    everything) crash ;;
    esac
    wait "${clients[@]}"

    equal "$(digest kept)" "$(digest twin)"
    acknowledged=$(cat "$scratch"/acknowledged.* | paste -sd,)
    equal "$(sql "SELECT unnest('{$acknowledged}'::bigint[]) EXCEPT SELECT batch FROM kept")" ''
    equal "$(sql "SELECT count(*) FROM kept WHERE batch = $(cut -d'|' -f1 "$scratch/open")")" 0
done

# Replay alone restores extents: the file loses everything written since the checkpoint.
sql 'TRUNCATE twin, kept; SELECT load(2000)' >/dev/null
sql CHECKPOINT
file=$(file_of kept)
cp "$file" "$scratch/at_checkpoint"
sql 'SELECT load(100000), load(5)' >/dev/null
crash
(($(stat -c %s "$file") > $(stat -c %s "$scratch/at_checkpoint") + 1000000)) || fail "the load did not reach the file"
cat "$scratch/at_checkpoint" >"$file"
equal "$(digest kept)" "$(digest twin)"

# Prepared transactions keep their rows, unseen, through a crash and a VACUUM.
for name in stays goes; do
    sql "BEGIN; SELECT load(3000), load(3); PREPARE TRANSACTION '$name'" >/dev/null
done
crash
sql 'VACUUM FREEZE kept'
equal "$(sql 'SELECT count(*) FROM kept')" 102005
sql "COMMIT PREPARED 'stays'"
sql "ROLLBACK PREPARED 'goes'"
equal "$(digest kept)" "$(digest twin)"
equal "$(sql 'SELECT count(*) FROM kept')" 105008

# An extent that straddles two of the table's files.  Unused pages stand in for the first gigabyte.
aisle stop
truncate -s $((1024 * 1024 * 1024 - 5 * 8192)) "$file"
sql 'SELECT load(70000), load(900)' >/dev/null
[[ -s $file.1 ]] || fail "the table has no second file"
equal "$(digest kept)" "$(digest twin)"
crash
equal "$(digest kept)" "$(digest twin)"
aisle stop
"$pg_bin/pg_checksums" --check "$AISLE_DIR/data" >/dev/null

# With minimal WAL, new tables are synced or logged at commit.  An unlogged table comes back empty.
aisle start --set wal_level=minimal --set max_wal_senders=0
sql 'CREATE TABLE large USING aisle AS TABLE twin;
     CREATE TABLE small USING aisle AS SELECT * FROM twin WHERE n <= 600; INSERT INTO small VALUES (0, 0);
     CREATE UNLOGGED TABLE fleeting USING aisle AS TABLE twin'
sql 'INSERT INTO large TABLE twin'
crash
equal "$(digest large)" "$(digest '(TABLE twin UNION ALL TABLE twin)')"
equal "$(digest small)" "$(digest '(SELECT * FROM twin WHERE n <= 600 UNION ALL VALUES (0, 0, NULL))')"
sql 'INSERT INTO fleeting TABLE twin'
aisle stop
equal "$(digest fleeting)" "$(digest twin)"
