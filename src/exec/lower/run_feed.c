/*
 * run_feed.c
 *    Encodes a feed's rows into extents, so that they have bounds, dictionaries and zone maps too.  Those
 *    that do not fit in memory go to a temporary file, and are read like a table's.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "exec/lower/run_feed.h"
#include "pg/executor.h"
#include "store/row_list.h"
#include "store/table_view.h"

#define LEAST_EXTENT_BYTES ((size_t)256 * 1024)
#define MOST_EXTENT_BYTES ((size_t)32 * 1024 * 1024)

typedef struct FeedReceiver {
    DestReceiver base;
    Step *owner; /* of the memory and the file; it never runs */
    size_t extent_bytes;
    TupleDesc descriptor;
    RowList rows;
    List *extents; /* each a TableView of one */
} FeedReceiver;

static void read_spilled_pages(const void *file, uint32 first_page, uint32 count, uint8 *dest)
{
    spill_file_read(file, (uint64)first_page * STREAM_PAGE_BYTES, dest, (size_t)count * STREAM_PAGE_BYTES);
}

void spill_segments(SpillFile *file, Segment *segments, int count)
{
    size_t bytes = 0;

    for (int i = 0; i < count; i++)
        bytes += segments[i].summary.bytes;

    uint64 offset =
        spill_file_reserve(file, (bytes + STREAM_PAGE_BYTES - 1) / STREAM_PAGE_BYTES * STREAM_PAGE_BYTES);
    for (int i = 0; i < count; offset += segments[i++].summary.bytes) {
        spill_file_write(file, offset, segments[i].memory, segments[i].summary.bytes);
        segments[i] = (Segment){segments[i].summary, NULL, read_spilled_pages, file, offset};
    }
}

static void encode_rows(FeedReceiver *self)
{
    int count = self->descriptor->natts;
    Arena *arena = arena_create_child(self->owner->arena);
    TableView *view = palloc(sizeof(TableView));
    AttrNumber *attributes = palloc(sizeof(AttrNumber) * count);

    for (int i = 0; i < count; i++)
        attributes[i] = (AttrNumber)(i + 1);

    const EncodedSegment *encoded =
        row_list_encode(&self->rows, self->descriptor, attributes, count, true, arena);
    *view = (TableView){1, count, palloc(sizeof(uint32)), palloc(sizeof(Segment) * count)};
    view->extent_rows[0] = self->rows.count;
    for (int i = 0; i < count; i++)
        view->segments[i] = (Segment){encoded[i].summary, encoded[i].data};
    if (step_is_full(self->owner, arena_held(self->owner->arena))) {
        spill_segments(&self->owner->file, view->segments, count);
        arena_destroy(arena);
    }
    self->extents = lappend(self->extents, view);
    row_list_clear(&self->rows);
}

static bool receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
    FeedReceiver *self = (FeedReceiver *)receiver;
    MemoryContext before = MemoryContextSwitchTo(GetMemoryChunkContext(self));

    row_list_add_slot(&self->rows, slot);
    if (self->rows.count == EXTENT_ROWS || self->rows.weight >= self->extent_bytes)
        encode_rows(self);
    MemoryContextSwitchTo(before);
    return true;
}

List *run_feed(PlannedStmt *plan, EState *outer, Step *owner)
{
    FeedReceiver *self = palloc(sizeof(FeedReceiver));
    size_t extent_bytes = Min(Max(arena_share(step_arena(owner)) / 4, LEAST_EXTENT_BYTES), MOST_EXTENT_BYTES);

    *self = (FeedReceiver){*None_Receiver,
                           owner,
                           extent_bytes,
                           ExecCleanTypeFromTL(plan->planTree->targetlist),
                           {arena_create_child(owner->job->arena)}};
    self->base.receiveSlot = receive_row;
    PushActiveSnapshot(outer->es_snapshot);

    QueryDesc *query = CreateQueryDesc(plan, outer->es_sourceText, outer->es_snapshot, InvalidSnapshot,
                                       &self->base, outer->es_param_list_info, outer->es_queryEnv, 0);
    standard_ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
    standard_ExecutorRun(query, ForwardScanDirection, 0 RUN_ONCE);
    standard_ExecutorFinish(query);
    standard_ExecutorEnd(query);
    FreeQueryDesc(query);
    PopActiveSnapshot();

    if (self->rows.count > 0)
        encode_rows(self);
    arena_destroy(self->rows.arena);
    return self->extents;
}
