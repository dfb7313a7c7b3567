/*
 * change.c
 *    The change of a row that was locked ahead is held, since it cannot fail.  Any other is sent at once. One
 *    that changes a key or a node locks its row first, so that it waits for nobody while it holds the key's
 *    latch.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "exec/attempt.h"
#include "grid/table/call.h"
#include "grid/table/change.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "grid/table/locked.h"
#include "grid/table/upsert.h"
#include "joinindex/remote.h"
#include "pg/executor.h"
#include "store/change.h"
#include "store/refusals.h"
#include "store/slot.h"
#include "store/statistics.h"

typedef struct LockedRow {
    ItemPointerData tid;
    ItemPointerData last_copy;
    LockTupleMode mode;
} LockedRow;

typedef struct LockBatch {
    Relation relation;
    CommandId command;
    Snapshot snapshot;
    LockTupleMode mode;
    const List *tids;
    Writing *writing; /* that is to know of the locks */
    Replies *replies;
} LockBatch;

/* Fills in the failure.  The reply is in the current memory context. */
static RemoteRow ask_node(const RowChange *change, ChangeRequest request, TupleTableSlot *new)
{
    const Placement *placement = placement_of(RelationGetRelid(change->relation));
    Call *call =
        call_to_write(placement, change->snapshot, change->command, OP_CHANGE, &request, sizeof request);
    uint64 target = tid_row_on_node(change->tid);

    WIRE_PUT(call_request(call, tid_place(change->tid)), target);
    if (new)
        wire_put_row(call_request(call, tid_place(change->tid)), new, 0);

    Replies *replies = call_run(call);
    RemoteRow row = *replies_at(replies, 0);

    row.values.data = memcpy(palloc(row.values.len), row.values.data, row.values.len);
    replies_free(replies);
    if (row.head.result == TM_Ok && request.kind != CHANGE_LOCK && placement->kind == PLACED_EVERYWHERE) {
        NewRows copies = new_rows_create(CurrentMemoryContext);

        new_rows_add(&copies, new, (NewRow){.head = row.head});
        change_other_copies(placement, change->relation, request.kind, &copies, change->snapshot,
                            change->command);
    }
    *change->failure = (TM_FailureData){
        .xmax = row.head.result == TM_SelfModified ? GetTopTransactionId() : InvalidTransactionId,
        .cmax = row.head.flags & ROW_CHANGED_JUST_NOW ? change->command : change->command + 1,
        .traversed = row.head.flags & ROW_WAS_TRAVERSED};
    remote_row_tid(&row, &change->failure->ctid);
    if (row.head.flags & ROW_HAS_MOVED_AWAY)
        ItemPointerSetMovedPartitions(&change->failure->ctid);
    return row;
}

static Replies *ask_for_locks(const LockBatch *batch)
{
    ChangeRequest request = {CHANGE_LOCK, batch->mode};
    Call *call = call_to_write(placement_of(RelationGetRelid(batch->relation)), batch->snapshot,
                               batch->command, OP_CHANGE, &request, sizeof request);
    ListCell *cell;

    foreach (cell, batch->tids) {
        uint64 row = tid_row_on_node(lfirst(cell));

        WIRE_PUT(call_request(call, tid_place(lfirst(cell))), row);
    }
    return call_run(call);
}

static bool has_all_locks(Replies *replies)
{
    for (int64 i = 0; i < replies_count(replies); i++)
        if (replies_at(replies, i)->head.result != TM_Ok)
            return false;
    return true;
}

static void lock_or_fail(void *argument)
{
    LockBatch *batch = argument;

    batch->replies = ask_for_locks(batch);
    if (!has_all_locks(batch->replies))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg_internal("a row is in another's hands"));
}

void placed_lock_all(Relation relation, CommandId command, Snapshot snapshot, LockTupleMode mode,
                     const List *tids)
{
    LockBatch batch = {relation, command, snapshot, mode, tids};

    lock_or_fail(&batch);
    replies_free(batch.replies);
}

