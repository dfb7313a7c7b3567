/*
 * writer.c
 *    Takes an extent's worth of rows at a time: claims the old rows, writes the new ones, and indexes them.
 *
 * New versions are stored in the order of the old, which keeps the table's order.  Inserted rows follow.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "engine/runtime/pool.h"
#include "engine/step/rowwise.h"
#include "engine/step/scan.h"
#include "exec/change/writer.h"
#include "exec/outlet/portion.h"
#include "store/extent_claim.h"
#include "store/extent_writer.h"
#include "store/refusals.h"
#include "store/row_writer.h"
#include "store/shipping.h"

typedef struct ChunkRow {
    const Chunk *chunk;
    uint32 row;
} ChunkRow;

typedef struct Writer {
    ChangeOutlet *outlet;
    EState *estate;
    Job *job;
    bool allows_repeats; /* UPDATE and DELETE change a row once, however many rows it joins */
    PortionSource source;
    ChangeTargets *targets;
    TupleTableSlot *slot;
    MemoryContext row_memory;

    /* Of the present portion.  A row is named by its place in that. */
    Arena *arena;
    Portion portion;
    ChunkRow *places;
    uint32 *positions;     /* of each new row, in its extent */
    ColumnValues *columns; /* each is empty until it is needed */
    Arena **outputs;       /* for each worker */

    /* Of its rows for one target. */
    ChangeTarget *target;
    uint32 *order; /* of the new rows */
    uint32 new_rows;
    uint64 first_row;
    EncodedSegment *segments;
} Writer;

/* The columns that are not wanted are null.  The row lasts until the next call. */
static TupleTableSlot *form_row(const Writer *self, uint32 place, const bool *wanted)
{
    MemoryContext outer = MemoryContextSwitchTo(self->row_memory);
    TupleTableSlot *slot = ExecClearTuple(self->slot);
    ChunkRow source = self->places[place];

    MemoryContextReset(self->row_memory);
    for (int i = 0; i < self->source.column_count; i++) {
        const Vector *vector = &source.chunk->vectors[i];

        slot->tts_isnull[i] = (wanted && !wanted[i]) || vector_is_null(vector, source.row);
        slot->tts_values[i] = slot->tts_isnull[i] ? 0
                                                  : column_datum(&self->source.types[i],
                                                                 self->source.views[i], vector, source.row);
    }
    MemoryContextSwitchTo(outer);
    return ExecStoreVirtualTuple(slot);
}

static int64 output_at(const Writer *self, uint32 place, int after_values)
{
    ChunkRow source = self->places[place];

    return source.chunk->vectors[self->source.column_count + after_values].ints[source.row];
}

static uint64 number_at(const Writer *self, uint32 place)
{
    return (uint64)output_at(self, place, 0);
}

static RowAction action_at(const Writer *self, uint32 place)
{
    return (RowAction)output_at(self, place, 1);
}

static void list_places(Writer *self)
{
    const Portion *portion = &self->portion;
    uint32 place = 0;

    self->places = ARENA_ARRAY(self->arena, ChunkRow, portion->rows);
    for (const Piece *piece = portion->pieces; piece < portion->pieces + portion->piece_count; piece++)
        for (uint32 row = piece->first; row < piece->first + piece->count; row++)
            self->places[place++] = (ChunkRow){piece->chunk, row};
}

static ChangeTarget *target_at(const Writer *self, uint32 place)
{
    if (action_at(self, place) != ACTION_INSERT)
        return change_target_of(self->targets, number_at(self, place));
    return self->outlet->rules.members ? change_target_for(self->targets, form_row(self, place, NULL))
                                       : change_target_of(self->targets, 0);
}

/* Gives each target its rows by action, and lists those that have any.  Returns the obstacle, if any. */
static const char *deal_rows(Writer *self, List **listed)
{
    ChangeTarget **targets = ARENA_ARRAY(self->arena, ChangeTarget *, self->portion.rows);
    ListCell *cell;

    for (uint32 place = 0; place < self->portion.rows; place++) {
        if (action_at(self, place) == ACTION_FAIL)
            return "a row breaks a constraint, or gets another key";

        ChangeTarget *target = targets[place] = target_at(self, place);

        if (!target)
            return "a partition has triggers, constraints or columns of its own, or rows may leave it";
        if (!target->is_listed) {
            memset(target->rows, 0, sizeof target->rows);
            *listed = lappend(*listed, target);
        }
        target->is_listed = true;
        target->rows[action_at(self, place)].count++;
    }
    foreach (cell, *listed) {
        ChangeTarget *target = lfirst(cell);

        target->is_listed = false;
        for (TaggedRows *rows = target->rows; rows < target->rows + ACTION_COUNT; rows++)
            *rows = (TaggedRows){ARENA_ARRAY(self->arena, uint64, rows->count)};
    }
    for (uint32 place = 0; place < self->portion.rows; place++) {
        TaggedRows *rows = &targets[place]->rows[action_at(self, place)];

        rows->items[rows->count++] = tagged_row(row_in_member(number_at(self, place)), place);
    }
    return NULL;
}

