/*
 * locked.c
 *    A row that changes node is inserted there, and then deleted here as if it had gone to another partition.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "grid/table/locked.h"

static Replies *run_changes(const Call *call, Relation relation)
{
    Replies *replies = call_run(call);

    for (int64 i = 0; i < replies_count(replies); i++)
        if (replies_at(replies, i)->head.result != TM_Ok)
            ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
                    errmsg("a locked row of table \"%s\" was already modified on node \"%s\"",
                           RelationGetRelationName(relation),
                           NameStr(call->placement->nodes[replies_at(replies, i)->place]->name)));
    return replies;
}

static Call *begin_changes(const Placement *placement, Relation relation, ChangeRequest request,
                           const NewRows *rows, Snapshot snapshot, CommandId command)
{
    Call *call = call_to_write(placement, snapshot, command, OP_CHANGE, &request, sizeof request);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);

    for (uint32 i = 0; i < new_rows_count(rows); i++) {
        NewRow *row = &rows->rows[i];
        StringInfo message = call_request(call, request.by_id ? 1 : tid_place(&row->replaced));
        int64 target = request.by_id ? row->head.id : (int64)tid_row_on_node(&row->replaced);

        WIRE_PUT(message, target);
        if (request.kind == CHANGE_UPDATE)
            wire_put_row(message, new_rows_load(rows, i, slot), 0);
    }
    ExecDropSingleTupleTableSlot(slot);
    return call;
}

void change_other_copies(const Placement *placement, Relation relation, ChangeKind kind, const NewRows *rows,
                         Snapshot snapshot, CommandId command)
{
    if (placement->kind != PLACED_EVERYWHERE || placement->node_count == 1)
        return;

    Call *call = begin_changes(placement, relation, (ChangeRequest){kind, .waits = true, .by_id = true}, rows,
                               snapshot, command);

    for (int place = 2; place < placement->node_count; place++)
        call->requests[place] = call->requests[1];
    replies_free(run_changes(call, relation));
}

static void change_rows(Writing *writing, Relation relation, ChangeKind kind, NewRows *rows)
{
    if (new_rows_count(rows) == 0)
        return;

    Replies *replies =
        run_changes(begin_changes(writing->placement, relation, (ChangeRequest){kind, .waits = true}, rows,
                                  writing->snapshot, writing->command),
                    relation);

    if (kind != CHANGE_MOVE_AWAY)
        new_rows_take_heads(rows, replies);
    replies_free(replies);
    change_other_copies(writing->placement, relation, kind, rows, writing->snapshot, writing->command);
}

void locked_delete(Writing *writing, Relation relation, NewRows *rows)
{
    change_rows(writing, relation, CHANGE_DELETE, rows);
}

void locked_update_in_place(Writing *writing, Relation relation, NewRows *rows)
{
    change_rows(writing, relation, CHANGE_UPDATE, rows);
    rows_note_written(writing, relation, rows, true);
}

static bool stays(const NewRow *row)
{
    return row->place == tid_place((ItemPointer)&row->replaced);
}

static bool moves(const NewRow *row)
{
    return !stays(row);
}

static void update_claimed(Writing *writing, Relation relation, NewRows *rows)
{
    NewRows staying = new_rows_pick(rows, stays), moving = new_rows_pick(rows, moves);
    bool has_cursors = cursor_may_follow();

    change_rows(writing, relation, CHANGE_UPDATE, &staying);
    rows_place(writing, relation, &moving, &(Sending){.wants_heads = true, .are_versions = true});
    change_rows(writing, relation, CHANGE_MOVE_AWAY, &moving);
    for (NewRow *row = rows->rows; row < rows->rows + new_rows_count(rows); row++) {
        row->head = stays(row) ? staying.rows++->head : moving.rows++->head;
        row->has_children_elsewhere |= moves(row);
        if (has_cursors && moves(row)) {
            ItemPointerData to;

            tid_on_controller(&to, row->place, row->head.row);
            fetch_note_successor(relation, &row->last_copy, &to);
        }
    }
    rows_note_written(writing, relation, rows, true);
}

/* A key may be taken by a row that gives it up earlier in the batch. */
static void update_in_order(Writing *writing, Relation relation, NewRows rows)
{
    MemoryContext outer = scratch_begin();
    uint32 count = new_rows_count(&rows);
    Violation violation;
    Latches *latches = keys_claim(writing, relation, &rows, &violation);

    if (latches) {
        update_claimed(writing, relation, &rows);
        keys_release(latches);
    } else if (violation.row == 0) {
        keys_report(relation, &rows, violation);
    }
    scratch_end(outer);
    if (!latches) {
        update_in_order(writing, relation, new_rows_slice(&rows, 0, count / 2));
        update_in_order(writing, relation, new_rows_slice(&rows, count / 2, count - count / 2));
    }
}

void locked_update(Writing *writing, Relation relation, NewRows *rows)
{
    if (new_rows_count(rows) == 0)
        return;
    family_find_places(writing, relation, rows);
    update_in_order(writing, relation, *rows);
}
