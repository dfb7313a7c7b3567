/*
 * warehouse.c
 *    Finds, makes and locks a warehouse's directory, and keeps other users out of it.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/warehouse.h"

#define LOCK_FILE "aisle.lock"

static bool run_by_root(void)
{
    return getuid() == 0;
}

static const char *environment(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static void choose_path(Warehouse *warehouse)
{
    const char *base, *rest = "";

    if (target.dir)
        base = target.dir;
    else if ((base = environment("AISLE_DIR")))
        rest = "";
    else if ((base = environment("XDG_DATA_HOME")))
        rest = "/aisle";
    else if ((base = environment("HOME")))
        rest = "/.local/share/aisle";
    else
        usage_error("HOME is not set: name the warehouse's directory with -D");
    if (snprintf(warehouse->path, PATH_MAX, "%s%s", base, rest) >= PATH_MAX)
        fatal("the warehouse's path is longer than %d bytes", PATH_MAX - 1);
}

static bool open_own_directory(Warehouse *warehouse)
{
    char resolved[PATH_MAX];
    struct stat status;

    warehouse->dir = open(warehouse->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (warehouse->dir < 0 && errno == ENOENT)
        return false;
    if (warehouse->dir < 0 || fstat(warehouse->dir, &status) != 0 || !realpath(warehouse->path, resolved))
        fatal("could not open \"%s\": %m", warehouse->path);
    if (status.st_uid != getuid())
        fatal(
            "\"%s\" belongs to another user; run aisle as that user, or name a directory of your own with -D",
            warehouse->path);
    memcpy(warehouse->path, resolved, sizeof resolved);
    return true;
}

/* PostgreSQL refuses to run as root. */
static void choose_account(Warehouse *warehouse)
{
    struct stat data;

    warehouse->server_uid = getuid();
    warehouse->server_gid = getgid();
    if (!run_by_root())
        return;
    if (fstatat(warehouse->dir, "data", &data, 0) == 0 && data.st_uid != 0) {
        warehouse->server_uid = data.st_uid;
        warehouse->server_gid = data.st_gid;
        return;
    }

    const char *named = environment("AISLE_SERVER_USER");
    const struct passwd *account = getpwnam(named ? named : "postgres");

    if (!account && !named)
        account = getpwnam("nobody");
    if (!account || account->pw_uid == 0)
        fatal("the server cannot run as root: set AISLE_SERVER_USER to the name of an unprivileged user");
    warehouse->server_uid = account->pw_uid;
    warehouse->server_gid = account->pw_gid;
}

