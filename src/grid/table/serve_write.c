/*
 * serve_write.c
 *    Inserts, changes and locks rows on a node.  The controller has checked every constraint.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/connection.h"
#include "grid/table/call.h"
#include "grid/table/serve.h"
#include "pg/executor.h"
#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/row_cursor.h"
#include "store/row_facts.h"

typedef struct Indexer {
    EState *estate;
    ResultRelInfo *result;
} Indexer;

static Indexer indexer_begin(Relation relation)
{
    Indexer indexer = {CreateExecutorState(), makeNode(ResultRelInfo)};

    InitResultRelInfo(indexer.result, relation, 0, NULL, 0);
    ExecOpenIndices(indexer.result, false);
    return indexer;
}

static void indexer_add(Indexer indexer, TupleTableSlot *slot, bool *is_doubtful)
{
    if (indexer.result->ri_NumIndices == 0)
        return;
    insert_index_entries(indexer.result, slot, indexer.estate, is_doubtful);
    ResetPerTupleExprContext(indexer.estate);
}

static void indexer_end(Indexer indexer)
{
    ExecCloseIndices(indexer.result);
    FreeExecutorState(indexer.estate);
}

static void read_row(Serving *serving, int64 id)
{
    TupleTableSlot *slot = ExecClearTuple(serving->slot);

    CHECK_FOR_INTERRUPTS();
    MemoryContextReset(serving->row_context);

    MemoryContext outer = MemoryContextSwitchTo(serving->row_context);

    if (serving->first_column > 0) {
        slot->tts_values[0] = Int64GetDatum(id);
        slot->tts_isnull[0] = false;
    }
    wire_get_row(serving->request, slot, serving->first_column);
    MemoryContextSwitchTo(outer);
}

void serve_insert(Serving *serving)
{
    Indexer indexer = indexer_begin(serving->relation);
    InsertRequest request;

    WIRE_GET(serving->request, request);
    while (wire_has_more(serving->request)) {
        int64 id = 0;

        if (serving->first_column > 0)
            WIRE_GET(serving->request, id);
        read_row(serving, id);
        table_tuple_insert(serving->relation, serving->slot, node_command(), 0, NULL);
        indexer_add(indexer, serving->slot, NULL);
        serve_reply(serving, serve_describe(serving, serving->slot), NULL, 0);
    }
    indexer_end(indexer);
    if (!request.more_follow)
        pending_finish_table(serving->relation);
}

static void encode_ids(int64 first, uint32 rows, Arena *arena, EncodedSegment *segment)
{
    ColumnValues ids = {STORED_INT, rows, .ints = ARENA_ARRAY(arena, int64, rows)};

    for (uint32 row = 0; row < rows; row++)
        ids.ints[row] = first + row;
    segment_encode(&ids, arena, arena_create_child(arena), segment);
}

/* It waits for nobody, since the controller holds a latch. */
static void index_extent(Serving *serving, uint64 first_row, uint32 rows)
{
    MemoryContext outer = MemoryContextSwitchTo(serving->row_context);
    Indexer indexer = indexer_begin(serving->relation);
    RowFacts facts;
    RowCursor *cursor = row_cursor_create(serving->relation, CURSOR_SCAN);

    row_facts_read(serving->relation, first_row, &facts, NULL);
    row_cursor_open(cursor, serving->relation, &facts.in_extent.extent, fact_stamp(&facts.insert));
    for (uint32 row = 0; row < rows; row++) {
        row_cursor_store(cursor, row, serving->slot);

        bool is_doubtful = false;

        indexer_add(indexer, serving->slot, &is_doubtful);
        if (is_doubtful)
            serve_reply(serving, (RowHead){first_row + row, .probe = row}, serving->slot,
                        serving->first_column);
    }
    ExecClearTuple(serving->slot);
    MemoryContextSwitchTo(outer);
    indexer_end(indexer);
    MemoryContextReset(serving->row_context);
}

void serve_extent(Serving *serving)
{
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    TupleDesc descriptor = RelationGetDescr(serving->relation);
    EncodedSegment *segments = ARENA_ZEROS(arena, EncodedSegment, descriptor->natts);
    uint32 rows = 0;
    int64 first_id;

    keep_freed_memory();
    WIRE_GET(serving->request, first_id);
    for (int i = serving->first_column; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        if (attribute->attisdropped)
            continue;

        ColumnType type = column_type_of(attribute->atttypid, InvalidOid);

        WIRE_GET(serving->request, segments[i]);
        column_check_kind(&type, &segments[i].summary, attribute);
        rows = segments[i].summary.rows;

        size_t length = segments[i].summary.bytes;

        segments[i].data =
            memcpy(arena_alloc(arena, length), pq_getmsgbytes(serving->request, (int)length), length);
    }
    if (serving->first_column > 0)
        encode_ids(first_id, rows, arena, &segments[0]);

    uint64 first_row = extent_write(serving->relation, stamp_now(node_command()), segments);

    serve_reply(serving, (RowHead){first_row, .flags = ROW_STARTS_EXTENT}, NULL, 0);
    if (serving->relation->rd_rel->relhasindex)
        index_extent(serving, first_row, rows);
}

