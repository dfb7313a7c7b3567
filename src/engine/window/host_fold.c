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
    LongVector *args; /* for the whole span */
    Vector *batch;    /* by slot */
    void *state;
    void **states[VECTOR_ROWS]; /* all point to `state` */
    VectorBuffer buffer;
    LongVector out;
} HostFold;

/* Returns how many of the range's rows the batch has. */
static uint32_t point_batch_at(const HostFold *fold, Range range)
{
    for (int i = 0; i < fold->host->args.count; i++)
        fold->batch[fold->host->args.items[i]->slot] = long_from(&fold->args[i], range.start);
    return LESSER(LESSER(VECTOR_ROWS, range.end - range.start), span_run(fold->call->span, range.start));
}

static void add_rows(HostFold *fold, Range range)
{
    for (uint32_t count; range.start < range.end; range.start += count) {
        count = point_batch_at(fold, range);
        fold->host->update(fold->host, fold->states, fold->batch, count);
    }
}

static bool take_back(HostFold *fold, Range range)
{
    for (uint32_t count; range.start < range.end; range.start += count) {
        count = point_batch_at(fold, range);
        if (!fold->host->take_back || !fold->host->take_back(fold->host, &fold->state, fold->batch, count))
            return false;
    }
    return true;
}

static void restart(HostFold *fold)
{
    fold->host->forget(fold->host);
    fold->state = NULL;
}

static void finish(HostFold *fold, uint32_t place)
{
    fold->host->finish(fold->host, fold->states, 1, &fold->buffer,
                       strip_strings(fold->out.values, place, fold->call->arena));
}

static void set_answer(HostFold *fold, uint32_t place)
{
    STRIP_PUT(uint8_t, fold->out.nulls, place) = fold->buffer.nulls[0];
    if (fold->call->result_type == VALUE_INT)
        STRIP_PUT(int64_t, fold->out.values, place) = fold->buffer.ints[0];
    else
        STRIP_PUT(Bytes, fold->out.values, place) =
            fold->buffer.nulls[0] ? EMPTY_BYTES : fold->buffer.bytes[0];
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
            mark_at(call->span, place) == MARK_LEADING || call->function->frame->exclusion != EXCLUDE_NOTHING;

        if (is_fresh || frame.start != held.start || frame.end != held.end) {
            if (is_fresh || frame.start >= held.end || !take_back(fold, (Range){held.start, frame.start})) {
                restart(fold);
                held.end = frame.start;
            }
            add_rows(fold, (Range){held.end, frame.end});
            add_rows(fold, pieces.own);
            add_rows(fold, pieces.after);
            finish(fold, place);
            held = frame;
        } else if (span_run(call->span, place - 1) == 1) {
            finish(fold, place); /* a new page needs its own copy */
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
        finish(fold, partition.start);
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
    fold->args = ARENA_ARRAY(call->scratch, LongVector, args->count);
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
