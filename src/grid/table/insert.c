/*
 * insert.c
 *    Holds or sends the executor's rows.  A large batch that needs no TIDs travels as extents.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "grid/table/change.h"
#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "grid/table/load.h"
#include "grid/table/node_unique.h"
#include "grid/table/references.h"
#include "grid/table/upsert.h"
#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/meta.h"
#include "store/statistics.h"

/* The latest row that was refused in silence, and the latest speculative one. */
static Violation refusal;
static CommandId speculative_command;

bool insert_was_refused(Relation index, ItemPointer tid)
{
    return tid_is_ticket(tid) && tid_ticket(tid) == REFUSED_TICKET &&
           refusal.index == RelationGetRelid(index);
}

static void note_places_written(Writing *writing, const Call *call)
{
    MemoryContext outer = MemoryContextSwitchTo(writing->context);

    for (int place = 0; place < writing->placement->node_count; place++)
        if (call->requests[place])
            writing->places_written = bms_add_member(writing->places_written, place);
    MemoryContextSwitchTo(outer);
}

static void send_as_rows(Writing *writing, Relation relation, NewRows *rows, const Sending *sending)
{
    const Placement *placement = writing->placement;
    InsertRequest request = {sending->more_follow};
    Call *call = call_to_write(placement, NULL, writing->command, OP_INSERT, &request, sizeof request);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
    bool is_replicated = placement->kind == PLACED_EVERYWHERE;
    uint32 count = new_rows_count(rows);
    int64 id = is_replicated ? (int64)meta_reserve_rows(relation, count) : 0;

    for (uint32 i = 0; i < count; i++, id++) {
        StringInfo message = call_request(call, rows->rows[i].place);

        if (is_replicated)
            WIRE_PUT(message, id);
        wire_put_row(message, new_rows_load(rows, i, slot), 0);
    }
    ExecDropSingleTupleTableSlot(slot);
    for (int place = 1; is_replicated && place < placement->node_count; place++)
        call->requests[place] = call->requests[0];

    Replies *replies = call_run(call);

    new_rows_take_heads(rows, replies);
    replies_free(replies);
    note_places_written(writing, call);
    if (!sending->are_versions) {
        writing->rows_unsummed += count;
        statistics_count(relation, count, count);
    }
}

void rows_note_written(Writing *writing, Relation relation, const NewRows *rows, bool are_versions)
{
    bool has_followers = writing->placement->followers != NIL;

    /* A new row may take the key, and so the children, of one that the same statement removed. */
    bool may_replace = has_followers && !are_versions && writing_has_removed(writing->table);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);

    for (uint32 i = 0; i < new_rows_count(rows); i++) {
        const NewRow *row = &rows->rows[i];

        ticket_redeem(row->ticket, are_versions || row->is_doubtful ? row->place : ANY_PLACE, row->head.row);
        if (may_replace || (has_followers && row->has_children_elsewhere))
            family_note_parent(writing, new_rows_load(rows, i, slot));
        if (writing->placement->node_unique != NIL)
            node_unique_note(writing, new_rows_load(rows, i, slot));
    }
    ExecDropSingleTupleTableSlot(slot);
}

static bool fills_extents(const Writing *writing, Relation relation, const NewRows *rows)
{
    bool has_column = false;

    if (new_rows_count(rows) < TAIL_BATCH_ROWS * (uint32)places_to_read(writing->placement))
        return false;
    for (uint32 i = 0; i < new_rows_count(rows); i++)
        if (rows->rows[i].is_doubtful && rows->rows[i].ticket != BLANK_TICKET)
            return false;
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
        has_column |= !attribute_is_gone(TupleDescAttr(RelationGetDescr(relation), i));
    return has_column;
}

void rows_place(Writing *writing, Relation relation, NewRows *rows, const Sending *sending)
{
    if (new_rows_count(rows) == 0)
        return;
    if (!sending->wants_heads && fills_extents(writing, relation, rows))
        load_rows(relation, writing->command, rows);
    else
        send_as_rows(writing, relation, rows, sending);
}

static bool is_new(const NewRow *row)
{
    return !row->is_duplicate;
}

