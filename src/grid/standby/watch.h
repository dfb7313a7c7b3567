/*
 * watch.h
 *    The worker's care of a node's standby, and of the primary that a promotion has left behind.
 */
#pragma once

#include "postgres.h"

#include "postmaster/bgworker.h"

#include "grid/standby/record.h"

#define REVIEW_FUNCTION "aisle_standby_worker"
#define TIMELINE_EXPRESSION "('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::bigint"

extern int aisle_standby_timeout_ms;

/* Begins as zeros. */
typedef struct Watch {
    XLogRecPtr reached;
    XLogRecPtr target; /* where the node's log ended when the standby was last level with it */
    TimestampTz moved;
    BackgroundWorkerHandle *review;
    Link *retired; /* while it connects */
    bool is_fenced;
} Watch;

/* `node` is attached to the node's database.  False, with node->problem, if it does not answer. */
bool watch_standby(Watch *watch, Link *node, TimestampTz deadline);
void watch_reset(Watch *watch);

/* The worker has no database, and cannot write a record.  This is the body of the process that does. */
void review_standby(void);

/*
 * Makes a standby that is catching up synchronous.  That state must have been committed.  False if the
 * standby has not reached the node by the deadline.
 */
bool finish_catching_up(const NodeAddress *address, TimestampTz deadline);
