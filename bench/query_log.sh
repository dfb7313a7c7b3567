#!/usr/bin/env bash
# What the query log adds to a query, in the server's instructions, counted by valgrind.
#
#   bench/query_log.sh [ROWS]     the rows that the largest query reads (2000000, which takes about 5 ms)
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

rows=${1:-2000000}
command -v valgrind >/dev/null || die "valgrind is missing"
make_scratch
"$aisle" start --set shared_buffers=64MB --set aisle.threads=1 --set aisle.query_history_size=10 # full in any session, so it costs the same to save
sql -c 'CREATE TABLE small (id int PRIMARY KEY, amount int)' -c 'CREATE TABLE plain (LIKE small INCLUDING ALL) USING heap' \
    -c 'INSERT INTO small SELECT i, i FROM generate_series(1, 10000) i' -c 'INSERT INTO plain TABLE small' \
    -c "CREATE TABLE large AS SELECT i % 1000 AS shop, hashint4(i) % 100 AS amount FROM generate_series(1, $rows) i" \
    -c 'VACUUM ANALYZE'
"$aisle" stop

postgres=$(find "$AISLE_DIR/server" -type f -name postgres)
chown --reference="$AISLE_DIR/data" "$scratch"
as_owner=()
((EUID != 0)) || as_owner=(runuser -u "$(stat -c %U "$AISLE_DIR/data")" --)

# instructions on|off TIMES STATEMENT: of a whole single-user session.
instructions() {
    {
        echo 'PREPARE lookup AS SELECT amount FROM small WHERE id = 77'
        for ((i = 0; i < $2; i++)); do echo "$3"; done
    } | (cd "$scratch" && "${as_owner[@]}" valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts \
        "$postgres" --single -D "$AISLE_DIR/data" -c "aisle.log_queries=$1" -c exit_on_error=on postgres &>"$scratch/output") ||
        die "$(tail "$scratch/output")"
    sed -n 's/^summary: //p' "$scratch/counts"
}

# A first session lets the log describe the shape.  A short one gives the cost of starting and stopping.
measure() {
    local short off on
    instructions on 2 "$2" >/dev/null
    short=$(instructions off 2 "$2")
    off=$(instructions off "$1" "$2")
    on=$(instructions on "$1" "$2")
    awk -v each=$(((off - short) / ($1 - 2))) -v added=$(((on - off) / $1)) -v query="$2" \
        'BEGIN { printf "%12d %8d %7.2f%%  %s\n", each, added, 100 * added / each, query }'
}

printf '%12s %8s %8s  %s\n' instructions added '' query
measure 2000 'SELECT count(*) FROM small WHERE amount < 10'
measure 2000 'SELECT amount FROM small WHERE id = 77'
measure 2000 'EXECUTE lookup'
measure 2000 'SELECT amount FROM plain WHERE id = 77'
measure 20 'SELECT amount, count(*), sum(shop) FROM large WHERE shop < 900 GROUP BY amount ORDER BY 2 LIMIT 3'
