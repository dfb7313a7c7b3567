/*
 * fallback.c
 *    Builds a local node's standby with pg_basebackup, and tells the controller of it.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launcher/fallback.h"
#include "cli/launcher/files.h"
#include "cli/launcher/nodes.h"

#define ENABLED_FILE "nodes/fallback"
#define LAST_BUILT_FILE "nodes/node%d.standby"
#define SLOT "aisle_standby"

void fallback_enable(const Warehouse *controller)
{
    make_directories(controller->dir, "nodes", 0755);
    write_text_file(controller->dir, ENABLED_FILE, "");
}

bool fallback_is_enabled(const Warehouse *controller)
{
    return file_exists(controller->dir, ENABLED_FILE);
}

static bool is_true(const Server *server, const char *sql, const char *parameter)
{
    PGconn *conn = server_connect(server, "postgres");
    PGresult *result = run_query(conn, sql, parameter != NULL, &parameter);
    bool holds = PQntuples(result) > 0 && *PQgetvalue(result, 0, 0) == 't';

    PQclear(result);
    PQfinish(conn);
    return holds;
}

static bool is_recorded(const Server *controller, const char *sql, int number, Twin twin)
{
    char *host = node_host(number, twin);
    bool holds = is_true(controller, sql, host);

    free(host);
    return holds;
}

Twin recorded_primary(const Server *controller, int number)
{
    return is_recorded(controller, "SELECT true FROM aisle.standbys WHERE host = $1", number, SECOND_TWIN)
               ? SECOND_TWIN
               : FIRST_TWIN;
}

static bool twin_has(const Warehouse *controller, int number, Twin twin, const char *file)
{
    Warehouse node;

    if (!warehouse_open_node(controller, number, twin, &node))
        return false;
    become_server(&node);

    bool has = file_exists(node.dir, file);

    become_self();
    warehouse_close(&node);
    return has;
}

bool twin_has_data(const Warehouse *controller, int number, Twin twin)
{
    return twin_has(controller, number, twin, "data/PG_VERSION");
}

bool twin_is_standby(const Warehouse *controller, int number, Twin twin)
{
    return twin_has(controller, number, twin, "data/standby.signal");
}

Twin apparent_primary(const Warehouse *controller, int number)
{
    char *name = format_text(LAST_BUILT_FILE, number), *text = read_text_file(controller->dir, name);
    Twin built = text && strcmp(text, twin_suffix(FIRST_TWIN)) == 0 ? FIRST_TWIN : SECOND_TWIN;

    free(name);
    free(text);
    return twin_has_data(controller, number, built) && !twin_is_standby(controller, number, built)
               ? built
               : other_twin(built);
}

bool open_twin(const GridStart *grid, int number, Twin twin, Launch *launch)
{
    Server server;

    *launch = (Launch){.controller = &grid->controller->warehouse,
                       .servers = grid->controller->servers,
                       .skips_sync = grid->controller->skips_sync};
    warehouse_create_node(launch->controller, number, twin, &launch->warehouse);
    warehouse_lock(&launch->warehouse);
    return !server_wait(&launch->warehouse, 0, &server);
}

void standby_resume(const GridStart *grid, int number, Twin twin)
{
    Launch standby;
    Server server;

    if (!twin_is_standby(&grid->controller->warehouse, number, twin))
        return;
    if (open_twin(grid, number, twin, &standby)) {
        prepare_directory(&standby);

        char *error = start_server(&standby, grid->settings, grid->setting_count, &server);

        if (error)
            note("the standby of node%d did not start:\n%s", number, error);
        free(error);
        release_directory(&standby);
    }
    warehouse_close(&standby.warehouse);
}

/* Each twin names the other, which matters only while it is the standby. */
static void write_twin_settings(const Warehouse *warehouse, const char *data_name, int number, Twin twin)
{
    char *text =
        format_text("primary_conninfo = 'host=/proc/self/cwd/../../node%d%s/socket port=5432 user=postgres "
                    "application_name=" SLOT "'\n"
                    "primary_slot_name = " SLOT "\n"
                    "wal_retrieve_retry_interval = 500ms\n\n"
                    "# The controller waits for the standby before it commits, so the node need not.\n"
                    "synchronous_standby_names = " SLOT "\n"
                    "synchronous_commit = local\n",
                    number, twin_suffix(other_twin(twin)));

    become_server(warehouse);

    int data = open_directory(warehouse->dir, data_name);

    write_text_file(data, FALLBACK_SETTINGS_FILE, text);
    close(data);
    become_self();
    free(text);
}

static void administer(const Server *server, int number, const char *sql)
{
    char *error = server_administer(server, "postgres", sql);

    if (error)
        fatal("could not give node%d a standby:\n%s", number, error);
}

