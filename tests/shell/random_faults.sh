#!/usr/bin/env bash
# Kills and full disks at random moments, across loads, commits, grooms, folds and moves.  Each transaction changes a
# heap twin too, so after every fault the tables must agree.  SEED and FAULTS vary it.
if [[ ${1:-} != inside ]] && ((EUID == 0)) && unshare --mount true; then
    exec unshare --mount bash "$0" inside
fi
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

RANDOM=${SEED:-1}
servers=(controller node1 node2)
faults=(kill_server kill_one_process)
if [[ ${1:-} == inside ]]; then
    mkdir "$scratch/disk"
    mount -t tmpfs -o size=2g,mode=755 none "$scratch/disk"
    trap 'aisle stop --force; umount --lazy "$scratch/disk"; clean_up' EXIT
    AISLE_DIR=$scratch/disk/warehouse
    faults+=(fill_disk)
else
    echo 'no disk is filled: that takes a mount namespace, and root'
fi

start_grid 2 --set aisle.auto_groom=on --set aisle.groom_interval=200 --set max_wal_size=64MB --set min_wal_size=32MB
url=$(aisle url --direct)
sql "CREATE TABLE twin (id bigint, batch bigint, k int, note text) USING heap;
     CREATE TABLE near (LIKE twin, PRIMARY KEY (id)) WITH (organize_on = 'k');
     CREATE TABLE far (LIKE twin) WITH (distribute_on = 'id', organize_on = 'k');
     CREATE MATERIALIZED VIEW near_sums WITH (join_index) AS SELECT k, count(*), sum(id) FROM near GROUP BY k;
     CREATE MATERIALIZED VIEW far_sums WITH (join_index) AS SELECT k, count(*), sum(id) FROM far GROUP BY k;
     CREATE SEQUENCE batches"

# A loader's rows are its own, and it keeps its last three batches.
loader() {
    local tables="unnest('{near, far, twin}'::text[]) t \\gexec"
    local load="INSERT INTO %s SELECT %s::bigint * 100000 + i, %2\$s, mod(i, 50), md5(i::text) FROM generate_series(1, ${sizes[$1]}) i"
    (($1 < 3)) || load="COPY %s FROM PROGRAM 'seq -w ${sizes[$1]} | sed -E \"s/.*(.)/%s&,%2\$s,\\1,row &/\"' csv"
    cat <<SQL
SELECT nextval('batches') * 10 + $1 AS batch \\gset
SELECT coalesce(min(batch), 0) AS oldest FROM (SELECT DISTINCT batch FROM twin WHERE batch % 10 = $1 ORDER BY 1 DESC LIMIT 2) b \\gset
BEGIN;
SELECT format('DELETE FROM %s WHERE mod(batch, 10) = $1 AND batch < %s', t, :oldest) FROM $tables
SELECT format('UPDATE %s SET k = mod(k + 1, 50) WHERE batch = %s AND mod(id, 9) = 0', t, :oldest) FROM $tables
SELECT format(\$\$$load\$\$, t, :batch) FROM $tables
COMMIT;
\\echo committed :batch
SQL
}

mover() {
    cat <<'SQL'
SELECT 'ALTER TABLE far ' || coalesce('SET (distribute_on = ' || (ARRAY['id', 'k', 'note', 'random'])[1 + random() * 4] || ')',
                                      'RESET (distribute_on)') WHERE random() < 0.5 \gexec
CALL aisle.redistribute();
SQL
}

# repeat NAME SCRIPT: until it fails, or is ended.
repeat() {
    exec "$pg_bin/psql" -XqAt -v ON_ERROR_STOP=1 -v ECHO=queries "${url:?}" < <(yes "$2" || true) \
        >"$scratch/sent.$1" 2>"$scratch/errors.$1"
}

# note_interrupted FAULT: lists the work that was under way, and failed.  Work that could not even begin does not count.
note_interrupted() {
    local file work
    for file in "$scratch"/errors.*; do
        for work in "${!statements[@]}"; do
            if [[ $(<"$file") =~ ERROR|connection && $(<"$file") != *'could not connect'* &&
                $(tail -n 1 "${file/errors./sent.}") =~ ^(${statements[$work]}) ]]; then
                echo "$1 $work" >>"$scratch/interrupted"
            fi
        done
        cat "$file" >>"$scratch/errors"
        rm "$file"
    done
}

