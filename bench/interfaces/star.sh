# shellcheck shell=bash disable=SC2154 # bench/lib.sh sets root and scratch, and the caller rows
# The tables and statements of this folder, for $rows sales.

run=0

tables_sql() {
    sed "s/:rows/$rows/g" "$root/bench/interfaces/tables.sql"
}

# make_star [PLACED]: in the warehouse
make_star() {
    {
        tables_sql | sed '/^-- rows/,$d'
        [[ -z ${1:-} ]] || echo 'ALTER TABLE sale SET (distribute_on = id); ALTER TABLE customer SET (distribute_on = id);
                                 ALTER TABLE shop SET (distribute_on = replicated); ALTER TABLE item SET (distribute_on = replicated);'
        tables_sql | sed '1,/^-- rows/d'
    } | sql
}

make_join_index() {
    sql -c 'CREATE MATERIALIZED VIEW by_region WITH (join_index) AS
            SELECT region, status, sum(quantity), count(*) FROM sale JOIN shop ON shop.id = shop GROUP BY region, status'
}

# statements reads|writes
statements() {
    sed "/^# writes/,\$$([[ $1 == reads ]] || echo '!')d" "$root/bench/interfaces/statements.txt" | grep -v '^#' |
        grep -E "^[^:]*(${ONLY:-})" | sed "s|:scratch|$scratch|" || true
}

# executions COUNT: for each statement on standard input, that many batches as Prepared.java reads them, or five long ones
executions() {
    local line name text marked parameters size list i left
    while IFS= read -r line; do
        name=${line%%: *} text=${line#*: } size=1
        [[ ! $name =~ x([0-9]+)$ ]] || size=${BASH_REMATCH[1]}
        if [[ $text =~ \[(.*)\] ]]; then
            list=$(for i in {0..19}; do printf ', %s' "${BASH_REMATCH[1]//+ i/+ $i}"; done)
            text=${text%%\[*}${list#, }${text#*\]}
        fi
        for ((left = (size > 1 && $1 > 5 ? 5 : $1) * size - 1; left >= 0; left--, run++)); do
            marked=$text parameters=
            while [[ $marked =~ \{([^}]*)\} ]]; do
                parameters+=$'\t'$((BASH_REMATCH[1]))
                marked=${marked/"${BASH_REMATCH[0]}"/?}
            done
            echo "$name"$'\t'"$marked$parameters"
            ((left % size > 0)) || echo
        done
    done
}

# as_script ECHO: turns batches into SQL with literals.  After each, the client's command ECHO prints "end NAME".
as_script() {
    awk -F '\t' -v echo="$1" '
        $0 != "" { name = $1; for (i = 3; i <= NF; i++) sub(/\?/, $i, $2); text = text $2 ";\n"; count++; next }
        { printf((count > 1 ? "BEGIN;\n%sCOMMIT;\n" : "%s"), text); print echo " end " name; text = ""; count = 0 }'
}

drop_warehouse() {
    "$aisle" stop --force 2>/dev/null
    rm -r "$AISLE_DIR"
}

write_hundredth() {
    sql --direct -c "COPY (SELECT * FROM sale WHERE id < $rows / 100) TO STDOUT csv" >"$scratch/hundredth.csv"
}
