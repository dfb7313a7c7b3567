# shellcheck shell=bash
# Seeded writers, grooms and vacuums run together until the server is killed.  Each transaction makes the same
# changes to a heap twin, so every snapshot must find the two equal, before and after recovery.
# SEED picks the histories, ROUNDS the number of crashes, and STEPS how much is done before each.
source tests/lib/shell.sh
source tests/lib/histories.sh

start_warehouse --set shared_buffers=16MB --set synchronous_commit=off --set aisle.auto_groom=off --set deadlock_timeout=20ms
aisle sql -Xq -v ON_ERROR_STOP=1 <<'SQL'
CREATE EXTENSION amcheck;
CREATE TABLE twin (id int PRIMARY KEY, v int, note text) USING heap;
CREATE TABLE kept (id int PRIMARY KEY, v int, note text) USING aisle WITH (organize_on = 'v');
INSERT INTO twin SELECT i, i % 100, md5(i::text) FROM generate_series(1, 6000) i;
INSERT INTO kept TABLE twin;

CREATE FUNCTION check_twins() RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    want text := (SELECT (count(*), sum(v), sum(hashtext(id || note)))::text FROM twin);
    got text := (SELECT (count(*), sum(v), sum(hashtext(id || note)))::text FROM kept);
    probe int := random() * 8000;
BEGIN
    ASSERT got = want, format('heap has %s, aisle %s', want, got);
    -- REPEATABLE READ can see two rows with one key: one that another deleted, and its own.
    want := ARRAY(SELECT twin::text FROM twin WHERE id = probe ORDER BY 1);
    got := ARRAY(SELECT kept::text FROM kept WHERE id = probe ORDER BY 1);
    ASSERT got = want, format('heap finds %s, aisle %s', want, got);
END $$;

-- The twin goes first and takes the locks.  The rows that it changed must then be changed in the Aisle table too.
CREATE FUNCTION change() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    low int := random() ^ 3 * 8000;
    high int := low + CASE WHEN random() < 0.1 THEN random() * 3000 ELSE random() * 3 END;
    note text := repeat(md5(low::text), CASE WHEN high - low < 5 AND random() < 0.1 THEN 200 ELSE 1 END);
    kind float := random();
    ids int[];
    changed int;
BEGIN
    IF kind < 0.4 THEN
        WITH done AS (UPDATE twin SET v = (v + 7) % 100 WHERE id BETWEEN low AND high RETURNING id) SELECT array_agg(id) INTO ids FROM done;
        UPDATE kept SET v = (v + 7) % 100 WHERE id + 0 = ANY (ids);
    ELSIF kind < 0.6 THEN
        WITH done AS (DELETE FROM twin WHERE id BETWEEN low AND high RETURNING id) SELECT array_agg(id) INTO ids FROM done;
        DELETE FROM kept WHERE id = ANY (ids);
    ELSIF kind < 0.8 THEN
        WITH done AS (INSERT INTO twin SELECT generate_series(low, high), 0, note ON CONFLICT DO NOTHING RETURNING id) SELECT array_agg(id) INTO ids FROM done;
        INSERT INTO kept SELECT unnest(ids), 0, note;
    ELSE
        WITH done AS (INSERT INTO twin SELECT generate_series(low, high), 1, note ON CONFLICT (id) DO UPDATE SET note = excluded.note RETURNING id)
        SELECT array_agg(id) INTO ids FROM done;
        INSERT INTO kept SELECT unnest(ids), 1, note ON CONFLICT (id) DO UPDATE SET note = excluded.note;
    END IF;
    GET DIAGNOSTICS changed = ROW_COUNT;
    ASSERT changed = coalesce(cardinality(ids), 0), format('change %s took %s rows, not %s', kind, changed, cardinality(ids));
END $$;

CREATE FUNCTION verify() RETURNS void LANGUAGE plpgsql AS $$ BEGIN PERFORM check_twins() WHERE random() < 0.15; END $$;
\i tests/shell/write_for_ever.sql
SQL

url=$(aisle url)
for ((round = 0; round < ${ROUNDS:-2}; round++)); do
    goal=$(($(sql 'SELECT last_value FROM steps') + ${STEPS:-150}))
    start_writers "${SEED:-1}$round" 'read committed' 'read committed' 'repeatable read'
    until_crash groom yes "CALL aisle.groom('kept'); SELECT pg_sleep(0.02);" &
    clients+=($!)
    until_crash vacuum yes 'VACUUM FREEZE kept; SELECT pg_sleep(0.1); VACUUM kept; CHECKPOINT; SELECT pg_sleep(0.1);' &
    clients+=($!)
    until_crash check yes "DO \$\$ BEGIN ASSERT NOT EXISTS (SELECT FROM aisle.check_table('kept') WHERE severity = 'error'); END \$\$; SELECT pg_sleep(0.1);" &
    clients+=($!)
    wait_until has_reached "$goal"
    crash
    wait "${clients[@]}"
    ! has_failed || fail "a client failed in round $round"
    for engine in on off; do
        sql "SET aisle.engine = $engine; SELECT check_twins(), bt_index_check('kept_pkey', true)" >/dev/null
    done
done

# Each fault point, given a full disk and killed, leaves the rows as they were, and the table usable.
load="UPDATE kept SET note = 'lost'; INSERT INTO kept SELECT generate_series(-9000, -1)"
for point in flush extent_written split commit tidied move_claimed move_written move_finished; do
    case $point in
    tidied) work='VACUUM kept' ;;
    move_*) work="CALL aisle.groom('kept')" ;;
    *) work=$load ;;
    esac
    sql "UPDATE twin SET v = v + 1 WHERE id % 3 = 0; UPDATE kept SET v = v + 1 WHERE id % 3 = 0"
    fails 'No space left on device' sql "SET aisle.fault = '$point full'" -c "$work"
    sql 'SELECT check_twins()' >/dev/null
    fails 'connection' sql "SET aisle.fault = '$point kill'" -c "$work"
    wait_until prints 1 sql 'SELECT 1' 2>/dev/null
    sql 'VACUUM kept' -c "CALL aisle.groom('kept')" -c "SELECT check_twins(), bt_index_check('kept_pkey', true)" >/dev/null
done
