/*
 * stamp.h
 *    Who made a fact, and which snapshots see it.  The rules are heap's for an inserted tuple.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"
#include "utils/snapshot.h"

/* Stored outside any checksum, so the values differ from each other in four bits. */
typedef enum StampState {
    STAMP_OPEN = 0x0f,      /* the commit log knows */
    STAMP_COMMITTED = 0x33, /* the commit log need not be asked */
    STAMP_FROZEN = 0x55,    /* every snapshot sees it */
    STAMP_DROPPED = 0x96,   /* none does */
} StampState;

typedef struct Stamp {
    TransactionId xid;
    CommandId command;
    StampState state;
} Stamp;

/* Of the current subtransaction. */
Stamp stamp_now(CommandId command);

/* For MVCC, Self and Any snapshots. */
bool stamp_is_visible(Stamp stamp, Snapshot snapshot);

/* The same for a reader, which under SERIALIZABLE conflicts with the writers that it cannot see. */
bool stamp_is_read(Stamp stamp, Relation relation, Snapshot snapshot);

/* The stamp, committed or dropped if its transaction has ended. */
Stamp stamp_settle(Stamp stamp);
