/*
 * segment.h
 *    One column of one extent: what it holds, and where its bytes are.
 *
 * A segment is immutable.  Its rows are cut into blocks, each with a zone map of its own, so a set of a
 * segment's blocks is one 64-bit word.
 */
#pragma once

#include "engine/vector.h"

#define BLOCK_ROWS 1024
#define BLOCK_WORDS (BLOCK_ROWS / 64)
#define EXTENT_BLOCKS 64
#define EXTENT_ROWS (BLOCK_ROWS * EXTENT_BLOCKS)

/* An extent is one stream of bytes, its segments back to back, read in pages of this many. */
#define STREAM_PAGE_BYTES 8128

#define BOUND_BYTES 24

typedef enum StoredKind {
    STORED_INT,
    STORED_FLOAT,   /* float_to_key() of a double */
    STORED_DECIMAL, /* NUMERIC as a scaled integer; a segment where one does not fit is STORED_BYTES */
    STORED_BYTES,
} StoredKind;

/* The first bytes of the least or greatest value, in byte order. */
typedef struct ByteBound {
    uint8_t length;
    bool truncated;
    uint8_t data[BOUND_BYTES];
} ByteBound;

/* The extent-level zone map.  It is stored as it is, so it holds no pointer and its padding is zero. */
typedef struct SegmentSummary {
    uint32_t bytes;
    uint32_t rows;
    uint32_t nulls;
    uint8_t kind;      /* StoredKind */
    uint8_t encodings; /* for segment_encoding_name() */
    uint8_t scale;     /* DECIMAL: the greatest display scale, at which low, high and sum are given */
    bool mixed_scales; /* DECIMAL: some value has a smaller display scale */
    union {            /* over the values that are not null; meaningless when all are */
        struct {
            int64_t low;
            int64_t high;
            Wide sum; /* INT and DECIMAL */
        };
        struct {
            ByteBound low_bytes;
            ByteBound high_bytes;
        };
    };
} SegmentSummary;

/*
 * Copies the payload of `count` pages of a stream to dest, back to back, or calls engine_fail().
 * Any thread may call it.
 */
typedef void (*ReadPages)(const void *stream, uint32_t first_page, uint32_t count, uint8_t *dest);

/* Bytes in memory are aligned to 8, with 64 more that are safe to read, as an arena gives them. */
typedef struct Segment {
    SegmentSummary summary;
    const uint8_t *memory; /* the segment's bytes if they are in memory; else the fields below */
    ReadPages read_pages;
    const void *stream;
    uint64_t offset; /* in the stream; a multiple of 8 */
    void (*foresee_pages)(const void *stream, uint32_t first_page, uint32_t count); /* optional: a hint */
} Segment;

/* For people: "dictionary, run length". */
void segment_encoding_name(const SegmentSummary *summary, char *text, size_t size);

static inline uint32_t block_count(uint32_t rows)
{
    return (rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
}

static inline uint64_t all_blocks(uint32_t rows)
{
    return block_count(rows) == EXTENT_BLOCKS ? UINT64_MAX : (1ULL << block_count(rows)) - 1;
}
