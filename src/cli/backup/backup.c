/*
 * backup.c
 *    aisle backup: copies each server while it runs, and then marks one moment in all their logs.
 *
 * Only the marking holds commits back.  A temporary slot keeps each server's log until it has been fetched,
 * so a backup that is killed leaves nothing behind on the servers.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/backup/contents.h"
#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/nodes.h"
#include "cli/launcher/warehouse.h"

/* Writers wait for the pause to begin, and then for its end, for no longer than this each. */
#define PAUSE_SETTINGS "SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '2s'; "
#define MARK_TRIES 20

#define SERVER_IDENTITY "SELECT extract(epoch FROM pg_postmaster_start_time())"

/* A server, by the same index as in the contents. */
typedef struct Source {
    PGconn *conn;
    char *started;
} Source;

typedef struct Backup {
    char *path;
    Contents contents;
    Source *sources;
    char *grid_database; /* one that has nodes */
} Backup;

static PGconn *connect_to(const char *conninfo, const char *database, const char *server)
{
    const char *keys[] = {"fallback_application_name", "dbname", "dbname", NULL};
    PGconn *conn = PQconnectdbParams(keys, (const char *[]){"aisle backup", conninfo, database, NULL}, true);

    if (PQstatus(conn) != CONNECTION_OK)
        fatal("could not connect to %s: %s", server, PQerrorMessage(conn));
    keep_text_native(conn);
    run_sql(conn, "SET search_path = pg_catalog; SET statement_timeout = 0; SET idle_session_timeout = 0");
    return conn;
}

/* Also for one that is made during the copy, whose directory a restore would share with the original. */
static void refuse_tablespaces(PGconn *conn, const char *name)
{
    if (query_holds(conn, "SELECT count(*) > 0 FROM pg_ls_dir('pg_tblspc')", NULL))
        fatal("%s has tablespaces, which a backup cannot hold; use pg_dump", name);
}

static void check_source(PGconn *conn, const char *name)
{
    if (!query_holds(conn, "SELECT current_setting('is_superuser')::bool", NULL))
        fatal("a backup needs a superuser, which \"%s\" is not", PQuser(conn));
    if (PQserverVersion(conn) / 10000 != PG_MAJOR)
        fatal("%s runs PostgreSQL %d, and this program is for %d", name, PQserverVersion(conn) / 10000,
              PG_MAJOR);
    if (query_holds(conn, "SELECT pg_is_in_recovery()", NULL))
        fatal("%s is a standby; back up its primary", name);
    refuse_tablespaces(conn, name);
    if (strpbrk(PQuser(conn), "\t\n") || strpbrk(PQdb(conn), "\t\n"))
        fatal("a backup cannot log in with a tab or a line break in the name of the user or database");
}

static int add_source(Backup *backup, PGconn *conn, const char *name)
{
    int index = backup->contents.server_count++;

    check_source(conn, name);
    backup->sources = xrealloc(backup->sources, (index + 1) * sizeof(Source));
    backup->contents.servers = xrealloc(backup->contents.servers, (index + 1) * sizeof(CopiedServer));
    backup->sources[index] = (Source){conn, query_value(conn, SERVER_IDENTITY, NULL)};
    backup->contents.servers[index] = (CopiedServer){.user = PQuser(conn), .database = PQdb(conn)};
    return index;
}

static int find_source(const Backup *backup, const char *started)
{
    for (int i = 1; i < backup->contents.server_count; i++)
        if (strcmp(backup->sources[i].started, started) == 0)
            return i;
    return -1;
}

/* The columns of aisle.node_servers(). */
enum {
    NODE_ID,
    NODE_NAME,
    NODE_HOST,
    NODE_CONNINFO,
    NODE_STARTED,
    CONTROLLER_DIRECTORY
};

