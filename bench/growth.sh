#!/usr/bin/env bash
# Does each thing at one size and at ten times that, and compares processor time and peak memory.  Run make first.
#   bench/growth.sh [DIMENSION[=SIZE]]...
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=bench/interfaces/star.sh
. "$root/bench/interfaces/star.sh"

declare -A sizes=([rows]=200000 [columns]=150 [tables]=50 [partitions]=50 [commits]=200 [deleted]=50000 [join_indexes]=10
    [pending]=200 [in_list]=3000 [branches]=50 [statements]=1000 [subtransactions]=500 [nodes]=2)
declare -A before
make_scratch

# report NAME MILLISECONDS MEGABYTES.  Times under 30 ms are too rough to judge.
report() {
    if [[ -z ${before[$1]:-} ]]; then
        before[$1]="$2 $3"
        return
    fi
    awk -v name="$1" '{ printf "%-34s %9.1f %9.1f %6.1fx %6d %6d %5.1fx%s\n", name, $1, $3, $3 / ($1 + 0.1), $2, $4, $4 / $2,
        (($3 > 30 && $3 > 15 * $1 + 10) || $4 > 10 * $2 ? "  GROWS FASTER" : "") }' <<<"${before[$1]} $2 $3"
}

# measure NAME: the script on standard input, in a new connection, by that backend's own counts
measure() {
    local counts="SET log_statement_stats = on; SET client_min_messages = log; RESET ALL;" figures
    figures=$({ echo "$counts"; cat; echo "; $counts"; } | sql --direct -o /dev/null 2>&1 | awk '
        /ERROR|FATAL/ { print substr($0, 1, 300) > "/dev/stderr" }
        /s system total/ { now = (substr($2, 2) + $5) * 1000; if (!start) start = now }
        /max resident/ { peak = $2 / 1024 }
        END { print now - start, peak }')
    report "$1" "${figures% *}" "${figures#* }"
}

# measure_command ARGUMENT...: the time is the program's and all the servers', and the memory the program's
measure_command() {
    local start figures
    start=$(processor_time)
    command time -f '%U %S %M' -o "$scratch/usage" "$aisle" "$@" >/dev/null 2>"$scratch/errors" || die "$(<"$scratch/errors")"
    figures=$(awk -v servers=$(($(processor_time) - start)) '{ print ($1 + $2) * 1000 + (servers > 0) * servers, $3 / 1024 }' "$scratch/usage")
    report "aisle $1" "${figures% *}" "${figures#* }"
}

measure_upkeep() {
    measure 'the views' <<<'TABLE aisle.tables; TABLE aisle.skew; TABLE aisle.join_indexes; SELECT count(*) FROM aisle.zone_maps'
    measure_command check
    measure_command advise
    measure_command report -o "$scratch/report.html"
    measure 'VACUUM' <<<"SELECT 'VACUUM ' || string_agg(table_name::text, ', ') FROM aisle.tables \\gexec"
}

# each COUNT TEXT [SEPARATOR]: the text for each number from 1, with the number in place of #
each() {
    awk -v count="$1" -v text="$2" -v separator="${3:-;}" \
        'BEGIN { last = split(text, parts, "#")
                 for (n = 1; n <= count; n++) { for (i = 1; i < last; i++) printf "%s%d", parts[i], n; print parts[last] (n < count ? separator : "") } }'
}

# create TABLE COLUMNS: on the nodes, if there are any
create() {
    sql -c "CREATE TABLE $1 (id int, $2) WITH (distribute_on = id)"
}

create_filled() {
    create t 'k int, v int'
    sql -c "INSERT INTO t SELECT i, i % 100, i % 7 FROM generate_series(1, $1) i"
}

grow_rows() {
    local line
    rows=$1
    make_star "${NODES:-}"
    write_hundredth
    make_join_index
    while IFS= read -r line; do
        measure "${line%%:*}" < <(executions 1 <<<"$line" | as_script --)
    done < <(statements reads; statements writes)
    measure_command unload sale -o "$scratch/sales.csv"
    measure_command load sale "$scratch/sales.csv"
    measure_upkeep
    measure_command backup "$scratch/backup"
    measure GROOM <<<"ALTER TABLE sale SET (organize_on = item); CALL aisle.groom('sale')"
    "$aisle" stop 2>/dev/null
    measure_command start
    "$aisle" stop 2>/dev/null
    measure_command restore --replace "$scratch/backup"
    rm -r "$scratch/backup"
}

