/*
 * hold.c
 *    Whoever tidies computes its horizon first and reads the hold second, so it either obeys a new hold or
 *    applies only what every later snapshot sees.
 */
#include "postgres.h"

#include "access/transam.h"

#include "store/hold.h"
#include "store/meta.h"
#include "store/tidy.h"

void (*hold_review_hook)(Relation relation);

uint64 xid_next(void)
{
    return U64FromFullTransactionId(ReadNextFullTransactionId());
}

uint64 widened_xid(TransactionId xid, uint64 next)
{
    return next + (int64)(int32)(xid - (TransactionId)next);
}

uint64 hold_begin(Relation relation)
{
    Hold hold = meta_read(relation).hold;

    if (hold.id != 0)
        return hold.id;
    hold.from = widened_xid(fact_horizon(relation), xid_next());
    if (!pg_strong_random(&hold.id, sizeof hold.id))
        elog(ERROR, "could not generate a random id");
    hold.id |= 1;

    MetaChange change = meta_begin_change(relation);

    if (change.meta.hold.id == 0)
        change.meta.hold = hold;
    meta_finish_change(&change);
    return change.meta.hold.id;
}

void hold_advance(Relation relation, uint64 from)
{
    if (meta_read(relation).hold.from >= from)
        return;

    MetaChange change = meta_begin_change(relation);

    change.meta.hold.from = Max(change.meta.hold.from, from);
    meta_finish_change(&change);
}

void hold_end(Relation relation)
{
    MetaChange change = meta_begin_change(relation);

    change.meta.hold = (Hold){0};
    meta_finish_change(&change);
}

TransactionId hold_limit(Relation relation, TransactionId horizon)
{
    Hold hold = meta_read(relation).hold;

    if (hold.id == 0 || !TransactionIdIsNormal(horizon))
        return horizon;

    /* No fact is older than relfrozenxid, and an idle table's hold may be older than 32 bits can say. */
    uint64 next = xid_next(), from = Max(hold.from, widened_xid(relation->rd_rel->relfrozenxid, next));

    return from < widened_xid(horizon, next) ? (TransactionId)from : horizon;
}

void hold_review(Relation relation)
{
    if (hold_review_hook && meta_read(relation).hold.id != 0)
        hold_review_hook(relation);
}

Stamp insert_stamp(Relation relation, CommandId command, bool may_freeze)
{
    Stamp stamp = stamp_now(command);

    if (may_freeze && meta_read(relation).hold.id == 0)
        stamp.state = STAMP_FROZEN;
    return stamp;
}
