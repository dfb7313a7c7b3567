/*
 * companion.c
 *    Starts a private warehouse's gateway.
 *
 * The launcher opens the sockets and hands them on, so it knows of any failure, and need not wait.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/launcher/companion.h"

enum {
    INHERITED_UNIX_SOCKET = 3,
    INHERITED_TCP_SOCKET
};

static int socket_port(const Server *server)
{
    return server->port == GATEWAY_PORT ? GATEWAY_PORT + 1 : GATEWAY_PORT;
}

char *companion_url(const Server *server)
{
    Server gateway = *server;

    gateway.port = socket_port(server);
    return server_url(&gateway, "postgres");
}

bool companion_serves_tcp(const Server *server)
{
    return strcmp(server->listen_address, DIRECT_ADDRESS) == 0;
}

/* Runs the program anew, or the process list would show this command's arguments for as long as it lives. */
static char *spawn(const Warehouse *warehouse, int unix_socket, int tcp_socket)
{
    pid_t child = fork();

    if (child != 0)
        return child < 0 ? format_text("could not start the gateway: %m") : NULL;

    int log = openat(warehouse->dir, "server.log", O_WRONLY | O_APPEND | O_CREAT, 0600);
    int fds[] = {open("/dev/null", O_RDONLY), log, log, unix_socket, tcp_socket};

    forget_postgres_environment();
    if (setsid() >= 0 && fchdir(warehouse->dir) == 0 && arrange_descriptors(fds, tcp_socket < 0 ? 4 : 5))
        execl("/proc/self/exe", "aisle", "gateway", "--" COMPANION_OPTION, NULL);
    dprintf(STDERR_FILENO, "could not run the gateway: %m\n");
    _exit(127);
}

char *companion_start(const Warehouse *warehouse, const Server *server)
{
    char *path = format_text("%s/.s.PGSQL.%d", server->socket_dir, socket_port(server)), *error = NULL;

    become_server(warehouse);

    int unix_socket = listen_on_path(path), tcp_socket = -1;

    if (unix_socket < 0 && errno != EADDRINUSE)
        error = format_text("the gateway could not listen on \"%s\": %m", path);
    become_self();
    free(path);
    if (unix_socket < 0)
        return error;
    if (companion_serves_tcp(server) && (tcp_socket = listen_on_loopback(server->port)) < 0)
        error = format_text("the gateway could not listen on " GATEWAY_ADDRESS ", port %d: %m", server->port);
    else
        error = spawn(warehouse, unix_socket, tcp_socket);
    close(unix_socket);
    if (tcp_socket >= 0)
        close(tcp_socket);
    return error;
}

void companion_revive(const Warehouse *warehouse, const Server *server)
{
    char *error = companion_start(warehouse, server);

    if (error)
        note("%s", error);
    free(error);
}

void companion_serve(void)
{
    Warehouse warehouse;
    Server server;

    target.dir = "/proc/self/cwd";
    if (!warehouse_open(&warehouse) || !server_find(&warehouse, &server))
        fatal("the gateway's warehouse is not running");

    uid_t uid = warehouse.server_uid;
    gid_t gid = warehouse.server_gid;
    char *socket_url = server_url(&server, "postgres");
    char *tcp_url = format_text("postgresql://postgres@" DIRECT_ADDRESS ":%d", server.port);

    /* In the data directory, and open to inspection, it counts among the server's processes. */
    become_server(&warehouse);
    if (setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0 || chdir("data") != 0 ||
        prctl(PR_SET_DUMPABLE, 1) != 0)
        fatal("the gateway could not enter the data directory as user %u: %m", uid);
    warehouse_close(&warehouse);
    gateway_serve(&(Gateway){.server_url = socket_url,
                             .server_tcp_url = tcp_url,
                             .unix_socket = INHERITED_UNIX_SOCKET,
                             .tcp_socket = companion_serves_tcp(&server) ? INHERITED_TCP_SOCKET : -1,
                             .lives_with = server.pid});
    free(socket_url);
    free(tcp_url);
}