static void note_locks(const LockBatch *batch)
{
    HASHCTL control = {.keysize = sizeof(ItemPointerData), .entrysize = sizeof(LockedRow)};
    Writing *writing = batch->writing;

    control.hcxt = writing->context;
    hash_destroy(writing->locked);
    writing->locked = hash_create("aisle locked rows", list_length(batch->tids), &control,
                                  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    for (int64 i = 0; i < replies_count(batch->replies); i++) {
        const RemoteRow *row = replies_at(batch->replies, i);
        LockedRow locked = {.mode = batch->mode};

        if (row->head.result != TM_Ok)
            continue;
        remote_row_tid(row, &locked.tid);
        tid_on_controller(&locked.last_copy, row->place, row->head.last_copy);
        *(LockedRow *)hash_search(writing->locked, &locked.tid, HASH_ENTER, NULL) = locked;
        fetch_remember(batch->relation, row);
    }
    replies_free(batch->replies);
}

void placed_lock_ahead(Relation relation, CommandId command, Snapshot snapshot, LockTupleMode mode,
                       const List *tids)
{
    LockBatch batch = {relation, command, snapshot, mode, tids, writing_for(relation, command)};

    writing_flush(batch.writing, relation);
    batch.replies = ask_for_locks(&batch);
    note_locks(&batch);
}

/* Replies that went to a file cannot outlive the attempt's subtransaction. */
static void lock_and_note(void *argument)
{
    lock_or_fail(argument);
    note_locks(argument);
}

bool placed_lock_all_ahead(Relation relation, CommandId command, Snapshot snapshot, LockTupleMode mode,
                           const List *tids)
{
    LockBatch batch = {relation, command, snapshot, mode, tids, writing_for(relation, command)};

    return attempt(lock_and_note, &batch) == NULL;
}

/* If the lock is too weak, or the statement comes to the row again, the node must decide. */
static bool take_lock_ahead(Writing *writing, const RowChange *change, LockTupleMode mode, NewRow *row)
{
    const LockedRow *locked =
        writing->locked ? hash_search(writing->locked, change->tid, HASH_REMOVE, NULL) : NULL;

    if (locked && locked->mode >= mode) {
        row->last_copy = locked->last_copy;
        return true;
    }
    writing_flush(writing, change->relation);
    return false;
}

static bool fails_crosscheck(const RowChange *change)
{
    if (!change->crosscheck || placed_satisfies_snapshot(change->relation, change->tid, change->crosscheck))
        return false;
    *change->failure = (TM_FailureData){*change->tid};
    return true;
}

static Writing *begin_change(const RowChange *change, CmdType command)
{
    Writing *writing = writing_for_row(change->relation, change->command, command);

    fetch_note_removal(change->relation);
    writing->has_removed = true;
    writing->snapshot = change->snapshot;
    return writing;
}

TM_Result placed_delete(const RowChange *change, bool changes_partition)
{
    Writing *writing = begin_change(change, CMD_DELETE);
    MemoryContext outer = scratch_begin();
    NewRow row = {tid_place(change->tid), .replaced = *change->tid};
    TM_Result result = TM_Ok;

    if (fails_crosscheck(change))
        result = TM_Updated;
    else if (take_lock_ahead(writing, change, LockTupleExclusive, &row) && !changes_partition)
        writing_hold(writing, &writing->deletes, NULL, row);
    else
        result = ask_node(change,
                          (ChangeRequest){changes_partition ? CHANGE_MOVE_AWAY : CHANGE_DELETE,
                                          .waits = change->waits},
                          NULL)
                     .head.result;
    if (result == TM_Ok) {
        change_count_removal(change->relation, FACT_DELETED);
        statistics_count_at_commit(change->relation, -1, 0);
    }
    scratch_end(outer);
    return result;
}

void placed_count_removals(Relation relation, CommandId command, CmdType kind, uint64 rows)
{
    if (rows == 0)
        return;
    refuse_if_published(relation, kind);
    notice_leave(RelationGetRelid(relation), command);
    fetch_note_removal(relation);
    if (kind == CMD_DELETE)
        statistics_count_at_commit(relation, -(int64)rows, 0);
    change_count_removals(relation, kind == CMD_DELETE ? FACT_DELETED : FACT_REPLACED, rows);
}

void placed_withdraw(Relation relation, ItemPointer tid, CommandId command)
{
    MemoryContext outer = scratch_begin();

    fetch_note_removal(relation);
    ask_node(&(RowChange){relation, tid, command, .failure = &(TM_FailureData){.cmax = 0}},
             (ChangeRequest){CHANGE_WITHDRAW}, NULL);
    statistics_count(relation, -1, -1);
    scratch_end(outer);
}

/* To a cursor, a row that has gone with its parent is unchanged.  Nobody else can see it where it is now. */
static bool was_only_moved(Relation relation, const RemoteRow *row)
{
    ItemPointerData from, to;

    tid_on_controller(&from, row->place, row->head.last_copy);
    to = from;
    fetch_follow_moves(relation, &to);
    return !ItemPointerEquals(&from, &to) && placed_satisfies_snapshot(relation, &to, SnapshotSelf);
}

TM_Result placed_lock(const RowChange *change, TupleTableSlot *slot, LockTupleMode mode,
                      LockWaitPolicy policy, uint8 flags)
{
    Relation relation = change->relation;

    if (upsert_has_locked(relation, change->tid, mode) &&
        placed_fetch(relation, change->tid, SnapshotAny, slot))
        return TM_Ok;

    MemoryContext outer = scratch_begin();
    RemoteRow row =
        ask_node(change, (ChangeRequest){CHANGE_LOCK, mode, flags, policy == LockWaitBlock}, NULL);

    if (row.head.result == TM_SelfModified && was_only_moved(relation, &row))
        row.head.result = TM_Ok;
    if (row.head.result == TM_WouldBlock && policy == LockWaitError)
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
                errmsg("could not obtain lock on row in relation \"%s\"", RelationGetRelationName(relation)));
    remote_row_tid(&row, change->tid);
    if (row.head.length > 0) {
        remote_row_store(&row, RelationGetRelid(relation), slot);
        remote_row_set_origin(&row, RelationGetRelid(relation), slot, true);
        fetch_remember(relation, &row);
    }
    scratch_end(outer);
    return row.head.result;
}

