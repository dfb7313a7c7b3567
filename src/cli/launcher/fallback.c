/*
 * fallback.c
 *    Builds a local node's standby with pg_basebackup, and tells the controller of it.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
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

int standbys_lock(const Warehouse *controller)
{
    int lock = open_directory(controller->dir, "nodes");

    if (flock(lock, LOCK_EX) != 0)
        fatal("could not lock \"%s/nodes\": %m", controller->path);
    return lock;
}

void standbys_await(const Warehouse *controller)
{
    if (fallback_is_enabled(controller))
        close(standbys_lock(controller));
}

static bool is_true(const Server *server, const char *sql, const char *parameter)
{
    PGconn *conn = server_connect(server, "postgres");
    bool holds = query_holds(conn, sql, parameter);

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

static bool is_recorded_standby(const Server *controller, int number, Twin twin)
{
    return is_recorded(controller, "SELECT true FROM aisle.standbys WHERE standby_host = $1", number, twin);
}

static bool is_synchronous(const Server *controller, int number, Twin twin)
{
    return is_recorded(controller, "SELECT state = 'synchronous' FROM aisle.standbys WHERE standby_host = $1",
                       number, twin);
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

ServerState open_twin(const GridStart *grid, int number, Twin twin, Launch *launch)
{
    Server server;

    *launch = (Launch){.controller = &grid->controller->warehouse,
                       .servers = grid->controller->servers,
                       .skips_sync = grid->controller->skips_sync};
    warehouse_create_node(launch->controller, number, twin, &launch->warehouse);
    warehouse_lock(&launch->warehouse);
    return server_await(&launch->warehouse, 0, &server);
}

void standby_resume(const GridStart *grid, int number, Twin twin)
{
    const Warehouse *controller = &grid->controller->warehouse;
    Launch standby;
    Server server;

    /* After a promotion that was cut short, it is a standby only in the record, and the call needs it again.
     */
    if (!twin_is_standby(controller, number, twin) &&
        !(twin_has_data(controller, number, twin) && is_synchronous(grid->server, number, twin)))
        return;

    ServerState state = open_twin(grid, number, twin, &standby);

    /* No session is lost with it, and commits may be waiting for it. */
    if (state == SERVER_FROZEN) {
        note("the standby of node%d does not answer, so it is started again", number);
        server_stop(&standby.warehouse, STOP_AT_ONCE);
    }
    if (state != SERVER_UP) {
        prepare_directory(&standby);

        char *error = start_server(&standby, grid->settings, grid->setting_count, &server);

        if (error)
            note("the standby of node%d did not start:\n%s", number, error);
        free(error);
        release_directory(&standby);
    }
    warehouse_close(&standby.warehouse);
}

/* The controller waits for the standby before it commits, so the node need not.  The copy inherits these. */
static void write_twin_settings(const Warehouse *warehouse)
{
    become_server(warehouse);

    int data = open_directory(warehouse->dir, "data");

    write_text_file(data, FALLBACK_SETTINGS_FILE,
                    "wal_retrieve_retry_interval = 500ms\n"
                    "synchronous_standby_names = " SLOT "\n"
                    "synchronous_commit = local\n");
    close(data);
    become_self();
}

/* In the file that overrides the others, for a restored node may have a primary_conninfo from its past. */
static void make_copy_follow(const Warehouse *warehouse, int number, Twin primary)
{
    char *conninfo = format_text("host=/proc/self/cwd/../../node%d%s/socket port=5432 user=postgres "
                                 "application_name=" SLOT,
                                 number, twin_suffix(primary));
    Setting settings[] = {{"primary_conninfo", conninfo}, {"primary_slot_name", SLOT}};

    become_server(warehouse);

    int data = open_directory(warehouse->dir, "data.new");
    char *before = read_text_file(data, USER_SETTINGS_FILE);
    char *after = with_settings(before ? before : "", settings, ARRAY_LENGTH(settings));

    write_text_file(data, USER_SETTINGS_FILE, after);
    write_text_file(data, "standby.signal", "");
    close(data);
    become_self();
    free(conninfo);
    free(before);
    free(after);
}

