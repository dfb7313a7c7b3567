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
#include "cli/launcher/fallback.h"
#include "cli/launcher/files.h"
#include "cli/launcher/nodes.h"

char *node_host(int number, Twin twin)
{
    return format_text(NODE_HOST_START "%d%s/socket", number, twin_suffix(twin));
}

static void register_in(const Server *server, const char *database, int first, int count)
{
    char *sql = format_text(
        "DO $$BEGIN IF EXISTS (SELECT FROM pg_extension WHERE extname = 'aisle') THEN FOR i IN %d..%d LOOP "
        "IF NOT EXISTS (SELECT FROM aisle.grid_node WHERE name = 'node' || i) THEN CALL "
        "aisle.add_node('node' || i, "
        "format('host=" NODE_HOST_START "%%s/socket port=5432 user=postgres', i)); "
        "END IF; END LOOP; END IF; END$$",
        first, count);
    char *error = server_administer(server, database, sql);

    if (error)
        fatal("could not add the nodes to database \"%s\":\n%s", database, error);
    free(sql);
}

void nodes_set_registered(const Warehouse *controller, int count)
{
    char *text = format_text("%d\n", count);

    write_text_file(controller->dir, "nodes/registered", text);
    free(text);
}

void nodes_register(const Warehouse *controller, const Server *server, int count)
{
    char *text = read_text_file(controller->dir, "nodes/registered");
    int before = text ? (int)strtol(text, NULL, 10) : 0;

    free(text);
    if (before >= count)
        return;

    PGconn *conn = server_connect(server, "postgres");
    PGresult *databases =
        run_query(conn, "SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2", 0, NULL);

    for (int i = 0; i < PQntuples(databases); i++)
        register_in(server, PQgetvalue(databases, i, 0), before + 1, count);
    PQclear(databases);
    PQfinish(conn);
    nodes_set_registered(controller, count);
}

static bool stop_twin(const Warehouse *controller, int number, Twin twin, StopMode mode)
{
    Warehouse node;

    if (!warehouse_open_node(controller, number, twin, &node))
        return false;

    bool stopped = server_stop(&node, mode);

    annex_remove(&node);
    warehouse_close(&node);
    return stopped;
}

/* A primary that stops first hands its standby the rest of its log. */
bool nodes_stop(const Warehouse *controller, StopMode mode)
{
    bool stopped = false;

    standbys_await(controller);
    for (int number = warehouse_node_count(controller); number > 0; number--) {
        Twin primary = apparent_primary(controller, number);

        stopped |= stop_twin(controller, number, primary, mode);
        stopped |= stop_twin(controller, number, other_twin(primary), mode);
    }
    return stopped;
}

char *node_url(const Warehouse *controller, const char *name, bool wants_standby)
{
    char *end = NULL;
    long number = strncmp(name, "node", strlen("node")) == 0 ? strtol(name + strlen("node"), &end, 10) : 0;
    Warehouse node;
    Server server;

    if (number < 1 || number > warehouse_node_count(controller) || *end)
        fatal("the warehouse has no local node \"%s\"", name);
    if (wants_standby && !fallback_is_enabled(controller))
        fatal("%s has no standby; run \"aisle start --fallback\"", name);

    Twin primary = apparent_primary(controller, (int)number);

    if ((wants_standby && !twin_is_standby(controller, (int)number, other_twin(primary))) ||
        !warehouse_open_node(controller, (int)number, wants_standby ? other_twin(primary) : primary, &node) ||
        !server_wait(&node, 0, &server))
        fatal("%s%s is not running; run \"aisle start\"", wants_standby ? "the standby of " : "", name);
    warehouse_close(&node);
    return server_url(&server, "postgres");
}
