/*
 * run_feed.c
 *    Encodes a feed's rows into extents in memory, so that they have bounds, dictionaries and zone maps too.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "exec/lower/run_feed.h"
#include "store/extent_writer.h"
#include "store/row_list.h"
#include "store/table_view.h"

typedef struct FeedReceiver {
    DestReceiver base;
    Arena *arena;
    TupleDesc descriptor;
    RowList rows;
    List *extents; /* each a TableView of one */
} FeedReceiver;

static void encode_rows(FeedReceiver *self)
{
    int count = self->descriptor->natts;
    TableView *view = palloc(sizeof(TableView));
    AttrNumber *attributes = palloc(sizeof(AttrNumber) * count);

    for (int i = 0; i < count; i++)
        attributes[i] = (AttrNumber)(i + 1);

    const EncodedSegment *encoded =
        row_list_encode(&self->rows, self->descriptor, attributes, count, true, self->arena);
    *view = (TableView){1, count, palloc(sizeof(uint32)), palloc(sizeof(Segment) * count)};
    view->extent_rows[0] = self->rows.count;
    for (int i = 0; i < count; i++)
        view->segments[i] = (Segment){encoded[i].summary, encoded[i].data};
    self->extents = lappend(self->extents, view);
    row_list_clear(&self->rows);
}

static bool receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
    FeedReceiver *self = (FeedReceiver *)receiver;
    MemoryContext before = MemoryContextSwitchTo(GetMemoryChunkContext(self));

    row_list_add_slot(&self->rows, slot);
    if (self->rows.count == EXTENT_ROWS || self->rows.weight >= EXTENT_VALUE_BYTES)
        encode_rows(self);
    MemoryContextSwitchTo(before);
    return true;
}

List *run_feed(PlannedStmt *plan, EState *outer, Arena *arena)
{
    FeedReceiver *self = palloc(sizeof(FeedReceiver));

    *self = (FeedReceiver){
        *None_Receiver, arena, ExecCleanTypeFromTL(plan->planTree->targetlist), {arena_create_child(arena)}};
    self->base.receiveSlot = receive_row;
    PushActiveSnapshot(outer->es_snapshot);

    QueryDesc *query = CreateQueryDesc(plan, outer->es_sourceText, outer->es_snapshot, InvalidSnapshot,
                                       &self->base, outer->es_param_list_info, outer->es_queryEnv, 0);
    standard_ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
#if PG_VERSION_NUM >= 180000
    standard_ExecutorRun(query, ForwardScanDirection, 0);
#else
    standard_ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
    standard_ExecutorFinish(query);
    standard_ExecutorEnd(query);
    FreeQueryDesc(query);
    PopActiveSnapshot();

    if (self->rows.count > 0)
        encode_rows(self);
    arena_destroy(self->rows.arena);
    return self->extents;
}
