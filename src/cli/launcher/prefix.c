/*
 * prefix.c
 *    Assembles the private prefix.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/prefix.h"

typedef struct ExtensionFiles {
    char *library;
    char *script_dir;
} ExtensionFiles;

static void free_extension_files(ExtensionFiles files)
{
    free(files.library);
    free(files.script_dir);
}

/* What stands before PostgreSQL's own paths, where a package was unpacked or an installation staged. */
static int staging_length(const char *program_dir)
{
    int length = (int)strlen(program_dir) - (int)strlen(PG_BINDIR);

    return length > 0 && strcmp(program_dir + length, PG_BINDIR) == 0 ? length : 0;
}

/* A program in the build tree has the extension beside it; an installed one uses the installed extension. */
static ExtensionFiles find_extension(void)
{
    char *program = realpath("/proc/self/exe", NULL);

    if (!program)
        fatal("could not find the aisle program's own file: %m");

    const char *dir = dirname(program);
    ExtensionFiles files = {format_text("%s/../extension/aisle.so", dir),
                            format_text("%s/../extension", dir)};

    if (!file_exists(AT_FDCWD, files.library)) {
        free_extension_files(files);
        files = (ExtensionFiles){format_text("%.*s" PG_PKGLIBDIR "/aisle.so", staging_length(dir), dir),
                                 format_text("%.*s" PG_SHAREDIR "/extension", staging_length(dir), dir)};
    }
    if (!file_exists(AT_FDCWD, files.library))
        fatal("the extension is neither in \"%s/../extension\" nor installed; run \"make\"", dir);
    free(program);
    return files;
}

static int open_mirror(int dir, const char *path)
{
    char *mirror = format_text("server%s", path);

    make_directories(dir, mirror, 0755);

    int fd = open_directory(dir, mirror);

    free(mirror);
    return fd;
}

static void copy_into(int dir, const char *path, const char *name, const char *from)
{
    int mirror = open_mirror(dir, path);

    copy_file(from, mirror, name);
    close(mirror);
}

static void copy_scripts(int dir, const char *script_dir)
{
    DIR *listing = list_directory(AT_FDCWD, script_dir);

    for (const char *name; (name = next_entry(listing));) {
        if (strcmp(name, "aisle.control") == 0 || strncmp(name, "aisle--", strlen("aisle--")) == 0) {
            char *from = format_text("%s/%s", script_dir, name);

            copy_into(dir, PG_SHAREDIR "/extension", name, from);
            free(from);
        }
    }
    closedir(listing);
}

static void link_the_rest(int dir, const char *path)
{
    int mirror = open_mirror(dir, path);
    DIR *listing = list_directory(AT_FDCWD, path);

    for (const char *name; (name = next_entry(listing));) {
        char *original = format_text("%s/%s", path, name);

        if (symlinkat(original, mirror, name) != 0 && errno != EEXIST)
            fatal("could not link to \"%s\": %m", original);
        free(original);
    }
    closedir(listing);
    close(mirror);
}

void prefix_create(int dir)
{
    ExtensionFiles extension = find_extension();

    remove_tree(dir, "server");
    copy_into(dir, PG_BINDIR, "postgres", PG_BINDIR "/postgres");
    copy_into(dir, PG_PKGLIBDIR, "aisle.so", extension.library);
    copy_scripts(dir, extension.script_dir);
    link_the_rest(dir, PG_SHAREDIR "/extension");
    link_the_rest(dir, PG_SHAREDIR);
    link_the_rest(dir, PG_PKGLIBDIR);
    free_extension_files(extension);
}

time_t extension_build_time(void)
{
    ExtensionFiles extension = find_extension();
    struct stat status;

    if (stat(extension.library, &status) != 0)
        fatal("could not open \"%s\": %m", extension.library);
    free_extension_files(extension);
    return status.st_mtime;
}
