/*
 * value_set.h
 *    The values of one column that a filter lets through, and the one prover that judges a zone by it.
 */
#pragma once

#include "engine/codec/segment.h"

/* How a query sees a column.  Only NUMERIC, whose segments may differ in scale and kind, has a choice. */
typedef struct ColumnView {
    StoredKind kind; /* BYTES over a DECIMAL segment gives PostgreSQL's stored form */
    uint8_t scale;   /* DECIMAL: at least every segment's scale */
    bool packed;     /* DECIMAL: see DECIMAL_PACK_BITS */
} ColumnView;

typedef struct IntRange {
    int64_t low; /* both ends are included */
    int64_t high;
} IntRange;

typedef struct ByteRange {
    Bytes low;  /* included */
    Bytes high; /* left out; the single value v is the range from v to v followed by a zero byte */
    bool unbounded;
} ByteRange;

/*
 * Integers are as the column's view gives them.  A NUMERIC seen as BYTES has only two sets: no range,
 * and one unbounded range from the empty string.
 */
typedef struct ValueSet {
    bool nulls_pass;
    uint32_t range_count; /* ascending and disjoint, and none is empty */
    union {
        const IntRange *ranges;
        const ByteRange *byte_ranges;
    };

    /* A join's keys narrow a single range further, by at most one of these.  Only integers have a bitmap. */
    const uint64_t *bitmap; /* exact: bit (value - ranges[0].low), of fewer than 2^31 */
    const uint64_t *bloom;  /* lets some others through: bloom_may_hold() of the value's hash */
    int bloom_shift;
    const struct ValueSet
        *listed; /* with a Bloom filter, perhaps the exact values: slower to test, but fit for zones */
} ValueSet;

typedef enum Verdict {
    VERDICT_NONE,
    VERDICT_SOME,
    VERDICT_ALL
} Verdict;

/* The least and greatest value of a segment that is not BYTES or all null, as the view gives them. */
IntRange segment_range(const SegmentSummary *summary, ColumnView view);

/*
 * The narrowest view that shows all these segments of a column of this kind, `stride` Segments apart.
 * A DECIMAL column is seen as BYTES if a segment is BYTES, or a value would not fit an int64.
 */
ColumnView column_view_of(StoredKind kind, const Segment *segments, size_t count, size_t stride);

/* Which of the segment's rows pass, going by its summary alone. */
Verdict value_set_judge(const ValueSet *set, const SegmentSummary *summary, ColumnView view);
