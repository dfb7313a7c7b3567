/*
 * stamp.h
 *    Who made a fact, and which snapshots see it.  The rules are heap's for an inserted tuple.
 */
#pragma once

#include "postgres.h"

#include "access/transam.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef enum StampState {
    STAMP_OPEN = 1,  /* the commit log knows */
    STAMP_COMMITTED, /* the commit log need not be asked */
    STAMP_FROZEN,    /* every snapshot sees it */
    STAMP_DROPPED,   /* none does */
} StampState;

typedef struct Stamp {
    TransactionId xid;
    CommandId command;
    StampState state;
} Stamp;

#define FROZEN_STAMP ((Stamp){FrozenTransactionId, FirstCommandId, STAMP_FROZEN})

/* Of the current subtransaction. */
Stamp stamp_now(CommandId command);

/* Of the current transaction, and not rolled back. */
bool stamp_is_own(Stamp stamp);

/* For an insert.  Snapshots other than MVCC and Self see all that has not aborted. */
bool stamp_is_visible(Stamp stamp, Snapshot snapshot);

/* The same for a reader, which under SERIALIZABLE conflicts with the writers that it cannot see. */
bool stamp_is_read(Stamp stamp, Relation relation, Snapshot snapshot);

/* Whether every snapshot sees it, now and from now on. */
bool stamp_is_past(Stamp stamp, Relation relation);

/* Like stamp_is_read(), for a removal.  Any and NonVacuumable see only those that are past. */
bool stamp_hides(Stamp stamp, Relation relation, Snapshot snapshot);

/* The stamp, committed or dropped if its transaction has ended. */
Stamp stamp_settle(Stamp stamp);
