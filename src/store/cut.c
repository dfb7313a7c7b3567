/*
 * cut.c
 *    Lists a snapshot's running transactions, trying each id in its range if it has lost count of them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "store/compare.h"
#include "store/cut.h"
#include "store/foreign_clock.h"
#include "store/hold.h"

static void add_xid(StringInfo bytes, uint64 xid)
{
    appendBinaryStringInfo(bytes, (const char *)&xid, sizeof xid);
}

static uint32 add_own(StringInfo bytes, uint64 next)
{
    TransactionId top = GetTopTransactionIdIfAny();
    int before = bytes->len;

    for (uint64 xid = TransactionIdIsValid(top) ? widened_xid(top, next) : next; xid < next; xid++)
        if (TransactionIdIsCurrentTransactionId((TransactionId)xid))
            add_xid(bytes, xid);
    return (uint32)((bytes->len - before) / sizeof(uint64));
}

static uint32 add_running(StringInfo bytes, const Cut *cut, Snapshot snapshot, uint64 next)
{
    const List *decided = clock_reading_of(snapshot) ? clock_reading_of(snapshot)->decided : NIL;
    bool tries_each = snapshot->suboverflowed || decided != NIL;
    int before = bytes->len;

    for (uint64 xid = cut->xmin; tries_each && xid < cut->xmax; xid++) {
        CHECK_FOR_INTERRUPTS();
        if (TransactionIdIsNormal((TransactionId)xid) && xid_is_running_in((TransactionId)xid, snapshot) &&
            !list_member_oid(decided, (TransactionId)xid))
            add_xid(bytes, xid);
    }
    for (uint32 i = 0; !tries_each && i < snapshot->xcnt; i++)
        add_xid(bytes, widened_xid(snapshot->xip[i], next));
    for (int i = 0; !tries_each && i < snapshot->subxcnt; i++)
        add_xid(bytes, widened_xid(snapshot->subxip[i], next));

    uint32 count = (uint32)((bytes->len - before) / sizeof(uint64));

    qsort(bytes->data + before, count, sizeof(uint64), compare_first_words);
    return count;
}

Cut *cut_take(Snapshot snapshot)
{
    uint64 next = xid_next();
    Cut head = {widened_xid(snapshot->xmin, next), widened_xid(snapshot->xmax, next), snapshot->curcid};
    const ClockReading *reading = clock_reading_of(snapshot);
    StringInfoData bytes;

    if (reading) {
        head.command = reading->command;
        head.xmax = reading->decided != NIL ? next : head.xmax;
    }
    initStringInfo(&bytes);
    appendBinaryStringInfo(&bytes, (const char *)&head, sizeof head);
    head.own_count = add_own(&bytes, next);
    head.running_count = add_running(&bytes, &head, snapshot, next);
    return memcpy(bytes.data, &head, sizeof head);
}

bool cut_is_own(const Cut *cut)
{
    return cut->own_count > 0 && cut->xids[0] == U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}

bool cut_follows(const Cut *cut, Stamp stamp, uint64 next)
{
    if (stamp.state == STAMP_FROZEN || stamp.state == STAMP_DROPPED)
        return true;

    uint64 xid = widened_xid(stamp.xid, next);

    if (xid < cut->xmin)
        return true;
    if (bsearch(&xid, cut->xids, cut->own_count, sizeof xid, compare_first_words))
        return stamp.command < cut->command;
    return xid < cut->xmax &&
           !bsearch(&xid, cut->xids + cut->own_count, cut->running_count, sizeof xid, compare_first_words);
}
