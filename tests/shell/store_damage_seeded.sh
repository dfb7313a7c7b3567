# shellcheck shell=bash
# Seeded damage to pages of every kind, with PostgreSQL's checksums off.  Each reader gives the right answer or an error
# of damage, maintenance makes no wrong answer of it, and aisle check finds whatever a reader does.
# SEED picks the damage, and COPIES how many tables get some for each kind of page.
source tests/lib/shell.sh
source tests/lib/damage.sh

RANDOM=${SEED:-1}
start_warehouse --set shared_buffers=16MB --set autovacuum=off --set aisle.auto_groom=off --set fsync=off
sql "CREATE TABLE t (id int, n numeric, word text COLLATE \"en-x-icu\") USING aisle;
     INSERT INTO t SELECT i, i / 8.0, 'w' || i % 700 FROM generate_series(1, 3000) i;
     INSERT INTO t SELECT i, -i, md5(i::text) FROM generate_series(3001, 4100) i" -c 'DELETE FROM t WHERE id BETWEEN 3001 AND 4100' \
    -c "INSERT INTO t SELECT i, i, md5(i::text) FROM generate_series(5001, 6100) i" -c 'VACUUM (FREEZE, TRUNCATE false) t' \
    -c "INSERT INTO t SELECT i, i, 'tail' FROM generate_series(7001, 7400) i" \
    -c "INSERT INTO t SELECT 0, 0, string_agg(md5(i::text), '') FROM generate_series(1, 400) i" \
    -c 'UPDATE t SET n = 1 WHERE id % 97 = 0; DELETE FROM t WHERE id % 89 = 1' -c 'VACUUM (FREEZE, TRUNCATE false) t'
original=$AISLE_DIR/data/$(sql "SELECT pg_relation_filepath('t')")
sql CHECKPOINT

# A line for each page: its block, kind and the end of what it uses.  A tree page's kind includes its level.
od -An -v -w8192 -tu2 "$original" | awk '{ print NR - 1, $18 ($18 == 41298 ? "." $31 : ""), $7 }' >"$scratch/pages"
mapfile -t kinds < <(cut -d ' ' -f 2 "$scratch/pages" | sort -u)
equal "${kinds[*]}" '41297 41298.0 41298.1 41299 41300 41301 41302'

count=$((${#kinds[@]} * ${COPIES:-12}))
sql "DO \$\$ BEGIN FOR i IN 0..$count - 1 LOOP EXECUTE format('CREATE TABLE t_%s (LIKE t) USING aisle', i); END LOOP; END \$\$"
mapfile -t files < <(sql "SELECT pg_relation_filepath('t_' || i) FROM generate_series(0, $count - 1) i")
stop_without_checksums

for ((copy = 0; copy < count; copy++)); do
    mapfile -t pages < <(grep " ${kinds[copy % ${#kinds[@]}]} " "$scratch/pages")
    read -r block kind end <<<"${pages[RANDOM % ${#pages[@]}]}"
    file=$AISLE_DIR/data/${files[copy]}
    cat "$original" >"$file"
    case $((RANDOM % 12)) in
    0) damage=zeroed && dd if=/dev/zero of="$file" bs=8192 seek="$block" count=1 conv=notrunc status=none ;;
    1) damage='cut off' && truncate -s $((block * 8192)) "$file" ;;
    2 | 3 | 4) damage=$((RANDOM % 64)) ;;&
    5 | 6 | 7 | 8 | 9 | 10 | 11) damage=$((RANDOM % end)) ;;&
    *) flip_bits "$file" $((block * 8192 + damage)) $((1 + RANDOM % 255)) ;;
    esac
    echo "t_$copy: block $block, kind $kind, $damage"
done

aisle start
sql "" -v count="$count" -f tests/shell/store_damage_seeded.sql
! grep -E 'terminated by signal|PANIC' "$AISLE_DIR/server.log" || fail 'the server crashed'
