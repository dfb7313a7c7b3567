#!/usr/bin/env bash
# Times loading, deleting and archiving the oldest of twelve months, on one server and on a grid.  Run make first.
# With a third argument the table is organized on its day and groomed, so extents straddle the months.
#
#   bench/window.sh [MILLIONS [NODES [groomed]]]
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

month_rows=$((${1:-50} * 1000000 / 12)) nodes=${2:-4} groomed=${3:-}
oldest="day < '2024-02-01'"

make_scratch
"$aisle" start --nodes "$nodes" --set aisle.auto_groom=off --set autovacuum=off --set max_wal_size=8GB 2>/dev/null
write_sales "$month_rows" "$scratch/sales.csv"
sql -c "COPY sale FROM '$scratch/sales.csv' csv" -c "UPDATE sale SET day = date '2024-01-01' + (id % 31)::int"
"$aisle" sql --direct -Xqc 'COPY sale TO STDOUT csv' >"$scratch/sales.csv"
load="COPY history FROM '$scratch/sales.csv' csv"

# timed STATEMENT: in milliseconds, with its commit, on a new connection.
timed() {
    sql -c '\timing on' -c "$1" | awk '$1 == "Time:" { print $2 }'
}

# rows_in TABLE CONDITION WANT
rows_in() {
    [[ $(sql -c "SELECT count(*) FROM $1 WHERE $2") == "$3" ]] || die "$1 should have $3 rows where $2"
}

settle() {
    [[ -z $groomed ]] || sql -c "CALL aisle.groom('history')"
    sync -f "$scratch"
}

# measure TITLE PLACING
measure() {
    local loading again deleting archiving
    sql -c "CREATE TABLE history (LIKE sale) ${groomed:+WITH (organize_on = day)}" -c "$2" >/dev/null
    loading=$(timed "$load")
    for month in {1..11}; do
        sql -c "INSERT INTO history SELECT id + $month * $month_rows, shop, item, customer,
                       (date '2024-01-01' + interval '$month months')::date + (id % 28)::int, quantity, price, status, note FROM sale"
    done
    settle
    deleting=$(timed "DELETE FROM history WHERE $oldest")
    rows_in history true $((11 * month_rows))
    again=$(timed "$load")
    settle
    archiving=$(timed "CALL aisle.archive('history', \$\$$oldest\$\$, 'past')")
    rows_in history true $((11 * month_rows))
    rows_in past "$oldest" "$month_rows"
    sql -c 'DROP TABLE history, past'
    awk "BEGIN { load = $loading < $again ? $loading : $again
                 printf \"%-12s %10.0f %10.0f %10.0f %12.3f %12.3f\n\", \"$1\", load, $deleting, $archiving, $deleting / load, $archiving / load }"
}

echo "$((12 * month_rows)) rows; the oldest month, in ms; the load is the faster of two"
printf '%-12s %10s %10s %10s %12s %12s\n' '' load delete archive delete/load archive/load
measure 'one server' SELECT
measure "$nodes nodes" 'ALTER TABLE history SET (distribute_on = id)'
