/*
 * row_claim.c
 *    Heap's rules for conflicts between row locks and changes, over facts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "store/foreign_clock.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/row_claim.h"
#include "store/tree.h"

/* The lock manager's modes that conflict as the row's do.  They keep waiters in the order of arrival. */
static const LOCKMODE queue_modes[] = {[LockTupleKeyShare] = AccessShareLock,
                                       [LockTupleShare] = RowShareLock,
                                       [LockTupleNoKeyExclusive] = ExclusiveLock,
                                       [LockTupleExclusive] = AccessExclusiveLock};

typedef struct Attempt {
    Claim *claim;
    uint64 row;
    ItemPointerData queued; /* invalid until we have had to wait */
    LOCKMODE queue_mode;

    /* The running locks on the row. */
    int own_mode;          /* the strongest, or -1 */
    TransactionId blocker; /* one that conflicts */
    List *sharers;         /* the xids of the others */
} Attempt;

static bool modes_conflict(LockTupleMode held, LockTupleMode wanted)
{
    return DoLockModesConflict(queue_modes[held], queue_modes[wanted]);
}

static void read_locks(Attempt *attempt, Page leaf)
{
    Claim *claim = attempt->claim;

    attempt->own_mode = -1;
    attempt->blocker = InvalidTransactionId;
    list_free(attempt->sharers);
    attempt->sharers = NIL;
    if (!claim->facts.has_locks)
        return;
    FOR_EACH_FACT (fact, leaf) {
        if (fact->kind != FACT_LOCKED || !fact_has_row(fact, attempt->row))
            continue;
        if (stamp_is_own(fact_stamp(fact))) {
            attempt->own_mode = Max(attempt->own_mode, fact->mode);
            claim->own_lock = fact->xid;
        } else if (stamp_settle(fact_stamp(fact)).state != STAMP_OPEN) {
            continue;
        } else if (!modes_conflict(fact->mode, claim->mode)) {
            attempt->sharers = lappend_oid(attempt->sharers, fact->xid);
        } else if (!TransactionIdIsValid(attempt->blocker)) {
            attempt->blocker = fact->xid;
        }
    }
}

/* TM_BeingModified comes with a blocker. */
static TM_Result judge(Attempt *attempt)
{
    const Claim *claim = attempt->claim;
    const Fact *insert = &claim->facts.insert, *end = &claim->facts.end;

    if (!claim->is_later_version &&
        (!fact_inserts(insert) || (insert->state == STAMP_OPEN && !xid_is_decided(insert->xid) &&
                                   (!stamp_is_own(fact_stamp(insert)) || insert->command >= claim->command))))
        return TM_Invisible;
    if (end->kind != FACT_NONE && stamp_is_own(fact_stamp(end)))
        return end->command >= claim->command || claim->is_later_version ? TM_SelfModified : TM_Invisible;
    if (end->kind != FACT_NONE && modes_conflict(end->mode, claim->mode)) {
        if (end->state != STAMP_OPEN)
            return end->kind == FACT_REPLACED || end->detail ? TM_Updated : TM_Deleted;
        attempt->blocker = end->xid;
    }
    return TransactionIdIsValid(attempt->blocker) ? TM_BeingModified : TM_Ok;
}

static bool continues(const Mark *last, const Mark *mark, uint64 row)
{
    const Fact *old = &last->fact, *new = &mark->fact;

    return old->kind == new->kind && old->form == FORM_LIST && old->xid == new->xid &&
           old->state == STAMP_OPEN && old->command == new->command && old->mode == new->mode &&
           old->detail == new->detail &&window_of(old->first_row) == window_of(row) &&
           mark->link - last->link <= PG_UINT16_MAX;
}

