/*
 * launch.c
 *    The steps of a start.  Each can be interrupted: the next start finishes or redoes it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launcher/companion.h"
#include "cli/launcher/fallback.h"
#include "cli/launcher/files.h"
#include "cli/launcher/launch.h"
#include "cli/launcher/nodes.h"
#include "cli/launcher/prefix.h"
#include "cli/launcher/steps.h"

#define LOG_ROTATION_BYTES (16 << 20)
#define MOST_ARGUMENTS 32

/* A socket's path holds 107 bytes, and the server's other paths 1023. */
#define MAX_SOCKET_HOME (107 - (sizeof "/socket/.s.PGSQL.65535" - 1))
#define MAX_SERVER_HOME 512

static void open_log(Launch *launch)
{
    int dir = launch->warehouse.dir;
    struct stat status;

    if (fstatat(dir, "server.log", &status, 0) == 0 && status.st_size > LOG_ROTATION_BYTES)
        renameat(dir, "server.log", dir, "server.log.old");
    launch->log = openat(dir, "server.log", O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (launch->log < 0)
        fatal("could not open \"%s/server.log\": %m", launch->warehouse.path);
}

static pid_t spawn_logged(Launch *launch, const char *const *argv)
{
    launch->log_start = lseek(launch->log, 0, SEEK_END);
    return server_spawn(&launch->warehouse, argv, launch->log, launch->annex);
}

/* The end of what the last program logged. */
static char *log_excerpt(const Launch *launch)
{
    char text[4096];
    off_t tail = lseek(launch->log, 0, SEEK_END) - (off_t)sizeof text;
    ssize_t length =
        pread(launch->log, text, sizeof text, tail > launch->log_start ? tail : launch->log_start);

    return format_text("%.*s", length > 0 ? (int)length : 0, text);
}

char *run_logged(Launch *launch, const char *const *argv)
{
    int status;

    return waitpid(spawn_logged(launch, argv), &status, 0) < 0 || status != 0 ? log_excerpt(launch) : NULL;
}

/*
 * The server inherits this lock, so it also shows a server that another container runs in this directory,
 * whose processes we cannot see.  Once it is ours, postmaster.pid is certainly stale.
 */
static void claim_directory(const Warehouse *warehouse)
{
    server_stop(warehouse, STOP_CLEANLY);
    for (int pauses = 0; flock(warehouse->dir, LOCK_EX | LOCK_NB) != 0; pauses++, pause_briefly()) {
        if (pauses == 1000)
            fatal("\"%s\" is in use by a server in another container, or by a program that its last server "
                  "began",
                  warehouse->path);
    }
    become_server(warehouse);
    remove_tree(warehouse->dir, "data/postmaster.pid");
    become_self();
}

/* Whether the path can stand unquoted in a URL, a list of hosts and a setting. */
static bool is_plain(const char *path)
{
    return !path[strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-")];
}

static bool path_suits_server(const Warehouse *warehouse)
{
    const char *path = warehouse->path;

    return strlen(path) <= MAX_SERVER_HOME && !strpbrk(path, "\r\n:") && server_can_reach(warehouse, path);
}

/*
 * Where the server cannot use the warehouse's path (under /root, say), it reaches its data through an
 * inherited descriptor, which needs no right to the directories above.
 */
static void lay_out(Launch *launch)
{
    const Warehouse *warehouse = &launch->warehouse;
    const char *path = warehouse->path;
    const Warehouse *prefix_owner = launch->controller ? launch->controller : warehouse;
    bool suits_server = path_suits_server(warehouse);
    bool suits_socket = suits_server && strlen(path) <= MAX_SOCKET_HOME && is_plain(path);

    if (!server_can_reach(warehouse, PG_BINDIR "/postgres"))
        fatal("user %u, the server's account, cannot run " PG_BINDIR "/postgres: %m", warehouse->server_uid);
    launch->annex = -1;
    if (!suits_socket) {
        launch->annex = annex_create(warehouse);
        flock(launch->annex, LOCK_SH); /* systemd's cleaner of /tmp spares a locked directory */
    }
    launch->home = format_text("%s", suits_server ? path : INHERITED_WAREHOUSE);
    launch->socket_home = suits_socket ? format_text("%s", path) : annex_path(warehouse);
    launch->prefix_home =
        path_suits_server(prefix_owner) ? format_text("%s", prefix_owner->path) : annex_path(prefix_owner);
    launch->prefix_dir = suits_server ? warehouse->dir : launch->annex;
    make_server_directory(warehouse, suits_socket ? warehouse->dir : launch->annex, "socket");
    if (!launch->controller)
        prefix_create(launch->prefix_dir);
    else if (!suits_socket)
        make_server_directory(warehouse, warehouse->dir, "socket");
}

void publish_cluster(const Warehouse *warehouse)
{
    remove_tree(warehouse->dir, "extension.sql");
    if (renameat(warehouse->dir, "data.new", warehouse->dir, "data") != 0 || fsync(warehouse->dir) != 0)
        fatal("could not create \"%s/data\": %m", warehouse->path);
}

void create_cluster(Launch *launch)
{
    const Warehouse *warehouse = &launch->warehouse;
    char *pgdata = format_text("--pgdata=%s/data.new", launch->home);
    const char *initdb = PG_BINDIR "/initdb";
    const char *argv[] = {initdb,
                          pgdata,
                          "--username=postgres",
                          "--encoding=UTF8",
                          "--locale=C",
                          "--lc-ctype=C.UTF-8",
                          "--auth-local=trust",
                          "--auth-host=scram-sha-256",
                          "--data-checksums",
                          "--no-instructions",
                          launch->skips_sync ? "--no-sync" : NULL,
                          NULL};

    if (!launch->controller)
        note("creating a warehouse in %s", warehouse->path);
    make_server_directory(warehouse, warehouse->dir, "data.new");

    char *error = run_logged(launch, argv);

    if (error)
        fatal("could not create the warehouse:\n%s", error);
    free(pgdata);

    become_server(warehouse);

    int data = open_directory(warehouse->dir, "data.new");

    write_first_settings(data);
    close(data);
    become_self();
    publish_cluster(warehouse);
}

/* Of one that has never run, which is much quicker than initdb. */
void copy_cluster(const Warehouse *original, const Launch *launch)
{
    const Warehouse *warehouse = &launch->warehouse;
    make_server_directory(warehouse, warehouse->dir, "data.new");
    become_server(warehouse);

    int from = open_directory(original->dir, "data"), to = open_directory(warehouse->dir, "data.new");

    copy_tree(from, to);
    if (!launch->skips_sync && syncfs(to) != 0)
        fatal("could not write \"%s/data.new\": %m", warehouse->path);
    close(from);
    close(to);
    become_self();
    publish_cluster(warehouse);
}

static char *read_user_settings(const Warehouse *warehouse)
{
    become_server(warehouse);

    char *text = read_text_file(warehouse->dir, "data/" USER_SETTINGS_FILE);

    become_self();
    return text ? text : format_text("%s", "");
}

static void write_settings(const Launch *launch, const char *user_settings)
{
    const Warehouse *warehouse = &launch->warehouse;
    become_server(warehouse);

    int data = open_directory(warehouse->dir, "data");

    write_machine_settings(data, launch->servers, launch->controller != NULL);
    write_text_file(data, USER_SETTINGS_FILE, user_settings);
    close(data);
    become_self();
}

static char *set_password(const Warehouse *warehouse, const Server *server)
{
    unsigned long long random[2];

    if (getrandom(random, sizeof random, 0) != sizeof random)
        fatal("could not make a password: %m");

    char *password = format_text("%016llx%016llx", random[0], random[1]);
    char *sql = format_text("ALTER ROLE postgres PASSWORD '%s'", password);
    char *error = server_administer(server, "postgres", sql);

    write_text_file(warehouse->dir, "password", password);
    free(sql);
    free(password);
    return error;
}

/* template1 gets the extension too, because a new database's default access method is also aisle. */
static char *install_extension(const Warehouse *warehouse, const Server *server, const char *script)
{
    char *error = server_administer(server, "template1", "CREATE EXTENSION IF NOT EXISTS aisle");

    if (!error)
        error = server_administer(server, "postgres", "CREATE EXTENSION IF NOT EXISTS aisle");
    if (!error)
        error = set_password(warehouse, server);
    if (!error)
        write_text_file(warehouse->dir, "extension.sql", script);
    return error;
}

static char *prepare_databases(const Launch *launch, const Server *server)
{
    char *script = read_text_file(launch->prefix_dir, PREFIX_SCRIPT);

    if (!script)
        return format_text("the extension has no script for version " AISLE_VERSION);

    char *installed = read_text_file(launch->warehouse.dir, "extension.sql");
    char *error = NULL;

    if (!server_has_extension(&launch->warehouse, server))
        error = format_text("shared_preload_libraries must include aisle");
    else if (!installed)
        error = install_extension(&launch->warehouse, server, script);
    else if (strcmp(script, installed) != 0)
        note("this build's SQL functions and views differ from those that the warehouse was created with");
    free(script);
    free(installed);
    return error;
}

static pid_t spawn_server(Launch *launch)
{
    char *postgres = format_text("%s/" PREFIX_POSTGRES, launch->prefix_home);
    char *data = format_text("%s/data", launch->home);
    /* The controller finds a node's socket in the node's directory, wherever users find it. */
    char *socket =
        format_text("%s/socket%s", launch->socket_home,
                    launch->controller && launch->annex >= 0 ? "," INHERITED_WAREHOUSE "/socket" : "");
    char *libraries =
        format_text("--dynamic_library_path=%s/" PREFIX_LIBRARIES ":$libdir", launch->prefix_home);
    char *extensions =
        format_text("--extension_control_path=%s/" PREFIX_SHARE ":$system", launch->prefix_home);
    const char *argv[MOST_ARGUMENTS + 1] = {postgres, "-D", data, "-k", socket};
    int count = 5;

    /* Some builds, as conda-forge's, ignore where postgres is.  From 18 on, settings can say where to look.
     */
    if (PG_MAJOR >= 18) {
        argv[count++] = libraries;
        argv[count++] = extensions;
    }
    for (const char *const *option = launch->overrides; option && *option && count < MOST_ARGUMENTS; option++)
        argv[count++] = *option;

    pid_t postmaster = spawn_logged(launch, argv);

    free(postgres);
    free(data);
    free(socket);
    free(libraries);
    free(extensions);
    return postmaster;
}

static char *run_server(Launch *launch, Server *server)
{
    if (!server_wait(&launch->warehouse, spawn_server(launch), server))
        return log_excerpt(launch);
    if (launch->controller || launch->overrides)
        return NULL;

    char *error = prepare_databases(launch, server);

    return error ? error : companion_start(&launch->warehouse, server);
}

void prepare_directory(Launch *launch)
{
    claim_directory(&launch->warehouse);
    open_log(launch);
    lay_out(launch);
}

void release_directory(Launch *launch)
{
    free(launch->home);
    free(launch->socket_home);
    free(launch->prefix_home);
    close(launch->log);
    if (launch->annex >= 0)
        close(launch->annex);
}

char *start_server(Launch *launch, const Setting *settings, size_t setting_count, Server *server)
{
    const Warehouse *warehouse = &launch->warehouse;
    char *before = read_user_settings(warehouse);
    char *after = with_settings(before, settings, setting_count);

    write_settings(launch, after);

    char *error = run_server(launch, server);

    if (error) {
        server_stop(warehouse, STOP_CLEANLY);
        write_settings(launch, before);
        annex_remove(warehouse);
    }
    free(before);
    free(after);
    return error;
}

static char *describe_failure(const char *server, size_t setting_count, const char *error)
{
    return format_text("%s did not start%s:\n%s", server,
                       setting_count ? ", so the new settings are not kept" : "", error);
}

static void require_settings_in_force(const Warehouse *warehouse, const Setting *settings,
                                      size_t setting_count)
{
    char *before = read_user_settings(warehouse);
    char *after = with_settings(before, settings, setting_count);

    if (strcmp(before, after) != 0)
        fatal("the warehouse is running with other settings; run \"aisle stop\" first, or use ALTER SYSTEM");
    free(before);
    free(after);
}

/* False if the node has lost its data.  An empty server must not take its place, and then its standby's. */
static bool provide_cluster(Launch *node, int number, Twin twin, const Warehouse **original)
{
    if (twin_has_data(node->controller, number, twin))
        return true;
    if (twin == SECOND_TWIN || twin_has_data(node->controller, number, SECOND_TWIN))
        return false;
    if (*original) {
        copy_cluster(*original, node);
    } else {
        note("creating nodes");
        create_cluster(node);
        *original = &node->warehouse;
    }
    return true;
}

static char *describe_frozen(int number, bool has_standby)
{
    return has_standby
               ? format_text("node%d is running, but does not answer; CALL aisle.promote_node('node%d') "
                             "puts its standby in its place, and \"aisle stop --force\" ends it",
                             number, number)
               : format_text("node%d is running, but does not answer; \"aisle stop --force\" ends it",
                             number);
}

/* One that fails keeps no other from starting.  Returns the first failure. */
static char *start_primaries(const GridStart *grid, const Twin *primaries, int count)
{
    Launch *nodes = xcalloc(count, sizeof *nodes);
    bool *is_whole = xcalloc(count, sizeof *is_whole);
    const Warehouse *original = NULL;
    char *failure = NULL;
    Server server;

    for (int i = 0; i < count; i++) {
        ServerState state = open_twin(grid, i + 1, primaries[i], &nodes[i]);

        if (state == SERVER_FROZEN && !failure)
            failure =
                describe_frozen(i + 1, twin_is_standby(nodes[i].controller, i + 1, other_twin(primaries[i])));
        if (state == SERVER_DOWN) {
            prepare_directory(&nodes[i]);
            is_whole[i] = provide_cluster(&nodes[i], i + 1, primaries[i], &original);
        }
    }
    for (int i = 0; i < count; i++) {
        if (nodes[i].home) {
            char *name = format_text("node%d", i + 1);
            char *error = is_whole[i]
                              ? start_server(&nodes[i], grid->settings, grid->setting_count, &server)
                              : format_text("its data is gone; CALL aisle.promote_node('%s') puts its "
                                            "standby in its place",
                                            name);

            if (error && !failure)
                failure = describe_failure(name, is_whole[i] ? grid->setting_count : 0, error);
            release_directory(&nodes[i]);
            free(name);
            free(error);
        }
        warehouse_close(&nodes[i].warehouse);
    }
    free(nodes);
    free(is_whole);
    return failure;
}

/* A node that waited for a standby by itself would hang once that was lost or promoted. */
static bool is_for_nodes(const Setting *setting)
{
    static const char *const controllers_own[] = {"port", "listen_addresses", "synchronous_commit",
                                                  "synchronous_standby_names"};

    for (size_t i = 0; i < ARRAY_LENGTH(controllers_own); i++)
        if (strcasecmp(setting->name, controllers_own[i]) == 0)
            return false;
    return true;
}

static void provide_standbys(const GridStart *grid, int count)
{
    int lock = standbys_lock(&grid->controller->warehouse);

    flock(grid->controller->warehouse.lock, LOCK_UN);
    for (int number = 1; number <= count; number++)
        standby_provide(grid, number);
    close(lock);
}

static void start_nodes(const Launch *controller, const Server *server, const Setting *settings,
                        size_t setting_count)
{
    int count = controller->servers - 1;
    bool has_fallback = fallback_is_enabled(&controller->warehouse);
    Setting *passed = xcalloc(setting_count, sizeof *passed);
    Twin *primaries = xcalloc(count, sizeof *primaries);
    GridStart grid = {controller, server, passed};

    for (size_t i = 0; i < setting_count; i++)
        if (is_for_nodes(&settings[i]))
            passed[grid.setting_count++] = settings[i];
    standbys_await(&controller->warehouse);
    for (int i = 0; i < count && has_fallback; i++) {
        primaries[i] = recorded_primary(server, i + 1);
        standby_resume(&grid, i + 1, other_twin(primaries[i]));
    }

    char *failure = start_primaries(&grid, primaries, count);

    if (failure)
        fatal("%s", failure);
    nodes_register(&controller->warehouse, server, count);
    if (has_fallback)
        provide_standbys(&grid, count);
    free(passed);
    free(primaries);
}

mode_t prepare_environment(void)
{
    /* Either could send a connection to the private socket somewhere else. */
    unsetenv("PGHOSTADDR");
    unsetenv("PGSERVICE");
    return umask(022);
}

/* With a node_count of -1, the nodes of a warehouse that is running are left as they are. */
bool launch_with_nodes(const Setting *settings, size_t setting_count, int node_count, bool wants_fallback,
                       Server *server)
{
    Launch launch = {0};
    Warehouse *warehouse = &launch.warehouse;
    mode_t user_mask = prepare_environment();

    for (size_t i = 0; i < setting_count; i++)
        if (strcasecmp(settings[i].name, "fsync") == 0)
            launch.skips_sync = strcasecmp(settings[i].value, "off") == 0;
    warehouse_create(warehouse);
    warehouse_lock(warehouse);
    if (file_exists(warehouse->dir, RESTORING_FILE) && current_command != &restore_command)
        fatal("a restore into %s did not finish; run \"aisle restore\" again", warehouse->path);

    bool running = file_exists(warehouse->dir, "extension.sql") && server_wait(warehouse, 0, server);

    int nodes_there = warehouse_node_count(warehouse);

    if (node_count > 0 && node_count < nodes_there)
        fatal("the warehouse has %d nodes, and a start cannot remove any", nodes_there);
    launch.servers = 1 + (node_count > nodes_there ? node_count : nodes_there);
    if (wants_fallback && launch.servers == 1)
        fatal("--fallback gives nodes standbys, and the warehouse has no nodes; add --nodes");
    if (wants_fallback)
        fallback_enable(warehouse);
    if (running) {
        require_settings_in_force(warehouse, settings, setting_count);
        companion_revive(warehouse, server);
    } else {
        prepare_directory(&launch);
        if (!file_exists(warehouse->dir, "data"))
            create_cluster(&launch);

        char *error = start_server(&launch, settings, setting_count, server);

        if (error)
            fatal("%s", describe_failure("the server", setting_count, error));
        release_directory(&launch);
    }
    if (launch.servers > 1 && (!running || node_count >= 0))
        start_nodes(&launch, server, settings, setting_count);
    warehouse_close(warehouse);
    umask(user_mask);
    return !running;
}

bool launch(const Setting *settings, size_t setting_count, Server *server)
{
    return launch_with_nodes(settings, setting_count, -1, false, server);
}
