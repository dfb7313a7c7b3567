#!/usr/bin/env bash
# With LONG=1, as root: a restore replaces a warehouse whose nodes are on disks of their own.
if [[ ${1:-} != inside ]]; then
    [[ -z ${LONG:-} ]] || ! unshare --mount true || exec unshare --mount bash "$0" inside
    echo 'This test runs only with LONG=1, and takes a mount namespace.'
    exit 0
fi
# shellcheck source=tests/lib/shell.sh
source tests/lib/shell.sh
# shellcheck source=tests/lib/grid.sh
source tests/lib/grid.sh

start_grid 1
disks=("$(server_dir node2)" "$(server_dir node3)")
for disk in "${disks[@]}"; do
    mkdir "$disk"
    mount -t tmpfs none "$disk"
    mkdir -m 700 "$disk/lost+found"
done
trap 'aisle stop --force; umount --lazy "${disks[@]}"; clean_up' EXIT
aisle start --nodes 2
create_accounts postgres
aisle backup "$scratch/backup"
aisle start --nodes 3
sql "$(add 5 11)"
aisle stop

aisle restore --replace "$scratch/backup"
equal "$(sql 'SELECT sum(balance) FROM account' -c 'SELECT count(*) FROM aisle.nodes' | xargs)" '2000 2'
equal "$(stat -c %m "${disks[0]}/data")" "${disks[0]}"
equal "$(ls "${disks[1]}")" lost+found
[[ $(aisle status) != *node3* ]]
aisle check

# A data directory that is or holds a mount point cannot be replaced, and keeps its files.
sql "$(add 5 11)"
aisle stop
for data in "$(server_dir controller)"/data{,/pg_wal} "${disks[0]}"/data{,/pg_wal}; do
    mount --bind "$data" "$data"
    fails "$data\", which is a mount point" aisle restore --replace "$scratch/backup"
    umount "$data"
done
aisle start
equal "$(sql 'SELECT sum(balance) FROM account')" 2005
