/*
 * link.h
 *    One libpq connection to a node, which never blocks the process and outside any transaction's care.
 *
 * Only link_run(), link_open() and the raising functions report a node's failure as an error, so the others
 * may be used while a transaction ends.  A deadline of 0 means for as long as the node is alive.
 */
#pragma once

#include "postgres.h"

#include <libpq-fe.h>

#include "datatype/timestamp.h"

#include "grid/catalog.h"

typedef struct NodeAddress {
    Oid database; /* the controller's */
    NodeId id;
    const char *name;
    const char *conninfo;
    const char *moved_to; /* options that override those, after a promotion: see standby_redirect() */
} NodeAddress;

typedef enum LinkTarget {
    TO_NODE_DATABASE, /* the one that holds the controller database's rows */
    TO_NODE_SERVER,   /* the one that conninfo names */
} LinkTarget;

typedef enum LinkState {
    LINK_CONNECTING,
    LINK_UP,
    LINK_LOST
} LinkState;

typedef struct Link {
    NodeAddress address;
    MemoryContext context;
    PGconn *conn;
    LinkState state;
    bool was_up;
    bool wants_write;
    TimestampTz quiet_since;
    char *problem; /* why it is lost, or why link_try() failed */
    struct {
        uint64 set;
        int position;
        uint32 events;
    } watch; /* for link_watch.c */
} Link;

typedef struct PinnedSetting {
    const char *name;
    const char *value;
} PinnedSetting;

/* What decides how values are printed and parsed on a link.  Ends with a NULL name. */
extern const PinnedSetting pinned_formats[];

extern int aisle_node_timeout_ms;

NodeAddress node_address(const GridNode *node);
char *address_conninfo(const NodeAddress *address);

/* Also the name of the replication slot there, and the start of each prepared transaction's name. */
char *node_database_name(const NodeAddress *address);

TimestampTz deadline_in(int milliseconds);

/* Begins to connect.  The link is closed with `parent`, if not before. */
Link *link_begin(const NodeAddress *address, LinkTarget target, MemoryContext parent);
void link_close(Link *link);

/* Waits until none is still connecting. */
void links_connect(Link *const *links, int count, TimestampTz deadline);

/* Both, in the current memory context. */
Link *link_open(const NodeAddress *address, LinkTarget target);

void link_lose(Link *link, const char *problem);

/* Sends what the socket takes now. */
void link_flush(Link *link);

/* Waits until one of them has made progress or is lost, or the latch is set.  False at the deadline. */
bool links_wait(Link *const *links, int count, TimestampTz deadline);

/*
 * Statements outside pipeline mode.  The result is the last one's, in the current memory context, or NULL
 * with link->problem.  A link that passes the deadline is lost.
 */
void link_send(Link *link, const char *sql);
PGresult *link_receive(Link *link, TimestampTz deadline);
PGresult *link_try(Link *link, const char *sql, TimestampTz deadline);

/* The same, but a failure is raised. */
PGresult *link_expect(Link *link);
PGresult *link_run(Link *link, const char *sql);

/* node_error.c */

_Noreturn void raise_node_error(const char *node, const PGresult *result);
_Noreturn void raise_node_replaced(const char *node);
_Noreturn void raise_node_lost(const char *node, bool was_up, const char *problem);
