/*
 * history.h
 *    A node's record of its recent commits, by which it turns the controller's snapshots into its own.
 *
 * The floor is the oldest of the node's xids that some snapshot of the controller may not see.  It is the
 * xmin of a replication slot, so nothing on the node removes or freezes what lies above it, even after a
 * restart.
 */
#pragma once

#include "postgres.h"

#include "access/transam.h"

#include "grid/commit/tick.h"

/* Makes the slot if there is none, and gives a new one its floor. */
void history_open(void);

/* Just before a commit or prepare.  controller_xid is 0 for the node's own transactions, such as a groom's.
 */
void history_record(int64 controller_xid);

/*
 * This transaction only moves rows of the controller's table between servers, so a snapshot that lacks it may
 * be shown it: one whose tick has caught up with the table, or any at all.
 */
void history_note_move(Oid table, bool is_seen_by_all);

/* In such a transaction: only snapshots that see that one of the controller's see this subtransaction. */
void history_backdate(int64 controller_xid);

typedef struct Writer {
    TransactionId xid; /* the node's */
    int64 controller_xid;
} Writer;

/* Of Writers: the committed transactions and subtransactions, for the controller's from this one on. */
List *history_writers(int64 first);

/* Registered with the top transaction. */
Snapshot history_snapshot(const Tick *tick);

/* The node's xids, subtransactions included, for one of the controller's transactions that has prepared. */
List *history_xids(int64 controller_xid);

/* Raises the floor, and deletes the records below it.  Returns the latest of the controller's xids in them.
 */
int64 history_forget(FullTransactionId floor);

/* The latest of the controller's xids in any record, prepared or not. */
int64 history_latest(void);
