/*
 * span.h
 *    A stretch of sorted rows that holds whole partitions, and the functions that are computed over it.
 *
 * A place is a row's distance from the span's first.  As the current row moves on, no edge of a frame ever
 * moves back, which makes every function linear.
 */
#pragma once

#include "engine/runtime/pool.h"
#include "engine/window/window.h"

typedef struct Span {
    const Table *table;
    const uint32_t *rows; /* the table's row for each place */
    const uint8_t *marks; /* for each place, and one more */
    uint32_t count;
    const OrderKey *first_order_key;
} Span;

typedef struct Range {
    uint32_t start;
    uint32_t end; /* not included, and never before the start */
} Range;

/* A function's values for each place: either rows of its argument, with 0 for null, or a long vector. */
typedef struct Answers {
    uint32_t *picks;
    Vector values;
} Answers;

typedef struct SpanCall {
    const Span *span;
    const WindowFunction *function;
    ValueType result_type;
    const Range *frames;   /* for each place */
    const uint32_t *ranks; /* WINDOW_BEST: for each of the table's rows, unless the key is an INT */
    Arena *arena;          /* for the answers */
    Arena *scratch;
} SpanCall;

/* The end of the partition, or of the group of peers, that the place is in. */
static inline uint32_t partition_end(const Span *span, uint32_t place)
{
    const uint8_t *next = span->marks + place + 1;

    if (*next != MARK_LEADING)
        next = memchr(next, MARK_LEADING, span->count - place);
    return (uint32_t)(next - span->marks);
}

static inline uint32_t peers_end(const Span *span, uint32_t place)
{
    while (span->marks[++place] == MARK_EQUAL)
        continue;
    return place;
}

#define FOR_EACH_PARTITION(partition, span)                                                                  \
    for (Range partition = {0, 0}; (partition.start = partition.end) < (span)->count &&                      \
                                   (partition.end = partition_end(span, partition.start));)

static inline void checkpoint_at(uint32_t place)
{
    if (UNLIKELY(place % (1 << 16) == 0))
        pool_checkpoint();
}

/* What an exclusion leaves of a frame: rows before, perhaps the current row, and rows after. */
typedef struct Pieces {
    Range before, own, after;
} Pieces;

/* Call it for each place in turn, with the same `peers`. */
static ALWAYS_INLINE Pieces frame_pieces(const SpanCall *call, uint32_t place, Range *peers)
{
    Exclusion exclusion = call->function->frame->exclusion;
    Range frame = call->frames[place], hole = {place, place + 1};

    if (exclusion == EXCLUDE_NOTHING)
        return (Pieces){frame, {0, 0}, {0, 0}};
    if (exclusion != EXCLUDE_ROW) {
        if (place >= peers->end)
            *peers = (Range){place, peers_end(call->span, place)};
        hole = *peers;
    }

    bool keeps_own = exclusion == EXCLUDE_OTHER_PEERS && frame.start <= place && place < frame.end;
    return (Pieces){{frame.start, GREATER(frame.start, LESSER(hole.start, frame.end))},
                    {place, place + keeps_own},
                    {LESSER(frame.end, GREATER(hole.end, frame.start)), frame.end}};
}

/* span.c */
Vector span_column(const Span *span, const Column *name, Arena *arena);
Vector span_vector(const Span *span, ValueType type, bool all_null, Arena *arena);
Range *span_frames(const Span *span, const Frame *frame, Arena *arena);

Answers window_number(const SpanCall *call);  /* position.c */
Answers window_pick(const SpanCall *call);    /* position.c */
Answers window_fold(const SpanCall *call);    /* fold.c */
Answers window_host(const SpanCall *call);    /* host_fold.c */
Answers window_summary(const SpanCall *call); /* summary.c */
