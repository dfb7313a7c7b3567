/*
 * sessions.h
 *    What the controller's backends and its worker know of each other, in shared memory.
 *
 * Invariant: a transaction that has committed here and is still prepared on a node is either listed as
 * committing, or was so before the count of doubts last rose, or is from before the server started.
 */
#pragma once

#include "postgres.h"

#include "access/transam.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "pg/compat.h"

void sessions_init(void);

/*
 * From before the first node prepares until every node has been told.  `is_settled` says that all obeyed,
 * which counts for nothing if a standby may have taken the place of one meanwhile.
 */
void session_begin_commit(TransactionId xid);
void session_end_commit(bool is_settled);

/* Their xids.  Read this before sessions_doubts(). */
List *sessions_committing(void);
uint64 sessions_doubts(void);

/* Whether its own backend is still at work on its second phase. */
bool sessions_will_tell(TransactionId xid);

/* Around a wait for a node that may itself be waiting for a lock. */
void session_begin_wait(void);
void session_end_wait(void);

typedef struct NodeWait {
    int pid;
    Oid database;
    TimestampTz since;
    int session;
} NodeWait;

/* Of NodeWait. */
List *sessions_waiting(void);

/* While this is set, the backend gives up any wait for a lock soon.  Returns what it was. */
bool session_set_yielding(bool yields);
bool session_yields(int pid);

/* Ends the wait with an error, if it still goes on. */
void session_sacrifice(const NodeWait *wait);
bool session_is_victim(void);

/* Around a transaction that changes a standby's record. */
void standbys_begin_change(void);
void standbys_end_change(void);

/* Take it before reading records.  They are as of no version while one is being changed. */
uint64 standbys_version(void);
bool standbys_are_as_of(uint64 version);

void worker_announce(void);

/* Has the worker read the roster, and visit every node.  It knows by the count of calls. */
void worker_wake(void);
uint64 worker_calls(void);
