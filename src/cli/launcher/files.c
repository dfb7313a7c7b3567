/*
 * files.c
 *    File operations relative to an open directory.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launcher/files.h"

char *read_text_file(int dir, const char *name)
{
    int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    size_t capacity = 4096, length = 0;
    ssize_t got;

    if (fd < 0)
        return NULL;

    char *text = xrealloc(NULL, capacity);

    while ((got = read(fd, text + length, capacity - length - 1)) > 0) {
        length += got;
        if (length == capacity - 1)
            text = xrealloc(text, capacity *= 2);
    }
    if (got < 0 && errno != ESRCH) /* a file under /proc whose process has just ended */
        fatal("could not read \"%s\": %m", name);
    close(fd);
    text[length] = '\0';
    return text;
}

static int create_file(int dir, const char *name, mode_t mode)
{
    int fd = openat(dir, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);

    if (fd < 0)
        fatal("could not create \"%s\": %m", name);
    return fd;
}

void write_text_file(int dir, const char *name, const char *text)
{
    char *draft = format_text("%s.new", name);
    int fd = create_file(dir, draft, 0600);

    if (dprintf(fd, "%s", text) < 0 || fsync(fd) != 0 || close(fd) != 0 ||
        renameat(dir, draft, dir, name) != 0 || fsync(dir) != 0)
        fatal("could not write \"%s\": %m", name);
    free(draft);
}

static void copy_file_at(int from_dir, const char *from, int dir, const char *name, mode_t mode)
{
    int source = openat(from_dir, from, O_RDONLY | O_CLOEXEC);
    ssize_t sent;

    if (source < 0)
        fatal("could not open \"%s\": %m", from);

    int copy = create_file(dir, name, mode);

    while ((sent = sendfile(copy, source, NULL, 1 << 30)) > 0)
        continue;
    if (sent < 0 || close(copy) != 0)
        fatal("could not copy \"%s\": %m", from);
    close(source);
}

void copy_file(const char *from, int dir, const char *name)
{
    copy_file_at(AT_FDCWD, from, dir, name, 0755);
}

void copy_tree(int from, int to)
{
    DIR *listing = list_directory(from, ".");

    for (const char *name; (name = next_entry(listing));) {
        int source = openat(from, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (source < 0) {
            copy_file_at(from, name, to, name, 0600);
            continue;
        }
        make_directories(to, name, 0700);

        int copy = open_directory(to, name);

        copy_tree(source, copy);
        close(copy);
        close(source);
    }
    closedir(listing);
}

void give_tree(int dir, uid_t user, gid_t group)
{
    DIR *listing = list_directory(dir, ".");

    for (const char *name; (name = next_entry(listing));) {
        int inner = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        if (inner >= 0) {
            give_tree(inner, user, group);
            close(inner);
        } else if (fchownat(dir, name, user, group, AT_SYMLINK_NOFOLLOW) != 0) {
            fatal("could not give \"%s\" to user %u: %m", name, user);
        }
    }
    closedir(listing);
    if (fchown(dir, user, group) != 0)
        fatal("could not give a directory to user %u: %m", user);
}

bool file_exists(int dir, const char *name)
{
    struct stat status;

    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

int open_directory(int dir, const char *name)
{
    int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        fatal("could not open directory \"%s\": %m", name);
    return fd;
}

static DIR *list_open_directory(int fd, const char *name)
{
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        fatal("could not list directory \"%s\": %m", name);
    return listing;
}

DIR *list_directory(int dir, const char *name)
{
    return list_open_directory(open_directory(dir, name), name);
}

const char *next_entry(DIR *listing)
{
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

char *find_mount_point(int dir, const char *name)
{
    struct statx status;
    char *found = NULL;

    if (statx(dir, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) != 0)
        return NULL;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return format_text("%s", name);
    if (!S_ISDIR(status.stx_mode))
        return NULL;

    DIR *listing = list_directory(dir, name);

    for (const char *entry; !found && (entry = next_entry(listing));) {
        char *path = format_text("%s/%s", name, entry);

        found = find_mount_point(dir, path);
        free(path);
    }
    closedir(listing);
    return found;
}

/* False if something is left. */
static bool remove_entry(int dir, const char *name, bool spares_mounts)
{
    bool is_empty = true;

    if (spares_mounts && strcmp(name, "lost+found") == 0)
        return false;
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return true;

    DIR *listing =
        list_open_directory(openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), name);

    for (const char *entry; (entry = next_entry(listing));)
        is_empty &= remove_entry(dirfd(listing), entry, spares_mounts);
    closedir(listing);
    if (is_empty && unlinkat(dir, name, AT_REMOVEDIR) == 0)
        return true;
    if (is_empty && !(spares_mounts && errno == EBUSY))
        fatal("could not remove \"%s\": %m", name);
    return false;
}

void remove_tree(int dir, const char *name)
{
    remove_entry(dir, name, false);
}

void remove_tree_but_mounts(int dir, const char *name)
{
    remove_entry(dir, name, true);
}

void make_directories(int dir, const char *path, mode_t mode)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');

        char *step = format_text("%.*s", (int)(end - path), path);

        if (mkdirat(dir, step, mode) != 0 && errno != EEXIST)
            fatal("could not create directory \"%s\": %m", step);
        free(step);
    }
}
