/*
 * row_facts.c
 *    Reads a row's facts from its leaf, and judges them by heap's rules.
 *
 * Stamps are settled while the leaf is locked.  Otherwise a held row could be written and committed in
 * between, and pass for one that never will be.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/snapmgr.h"

#include "store/move_map.h"
#include "store/row_facts.h"
#include "store/tree.h"

static bool take(Fact *copy, const Fact *fact, size_t length)
{
    StampState state = stamp_settle(fact_stamp(fact)).state;

    if (state == STAMP_DROPPED)
        return false;
    memcpy(copy, fact, length);
    copy->state = state;
    return true;
}

void row_facts_in_leaf(Page leaf, uint64 row, RowFacts *facts, void *tuple)
{
    const Fact *held = NULL, *insert = NULL;

    facts->insert.kind = facts->end.kind = facts->move.kind = facts->copy.kind = FACT_NONE;
    facts->has_locks = false;
    FOR_EACH_FACT (fact, leaf) {
        const Mark *mark = (const Mark *)fact;

        if (!fact_has_row(fact, row))
            continue;
        if (fact_inserts(fact))
            insert = fact;
        else if (fact->kind == FACT_HELD)
            held = fact;
        else if (fact->kind == FACT_LOCKED)
            facts->has_locks = true;
        else if (fact->kind == FACT_COPIED && take(&facts->copy, fact, sizeof(Fact)))
            facts->copy_link = mark->link;
        else if (fact->kind == FACT_MOVED && take(&facts->move, fact, sizeof(Fact)))
            facts->move_link = mark->link;
        else if (facts->end.kind != FACT_NONE)
            continue; /* the delete of a whole extent, after this row's own end */
        else if (fact->kind == FACT_DELETED && take(&facts->end, fact, sizeof(Fact)))
            facts->successor = NO_ROW;
        else if (fact->kind == FACT_REPLACED && take(&facts->end, fact, sizeof(Fact)))
            facts->successor = mark->link + mark_find(fact, row)->successor;
    }
    if (insert)
        take(&facts->insert, insert, insert->kind == FACT_ROWS ? sizeof(Fact) : insert->length);
    else if (held && stamp_settle(fact_stamp(held)).state == STAMP_OPEN)
        facts->insert = *held;
    if (tuple && insert && insert->kind == FACT_ROWS) {
        MinimalTuple stored = fact_tuple(insert, row);

        memcpy(tuple, stored, stored->t_len);
    }
}

void row_facts_read(Relation relation, uint64 row, RowFacts *facts, void *tuple)
{
    Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_SHARE);

    row_facts_in_leaf(BufferGetPage(leaf), row, facts, tuple);
    UnlockReleaseBuffer(leaf);
}

/* If all our snapshots see a move, we have no need of its map, and nothing keeps that from being freed. */
static bool has_map(const Fact *fact)
{
    return fact->kind != FACT_NONE && (fact->state == STAMP_COMMITTED || stamp_is_own(fact_stamp(fact))) &&
           TransactionIdIsValid(MyProc->xmin) && !TransactionIdPrecedes(fact->xid, MyProc->xmin);
}

uint64 row_copy(Relation relation, uint64 row, const RowFacts *facts)
{
    return has_map(&facts->move) ? move_map_forward(relation, facts->move_link, row) : NO_ROW;
}

uint64 row_original(Relation relation, uint64 row, const RowFacts *facts)
{
    return has_map(&facts->copy) ? move_map_backward(relation, facts->copy_link, row) : NO_ROW;
}

static bool is_others(const Fact *fact)
{
    return fact->kind != FACT_NONE && fact->state == STAMP_OPEN && !stamp_is_own(fact_stamp(fact));
}

/*
 * Nobody waits here for a move.  Until it commits only the original counts.  After that the original answers
 * as its copy does, for a reader that went through the index before the copy was in it.
 */
static bool is_visible_to_dirty(Relation relation, uint64 row, const RowFacts *facts, Snapshot snapshot)
{
    snapshot->xmin = snapshot->xmax = InvalidTransactionId;
    snapshot->speculativeToken = 0;
    if (facts->insert.kind == FACT_NONE || is_others(&facts->copy))
        return false;
    if (is_others(&facts->insert)) {
        snapshot->xmin = facts->insert.xid;
        snapshot->speculativeToken = facts->insert.detail;
        return true;
    }
    if (facts->insert.kind == FACT_HELD)
        return false;
    if (facts->move.kind != FACT_NONE && !is_others(&facts->move)) {
        uint64 copy = row_copy(relation, row, facts);
        RowFacts next;

        if (copy == NO_ROW)
            return false;
        row_facts_read(relation, copy, &next, NULL);
        return is_visible_to_dirty(relation, copy, &next, snapshot);
    }
    if (is_others(&facts->end))
        snapshot->xmax = facts->end.xid;
    return facts->end.kind == FACT_NONE || is_others(&facts->end);
}

static bool hides(const Fact *fact, Relation relation, Snapshot snapshot)
{
    return fact->kind != FACT_NONE && stamp_hides(fact_stamp(fact), relation, snapshot);
}

bool row_is_visible(Relation relation, uint64 row, const RowFacts *facts, Snapshot snapshot)
{
    if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
        return is_visible_to_dirty(relation, row, facts, snapshot);
    if (facts->insert.kind == FACT_NONE)
        return false;

    bool is_inserted =
        stamp_is_read(fact_stamp(&facts->insert), relation, snapshot) && facts->insert.kind != FACT_HELD;

    if (snapshot->snapshot_type == SNAPSHOT_ANY)
        return is_inserted;

    /* A serializable reader of the original conflicts with a writer of the copy, so the end is always judged.
     */
    return !hides(&facts->end, relation, snapshot) && is_inserted && !hides(&facts->move, relation, snapshot);
}

bool row_is_dead(Relation relation, const RowFacts *facts)
{
    return facts->insert.kind == FACT_NONE || hides(&facts->end, relation, SnapshotAny) ||
           hides(&facts->move, relation, SnapshotAny);
}

bool row_existed_for(Relation relation, uint64 row, Snapshot snapshot)
{
    RowFacts facts;

    for (; row != NO_ROW; row = row_original(relation, row, &facts)) {
        row_facts_read(relation, row, &facts, NULL);
        if (fact_inserts(&facts.insert) && stamp_is_visible(fact_stamp(&facts.insert), snapshot))
            return true;
    }
    return false;
}