/* The leaf has room for a new fact, but a statement's rows mostly join its last one. */
static void append_mark(Relation relation, Buffer leaf, const Mark *mark, uint64 row)
{
    Page page = BufferGetPage(leaf);
    const Mark *last = NULL;
    uint64 space[MARK_LIST_BYTES(2) / sizeof(uint64)];
    Mark *copy = (Mark *)space;

    FOR_EACH_FACT (fact, page)
        last = (const Mark *)fact;
    if (!last || !continues(last, mark, row)) {
        *copy = *mark;
        mark_add(copy, row, 0);
        leaf_append(relation, leaf, &copy->fact);
        return;
    }

    uint32 offset = (uint32)((const char *)last - page), count = last->fact.count;
    uint64 end = Max(fact_end(&last->fact), row + 1);
    MarkEntry entries[2] = {{row % WINDOW_ROWS, (uint16)(mark->link - last->link)}};
    Fact head = last->fact;

    head.first_row = Min(head.first_row, row);
    head.rows = (uint32)(end - head.first_row);
    head.count++;
    head.length = MARK_LIST_BYTES(head.count);

    uint32 start = sizeof(Mark) + count * sizeof(MarkEntry);
    PageEdit edits[] = {{offset, sizeof head, &head}, {offset + start, head.length - start, entries}};

    page_edit(relation, leaf, edits, lengthof(edits));
}

static void add_mark(Relation relation, const Mark *mark, uint64 row)
{
    Buffer leaf = tree_lock_room(relation, row, MARK_LIST_BYTES(1));

    append_mark(relation, leaf, mark, row);
    UnlockReleaseBuffer(leaf);
}

static Mark lock_mark(TransactionId xid, LockTupleMode mode)
{
    Mark mark = {fact_make(FACT_LOCKED, (Stamp){xid, FirstCommandId, STAMP_OPEN}, 0, 0, 0)};

    mark.fact.mode = mode;
    return mark;
}

static Mark removal_mark(const Attempt *attempt)
{
    const Claim *claim = attempt->claim;
    Mark mark = {fact_make(claim->kind, stamp_now(claim->command), 0, 0, 0), claim->successor};

    mark.fact.mode = Max((int)claim->mode, attempt->own_mode);
    mark.fact.detail = claim->changes_partition;
    return mark;
}

static void wait_for(Attempt *attempt, TransactionId xid, bool queues)
{
    const Claim *claim = attempt->claim;
    XLTW_Oper operation = claim->is_later_version        ? XLTW_LockUpdated
                          : claim->kind == FACT_LOCKED   ? XLTW_Lock
                          : claim->kind == FACT_REPLACED ? XLTW_Update
                                                         : XLTW_Delete;
    ItemPointerData tid;

    tid_from_row(&tid, attempt->row);
    if (queues && !ItemPointerIsValid(&attempt->queued)) {
        attempt->queue_mode = queue_modes[claim->mode];
        LockTuple(claim->relation, &tid, attempt->queue_mode);
        attempt->queued = tid;
    }
    XactLockTableWait(xid, claim->relation, &tid, operation);
}

/* False if the row's leaf was released and must be looked at again. */
static bool try_append(Attempt *attempt, Buffer leaf)
{
    const Claim *claim = attempt->claim;

    if (claim->kind == FACT_LOCKED && attempt->own_mode >= (int)claim->mode)
        return true;
    if (leaf_room(leaf) >= MARK_LIST_BYTES(1)) {
        Mark mark = claim->kind == FACT_LOCKED ? lock_mark(GetCurrentTransactionId(), claim->mode)
                                               : removal_mark(attempt);

        append_mark(claim->relation, leaf, &mark, attempt->row);
        return true;
    }
    if (tree_make_room(claim->relation, leaf, attempt->row, MARK_LIST_BYTES(1)))
        return false;
    if (attempt->sharers != NIL)
        wait_for(attempt, linitial_oid(attempt->sharers), false);
    else
        UnlockReleaseBuffer(tree_lock_room(claim->relation, attempt->row, MARK_LIST_BYTES(1)));
    return false;
}

