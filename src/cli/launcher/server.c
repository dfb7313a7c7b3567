/*
 * server.c
 *    Finds, starts and ends a warehouse's server processes.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/launcher/files.h"
#include "cli/launcher/server.h"

#define PAUSES_PER_SECOND 100

/* A server that is silent for this many seconds counts as frozen. */
#define SILENCE_SECONDS "20"

/* The lines of postmaster.pid, from PostgreSQL's pidfile.h. */
enum {
    LINE_PID,
    LINE_DATA_DIR,
    LINE_START_TIME,
    LINE_PORT,
    LINE_SOCKET_DIR,
    LINE_LISTEN_ADDRESS,
    LINE_SHARED_MEMORY,
    LINE_STATUS,
    LINE_COUNT
};

void pause_briefly(void)
{
    usleep(1000000 / PAUSES_PER_SECOND);
}

static void note_long_wait(const Warehouse *warehouse, int pauses)
{
    if (pauses == 5 * PAUSES_PER_SECOND)
        note("waiting for the server; see %s/server.log", warehouse->path);
}

/* Call as the server's account: in a container, root may not look into another user's processes. */
static bool belongs_to_server(const Warehouse *warehouse, pid_t pid)
{
    struct stat data, cwd;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    if (stat(path, &cwd) != 0 || fstatat(warehouse->dir, "data", &data, 0) != 0 ||
        cwd.st_dev != data.st_dev || cwd.st_ino != data.st_ino)
        return false;
    snprintf(path, sizeof path, "/proc/%d/comm", pid);

    char *name = read_text_file(AT_FDCWD, path);
    bool belongs = name && (strcmp(name, "postgres\n") == 0 || strcmp(name, GATEWAY_PROCESS "\n") == 0);

    free(name);
    return belongs;
}

static void parse_pid_file(char *text, Server *server)
{
    const char *lines[LINE_COUNT];

    for (int i = 0; i < LINE_COUNT; i++)
        lines[i] = text ? strsep(&text, "\n") : "";
    server->pid = (pid_t)strtol(lines[LINE_PID], NULL, 10);
    server->started = strtoll(lines[LINE_START_TIME], NULL, 10);
    server->port = (int)strtol(lines[LINE_PORT], NULL, 10);
    snprintf(server->socket_dir, sizeof server->socket_dir, "%s", lines[LINE_SOCKET_DIR]);
    snprintf(server->listen_address, sizeof server->listen_address, "%s", lines[LINE_LISTEN_ADDRESS]);
    server->ready =
        strcmp(lines[LINE_STATUS], "ready   ") == 0 || strcmp(lines[LINE_STATUS], "standby ") == 0;
}

bool server_find(const Warehouse *warehouse, Server *server)
{
    become_server(warehouse);

    char *text = read_text_file(warehouse->dir, "data/postmaster.pid");

    parse_pid_file(text, server);
    free(text);

    bool running = belongs_to_server(warehouse, server->pid);

    become_self();
    return running;
}

size_t server_processes(const Warehouse *warehouse, pid_t **pids)
{
    DIR *listing = list_directory(AT_FDCWD, "/proc");
    size_t count = 0;

    *pids = NULL;
    become_server(warehouse);
    for (const char *name; (name = next_entry(listing));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);

        if (pid > 0 && belongs_to_server(warehouse, pid)) {
            *pids = xrealloc(*pids, (count + 1) * sizeof **pids);
            (*pids)[count++] = pid;
        }
    }
    become_self();
    closedir(listing);
    return count;
}

bool server_has_extension(const Warehouse *warehouse, const Server *server)
{
    char *path = format_text("/proc/%d/maps", server->pid);

    become_server(warehouse);

    char *mappings = read_text_file(AT_FDCWD, path);
    bool loaded = mappings && strstr(mappings, "/aisle.so\n");

    become_self();
    free(mappings);
    free(path);
    return loaded;
}

char *server_url(const Server *server, const char *database)
{
    /* The launcher picks a socket directory that needs no escaping. */
    return format_text("postgresql://postgres@/%s?host=%s&port=%d", database, server->socket_dir,
                       server->port);
}

PGconn *server_connect(const Server *server, const char *database)
{
    char *url = server_url(server, "postgres");
    const char *keys[] = {"dbname", "dbname", "options", "connect_timeout", NULL};
    const char *values[] = {url, database, ADMINISTRATOR_OPTIONS, SILENCE_SECONDS, NULL};
    PGconn *conn = PQconnectdbParams(keys, values, true);

    free(url);
    return conn;
}

char *server_administer(const Server *server, const char *database, const char *sql)
{
    PGconn *conn = server_connect(server, database);
    PGresult *result = PQstatus(conn) == CONNECTION_OK ? PQexec(conn, sql) : NULL;
    char *error = PQresultStatus(result) == PGRES_COMMAND_OK ? NULL : format_text("%s", PQerrorMessage(conn));

    PQclear(result);
    PQfinish(conn);
    return error;
}

