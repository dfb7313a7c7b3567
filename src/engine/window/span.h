/*
 * span.h
 *    A stretch of sorted rows that holds whole partitions, and the functions that are computed over it.
 *
 * A place is a row's distance from the span's first.  As the current row moves on, no edge of a frame ever
 * moves back, which makes every function linear.  It also means that a span too long for memory can be paged,
 * since a function is at work in only a few places at a time.
 */
#pragma once

#include "engine/runtime/pool.h"
#include "engine/window/numbering.h"
#include "engine/window/piles.h"
#include "engine/window/strip.h"
#include "engine/window/window.h"

typedef struct Span {
    const Table *table;
    const uint32_t *rows; /* the table's row for each place; NULL if that is the place plus 1 */
    Strip marks;          /* for each place, and one more */
    uint32_t count;
    const OrderKey *first_order_key;

    /* Instead of a table. */
    const Paging *paging;
    const ColumnList *names;
    const LongVector *columns;
} Span;

typedef struct Range {
    uint32_t start;
    uint32_t end; /* not included, and never before the start */
} Range;

/* A function's values for each place: either rows of its argument, with 0 for null, or a long vector. */
typedef struct Answers {
    Strip picks;
    LongVector values;
} Answers;

typedef struct SpanCall {
    const Span *span;
    const WindowFunction *function;
    ValueType result_type;
    Strip frames;               /* a Range for each place */
    const uint32_t *ranks;      /* WINDOW_BEST: for each of the table's rows, unless the key is an INT */
    const Numbering *numbering; /* if set, the rows are not sorted, and each number is a place */
    Arena *arena;               /* for the answers */
    Arena *scratch;
} SpanCall;

static ALWAYS_INLINE Mark mark_at(const Span *span, uint32_t place)
{
    return STRIP_GET(uint8_t, span->marks, place);
}

static ALWAYS_INLINE uint32_t span_row(const Span *span, uint32_t place)
{
    return span->rows ? span->rows[place] : place + 1;
}

/* How many places from this one lie together in the span's strips. */
static inline uint32_t span_run(const Span *span, uint32_t place)
{
    uint32_t page_rows = span->paging ? 1U << span->paging->page_bits : 0;

    return span->paging ? LESSER(page_rows - (place & (page_rows - 1)), span->count - place)
                        : span->count - place;
}

/* The end of the partition, or of the group of peers, that the place is in. */
static inline uint32_t partition_end(const Span *span, uint32_t place)
{
    for (place++; mark_at(span, place) != MARK_LEADING;) {
        uint32_t run = span_run(span, place);
        const uint8_t *marks = &STRIP_GET(uint8_t, span->marks, place),
                      *found = memchr(marks, MARK_LEADING, run);

        place += found ? (uint32_t)(found - marks) : run;
    }
    return place;
}

static inline uint32_t peers_end(const Span *span, uint32_t place)
{
    while (mark_at(span, ++place) == MARK_EQUAL)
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
    Range frame = STRIP_GET(Range, call->frames, place), hole = {place, place + 1};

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
LongVector span_column(const Span *span, const Column *name, Arena *arena);
LongVector span_vector(const Span *span, ValueType type, bool all_null, Arena *arena);
bool span_is_null(const Span *span, const Column *name, uint32_t place);
Strip span_frames(const Span *span, const Frame *frame, Arena *arena);

/* The rows that were picked, with null for 0.  A paged span copies their strings into the arena. */
Vector span_fetch(const Span *span, const Column *name, const uint32_t *picks, uint32_t count,
                  VectorBuffer *buffer, Arena *arena);

/* paged_span.c: on the host.  `bytes_a_row` is what the functions will need beside the columns. */
Span paged_span_create(Step *step, Pile pile, SortRequest order, size_t bytes_a_row);
const LongVector *paged_column(const Span *span, const Column *name);

Answers window_number(const SpanCall *call);  /* position.c */
Answers window_pick(const SpanCall *call);    /* position.c */
Answers window_fold(const SpanCall *call);    /* fold.c */
Answers window_host(const SpanCall *call);    /* host_fold.c */
Answers window_summary(const SpanCall *call); /* summary.c */
