#!/usr/bin/env bash
# bench/spellings.sh [MILLIONS]: loads that many rows (3) as clean CSV, and as people save them.

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
make_scratch
"$aisle" start --set aisle.auto_groom=off
write_sales $((${1:-3} * 1000000)) "$scratch/clean.csv"
TIMEFORMAT='%R %U %S'
clean=''

# measure LABEL AWK-STATEMENTS: the best of three loads.  The statements change a row's fields; y, m and d are its date's.
measure() {
    local seconds cpu found
    awk -F , -v OFS=, "BEGIN { split(\"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec\", months, \" \") }
        { y = substr(\$5, 1, 4); m = substr(\$5, 6, 2); d = substr(\$5, 9); $2; \$1 = \$1; print }" "$scratch/clean.csv" >"$scratch/in.csv"
    read -r seconds cpu < <(for _ in 1 2 3; do
        sql -c 'TRUNCATE sale' -c CHECKPOINT
        { time "$aisle" load sale "$scratch/in.csv" >/dev/null 2>&3; } 3>&2 2>&1
    done | sort -n | awk 'NR == 1 { print $1, $2 + $3 }')
    awk -v label="$1" -v seconds="$seconds" -v clean="${clean:=$seconds}" -v cpu="$cpu" \
        'BEGIN { printf "%-34s %6.2f s, %.2f times the clean file; the program took %.2f s of CPU\n", label, seconds, seconds / clean, cpu }'
    found=$(sql -c 'SELECT count(*), sum(price), sum(day - make_date(2020, 1, 1)) FROM sale')
    [[ $found == "${totals:=$found}" ]] || die "$1: the rows differ from the clean file's"
}

# shellcheck disable=SC2016 # awk's fields
{
    measure clean 'OFS = ","'
    measure 'pipes, CRLF' 'OFS = "|"; ORS = "\r\n"'
    measure 'dates as 12/31/2024' '$5 = m "/" d "/" y'
    measure 'dates as 31-Dec-24' '$5 = d "-" months[m + 0] "-" substr(y, 3)'
    measure 'semicolons, 1234,50 and 31.12.2024' 'OFS = ";"; sub(/\./, ",", $7); $5 = d "." m "." y'
    measure 'thousands, as "1,234.50"' 'if (length($7) > 6) $7 = "\"" substr($7, 1, 1) "," substr($7, 2) "\""'
    measure 'quoted line breaks' '$9 = "\"" substr($9, 1, 5) "\n" substr($9, 7) "\""'
}