static bool claim_rows(Writer *self, RowAction action, FactKind kind)
{
    Claim claim = {.relation = self->target->table,
                   .kind = kind,
                   .mode = kind == FACT_DELETED || self->outlet->rules.locks_key ? LockTupleExclusive
                                                                                 : LockTupleNoKeyExclusive,
                   .command = self->estate->es_output_cid,
                   .policy = LockWaitSkip,
                   .snapshot = self->estate->es_snapshot,
                   .successor = kind == FACT_REPLACED ? self->first_row : 0};

    /* A new row's foreign key may be unchecked yet, and that check passes over a row that has been replaced.
     */
    return bulk_claim(
        &claim, &self->target->rows[action],
        (Tolerance){self->allows_repeats, kind != FACT_REPLACED || !self->target->has_foreign_key});
}

static void order_new_rows(Writer *self)
{
    const ChangeTarget *target = self->target;
    const TaggedRows *updated = &target->rows[ACTION_UPDATE], *inserted = &target->rows[ACTION_INSERT];

    self->new_rows = updated->count + inserted->count;
    if (target->keys.count > 0 && inserted->count == self->portion.rows) {
        self->order = order_rows(&target->keys, portion_column, &self->portion, self->new_rows,
                                 self->job->threads, self->arena);
        return;
    }
    self->order = ARENA_ARRAY(self->arena, uint32, self->new_rows);
    for (uint32 i = 0; i < updated->count; i++)
        self->order[i] = tag_of(updated->items[i]);
    for (uint32 i = 0; i < inserted->count; i++)
        self->order[updated->count + i] = tag_of(inserted->items[i]);
}

/* Text is last in many tables and slowest to encode, so columns are taken from the end. */
static void encode_column(void *argument, size_t task, int worker)
{
    Writer *self = argument;
    int column = self->source.column_count - 1 - (int)task;

    if (!OidIsValid(self->source.types[column].base_type))
        return;
    if (self->columns[column].rows == 0)
        self->columns[column] = portion_column(&self->portion, column, self->outputs[worker]);

    Arena *scratch = arena_create_child(self->outputs[worker]);
    ColumnValues values = column_values_take(&self->columns[column], self->order, self->new_rows, scratch);

    segment_encode(&values, self->outputs[worker], scratch, &self->segments[column]);
    arena_destroy(scratch);
}

static void write_new_rows(Writer *self)
{
    Relation table = self->target->table;
    Stamp stamp = stamp_now(self->estate->es_output_cid);

    if (is_tail_sized(self->new_rows, self->portion.bytes / self->portion.rows * self->new_rows)) {
        RowWriter *writer = row_writer_create_at(table, stamp, self->first_row, self->new_rows);

        for (uint32 i = 0; i < self->new_rows; i++)
            row_writer_add(writer, table, form_row(self, self->order[i], NULL));
        row_writer_flush(writer, table);
        MemoryContextDelete(writer->context);
        return;
    }
    self->segments = ARENA_ZEROS(self->arena, EncodedSegment, self->source.column_count);
    pool_for(self->job->threads, self->source.column_count, encode_column, self);
    extent_write_at(table, stamp, self->first_row, self->new_rows, self->segments);
}

/* Inserted rows go in the order of the query, which is often that of the key. */
static bool index_new_rows(const Writer *self)
{
    const ChangeTarget *target = self->target;
    const bool *wanted = index_writer_columns(target->indexes);

    for (uint32 i = 0; i < self->new_rows; i++)
        self->positions[self->order[i]] = i;
    for (RowAction action = ACTION_INSERT; action <= ACTION_UPDATE; action++) {
        for (uint32 i = 0; i < target->rows[action].count; i++) {
            uint32 place = tag_of(target->rows[action].items[i]);

            if (!index_writer_add(target->indexes, form_row(self, place, wanted),
                                  self->first_row + self->positions[place],
                                  action == ACTION_INSERT ? UNIQUE_CHECK_PARTIAL : UNIQUE_CHECK_NO))
                return false;
        }
    }
    return true;
}

/* This and the next return the obstacle, if any. */
static const char *write_to_target(Writer *self, ChangeTarget *target)
{
    uint32 inserts = target->rows[ACTION_INSERT].count,
           most_new = inserts + target->rows[ACTION_UPDATE].count;

    if (inserts > 0)
        refuse_if_published(target->table, CMD_INSERT);
    self->target = target;
    self->first_row = most_new > 0 ? extent_reserve_rows(target->table, most_new) : 0;
    if (!claim_rows(self, ACTION_DELETE, FACT_DELETED) || !claim_rows(self, ACTION_UPDATE, FACT_REPLACED) ||
        !claim_rows(self, ACTION_LOCK, FACT_LOCKED) ||
        !bulk_rows_stand(target->table, &target->rows[ACTION_KEEP]))
        return "a row is changed or locked by another transaction, changed twice, or new and has a foreign "
               "key";
    order_new_rows(self);
    if (self->new_rows > 0)
        write_new_rows(self);
    pgstat_count_heap_insert(target->table, inserts);
    self->outlet->changed.inserted += inserts;
    self->outlet->changed.updated += target->rows[ACTION_UPDATE].count;
    self->outlet->changed.deleted += target->rows[ACTION_DELETE].count;
    return target->indexes && !index_new_rows(self) ? "a key may not be unique" : NULL;
}