/* Among those that are keys or place the row. */
static Bitmapset *changed_columns(const Writing *writing, const RowChange *change, TupleTableSlot *new)
{
    Bitmapset *watched = bms_union(writing->key_columns, writing->placing_columns), *changed = NULL;

    if (!watched)
        return NULL;

    TupleTableSlot *old = table_slot_create(change->relation, NULL);

    if (!placed_fetch(change->relation, change->tid, SnapshotAny, old))
        elog(ERROR, "failed to fetch tuple being updated");
    for (int number = -1; (number = bms_next_member(watched, number)) >= 0;)
        if (column_differs(old, new, (AttrNumber)number))
            changed = bms_add_member(changed, number);
    ExecDropSingleTupleTableSlot(old);
    return changed;
}

/* Leaves the node's reply in the row's head. */
static TM_Result update_now(Writing *writing, const RowChange *change, TupleTableSlot *slot, NewRow *row,
                            bool is_plain)
{
    NewRows rows = new_rows_create(CurrentMemoryContext);
    ChangeRequest request = {is_plain ? CHANGE_UPDATE : CHANGE_LOCK, LockTupleExclusive, 0, change->waits};

    row->head = ask_node(change, request, is_plain ? slot : NULL).head;
    if (row->head.result == TM_Invisible)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("attempted to update invisible tuple"));
    if (row->head.result != TM_Ok)
        return row->head.result;
    tid_on_controller(&row->last_copy, tid_place(change->tid), row->head.last_copy);
    new_rows_add(&rows, slot, *row);
    if (is_plain)
        rows_note_written(writing, change->relation, &rows, true);
    else
        locked_update(writing, change->relation, &rows);

    RemoteRow written = {rows.rows[0].place, rows.rows[0].head};

    remote_row_set_origin(&written, RelationGetRelid(change->relation), slot, false);
    slot_set_locker(slot,
                    written.head.flags & ROW_WAS_LOCKED ? GetCurrentTransactionId() : InvalidTransactionId);
    if (change->relation->trigdesc)
        fetch_remember_slot(change->relation, &written, slot);
    return TM_Ok;
}

static TM_Result update_row(Writing *writing, const RowChange *change, TupleTableSlot *slot,
                            LockTupleMode *mode)
{
    Relation relation = change->relation;
    Bitmapset *changed = changed_columns(writing, change, slot);
    bool changes_key = bms_overlap(changed, writing->key_columns);
    NewRow row = {bms_overlap(changed, writing->placing_columns) ? router_place(writing->router, slot)
                                                                 : tid_place(change->tid),
                  .replaced = *change->tid, .has_children_elsewhere = changes_key};
    bool is_plain = !changes_key && row.place == tid_place(change->tid);

    *mode = is_plain ? LockTupleNoKeyExclusive : LockTupleExclusive;
    if (!take_lock_ahead(writing, change, *mode, &row))
        return update_now(writing, change, slot, &row, is_plain);
    row.ticket = relation->trigdesc ? ticket_issue() : BLANK_TICKET;
    writing_hold(writing, is_plain ? &writing->plain_updates : &writing->updates, slot, row);
    ticket_give(row.ticket, relation, slot);
    return TM_Ok;
}

TM_Result placed_update(const RowChange *change, TupleTableSlot *slot, LockTupleMode *mode)
{
    Writing *writing = begin_change(change, CMD_UPDATE);
    MemoryContext outer = scratch_begin();

    *mode = LockTupleExclusive;

    TM_Result result = fails_crosscheck(change) ? TM_Updated : update_row(writing, change, slot, mode);

    if (result == TM_Ok)
        change_count_removal(change->relation, FACT_REPLACED);
    scratch_end(outer);
    return result;
}
