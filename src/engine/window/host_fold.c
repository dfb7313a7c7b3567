/*
 * host_fold.c
 *    Has the host run an aggregate's own functions over frames or whole partitions.
 *
 * Like PostgreSQL, it adds to the state while a frame only grows, takes rows back if the aggregate can, and
 * otherwise starts again.
 */
#include "engine/window/span.h"

typedef struct HostFold {
    const SpanCall *call;
    const HostAggregate *host;
    Vector *args;  /* for the whole span */
    Vector *batch; /* by slot */
    void *state;
    void **states[VECTOR_ROWS]; /* all point to `state` */
    VectorBuffer buffer;
    Vector out;
} HostFold;

static void point_batch_at(const HostFold *fold, uint32_t place)
{
    for (int i = 0; i < fold->host->args.count; i++) {
        const Column *column = fold->host->args.items[i];

        fold->batch[column->slot] = vector_from(&fold->args[i], column->shape.type, place);
    }
}

static void add_rows(HostFold *fold, Range range)
{
    for (uint32_t place = range.start; place < range.end; place += VECTOR_ROWS) {
        point_batch_at(fold, place);
        fold->host->update(fold->host, fold->states, fold->batch, LESSER(VECTOR_ROWS, range.end - place));
    }
}

static bool take_back(HostFold *fold, Range range)
{
    if (range.start == range.end || !fold->host->take_back)
        return range.start == range.end;
    point_batch_at(fold, range.start);
    return fold->host->take_back(fold->host, &fold->state, fold->batch, range.end - range.start);
}

static void restart(HostFold *fold)
{
    fold->host->forget(fold->host);
    fold->state = NULL;
}

static void finish(HostFold *fold)
{
    fold->host->finish(fold->host, fold->states, 1, &fold->buffer, fold->call->arena);
}

static void set_answer(HostFold *fold, uint32_t place)
{
    fold->out.nulls[place] = fold->buffer.nulls[0];
    if (fold->call->result_type == VALUE_INT)
        fold->out.ints[place] = fold->buffer.ints[0];
    else
        fold->out.bytes[place] = fold->buffer.bytes[0];
}

static void fold_frames(void *argument)
{
    HostFold *fold = argument;
    const SpanCall *call = fold->call;
    Range held = {0, 0}, peers = {0, 0};

    for (uint32_t place = 0; place < call->span->count; place++) {
        Pieces pieces = frame_pieces(call, place, &peers);
        Range frame = pieces.before;
        bool is_fresh =
            call->span->marks[place] == MARK_LEADING || call->function->frame->exclusion != EXCLUDE_NOTHING;

        if (is_fresh || frame.start != held.start || frame.end != held.end) {
            if (is_fresh || frame.start >= held.end || !take_back(fold, (Range){held.start, frame.start})) {
                restart(fold);
                held.end = frame.start;
            }
            add_rows(fold, (Range){held.end, frame.end});
            add_rows(fold, pieces.own);
            add_rows(fold, pieces.after);
            finish(fold);
            held = frame;
        }
        set_answer(fold, place);
    }
    restart(fold);
}

static void fold_partitions(void *argument)
{
    HostFold *fold = argument;
    const Span *span = fold->call->span;

    FOR_EACH_PARTITION (partition, span) {
        if (fold->call->function->distinct)
            for (uint32_t place = partition.start; place < partition.end; place = peers_end(span, place))
                add_rows(fold, (Range){place, place + 1});
        else
            add_rows(fold, partition);
        finish(fold);
        set_answer(fold, partition.start);
        restart(fold);
    }
}

Answers window_host(const SpanCall *call)
{
    HostFold *fold = ARENA_NEW(call->scratch, HostFold);
    const ColumnList *args = &call->function->host->args;
    int slots = 0;

    fold->call = call;
    fold->host = call->function->host;
    fold->args = ARENA_ARRAY(call->scratch, Vector, args->count);
    for (int i = 0; i < args->count; i++) {
        fold->args[i] = span_column(call->span, args->items[i], call->scratch);
        slots = GREATER(slots, args->items[i]->slot + 1);
    }
    fold->batch = ARENA_ARRAY(call->scratch, Vector, slots);
    for (int row = 0; row < VECTOR_ROWS; row++)
        fold->states[row] = &fold->state;
    fold->out = span_vector(call->span, call->result_type, true, call->arena);
    pool_call_host(call->function->kind == WINDOW_HOST ? fold_frames : fold_partitions, fold);
    return (Answers){.values = fold->out};
}
