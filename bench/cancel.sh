#!/usr/bin/env bash
# bench/cancel.sh [MILLIONS]: how long each kind of step takes to stop.  ONLY is a pattern of their names.

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

[[ ${1:-10} =~ ^[1-9][0-9]{0,2}$ ]] || die "give the rows in millions, such as 10"
make_scratch
export LOCPATH=$scratch/locales
"$root/scripts/make-locale" en_US.UTF-8 "$LOCPATH"
"$aisle" start 2>/dev/null
sql -c "CREATE COLLATION english (locale = 'en_US.UTF-8')" -c "CREATE TABLE sale AS
    SELECT i AS id, abs(hashint4(i) % 1000) AS shop, hashint8(i)::int8 * hashint4(-i) AS code, ('t' || hashint4(i) || i % 977) COLLATE \"C\" AS token
    FROM generate_series(1, ${1:-10}000000) i" -c "CREATE TABLE few AS SELECT * FROM sale WHERE id <= 1000"

coproc session { PGOPTIONS='-c aisle.engine=required' "$aisle" sql -XqAt 2>&1; }

send() {
    printf '%s;\n\\echo finished :SQLSTATE\n' "$1" >&"${session[1]}"
}

# receive [SECONDS]: sets state to the statement's SQLSTATE, and reply to its last line.  Fails if time runs out.
receive() {
    local line
    while read -r ${1:+-t "$1"} line <&"${session[0]}"; do
        [[ $line != finished* ]] || { state=${line#* } && return; }
        reply=$line
    done
    return 1
}

# Of all the backend's threads.
cpu_milliseconds() {
    awk -v ticks="$(getconf CLK_TCK)" '{ print int(($14 + $15) * 1000 / ticks) }' "/proc/$backend/stat"
}

# attempt QUERY MILLISECONDS: cancels the query if it runs so long, and keeps the worst delays.
attempt() {
    local began cpu
    send "$1"
    if ! receive "$(($2 / 1000)).$(printf %03d $(($2 % 1000)))"; then
        cpu=$(cpu_milliseconds) began=$(microseconds)
        kill -INT "$backend"
        receive
        wall=$((($(microseconds) - began) / 1000)) cpu=$(($(cpu_milliseconds) - cpu))
        worst_wall=$((wall > worst_wall ? wall : worst_wall)) worst_cpu=$((cpu > worst_cpu ? cpu : worst_cpu))
    fi
    [[ $state == 00000 || $state == 57014 ]] || die "$reply"
    [[ $state == 00000 ]] || cancels=$((cancels + 1))
}

# measure NAME QUERY [MEMORY-LIMIT]: a first run finds its length, and later ones are cancelled along the way.
measure() {
    local began length tenths worst_wall=0 worst_cpu=0 cancels=0 wall
    [[ $1 =~ ${ONLY:-.} ]] || return 0
    send "SET aisle.memory_limit = ${3:-DEFAULT}" && receive
    began=$(microseconds)
    attempt "$2" 2500
    length=$((($(microseconds) - began) / 1000))
    for tenths in 1 3 5 7 9; do
        attempt "$2" $((length * tenths / 10 + 1))
    done
    printf '%-20s %10d %10d %10d %10d\n' "$1" "$length" "$cancels" "$worst_wall" "$worst_cpu"
}

send 'SELECT pg_backend_pid()' && receive
backend=$reply

printf '%-20s %10s %10s %10s %10s\n' milliseconds 'ran for' cancels 'worst' 'worst CPU'
measure scan "SELECT count(*) FROM sale WHERE reverse(token) || id ~ '1.*2.*3.*4\$'"
measure join 'SELECT max(b.token) FROM sale a JOIN sale b USING (code)'
measure 'cross join' 'SELECT count(*) FROM sale a, sale b WHERE a.id + b.shop < 0'
measure aggregate 'SELECT max(n) FROM (SELECT count(*) n FROM sale GROUP BY token, code) g'
measure sort 'SELECT id FROM sale ORDER BY shop, token OFFSET 1e9'
measure 'sort under libc' 'SELECT id FROM sale ORDER BY token COLLATE english OFFSET 1e9'
measure window 'SELECT max(x) FROM (SELECT max(token) OVER (ORDER BY code RANGE 1e15::int8 PRECEDING) x FROM sale) w'
measure 'spilled join' 'SELECT max(b.token) FROM sale a JOIN sale b USING (code)' "'32MB'"
measure 'spilled aggregate' 'SELECT max(n) FROM (SELECT count(*) n FROM sale GROUP BY token, code) g' "'32MB'"
measure 'spilled sort' 'SELECT id FROM sale ORDER BY token OFFSET 1e9' "'32MB'"
measure 'spilled window' 'SELECT max(x) FROM (SELECT sum(id) OVER (ORDER BY code ROWS 1000000 PRECEDING) x FROM sale) w' "'32MB'"
measure 'host call' 'SELECT max(md5(token)) FROM sale'
measure 'slow host call' 'SELECT max(length(md5(repeat(token, 1000000)))) FROM few'
measure 'host aggregate' 'SELECT max(cardinality(x)) FROM (SELECT array_agg(token) x FROM sale GROUP BY shop) g'
measure 'host sort' 'SELECT id FROM sale ORDER BY ARRAY[shop, id] OFFSET 1e9'
