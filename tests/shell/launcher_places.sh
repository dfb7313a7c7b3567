# shellcheck shell=bash
# Odd directories, several warehouses at once, other users, and a rebuilt or installed extension.
source tests/lib/shell.sh

# A copy of the build in a directory that, under root, the server's account cannot enter.
mkdir -m 700 "$scratch/home"
cp -r "$build/bin" "$build/extension" "$scratch/home"
PATH=$scratch/home/bin:$PATH

long=$(printf 'x%.0s' {1..200})
places=(
    "$scratch/plain"
    "$scratch/home/.local/share/aisle"
    "$scratch/it's \"odd\", \$HOME %20 & é\\"
    "$scratch/"$'line\nbreak:colon'
    "$scratch/$long/$long/$long/$long/$long/$long"
)
for at in "${!places[@]}"; do
    (umask 077 && aisle start -D "${places[at]}" --set shared_buffers=16MB)
    sql "CREATE TABLE place AS SELECT $at AS at" -D "${places[at]}"
done
for at in "${!places[@]}"; do
    url=$(aisle url -D "${places[at]}")
    equal "$(sql 'TABLE place' --url "$url")" "$at"
    aisle stop -D "${places[at]}"
    aisle start -D "${places[at]}" --set work_mem=7MB
    equal "$(sql "SELECT at, current_setting('work_mem') FROM place" --url "$url")" "$at|7MB"

    socket=${url#*host=}
    socket=${socket%%&*}
    matches "$(stat -c %a "$socket") $(stat -c %a "${places[at]}")" '^700 7[01]0$'
    aisle stop -D "${places[at]}"
    [[ $socket == "${places[at]}"/* || ! -e ${socket%/*} ]]
done

# One warehouse by three names.
export AISLE_DIR=$scratch/plain
ln -s plain "$scratch/link"
aisle start
equal "$(aisle url -D "$scratch/link")" "$(aisle url)"
equal "$(cd "$scratch" && aisle url -D ./plain/)" "$(aisle url)"

# A rebuild leaves the running server alone, and the next start takes it up.
rebuilt_is_loaded() {
    sql "SELECT DISTINCT encode(pg_read_binary_file(substring(line FROM '/.*'), -7, 7), 'escape') = 'rebuilt'
         FROM string_to_table(pg_read_file('/proc/self/maps'), E'\n') line WHERE line LIKE '%/aisle.so'"
}
printf rebuilt >>"$scratch/home/extension/aisle.so"
touch -d tomorrow "$scratch/home/extension/aisle.so"
matches "$(aisle start 2>&1)" 'older build'
equal "$(rebuilt_is_loaded)" f
aisle stop
equal "$(rebuilt_is_loaded)" t

# make install, staged.
make -s install BUILD="${BUILD:-build}" PG_CONFIG="$pg_config" DESTDIR="$scratch/stage" --assume-old=all
cmp "$build/bin/aisle" "$scratch/stage$pg_bin/aisle"
cmp "$build/extension/aisle.so" "$scratch/stage$("$pg_config" --pkglibdir)/aisle.so"
cmp aisle.control "$scratch/stage$("$pg_config" --sharedir)/extension/aisle.control"
make -s uninstall PG_CONFIG="$pg_config" DESTDIR="$scratch/stage"
equal "$(find "$scratch/stage" -type f)" ''

# Only root can play a second user.
((EUID == 0)) || exit 0
matches "$(stat -c %U "/proc/$(server_pids | tail -n 1)")" '^(postgres|nobody)$'
mkdir -m 755 "$scratch/guest"
cp -r "$build/bin" "$build/extension" "$scratch/guest"
chown -R daemon "$scratch/guest"
guest=(setpriv --reuid=daemon --regid=daemon --clear-groups env -C / HOME="$scratch/guest" "$scratch/guest/bin/aisle")

fails 'Permission denied' "${guest[@]}" sql -Xc 'SELECT 1' --url "$(aisle url)"
fails 'Permission denied' "${guest[@]}" stop

trap '"${guest[@]}" stop -D "$scratch/guest/own" || true; clean_up' EXIT
equal "$("${guest[@]}" sql -D "$scratch/guest/own" -XAtc "SELECT extname FROM pg_extension WHERE extname = 'aisle'")" aisle
fails 'belongs to another user' aisle stop -D "$scratch/guest/own"
