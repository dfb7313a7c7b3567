# shellcheck shell=bash

# run_annotated [PSQL-ARGUMENT...] <SCRIPT
#
# Runs a script through the gateway.  Its lines that start with "-->" are, in order, shell patterns for the lines that it
# must print: rows, notices and errors.  "--> ..." stands for any lines but errors.
run_annotated() {
    local script want got line next=0
    script=$(cat)
    mapfile -t want < <(sed -n 's/^--> \{0,1\}//p' <<<"$script" | awk '$0 != "..." || last != $0; { last = $0 }')
    mapfile -t got < <(aisle sql -XAtq -v VERBOSITY=terse "$@" <<<"$script" 2>&1)
    # shellcheck disable=SC2053 # the right sides are patterns
    for line in "${got[@]}"; do
        if [[ ${want[next]-} != ... ]]; then
            [[ $line == ${want[next]-(no more)} ]] || annotated_mismatch "$line"
            next=$((next + 1))
        elif [[ $line == ${want[next + 1]-(no more)} ]]; then
            next=$((next + 2))
        elif [[ $line == ERROR:* ]]; then
            annotated_mismatch "$line"
        fi
    done
    [[ ${want[*]:next} =~ ^(\.\.\.)?$ ]] || annotated_mismatch '(no more)'
}

annotated_mismatch() {
    printf '%s\n' "${got[@]}" >&2
    fail "for annotation $((next + 1)), \"${want[next]-(no more)}\", the script printed \"$1\""
}
