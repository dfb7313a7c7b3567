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
sql 'CREATE FUNCTION everywhere(statement text) RETURNS void LANGUAGE plpgsql AS $$
     BEGIN
         EXECUTE format(statement, '\''near'\'');
         EXECUTE format(statement, '\''far'\'');
         EXECUTE format(statement, '\''twin'\'');
     END $$'

# A loader's rows are its own, and it keeps its last three batches.
loader() {
    cat <<SQL
SELECT nextval('batches') * 10 + $1 AS batch \\gset
SELECT coalesce(min(batch), 0) AS oldest FROM (SELECT DISTINCT batch FROM twin WHERE batch % 10 = $1 ORDER BY 1 DESC LIMIT 2) b \\gset
BEGIN;
SELECT FROM everywhere(format('DELETE FROM %%s WHERE mod(batch, 10) = $1 AND batch < %s', :oldest)) \\gset
SELECT FROM everywhere(format('UPDATE %%s SET k = mod(k + 1, 50) WHERE batch = %s AND mod(id, 9) = 0', :oldest)) \\gset
SELECT FROM everywhere(format('INSERT INTO %%s SELECT %s::bigint * 100000 + i, %1\$s, mod(i, 50), md5(i::text) FROM generate_series(1, $2) i', :batch)) \\gset
COMMIT;
\\echo :batch
SQL
}

# repeat SCRIPT: until it fails, or is ended.
repeat() {
    exec "$("$pg_config" --bindir)/psql" -XqAt -v ON_ERROR_STOP=1 "${url:?}" < <(yes "$1" || true) 2>>"$scratch/errors"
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

sizes=(3 900 12000)
for ((round = 1; round <= ${FAULTS:-4}; round++)); do
    clients=()
    for n in "${!sizes[@]}"; do
        repeat "$(loader "$n" "${sizes[n]}")" >>"$scratch/acknowledged.$n" &
        clients+=($!)
    done
    repeat "CALL aisle.groom('near'); CALL aisle.groom('far'); VACUUM near, twin; SELECT pg_sleep(0.1);" >/dev/null &
    clients+=($!)
    repeat "CALL aisle.redistribute(); SELECT format('ALTER TABLE far SET (distribute_on = %L)', (ARRAY['id', 'k', 'note'])[1 + random() * 2]) \\gexec" >/dev/null &
    clients+=($!)

    sleep "$((RANDOM % 2)).$((2 + RANDOM % 8))"
    fault=${faults[round % ${#faults[@]}]} server=${servers[RANDOM % 3]}
    echo "$round: $fault $server"
    "$fault" "$server"
    kill "${clients[@]}" 2>/dev/null || true
    wait
    wait_until is_back

    want=$(digest twin)
    equal "$(digest near)" "$want"
    equal "$(digest far)" "$want"
    for n in "${!sizes[@]}"; do
        last=$(tail -n 1 "$scratch/acknowledged.$n")
        equal "$(sql "SELECT coalesce(max(batch), 0) >= ${last:-0} FROM twin WHERE batch % 10 = $n")" t
    done
    aisle check >/dev/null
done
sql 'CALL aisle.redistribute()'
equal "$(digest far)" "$want"
[[ -s $scratch/acknowledged.0 ]] || fail "nothing was committed: $(<"$scratch/errors")"
! grep ERROR "$scratch/errors" | grep -vE 'connect(ion)? to node|could not (extend|write|create)|No space left' ||
    fail 'a client got an error that no fault explains'
! grep -E 'Sanitizer|runtime error|terminated by signal (11|7|4|8)' "$AISLE_DIR"/{.,nodes/*}/server.log || fail 'a server crashed by itself'