/* Until the servers are numbered, a node's number is its server's index. */
static void add_node(Backup *backup, unsigned database, const PGresult *nodes, int row)
{
    Contents *contents = &backup->contents;
    const char *host = PQgetvalue(nodes, row, NODE_HOST), *started = PQgetvalue(nodes, row, NODE_STARTED);
    int index = find_source(backup, started);

    if (index < 0) {
        bool is_local = strncmp(host, NODE_HOST_START, strlen(NODE_HOST_START)) == 0;
        char *name = format_text("node \"%s\"", PQgetvalue(nodes, row, NODE_NAME));

        /* The controller names a local node by a path from its own directory. */
        if (is_local && chdir(PQgetvalue(nodes, row, CONTROLLER_DIRECTORY)) != 0)
            fatal("%s is local to the controller, so make the backup there, as its owner: could not enter "
                  "\"%s\": %m",
                  name, PQgetvalue(nodes, row, CONTROLLER_DIRECTORY));
        index = add_source(backup, connect_to(PQgetvalue(nodes, row, NODE_CONNINFO), NULL, name), name);
        if (strcmp(backup->sources[index].started, started) != 0)
            fatal("the address of %s leads to another server from here than from the controller", name);
        contents->servers[index].number =
            is_local ? (int)strtol(host + strlen(NODE_HOST_START), NULL, 10) : 0;
        free(name);
    }
    contents->nodes = xrealloc(contents->nodes, ++contents->node_count * sizeof(CopiedNode));
    contents->nodes[contents->node_count - 1] =
        (CopiedNode){database, (int)strtol(PQgetvalue(nodes, row, NODE_ID), NULL, 10), index};
}

static void recheck_node(Backup *backup, unsigned database, const PGresult *nodes, int row)
{
    int index = find_source(backup, PQgetvalue(nodes, row, NODE_STARTED));
    CopiedNode node = {database, (int)strtol(PQgetvalue(nodes, row, NODE_ID), NULL, 10),
                       index < 0 ? -1 : backup->contents.servers[index].number};
    Contents *contents = &backup->contents;

    if (index < 0)
        fatal("node \"%s\" was added, restarted or replaced during the backup; make another",
              PQgetvalue(nodes, row, NODE_NAME));
    for (int i = 0; i < contents->node_count; i++)
        if (contents->nodes[i].database == node.database && contents->nodes[i].id == node.id)
            return;
    contents->nodes = xrealloc(contents->nodes, ++contents->node_count * sizeof(CopiedNode));
    contents->nodes[contents->node_count - 1] = node;
}

static void visit_nodes(Backup *backup, void (*visit)(Backup *, unsigned, const PGresult *, int))
{
    PGresult *databases = run_query(
        backup->sources[0].conn,
        "SELECT oid, datname FROM pg_database WHERE datconnlimit <> -2 AND (datallowconn OR EXISTS "
        "(SELECT FROM pg_ls_dir('aisle_nodes', true, false) AS file WHERE starts_with(file, oid || '_')))",
        0, NULL);

    for (int i = 0; i < PQntuples(databases); i++) {
        const char *name = PQgetvalue(databases, i, 1);

        PGconn *conn = connect_to(target_url(), name, "the controller");
        PGresult *nodes = query_holds(conn, "SELECT true FROM pg_extension WHERE extname = 'aisle'", NULL)
                              ? run_query(conn, "SELECT * FROM aisle.node_servers()", 0, NULL)
                              : NULL;

        for (int row = 0; row < PQntuples(nodes); row++)
            visit(backup, (unsigned)strtoul(PQgetvalue(databases, i, 0), NULL, 10), nodes, row);
        if (PQntuples(nodes) > 0 && !backup->grid_database)
            backup->grid_database = format_text("%s", name);
        PQclear(nodes);
        PQfinish(conn);
    }
    PQclear(databases);
}

/* Local nodes keep their numbers, and the others follow. */
static void number_servers(Contents *contents)
{
    int last = 0;

    for (int i = 1; i < contents->server_count; i++)
        last = contents->servers[i].number > last ? contents->servers[i].number : last;
    contents->servers[0].name = "controller";
    for (int i = 1; i < contents->server_count; i++) {
        CopiedServer *server = &contents->servers[i];

        server->number = server->number ? server->number : ++last;
        server->name = format_text("node%d", server->number);
    }
    for (int i = 0; i < contents->node_count; i++)
        contents->nodes[i].number = contents->servers[contents->nodes[i].number].number;
}