grow_columns() {
    create t "$(each "$1" 'c# int' ,)"
    measure INSERT <<<"INSERT INTO t SELECT i, $(each "$1" 'i % (# + 1)' ,) FROM generate_series(1, 3000) i"
    measure 'SELECT *' <<<'SELECT * FROM t WHERE id < 10'
    measure 'sums' <<<"SELECT $(each "$1" 'sum(c#)' ,) FROM t GROUP BY c1"
    measure 'conditions' <<<"SELECT count(*) FROM t WHERE $(each "$1" 'c# <> 1' ' AND')"
    measure 'DISTINCT' <<<'SELECT DISTINCT * FROM t'
    measure 'a sort' <<<'SELECT * FROM t ORDER BY c2, id LIMIT 10'
    measure 'a join' <<<'SELECT t.* FROM t JOIN t u ON t.id = u.c3'
    measure 'a subquery' <<<'WITH w AS (SELECT *, row_number() OVER (ORDER BY id) AS n FROM t) SELECT * FROM w WHERE n < 9'
    measure UPDATE <<<"UPDATE t SET $(each "$1" 'c# = c# + 1' ,)"
    measure 'INSERT ... SELECT' <<<'INSERT INTO t TABLE t'
    measure GROOM <<<"CALL aisle.groom('t')"
    measure_command unload t -o "$scratch/t.csv"
    measure_command load t "$scratch/t.csv"
    measure_upkeep
}

grow_tables() {
    measure 'CREATE TABLE' < <(echo 'BEGIN;'; each "$1" 'CREATE TABLE t# (id int, k int) WITH (distribute_on = id)'; echo '; COMMIT')
    measure INSERT < <(echo 'BEGIN;'; each "$1" 'INSERT INTO t# SELECT i, i % 9 FROM generate_series(1, 20) i'; echo '; COMMIT')
    measure 'a query on each' < <(each "$1" 'SELECT k, count(*) FROM t# WHERE id > 5 GROUP BY k')
    measure 'a join of a tenth' <<<"SELECT count(*) FROM $(each $(($1 / 10)) 't#' ,) WHERE $(each $(($1 / 10)) 't#.id = t1.k' ' AND')"
    measure_upkeep
    measure 'DROP TABLE' <<<"DROP TABLE $(each "$1" 't#' ,)"
}

grow_partitions() {
    sql -c 'CREATE TABLE t (id int, k int, v int) PARTITION BY LIST (k) WITH (distribute_on = id)'
    measure 'CREATE TABLE' < <(each "$1" 'CREATE TABLE t# PARTITION OF t FOR VALUES IN (#)')
    measure INSERT <<<"INSERT INTO t SELECT i, 1 + i % $1, 0 FROM generate_series(1, $1 * 1100) i"
    measure 'groups' <<<'SELECT k, sum(v) FROM t GROUP BY k'
    measure 'a join' <<<'SELECT count(*) FROM t JOIN t u USING (id, k)'
    measure UPDATE <<<'UPDATE t SET v = 1 WHERE id % 7 = 0'
    measure MERGE <<<'MERGE INTO t USING (SELECT id FROM t WHERE v = 1) u ON t.id = u.id WHEN MATCHED THEN DELETE'
    measure 'a join index' <<<'CREATE MATERIALIZED VIEW j WITH (join_index) AS SELECT k, count(*) FROM t GROUP BY k;
        DELETE FROM t WHERE id % 100 = 0; SELECT count(*) FROM t'
    measure GROOM <<<"CALL aisle.groom('t')"
    measure_upkeep
}

