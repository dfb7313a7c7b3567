/*
 * restore.c
 *    aisle restore: makes a private warehouse of a backup, with a local node for each of its nodes.
 *
 * Until its catalogs name the new nodes, the controller runs with no background process, and no other command
 * starts it.  So it never reaches the original's nodes.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/backup/contents.h"
#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/launch.h"
#include "cli/launcher/nodes.h"
#include "cli/launcher/steps.h"

#define ACCESS_RULES                                                                                         \
    "local all all trust\n"                                                                                  \
    "local replication all trust\n"                                                                          \
    "host all all 127.0.0.0/8 scram-sha-256\n"

/* The server may also be a node of another grid. */
#define NODE_DATABASE_PATTERN "^aisle_[0-9]{18,}_[0-9]+_[0-9]+$"

/* What ties a server to its original's surroundings. */
static const Setting cut_ties[] = {{"listen_addresses", ""},
                                   {"archive_mode", "off"},
                                   {"synchronous_standby_names", ""},
                                   {"primary_conninfo", ""},
                                   {"restore_command", ""}};

static void set_aside(int data, const char *name)
{
    char *kept = format_text("%s.original", name);

    if (file_exists(data, name) && renameat(data, name, data, kept) != 0)
        fatal("could not rename \"%s\": %m", name);
    free(kept);
}

/* Another server's settings name its own files, libraries and ports. */
static void replace_settings(int data)
{
    char *original = read_text_file(data, "postgresql.conf");

    set_aside(data, "postgresql.conf");
    set_aside(data, USER_SETTINGS_FILE);
    set_aside(data, "pg_hba.conf");
    write_text_file(data, "postgresql.conf", original ? original : "");
    write_first_settings(data);
    write_text_file(data, USER_SETTINGS_FILE, "max_prepared_transactions = 200\n"); /* it may have some */
    write_text_file(data, "pg_hba.conf", ACCESS_RULES);
    write_text_file(data, "pg_ident.conf", "");
    free(original);
}

static void keep_settings(int data)
{
    char *own = read_text_file(data, USER_SETTINGS_FILE), *edited = read_text_file(data, "postgresql.conf");
    char *text = format_text("%s", own ? own : "");

    for (size_t i = 0; i <= ARRAY_LENGTH(cut_ties); i++) {
        Setting tie = i < ARRAY_LENGTH(cut_ties) ? cut_ties[i] : (Setting){"port", "5432"};
        char *before = text;

        if (strcasestr(text, tie.name) || (edited && strcasestr(edited, tie.name))) {
            text = with_settings(before, &tie, 1);
            free(before);
        }
    }
    write_text_file(data, USER_SETTINGS_FILE, text);
    free(own);
    free(edited);
    free(text);
}

static void prepare_recovery(const Warehouse *warehouse)
{
    become_server(warehouse);

    int data = open_directory(warehouse->dir, "data.new");

    if (file_exists(data, "aisle.conf"))
        keep_settings(data);
    else
        replace_settings(data);
    remove_tree(data, FALLBACK_SETTINGS_FILE);
    remove_tree(data, "aisle_nodes"); /* the original's addresses and passwords */
    remove_tree(data, "backup_manifest");
    write_text_file(data, "recovery.signal", "");
    close(data);
    become_self();
}

static void copy_in(const Warehouse *warehouse, const char *path, const CopiedServer *copied)
{
    char *name = format_text("%s/%s", path, copied->name);
    int from = open_directory(AT_FDCWD, name);

    /* It is the caller's until it is whole, for the server's account may not read the backup. */
    remove_tree(warehouse->dir, "data.new");
    make_directories(warehouse->dir, "data.new", 0700);

    int to = open_directory(warehouse->dir, "data.new");

    copy_tree(from, to);
    give_tree(to, warehouse->server_uid, warehouse->server_gid);
    prepare_recovery(warehouse);
    publish_cluster(warehouse); /* recovery begins by syncing it */
    close(from);
    close(to);
    free(name);
}

static PGconn *connect_as(const Server *server, const char *user, const char *database)
{
    char *url = server_url(server, "postgres");
    const char *keys[] = {"dbname", "dbname", "user", "options", NULL};
    const char *values[] = {url, database, user, ADMINISTRATOR_OPTIONS, NULL};
    PGconn *conn = PQconnectdbParams(keys, values, true);

    if (PQstatus(conn) != CONNECTION_OK)
        fatal("%s", PQerrorMessage(conn));
    free(url);
    return conn;
}

static void run_unless(PGconn *conn, const char *query, const char *sql)
{
    if (!has_rows(conn, query))
        run_sql(conn, sql);
}

