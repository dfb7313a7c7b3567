# shellcheck shell=bash
# What passes through the gateway untouched, what it translates, and how its refusals arrive.
# shellcheck disable=SC2016,SC2028 # the dollar signs are SQL's, and the backslashes wire.pl's
source tests/lib/shell.sh

start_on_some_port --set shared_buffers=16MB
sockets=$(sql 'SHOW unix_socket_directories')
refused='CREATE MACRO m AS (SEL 1)'

# talk PORT MESSAGE...
talk() {
    printf '%s\n' "${@:2}" | perl tests/gateway/wire.pl "$sockets/.s.PGSQL.$1" ${protocol:+"$protocol"}
}

# The answers' types, with each transaction state and row.
outline() {
    talk 6432 "$@" | sed -E 's/^Z (.)/Z\1/; t; s/^D (\\[0-7]{1,3}){5}\\[0-7]/D/; t; s/ .*//' | xargs -d '\n'
}

same_as_direct() {
    local direct
    direct=$(talk "$port" "$@")
    matches "$direct" 'Z I$'
    equal "$(talk 6432 "$@")" "$direct"
}

parse() {
    echo "P ${2:-}\\0$1\\0\\0\\0"
}
bind='B \0\0\0\0\0\0\0\0'
execute='E \0\0\0\0\0'

# Everything is sent at once, so these are pipelines too.
temporary='Q CREATE TEMP TABLE t (a int) USING heap\0'
same_as_direct 'Q SELECT 1; SELECT nothing\0' 'Q \0' 'Q DO $$ BEGIN RAISE NOTICE $m$hi$m$; END $$\0' 'Q SELEC 1\0'
same_as_direct "$(parse 'SELECT 1')" "$bind" 'D P\0' "$execute" 'H' "$(parse 'SELECT nothing')" "$bind" 'Q SELECT 2\0' S \
    'Q SELECT 3\0' 'C S\0' S
same_as_direct "$temporary" "$(parse 'COPY t FROM STDIN')" "$bind" "$execute" S 'd 1\012' S c S 'Q COPY t TO STDOUT\0'
same_as_direct "$temporary" 'Q COPY t FROM STDIN; COPY t FROM STDIN\0' 'd 1\012' c 'd x\012' 'd 2\012' c 'Q COPY t TO STDOUT\0'
same_as_direct "$temporary" "$(parse 'COPY t FROM STDIN')" "$bind" "$execute" S 'f no\0' S 'Q COPY t TO STDOUT\0'
same_as_direct 'Q no end' 'P \0' S 'B ' S 'D ' S "Q SELECT repeat('x', 3000000), length('$(printf '%0600000d' 0)')\\0"
protocol=3.2 same_as_direct 'Q SELECT 1\0'

# A refusal is an error like any other: it aborts the transaction, and a pipeline up to its Sync.
equal "$(outline 'Q BEGIN\0' "Q $refused\\0" 'Q SELECT 1\0' "Q $refused\\0" 'Q ROLLBACK\0')" 'C ZT E ZE E ZE E ZE C ZI'
equal "$(outline "$(parse 'SELECT 1')" "$bind" "$execute" "$(parse "$refused")" "$bind" "$execute" S 'Q SELECT 2\0')" \
    '1 2 D1 C E ZI T D2 C ZI'
answers=$(talk 6432 "$(parse 'SELECT nothing')" "$(parse "$refused")" S 'Q SELEC\0')
matches "$answers" 'C42703.*C42601.*"SELEC"'
[[ $answers != *MACRO* ]]
matches "$(talk 6432 "Q SELECT 'é';\\012  $refused\\0")" '^E SERROR.*C0A000.*MACRO.*\(line 2, column [0-9]+\).0P[0-9]+'

# The server's own errors point into the user's text, also when a prepared statement runs much later.
wrong='CREATE MULTISET TABLE t, NO FALLBACK (k BYTEINT, v nonesuch) PRIMARY INDEX (k)'
before=${wrong%%nonesuch*}
matches "$(talk 6432 "Q $wrong\\0")" "C42704.*P$((${#before} + 1))\\\\0"
matches "$(talk 6432 "$(parse "$wrong" s)" "$(parse 'SELECT 1')" S 'B \0s\0\0\0\0\0\0\0' "$execute" S)" \
    "C42704.*P$((${#before} + 1))\\\\0"

# Lengths past the server's limits are refused from the header alone.
matches "$(talk 6432 'raw Q\177\377\377\377')" 'FATAL.*08P01.*invalid message length'
matches "$(talk 6432 'raw S\0\1\0\0')" 'FATAL.*08P01.*invalid message length'
matches "$(talk 6432 'raw Q\0\0\0\3')" 'FATAL.*08P01.*invalid message length'
matches "$(protocol=2.0 talk 6432)" 'FATAL.*unsupported frontend protocol'
fails 'nested|deep' aisle sql -Xv ON_ERROR_STOP=1 <<<"GROOM TABLE $(printf '(%.0s' {1..5000}) $(printf ')%.0s' {1..5000})"

