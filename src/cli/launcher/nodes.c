/*
 * nodes.c
 *    Tells the controller of its local nodes, and stops them.
 *
 * The controller reaches a node by a path from its own data directory, so a warehouse that is moved or copied
 * uses the nodes that came with it.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/nodes.h"

static void register_in(const Server *server, const char *database, int count)
{
    char *sql = format_text(
        "DO $$BEGIN IF EXISTS (SELECT FROM pg_extension WHERE extname = 'aisle') THEN FOR i IN 1..%d LOOP "
        "IF NOT EXISTS (SELECT FROM aisle.grid_node WHERE name = 'node' || i) THEN CALL "
        "aisle.add_node('node' || i, "
        "format('host=/proc/self/cwd/../nodes/node%%s/socket port=5432 user=postgres', i)); "
        "END IF; END LOOP; END IF; END$$",
        count);
    char *error = server_administer(server, database, sql);

    if (error)
        fatal("could not add the nodes to database \"%s\":\n%s", database, error);
    free(sql);
}

void nodes_register(const Warehouse *controller, const Server *server, int count)
{
    int nodes = open_directory(controller->dir, "nodes");
    char *before = read_text_file(nodes, "registered"), *after = format_text("%d\n", count);

    if (!before || strcmp(before, after) != 0) {
        PGconn *conn = server_connect(server, "postgres");
        PGresult *databases = run_query(
            conn, "SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2", 0, NULL);

        for (int i = 0; i < PQntuples(databases); i++)
            register_in(server, PQgetvalue(databases, i, 0), count);
        PQclear(databases);
        PQfinish(conn);
        write_text_file(nodes, "registered", after);
    }
    free(before);
    free(after);
    close(nodes);
}

bool nodes_stop(const Warehouse *controller, StopMode mode)
{
    bool stopped = false;
    Warehouse node;

    for (int number = 1; warehouse_open_node(controller, number, &node); number++) {
        stopped |= server_stop(&node, mode);
        annex_remove(&node);
        warehouse_close(&node);
    }
    return stopped;
}

char *node_url(const Warehouse *controller, const char *name)
{
    char *end = NULL;
    long number = strncmp(name, "node", strlen("node")) == 0 ? strtol(name + strlen("node"), &end, 10) : 0;
    Warehouse node;
    Server server;

    if (number < 1 || number > MAX_LOCAL_NODES || *end ||
        !warehouse_open_node(controller, (int)number, &node))
        fatal("the warehouse has no local node \"%s\"", name);
    if (!server_wait(&node, 0, &server))
        fatal("%s is not running; run \"aisle start\"", name);
    warehouse_close(&node);
    return server_url(&server, "postgres");
}
