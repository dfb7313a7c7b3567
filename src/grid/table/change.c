/*
 * change.c
 *    An update that changes a key or a row's node locks the row first, so that it waits for nobody while it
 *    holds the key's latch.  To other writers, a row that changes node has gone to another partition.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/change.h"
#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "store/change.h"
#include "store/refusals.h"
#include "store/slot.h"
#include "store/statistics.h"

static Call *begin_call(const RowChange *change, ChangeRequest request)
{
    return call_to_write(placement_of(RelationGetRelid(change->relation)), change->snapshot, change->command,
                         OP_CHANGE, &request, sizeof request);
}

static void add_item(Call *call, int place, int64 target, TupleTableSlot *new)
{
    WIRE_PUT(call_request(call, place), target);
    if (new)
        wire_put_row(call_request(call, place), new, 0);
}

static void change_other_copies(const RowChange *change, ChangeRequest request, int64 id, TupleTableSlot *new)
{
    request.by_id = request.waits = true;

    Call *call = begin_call(change, request);

    for (int place = 1; place < call->placement->node_count; place++)
        add_item(call, place, id, new);

    Replies *replies = call_run(call);

    for (int64 i = 0; i < replies_count(replies); i++)
        if (replies_at(replies, i)->head.result != TM_Ok)
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("the copies of replicated table \"%s\" differ",
                           RelationGetRelationName(change->relation)));
    replies_free(replies);
}

/* Fills in the failure.  The reply is in the current memory context. */
static RemoteRow ask_node(const RowChange *change, ChangeRequest request, TupleTableSlot *new)
{
    Call *call = begin_call(change, request);

    add_item(call, tid_place(change->tid), (int64)tid_row_on_node(change->tid), new);

    Replies *replies = call_run(call);
    RemoteRow row = *replies_at(replies, 0);

    row.values.data = memcpy(palloc(row.values.len), row.values.data, row.values.len);
    replies_free(replies);
    if (row.head.result == TM_Ok && request.kind != CHANGE_LOCK && call->placement->kind == PLACED_EVERYWHERE)
        change_other_copies(change, request, row.head.id, new);
    *change->failure = (TM_FailureData){.cmax = row.head.flags & ROW_CHANGED_JUST_NOW ? change->command
                                                                                      : change->command + 1,
                                        .traversed = row.head.flags & ROW_WAS_TRAVERSED};
    if (row.head.result == TM_SelfModified)
        change->failure->xmax = GetTopTransactionId();
    remote_row_tid(&row, &change->failure->ctid);
    if (row.head.flags & ROW_HAS_MOVED_AWAY)
        ItemPointerSetMovedPartitions(&change->failure->ctid);
    return row;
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
    Writing *writing = writing_for(change->relation, change->command);

    refuse_if_published(change->relation, command);
    writing->has_removed = true;
    return writing;
}

TM_Result placed_delete(const RowChange *change, bool changes_partition)
{
    MemoryContext outer = scratch_begin();
    ChangeRequest request = {changes_partition ? CHANGE_MOVE_AWAY : CHANGE_DELETE, .waits = change->waits};

    begin_change(change, CMD_DELETE);

    TM_Result result = fails_crosscheck(change) ? TM_Updated : ask_node(change, request, NULL).head.result;

    if (result == TM_Ok) {
        pgstat_count_heap_delete(change->relation);
        statistics_count_at_commit(change->relation, -1, 0);
    }
    scratch_end(outer);
    return result;
}

void placed_withdraw(Relation relation, ItemPointer tid, CommandId command)
{
    MemoryContext outer = scratch_begin();

    ask_node(&(RowChange){relation, tid, command, .failure = &(TM_FailureData){.cmax = 0}},
             (ChangeRequest){CHANGE_WITHDRAW}, NULL);
    statistics_count(relation, -1, -1);
    scratch_end(outer);
}

