/*
 * call.h
 *    Sends each of a table's nodes a request of its own, all at once.
 */
#pragma once

#include "postgres.h"

#include "grid/connection.h"
#include "grid/placement.h"
#include "grid/table/replies.h"

#define ANY_PLACE (-1)

typedef struct Call {
    const Placement *placement;
    NodeAccess access;
    Snapshot snapshot;
    CommandId command;
    StringInfoData start; /* of every request */
    StringInfo *requests; /* for each place; NULL if it gets none */
} Call;

/* The snapshot may be NULL.  `request` is the operation's struct. */
Call *call_to_read(const Placement *placement, Snapshot snapshot, Operation operation, const void *request,
                   int length);
Call *call_to_write(const Placement *placement, Snapshot snapshot, CommandId command, Operation operation,
                    const void *request, int length);

/* Has the node called, and returns its request, for items to be appended. */
StringInfo call_request(Call *call, int place);

/* A call may be run again. */
Replies *call_run(const Call *call);

/* How many places, from the first, hold all the rows between them. */
static inline int places_to_read(const Placement *placement)
{
    return placement->kind == PLACED_EVERYWHERE ? 1 : placement->node_count;
}

/* Runs DDL on all the table's nodes. */
void run_on_nodes(const Placement *placement, const char *sql);

/* The list is of their ids. */
void drop_from_nodes(Oid table, const List *nodes);

/* Extents pass through several large buffers, and touching fresh memory for each would cost more than the
 * copies. */
void keep_freed_memory(void);

/* For callbacks that run once a row, in memory that lasts for the query.  Returns the context to go back to.
 */
MemoryContext scratch_begin(void);
void scratch_end(MemoryContext outer);
