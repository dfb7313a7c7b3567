/*
 * cargo.c
 *    Segments on the wire, and the way from a request to its action.
 */
#include "postgres.h"

#include "engine/organize/batch.h"
#include "grid/commit/history.h"
#include "grid/move/cargo.h"
#include "grid/table/call.h"
#include "store/host.h"

void segment_put(StringInfo message, const EncodedSegment *segment)
{
    WIRE_PUT(message, *segment);
    if (segment->summary.bytes > 0)
        appendBinaryStringInfo(message, (const char *)segment->data, (int)segment->summary.bytes);
}

EncodedSegment segment_get(StringInfo message, Arena *arena)
{
    EncodedSegment segment;

    WIRE_GET(message, segment);

    size_t length = segment.summary.bytes;

    segment.data = memcpy(arena_alloc(arena, length), pq_getmsgbytes(message, (int)length), length);
    return segment;
}

ColumnValues segment_values(const EncodedSegment *segment, StoredKind kind, Arena *arena)
{
    BatchExtent extent = {&(Segment){segment->summary, segment->data}, segment->summary.rows};
    Batch batch = {&extent, 1, &kind, 1, .workers = 1};

    batch_number_rows(&batch);
    return batch_decode(&batch, 0, arena);
}

int cargo_begin_reply(const Cargo *cargo, RowHead head)
{
    WIRE_PUT(cargo->reply, head);
    return cargo->reply->len;
}

void cargo_end_reply(const Cargo *cargo, int start)
{
    uint32 length = (uint32)(cargo->reply->len - start);

    memcpy(cargo->reply->data + start - sizeof(RowHead) + offsetof(RowHead, length), &length, sizeof length);
}

static void serve(Cargo *cargo)
{
    static void (*const actions[])(const Cargo *) = {[CARGO_SURVEY] = cargo_survey,
                                                     [CARGO_DISPATCH] = cargo_dispatch,
                                                     [CARGO_RECEIVE] = cargo_receive,
                                                     [CARGO_NEXT_ROUND] = cargo_next_round,
                                                     [CARGO_ERASE] = cargo_erase};
    MemoryContext outer = scratch_begin();

    keep_freed_memory();
    cargo->arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    if ((size_t)cargo->request.action >= lengthof(actions))
        elog(ERROR, "unknown action %d", cargo->request.action);
    actions[cargo->request.action](cargo);
    scratch_end(outer);
}

void cargo_serve_here(Relation relation, StringInfo request, StringInfo reply)
{
    Cargo cargo = {.relation = relation, .items = request, .reply = reply};

    WIRE_GET(request, cargo.request);
    serve(&cargo);
}

void cargo_serve(Serving *serving)
{
    Cargo cargo = {.relation = serving->relation, true, serving->request, &serving->batch};

    WIRE_GET(serving->request, cargo.request);
    if (cargo.request.action != CARGO_SURVEY)
        history_note_move(serving->table, cargo.request.is_copy);
    serve(&cargo);
}
