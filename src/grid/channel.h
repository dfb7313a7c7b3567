/*
 * channel.h
 *    A backend's link to one node, with the requests in flight and the node's transaction.  For src/grid
 *    only.
 *
 * The link is in pipeline mode.  Each request ends with a sync, so outside a
 * transaction on the node it is a transaction of its own.
 */
#pragma once

#include "lib/ilist.h"

#include "grid/connection.h"
#include "grid/link.h"

/* How long a statement that nobody wants gets to end by itself. */
#define GRACE_MILLISECONDS 50

typedef struct Channel {
    NodeId node;
    Link *link;       /* NULL when closed */
    uint64 doubts;    /* sessions_doubts() when the node was last settled */
    List *statements; /* that it has prepared; in the link's memory */
    int names_used;
    uint64 catalog_changes; /* when that list was begun */
    dlist_head queue;       /* the requests that are not done */
    char *moved_to;         /* as in the node's address */
    uint64 standbys;        /* standbys_version() when that was read */

    /* The rest is for one transaction. */
    bool is_used;
    bool is_relied_on; /* see node_rely_on() */
    List *levels; /* the controller's nesting levels at the node's BEGIN and at each savepoint; NIL outside
                     one */
    List *savepoints; /* the numbers in their names; those beyond `levels` wait to be released */

    NodeRequest *failed; /* what has aborted the node's transaction or savepoint */
    char *loss;          /* why the node's transaction is gone */
    NameData name;
} Channel;

typedef struct PreparedText {
    char *sql;
    int parameter_count;
    Oid *types;
    char name[16];
    bool is_ready;
} PreparedText;

struct NodeRequest {
    Channel *channel;
    dlist_node in_queue;
    dlist_node in_transaction;
    int level;
    int preamble;     /* commands before the statement that have yet to end */
    List *preparing;  /* of PreparedText */
    bool is_enclosed; /* in a transaction on the node */
    bool streams;
    bool is_dispatched;
    bool is_abandoned; /* nobody wants its results or its errors */
    bool is_done;

    List *results;
    PGresult *current;
    uint64 processed;
    bool was_rolled_back; /* what a PREPARE TRANSACTION says when it comes too late */
    PGresult *error;
    char *loss;
};

/* channel.c */

extern List *used_channels; /* by this transaction */

/* Connected, and with every commit of the controller visible. */
Channel *channel_for(NodeId node);

/* Whether it has a connection, which as far as it knows is alive. */
bool channel_is_open(NodeId node);

/* Settles the node, if a commit may have been left there since it last was. */
void channel_resolve_doubts(Channel *channel);

/* The node rolls back whatever it has not prepared.  The requests in the queue fail. */
void channel_disconnect(Channel *channel, const char *why);

/* Queue a request's statement, or a command that goes before it. */
void channel_send(NodeRequest *request, const NodeStatement *statement);
void channel_send_preamble(NodeRequest *request, const char *sql);

/* Asks the node to cancel what it is running. */
void channel_cancel(Channel *channel, TimestampTz deadline);

/* receive.c */

extern dlist_head open_requests;

NodeRequest *request_create(Channel *channel);
void request_free(NodeRequest *request);
void request_abandon(NodeRequest *request);

/* A statement with no tick or parameters. */
NodeRequest *request_send_plain(Channel *channel, const char *sql);

/* After its last command. */
void request_dispatch(NodeRequest *request);

/* Takes what has arrived, but stops once `reader`, if given, has a result. */
void channel_receive(Channel *channel, const NodeRequest *reader);

/* Waits for progress on any of them, and meanwhile sends what others have queued.  False at the deadline. */
bool channels_wait(List *channels, TimestampTz deadline);

/* Waits until their queues are empty.  False at the deadline; without one, a failure may be raised. */
bool channels_drain(List *channels, TimestampTz deadline);

/* These raise the failure, if there is one. */
void request_check(const NodeRequest *request);
void channel_check(const Channel *channel);

/* commit/transaction.c */

/* Raises an error if the transaction cannot take such a request. */
void transaction_check(const Channel *channel, NodeAccess access);

/* Queues the BEGIN or savepoints that the request needs.  Only a write begins a transaction. */
void transaction_enclose(NodeRequest *request, NodeAccess access);
