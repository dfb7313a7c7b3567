# shellcheck shell=bash
# Each spec in tests/conflicts prints on Aisle tables exactly what it prints on heap tables: at each isolation level,
# with the rows in the tail and in extents, and with a groom moving them before every step.
source tests/lib/shell.sh

tester=$(dirname "$("$pg_config" --pgxs)")/../test/isolation/isolationtester

start_warehouse --set fsync=off --set autovacuum=off --set aisle.auto_groom=off
sql "CREATE PROCEDURE make_rows() LANGUAGE plpgsql AS \$\$
     BEGIN
         CREATE TABLE r (id int PRIMARY KEY, v int);
         CREATE TABLE child (id int REFERENCES r ON DELETE CASCADE);
         INSERT INTO r SELECT generate_series(1, current_setting('test.rows')::int), 1;
     END \$\$"
# Another organizing key gives the groom something to do, and changing it waits for no reader or writer.
sql "CREATE PROCEDURE move_rows() LANGUAGE plpgsql AS \$\$
     BEGIN
         IF current_setting('default_table_access_method') = 'aisle' THEN
             EXECUTE format('ALTER TABLE r SET (organize_on = %L)', (ARRAY['id', 'v, id'])[1 + nextval('turns') % 2]);
             COMMIT;
             CALL aisle.groom('r');
         END IF;
     END \$\$;
     CREATE SEQUENCE turns"

with_grooms() {
    sed -E '0,/^permutation/s//session groomer\nstep moves { CALL move_rows(); }\npermutation/' "$1" |
        sed -E '/^permutation/s/ / moves /g'
}

# run METHOD LEVEL ROWS < SPEC
run() {
    PGOPTIONS="-c default_table_access_method=$1 -c default_transaction_isolation=${2// /\\ } -c test.rows=$3" \
        "$tester" "$(aisle url)" 2>&1
}

# compare SPEC LEVEL ROWS
compare() {
    run heap "$2" "$3" <"$1" >"$scratch/heap.out"
    grep -q '<waiting' "$scratch/heap.out" || fail "nobody waited in $1"
    run aisle "$2" "$3" <"$1" | diff -u --label "heap: $*" --label aisle -F '^starting' "$scratch/heap.out" -
}

for spec in tests/conflicts/*.spec; do
    groomed=$scratch/groomed_$(basename "$spec")
    with_grooms "$spec" >"$groomed"
    compare "$spec" 'read committed' 5000
    compare "$spec" 'repeatable read' 10
    compare "$spec" serializable 5000
    compare "$groomed" 'read committed' 10
    compare "$groomed" 'repeatable read' 1100
    if [[ -n ${LONG:-} ]]; then
        for level in 'read committed' 'repeatable read' serializable; do
            for rows in 10 5000; do
                compare "$spec" "$level" "$rows"
                compare "$groomed" "$level" "$rows"
            done
        done
    fi
done

# S12: upserts of one key beside a groom that keeps moving it.
sql 'SET test.rows = 10' -c 'CALL make_rows()'
url=$(aisle url --direct)
until [[ -e $scratch/enough || ! -d $scratch ]]; do
    printf 'CALL move_rows();\n%.0s' {1..10} | aisle sql --url "$url" -Xq -v ON_ERROR_STOP=1
done &
groomer=$!
printf 'INSERT INTO r VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET v = r.v + 1;\n%.0s' {1..1000} | aisle sql -Xq -v ON_ERROR_STOP=1
: >"$scratch/enough"
wait "$groomer"
equal "$(sql 'SELECT count(*), sum(v) FROM r WHERE id + 0 = 1')" '1|1001'
