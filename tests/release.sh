#!/usr/bin/env bash
# Builds a commit, has it write a grid that uses every feature, and opens that with the current build.  The commit's own
# tests/lib/every_feature.sh says what to write, and what to ask.
#
#   tests/release.sh COMMIT

cd "$(dirname "$0")/.." || exit
source tests/lib/shell.sh
old=$scratch/source
mkdir "$old"
git archive "${1:?name a commit}" | tar -x -C "$old"
make -C "$old" -j "$(nproc)" PG_CONFIG="$pg_config" BUILD=build >/dev/null
# shellcheck source=tests/lib/every_feature.sh
source "$old/tests/lib/every_feature.sh"

current_path=$PATH
PATH=$old/build/bin:$PATH
aisle start --nodes 3 --set shared_buffers=32MB --set aisle.auto_groom=off
write_every_feature
want=$(read_every_feature)
aisle stop
rm -r "$old"

PATH=$current_path
aisle start
equal "$(read_every_feature)" "$want"
aisle check
change_every_feature
aisle check
echo "ok      a warehouse of $1"
