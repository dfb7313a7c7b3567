/*
 * server.h
 *    A warehouse's server processes: finding, starting and ending them.
 *
 * A process belongs to the server if it is postgres or the gateway, and works in the data directory.  A
 * number in postmaster.pid proves nothing alone: after a crash it may be a zombie's, or a stranger's.
 */
#pragma once

#include <stddef.h>
#include <time.h>

#include "cli/launcher/warehouse.h"

/* What postmaster.pid says.  Only pid is sure to be set before ready is. */
typedef struct Server {
    pid_t pid;
    time_t started;
    int port;
    char socket_dir[108];
    char listen_address[256];
    bool ready;
} Server;

/* False if no postmaster is running. */
bool server_find(const Warehouse *warehouse, Server *server);

/* Every process of the server, those that outlived their postmaster included.  The caller frees the list. */
size_t server_processes(const Warehouse *warehouse, pid_t **pids);

/* Whether the postmaster has preloaded Aisle's library. */
bool server_has_extension(const Warehouse *warehouse, const Server *server);

/* The URL of the server's socket.  The caller frees it. */
char *server_url(const Server *server, const char *database);

#define ADMINISTRATOR_OPTIONS                                                                                \
    ("-c client_min_messages=error -c default_table_access_method=heap -c search_path=pg_catalog "           \
     "-c default_transaction_read_only=off -c statement_timeout=0 -c log_statement=none")

/* A superuser's connection, which may have failed.  The user's own defaults are kept out of its way. */
struct pg_conn *server_connect(const Server *server, const char *database);

/* Runs a command on such a connection.  Returns NULL, or the error. */
char *server_administer(const Server *server, const char *database, const char *sql);

/*
 * Runs a program in a session of its own, as the server's account, with its output going to log.
 * It inherits the warehouse's directory as descriptor 3 and, unless it is -1, the annex as 4.
 */
#define INHERITED_WAREHOUSE "/proc/self/fd/3"
pid_t server_spawn(const Warehouse *warehouse, const char *const *argv, int log, int annex);

typedef enum ServerState {
    SERVER_DOWN,
    SERVER_UP,
    SERVER_FROZEN /* it has started, but does not even refuse connections */
} ServerState;

/* Waits until the server takes connections, ends, or proves frozen.  child is its postmaster, or 0. */
ServerState server_await(const Warehouse *warehouse, pid_t child, Server *server);

/* The same, and true if it is up.  It exits if it is frozen. */
bool server_wait(const Warehouse *warehouse, pid_t child, Server *server);

typedef enum StopMode {
    STOP_CLEANLY, /* with a checkpoint */
    STOP_AT_ONCE  /* the next start recovers from the log */
} StopMode;

/* Stops the server, and ends what a crash left running.  False if there was nothing to end. */
bool server_stop(const Warehouse *warehouse, StopMode mode);

/* PGPORT, PGDATA, PGTZ and their kin in the user's environment are about some other server. */
void forget_postgres_environment(void);

/* Makes fds[i] descriptor i, and closes all others: a pipe left open would keep its reader waiting. */
bool arrange_descriptors(int *fds, int count);

void pause_briefly(void);
