/*
 * commands.c
 *    aisle start, stop, status and url.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/launcher/companion.h"
#include "cli/launcher/fallback.h"
#include "cli/launcher/files.h"
#include "cli/launcher/launch.h"
#include "cli/launcher/nodes.h"
#include "cli/launcher/prefix.h"

#define EXIT_NOT_RUNNING 3 /* as pg_ctl status */

static void refuse_operands(int argc, char **argv)
{
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);
}

static void refuse_url(void)
{
    if (target.url)
        usage_error("\"aisle %s\" is for a private warehouse, and cannot take --url", current_command->name);
}

static int run_start(int argc, char **argv)
{
    static const struct option options[] = {
        {"set", required_argument, NULL, 's'},
        {"port", required_argument, NULL, 'p'},
        {"nodes", required_argument, NULL, 'n'},
        {"fallback", no_argument, NULL, 'f'},
        {0},
    };
    Setting *settings = xcalloc(2 * (size_t)argc, sizeof *settings);
    size_t count = 0;
    int nodes = 0;
    bool wants_fallback = false;
    Server server;

    for (int code; (code = next_option(argc, argv, "", options)) != -1;) {
        if (code == 's') {
            settings[count++] = parse_setting(optarg);
        } else if (code == 'f') {
            wants_fallback = true;
        } else if (code == 'n') {
            nodes = (int)integer_option("--nodes", optarg, 1, MAX_LOCAL_NODES);
        } else {
            integer_option("--port", optarg, 1, 65535);
            settings[count++] = (Setting){"port", optarg + strspn(optarg, "0")}; /* or it would be octal */
            settings[count++] = (Setting){"listen_addresses", DIRECT_ADDRESS};
        }
    }
    refuse_operands(argc, argv);
    refuse_url();
    if (launch_with_nodes(settings, count, nodes, wants_fallback, &server))
        note("started; connect with \"aisle sql\"");
    else if (extension_build_time() > server.started)
        note("already running, with an older build of the extension; stop and start it to use the new one");
    else
        note("already running");
    free(settings);
    return 0;
}

const Command start_command = {
    .name = "start",
    .arguments = "[--nodes N] [--fallback] [--port PORT] [--set NAME=VALUE]...",
    .summary = "start the private warehouse, creating it if need be",
    .help = "Starts a PostgreSQL server with Aisle in it, sized for this machine and closed to other users.\n"
            "The options are remembered for later starts.  Nodes that are down are started again.\n\n"
            "      --nodes N          make it a grid, with N more servers named node1, node2 and so on\n"
            "      --fallback         give each node a synchronous standby, and a new one after a promotion\n"
            "      --set NAME=VALUE   a server setting, such as shared_buffers=128MB\n"
            "      --port PORT        also listen on 127.0.0.1, with a password; see \"aisle url --tcp\"\n",
    .run = run_start,
};

static int run_stop(int argc, char **argv)
{
    static const struct option options[] = {
        {"force", no_argument, NULL, 'f'},
        {0},
    };
    StopMode mode = STOP_CLEANLY;
    Warehouse warehouse;

    while (next_option(argc, argv, "", options) != -1)
        mode = STOP_AT_ONCE;
    refuse_operands(argc, argv);
    refuse_url();
    if (!warehouse_open(&warehouse))
        fatal("there is no warehouse in %s", warehouse.path);

    /* The lock's holder may be waiting for the very server that is stuck. */
    bool stopped = mode == STOP_AT_ONCE && server_stop(&warehouse, mode);

    warehouse_lock(&warehouse);
    stopped |= server_stop(&warehouse, mode);
    stopped |= nodes_stop(&warehouse, mode);
    note("%s", stopped ? "stopped" : "not running");
    annex_remove(&warehouse);
    return 0;
}

const Command stop_command = {
    .name = "stop",
    .arguments = "[--force]",
    .summary = "stop the private warehouse",
    .help =
        "Rolls back open transactions, writes everything out, and returns when every process has ended.\n\n"
        "      --force   end the processes at once; the next start recovers, and loses no commit\n",
    .run = run_stop,
};

static void print_processes(const Warehouse *warehouse, const Server *server, const char *label)
{
    pid_t *pids;
    size_t count = server_processes(warehouse, &pids);

    for (size_t i = 0; i < count; i++) {
        char *path = format_text("/proc/%d/cmdline", pids[i]);
        char *title = read_text_file(AT_FDCWD, path);

        if (title)
            printf("process    %d %s%s\n", pids[i], label,
                   pids[i] == server->pid        ? "postmaster"
                   : strcmp(title, "aisle") == 0 ? "gateway"
                                                 : title);
        free(title);
        free(path);
    }
    free(pids);
}

static const char *describe_state(bool running, const Server *server)
{
    return !running ? "stopped" : server->ready ? "running" : "starting or stopping";
}

static void print_twin(const Warehouse *warehouse, int number, Twin twin, bool is_primary)
{
    char *label = format_text("node%d%s: ", number, is_primary ? "" : "-standby");
    Warehouse node;
    Server server;
    bool exists = warehouse_open_node(warehouse, number, twin, &node);
    const char *state = !exists || !twin_has_data(warehouse, number, twin) ? "missing"
                        : !is_primary && !twin_is_standby(warehouse, number, twin)
                            ? "replaced; \"aisle start\" makes a new one"
                            : describe_state(server_find(&node, &server), &server);

    printf("%-10s node%d %s\n", is_primary ? "node" : "standby", number, state);
    if (exists) {
        server_find(&node, &server);
        print_processes(&node, &server, label);
        warehouse_close(&node);
    }
    free(label);
}

