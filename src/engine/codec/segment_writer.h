/*
 * segment_writer.h
 *    Chooses encodings for a column's values and makes a segment of them.  Any thread may call it.
 */
#pragma once

#include "engine/codec/segment.h"
#include "engine/codec/sketch.h"
#include "engine/runtime/arena.h"

/* In `scales`: this NUMERIC is no int64 at a scale up to DECIMAL_MAX_SCALE, and stands in `bytes`. */
#define SCALE_UNFIT 255

/* From 1 to EXTENT_ROWS values, of at most 1.5 GB in all.  What stands under a null is never read. */
typedef struct ColumnValues {
    StoredKind kind;
    uint32_t rows;
    uint8_t *nulls;  /* 0 or 1 for each row, or NULL when none is null */
    int64_t *ints;   /* INT, FLOAT, DECIMAL */
    uint8_t *scales; /* DECIMAL: each row's display scale, which is also the scale of its integer */
    Bytes *bytes;    /* BYTES, and the unfit rows of a DECIMAL */
    bool transient;  /* the segment will serve one query, so its text is not worth compressing */
} ColumnValues;

typedef struct EncodedSegment {
    SegmentSummary summary;
    const uint8_t *data; /* summary.bytes of them, a multiple of 8 */
    Sketch sketch;
} EncodedSegment;

/* The data goes in `output`; `scratch` may be reset afterwards.  The values are left as they were. */
void segment_encode(const ColumnValues *values, Arena *output, Arena *scratch, EncodedSegment *segment);

/* A DECIMAL column's values in PostgreSQL's stored form. */
Bytes *decimals_as_bytes(const ColumnValues *values, Arena *arena);

/* Sets a DECIMAL's integer and scale from that form, or marks it unfit. */
void decimal_set_numeric(ColumnValues *values, uint32_t row, Bytes numeric);
