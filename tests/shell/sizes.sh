# shellcheck shell=bash
# Past a gigabyte in one statement (S16), and twenty million groups (E11).  Without LONG=1, a hundredth of each.
source tests/lib/shell.sh

share=$([[ -n ${LONG:-} ]] && echo 1 || echo 100)
values=$((700 / share)) keys=$((20000000 / share))

aisle start --set fsync=off --set shared_buffers=32MB --set aisle.auto_groom=off
sql "CREATE TABLE source USING heap AS SELECT i, repeat(md5(i::text), 65536) AS body FROM generate_series(1, $values) i" \
    -c 'CREATE TABLE large (LIKE source) USING aisle' -c 'INSERT INTO large TABLE source' -c 'DROP TABLE source'
equal "$(sql 'SELECT count(*) FROM large WHERE body = repeat(md5(i::text), 65536)')" "$values"

sql "CREATE TABLE key USING aisle AS SELECT i * 1000003::int8 AS k FROM generate_series(1, $keys) i"
equal "$(sql 'SET aisle.engine = required' -c 'SELECT count(*), max(n) FROM (SELECT count(*) FROM key GROUP BY k) AS counted (n)')" "$keys|1"