TM_Result placed_lock(const RowChange *change, TupleTableSlot *slot, LockTupleMode mode,
                      LockWaitPolicy policy, uint8 flags)
{
    MemoryContext outer = scratch_begin();
    Relation relation = change->relation;
    RemoteRow row =
        ask_node(change, (ChangeRequest){CHANGE_LOCK, mode, flags, policy == LockWaitBlock}, NULL);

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

static bool column_differs(TupleTableSlot *old, TupleTableSlot *new, int number)
{
    Form_pg_attribute attribute = TupleDescAttr(old->tts_tupleDescriptor, number - 1);
    bool old_is_null, new_is_null;
    Datum old_value = slot_getattr(old, number, &old_is_null),
          new_value = slot_getattr(new, number, &new_is_null);

    if (old_is_null || new_is_null)
        return old_is_null != new_is_null;
    return !datum_image_eq(old_value, new_value, attribute->attbyval, attribute->attlen);
}

static Bitmapset *changed_columns(const RowChange *change, TupleTableSlot *new)
{
    TupleTableSlot *old = table_slot_create(change->relation, NULL);
    Bitmapset *changed = NULL;

    if (!placed_fetch(change->relation, change->tid, SnapshotAny, old))
        elog(ERROR, "failed to fetch tuple being updated");
    for (int number = 1; number <= old->tts_tupleDescriptor->natts; number++)
        if (column_differs(old, new, number))
            changed = bms_add_member(changed, number);
    ExecDropSingleTupleTableSlot(old);
    return changed;
}

static RemoteRow update_in_place(const RowChange *change, TupleTableSlot *slot)
{
    return ask_node(change, (ChangeRequest){CHANGE_UPDATE, .waits = change->waits}, slot);
}

static RemoteRow move_row(const RowChange *change, Writing *writing, NewRows *rows, ItemPointer replaced)
{
    RemoteRow row = {rows->places[0]};

    rows_send(writing, change->relation, rows,
              &(Sending){&row.head, .replaced = replaced, .have_moved = true});
    if (ask_node(change, (ChangeRequest){CHANGE_MOVE_AWAY, .waits = true}, NULL).head.result != TM_Ok)
        elog(ERROR, "failed to move a locked row");
    return row;
}

static RemoteRow update_locked(const RowChange *change, Writing *writing, TupleTableSlot *slot, int place, bool changes_key, ItemPointer replaced)
{
    NewRows rows = new_rows_create(CurrentMemoryContext);
    Violation violation;

    new_rows_add(&rows, slot, place);
    if (place == ANY_PLACE)
        family_find_places(writing, change->relation, &rows);
    if (rows.places[0] != tid_place(change->tid))
        return move_row(change, writing, &rows, replaced);

    Latches *latches = keys_claim(writing, change->relation, &rows, replaced, &violation);

    if (!latches)
        keys_report(change->relation, &rows, violation);

    RemoteRow row = update_in_place(change, slot);

    keys_release(latches);
    row_note_written(writing, slot, changes_key);
    return row;
}

static RemoteRow update_row(const RowChange *change, Writing *writing, TupleTableSlot *slot)
{
    const Placement *placement = writing->placement;
    Bitmapset *changed = changed_columns(change, slot);
    bool changes_key = bms_overlap(changed, writing->key_columns);
    bool may_move = bms_overlap_list(
        changed, placement->kind == PLACED_WITH_PARENT ? placement->child_columns : writing->router->columns);
    int place = may_move ? router_place(writing->router, slot) : tid_place(change->tid);

    if (!changes_key && place == tid_place(change->tid)) {
        RemoteRow row = update_in_place(change, slot);

        if (row.head.result == TM_Ok && bms_overlap_list(changed, placement->node_unique))
            row_note_written(writing, slot, false);
        return row;
    }

    RemoteRow row =
        ask_node(change, (ChangeRequest){CHANGE_LOCK, LockTupleExclusive, 0, change->waits}, NULL);
    ItemPointerData replaced;

    if (row.head.result == TM_Invisible)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("attempted to update invisible tuple"));
    tid_on_controller(&replaced, row.place, row.head.last_copy);
    if (row.head.result == TM_Ok)
        row = update_locked(change, writing, slot, place, changes_key, &replaced);
    row.head.lock = LockTupleExclusive;
    return row;
}

TM_Result placed_update(const RowChange *change, TupleTableSlot *slot, LockTupleMode *mode)
{
    Relation relation = change->relation;
    Writing *writing = begin_change(change, CMD_UPDATE);
    MemoryContext outer = scratch_begin();
    RemoteRow row = {.head = {.result = TM_Updated, .lock = LockTupleExclusive}};

    if (!fails_crosscheck(change))
        row = update_row(change, writing, slot);
    *mode = row.head.lock;
    if (row.head.result == TM_Ok) {
        remote_row_set_origin(&row, RelationGetRelid(relation), slot, false);
        slot_set_locker(slot,
                        row.head.flags & ROW_WAS_LOCKED ? GetCurrentTransactionId() : InvalidTransactionId);
        if (relation->trigdesc)
            fetch_remember_slot(relation, &row, slot);
        change_count_removal(relation, FACT_REPLACED);
    }
    scratch_end(outer);
    return row.head.result;
}
