/*
 * batch_writer.c
 *    Takes the result's chunks in waves of an extent for each thread.  All threads encode a wave's columns,
 *    straight from the chunks, while the host first writes the wave before.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "engine/runtime/pool.h"
#include "engine/step/rowwise.h"
#include "exec/outlet/batch_writer.h"
#include "exec/outlet/portion.h"
#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/hold.h"
#include "store/organizing_keys.h"
#include "store/shipping.h"

typedef struct NewExtent {
    Portion portion;
    const uint32 *order; /* in an organized table */
    EncodedSegment *segments;
} NewExtent;

typedef struct Wave {
    Arena *arena;
    Arena **outputs; /* for each worker */
    NewExtent *extents;
    int count;
} Wave;

typedef struct Writer {
    const WriteTarget *target;
    TupleDesc descriptor;
    int column_count;
    ColumnType *types;
    const ColumnView *views;
    OrderKeys keys;
    Job *job;
    PortionSource source;
    uint64 rows;

    Arena **scratches; /* for each worker */
    Wave encoding;
    Wave encoded;
    atomic_int next_task;
} Writer;

static bool is_dropped(const Writer *self, int column)
{
    return attribute_is_gone(TupleDescAttr(self->descriptor, column));
}

static void form_row(const Writer *self, const Chunk *chunk, uint32 row, TupleTableSlot *slot)
{
    ExecClearTuple(slot);
    for (int i = 0; i < self->column_count; i++) {
        slot->tts_isnull[i] = vector_is_null(&chunk->vectors[i], row);
        slot->tts_values[i] =
            slot->tts_isnull[i] ? 0 : column_datum(&self->types[i], self->views[i], &chunk->vectors[i], row);
    }
    ExecStoreVirtualTuple(slot);
}

/* PostgreSQL words the error, for the first row that has one. */
static void check_nulls(const Writer *self, const Chunk *chunk)
{
    uint32 first = chunk->count;

    for (int i = 0; i < self->column_count; i++) {
        const uint8 *nulls = chunk->vectors[i].nulls;
        const uint8 *found =
            nulls && TupleDescAttr(self->descriptor, i)->attnotnull ? memchr(nulls, 1, first) : NULL;

        if (found)
            first = (uint32)(found - nulls);
    }
    if (first < chunk->count) {
        TupleTableSlot *slot = MakeSingleTupleTableSlot(self->descriptor, &TTSOpsVirtual);

        form_row(self, chunk, first, slot);
        ExecConstraints(self->target->result, slot, self->target->estate);
        elog(ERROR, "a null passed a NOT NULL constraint");
    }
}

/* False if the result ended before the extent was full. */
static bool fill_extent(Writer *self, Portion *portion)
{
    bool is_full = portion_fill(portion, &self->source, self->encoding.arena);

    for (int i = 0; i < portion->piece_count; i++)
        if (portion->pieces[i].first == 0)
            check_nulls(self, portion->pieces[i].chunk);
    self->rows += portion->rows;
    return is_full;
}

static void order_extent(void *argument, size_t index, int worker)
{
    const Writer *self = argument;
    NewExtent *extent = &self->encoding.extents[index];

    extent->order = order_rows(&self->keys, portion_column, &extent->portion, extent->portion.rows, 1,
                               self->encoding.outputs[worker]);
}

static void encode_column(const Writer *self, NewExtent *extent, int column, int worker)
{
    Arena *scratch = self->scratches[worker];
    ColumnValues values = portion_column(&extent->portion, column, scratch);

    if (extent->order)
        values = column_values_take(&values, extent->order, values.rows, scratch);
    segment_encode(&values, self->encoding.outputs[worker], scratch, &extent->segments[column]);
    arena_reset(scratch);
}

static void write_encoded(Writer *self)
{
    for (int i = 0; i < self->encoded.count; i++) {
        Stamp stamp = insert_stamp(self->target->relation, self->target->command,
                                   self->target->options & TABLE_INSERT_FROZEN);
        extent_write(self->target->relation, stamp, self->encoded.extents[i].segments);
    }
    if (self->encoded.arena)
        arena_destroy(self->encoded.arena);
    self->encoded = (Wave){0};
}

/* Text is last in many tables and slowest to encode, so columns are taken from the end. */
static void write_and_encode(void *argument, int worker)
{
    Writer *self = argument;
    int extents = self->encoding.count;

    if (worker == 0)
        write_encoded(self);
    for (int task; (task = self->next_task++) < extents * self->column_count;) {
        int column = self->column_count - 1 - task / extents;

        pool_checkpoint();
        if (!is_dropped(self, column))
            encode_column(self, &self->encoding.extents[task % extents], column, worker);
    }
}

