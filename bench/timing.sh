# shellcheck shell=bash disable=SC2154 # bench/lib.sh sets duckdb
# Times one query in the server or in DuckDB.  Each function prints the least milliseconds of $RUNS runs: by the clock,
# and of processor time, which a busy machine disturbs less.  On a grid the latter is only the controller's.

least() {
    awk '{ if (NR == 1 || $1 < wall) wall = $1; if (NR == 1 || $2 < cpu) cpu = $2 } END { printf "%.2f %.2f", wall, cpu }'
}

repeated() {
    for ((run = 0; run < ${RUNS:-3}; run++)); do echo "$1"; done
}

# time_server QUERY [-c SETTING=VALUE]...: the first run's rows go to the file $ANSWER, if that is set.
time_server() {
    local way=(--direct)
    [[ ${GATEWAY:-} != on ]] || way=()
    { printf '%s\n' '\timing on'; repeated "$1;"$'\n\\o /dev/null'; } |
        PGOPTIONS="${*:2} -c log_statement_stats=on -c client_min_messages=log" sql "${way[@]}" -o "${ANSWER:-/dev/null}" 2>&1 |
        awk '/ERROR/ { print > "/dev/stderr" } /s elapsed/ { cpu = ($2 + $5) * 1000 } /^Time:/ { print $2, cpu }' | least
}

# time_duckdb FILE QUERY: its clock has whole milliseconds, so the processor's time stands in for a reading of 0.
time_duckdb() {
    { echo .timer on; repeated "$2;"; } | "${duckdb[@]}" "$1" | awk '/^Run Time/ { cpu = ($7 + $9) * 1000; print ($5 > 0 ? $5 * 1000 : cpu), cpu }' | least
}