static const char *write_portion(Writer *self)
{
    List *listed = NIL;

    list_places(self);
    self->positions = ARENA_ARRAY(self->arena, uint32, self->portion.rows);
    self->columns = ARENA_ZEROS(self->arena, ColumnValues, self->source.column_count);
    self->outputs = arena_create_children(self->arena, self->job->threads);

    const char *obstacle = deal_rows(self, &listed);

    for (int i = 0; i < list_length(listed) && !obstacle; i++)
        obstacle = write_to_target(self, list_nth(listed, i));
    list_free(listed);
    return obstacle;
}

static bool delete_extent(void *argument, WholeExtent whole)
{
    Writer *self = argument;
    uint64 first_row;
    uint32 rows;

    if (!whole_extent_place(whole, &first_row, &rows))
        return false;

    const ChangeTarget *target = change_target_of(self->targets, first_row);

    if (!target || !extent_delete(target->table, row_in_member(first_row), rows, whole.rows,
                                  self->estate->es_output_cid, self->estate->es_snapshot))
        return false;
    self->outlet->changed.deleted += whole.rows;
    return true;
}

static PortionSource open_source(Relation table, List *outputs, Lowering *lowering, Step *top)
{
    int count = list_length(outputs) - 2;
    ColumnType *types = palloc0(count * sizeof(ColumnType));
    ColumnView *views = palloc(count * sizeof(ColumnView));
    ColumnList columns = {0};

    for (int i = 0; i < list_length(outputs); i++) {
        Value value = value_for_extent(lowering, lower_expression(lowering, list_nth(outputs, i)));

        column_list_append(lowering->job, &columns, compute_add(top, value.term));
        if (i >= count)
            continue;
        views[i] = value.view;
        if (!TupleDescAttr(RelationGetDescr(table), i)->attisdropped)
            types[i] = column_type_of(TupleDescAttr(RelationGetDescr(table), i)->atttypid, InvalidOid);
    }
    return (PortionSource){result_open(top, columns), count, types, views, EXTENT_VALUE_BYTES};
}

static void write_rows(ChangeOutlet *outlet, Lowering *lowering, Step *top)
{
    CmdType command = outlet->command;
    Relation table = outlet->table;
    Writer self = {outlet,
                   lowering->estate,
                   lowering->job,
                   command == CMD_UPDATE || command == CMD_DELETE,
                   open_source(table, outlet->base.expressions, lowering, top),
                   change_targets_begin(table, &outlet->rules),
                   MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual),
                   AllocSetContextCreate(CurrentMemoryContext, "aisle new row", ALLOCSET_DEFAULT_SIZES)};

    /* A serializable writer must meet readers' locks on single rows. */
    if (command == CMD_DELETE && !IsolationIsSerializable())
        scan_offer_live_rows(top->input, delete_extent, &self);
    result_hold_chunks(self.source.result);
    for (bool goes_on = true; goes_on && !outlet->obstacle;) {
        self.arena = arena_create_child(self.job->arena);
        goes_on = portion_fill(&self.portion, &self.source, self.arena);
        outlet->obstacle = self.portion.rows > 0 ? write_portion(&self) : NULL;
        arena_destroy(self.arena);
        result_free_held(self.source.result);
    }
    change_targets_end(self.targets);
}

/* Nodes have changed their rows while the tree was lowered, and kept them. */
static int64 take_rows(Outlet *base, Lowering *lowering, Step *top)
{
    ChangeOutlet *outlet = (ChangeOutlet *)base;

    if (!rows_are_elsewhere(outlet->table))
        write_rows(outlet, lowering, top);
    else if (result_next(result_open(top, (ColumnList){0})))
        outlet->obstacle = "nodes cannot make the change";
    return (int64)rows_changed_total(outlet->changed);
}

void change_outlet_init(ChangeOutlet *outlet, CmdType command, Relation table, List *outputs)
{
    outlet->base = (Outlet){.take = take_rows, .expressions = outputs};
    outlet->command = command;
    outlet->table = table;
}

ChangeOutlet *as_change_outlet(Outlet *outlet)
{
    return outlet->take == take_rows ? (ChangeOutlet *)outlet : NULL;
}

void change_outlet_check(const ChangeOutlet *outlet)
{
    if (outlet->obstacle)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg_internal("%s", outlet->obstacle));
}