grow_commits() {
    create t 'k int, v int'
    measure 'INSERT of 1,100 rows' < <(each "$1" 'INSERT INTO t SELECT i * #, #, i FROM generate_series(1, 1100) i')
    measure 'a scan' <<<'SELECT v % 9, sum(id) FROM t GROUP BY 1'
    measure 'DELETE of a row each' <<<'DELETE FROM t WHERE v = 5'
    measure_upkeep
    measure GROOM <<<"CALL aisle.groom('t')"
}

grow_deleted() {
    create_filled $(($1 * 4))
    measure DELETE <<<'DELETE FROM t WHERE k < 20'
    measure 'small DELETEs' < <(each $(($1 / 250)) 'DELETE FROM t WHERE id = # * 997')
    measure 'a scan' <<<'SELECT v, sum(id) FROM t GROUP BY 1'
    measure 'UPDATE, rolled back' <<<'BEGIN; UPDATE t SET v = 0 WHERE k > 90; ROLLBACK'
    measure 'row locks' <<<'SELECT FROM t WHERE k > 90 FOR UPDATE'
    measure_upkeep
    measure GROOM <<<"CALL aisle.groom('t')"
}

grow_join_indexes() {
    create_filled 20000
    measure CREATE < <(each "$1" 'CREATE MATERIALIZED VIEW j# WITH (join_index) AS SELECT k % # AS part, sum(v), count(*) FROM t GROUP BY 1')
    measure '20 queries' < <(each 20 'SELECT k % 3, sum(v) FROM t GROUP BY 1')
    measure '20 INSERTs' < <(each 20 'INSERT INTO t VALUES (#, #, #)')
    measure '20 queries, with changes' < <(echo 'BEGIN; DELETE FROM t WHERE id < 9;'; each 20 'SELECT sum(v) FROM t')
    measure_upkeep
}

grow_pending() {
    create_filled 500000
    sql -c 'CREATE MATERIALIZED VIEW j WITH (join_index) AS SELECT k, sum(v), count(*) FROM t GROUP BY k'
    measure 'changes, and 20 queries' < <(echo 'BEGIN;'; each "$1" 'INSERT INTO t VALUES (#, #, #); DELETE FROM t WHERE id = # * 199'
        echo ';'; each 20 'SELECT k, sum(v) FROM t GROUP BY k'; echo '; COMMIT')
    measure_upkeep
}

