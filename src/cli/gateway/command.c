/*
 * command.c
 *    aisle gateway, and the short-lived gateway of "aisle sql --url".
 */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/gateway/link.h"
#include "cli/launcher/companion.h"

/* Finds a wrong URL or certificate now, and not with the first client.  The caller finishes the connection.
 */
static PGconn *try_server(const char *url, bool anonymous)
{
    Link link;
    char *error = link_to_server(&link, url, anonymous);

    if (error)
        fatal("%s", error);
    return link.conn;
}

static int must_listen_on(const char *path)
{
    int fd = listen_on_path(path);

    if (fd < 0)
        fatal("could not listen on \"%s\": %m", path);
    return fd;
}

void gateway_interpose(const char *server_url)
{
    unsigned long long random;

    if (getrandom(&random, sizeof random, 0) != sizeof random)
        fatal("could not name a socket: %m");

    PGconn *conn = try_server(server_url, false);
    char *host = format_text("@aisle-gateway-%016llx", random);
    char *port = format_text("%d", GATEWAY_PORT);
    char *path = format_text("%s/.s.PGSQL.%s", host, port);
    Gateway gateway = {.server_url = server_url,
                       .unix_socket = must_listen_on(path),
                       .tcp_socket = -1,
                       .lives_with = getpid()};
    pid_t child = fork();

    if (child < 0)
        fatal("could not start the gateway: %m");
    if (child == 0) {
        /* Out of reach of the terminal's signals, and holding none of the user's pipes open. */
        int nowhere = open("/dev/null", O_RDWR);

        setsid();
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            dup2(nowhere, fd);
        gateway.unix_socket = dup2(gateway.unix_socket, STDERR_FILENO + 1);
        closefrom(gateway.unix_socket + 1);
        gateway_serve(&gateway);
        _exit(0);
    }
    close(gateway.unix_socket);
    unsetenv("PGHOSTADDR");
    unsetenv("PGSERVICE");
    setenv("PGHOST", host, true);
    setenv("PGPORT", port, true);
    setenv("PGUSER", PQuser(conn), true);
    setenv("PGDATABASE", PQdb(conn), true);
    setenv("PGOPTIONS", PQoptions(conn) ? PQoptions(conn) : "", true);
    setenv("PGPASSWORD", PQpass(conn), true); /* from the password file too, by the real host's name */
    PQfinish(conn);
    free(host);
    free(port);
    free(path);
}

static void print_escaped(const char *before, const char *text)
{
    fputs(before, stdout);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        printf(isalnum(*at) || strchr("/._-", *at) ? "%c" : "%%%02X", *at);
}

static void print_urls(const PGconn *conn, const char *dir, int port, bool tcp)
{
    print_escaped("postgresql://", PQuser(conn));
    print_escaped("@/", PQdb(conn));
    print_escaped("?host=", dir);
    printf("&port=%d\n", port);
    if (tcp) {
        print_escaped("postgresql://", PQuser(conn));
        printf("@" GATEWAY_ADDRESS ":%d", port);
        print_escaped("/", PQdb(conn));
        putchar('\n');
    }
    fflush(stdout);
}

static void serve_alone(const char *named_dir, int tcp_port)
{
    char temporary[] = "/tmp/aisle-gateway-XXXXXX";
    Gateway gateway = {.server_url = target_url(), .server_tcp_url = target_url(), .tcp_socket = -1};
    PGconn *conn = try_server(gateway.server_url, tcp_port != 0);
    int port = tcp_port ? tcp_port : GATEWAY_PORT;

    if (tcp_port && (gateway.tcp_socket = listen_on_loopback(tcp_port)) < 0)
        fatal("could not listen on " GATEWAY_ADDRESS ", port %d: %m", tcp_port);

    char *dir = realpath(named_dir ? named_dir : mkdtemp(temporary), NULL);

    if (!dir)
        fatal("could not use \"%s\": %m", named_dir ? named_dir : temporary);

    char *path = format_text("%s/.s.PGSQL.%d", dir, port);

    gateway.unix_socket = must_listen_on(path);
    print_urls(conn, dir, port, tcp_port != 0);
    PQfinish(conn);
    gateway_serve(&gateway);
    unlink(path);
    if (!named_dir)
        rmdir(dir);
    free(path);
    free(dir);
}

static int run_gateway(int argc, char **argv)
{
    static const struct option options[] = {
        {"port", required_argument, NULL, 'p'},
        {"socket-dir", required_argument, NULL, 's'},
        {COMPANION_OPTION, no_argument, NULL, 'c'},
        {0},
    };
    const char *dir = NULL;
    int port = 0;
    bool companion = false;

    for (int code; (code = next_option(argc, argv, "", options)) != -1;) {
        if (code == 'p')
            port = (int)integer_option("--port", optarg, 1, 65535);
        else if (code == 's')
            dir = optarg;
        else
            companion = true;
    }
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);
    if (companion)
        companion_serve();
    else
        serve_alone(dir, port);
    return 0;
}

const Command gateway_command = {
    .name = "gateway",
    .arguments = "--url URL [--port PORT] [--socket-dir DIR]",
    .summary = "translate the vendors' SQL in front of any server",
    .help =
        "Prints URLs that any PostgreSQL client can use to send Netezza's, Teradata's, Db2's or Omnidex's\n"
        "statements to the server, and serves them until it is interrupted.  Each client logs in to the\n"
        "server itself.  A private warehouse has a gateway already; see \"aisle url\".\n\n"
        "      --port PORT        also listen on " GATEWAY_ADDRESS ", for roles that need a password\n"
        "      --socket-dir DIR   where the Unix socket goes (default: a new directory under /tmp)\n"
        "      --companion        be a private warehouse's own gateway, as \"aisle start\" runs it\n",
    .run = run_gateway,
};
