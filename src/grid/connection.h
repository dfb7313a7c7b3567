/*
 * connection.h
 *    Runs statements on nodes, as part of the controller's transaction.
 *
 * A backend has one connection to each node that it uses.  Sending does not wait, so send to every node and
 * then collect; one node runs its requests in order.  A statement with its snapshot is one round trip.
 * Transactions, savepoints and the commit follow the controller's: never send BEGIN, COMMIT or SET.
 *
 * Every wait can be interrupted.  A node's error is raised here with its SQLSTATE and fields, and a node that
 * is lost or frozen is an error that names it.  Finish a request before returning to the executor.  If an
 * error comes first, the end of the subtransaction that sent it stops it and frees it.
 *
 * On the node, statements run as an unprivileged role that owns the database, with search_path = pg_catalog,
 * the session's TimeZone, and the formats of node_pin_formats().  So an expression that prints a float, date,
 * interval or bytea must stay on the controller.  Temporary tables would keep a node from preparing.
 * Parallel workers of the controller cannot use nodes.
 */
#pragma once

#include "postgres.h"

#include <libpq-fe.h>

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "grid/catalog.h"

typedef enum NodeAccess {
    NODE_READ,  /* leaves nothing behind */
    NODE_WRITE, /* changes or locks rows, or is DDL */
    NODE_ALONE, /* has transactions of its own and no snapshot: VACUUM, CALL aisle.groom */
} NodeAccess;

/* Fields may be left zero.  Nothing here is needed after the call that takes it. */
typedef struct NodeStatement {
    const char *sql; /* one statement */
    NodeAccess access;

    /*
     * The node's Aisle tables look as they do to this snapshot of the controller, own writes and their
     * command ids included, in the statement and in all that it calls (GetActiveSnapshot() there).  With
     * NULL, or one that is not MVCC, they show what has committed by now, and all own writes.
     */
    Snapshot snapshot;

    /* Rows that a write changes are stamped with this command of the controller: es_output_cid. */
    CommandId command;

    int parameter_count; /* these five are as for PQsendQueryParams() */
    const Oid *types;
    const char *const *values;
    const int *lengths;
    const int *formats;

    bool binary;  /* the result's format */
    bool prepare; /* the same text will come again, so the node should keep its plan */
    bool stream;  /* a result for each row, as it arrives */
} NodeStatement;

typedef struct NodeRequest NodeRequest;

/* Connects to those that need it, all at once.  Optional. */
void nodes_connect(const NodeId *nodes, int count);

NodeRequest *node_send(NodeId node, const NodeStatement *statement);

/*
 * The same in steps, between which nothing else may use the node.  Statements that are sent ahead run in the
 * last one's transaction and under its snapshot, and their results are dropped.  Each waits until the socket
 * has taken it.
 */
NodeRequest *node_begin(NodeId node, const NodeStatement *statement);
void node_send_ahead(NodeRequest *request, const NodeStatement *statement);
NodeRequest *node_end(NodeRequest *request, const NodeStatement *statement);

/*
 * The next result, or NULL after the last.  It belongs to the request, and lasts until the next call.  A
 * stream's results have one row each.  Read a stream to its end before waiting for a later request to the
 * same node, or the rest of it is held in memory.
 */
PGresult *node_next(NodeRequest *request);

/* The index of a request for which node_next() would not wait.  NULL entries are skipped; -1 if all are. */
int node_wait_any(NodeRequest *const *requests, int count);

/* Waits for the end and frees the request.  Returns the rows that the statement processed. */
uint64 node_finish(NodeRequest *request);

/* Runs it on all at once.  Returns the sum of the rows processed. */
uint64 nodes_run(const NodeId *nodes, int count, const NodeStatement *statement);

/* The bytes of statements, parameters and results that this backend has ever exchanged with nodes. */
extern uint64 node_bytes_moved;

/* How many requests it has sent, and by node what that count was after the node's latest. */
extern uint64 node_requests_sent;
extern uint64 node_latest_request[MAX_NODES + 1];

/*
 * Sets the controller's DateStyle, IntervalStyle, extra_float_digits, bytea_output and search_path as they
 * are on nodes, for printing or parsing text that travels.  Undo it with AtEOXact_GUC(true, the result).
 */
int node_pin_formats(void);

/* Lets the nodes forget the rows that no other session can see.  For use before VACUUM there. */
void nodes_release_history(const NodeId *nodes, int count);

/* The node's side. */

bool is_node_database(void);

/* A function that only the controller may call begins with this, and may then be executable by PUBLIC. */
void node_require_controller(void);

/* The statement's `command`, for a function that calls table_tuple_update() and its kin. */
CommandId node_command(void);
