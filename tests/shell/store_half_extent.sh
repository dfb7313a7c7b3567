#!/usr/bin/env bash
# VACUUM keeps the index entries of an extent that it finds in one leaf, and not yet in the next.
source tests/lib/shell.sh
source tests/lib/grid.sh

start_warehouse --set fsync=off --set shared_buffers=16MB --set autovacuum=off --set aisle.auto_groom=off

# While an insert holds its rows, later rows and locks on earlier ones fill their leaf.  If the two weigh the same,
# it splits among the held rows' numbers.
sql "CREATE PROCEDURE make_table() LANGUAGE plpgsql AS \$\$ BEGIN
         CREATE TABLE r (k int PRIMARY KEY) USING aisle;
         INSERT INTO r SELECT -i FROM generate_series(1, 100) i;
     END \$\$;
     CREATE FUNCTION crowd(k int, later int) RETURNS int LANGUAGE plpgsql AS \$\$ BEGIN
         IF k = 1500 THEN
             INSERT INTO r SELECT 5000 + i FROM generate_series(1, later) i;
             FOR i IN 1..100 LOOP
                 BEGIN
                     PERFORM FROM r WHERE r.k = -i FOR UPDATE;
                 EXCEPTION WHEN division_by_zero THEN
                 END;
             END LOOP;
         END IF;
         RETURN k;
     END \$\$;
     CREATE FUNCTION splits(later int) RETURNS boolean LANGUAGE plpgsql SET aisle.fault = 'extent_half_added full' AS \$\$ BEGIN
         CALL make_table();
         INSERT INTO r SELECT crowd(i, later) FROM generate_series(1, 2000) i;
         DROP TABLE r;
         RETURN false;
     EXCEPTION WHEN disk_full THEN
         RETURN true;
     END \$\$"
later=$(sql 'SELECT n FROM generate_series(160, 400) n WHERE splits(n) LIMIT 1')
[[ $later ]] || fail "no extent was cut by a leaf's end"

open_session writer
open_session vacuum
ask writer "CALL make_table(); SET aisle.fault = 'extent_half_added stop'"
tell vacuum "SET aisle.fault = 'swept stop'; VACUUM (TRUNCATE false) r"
wait_until is_held "${backend[vacuum]}"
tell writer "INSERT INTO r SELECT crowd(i, $later) FROM generate_series(1, 2000) i"
wait_until is_held "${backend[writer]}"
kill -CONT "${backend[vacuum]}"
equal "$(hear vacuum)" ''
kill -CONT "${backend[writer]}"
equal "$(hear writer)" ''
equal "$(sql 'SET enable_seqscan = off' -c 'SET aisle.engine = off' -c 'SELECT count(*) FROM r WHERE k BETWEEN 1 AND 2000')" 2000
