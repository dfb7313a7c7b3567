/*
 * foreign_clock.h
 *    Lets another server's transaction decide how stamps are made and seen.  A grid's node runs this way.
 *
 * The other server's snapshots arrive as ordinary ones, in which its later transactions count as running.
 * What an ordinary snapshot cannot say is in a ClockReading, whose number, from 1, is in its
 * speculativeToken.
 */
#pragma once

#include "postgres.h"

#include "access/transam.h"
#include "nodes/pg_list.h"
#include "utils/snapmgr.h"

typedef struct ClockReading {
    CommandId command; /* own stamps below this are seen */
    List *decided;     /* the xids that are only prepared here, and are seen because they committed there */
} ClockReading;

typedef struct ForeignClock {
    CommandId command; /* for every new stamp, whatever this server's counter says */
    List *decided;     /* as in a reading, but whether or not the snapshot sees them */
    List *readings;    /* of this transaction */
} ForeignClock;

/* NULL unless this transaction runs under one. */
extern ForeignClock *foreign_clock;

/* Set by each new stamp, for whoever wants to clear it. */
extern bool stamp_was_made;

/* NULL for a snapshot that this server took for itself. */
static inline const ClockReading *clock_reading_of(Snapshot snapshot)
{
    return foreign_clock && snapshot->speculativeToken > 0
               ? list_nth(foreign_clock->readings, (int)snapshot->speculativeToken - 1)
               : NULL;
}

static inline CommandId command_to_stamp(CommandId own)
{
    return foreign_clock ? foreign_clock->command : own;
}

/* Whether a transaction that seems to be running is known to commit. */
static inline bool xid_is_decided(TransactionId xid)
{
    return foreign_clock && list_member_oid(foreign_clock->decided, xid);
}

/*
 * XidInMVCCSnapshot() for snapshots that may be the other server's.  They reach below TransactionXmin, where
 * pg_subtrans must not be asked, and there they list subtransactions with their parents.
 */
static inline bool xid_is_running_in(TransactionId xid, Snapshot snapshot)
{
    if (!snapshot->suboverflowed || !TransactionIdPrecedes(xid, TransactionXmin))
        return XidInMVCCSnapshot(xid, snapshot);

    SnapshotData listed = *snapshot;

    listed.suboverflowed = false;
    listed.subxcnt = 0;
    return XidInMVCCSnapshot(xid, &listed);
}