static void insert_rows(const Writer *self, const Portion *portion)
{
    const WriteTarget *target = self->target;
    TupleTableSlot *slot = table_slot_create(target->relation, NULL);

    for (const Piece *piece = portion->pieces; piece < portion->pieces + portion->piece_count; piece++) {
        for (uint32 row = piece->first; row < piece->first + piece->count; row++) {
            form_row(self, piece->chunk, row, slot);
            table_tuple_insert(target->relation, slot, target->command, target->options, NULL);
        }
    }
    ExecDropSingleTupleTableSlot(slot);
}

/* False after the last.  A remainder that is too small for an extent goes in row by row. */
static bool run_wave(Writer *self)
{
    int threads = self->job->threads;
    Arena *arena = arena_create_child(self->job->arena);
    Wave *wave = &self->encoding;
    const Portion *remainder = NULL;
    bool goes_on = true;

    *wave = (Wave){arena, arena_create_children(arena, threads), ARENA_ZEROS(arena, NewExtent, threads)};
    for (size_t bytes = 0; goes_on && wave->count < threads && bytes < arena_share(arena) / 2;) {
        NewExtent *extent = &wave->extents[wave->count];

        extent->segments = ARENA_ZEROS(arena, EncodedSegment, self->column_count);
        goes_on = fill_extent(self, &extent->portion);
        bytes += extent->portion.bytes;
        if (!goes_on && is_tail_sized(extent->portion.rows, extent->portion.bytes))
            remainder = &extent->portion;
        else
            wave->count++;
    }
    if (self->keys.count > 0)
        pool_for(threads, wave->count, order_extent, self);
    self->next_task = 0;
    pool_run(Max(Min(threads, wave->count * self->column_count), 1), write_and_encode, self);
    self->encoded = *wave;
    if (!goes_on) {
        self->encoded.arena = NULL;
        write_encoded(self);
    }
    if (remainder)
        insert_rows(self, remainder);
    result_free_held(self->source.result);
    return goes_on;
}

/* The same for a table whose rows are elsewhere. */
static bool ship_portion(Writer *self, Shipper *shipper)
{
    Arena *arena = self->encoding.arena = arena_create_child(self->job->arena);
    Portion portion;
    bool goes_on = fill_extent(self, &portion);

    if (!goes_on && is_tail_sized(portion.rows, portion.bytes))
        insert_rows(self, &portion);
    else
        shipper->send(shipper,
                      shipper->pack(shipper, portion_column, &portion, portion.rows, self->job->threads));
    if (!goes_on)
        shipper->finish(shipper);
    arena_destroy(arena);
    result_free_held(self->source.result);
    return goes_on;
}

uint64 batch_write(const WriteTarget *target, Job *job, Result *result, const ColumnView *views)
{
    TupleDesc descriptor = RelationGetDescr(target->relation);
    Writer *self = palloc(sizeof(Writer));

    *self = (Writer){target,
                     descriptor,
                     descriptor->natts,
                     palloc0(sizeof(ColumnType) * descriptor->natts),
                     views,
                     organizing_keys(target->relation),
                     job,
                     .scratches = arena_create_children(job->arena, job->threads)};
    for (int i = 0; i < descriptor->natts; i++)
        if (!is_dropped(self, i))
            self->types[i] = column_type_of(TupleDescAttr(descriptor, i)->atttypid, InvalidOid);
    self->source = (PortionSource){result, self->column_count, self->types, views, EXTENT_VALUE_BYTES};
    result_hold_chunks(result);

    Shipper *shipper =
        rows_are_elsewhere(target->relation) ? shipping->begin(target->relation, target->command) : NULL;

    self->source.most_rows = shipper ? shipper->run_rows : 0;
    while (shipper ? ship_portion(self, shipper) : run_wave(self))
        continue;
    return self->rows;
}

int64 batch_write_expressions(const WriteTarget *target, Lowering *lowering, Step *top, List *expressions)
{
    ColumnView *views = palloc(sizeof(ColumnView) * list_length(expressions));
    ColumnList columns = {0};
    ListCell *cell;

    foreach (cell, expressions) {
        Value value = value_for_extent(lowering, lower_expression(lowering, lfirst(cell)));

        views[foreach_current_index(cell)] = value.view;
        column_list_append(lowering->job, &columns, compute_add(top, value.term));
    }
    return (int64)batch_write(target, lowering->job, result_open(top, columns), views);
}