static void print_nodes(const Warehouse *warehouse)
{
    for (int number = 1, count = warehouse_node_count(warehouse); number <= count; number++) {
        Twin primary = apparent_primary(warehouse, number);

        print_twin(warehouse, number, primary, true);
        if (fallback_is_enabled(warehouse))
            print_twin(warehouse, number, other_twin(primary), false);
    }
}

static int print_remote_status(void)
{
    PGconn *conn = connect_to_target();
    PGresult *versions =
        run_query(conn, "SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'aisle'", 0, NULL);

    if (PQntuples(versions) == 0)
        fatal("the server is running, but database \"%s\" lacks the extension; run CREATE EXTENSION aisle",
              PQdb(conn));
    printf("state      running\nserver     PostgreSQL %s, Aisle %s\n",
           PQparameterStatus(conn, "server_version"), PQgetvalue(versions, 0, 0));

    PGresult *nodes = run_query(conn, "SELECT node, state, standby FROM aisle.nodes", 0, NULL);

    for (int i = 0; i < PQntuples(nodes); i++) {
        printf("node       %s %s\n", PQgetvalue(nodes, i, 0), PQgetvalue(nodes, i, 1));
        if (!PQgetisnull(nodes, i, 2))
            printf("standby    %s %s\n", PQgetvalue(nodes, i, 0), PQgetvalue(nodes, i, 2));
    }
    PQclear(nodes);
    PQclear(versions);
    PQfinish(conn);
    return 0;
}

static int run_status(int argc, char **argv)
{
    Warehouse warehouse;
    Server server;

    next_option(argc, argv, "", NULL);
    refuse_operands(argc, argv);
    if (target.url)
        return print_remote_status();
    if (!warehouse_open(&warehouse)) {
        note("there is no warehouse in %s", warehouse.path);
        return EXIT_NOT_RUNNING;
    }

    bool running = server_find(&warehouse, &server);

    printf("warehouse  %s\nstate      %s\n", warehouse.path, describe_state(running, &server));
    if (running && server.ready) {
        char *url = companion_url(&server), *direct = server_url(&server, "postgres");

        printf("url        %s\ndirect     %s\n", url, direct);
        free(url);
        free(direct);
    }
    print_processes(&warehouse, &server, "");
    print_nodes(&warehouse);
    return running ? 0 : EXIT_NOT_RUNNING;
}

const Command status_command = {
    .name = "status",
    .arguments = "",
    .summary = "show whether the warehouse is running, and its processes",
    .help = "Shows the warehouse's state, URL and processes.  The exit status is 3 if it is not running.\n",
    .run = run_status,
};

static char *tcp_url(const Warehouse *warehouse, const Server *server, bool direct)
{
    if (!*server->listen_address)
        fatal("the warehouse does not listen on TCP; stop it, and start it with --port");

    if (!direct && !companion_serves_tcp(server))
        fatal("with a listen_addresses of your own the gateway has no port; add --direct, or see \"aisle "
              "gateway --help\"");

    char *password = read_text_file(warehouse->dir, "password");

    if (!password)
        fatal("could not open \"%s/password\": %m", warehouse->path);

    char *url =
        format_text("postgresql://postgres:%s@%s:%d/postgres", password,
                    direct && companion_serves_tcp(server) ? DIRECT_ADDRESS : GATEWAY_ADDRESS, server->port);

    free(password);
    return url;
}

static int run_url(int argc, char **argv)
{
    static const struct option options[] = {
        {"direct", no_argument, NULL, 'd'},
        {"tcp", no_argument, NULL, 't'},
        {"node", required_argument, NULL, 'n'},
        {"standby", no_argument, NULL, 's'},
        {0},
    };
    bool tcp = false, direct = false, standby = false;
    const char *node = NULL;
    Warehouse warehouse;
    Server server;

    for (int code; (code = next_option(argc, argv, "", options)) != -1;) {
        tcp |= code == 't';
        direct |= code == 'd';
        standby |= code == 's';
        node = code == 'n' ? optarg : node;
    }
    refuse_operands(argc, argv);
    if (standby && !node)
        usage_error("--standby needs --node");
    if (node && (tcp || target.url))
        usage_error("--node is for a private warehouse's local nodes, and cannot take --tcp or --url");
    if (target.url) {
        puts(target.url);
        return 0;
    }
    if (!warehouse_open(&warehouse))
        fatal("there is no warehouse in %s; run \"aisle start\"", warehouse.path);
    if (node) {
        puts(node_url(&warehouse, node, standby));
        return 0;
    }
    warehouse_lock(&warehouse);
    if (!server_wait(&warehouse, 0, &server))
        fatal("the warehouse in %s is not running; run \"aisle start\"", warehouse.path);

    if (!direct)
        companion_revive(&warehouse, &server);

    char *url = tcp      ? tcp_url(&warehouse, &server, direct)
                : direct ? server_url(&server, "postgres")
                         : companion_url(&server);

    puts(url);
    free(url);
    return 0;
}

const Command url_command = {
    .name = "url",
    .arguments = "[--direct] [--tcp] [--node NAME [--standby]]",
    .summary = "print a connection URL for psql or a driver",
    .help = "Prints the URL of the running warehouse's gateway.  It stays the same across restarts.\n\n"
            "      --direct     the server's own URL, which takes only PostgreSQL's syntax\n"
            "      --node NAME  a local node's URL\n"
            "      --standby    with --node, the URL of its standby\n"
            "      --tcp        a URL for TCP, password included; needs \"aisle start --port\"\n",
    .run = run_url,
};
