/*
 * deleted_copy.c
 *    Walks the source before and after the command, side by side, and takes the difference.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "engine/organize/rebuild.h"
#include "store/column_type.h"
#include "store/deleted_copy.h"
#include "store/extent_writer.h"
#include "store/foreign_clock.h"
#include "store/groom/survey.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/row_cursor.h"
#include "store/row_facts.h"
#include "store/row_list.h"
#include "store/row_set.h"
#include "store/statistics.h"
#include "store/tree.h"
#include "store/view_builder.h"

/* An extent with more than one row in this many dead is cheaper to encode anew than to keep. */
#define DEAD_RATIO 8

/* Limits on the rows that are encoded together. */
#define BATCH_BYTES ((size_t)128 * 1024 * 1024)
#define BATCH_EXTENTS 64

typedef struct Copier {
    const DeletedCopy *copy;
    TupleDesc descriptor;   /* the target's */
    AttrNumber *attributes; /* of the source, in the target's order */
    int attribute_count;
    Sketch *sketches; /* for each attribute of the target */
    TupleTableSlot *slot;
    MemoryContext extent_context;

    /* Rows of extents that stay, and of the tail. */
    MemoryContext batch_context;
    ViewBuilder *batch;
    size_t batch_bytes;
    int batch_extents;
} Copier;

static SnapshotData with_next_command(Snapshot snapshot)
{
    const ClockReading *reading = clock_reading_of(snapshot);
    SnapshotData next = *snapshot;

    next.curcid++;
    if (reading) {
        MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
        ClockReading *later = palloc(sizeof *later);

        *later = (ClockReading){reading->command + 1, reading->decided};
        foreign_clock->readings = lappend(foreign_clock->readings, later);
        next.speculativeToken = list_length(foreign_clock->readings);
        MemoryContextSwitchTo(outer);
    }
    return next;
}

static bool is_live(const uint64 *live, uint32 row)
{
    return !live || live[row / 64] >> row % 64 & 1;
}

static void mark_dead_rows(Relation relation, Stamp stamp, uint64 first_row, uint32 rows, const uint64 *live)
{
    PGAlignedBlock space;
    Mark *mark = (Mark *)space.data;
    int64 count = 0;

    for (uint64 window = window_of(first_row); window < first_row + rows; window += WINDOW_ROWS) {
        uint64 words[WINDOW_WORDS] = {0};

        for (uint64 row = Max(window, first_row); row < Min(window + WINDOW_ROWS, first_row + rows); row++) {
            if (!is_live(live, (uint32)(row - first_row))) {
                words[(row - window) / 64] |= (uint64)1 << row % 64;
                count++;
            }
        }
        *mark = (Mark){fact_make(FACT_DELETED, stamp, 0, 0, sizeof(Mark))};
        mark->fact.mode = LockTupleExclusive;
        if (mark_set_rows(mark, window, words))
            tree_add(relation, &mark->fact);
    }
    statistics_count(relation, -count, 0);
}

static void visit_rows(const Copier *self, uint64 first_row, uint32 rows, const uint64 *live)
{
    const DeletedCopy *copy = self->copy;
    RowCursor *cursor = row_cursor_create(copy->target, CURSOR_SCAN);
    RowFacts facts;

    row_facts_read(copy->target, first_row, &facts, NULL);
    row_cursor_open(cursor, copy->target, &facts.in_extent.extent, fact_stamp(&facts.insert));
    for (uint32 row = 0; row < rows; row++) {
        CHECK_FOR_INTERRUPTS();
        if (is_live(live, row)) {
            row_cursor_store(cursor, row, self->slot);
            copy->visit(copy->argument, self->slot);
        }
    }
    ExecClearTuple(self->slot);
}

static void encode_nulls(Form_pg_attribute attribute, uint32 rows, Arena *arena, EncodedSegment *segment)
{
    ColumnValues values = {column_type_of(attribute->atttypid, InvalidOid).kind,
                           rows,
                           memset(ARENA_ARRAY(arena, uint8, rows), 1, rows),
                           ARENA_ZEROS(arena, int64, rows),
                           ARENA_ZEROS(arena, uint8, rows),
                           ARENA_ZEROS(arena, Bytes, rows)};

    segment_encode(&values, arena, arena_create_child(arena), segment);
}