static void open_lock_file(Warehouse *warehouse)
{
    warehouse->lock = openat(warehouse->dir, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (warehouse->lock < 0)
        fatal("could not open \"%s/" LOCK_FILE "\": %m", warehouse->path);
}

static bool open_at_path(Warehouse *warehouse)
{
    if (!open_own_directory(warehouse))
        return false;
    if (!file_exists(warehouse->dir, LOCK_FILE)) {
        close(warehouse->dir);
        return false;
    }
    choose_account(warehouse);
    open_lock_file(warehouse);
    return true;
}

static bool is_empty(int dir)
{
    DIR *listing = list_directory(dir, ".");
    const char *entry;

    while ((entry = next_entry(listing)) && strcmp(entry, "lost+found") == 0)
        continue;

    bool empty = entry == NULL;

    closedir(listing);
    return empty;
}

static void close_to_others(const Warehouse *warehouse, int dir)
{
    if ((run_by_root() && fchown(dir, 0, warehouse->server_gid) != 0) ||
        fchmod(dir, run_by_root() ? 0710 : 0700) != 0)
        fatal("could not close \"%s\" to other users: %m", warehouse->path);
}

static void create_at_path(Warehouse *warehouse)
{
    make_directories(AT_FDCWD, warehouse->path, 0755);
    if (!open_own_directory(warehouse))
        fatal("could not open \"%s\": %m", warehouse->path);
    /* In this order, because a concurrent start makes the lock file before anything else. */
    if (!is_empty(warehouse->dir) && !file_exists(warehouse->dir, LOCK_FILE))
        fatal("\"%s\" is neither empty nor a warehouse; name another directory with -D", warehouse->path);
    choose_account(warehouse);
    close_to_others(warehouse, warehouse->dir);
    open_lock_file(warehouse);
}

bool warehouse_open(Warehouse *warehouse)
{
    choose_path(warehouse);
    return open_at_path(warehouse);
}

void warehouse_create(Warehouse *warehouse)
{
    choose_path(warehouse);
    create_at_path(warehouse);
    if (file_exists(warehouse->dir, "../registered") && file_exists(warehouse->dir, "../../" LOCK_FILE))
        fatal("\"%s\" is a node of a grid; start the grid, and reach the node by \"aisle url --node\"",
              warehouse->path);
}

static void choose_node_path(const Warehouse *controller, int number, Twin twin, Warehouse *node)
{
    if (snprintf(node->path, PATH_MAX, "%s/nodes/node%d%s", controller->path, number, twin_suffix(twin)) >=
        PATH_MAX)
        fatal("a node's path is longer than %d bytes", PATH_MAX - 1);
}

bool warehouse_open_node(const Warehouse *controller, int number, Twin twin, Warehouse *node)
{
    choose_node_path(controller, number, twin, node);
    return open_at_path(node);
}

void warehouse_create_node(const Warehouse *controller, int number, Twin twin, Warehouse *node)
{
    choose_node_path(controller, number, twin, node);
    create_at_path(node);
    node->server_uid = controller->server_uid;
    node->server_gid = controller->server_gid;
    close_to_others(node, node->dir);
}

int warehouse_node_count(const Warehouse *controller)
{
    int count = 0;

    for (Warehouse node; warehouse_open_node(controller, count + 1, FIRST_TWIN, &node) ||
                         warehouse_open_node(controller, count + 1, SECOND_TWIN, &node);
         count++)
        warehouse_close(&node);
    return count;
}

void warehouse_lock(const Warehouse *warehouse)
{
    if (flock(warehouse->lock, LOCK_EX) != 0)
        fatal("could not lock \"%s\": %m", warehouse->path);
}

void warehouse_close(Warehouse *warehouse)
{
    close(warehouse->lock);
    close(warehouse->dir);
}

void become_server(const Warehouse *warehouse)
{
    if (run_by_root() && (setgroups(0, NULL) != 0 || setegid(warehouse->server_gid) != 0 ||
                          seteuid(warehouse->server_uid) != 0))
        fatal("could not switch to user %u: %m", warehouse->server_uid);
}

void become_self(void)
{
    if (run_by_root() && (seteuid(0) != 0 || setegid(getgid()) != 0))
        fatal("could not switch back to root: %m");
}

bool server_can_reach(const Warehouse *warehouse, const char *path)
{
    become_server(warehouse);

    bool reachable = faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;

    become_self();
    return reachable;
}

void make_server_directory(const Warehouse *warehouse, int dir, const char *name)
{
    remove_tree(dir, name);
    make_directories(dir, name, 0700);
    if (fchownat(dir, name, warehouse->server_uid, warehouse->server_gid, AT_SYMLINK_NOFOLLOW) != 0)
        fatal("could not give \"%s\" to user %u: %m", name, warehouse->server_uid);
}

char *annex_path(const Warehouse *warehouse)
{
    unsigned long long hash = XXH64(warehouse->path, strlen(warehouse->path), 0);

    return format_text("/tmp/aisle-%u-%016llx", getuid(), hash);
}

static bool is_own_directory(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == getuid();
}

int annex_create(const Warehouse *warehouse)
{
    char *path = annex_path(warehouse);

    make_directories(AT_FDCWD, path, 0700);
    if (!is_own_directory(path))
        fatal("\"%s\", where this warehouse keeps its socket, belongs to another user", path);

    int annex = open_directory(AT_FDCWD, path);

    close_to_others(warehouse, annex);
    free(path);
    return annex;
}

void annex_remove(const Warehouse *warehouse)
{
    char *path = annex_path(warehouse);

    if (is_own_directory(path))
        remove_tree(AT_FDCWD, path);
    free(path);
}