kill_one_process() {
    local pids
    mapfile -t pids < <(pids_of "$1")
    kill -9 "${pids[RANDOM % ${#pids[@]}]}" 2>/dev/null || true # it may have ended by itself
}

fill_disk() {
    mount -o "remount,size=$(($(df --output=used -k "$scratch/disk" | tail -n 1) + 20000 + RANDOM % 500))k" "$scratch/disk"
    head -c 20000k /dev/zero >"$scratch/disk/filler" 2>/dev/null || true
    sleep 1
    mount -o remount,size=2g "$scratch/disk"
    rm "$scratch/disk/filler"
}

is_back() {
    aisle start 2>/dev/null && prints 2 sql "SELECT count(*) FROM aisle.nodes WHERE state = 'up'" 2>/dev/null &&
        prints 0 sql "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
                      WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()" 2>/dev/null && nothing_is_prepared
}

digest() {
    sql "SELECT count(*), sum(hashtext(r::text)) FROM $1 r" -c "SELECT k, count(*), sum(id) FROM $1 GROUP BY k ORDER BY k"
}

sizes=(3 900 4000 12000)
declare -A statements=([load]='INSERT|COPY' [commit]=COMMIT [groom]='CALL aisle.groom' [fold]='CALL aisle.fold'
    [redistribute]='CALL aisle.redistribute')
touch "$scratch/interrupted"
for ((round = 1; round <= ${FAULTS:-4}; round++)); do
    # Long transactions keep a move waiting, so two rounds in five have only the smallest loader.
    loaders=$((round % 5 > 2 ? 1 : ${#sizes[@]}))
    clients=()
    for ((n = 0; n < loaders; n++)); do
        : >"$scratch/sent.$n"
        repeat "$n" "$(loader "$n")" &
        clients+=($!)
    done
    repeat groom "CALL aisle.groom('near'); CALL aisle.groom('far'); VACUUM near, twin; SELECT pg_sleep(0.1);" &
    clients+=($!)
    repeat fold 'CALL aisle.fold(); SELECT pg_sleep(0.05);' &
    clients+=($!)
    repeat move "$(mover)" &
    clients+=($!)

    wait_until grep -q ^committed "$scratch/sent.$((round % loaders))"
    sleep "$((loaders == 1 ? RANDOM % 3 : 0)).$((RANDOM % 10))"
    fault=${faults[round % ${#faults[@]}]} server=${servers[RANDOM % 3]}
    echo "$round: $fault $server"
    "$fault" "$server"
    sleep 0.1
    kill "${clients[@]}" 2>/dev/null || true
    wait
    note_interrupted "${fault%%_*}"
    wait_until is_back

    sql "SELECT count(*), aisle.table_placement('far') FROM twin"
    want=$(digest twin)
    equal "$(digest near)" "$want"
    equal "$(digest far)" "$want"
    for ((n = 0; n < loaders; n++)); do
        last=$(sed -n 's/^committed //p' "$scratch/sent.$n" | tail -n 1)
        equal "$(sql "SELECT coalesce(max(batch), 0) >= ${last:-0} FROM twin WHERE batch % 10 = $n")" t
    done
    aisle check >/dev/null
done
sql 'CALL aisle.redistribute()'
equal "$(digest far)" "$want"
! grep ERROR "$scratch/errors" | grep -vE 'connect(ion)? to node|could not (extend|write|create)|No space left' ||
    fail 'a client got an error that no fault explains'
! grep -E 'Sanitizer|runtime error|terminated by signal (11|7|4|8)' "$AISLE_DIR"/{.,nodes/*}/server.log || fail 'a server crashed by itself'

echo 'Statements that the faults interrupted:'
sort "$scratch/interrupted" | uniq -c
((${FAULTS:-4} < 200 || ${#faults[@]} < 3)) || equal "$(sort -u "$scratch/interrupted" | wc -l)" $((2 * ${#statements[@]}))