static char *label_field(const char *label, const char *heading, const char *ends)
{
    const char *at = label ? strstr(label, heading) : NULL;

    if (!at)
        fatal("a base backup's backup_label lacks \"%s\"", heading);
    at += strlen(heading);
    return format_text("%.*s", (int)strcspn(at, ends), at);
}

static void copy_server(Backup *backup, int index)
{
    CopiedServer *server = &backup->contents.servers[index];
    PGconn *conn = backup->sources[index].conn;
    const char *program = PG_BINDIR "/pg_basebackup";
    char *data = format_text("%s/%s", backup->path, server->name);

    note("copying %s", server->name);
    free(query_value(
        conn, "SELECT pg_create_physical_replication_slot('aisle_backup_' || pg_backend_pid(), true, true)",
        NULL));

    char *error =
        run_tool((const char *[]){program, "--dbname=service=aisle", "--pgdata", data, "--no-password",
                                  "--checkpoint=fast", "--wal-method=none", "--no-sync", NULL},
                 conn);

    if (error)
        fatal("could not copy %s:\n%s", server->name, error);

    int dir = open_directory(AT_FDCWD, data);
    char *label = read_text_file(dir, "backup_label"), *segment = label_field(label, " (file ", ")");
    char *first = format_text("pg_wal/%s.partial", segment);

    server->start = label_field(label, "START WAL LOCATION: ", " ");
    server->timeline = label_field(label, "START TIMELINE: ", "\n");
    write_text_file(dir, first, ""); /* pg_receivewal goes on from there */
    close(dir);
    free(data);
    free(label);
    free(segment);
    free(first);
}

/* False if a commit that is under way takes too long. */
static bool pause_commits(PGconn *conn)
{
    PGresult *result = PQexec(conn, "BEGIN; " PAUSE_SETTINGS "SELECT aisle.pause_commits()");
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    bool is_paused = PQresultStatus(result) == PGRES_TUPLES_OK;

    if (!is_paused && (!state || strcmp(state, "55P03") != 0))
        fatal("could not pause the grid's commits: %s", PQerrorMessage(conn));
    PQclear(result);
    return is_paused;
}

/* False if the server has ended the pause already. */
static bool resume_commits(PGconn *conn)
{
    PGresult *result = PQexec(conn, "COMMIT");
    bool was_paused = PQresultStatus(result) == PGRES_COMMAND_OK;

    PQclear(result);
    return was_paused;
}

static void begin_mark(Backup *backup, int index)
{
    const char *point = backup->contents.point;

    PQsendQueryParams(backup->sources[index].conn, "SELECT pg_create_restore_point($1)", 1, NULL, &point,
                      NULL, NULL, 0);
}

static void finish_mark(Backup *backup, int index)
{
    PGconn *conn = backup->sources[index].conn;
    CopiedServer *server = &backup->contents.servers[index];

    free(server->end);
    server->end = NULL;
    for (PGresult *result; (result = PQgetResult(conn)); PQclear(result))
        if (PQresultStatus(result) == PGRES_TUPLES_OK)
            server->end = format_text("%s", PQgetvalue(result, 0, 0));
    if (!server->end)
        fatal("could not make a restore point on %s: %s", server->name, PQerrorMessage(conn));
}

/* The nodes first, so that the controller's copy knows every transaction id that theirs have. */
static void mark_servers(Backup *backup)
{
    free(backup->contents.point);
    backup->contents.point = format_text("aisle_%lld_%d", (long long)time(NULL), getpid());
    for (int i = 1; i < backup->contents.server_count; i++)
        begin_mark(backup, i);
    for (int i = 1; i < backup->contents.server_count; i++)
        finish_mark(backup, i);
    begin_mark(backup, 0);
    finish_mark(backup, 0);
}

