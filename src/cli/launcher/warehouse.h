/*
 * warehouse.h
 *    A private warehouse: its directory, and the account that its server runs as.
 *
 *      aisle.lock      held during a start or a stop; also marks the directory as a warehouse
 *      data/           PostgreSQL's data directory
 *      server/         the private prefix, made anew by each start (prefix.h)
 *      socket/         the Unix socket
 *      nodes/NAME/     a local node of the grid: a warehouse itself, which runs from this one's server/
 *      nodes/NAMEb/    its twin, if it has a standby (fallback.h)
 *      nodes/registered  how many of them the databases have been told of
 *      server.log
 *      password        the superuser's, for TCP
 *      extension.sql   the script that CREATE EXTENSION ran; written last, so it also means "complete"
 *
 * socket/ and server/ move to an annex under /tmp when the directory's path cannot serve for them.
 *
 * The directory belongs to whoever runs aisle.  Under root the server's account owns only data/ and socket/,
 * and root touches what is in data/ only between become_server() and become_self(), so that a link planted
 * there gains nothing.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct Warehouse {
    char path[PATH_MAX]; /* absolute, once the directory exists */
    int dir;
    int lock;
    uid_t server_uid;
    gid_t server_gid;
} Warehouse;

/* Opens the warehouse that the user named.  False if there is none there, and only path is set. */
bool warehouse_open(Warehouse *warehouse);

/* The same, but makes the directory if need be.  Refuses one that holds something else. */
void warehouse_create(Warehouse *warehouse);

typedef enum Twin {
    FIRST_TWIN,
    SECOND_TWIN
} Twin;

static inline Twin other_twin(Twin twin)
{
    return twin == FIRST_TWIN ? SECOND_TWIN : FIRST_TWIN;
}

static inline const char *twin_suffix(Twin twin)
{
    return twin == FIRST_TWIN ? "" : "b";
}

/* The same two for a local node, by its number from 1.  Nodes are numbered without gaps. */
bool warehouse_open_node(const Warehouse *controller, int number, Twin twin, Warehouse *node);
void warehouse_create_node(const Warehouse *controller, int number, Twin twin, Warehouse *node);
int warehouse_node_count(const Warehouse *controller);

/* Waits for any other start or stop.  The lock lasts until warehouse_close(). */
void warehouse_lock(const Warehouse *warehouse);
void warehouse_close(Warehouse *warehouse);

/* Switch the effective user to the server's account and back.  They do nothing unless run by root. */
void become_server(const Warehouse *warehouse);
void become_self(void);

/* Whether the server's account can run this program, or enter this directory, by its absolute path. */
bool server_can_reach(const Warehouse *warehouse, const char *path);

/* Replaces dir/name with an empty directory that only the server's account can enter. */
void make_server_directory(const Warehouse *warehouse, int dir, const char *name);

/* The annex's path depends only on the warehouse's, so a URL stays good across restarts. */
char *annex_path(const Warehouse *warehouse);
int annex_create(const Warehouse *warehouse);
void annex_remove(const Warehouse *warehouse);
