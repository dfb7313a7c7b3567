/*
 * extent_claim.c
 *    Goes leaf by leaf, and takes its facts back if a later leaf is busy.
 *
 * Such a fact also covers rows that were removed before.  For them the earlier removal stands.
 */
#include "postgres.h"

#include "nodes/lockoptions.h"

#include "store/change.h"
#include "store/extent_claim.h"
#include "store/refusals.h"
#include "store/statistics.h"
#include "store/tree.h"

static bool is_in_the_way(const Fact *fact, Snapshot snapshot)
{
    Stamp stamp = stamp_settle(fact_stamp(fact));

    if (fact->kind == FACT_HELD || stamp.state == STAMP_DROPPED)
        return false;
    if (fact->kind == FACT_MOVED)
        return true;
    if (snapshot && fact_removes(fact))
        return !stamp_is_visible(stamp, snapshot);
    return stamp.state == STAMP_OPEN && !(snapshot && stamp_is_own(stamp));
}

static bool leaf_is_busy(Buffer leaf, uint64 first, uint64 end, Snapshot snapshot)
{
    PGAlignedBlock part;

    FOR_EACH_FACT (fact, BufferGetPage(leaf))
        if (fact->first_row < end && fact_end(fact) > first && is_in_the_way(fact, snapshot) &&
            fact_clip(fact, first, end, (Fact *)part.data) > 0)
            return true;
    return false;
}

bool extent_is_busy(Relation relation, uint64 first_row, uint64 end_row, Snapshot snapshot)
{
    bool is_busy = false;

    for (uint64 row = first_row; row < end_row && !is_busy;) {
        Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_SHARE);

        is_busy = leaf_is_busy(leaf, first_row, end_row, snapshot);
        row = leaf_end_row(leaf);
        UnlockReleaseBuffer(leaf);
    }
    return is_busy;
}

static void withdraw(Relation relation, const Fact *claim, uint64 end)
{
    for (uint64 row = claim->first_row; row < end;) {
        Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_EXCLUSIVE);

        FOR_EACH_FACT (fact, BufferGetPage(leaf)) {
            Fact head = *fact;

            head.state = STAMP_DROPPED;
            if (fact->kind == claim->kind && fact->xid == claim->xid && fact->command == claim->command &&
                fact->first_row >= claim->first_row && fact_end(fact) <= end)
                leaf_set_head(relation, leaf, fact, &head);
        }
        row = leaf_end_row(leaf);
        UnlockReleaseBuffer(leaf);
    }
}

bool extent_claim(Relation relation, const Mark *mark, Snapshot snapshot)
{
    Mark part;

    for (uint64 row = mark->fact.first_row; row < fact_end(&mark->fact); row = fact_end(&part.fact)) {
        Buffer leaf = tree_lock_room(relation, row, sizeof(Mark));

        fact_clip(&mark->fact, row, leaf_end_row(leaf), &part.fact);

        bool is_busy = leaf_is_busy(leaf, row, fact_end(&part.fact), snapshot);

        if (!is_busy)
            leaf_append(relation, leaf, &part.fact);
        UnlockReleaseBuffer(leaf);
        if (is_busy) {
            withdraw(relation, &mark->fact, row);
            return false;
        }
    }
    return true;
}

bool extent_delete(Relation relation, uint64 first_row, uint32 rows, uint32 live_rows, CommandId command,
                   Snapshot snapshot)
{
    Mark mark = {fact_make(FACT_DELETED, stamp_now(command), first_row, rows, sizeof(Mark))};

    refuse_if_published(relation, CMD_DELETE);
    mark.fact.mode = LockTupleExclusive;
    if (!extent_claim(relation, &mark, snapshot))
        return false;
    statistics_count_at_commit(relation, -(int64)live_rows, 0);
    change_count_removals(relation, FACT_DELETED, live_rows);
    return true;
}
