/*
 * stamp.c
 *    Judges stamps.  As in heap, the running transactions are consulted before the commit log.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/transam.h"
#include "access/xact.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "store/foreign_clock.h"
#include "store/stamp.h"

ForeignClock *foreign_clock;
bool stamp_was_made;

Stamp stamp_now(CommandId command)
{
    stamp_was_made = true;
    return (Stamp){GetCurrentTransactionId(), command_to_stamp(command), STAMP_OPEN};
}

Stamp stamp_settle(Stamp stamp)
{
    if (stamp.state == STAMP_OPEN && !TransactionIdIsInProgress(stamp.xid))
        stamp.state = TransactionIdDidCommit(stamp.xid) ? STAMP_COMMITTED : STAMP_DROPPED;
    return stamp;
}

bool stamp_is_own(Stamp stamp)
{
    return stamp.state == STAMP_OPEN && TransactionIdIsCurrentTransactionId(stamp.xid);
}

/* A snapshot that this server took for itself cannot judge the other's command ids, and sees them all. */
static bool is_visible_to_mvcc(Stamp stamp, bool is_own, Snapshot snapshot)
{
    const ClockReading *reading = clock_reading_of(snapshot);

    if (is_own)
        return stamp.command < (reading         ? reading->command
                                : foreign_clock ? InvalidCommandId
                                                : snapshot->curcid);
    if (xid_is_running_in(stamp.xid, snapshot))
        return reading && list_member_oid(reading->decided, stamp.xid);
    return stamp.state == STAMP_COMMITTED || TransactionIdDidCommit(stamp.xid);
}

bool stamp_is_visible(Stamp stamp, Snapshot snapshot)
{
    if (stamp.state == STAMP_FROZEN || stamp.state == STAMP_DROPPED)
        return stamp.state == STAMP_FROZEN;

    bool is_own = stamp_is_own(stamp);

    switch (snapshot->snapshot_type) {
    case SNAPSHOT_MVCC:
        return is_visible_to_mvcc(stamp, is_own, snapshot);
    case SNAPSHOT_SELF:
        return is_own || xid_is_decided(stamp.xid) || stamp_settle(stamp).state == STAMP_COMMITTED;
    default:
        /* Aborted rows are left out: they may have columns that the table no longer has. */
        return is_own || stamp_settle(stamp).state != STAMP_DROPPED;
    }
}

bool stamp_is_read(Stamp stamp, Relation relation, Snapshot snapshot)
{
    if (stamp_is_visible(stamp, snapshot))
        return true;
    if (CheckForSerializableConflictOutNeeded(relation, snapshot) &&
        stamp_settle(stamp).state != STAMP_DROPPED && !TransactionIdIsCurrentTransactionId(stamp.xid)) {
        TransactionId writer = SubTransGetTopmostTransaction(stamp.xid);

        if (!TransactionIdPrecedes(writer, TransactionXmin))
            CheckForSerializableConflictOut(relation, writer, snapshot);
    }
    return false;
}

bool stamp_is_past(Stamp stamp, Relation relation)
{
    if (stamp.state == STAMP_FROZEN || stamp.state == STAMP_DROPPED)
        return stamp.state == STAMP_FROZEN;
    return GlobalVisTestIsRemovableXid(GlobalVisTestFor(relation), stamp.xid) &&
           stamp_settle(stamp).state == STAMP_COMMITTED;
}

bool stamp_hides(Stamp stamp, Relation relation, Snapshot snapshot)
{
    switch (snapshot->snapshot_type) {
    case SNAPSHOT_MVCC:
        return stamp_is_read(stamp, relation, snapshot);
    case SNAPSHOT_SELF:
    case SNAPSHOT_DIRTY:
        return stamp_is_visible(stamp, SnapshotSelf);
    default:
        return stamp_is_past(stamp, relation);
    }
}