grow_in_list() {
    create t 'k int, s text'
    sql -c "INSERT INTO t SELECT i, i * 7 % 100000, 's' || i FROM generate_series(1, 100000) i"
    measure 'integers' <<<"SELECT count(*) FROM t WHERE id IN ($(each "$1" '#3' ,))"
    measure 'NOT IN' <<<"SELECT count(*) FROM t WHERE k NOT IN ($(each "$1" '#3' ,))"
    measure 'strings' <<<"SELECT count(*) FROM t WHERE s IN ($(each "$1" "'s#3'" ,))"
    measure 'parameters' <<<"PREPARE p AS SELECT count(*) FROM t WHERE id IN ($(each "$1" '$#' ,));
        SET plan_cache_mode = force_generic_plan; EXECUTE p ($(each "$1" '#3' ,))"
    measure 'VALUES' <<<"SELECT count(*) FROM t WHERE id IN (VALUES $(each "$1" '(#3)' ,))"
    measure 'ORs, a tenth' <<<"SELECT count(*) FROM t WHERE $(each $(($1 / 10)) 'id = #3' ' OR')"
    measure 'pairs, a tenth' <<<"SELECT count(*) FROM t WHERE (id, k) IN ($(each $(($1 / 10)) '(#, #7)' ,))"
    measure 'CASE, a tenth' <<<"SELECT sum(CASE k $(each $(($1 / 10)) 'WHEN # THEN #1' ' ') END) FROM t WHERE id < 3000"
    measure DELETE <<<"DELETE FROM t WHERE id IN ($(each "$1" '#3' ,))"
    measure 'INSERT ... VALUES' <<<"INSERT INTO t VALUES $(each "$1" "(#, #, 's')" ,)"
}

grow_branches() {
    create_filled 2000
    measure 'UNION ALL' <<<"$(each "$1" 'SELECT #, sum(v) FROM t WHERE k = #' ' UNION ALL')"
    measure 'UNION' <<<"$(each "$1" 'SELECT id, v FROM t WHERE k = #' ' UNION')"
    measure 'groups over UNION ALL' <<<"SELECT v, count(*) FROM ($(each "$1" 'SELECT id, v FROM t WHERE k = #' ' UNION ALL')) u GROUP BY v"
    measure 'scalar subqueries' <<<"SELECT $(each "$1" '(SELECT sum(v) FROM t WHERE k = #)' ,)"
    measure 'FILTERs' <<<"SELECT $(each "$1" 'sum(v) FILTER (WHERE k = #)' ,) FROM t"
}

grow_statements() {
    create t 'k int, v int'
    each "$1" 'INSERT INTO t VALUES (#, #, #)' >"$scratch/script.sql"
    measure_command run "$scratch/script.sql"
    each $(($1 * 10)) 'SEL TOP 3 k FROM t WHERE v = # ORDER BY 1' >"$scratch/script.sql"
    measure_command translate --dialect teradata "$scratch/script.sql"
    measure 'INSERTs in a transaction' < <(echo 'BEGIN;'; each "$1" 'INSERT INTO t VALUES (#, #, #)'; echo '; COMMIT')
    create keyed 'v int, PRIMARY KEY (id)'
    measure 'upserts in a transaction' < <(echo 'BEGIN;'
        each "$1" 'INSERT INTO keyed VALUES (# / 2, 1) ON CONFLICT (id) DO UPDATE SET v = keyed.v + 1'; echo '; COMMIT')
    create small 'v int'
    measure 'queries of many shapes' < <(each "$1" 'SELECT sum(v) AS c# FROM small t# WHERE v = #')
}

grow_subtransactions() {
    create t 'v int, PRIMARY KEY (id)'
    measure 'released' < <(echo 'BEGIN;'; each "$1" 'SAVEPOINT s; INSERT INTO t VALUES (#, 1); RELEASE s'; echo '; SELECT sum(v) FROM t; COMMIT')
    measure 'nested' < <(echo 'BEGIN;'; each "$1" 'SAVEPOINT s; UPDATE t SET v = 2 WHERE id = #'; echo '; SELECT sum(v) FROM t; COMMIT')
    measure 'rolled back' < <(echo 'BEGIN; SAVEPOINT s;'; each "$1" 'DELETE FROM t WHERE id = #; ROLLBACK TO s'; echo '; SELECT sum(v) FROM t; COMMIT')
    measure 'a scan afterwards' <<<'SELECT sum(v) FROM t'
}

grow_nodes() {
    create_filled 200000
    measure 'groups' < <(each 5 'SELECT k, sum(v) FROM t GROUP BY k')
    measure 'a repartitioned join' < <(each 5 'SELECT count(*) FROM t JOIN t u ON t.id + 1 = u.id + 2')
    measure 'a commit on all' < <(each 5 'UPDATE t SET v = 1 WHERE k = #')
    measure 'lookups' < <(each 20 'SELECT * FROM t WHERE id = #')
    measure_upkeep
}

(($# > 0)) || mapfile -t dimensions < <(printf '%s\n' "${!sizes[@]}" | sort)
for dimension in "$@" "${dimensions[@]}"; do
    size=${sizes[${dimension%=*}]:-}
    [[ -n $size ]] || die "the dimensions are: ${!sizes[*]}"
    [[ $dimension != *=* ]] || size=${dimension#*=}
    dimension=${dimension%=*} before=()
    printf '%-34s %19s %21s\n' "== $dimension: $size and $((size * 10))" ms MB
    for size in "$size" $((size * 10)); do
        nodes=${NODES:-}
        [[ $dimension != nodes ]] || nodes=$size
        "$aisle" start ${nodes:+--nodes "$nodes"} --set aisle.auto_groom=off --set autovacuum=off --set fsync=off \
            --set shared_buffers=32MB --set max_locks_per_transaction=256 2>/dev/null
        "grow_$dimension" "$size"
        drop_warehouse
    done
done
