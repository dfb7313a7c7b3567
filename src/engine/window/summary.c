/*
 * summary.c
 *    The aggregates that need a group's rows in order: percentiles, the mode, and joined strings.
 */
#include <math.h>

#include "engine/window/span.h"

/* What PostgreSQL can put in one value, beside its header. */
#define MOST_STRING_BYTES ((size_t)0x3fffffff - 5)

/* The part of the partition before its nulls. */
static Range values_of(const SpanCall *call, Range partition)
{
    while (partition.end > partition.start &&
           span_is_null(call->span, call->function->arg, partition.end - 1))
        partition.end--;
    return partition;
}

static uint32_t most_frequent(const Span *span, Range values)
{
    Range best = {0, 0};

    for (uint32_t place = values.start, end; place < values.end; place = end) {
        end = peers_end(span, place);
        if (end - place > best.end - best.start)
            best = (Range){place, end};
    }
    return best.start;
}

static Answers pick_values(const SpanCall *call)
{
    const Span *span = call->span;
    Strip picks = strip_create(span->paging, call->arena, span->count, sizeof(uint32_t), FILL_ZEROS);

    FOR_EACH_PARTITION (partition, span) {
        Range values = values_of(call, partition);
        double nth = ceil(call->function->fraction * (values.end - values.start));

        if (values.end == values.start)
            continue;

        uint32_t place = call->function->kind == WINDOW_MODE ? most_frequent(span, values)
                                                             : values.start + (uint32_t)GREATER(nth, 1) - 1;
        STRIP_PUT(uint32_t, picks, partition.start) = span_row(span, place);
    }
    return (Answers){.picks = picks};
}

static Answers interpolate(const SpanCall *call)
{
    const Span *span = call->span;
    LongVector out = span_vector(span, VALUE_INT, true, call->arena);
    VectorBuffer buffer;

    FOR_EACH_PARTITION (partition, span) {
        Range values = values_of(call, partition);

        if (values.end == values.start)
            continue;

        double position = call->function->fraction * (values.end - values.start - 1);
        uint32_t rows[] = {span_row(span, values.start + (uint32_t)position),
                           span_row(span, values.start + (uint32_t)ceil(position))};

        span_fetch(span, call->function->arg, rows, 2, &buffer, NULL);

        double low = float_from_key(buffer.ints[0]), high = float_from_key(buffer.ints[1]);
        double share = position - floor(position);

        STRIP_PUT(int64_t, out.values, partition.start) =
            float_to_key(share > 0 ? low + share * (high - low) : low);
        STRIP_PUT(uint8_t, out.nulls, partition.start) = 0;
    }
    return (Answers){.values = out};
}

typedef struct Joining {
    const SpanCall *call;
    LongVector strings;
    LongVector separators;
} Joining;

static size_t append(uint8_t *text, size_t length, const LongVector *parts, uint32_t place)
{
    Vector here = long_from(parts, place);
    Bytes part = vector_bytes(&here, 0);
    if (text)
        memcpy(text + length, part.data, part.length);
    return length + part.length;
}

/* Returns the length, or SIZE_MAX if there is no string.  With a NULL text it only measures. */
static size_t join_partition(const Joining *joining, Range partition, uint8_t *text)
{
    const Span *span = joining->call->span;
    size_t length = SIZE_MAX;

    for (uint32_t place = partition.start; place < partition.end; place++) {
        checkpoint_at(place);
        if (long_is_null(&joining->strings, place) ||
            (joining->call->function->distinct && mark_at(span, place) == MARK_EQUAL))
            continue;
        if (length == SIZE_MAX)
            length = 0;
        else if (!long_is_null(&joining->separators, place))
            length = append(text, length, &joining->separators, place);
        length = append(text, length, &joining->strings, place);
    }
    return length;
}

static Answers join_strings(const SpanCall *call)
{
    const Span *span = call->span;
    Joining joining = {call, span_column(span, call->function->arg, call->scratch),
                       span_column(span, call->function->parameter, call->scratch)};
    LongVector out = span_vector(span, VALUE_BYTES, true, call->arena);

    FOR_EACH_PARTITION (partition, span) {
        size_t length = join_partition(&joining, partition, NULL);

        if (length == SIZE_MAX)
            continue;
        if (length > MOST_STRING_BYTES)
            engine_fail(FAILURE_PROGRAM_LIMIT, "cannot join strings into a value of %zu bytes", length);

        uint8_t *text = arena_alloc(strip_strings(out.values, partition.start, call->arena), length);
        STRIP_PUT(Bytes, out.values, partition.start) =
            (Bytes){text, join_partition(&joining, partition, text)};
        STRIP_PUT(uint8_t, out.nulls, partition.start) = 0;
    }
    return (Answers){.values = out};
}

Answers window_summary(const SpanCall *call)
{
    if (call->function->kind == WINDOW_JOINED)
        return join_strings(call);
    return call->function->kind == WINDOW_PERCENTILE_CONTINUOUS ? interpolate(call) : pick_values(call);
}
