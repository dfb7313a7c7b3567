#!/usr/bin/env bash
# Holds src/ to the table of folders in docs/architecture.md: the table names every folder and no other, and a folder
# includes only from those above it.
set -euo pipefail
cd "$(dirname "$0")/../src"

# In the table's order.  A row names its folder first, and then its subfolders.
listed=$(awk '/^\| `[a-z]+\/` \|/ {
    for (top = ""; match($0, /`[a-z]+\/`/); $0 = substr($0, RSTART + RLENGTH)) {
        name = substr($0, RSTART + 1, RLENGTH - 2)
        print top name
        if (!top) top = name
    }
}' ../docs/architecture.md)

diff -U0 --label docs/architecture.md --label src <(sort <<<"$listed") <(find . -mindepth 2 -type f -printf '%h/\n' | cut -c 3- | sort -u)

grep -rn '^#include "[a-z]*/' . | awk -F '[/"]' -v listed="$listed" '
    BEGIN { for (count = split(listed, names, "\n"); count > 0; count--) place[names[count]] = count }
    {
        split($0, quoted, "\"")
        used = quoted[2]
        sub(/\/.*/, "/", used)
    }
    place[used] > place[$2 "/"] { print "src" substr($0, 2) " is from a folder further down the table"; failed = 1 }
    END { exit failed }'