void rows_send(Writing *writing, Relation relation, NewRows *rows, const Sending *sending)
{
    Violation violation;

    if (new_rows_count(rows) == 0)
        return;
    family_find_places(writing, relation, rows);
    if (rows->rows[0].ticket != BLANK_TICKET)
        references_check(writing->placement, relation, rows, writing->command);

    Latches *latches = keys_claim(writing, relation, rows, &violation);

    if (sending->violation)
        *sending->violation = violation;
    else if (!latches)
        keys_report(relation, rows, violation);
    if (!latches)
        return;

    NewRows sent = writing->rows_processed ? new_rows_pick(rows, is_new) : *rows;

    rows_place(writing, relation, &sent, sending);
    keys_release(latches);
    rows_note_written(writing, relation, &sent, sending->are_versions);
    if (writing->rows_processed)
        *writing->rows_processed -= new_rows_count(rows) - new_rows_count(&sent);
}

static Writing *begin_insert(Relation relation, CommandId command, int count)
{
    pgstat_count_heap_insert(relation, count);
    return writing_for_row(relation, command, CMD_INSERT);
}

static NewRow new_row(Writing *writing, Relation relation, TupleTableSlot *slot, bool takes_ticket)
{
    bool has_triggers = relation->trigdesc && relation->trigdesc->trig_insert_after_row;

    return (NewRow){router_place(writing->router, slot),
                    takes_ticket && has_triggers ? ticket_issue() : BLANK_TICKET};
}

static void hold(Writing *writing, Relation relation, TupleTableSlot *slot)
{
    MemoryContext outer = MemoryContextSwitchTo(writing->row_context);
    NewRow row = new_row(writing, relation, slot, true);

    writing_hold(writing, &writing->held, slot, row);
    ticket_give(row.ticket, relation, slot);
    MemoryContextReset(MemoryContextSwitchTo(outer));
    writing_flush_if_full(writing, relation);
}

/* If they were refused, the slots are left with tickets. */
static void insert_now(Writing *writing, Relation relation, TupleTableSlot **slots, int count,
                       Sending sending)
{
    MemoryContext outer = scratch_begin();
    NewRows rows = new_rows_create(CurrentMemoryContext);

    writing_flush(writing, relation);
    for (int i = 0; i < count; i++)
        new_rows_add(&rows, slots[i], new_row(writing, relation, slots[i], !sending.wants_heads));
    rows_send(writing, relation, &rows, &sending);
    for (int i = 0; i < count; i++) {
        RemoteRow row = {rows.rows[i].place, rows.rows[i].head};

        if (sending.violation && OidIsValid(sending.violation->index)) {
            ticket_give((uint32)i == sending.violation->row ? REFUSED_TICKET : BLANK_TICKET, relation,
                        slots[i]);
        } else if (!sending.wants_heads) {
            ticket_give(rows.rows[i].ticket, relation, slots[i]);
        } else {
            remote_row_set_origin(&row, RelationGetRelid(relation), slots[i], false);
            if (relation->trigdesc)
                fetch_remember_slot(relation, &row, slots[i]);
        }
    }
    node_unique_check_if_many(writing, relation);
    scratch_end(outer);
}

void placed_insert(Relation relation, TupleTableSlot *slot, CommandId command, bool is_bulk)
{
    Writing *writing = begin_insert(relation, command, 1);

    /* An error in COPY names the line that is being read. */
    if (!writing->has_exclusion && (is_bulk ? writing->key_count == 0 : writing_needs_no_tids(command)))
        hold(writing, relation, slot);
    else
        insert_now(writing, relation, &slot, 1,
                   (Sending){.wants_heads = true, .more_follow = writing->rows_unsummed > 0});
}

void placed_insert_many(Relation relation, TupleTableSlot **slots, int count, CommandId command)
{
    Writing *writing = begin_insert(relation, command, count);

    if (writing->has_exclusion || writing->key_count > 0) {
        insert_now(
            writing, relation, slots, count,
            (Sending){.wants_heads = writing->has_exclusion, .violation = &refusal, .more_follow = true});
        return;
    }
    for (int i = 0; i < count; i++)
        hold(writing, relation, slots[i]);
}

void placed_insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command)
{
    Writing *writing = begin_insert(relation, command, 1);

    if (writing->rows_processed || upsert_conflict(relation))
        hold(writing, relation, slot);
    else
        insert_now(
            writing, relation, &slot, 1,
            (Sending){.wants_heads = true, .violation = &refusal, .more_follow = writing->rows_unsummed > 0});
    speculative_command = command;
}

void placed_complete_speculation(Relation relation, TupleTableSlot *slot, bool succeeded)
{
    if (!succeeded)
        pgstat_count_heap_delete(relation);
    if (!succeeded && !tid_is_ticket(&slot->tts_tid))
        placed_withdraw(relation, &slot->tts_tid, speculative_command);
}