/* It fills in the segments that the source has no column for. */
static void write_extent(const Copier *self, EncodedSegment *segments, const Bytes *zones, uint32 rows,
                         const uint64 *live, Arena *arena)
{
    const DeletedCopy *copy = self->copy;
    Stamp stamp = stamp_now(copy->command);

    for (int i = 0; i < self->descriptor->natts; i++)
        if (copy->columns[i] == 0 && !attribute_is_gone(TupleDescAttr(self->descriptor, i)))
            encode_nulls(TupleDescAttr(self->descriptor, i), rows, arena, &segments[i]);

    uint64 first_row = extent_write_zoned(copy->target, stamp, segments, zones);

    /* Logging is most of a copy's work, so the WAL writer is woken to take the disk's part. */
    XLogSetAsyncXactLSN(XactLastRecEnd);
    if (live)
        mark_dead_rows(copy->target, stamp, first_row, rows, live);
    if (copy->visit)
        visit_rows(self, first_row, rows, live);
}

/* An extent keeps no sketch of its distinct values, so its table's stands in. */
static void copy_extent(const Copier *self, const Found *found)
{
    MemoryContext outer = MemoryContextSwitchTo(self->extent_context);
    Relation source = self->copy->source;
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    const Extent *extent = directory_read(source, &found->extent, NULL, NULL);
    PageStream stream = stream_open(table_files_create(source), &extent->place);
    const uint8 *bytes = stream_read_all(&stream, arena).data;
    EncodedSegment *segments = palloc0(self->descriptor->natts * sizeof *segments);
    Bytes *zones = palloc0(self->descriptor->natts * sizeof *zones);

    for (int i = 0; i < self->descriptor->natts; i++) {
        AttrNumber number = self->copy->columns[i];

        if (number > 0 && !extent_has_column(extent, TupleDescAttr(RelationGetDescr(source), number - 1))) {
            segments[i] = *encode_missing_value(RelationGetDescr(source), number, found->rows, arena);
        } else if (number > 0) {
            Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(source), number - 1);
            const ExtentColumn *stored = &extent->columns[number - 1];
            ColumnType type = column_type_of(attribute->atttypid, InvalidOid);

            column_check_kind(&type, &stored->summary, attribute);
            segments[i] = (EncodedSegment){stored->summary, bytes + (size_t)stored->offset_words * 8,
                                           self->sketches[i]};
            if (attribute->attcollation == TupleDescAttr(self->descriptor, i)->attcollation)
                zones[i] = (Bytes){segments[i].data + stored->summary.bytes, stored->zone_bytes};
        }
    }
    write_extent(self, segments, zones, found->rows, found->live, arena);
    MemoryContextReset(MemoryContextSwitchTo(outer));
}

static void write_rebuilt(const Copier *self, const RebuiltExtent *extent)
{
    MemoryContext outer = MemoryContextSwitchTo(self->extent_context);
    EncodedSegment *segments = palloc0(self->descriptor->natts * sizeof *segments);

    for (int i = 0, column = 0; i < self->descriptor->natts; i++)
        if (self->copy->columns[i] > 0)
            segments[i] = extent->segments[column++];
    write_extent(self, segments, NULL, extent->rows, NULL, arena_in_context(CurrentMemoryContext, SIZE_MAX));
    MemoryContextReset(MemoryContextSwitchTo(outer));
}

/* The rows keep their order, and the target's groom sorts them if it must. */
static void write_batch(Copier *self)
{
    MemoryContext outer = MemoryContextSwitchTo(self->batch_context);
    OrderKeys keys = {0};
    Batch batch = batch_of_view(self->copy->source, view_finish(self->batch), self->attributes, &keys);
    Rebuilt rebuilt =
        rebuild_batch(&batch, &keys, EXTENT_VALUE_BYTES, arena_in_context(CurrentMemoryContext, SIZE_MAX));

    for (int i = 0; i < rebuilt.count; i++)
        write_rebuilt(self, &rebuilt.extents[i]);
    MemoryContextReset(MemoryContextSwitchTo(outer));
    self->batch = NULL;
    self->batch_bytes = self->batch_extents = 0;
}