/* What a private warehouse takes for granted. */
static void provide_postgres(const Server *server, const CopiedServer *copied)
{
    PGconn *conn = connect_as(server, copied->user, copied->database);

    run_unless(conn, "SELECT FROM pg_roles WHERE rolname = 'postgres'", "CREATE ROLE postgres");
    run_sql(conn, "ALTER ROLE postgres SUPERUSER LOGIN");
    run_unless(conn, "SELECT FROM pg_database WHERE datname = 'postgres'",
               "CREATE DATABASE postgres TEMPLATE template0");
    PQfinish(conn);
}

static void allow_connections(PGconn *conn, const char *database, bool allows)
{
    PQclear(run_query(conn, "UPDATE pg_database SET datallowconn = $2 WHERE datname = $1", 2,
                      (const char *[]){database, allows ? "t" : "f"}));
}

static void in_each_database(const Server *server, const Contents *contents,
                             void (*work)(PGconn *conn, unsigned database, const Contents *contents))
{
    PGconn *conn = connect_as(server, "postgres", "postgres");
    PGresult *databases =
        run_query(conn,
                  "SELECT oid, datname, datallowconn FROM pg_database WHERE datname <> "
                  "'template0' AND datconnlimit <> -2 AND datname !~ '" NODE_DATABASE_PATTERN "'",
                  0, NULL);

    for (int i = 0; i < PQntuples(databases); i++) {
        const char *name = PQgetvalue(databases, i, 1);
        bool is_closed = *PQgetvalue(databases, i, 2) != 't';

        if (is_closed)
            allow_connections(conn, name, true);

        PGconn *own = connect_as(server, "postgres", name);

        work(own, (unsigned)strtoul(PQgetvalue(databases, i, 0), NULL, 10), contents);
        PQfinish(own);
        if (is_closed)
            allow_connections(conn, name, false);
    }
    PQclear(databases);
    PQfinish(conn);
}

/* A node that the backup does not have is left with an address that leads nowhere. */
static void rewire(PGconn *conn, unsigned database, const Contents *contents)
{
    char *sql;
    size_t length;
    FILE *out = open_text(&sql, &length);

    fputs("DO $$DECLARE node record; subscription name; BEGIN "
          "FOR subscription IN SELECT subname FROM pg_subscription, pg_database "
          "WHERE subdbid = pg_database.oid AND datname = current_database() LOOP "
          "EXECUTE format('ALTER SUBSCRIPTION %I DISABLE', subscription); "
          "EXECUTE format('ALTER SUBSCRIPTION %I SET (slot_name = NONE)', subscription); END LOOP; "
          "IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'aisle') THEN RETURN; END IF; "
          "FOR node IN SELECT name, CASE id WHEN 0 THEN 0",
          out);
    for (int i = 0; i < contents->node_count; i++)
        if (contents->nodes[i].database == database)
            fprintf(out, " WHEN %d THEN %d", contents->nodes[i].id, contents->nodes[i].number);
    fputs(" ELSE 0 END AS number FROM aisle.grid_node LOOP "
          "UPDATE pg_foreign_server SET srvoptions = ARRAY['host=" NODE_HOST_START
          "' || node.number || '/socket', "
          "'port=5432', 'dbname=postgres'] WHERE srvname = node.name; "
          "UPDATE pg_user_mapping SET umoptions = '{user=postgres}' FROM pg_foreign_server AS server "
          "WHERE server.oid = umserver AND srvname = node.name; "
          "END LOOP; END$$",
          out);
    close_text(out);
    run_sql(conn, sql);
    run_sql(conn, "DELETE FROM pg_shseclabel WHERE provider LIKE 'aisle server %'");
    free(sql);
}

static void claim(PGconn *conn, unsigned database, const Contents *contents)
{
    for (int i = 0; i < contents->node_count; i++) {
        if (contents->nodes[i].database == database) {
            run_sql(conn, "CALL aisle.claim_nodes()");
            return;
        }
    }
}

static void recover(Launch *launch, const char *path, const Contents *contents, const CopiedServer *copied)
{
    char *point = format_text("--recovery_target_name=%s", contents->point);
    const char *overrides[] = {point,
                               "--recovery_target_action=promote",
                               "--recovery_target_timeline=current",
                               "--restore_command=false",
                               "--hot_standby=off",
                               "--max_worker_processes=0",
                               "--max_prepared_transactions=1000",
                               "--autovacuum=off",
                               NULL};
    Server server;

    note("restoring %s", copied->name);
    launch->overrides = overrides;
    prepare_directory(launch);
    copy_in(&launch->warehouse, path, copied);

    char *error = start_server(launch, NULL, 0, &server);

    if (error)
        fatal("could not recover %s:\n%s", copied->name, error);
    provide_postgres(&server, copied);
    /* A node's server may have databases of its own, with subscriptions, or with nodes that were not copied.
     */
    in_each_database(&server, launch->controller ? &(Contents){0} : contents, rewire);
    server_stop(&launch->warehouse, STOP_CLEANLY);
    launch->overrides = NULL;
    free(point);
}

