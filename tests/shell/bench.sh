#!/usr/bin/env bash
# The bench's check of answers, with two scripted clients in the place of psql and DuckDB.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"
cd "$scratch"

cat >client <<'EOF'
#!/usr/bin/env bash
# client ROWS [COLUMNS [ROWS-WITHOUT-LIMIT]]
while read -r line; do
    case $line in
    '\echo '* | '.print '*) echo "${line#* }" ;;
    *DESCRIBE*) printf "$2" ;;
    *LIMIT*) printf "$1" ;;
    *) [[ $1 != error ]] || exit 1; printf "${3:-$1}" ;;
    esac
done
EOF
chmod +x client

# compare QUERY AISLE-ROWS DUCKDB-ROWS [DUCKDB-ROWS-WITHOUT-LIMIT]
compare() {
    echo "$1; -- a comment" >q.sql
    "$build/bench/time-queries" 1 . "${answers:-}" q.sql -- ./client "$2" -- ./client "$3" "$columns" "${@:4}"
}

agree() {
    local output
    output=$(compare "${@:2}")
    matches "$output" "x  $1"$'\n'
}

differ() {
    fails DIFFERENT compare "$@"
}

columns='d,"DECIMAL(38,2)"\nf,DOUBLE\nt,VARCHAR\nb,BOOLEAN\nm,DATE\n'
agree equal 'SELECT *' '100.00,0.33333333333333333333,"a,""b  ",t,2024-01-01 00:00:00+00\n' \
    '100,0.3333333333333333,"a,""b",true,2024-01-01\r\n'
differ 'SELECT *' '12345678901234567.01,1,a,t,<null>\n' '12345678901234567.02,1,a,t,<null>\n'
differ 'SELECT *' '100,1,a,t,<null>\n' '1,1,a,t,<null>\n'
differ 'SELECT *' '1,1.000001,a,t,<null>\n' '1,1,a,t,<null>\n'
differ 'SELECT *' '1,<null>,a,t,<null>\n' '1,0,a,t,<null>\n'
differ 'SELECT *' '1,1,7.0,t,<null>\n' '1,1,7,t,<null>\n'

columns='k,VARCHAR\nn,BIGINT\n'
agree 'equal but for ties' 'SELECT k, n' 'a,1\nb,2\n' 'b,2\na,1\n'
differ 'SELECT k, n' 'a,1\na,1\nb,2\n' 'a,1\nb,2\nb,2\n'
differ 'SELECT k, n' 'a,1\n' 'a,1\nb,2\n'
for key in n 2 'COUNT(*) DESC'; do
    query="SELECT k, count(*) AS n FROM (SELECT 'order by k' k ORDER BY 1) t GROUP BY k ORDER BY $key"
    agree 'equal but for ties' "$query" 'a,2\nb,2\nc,1\n' 'b,2\na,2\nc,1\n'
    differ "$query" 'c,1\na,2\nb,2\n' 'a,2\nb,2\nc,1\n'
    agree 'equal but for ties' "$query LIMIT 2" 'a,2\nb,1\n' 'a,2\nc,1\n' 'a,2\nc,1\nb,1\n'
    differ "$query LIMIT 2" 'a,2\nz,1\n' 'a,2\nc,1\n' 'a,2\nc,1\nb,1\n'
done
differ 'SELECT k, n ORDER BY hidden LIMIT 1' 'b,1\n' 'a,1\n' 'a,1\nb,1\n'
fails 'FAILED on Aisle' compare 'SELECT k, n' error 'a,1\n'

# Official answers are padded, and rounded to their own decimals.
answers=.
printf 'k    |n   \na, b |  2.35\nc    |    17\n' >q.out
official() {
    compare 'SELECT k, n' "$1" "$1"
}
matches "$(official '"a, b",2.3451\nc,17\n')" 'equal; official'
for rows in '"a, b",2.344\nc,17\n' '"a, b",2.35\nc,17.2\n' '"a, b",<null>\nc,17\n' 'c,17\n"a, b",2.35\n' '"a, b",2.35\n' \
    '"a, b",2.35\nc,17\nd,1\n'; do
    fails 'NOT OFFICIAL' official "$rows"
done
rm q.out
fails 'could not read ./q.out' official 'c,17\n'
