/*
 * change.c
 *    Turns the executor's calls into pending rows and claims, and their results into heap's.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "pg/executor.h"
#include "store/change.h"
#include "store/fetch.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/refusals.h"
#include "store/row_claim.h"
#include "store/slot.h"
#include "store/statistics.h"
#include "store/tree.h"

static void insert_row(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                       struct BulkInsertStateData *bulk)
{
    refuse_if_published(relation, CMD_INSERT);
    /* The flush checks again, but by then a unique index would have raised another error. */
    CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
    pending_add(pending_prepare(relation, command, options), relation, slot, 0);
    pgstat_count_heap_insert(relation, 1);
}

static void insert_rows(Relation relation, TupleTableSlot **slots, int count, CommandId command, int options,
                        struct BulkInsertStateData *bulk)
{
    for (int i = 0; i < count; i++)
        insert_row(relation, slots[i], command, options, bulk);
}

static void insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                                 struct BulkInsertStateData *bulk, uint32 token)
{
    refuse_if_published(relation, CMD_INSERT);
    pending_add(pending_prepare(relation, command, options), relation, slot, token);
    pgstat_count_heap_insert(relation, 1);
}

static void complete_speculation(Relation relation, TupleTableSlot *slot, uint32 token, bool succeeded)
{
    uint64 row = tid_row(&slot->tts_tid);
    Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_EXCLUSIVE);

    FOR_EACH_FACT (fact, BufferGetPage(leaf)) {
        if (fact_inserts(fact) && fact->first_row == row) {
            Fact head = *fact;

            head.detail = 0;
            head.state = succeeded ? head.state : STAMP_DROPPED;
            leaf_set_head(relation, leaf, fact, &head);
        }
    }
    UnlockReleaseBuffer(leaf);
    if (!succeeded) {
        pgstat_count_heap_delete(relation);
        statistics_count(relation, -1, -1);
    }
}

static TM_Result report(TM_Result result, const Claim *claim, uint64 row, TM_FailureData *failure)
{
    const Fact *end = &claim->facts.end;
    bool has_ended = end->kind != FACT_NONE;

    tid_from_row(&failure->ctid, has_ended && end->kind == FACT_REPLACED ? claim->facts.successor : row);
    if (has_ended && end->detail)
        ItemPointerSetMovedPartitions(&failure->ctid);
    failure->xmax = has_ended ? end->xid : InvalidTransactionId;
    failure->cmax = result == TM_SelfModified ? end->command : InvalidCommandId;
    return result;
}

void change_count_removal(Relation relation, FactKind kind)
{
    if (kind == FACT_DELETED)
        pgstat_count_heap_delete(relation);
    else
#if PG_VERSION_NUM >= 160000
        pgstat_count_heap_update(relation, false, true);
#else
        pgstat_count_heap_update(relation, false);
#endif
}

/* A delete of whole extents has no other work for each row.  The first call makes the record of counts. */
void change_count_removals(Relation relation, FactKind kind, uint64 rows)
{
    if (rows == 0)
        return;
    change_count_removal(relation, kind);

    PgStat_TableXactStatus *counts = relation->pgstat_info ? relation->pgstat_info->trans : NULL;

    if (counts && kind == FACT_DELETED)
        counts->tuples_deleted += (PgStat_Counter)rows - 1;
    for (uint64 i = 1; kind != FACT_DELETED && i < rows; i++)
        change_count_removal(relation, kind);
}

static TM_Result remove_row(Claim *claim, ItemPointer tid, TM_FailureData *failure)
{
    CmdType command = claim->kind == FACT_DELETED ? CMD_DELETE : CMD_UPDATE;

    refuse_if_published(claim->relation, command);

    TM_Result result = row_claim(claim, tid_row(tid));

    if (result == TM_Invisible)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("attempted to %s invisible tuple", command == CMD_DELETE ? "delete" : "update"));
    if (result != TM_Ok)
        return report(result, claim, tid_row(tid), failure);
    statistics_count_at_commit(claim->relation, -1, claim->facts.insert.kind == FACT_EXTENT ? 0 : -1);
    change_count_removal(claim->relation, claim->kind);
    return TM_Ok;
}