/* Leaves attempt->row at the last copy. */
static TM_Result claim_last_copy(Attempt *attempt, bool fails_crosscheck)
{
    Claim *claim = attempt->claim;
    const RowFacts *facts = &claim->facts;

    for (bool stays = false;;) {
        CHECK_FOR_INTERRUPTS();

        Buffer leaf = tree_lock_leaf(claim->relation, attempt->row, BUFFER_LOCK_EXCLUSIVE);

        row_facts_in_leaf(BufferGetPage(leaf), attempt->row, &claim->facts, NULL);

        bool is_moving = facts->move.state == STAMP_OPEN && !stamp_is_own(fact_stamp(&facts->move));

        if (facts->move.kind != FACT_NONE && !stays) {
            UnlockReleaseBuffer(leaf);
            /* Even under NOWAIT: a move alone must never fail a writer. */
            if (is_moving && facts->end.kind == FACT_NONE) {
                wait_for(attempt, facts->move.xid, false);
                continue;
            }

            uint64 copy = row_copy(claim->relation, attempt->row, facts);

            if (copy == NO_ROW && facts->end.kind == FACT_NONE)
                return TM_Invisible;
            stays = copy == NO_ROW;
            attempt->row = stays ? attempt->row : copy;
            continue;
        }
        read_locks(attempt, BufferGetPage(leaf));

        TM_Result result = judge(attempt);

        if (result == TM_Ok && fails_crosscheck)
            result = TM_Updated;
        if (result == TM_Ok && !try_append(attempt, leaf))
            continue;
        UnlockReleaseBuffer(leaf);
        if (result != TM_BeingModified || claim->policy != LockWaitBlock)
            return result;
        /* One who holds a lock already must not queue behind those who wait for it. */
        wait_for(attempt, attempt->blocker, attempt->own_mode < 0 && !claim->is_later_version);
    }
}

static void note_removal(Relation relation, uint64 row)
{
    ItemPointerData tid;

    tid_from_row(&tid, row);
    CheckForSerializableConflictIn(relation, &tid, ItemPointerGetBlockNumber(&tid));
}

static void remove_copy(const Attempt *attempt, uint64 row)
{
    Mark mark = removal_mark(attempt);

    add_mark(attempt->claim->relation, &mark, row);
    note_removal(attempt->claim->relation, row);
}

/* This transaction's snapshots may see an earlier copy than the one that decided. */
static void remove_earlier_copies(const Attempt *attempt, uint64 first)
{
    const Claim *claim = attempt->claim;
    RowFacts facts = claim->facts;

    for (uint64 row = first; row != attempt->row; row = row_copy(claim->relation, row, &facts)) {
        remove_copy(attempt, row);
        row_facts_read(claim->relation, row, &facts, NULL);
    }
    if (first != attempt->row)
        row_facts_read(claim->relation, first, &facts, NULL);
    if (facts.copy.kind == FACT_NONE)
        return;

    Snapshot snapshot = IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : claim->snapshot;

    /* Under a foreign clock the transaction may have older snapshots, which only the other server knows. */
    for (uint64 row = first;
         facts.copy.kind != FACT_NONE &&
         (foreign_clock || (snapshot && !stamp_is_visible(fact_stamp(&facts.copy), snapshot)));) {
        row = row_original(claim->relation, row, &facts);
        if (row == NO_ROW)
            break;
        remove_copy(attempt, row);
        row_facts_read(claim->relation, row, &facts, NULL);
    }
}

/* Those who share the key of a row hold it in the row's next version too. */
static void pass_on_locks(const Attempt *attempt)
{
    ListCell *cell;

    foreach (cell, attempt->sharers) {
        Mark mark = lock_mark(lfirst_oid(cell), LockTupleKeyShare);

        add_mark(attempt->claim->relation, &mark, attempt->claim->successor);
    }
}

TM_Result row_claim(Claim *claim, uint64 row)
{
    Attempt attempt = {claim, row};

    /* Taking an id may wait, so it is done before any page is locked. */
    GetCurrentTransactionId();
    pending_flush_row(claim->relation, row);

    TM_Result result = claim_last_copy(
        &attempt, claim->crosscheck && !row_existed_for(claim->relation, row, claim->crosscheck));

    if (ItemPointerIsValid(&attempt.queued))
        UnlockTuple(claim->relation, &attempt.queued, attempt.queue_mode);
    if (result == TM_Ok && claim->kind != FACT_LOCKED) {
        note_removal(claim->relation, attempt.row);
        remove_earlier_copies(&attempt, row);
        pass_on_locks(&attempt);
    }
    list_free(attempt.sharers);
    return result;
}
