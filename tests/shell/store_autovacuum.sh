# shellcheck shell=bash
# Autovacuum comes by itself: after inserts, after deletes, after a groom, and against wraparound.
source tests/lib/shell.sh

# reaches TABLE CONDITION
reaches() {
    wait_until prints t sql "SELECT $2 FROM pg_stat_user_tables JOIN pg_class ON oid = relid WHERE oid = '$1'::regclass"
}

start_warehouse --set fsync=off --set autovacuum_naptime=1 --set autovacuum_vacuum_cost_delay=0 --set aisle.auto_groom=off
sql "CREATE TABLE loaded AS SELECT i, md5(i::text) FROM generate_series(1, 20000) i;
     CREATE TABLE groomed (i int PRIMARY KEY) WITH (autovacuum_vacuum_insert_threshold = -1, organize_on = i);
     INSERT INTO groomed SELECT generate_series(1, 20000);
     CREATE TABLE aged (i int) WITH (autovacuum_enabled = off, autovacuum_freeze_max_age = 100000, autovacuum_freeze_min_age = 0);
     INSERT INTO aged SELECT generate_series(1, 2000); INSERT INTO aged VALUES (0); DELETE FROM aged WHERE i = 7"
sql 'BEGIN; DELETE FROM aged; ROLLBACK' -c "CALL aisle.groom('groomed')"
sql 'DO $$ BEGIN FOR i IN 1..100100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$'

reaches loaded 'autovacuum_count > 0 AND autoanalyze_count > 0 AND reltuples = 20000'
reaches groomed 'autovacuum_count > 0'
reaches aged 'autovacuum_count > 0 AND age(relfrozenxid) < 50000'
equal "$(sql 'SELECT count(*), sum(i) FROM aged')" '2000|2000993'

sql 'DELETE FROM loaded'
reaches loaded 'reltuples = 0 AND relpages < 10'
