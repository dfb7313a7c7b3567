# shellcheck shell=bash

# run_annotated [psql's arguments] <SCRIPT
#
# Runs a script through the gateway.  Its lines that start with "-->" are, in order, shell patterns for the lines that
# it must print: rows, notices and errors.
run_annotated() {
    local script want got line
    script=$(cat)
    mapfile -t want < <(sed -n 's/^--> \{0,1\}//p' <<<"$script")
    mapfile -t got < <(aisle sql -XAtq -v VERBOSITY=terse "$@" <<<"$script" 2>&1)
    for ((line = 0; line < ${#want[@]} || line < ${#got[@]}; line++)); do
        # shellcheck disable=SC2053 # the right side is a pattern
        if [[ ${got[line]-(nothing)} != ${want[line]-(no more)} ]]; then
            diff -U 3 --label wanted --label got <(printf '%s\n' "${want[@]}") <(printf '%s\n' "${got[@]}") >&2 || true
            echo "line $((line + 1)) of the output is the first that differs: ${got[line]-(nothing)}" >&2
            return 1
        fi
    done
}
