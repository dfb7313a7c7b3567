#!/usr/bin/env bash
# Times loads and changes of placed tables beside the same on the controller alone.  Run make first.
#
#   bench/grid_loads.sh [MILLIONS [NODES]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

rows=$((${1:-4} * 1000000)) nodes=${2:-4}

make_scratch
"$aisle" start --nodes "$nodes" --set aisle.auto_groom=off --set autovacuum=off --set max_wal_size=8GB 2>/dev/null
write_sales "$rows" "$scratch/sales.csv"
head -n $((rows / 10)) "$scratch/sales.csv" >"$scratch/tenth.csv"
all="COPY target FROM '$scratch/sales.csv' csv" tenth="COPY target FROM '$scratch/tenth.csv' csv"
sql -c "COPY sale FROM '$scratch/sales.csv' csv"
by_shop=$(for ((node = 1; node <= nodes; node++)); do
    printf ", 'node%d', 'shop %% %d = %d'" "$node" "$nodes" $((node - 1))
done)

# best PLACING PREPARING STATEMENT: the least of three times, in milliseconds
best() {
    local start
    for _ in 1 2 3; do
        sql -c 'CREATE TABLE target (LIKE sale); CREATE TABLE shop (id int PRIMARY KEY, n int)' -c "$1" \
            -c 'INSERT INTO shop SELECT i, i FROM generate_series(0, 499) i' -c "$2" >/dev/null
        start=$(microseconds)
        sql -c "$3"
        echo $((($(microseconds) - start) / 1000))
        sql -c 'DROP TABLE target, shop'
    done | sort -n | head -n 1
}

# compare TITLE PLACING PREPARING STATEMENT
compare() {
    local one grid
    one=$(best SELECT "$3" "$4") grid=$(best "$2" "$3" "$4")
    printf '%-52s %10d %10d %7s\n' "$1" "$one" "$grid" "$(awk "BEGIN { printf \"%.2f\", $grid / $one }")"
}

hashed='ALTER TABLE target SET (distribute_on = id)'
printf '%-52s %10s %10s %7s\n' "$rows rows, ms" 'one server' "$nodes nodes" ratio
compare 'COPY, hashed' "$hashed" SELECT "$all"
compare 'COPY, by criteria' "CALL aisle.partition_by('target'$by_shop)" SELECT "$all"
compare 'COPY, hashed and organized' "$hashed" 'ALTER TABLE target SET (organize_on = day)' "$all"
compare 'INSERT ... SELECT from the controller' "$hashed" SELECT 'INSERT INTO target TABLE sale'
compare 'COPY of a tenth, with a primary key' "$hashed" 'ALTER TABLE target ADD PRIMARY KEY (id)' "$tenth"
compare 'COPY of a tenth, with a key on another column' 'ALTER TABLE target SET (distribute_on = item)' \
    'ALTER TABLE target ADD PRIMARY KEY (id)' "$tenth"
compare 'COPY of a tenth, with a foreign key' "$hashed; ALTER TABLE shop SET (distribute_on = n)" \
    'ALTER TABLE target ADD FOREIGN KEY (shop) REFERENCES shop' "$tenth"
compare 'UPDATE of a tenth' "$hashed" "$tenth" 'UPDATE target SET quantity = quantity + 1'
compare 'UPDATE of a tenth, from a join' "$hashed" "$tenth" 'UPDATE target SET quantity = n FROM shop WHERE shop.id = shop'