static void administer(const Server *server, const char *database, int number, const char *sql)
{
    char *error = server_administer(server, database, sql);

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
        primary, "postgres", number,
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
    make_copy_follow(&standby.warehouse, number, other_twin(twin));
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

/* A local node as one of the controller's databases knows it.  A restore keeps the original's names. */
typedef struct KnownNode {
    int number;
    char *database;
    char *literal; /* its name, quoted */
} KnownNode;

static char *literal_in(const Server *controller, const char *database, int number)
{
    PGconn *conn = server_connect(controller, database);
    PGresult *extension = run_query(conn, "SELECT FROM pg_extension WHERE extname = 'aisle'", 0, NULL);
    char *host = node_host(number, FIRST_TWIN);
    PGresult *names =
        PQntuples(extension) == 0
            ? NULL
            : run_query(conn,
                        "SELECT quote_literal(name) FROM aisle.grid_node JOIN pg_foreign_server "
                        "ON srvname = name WHERE 'host=' || $1 = ANY (srvoptions)",
                        1, (const char *[]){host});
    char *literal = PQntuples(names) > 0 ? format_text("%s", PQgetvalue(names, 0, 0)) : NULL;

    free(host);
    PQclear(names);
    PQclear(extension);
    PQfinish(conn);
    return literal;
}

static bool find_known_node(const Server *controller, int number, KnownNode *node)
{
    PGconn *conn = server_connect(controller, "postgres");
    PGresult *databases =
        run_query(conn,
                  "SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2 "
                  "AND NOT datistemplate ORDER BY oid",
                  0, NULL);

    *node = (KnownNode){number};
    for (int i = 0; i < PQntuples(databases) && !node->database; i++) {
        node->literal = literal_in(controller, PQgetvalue(databases, i, 0), number);
        if (node->literal)
            node->database = format_text("%s", PQgetvalue(databases, i, 0));
    }
    PQclear(databases);
    PQfinish(conn);
    return node->database != NULL;
}

static void call_for_node(const GridStart *grid, const char *procedure, const KnownNode *node,
                          const char *more)
{
    char *sql = format_text("CALL aisle.%s(%s%s)", procedure, node->literal, more);

    administer(grid->server, node->database, node->number, sql);
    free(sql);
}

static void configure_primary(const Warehouse *controller, int number, Twin twin, const Server *server)
{
    Warehouse primary;

    if (!warehouse_open_node(controller, number, twin, &primary))
        return;
    write_twin_settings(&primary);
    kill(server->pid, SIGHUP);
    warehouse_close(&primary);
}

/* False if there is no primary to copy, or if a promotion has made `twin` the primary. */
static bool provide_server(const GridStart *grid, const KnownNode *node, Twin twin)
{
    const Warehouse *controller = &grid->controller->warehouse;
    int number = node->number;
    Server primary, standby;

    if (!find_twin(controller, number, other_twin(twin), &primary))
        return false;
    if (twin_is_standby(controller, number, twin) && find_twin(controller, number, twin, &standby) &&
        is_true(&primary, "SELECT wal_status <> 'lost' FROM pg_replication_slots WHERE slot_name = $1", SLOT))
        return true;

    /* In this order: once no standby is recorded, nothing can be promoted. */
    if (is_recorded_standby(grid->server, number, twin))
        call_for_node(grid, "drop_standby", node, "");
    if (recorded_primary(grid->server, number) == twin)
        return false;
    configure_primary(controller, number, other_twin(twin), &primary);
    build(grid, &primary, number, twin);
    return true;
}

void standby_provide(const GridStart *grid, int number)
{
    Twin twin = other_twin(recorded_primary(grid->server, number));
    KnownNode node;

    if (!find_known_node(grid->server, number, &node))
        return;
    if (provide_server(grid, &node, twin) && !is_synchronous(grid->server, number, twin)) {
        char *host = node_host(number, twin), *conninfo = format_text(", 'host=%s port=5432'", host);

        call_for_node(grid, "add_standby", &node, conninfo);
        free(host);
        free(conninfo);
    }
    free(node.database);
    free(node.literal);
}