static TM_Result delete_row(Relation relation, ItemPointer tid, CommandId command, Snapshot snapshot,
                            Snapshot crosscheck, bool wait, TM_FailureData *failure, bool changes_partition)
{
    Claim claim = {relation,
                   FACT_DELETED,
                   LockTupleExclusive,
                   command,
                   wait ? LockWaitBlock : LockWaitSkip,
                   snapshot,
                   crosscheck,
                   0,
                   changes_partition};

    return remove_row(&claim, tid, failure);
}

/* A key is a column that a foreign key could refer to. */
static bool changes_key(Relation relation, uint64 row, TupleTableSlot *new)
{
    Bitmapset *keys = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_KEY);
    bool differs = false;

    if (!keys)
        return false;

    TupleTableSlot *old = fetch_scratch_slot(relation);

    if (fetch_row(relation, row, SnapshotAny, old))
        for (int key = -1; !differs && (key = bms_next_member(keys, key)) >= 0;)
            differs = column_differs(old, new, (AttrNumber)(key + FirstLowInvalidHeapAttributeNumber));
    bms_free(keys);
    return differs;
}

static TM_Result update_row(Relation relation, ItemPointer tid, TupleTableSlot *slot, CommandId command,
                            Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
                            LockTupleMode *mode, TU_UpdateIndexes *update_indexes)
{
    *mode = changes_key(relation, tid_row(tid), slot) ? LockTupleExclusive : LockTupleNoKeyExclusive;
    pending_flush_row(relation, tid_row(tid));

    Pending *pending = pending_prepare(relation, command, 0);
    Claim claim = {relation,
                   FACT_REPLACED,
                   *mode,
                   command,
                   wait ? LockWaitBlock : LockWaitSkip,
                   snapshot,
                   crosscheck,
                   pending_next_row(pending)};
    TM_Result result = remove_row(&claim, tid, failure);

    *update_indexes = result == TM_Ok ? TU_All : TU_None;
    if (result != TM_Ok)
        return result;
    pending_add(pending, relation, slot, 0);
    slot_set_locker(slot, claim.own_lock);
    return TM_Ok;
}

/* A lock on the key outlasts updates of other columns, so it goes on the versions that they have made. */
static TM_Result lock_later_versions(Claim claim)
{
    TM_Result result = TM_Ok;

    claim.is_later_version = true;
    claim.policy = LockWaitBlock;
    while (result == TM_Ok && claim.facts.end.kind == FACT_REPLACED)
        result = row_claim(&claim, claim.facts.successor);
    return result == TM_SelfModified ? TM_Ok : result;
}

static TM_Result lock_row(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
                          CommandId command, LockTupleMode mode, LockWaitPolicy policy, uint8 flags,
                          TM_FailureData *failure)
{
    Claim claim = {relation, FACT_LOCKED, mode, command, policy};
    uint64 row = tid_row(tid);
    TM_Result result;

    for (failure->traversed = false;; failure->traversed = true) {
        result = row_claim(&claim, row);
        if (result == TM_Ok && (flags & TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS))
            result = lock_later_versions(claim);

        /* Once on its way, the search also passes versions that this transaction has replaced. */
        bool has_ended = result == TM_Updated || result == TM_Deleted ||
                         (failure->traversed && (result == TM_SelfModified || result == TM_Invisible));

        if (!has_ended || claim.facts.end.kind != FACT_REPLACED ||
            !(flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION))
            break;
        row = claim.facts.successor;
    }
    if (result == TM_Updated && (flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION))
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("tuple to be locked was already moved to another partition due to concurrent update"));
    if (result == TM_BeingModified && policy == LockWaitError)
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
                errmsg("could not obtain lock on row in relation \"%s\"", RelationGetRelationName(relation)));
    tid_from_row(tid, row);
    fetch_row(relation, row, SnapshotAny, slot);
    if (failure->traversed && (result == TM_SelfModified || result == TM_Invisible)) {
        failure->xmax = claim.facts.insert.xid;
        failure->cmax = claim.facts.insert.command;
        return claim.facts.end.kind == FACT_NONE ? TM_SelfModified : TM_Deleted;
    }
    return report(result == TM_BeingModified ? TM_WouldBlock : result, &claim, row, failure);
}

void change_set_callbacks(TableAmRoutine *routine)
{
    routine->tuple_insert = insert_row;
    routine->multi_insert = insert_rows;
    routine->tuple_insert_speculative = insert_speculatively;
    routine->tuple_complete_speculative = complete_speculation;
    routine->tuple_delete = delete_row;
    routine->tuple_update = update_row;
    routine->tuple_lock = lock_row;
}
