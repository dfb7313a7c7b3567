/*
 * roster.c
 *    A file for each node database, named by the controller's database and the node's id.
 *
 * A file holds the node's name, its conninfo and where it had then moved to, each ended by a zero byte.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "storage/fd.h"

#include "grid/commit/sessions.h"
#include "grid/roster.h"

#define ROSTER "aisle_nodes"

static char *entry_path(Oid database, NodeId id)
{
    return psprintf(ROSTER "/%u_%d", database, id);
}

bool roster_find(Oid database, NodeId id, NodeAddress *address)
{
    char *path = entry_path(database, id);
    FILE *file = AllocateFile(path, PG_BINARY_R);
    struct stat status;

    if (!file && errno == ENOENT)
        return false;
    if (!file || fstat(fileno(file), &status) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));

    char *text = palloc0(status.st_size + 3);

    if (fread(text, 1, status.st_size, file) != (size_t)status.st_size)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
    FreeFile(file);
    *address = (NodeAddress){database, id, text, text + strlen(text) + 1};
    return true;
}

bool roster_has(const NodeAddress *address)
{
    NodeAddress listed;

    return roster_find(address->database, address->id, &listed) &&
           strcmp(listed.conninfo, address->conninfo) == 0 &&
           strcmp(listed.conninfo + strlen(listed.conninfo) + 1, address->moved_to) == 0;
}

void roster_write(const NodeAddress *address)
{
    char *draft = psprintf(ROSTER "/draft_%d", MyProcPid);

    if (MakePGDirectory(ROSTER) == 0)
        fsync_fname(".", true);

    FILE *file = AllocateFile(draft, PG_BINARY_W);

    if (!file || fwrite(address->name, strlen(address->name) + 1, 1, file) != 1 ||
        fwrite(address->conninfo, strlen(address->conninfo) + 1, 1, file) != 1 ||
        fwrite(address->moved_to, strlen(address->moved_to) + 1, 1, file) != 1 || FreeFile(file) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", draft));
    durable_rename(draft, entry_path(address->database, address->id), ERROR);
    worker_wake();
}

void roster_remove(const NodeAddress *address)
{
    durable_unlink(entry_path(address->database, address->id), LOG);
    worker_wake();
}

List *roster_list(void)
{
    DIR *directory = AllocateDir(ROSTER);
    List *addresses = NIL;

    if (!directory && errno == ENOENT)
        return NIL;
    for (struct dirent *entry; (entry = ReadDir(directory, ROSTER));) {
        NodeAddress *address = palloc(sizeof *address);
        char *rest;
        Oid database = strtoul(entry->d_name, &rest, 10);

        if (*rest == '_' && roster_find(database, strtoul(rest + 1, NULL, 10), address))
            addresses = lappend(addresses, address);
    }
    FreeDir(directory);
    return addresses;
}