static void clear_warehouse(const Warehouse *warehouse)
{
    server_stop(warehouse, STOP_AT_ONCE);
    nodes_stop(warehouse, STOP_AT_ONCE);
    write_text_file(warehouse->dir, RESTORING_FILE, "");
    remove_tree(warehouse->dir, "extension.sql");
    remove_tree(warehouse->dir, "data");
    remove_tree_but_mounts(warehouse->dir, "nodes");
}

static void restore_nodes(const Launch *controller, const char *path, const Contents *contents)
{
    for (int number = 1; number < controller->servers; number++) {
        Launch node = {.controller = &controller->warehouse, .servers = controller->servers};

        warehouse_create_node(node.controller, number, FIRST_TWIN, &node.warehouse);
        for (int i = 1; i < contents->server_count; i++) {
            if (contents->servers[i].number == number) {
                recover(&node, path, contents, &contents->servers[i]);
                release_directory(&node);
            }
        }
        warehouse_close(&node.warehouse);
    }
    if (controller->servers > 1)
        nodes_set_registered(&controller->warehouse, controller->servers - 1);
}

static void refuse_backup_inside(const char *path, const Warehouse *warehouse)
{
    size_t length = strlen(warehouse->path);

    if (strncmp(path, warehouse->path, length) == 0 && path[length] == '/')
        fatal("the backup is inside the warehouse that it would replace; move it out first");
}

/* The copy is renamed into its place, and that would fail only after the old files had gone. */
static void refuse_mount_in(const Warehouse *warehouse, const char *data)
{
    char *mount = find_mount_point(warehouse->dir, data);

    if (mount)
        fatal("cannot replace \"%s/%s\", which is a mount point; mount the disk above \"%s\" instead",
              warehouse->path, mount, data);
}

static void refuse_mounted_data(const Warehouse *warehouse)
{
    refuse_mount_in(warehouse, "data");
    if (!file_exists(warehouse->dir, "nodes"))
        return;

    DIR *nodes = list_directory(warehouse->dir, "nodes");

    for (const char *node; (node = next_entry(nodes));) {
        char *data = format_text("nodes/%s/data", node);

        refuse_mount_in(warehouse, data);
        free(data);
    }
    closedir(nodes);
}

static int run_restore(int argc, char **argv)
{
    static const struct option options[] = {{"replace", no_argument, NULL, 'r'}, {0}};
    static Contents contents;
    Launch controller = {.servers = 1};
    Warehouse *warehouse = &controller.warehouse;
    bool replaces = false;
    Server server;

    while (next_option(argc, argv, "", options) != -1)
        replaces = true;
    if (argc - optind != 1)
        usage_error("name one backup's directory");
    if (target.url)
        usage_error("a backup cannot be restored into a running server; name a directory for it with -D");

    char *path = realpath(argv[optind], NULL);

    if (!path)
        fatal("could not open \"%s\": %m", argv[optind]);
    contents = contents_read(path);
    contents_verify(path, &contents);
    for (int i = 1; i < contents.server_count; i++)
        if (contents.servers[i].number >= controller.servers)
            controller.servers = contents.servers[i].number + 1;

    prepare_environment();
    warehouse_create(warehouse);
    warehouse_lock(warehouse);
    if (!file_exists(warehouse->dir, RESTORING_FILE) &&
        (file_exists(warehouse->dir, "data") || file_exists(warehouse->dir, "nodes"))) {
        if (!replaces)
            fatal("there is a warehouse in %s already; name another directory with -D, or add --replace",
                  warehouse->path);
        if (server_find(warehouse, &server))
            fatal("the warehouse in %s is running; stop it before replacing it", warehouse->path);
    }
    refuse_backup_inside(path, warehouse);
    refuse_mounted_data(warehouse);
    clear_warehouse(warehouse);
    recover(&controller, path, &contents, &contents.servers[0]);
    restore_nodes(&controller, path, &contents);
    release_directory(&controller);
    warehouse_close(warehouse);

    launch(NULL, 0, &server);
    in_each_database(&server, &contents, claim);
    if (warehouse_open(warehouse))
        remove_tree(warehouse->dir, RESTORING_FILE);
    note("restored into %s, and started", warehouse->path);
    free(path);
    return 0;
}

const Command restore_command = {
    .name = "restore",
    .arguments = "[--replace] DIR",
    .summary = "make a private warehouse from a backup",
    .help = "Checks the backup in DIR, copies it into the warehouse's directory, and starts it.  Every node "
            "becomes a\n"
            "local node, so the original grid is never touched.\n\n"
            "      --replace   delete the stopped warehouse that is in the directory\n",
    .run = run_restore,
};