static void copy_primary(Launch *standby, const Server *primary, int number, Twin twin)
{
    char *pgdata = format_text("--pgdata=%s/data.new", standby->home);
    char *host = format_text("--host=" INHERITED_WAREHOUSE "/../node%d%s/socket", number,
                             twin_suffix(other_twin(twin)));
    const char *program = PG_BINDIR "/pg_basebackup", *slot = "--slot=" SLOT;
    const char *argv[] = {program,
                          pgdata,
                          host,
                          slot,
                          "--create-slot",
                          "--port=5432",
                          "--username=postgres",
                          "--checkpoint=fast",
                          "--no-manifest",
                          is_true(primary, "SELECT current_setting('fsync')::bool", NULL) ? NULL
                                                                                          : "--no-sync",
                          NULL};

    administer(
        primary, number,
        "DO $$BEGIN "
        "PERFORM pg_terminate_backend(active_pid, 10000) FROM pg_replication_slots WHERE slot_name = '" SLOT
        "'; "
        "PERFORM pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '" SLOT "'; "
        "END$$");
    make_server_directory(&standby->warehouse, standby->warehouse.dir, "data.new");

    char *error = run_logged(standby, argv);

    if (error)
        fatal("could not copy node%d for its standby:\n%s", number, error);
    free(pgdata);
    free(host);
}

static void build(const GridStart *grid, const Server *primary, int number, Twin twin)
{
    const Warehouse *controller = &grid->controller->warehouse;
    char *last_built = format_text(LAST_BUILT_FILE, number);
    Launch standby;
    Server server;

    note("making a standby of node%d", number);
    if (warehouse_open_node(controller, number, twin, &standby.warehouse)) {
        server_stop(&standby.warehouse, STOP_AT_ONCE);
        warehouse_close(&standby.warehouse);
    }
    open_twin(grid, number, twin, &standby);
    prepare_directory(&standby);
    copy_primary(&standby, primary, number, twin);
    write_twin_settings(&standby.warehouse, "data.new", number, twin);
    become_server(&standby.warehouse);
    write_text_file(standby.warehouse.dir, "data.new/standby.signal", "");
    become_self();
    remove_tree(standby.warehouse.dir, "data");
    publish_cluster(&standby.warehouse);
    write_text_file(controller->dir, last_built, twin_suffix(twin));

    char *error = start_server(&standby, NULL, 0, &server);

    if (error)
        fatal("the standby of node%d did not start:\n%s", number, error);
    release_directory(&standby);
    warehouse_close(&standby.warehouse);
    free(last_built);
}

static bool find_twin(const Warehouse *controller, int number, Twin twin, Server *server)
{
    Warehouse node;

    if (!warehouse_open_node(controller, number, twin, &node))
        return false;

    bool running = server_find(&node, server);

    warehouse_close(&node);
    return running;
}

static void call_for_node(const GridStart *grid, const char *procedure, int number, const char *more)
{
    char *sql = format_text("CALL aisle.%s('node%d'%s)", procedure, number, more);

    administer(grid->server, number, sql);
    free(sql);
}

static void configure_primary(const Warehouse *controller, int number, Twin twin, const Server *server)
{
    Warehouse primary;

    if (!warehouse_open_node(controller, number, twin, &primary))
        return;
    write_twin_settings(&primary, "data", number, twin);
    kill(server->pid, SIGHUP);
    warehouse_close(&primary);
}

void standby_provide(const GridStart *grid, int number, Twin twin)
{
    const Warehouse *controller = &grid->controller->warehouse;
    Server primary, standby;

    if (!find_twin(controller, number, other_twin(twin), &primary) ||
        !is_recorded(grid->server,
                     "SELECT true FROM aisle.grid_node JOIN pg_foreign_server ON srvname = name "
                     "WHERE 'host=' || $1 = ANY (srvoptions) AND $1 LIKE '%/' || name || '/socket'",
                     number, FIRST_TWIN))
        return;
    if (!twin_is_standby(controller, number, twin) || !find_twin(controller, number, twin, &standby) ||
        !is_true(&primary, "SELECT wal_status <> 'lost' FROM pg_replication_slots WHERE slot_name = $1",
                 SLOT)) {
        if (is_recorded(grid->server, "SELECT true FROM aisle.standbys WHERE standby_host = $1", number,
                        twin))
            call_for_node(grid, "drop_standby", number, "");
        configure_primary(controller, number, other_twin(twin), &primary);
        build(grid, &primary, number, twin);
    }
    if (is_recorded(grid->server, "SELECT state = 'synchronous' FROM aisle.standbys WHERE standby_host = $1",
                    number, twin))
        return;

    char *host = node_host(number, twin), *conninfo = format_text(", 'host=%s port=5432'", host);

    call_for_node(grid, "add_standby", number, conninfo);
    free(host);
    free(conninfo);
}
