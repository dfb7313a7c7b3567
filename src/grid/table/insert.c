/*
 * insert.c
 *    Holds or sends the executor's rows.  A large batch that needs no TIDs travels as extents.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/change.h"
#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "grid/table/load.h"
#include "grid/table/node_unique.h"
#include "store/extent_writer.h"
#include "store/meta.h"
#include "store/refusals.h"
#include "store/slot.h"
#include "store/statistics.h"

/* The latest row that was refused in silence, and the latest speculative one. */
static Violation refusal;
static CommandId speculative_command;

/* For a row that is not on a node, or whose number there nobody needs. */
static void set_stand_in_tid(TupleTableSlot *slot, Relation relation, uint32 index)
{
    slot->tts_tableOid = RelationGetRelid(relation);
    tid_from_row(&slot->tts_tid, ROW_NUMBER_LIMIT - 1 - index);
}

bool insert_was_refused(Relation index, ItemPointer tid)
{
    return refusal.index == RelationGetRelid(index) &&
           tid_row_on_node(tid) == ROW_NUMBER_LIMIT - 1 - refusal.row;
}

static void read_heads(const NewRows *rows, Replies *replies, RowHead *heads)
{
    uint32 next[MOST_TABLE_NODES] = {0};

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *reply = replies_at(replies, i);
        uint32 *row = &next[reply->place];

        while (*row < rows->list.count && rows->places[*row] != reply->place)
            ++*row;
        if (*row < rows->list.count)
            heads[(*row)++] = reply->head;
    }
}

static void send_as_rows(Writing *writing, Relation relation, const NewRows *rows, const Sending *sending,
                         TupleTableSlot *slot)
{
    const Placement *placement = writing->placement;
    InsertRequest request = {sending->more_follow};
    Call *call = call_to_write(placement, NULL, writing->command, OP_INSERT, &request, sizeof request);
    bool is_replicated = placement->kind == PLACED_EVERYWHERE;
    int64 id = is_replicated ? (int64)meta_reserve_rows(relation, rows->list.count) : 0;

    for (uint32 row = 0; row < rows->list.count; row++, id++) {
        StringInfo message = call_request(call, rows->places[row]);

        if (is_replicated)
            WIRE_PUT(message, id);
        wire_put_row(message, new_rows_load(rows, row, slot), 0);
    }
    for (int place = 1; is_replicated && place < placement->node_count; place++)
        call->requests[place] = call->requests[0];

    Replies *replies = call_run(call);

    if (sending->heads)
        read_heads(rows, replies, sending->heads);
    replies_free(replies);

    MemoryContext outer = MemoryContextSwitchTo(writing->context);

    for (int place = 0; place < placement->node_count; place++)
        if (call->requests[place])
            writing->places_written = bms_add_member(writing->places_written, place);
    MemoryContextSwitchTo(outer);
    if (!sending->have_moved) {
        writing->rows_unsummed += rows->list.count;
        statistics_count(relation, rows->list.count, rows->list.count);
    }
}

void row_note_written(Writing *writing, TupleTableSlot *slot, bool has_moved)
{
    if (has_moved && writing->placement->followers != NIL)
        family_note_parent(writing, slot);
    node_unique_note(writing, slot);
}

static bool has_column(Relation relation)
{
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
        if (!TupleDescAttr(RelationGetDescr(relation), i)->attisdropped)
            return true;
    return false;
}

void rows_send(Writing *writing, Relation relation, NewRows *rows, const Sending *sending)
{
    const Placement *placement = writing->placement;
    Violation violation;

    if (placement->kind == PLACED_WITH_PARENT)
        family_find_places(writing, relation, rows);

    Latches *latches = keys_claim(writing, relation, rows, sending->replaced, &violation);

    if (sending->violation)
        *sending->violation = violation;
    else if (!latches)
        keys_report(relation, rows, violation);
    if (!latches)
        return;

    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);

    if (!sending->heads && rows->list.count >= TAIL_BATCH_ROWS * (uint32)places_to_read(placement) &&
        has_column(relation))
        load_rows(relation, writing->command, rows);
    else
        send_as_rows(writing, relation, rows, sending, slot);
    keys_release(latches);

    /* A new row may take the key, and so the children, of one that the same statement removed. */
    bool may_have_children =
        placement->followers != NIL && (sending->have_moved || writing_has_removed(writing->table));

    for (uint32 row = 0; row < rows->list.count && (may_have_children || placement->node_unique); row++)
        row_note_written(writing, new_rows_load(rows, row, slot), may_have_children);
    ExecDropSingleTupleTableSlot(slot);
}

