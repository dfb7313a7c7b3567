# shellcheck shell=bash disable=SC2154 # the variables of shell.sh
# For tests that damage a table's file.

stop_without_checksums() {
    aisle stop
    "$pg_bin/pg_checksums" --disable --no-sync "$AISLE_DIR/data" >/dev/null
}

# flip_bits FILE OFFSET MASK
flip_bits() {
    printf '%b' "\\0$(printf %o $(($(od -An -tu1 -j "$2" -N1 "$1") ^ $3)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
