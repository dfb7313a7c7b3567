/*
 * draft.h
 *    A segment that is being planned.  Its writers settle every block's encoding and size first, so that
 *    the bytes are written once, in order, to memory of the right size.
 */
#pragma once

#include "engine/codec/kernels.h"
#include "engine/codec/segment_writer.h"

/* Below this many rows, no search for a better encoding repays its time. */
#define DRAFT_FEW_ROWS 64

typedef struct Draft {
    Arena *output;
    Arena *scratch;
    const EncodeKernels *kernels;
    SegmentSummary *summary;
    Sketch *sketch;

    uint32_t rows;
    uint32_t blocks;
    bool transient;
    const uint8_t *nulls; /* NULL when no row is */
    SegmentHead *head;
    uint32_t table_bytes;
    uint32_t block_bytes[EXTENT_BLOCKS]; /* from each block's offset on */
    uint8_t *data;
} Draft;

static inline bool draft_is_null(const Draft *draft, uint32_t row)
{
    return draft->nulls && draft->nulls[row];
}

/* The size of the blocks as planned. */
size_t draft_blocks_size(const Draft *draft);

/* Plans a Bloom filter for this many distinct values, if it is small beside the blocks. */
bool draft_plan_bloom(Draft *draft, double distinct);
void draft_add_to_bloom(Draft *draft, uint64_t hash);

/*
 * Allocates the segment and writes its head.  Returns where the table goes.  The table and each block
 * must then be written in order, because packing runs over into what follows; the Bloom filter comes last.
 */
uint8_t *draft_allocate(Draft *draft);

/* Writes the block's null bitmap, and returns the place of its offset. */
uint8_t *draft_begin_block(Draft *draft, uint32_t block);

/* Gives each null the value of a neighbour in its block.  Returns the sum of those. */
Wide draft_fill_nulls(const Draft *draft, const int64_t *values, int64_t *filled);

/* Plans and writes blocks of stored integers, whose nulls are filled. */
void int_blocks_survey(const Draft *draft, const int64_t *stored, BlockSurvey *surveys);
void int_blocks_plan(Draft *draft, const int64_t *stored, const BlockSurvey *surveys);
void int_blocks_write(Draft *draft, const int64_t *stored);

/* Each fills in the summary, the sketch and the data, for a column with a value that is not null. */
void write_numbers(Draft *draft, const int64_t *values);
void write_bytes(Draft *draft, const Bytes *values);

/* For write_bytes().  False, with nothing written, if it would not pay. */
bool write_byte_dictionary(Draft *draft, const Bytes *values);

/* Sets the summary's bounds.  Returns true if they say it all, so that the segment needs no bytes. */
bool draft_bound_bytes(Draft *draft, Bytes low, Bytes high);
