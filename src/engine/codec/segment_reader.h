/*
 * segment_reader.h
 *    Filters a segment in its encoded form, and decodes the rows that are left.
 *
 * A reader serves one thread and one segment at a time, and reuses its buffers from one to the next.
 * It reads only the pages that hold blocks asked for, each once, in as few calls as it can.
 */
#pragma once

#include "engine/codec/value_set.h"
#include "engine/runtime/arena.h"

/* A set of an extent's rows. */
typedef struct RowMask {
    uint64_t blocks; /* those with a row in the set; the words of the others are arbitrary */
    uint64_t words[EXTENT_BLOCKS][BLOCK_WORDS];
} RowMask;

/* Every row of the given blocks of an extent of `rows` rows. */
void row_mask_fill(RowMask *mask, uint32_t rows, uint64_t blocks);

/* Keeps only the rows that are set among these EXTENT_ROWS bits. */
void row_mask_intersect(RowMask *mask, const uint64_t *bits);

/* The first mask must have begun as all zeros. */
void row_mask_add(RowMask *mask, const RowMask *more);

uint32_t row_mask_count(const RowMask *mask);

/* How many of these EXTENT_ROWS bits are set. */
uint32_t count_extent_bits(const uint64_t *bits);

/*
 * Takes the first rows out of the mask, by whole blocks, as many as fit in a vector.  Returns how many
 * it wrote, ascending: 0 only for an empty mask.  `rows` has room for VECTOR_ROWS + 64.
 */
uint32_t row_mask_take(RowMask *mask, uint16_t *rows);

typedef struct SegmentReader SegmentReader;

/* Cheap: buffers grow with the segments read.  Some are in child arenas, which a reset does not free. */
SegmentReader *segment_reader_create(Arena *arena, ColumnView view);

/* Reads nothing yet.  The segment must last until the next call. */
void segment_open(SegmentReader *reader, const Segment *segment);

/* Those of `blocks` where a row may pass, by block zone maps, the dictionary and the Bloom filter. */
uint64_t segment_prune(SegmentReader *reader, const ValueSet *set, uint64_t blocks);

/* Takes the rows that fail out of the mask.  A block that its zone settles either way is not read. */
void segment_filter(SegmentReader *reader, const ValueSet *set, RowMask *mask);

/*
 * Takes rows that do not contain the needle out of the mask, where that can be told without decoding them.
 * If `lacking`, which must be all zeros, is not NULL, it gets them, and nulls stay in the mask.
 */
void segment_sift(SegmentReader *reader, Bytes needle, RowMask *mask, RowMask *lacking);

/* Reads these blocks' pages now, in fewer calls than segment_gather() would make one by one. */
void segment_load(SegmentReader *reader, uint64_t blocks);

/*
 * The values of from 1 to VECTOR_ROWS ascending rows: VALUE_BYTES if the view is BYTES, coded if the
 * segment has a dictionary, and otherwise VALUE_INT.  They last until the reader's next gather or open.
 */
Vector segment_gather(SegmentReader *reader, const uint16_t *rows, uint32_t count);

typedef enum SegmentPart {
    PART_NOTHING,
    PART_HEAD, /* and perhaps a few blocks */
    PART_MOST
} SegmentPart;

/* How much has been read of the open segment. */
SegmentPart segment_part_read(const SegmentReader *reader);

/* Has the system begin to fetch that much. */
void segment_foresee(const Segment *segment, SegmentPart part);
