#!/usr/bin/env bash
# bench/memory.sh WAREHOUSE QUERY-FOLDER LIMIT: what a limit on memory costs each query.  Run make first.
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

(($# == 3)) || die "usage: bench/memory.sh WAREHOUSE QUERY-FOLDER LIMIT"
export AISLE_DIR=$1
"$aisle" start 2>/dev/null
trap '"$aisle" stop 2>/dev/null' EXIT

# measure FILE LIMIT: milliseconds, then megabytes of peak, of growth in resident size, and of spill
measure() {
    local resident="SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\\s*\\d+')"
    sql -v limit="$2" <<SQL |
SET aisle.engine = required;
SELECT set_config('aisle.memory_limit', nullif(:'limit', ''), false);
$resident;
EXPLAIN (ANALYZE, TIMING OFF) $(<"$1");
$resident;
SQL
        awk '/Execution Time/ { time = $3 } /Peak Memory/ { peak = $3 } /VmHWM/ { grown = $2 - grown } /Spilled/ { spilled += $2 }
             END { printf "%9.0f %6.0f %6.0f %7.0f", time, peak / 1024, grown / 1024, spilled / 1024 }'
}

printf '%-12s %31s   %31s\n' '' 'default limit' "under $3"
printf '%-12s %9s %6s %6s %7s   %9s %6s %6s %7s\n' query ms peak grown spilled ms peak grown spilled
for file in "$2"/*.sql; do
    measure "$file" '' >/dev/null
    printf '%-12s %s   %s\n' "$(basename "$file" .sql)" "$(measure "$file" '')" "$(measure "$file" "$3")"
done | awk '{ print; free += $2; limited += $6; if ($6 > worst * $2) worst = $6 / $2; if ($8 > most) most = $8 }
            END { printf "%.2fx the time in all, %.2fx at worst; grew by at most %d MB\n", limited / free, worst, most }'