static Writing *begin_insert(Relation relation, CommandId command, int count)
{
    refuse_if_published(relation, CMD_INSERT);
    pgstat_count_heap_insert(relation, count);
    return writing_for(relation, command);
}

static bool needs_tids(const Writing *writing, Relation relation)
{
    return writing->has_exclusion || (relation->trigdesc && relation->trigdesc->trig_insert_after_row);
}

static void hold(Writing *writing, Relation relation, TupleTableSlot *slot)
{
    const RowList *held = &writing->held.list;
    MemoryContext outer = scratch_begin();
    size_t before = held->bytes;

    new_rows_add(&writing->held, slot, router_place(writing->router, slot));
    scratch_end(outer);
    set_stand_in_tid(slot, relation, 0);
    writing_note_held(held->bytes - before);
    if (held->count >= load_batch_rows(writing->placement) || held->weight >= 2 * EXTENT_VALUE_BYTES)
        writing_flush(writing, relation);
}

static void insert_now(Writing *writing, Relation relation, TupleTableSlot **slots, int count,
                       Sending sending)
{
    MemoryContext outer = scratch_begin();
    NewRows rows = new_rows_create(CurrentMemoryContext);

    writing_flush(writing, relation);
    for (int i = 0; i < count; i++)
        new_rows_add(&rows, slots[i], router_place(writing->router, slots[i]));
    sending.heads = palloc(count * sizeof(RowHead));
    rows_send(writing, relation, &rows, &sending);
    for (int i = 0; i < count; i++) {
        RemoteRow row = {rows.places[i], sending.heads[i]};

        if (sending.violation && OidIsValid(sending.violation->index)) {
            set_stand_in_tid(slots[i], relation, i);
            continue;
        }
        remote_row_set_origin(&row, RelationGetRelid(relation), slots[i], false);
        if (relation->trigdesc && count == 1)
            fetch_remember_slot(relation, &row, slots[i]);
    }
    node_unique_check_if_many(writing, relation);
    scratch_end(outer);
}

void placed_insert(Relation relation, TupleTableSlot *slot, CommandId command, bool is_bulk)
{
    Writing *writing = begin_insert(relation, command, 1);

    /* An error in COPY names the line that is being read. */
    if (!needs_tids(writing, relation) && (is_bulk ? !writing->has_keys : writing_is_plain_insert(command)))
        hold(writing, relation, slot);
    else
        insert_now(writing, relation, &slot, 1,
                   (Sending){.more_follow = is_bulk || writing->rows_unsummed > 0});
}

void placed_insert_many(Relation relation, TupleTableSlot **slots, int count, CommandId command)
{
    Writing *writing = begin_insert(relation, command, count);

    if (needs_tids(writing, relation) || writing->has_keys) {
        insert_now(writing, relation, slots, count, (Sending){.violation = &refusal, .more_follow = true});
        return;
    }
    for (int i = 0; i < count; i++)
        hold(writing, relation, slots[i]);
}

void placed_insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command)
{
    insert_now(begin_insert(relation, command, 1), relation, &slot, 1, (Sending){.violation = &refusal});
    speculative_command = command;
}

void placed_complete_speculation(Relation relation, TupleTableSlot *slot, bool succeeded)
{
    if (!succeeded)
        pgstat_count_heap_delete(relation);
    if (!succeeded && !OidIsValid(refusal.index))
        placed_withdraw(relation, &slot->tts_tid, speculative_command);
    refusal.index = InvalidOid;
}