static size_t bytes_to_rebuild(const Copier *self, const Found *found)
{
    if (found->tuple)
        return tuple_bytes(found->tuple);

    return found_footprint(self->copy->source, found) / found->rows * found->live_rows;
}

static void add_to_batch(Copier *self, const Found *found)
{
    MemoryContext outer = MemoryContextSwitchTo(self->batch_context);

    if (!self->batch)
        self->batch = view_begin(self->copy->source, self->attributes, self->attribute_count, 1);
    view_add(self->batch, found);
    self->batch_bytes += bytes_to_rebuild(self, found);
    self->batch_extents += !found->tuple;
    MemoryContextSwitchTo(outer);
    if (self->batch_bytes >= BATCH_BYTES || self->batch_extents == BATCH_EXTENTS)
        write_batch(self);
}

/* `kept` is what is left of the same extent.  Returns the rows that have gone. */
static uint32 add_difference(Copier *self, const Found *found, const Found *kept)
{
    uint64 words[EXTENT_WORDS] = {0};
    Found gone = *found;

    bits_fill(words, 0, found->rows);
    for (int i = 0; i < EXTENT_WORDS; i++)
        words[i] &= (found->live ? found->live[i] : UINT64_MAX) & ~kept->live[i];
    gone.live = words;
    gone.live_rows = found->live_rows - kept->live_rows;
    add_to_batch(self, &gone);
    return gone.live_rows;
}

static Copier copier_begin(const DeletedCopy *copy)
{
    TupleDesc descriptor = RelationGetDescr(copy->target);
    Copier self = {copy,
                   descriptor,
                   palloc(descriptor->natts * sizeof(AttrNumber)),
                   0,
                   palloc(descriptor->natts * sizeof(Sketch)),
                   table_slot_create(copy->target, NULL),
                   AllocSetContextCreate(CurrentMemoryContext, "aisle copied extent", ALLOCSET_DEFAULT_SIZES),
                   AllocSetContextCreate(CurrentMemoryContext, "aisle copied rows", ALLOCSET_DEFAULT_SIZES)};

    for (int i = 0; i < descriptor->natts; i++) {
        if (copy->columns[i] > 0) {
            self.attributes[self.attribute_count++] = copy->columns[i];
            self.sketches[i] = statistics_sketch(copy->source, copy->columns[i]);
        }
    }
    return self;
}

uint64 copy_deleted_rows(const DeletedCopy *copy)
{
    MemoryContext outer = MemoryContextSwitchTo(
        AllocSetContextCreate(CurrentMemoryContext, "aisle deleted copy", ALLOCSET_DEFAULT_SIZES));
    Copier self = copier_begin(copy);
    SnapshotData later = with_next_command(copy->snapshot);
    Walk *before = walk_begin(copy->source, copy->snapshot, 0, ROW_NUMBER_LIMIT);
    Walk *after = walk_begin(copy->source, &later, 0, ROW_NUMBER_LIMIT);
    uint64 rows = 0;

    walk_skip_values(after);

    const Found *kept = walk_next(after);

    for (const Found *found; (found = walk_next(before));) {
        CHECK_FOR_INTERRUPTS();
        if (kept && kept->first_row == found->first_row) {
            rows += kept->live_rows < found->live_rows ? add_difference(&self, found, kept) : 0;
            kept = walk_next(after);
            continue;
        }
        if (!found->tuple && found->rows - found->live_rows <= found->rows / DEAD_RATIO)
            copy_extent(&self, found);
        else
            add_to_batch(&self, found);
        rows += found->live_rows;
    }
    if (self.batch)
        write_batch(&self);
    ExecDropSingleTupleTableSlot(self.slot);
    MemoryContextDelete(MemoryContextSwitchTo(outer));
    return rows;
}