/* The second between tries lets writers go on, and gives the next restore point another name. */
static void mark_grid(Backup *backup)
{
    for (int tries = 0; tries < MARK_TRIES; tries++, sleep(1)) {
        PGconn *pauser = connect_to(target_url(), backup->grid_database, "the controller");
        bool is_paused = pause_commits(pauser);

        if (is_paused)
            mark_servers(backup);
        is_paused = is_paused && resume_commits(pauser);
        PQfinish(pauser);
        if (is_paused)
            return;
    }
    fatal(
        "could not mark all servers' logs within a short pause, in %d tries; a commit or a node is too slow",
        MARK_TRIES);
}

/* Recovery takes a segment that is not full, but only under the full one's name. */
static void finish_segments(const char *log)
{
    DIR *listing = list_directory(AT_FDCWD, log);

    for (const char *name; (name = next_entry(listing));) {
        const char *suffix = strstr(name, ".partial");
        char *whole = format_text("%.*s", suffix ? (int)(suffix - name) : 0, name);

        if (suffix && renameat(dirfd(listing), name, dirfd(listing), whole) != 0)
            fatal("could not rename \"%s/%s\": %m", log, name);
        free(whole);
    }
    closedir(listing);
}

static void fetch_log(Backup *backup, int index)
{
    const CopiedServer *server = &backup->contents.servers[index];
    PGconn *conn = backup->sources[index].conn;
    const char *program = PG_BINDIR "/pg_receivewal";
    char *log = format_text("%s/%s/pg_wal", backup->path, server->name);

    /* The switch flushes the restore point, and the program stops only once it is past its end position. */
    char *last = query_value(conn, "SELECT $1::pg_lsn - 1, pg_switch_wal()", server->end);
    char *error = run_tool((const char *[]){program, "--dbname=service=aisle", "--directory", log, "--endpos",
                                            last, "--no-password", "--no-loop", "--no-sync", NULL},
                           conn);

    if (error)
        fatal("could not fetch the log of %s:\n%s", server->name, error);
    finish_segments(log);
    free(log);
    free(last);
}

static char *create_backup_directory(const char *name)
{
    make_directories(AT_FDCWD, name, 0700);

    char *path = realpath(name, NULL);
    DIR *listing = list_directory(AT_FDCWD, name);
    const char *entry;

    while ((entry = next_entry(listing)) && strcmp(entry, "lost+found") == 0)
        continue;
    if (!path || entry)
        fatal("\"%s\" is not empty; a backup needs a directory of its own", name);
    closedir(listing);
    return path;
}

static int run_backup(int argc, char **argv)
{
    static Backup backup;
    Warehouse warehouse;

    next_option(argc, argv, "", NULL);
    if (argc - optind != 1 || !*argv[optind])
        usage_error("name one directory for the backup");
    if (!target.url && !warehouse_open(&warehouse))
        fatal("there is no warehouse in %s", warehouse.path);
    if (!target.url)
        warehouse_close(&warehouse);
    backup.path = create_backup_directory(argv[optind]);
    add_source(&backup, connect_to(target_url(), NULL, "the server"), "the server");
    visit_nodes(&backup, add_node);
    number_servers(&backup.contents);
    for (int i = 0; i < backup.contents.server_count; i++)
        copy_server(&backup, i);
    if (backup.grid_database)
        mark_grid(&backup);
    else
        mark_servers(&backup);
    visit_nodes(&backup, recheck_node);
    for (int i = 0; i < backup.contents.server_count; i++) {
        refuse_tablespaces(backup.sources[i].conn, backup.contents.servers[i].name);
        fetch_log(&backup, i);
    }
    contents_verify(backup.path, &backup.contents);

    int dir = open_directory(AT_FDCWD, backup.path);

    if (query_holds(backup.sources[0].conn, "SELECT current_setting('fsync')::bool", NULL) &&
        syncfs(dir) != 0)
        fatal("could not write \"%s\": %m", backup.path);
    contents_write(dir, &backup.contents);
    note("the backup is in %s", backup.path);
    return 0;
}

const Command backup_command = {
    .name = "backup",
    .arguments = "DIR",
    .summary = "make one consistent copy of the server and its nodes",
    .help = "Copies all databases into DIR, which must be new or empty, while they are in use.  With --url, "
            "log in\n"
            "as a superuser; the server and each node must let it make replication connections from here.\n",
    .run = run_backup,
};