static RowHead describe_failure(TM_Result result, const TM_FailureData *failure, ItemPointer tid)
{
    ItemPointerData next = failure->ctid;
    bool has_moved = result == TM_Updated && ItemPointerIndicatesMovedPartitions(&next);

    return (RowHead){
        tid_row(result == TM_Updated && !has_moved ? &next : tid),
        .flags = (has_moved ? ROW_HAS_MOVED_AWAY : 0) |
                 (result == TM_SelfModified && failure->cmax == node_command() ? ROW_CHANGED_JUST_NOW : 0),
        .result = (uint8)result};
}

static uint64 last_copy_of(Relation relation, uint64 row)
{
    RowFacts facts;

    row_facts_read(relation, row, &facts, NULL);

    uint64 copy = row_copy(relation, row, &facts);

    return copy == NO_ROW ? row : last_copy_of(relation, copy);
}

/* The reply has the row whatever the result: ON CONFLICT looks at it after TM_Invisible. */
static void lock_row(Serving *serving, const ChangeRequest *request, ItemPointer tid)
{
    TM_FailureData failure = {0};
    TM_Result result = table_tuple_lock(
        serving->relation, tid, GetActiveSnapshot(), ExecClearTuple(serving->slot), node_command(),
        request->lock, request->waits ? LockWaitBlock : LockWaitSkip, request->lock_flags, &failure);
    bool has_row = !TTS_EMPTY(serving->slot);
    RowHead head = has_row ? serve_describe(serving, serving->slot) : (RowHead){tid_row(tid)};

    head.result = (uint8)result;
    head.last_copy = last_copy_of(serving->relation, head.row);
    head.flags |= describe_failure(result, &failure, tid).flags | (failure.traversed ? ROW_WAS_TRAVERSED : 0);
    serve_reply(serving, head, has_row ? serving->slot : NULL, serving->first_column);
}

static RowHead update_row(Serving *serving, const ChangeRequest *request, ItemPointer tid, int64 id,
                          Indexer indexer)
{
    TM_FailureData failure;
    TU_UpdateIndexes update_indexes;
    LockTupleMode lock;
    bool is_null;

    read_row(serving, id);

    TM_Result result =
        table_tuple_update(serving->relation, tid, serving->slot, node_command(), GetActiveSnapshot(),
                           InvalidSnapshot, request->waits, &failure, &lock, &update_indexes);
    RowHead head =
        result == TM_Ok ? serve_describe(serving, serving->slot) : describe_failure(result, &failure, tid);

    if (result == TM_Ok) {
        head.flags |=
            slot_getsysattr(serving->slot, MaxTransactionIdAttributeNumber, &is_null) ? ROW_WAS_LOCKED : 0;
        indexer_add(indexer, serving->slot, NULL);
    }
    return head;
}

static RowHead delete_row(Serving *serving, const ChangeRequest *request, ItemPointer tid, int64 id)
{
    TM_FailureData failure;
    TM_Result result = TM_Ok;

    if (request->kind == CHANGE_WITHDRAW) {
        ExecClearTuple(serving->slot)->tts_tid = *tid;
        table_tuple_complete_speculative(serving->relation, serving->slot, 0, false);
    } else {
        result =
            table_tuple_delete(serving->relation, tid, node_command(), GetActiveSnapshot(), InvalidSnapshot,
                               request->waits, &failure, request->kind == CHANGE_MOVE_AWAY);
    }
    return result == TM_Ok ? (RowHead){tid_row(tid), .id = id} : describe_failure(result, &failure, tid);
}

static int64 id_of_row(Serving *serving, ItemPointer tid)
{
    if (serving->first_column == 0 ||
        !table_tuple_fetch_row_version(serving->relation, tid, SnapshotAny, serving->slot))
        return 0;
    return serve_describe(serving, serving->slot).id;
}

void serve_change(Serving *serving)
{
    Indexer indexer = {0};
    ChangeRequest request;

    WIRE_GET(serving->request, request);
    if (request.kind == CHANGE_UPDATE)
        indexer = indexer_begin(serving->relation);
    for (int64 target; wire_has_more(serving->request);) {
        ItemPointerData tid;

        CHECK_FOR_INTERRUPTS();
        WIRE_GET(serving->request, target);
        if (request.by_id)
            serve_find_id(serving, target, &tid);
        else
            tid_from_row(&tid, (uint64)target);
        if (request.kind == CHANGE_LOCK) {
            lock_row(serving, &request, &tid);
            continue;
        }

        int64 id = request.by_id ? target : id_of_row(serving, &tid);

        serve_reply(serving,
                    request.kind == CHANGE_UPDATE ? update_row(serving, &request, &tid, id, indexer)
                                                  : delete_row(serving, &request, &tid, id),
                    NULL, 0);
    }
    if (request.kind == CHANGE_UPDATE)
        indexer_end(indexer);
}