# Every way of setting the dialect.  Teradata sorts nulls first.
first='SELECT coalesce(x, 0) FROM (SELECT x FROM (VALUES (1), (NULL)) v (x) ORDER BY x LIMIT 1) s'
teradata='SET aisle.dialect = teradata'
equal "$(sql "$first" -c "$teradata" -c "$first" -c 'RESET aisle.dialect' -c "$first" | xargs)" '1 0 1'
equal "$(sql BEGIN -c "$teradata" -c "$first" -c ROLLBACK -c "$first" | xargs)" '0 1'
equal "$(sql "$teradata; $first")" 0
equal "$(PGOPTIONS='-c aisle.dialect=teradata' sql "$first")" 0
sql 'CREATE ROLE veteran LOGIN; ALTER ROLE veteran SET aisle.dialect = teradata'
equal "$(sql "$first" -U veteran) $(sql "$first" -U veteran --direct)" '0 1'
matches "$(outline "Q SELECT set_config('aisle.dialect', 'teradata', false)\\0" "Q $first\\0")" 'T D0 C ZI$'
matches "$(outline "$(parse "$teradata")" "$bind" "$execute" "$(parse "$first")" "$bind" "$execute" S)" ' D0 '
fails 'invalid value' sql 'SET aisle.dialect = oracle'

# What only looks like vendor syntax, under other rules for strings.  In Shift JIS, 95 5C is one character.
equal "$(PGOPTIONS='-c standard_conforming_strings=off -c escape_string_warning=off' sql "SELECT 'a\\'; GROOM TABLE t; --'")" \
    "a'; GROOM TABLE t; --"
PGCLIENTENCODING=SJIS sql $'SELECT E\'\x95\x5c\'; CREATE TABLE \x95\x5c (k int) DISTRIBUTE ON (k)' >/dev/null
PGCLIENTENCODING=LATIN1 sql $'CREATE TABLE caf\xe9 (k int) DISTRIBUTE ON (k)'
equal "$(sql 'SELECT count(*) FROM 表, café')" 0
equal "$(aisle sql -XAt -c 'CREATE TABLE tagged (k int)' -c 'GROOM TABLE tagged' | xargs)" 'CREATE TABLE GROOM TABLE'

# COPY both ways, and a cancel.
sql 'CREATE TABLE numbers (n int) ORGANIZE ON (n)'
seq 300000 | sql 'COPY numbers FROM STDIN'
equal "$(sql 'COPY (TABLE numbers ORDER BY n) TO STDOUT' | cksum)" "$(seq 300000 | cksum)"
PGMAXPROTOCOLVERSION=latest aisle sql -Xc 'SELECT pg_sleep(600)' 2>"$scratch/cancelled" &
wait_until prints 1 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
kill -INT $!
wait $! || true
matches "$(<"$scratch/cancelled")" 'canceling statement due to user request'

cat >"$scratch/pipeline.sql" <<'SCRIPT'
\set n random(1, 300000)
\startpipeline
SEL TOP 1 n FROM numbers WHERE n = :n;
INS tagged SEL :n;
\endpipeline
SCRIPT
for mode in extended prepared; do
    matches "$(PGOPTIONS='-c aisle.dialect=teradata' "$pg_bin/pgbench" -n -M "$mode" -c 2 -t 20 --random-seed=1 \
        -f "$scratch/pipeline.sql" "$(aisle url)")" 'processed: 40/40'
done

password=$(<"$AISLE_DIR/password")
if command -v isql >/dev/null && grep -qs 'PostgreSQL Unicode' /etc/odbcinst.ini; then
    odbc=$(printf '%s\n' 'CREATE TABLE by_odbc (k BYTEINT) DISTRIBUTE ON (k) ORGANIZE ON (k)' 'INSERT INTO by_odbc VALUES (42)' \
        "$refused" 'SELECT k + 100 FROM by_odbc' |
        isql -3 -b -v -k "Driver=PostgreSQL Unicode;Server=127.0.0.1;Port=$port;Database=postgres;Uid=postgres;Pwd=$password" 2>&1)
    matches "$odbc" 'MACRO'
    matches "$odbc" 142
else
    echo 'the ODBC driver is not installed, so it is not tried'
fi
if command -v java >/dev/null && [[ -f /usr/share/java/postgresql.jar ]]; then
    equal "$(java -XX:TieredStopAtLevel=1 -cp /usr/share/java/postgresql.jar tests/gateway/Driver.java \
        "jdbc:postgresql://127.0.0.1:$port/postgres?user=postgres&password=$password")" 'null 1 2 3 4 5 6 7 0A000 57014'
else
    echo 'Java or the JDBC driver is not installed, so that is not tried'
fi