void forget_postgres_environment(void)
{
    char **kept = environ;

    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "PG", 2) != 0)
            *kept++ = *entry;
    }
    *kept = NULL;
}

bool arrange_descriptors(int *fds, int count)
{
    for (int i = 0; i < count; i++)
        fds[i] = fcntl(fds[i], F_DUPFD, count);
    for (int i = 0; i < count; i++) {
        if (dup2(fds[i], i) < 0)
            return false;
    }
    closefrom(count);
    return true;
}

pid_t server_spawn(const Warehouse *warehouse, const char *const *argv, int log, int annex)
{
    pid_t child = fork();

    if (child < 0)
        fatal("could not start %s: %m", argv[0]);
    if (child > 0)
        return child;

    int fds[] = {open("/dev/null", O_RDONLY), log, log, warehouse->dir, annex};
    uid_t uid = warehouse->server_uid;
    gid_t gid = warehouse->server_gid;

    forget_postgres_environment();
    if (uid != getuid())
        unsetenv("HOME"); /* libpq, connecting to a node, must look for keys in the account's own */
    become_server(warehouse);
    if (setsid() >= 0 && chdir("/") == 0 && arrange_descriptors(fds, annex < 0 ? 4 : 5) &&
        setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0)
        execv(argv[0], (char *const *)argv);
    dprintf(STDERR_FILENO, "could not run %s: %m\n", argv[0]);
    _exit(127);
}

/* postmaster.pid still says "ready" while the server recovers from a backend's crash. */
static PGPing knock(const Server *server)
{
    char *socket = format_text("%s/.s.PGSQL.%d", server->socket_dir, server->port);

    if (!file_exists(AT_FDCWD, socket))
        fatal("the server is running, but its socket %s is gone; run \"aisle stop\"", socket);
    free(socket);

    char *url = server_url(server, "postgres");
    PGPing answer = PQpingParams((const char *[]){"dbname", "connect_timeout", NULL},
                                 (const char *[]){url, SILENCE_SECONDS, NULL}, true);

    if (answer == PQPING_NO_ATTEMPT)
        fatal("could not connect to %s: check the PG* variables in the environment", url);
    free(url);
    if (answer != PQPING_OK)
        usleep(100000); /* each refusal is a line in the log */
    return answer;
}

/* Once a frozen server's queue is full, each knock fails at once, so the silence is added up. */
ServerState server_await(const Warehouse *warehouse, pid_t child, Server *server)
{
    time_t heard = time(NULL);

    for (int pauses = 0;; pauses++, pause_briefly()) {
        bool running = server_find(warehouse, server);
        PGPing answer = running && server->ready ? knock(server) : PQPING_REJECT;

        if (answer == PQPING_OK)
            return SERVER_UP;
        if (child ? waitpid(child, NULL, WNOHANG) != 0 : !running)
            return SERVER_DOWN;
        if (answer != PQPING_NO_RESPONSE)
            heard = time(NULL);
        else if (time(NULL) - heard >= strtol(SILENCE_SECONDS, NULL, 10) - 1) /* libpq rounds down */
            return SERVER_FROZEN;
        note_long_wait(warehouse, pauses);
    }
}

bool server_wait(const Warehouse *warehouse, pid_t child, Server *server)
{
    ServerState state = server_await(warehouse, child, server);

    if (state == SERVER_FROZEN)
        fatal("the server in %s is running, but does not answer; \"aisle stop --force\" ends it",
              warehouse->path);
    return state == SERVER_UP;
}

static void send_signal(pid_t pid, int signal_number)
{
    if (kill(pid, signal_number) != 0 && errno != ESRCH)
        fatal("could not signal process %d: %m", pid);
}

bool server_stop(const Warehouse *warehouse, StopMode mode)
{
    Server server;
    bool found = server_find(warehouse, &server);
    pid_t *pids;

    if (found)
        send_signal(server.pid, mode == STOP_CLEANLY ? SIGINT : SIGQUIT);
    if (found && mode == STOP_AT_ONCE)
        send_signal(server.pid, SIGCONT); /* a frozen one would never hear */
    for (int pauses = 0; server_find(warehouse, &server); pauses++, pause_briefly())
        note_long_wait(warehouse, pauses);

    /*
     * A busy backend outlives a killed postmaster.  Treat it as the postmaster would have in a crash, but
     * first give the postmaster itself, which removes its file before it exits, a moment to go.
     */
    for (int pauses = 0;; pauses++, pause_briefly()) {
        size_t count = server_processes(warehouse, &pids);

        if (count == 0)
            return found;
        found = true;
        for (size_t i = 0; i < count && pauses >= PAUSES_PER_SECOND / 4; i++)
            send_signal(pids[i], pauses < 5 * PAUSES_PER_SECOND ? SIGQUIT : SIGKILL);
        free(pids);
    }
}
