#!/usr/bin/env bash
# Times loads and changes of placed tables beside the same on the controller alone, by the clock and by the
# processor time of all the servers.  Run make first.
#
#   bench/grid_loads.sh [MILLIONS [NODES [PATTERN]]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

rows=$((${1:-4} * 1000000)) nodes=${2:-4} pattern=${3:-}

make_scratch
"$aisle" start --nodes "$nodes" --set aisle.auto_groom=off --set autovacuum=off --set max_wal_size=8GB 2>/dev/null
write_sales "$rows" "$scratch/sales.csv"
head -n $((rows / 10)) "$scratch/sales.csv" >"$scratch/tenth.csv"
all="COPY target FROM '$scratch/sales.csv' csv" tenth="COPY target FROM '$scratch/tenth.csv' csv"
sql -c "COPY sale FROM '$scratch/sales.csv' csv"
by_shop=$(for ((node = 1; node <= nodes; node++)); do
    printf ", 'node%d', 'shop %% %d = %d'" "$node" "$nodes" $((node - 1))
done)
by_customer=$(for ((node = 1; node <= nodes; node++)); do
    printf ", 'node%d', 'customer >= %d AND customer < %d'" "$node" $((3000000 * (node - 1) / nodes)) $((3000000 * node / nodes))
done)

# best PLACING PREPARING STATEMENT: of RUNS runs (3), the least processor time and that run's time, in milliseconds
best() {
    local start used elapsed
    for _ in $(seq "${RUNS:-3}"); do
        sql -c 'CREATE TABLE target (LIKE sale); CREATE TABLE source (LIKE sale); CREATE TABLE shop (id int PRIMARY KEY, n int)' \
            -c "$1" -c 'INSERT INTO shop SELECT i, i FROM generate_series(0, 499) i' -c "$2" >/dev/null
        used=$(processor_time) start=$(microseconds)
        sql -c "$3" >/dev/null
        elapsed=$((($(microseconds) - start) / 1000))
        echo "$(($(processor_time) - used)) $elapsed"
        sql -c 'DROP TABLE target, source, shop'
    done | sort -n | head -n 1
}

# compare TITLE PLACING PREPARING STATEMENT [PREPARING ON ONE SERVER]
compare() {
    [[ $1 =~ $pattern ]] || return 0
    echo "$(best "${5:-SELECT}" "$3" "$4") $(best "$2" "$3" "$4")" |
        awk -v title="$1" '{ printf "%-58s %7d %7d %6.2f %7d %7d %6.2f\n", title, $2, $4, $4 / $2, $1, $3, $3 / $1 }'
}

hashed='ALTER TABLE target SET (distribute_on = id)' by_item='ALTER TABLE target SET (distribute_on = item)'
both="$hashed; ALTER TABLE source SET (distribute_on = id)"
key='ALTER TABLE target ADD PRIMARY KEY (id)' reference='ALTER TABLE target ADD FOREIGN KEY (shop) REFERENCES shop'
fill="COPY source FROM '$scratch/tenth.csv' csv"
printf '%-58s %22s %22s\n' "$rows rows, $nodes nodes, ms" clock processors
printf '%-58s %7s %7s %6s %7s %7s %6s\n' '' one grid ratio one grid ratio
compare 'COPY, hashed' "$hashed" SELECT "$all"
compare 'COPY, by criteria' "CALL aisle.partition_by('target'$by_shop)" SELECT "$all"
compare 'COPY, by ranges' "CALL aisle.partition_by('target'$by_customer)" SELECT "$all"
compare 'COPY, hashed and organized' "$hashed" 'ALTER TABLE target SET (organize_on = day)' "$all"
compare 'INSERT ... SELECT from the controller' "$hashed" SELECT 'INSERT INTO target TABLE sale'
compare 'COPY of a tenth, with a primary key' "$hashed" "$key" "$tenth"
compare 'COPY of a tenth, with a key on another column' "$by_item" "$key" "$tenth"
compare 'COPY of a tenth, node-unique' "$by_item; ALTER TABLE target SET (node_unique = id)" SELECT "$tenth"
compare 'COPY of a tenth, node-unique, beside an index' "$by_item; ALTER TABLE target SET (node_unique = id)" SELECT "$tenth" \
    'CREATE INDEX ON target (id)'
compare 'COPY of a tenth, with a foreign key' "$hashed; ALTER TABLE shop SET (distribute_on = n)" "$reference" "$tenth"
compare 'COPY of a tenth, following its parents' \
    "ALTER TABLE shop SET (distribute_on = n); $reference; ALTER TABLE target SET (follows = shop)" SELECT "$tenth" "$reference"
compare 'INSERT ... SELECT of a tenth, co-located, with a key' "$both" "$key; $fill" 'INSERT INTO target TABLE source'
compare 'INSERT ... RETURNING of a tenth' "$hashed" "$fill" 'INSERT INTO target TABLE source RETURNING id'
compare 'INSERT ... SELECT of a tenth into a SET table' "$hashed" "CALL aisle.set_table('target'); $fill" 'INSERT INTO target TABLE source'
compare 'ON CONFLICT DO UPDATE of a tenth' "$hashed" "$key; $fill; INSERT INTO target SELECT * FROM source WHERE id % 2 = 0" \
    'INSERT INTO target TABLE source ON CONFLICT (id) DO UPDATE SET quantity = excluded.quantity + 1'
compare 'UPDATE of a tenth' "$hashed" "$tenth" 'UPDATE target SET quantity = quantity + 1'
compare 'UPDATE of a tenth, from a join' "$hashed" "$tenth" 'UPDATE target SET quantity = n FROM shop WHERE shop.id = shop'
compare 'MERGE of a tenth, co-located' "$both" "$fill; INSERT INTO target SELECT * FROM source WHERE id % 2 = 0" \
    'MERGE INTO target t USING source s ON t.id = s.id WHEN MATCHED THEN UPDATE SET quantity = s.quantity + 1
     WHEN NOT MATCHED THEN INSERT VALUES (s.*)'
compare 'SELECT ... FOR UPDATE of a tenth' "$hashed" "$tenth" 'SELECT id FROM target FOR UPDATE'
