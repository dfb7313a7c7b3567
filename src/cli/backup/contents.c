/*
 * contents.c
 *    The file has a line for each item, with tabs between its fields, and ends with their checksum.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "cli/backup/contents.h"
#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/server.h"

#define CHECKSUM_WORD "checksum\t"

static char *checksum_line(const char *text, size_t length)
{
    return format_text(CHECKSUM_WORD "%016llx\n", (unsigned long long)XXH64(text, length, 0));
}

void contents_write(int dir, const Contents *contents)
{
    char *text;
    size_t length;
    FILE *out = open_text(&text, &length);

    fprintf(out, "aisle\t" AISLE_VERSION "\npostgresql\t%d\nrestore point\t%s\n", PG_MAJOR, contents->point);
    for (const CopiedServer *each = contents->servers; each < contents->servers + contents->server_count;
         each++)
        fprintf(out, "server\t%s\t%d\t%s\t%s\t%s\t%s\t%s\n", each->name, each->number, each->user,
                each->database, each->timeline, each->start, each->end);
    for (int i = 0; i < contents->node_count; i++)
        fprintf(out, "node\t%u\t%d\t%d\n", contents->nodes[i].database, contents->nodes[i].id,
                contents->nodes[i].number);
    close_text(out);

    char *checksum = checksum_line(text, length), *whole = format_text("%s%s", text, checksum);

    write_text_file(dir, CONTENTS_FILE, whole);
    free(text);
    free(checksum);
    free(whole);
}

static char *next_field(char **line)
{
    if (!*line)
        fatal("the backup's file \"" CONTENTS_FILE "\" has a line that is too short");
    return strsep(line, "\t");
}

static long next_number(char **line)
{
    return strtol(next_field(line), NULL, 10);
}

static void read_server(CopiedServer *server, char *line)
{
    server->name = next_field(&line);
    server->number = (int)next_number(&line);
    server->user = next_field(&line);
    server->database = next_field(&line);
    server->timeline = next_field(&line);
    server->start = next_field(&line);
    server->end = next_field(&line);
}

static void read_line(Contents *contents, char *line, const char *path)
{
    const char *item = next_field(&line);

    if (strcmp(item, "postgresql") == 0) {
        long major = next_number(&line);

        if (major != PG_MAJOR)
            fatal("\"%s\" is a backup of PostgreSQL %ld, and this program is for %d", path, major, PG_MAJOR);
    } else if (strcmp(item, "restore point") == 0) {
        contents->point = next_field(&line);
    } else if (strcmp(item, "server") == 0) {
        contents->servers = xrealloc(contents->servers, ++contents->server_count * sizeof(CopiedServer));
        read_server(&contents->servers[contents->server_count - 1], line);
    } else if (strcmp(item, "node") == 0) {
        contents->nodes = xrealloc(contents->nodes, ++contents->node_count * sizeof(CopiedNode));

        CopiedNode *node = &contents->nodes[contents->node_count - 1];

        node->database = (unsigned)next_number(&line);
        node->id = (int)next_number(&line);
        node->number = (int)next_number(&line);
    }
}

Contents contents_read(const char *path)
{
    static char *text; /* the fields point into it */
    int dir = open_directory(AT_FDCWD, path);
    Contents contents = {0};

    text = read_text_file(dir, CONTENTS_FILE);
    if (!text)
        fatal("\"%s\" is not a backup, or is an unfinished one: could not open its file \"" CONTENTS_FILE
              "\": %m",
              path);
    close(dir);

    char *last = strstr(text, "\n" CHECKSUM_WORD),
         *checksum = checksum_line(text, last ? last + 1 - text : 0);

    if (!last || strcmp(last + 1, checksum) != 0)
        fatal("the backup is damaged: \"%s/" CONTENTS_FILE "\" does not match its checksum", path);
    free(checksum);
    *last = '\0';
    for (char *rest = text; rest;)
        read_line(&contents, strsep(&rest, "\n"), path);
    if (!contents.point || contents.server_count == 0)
        fatal("the backup is damaged: \"%s/" CONTENTS_FILE "\" names no server or no restore point", path);
    return contents;
}

static void verify_server(const char *path, const CopiedServer *server)
{
    const char *verify = PG_BINDIR "/pg_verifybackup", *dump = PG_BINDIR "/pg_waldump";
    char *data = format_text("%s/%s", path, server->name), *log = format_text("--path=%s/pg_wal", data);
    char *error =
        run_tool((const char *[]){verify, "--quiet", "--exit-on-error", "--no-parse-wal", data, NULL}, NULL);

    if (!error)
        error = run_tool((const char *[]){dump, "--quiet", log, "--timeline", server->timeline, "--start",
                                          server->start, "--end", server->end, NULL},
                         NULL);
    if (error)
        fatal("the backup is damaged, in \"%s\":\n%s", data, error);
    free(data);
    free(log);
}

void contents_verify(const char *path, const Contents *contents)
{
    for (int i = 0; i < contents->server_count; i++)
        verify_server(path, &contents->servers[i]);
}

static void provide_service(PGconn *conn)
{
    PQconninfoOption *options = PQconninfo(conn);
    int file = memfd_create("service", 0);

    dprintf(file, "[aisle]\n");
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->val && *option->val && strcmp(option->keyword, "service") != 0)
            dprintf(file, "%s=%s\n", option->keyword, option->val);
    forget_postgres_environment();
    setenv("PGSERVICEFILE", format_text("/proc/self/fd/%d", file), true);
}

char *run_tool(const char *const *argv, PGconn *conn)
{
    int output = memfd_create("output", MFD_CLOEXEC), status;
    pid_t child = output < 0 ? -1 : fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (conn)
            provide_service(conn);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execv(argv[0], (char *const *)argv);
        dprintf(STDERR_FILENO, "could not run %s: %m\n", argv[0]);
        _exit(127);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        fatal("could not run %s: %m", argv[0]);

    char *name = format_text("/proc/self/fd/%d", output);
    char *printed = status == 0 ? NULL : read_text_file(AT_FDCWD, name);

    free(name);
    close(output);
    return status == 0 || printed ? printed : format_text("%s failed", argv[0]);
}
