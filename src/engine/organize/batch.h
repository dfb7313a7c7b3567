/*
 * batch.h
 *    Chosen rows of several extents, numbered one after another, and decoded a column at a time.
 */
#pragma once

#include "engine/codec/segment_reader.h"
#include "engine/codec/segment_writer.h"

typedef struct BatchExtent {
    const Segment *segments; /* one for each column */
    uint32_t rows;
    const uint64_t *chosen; /* EXTENT_ROWS bits, or NULL for all rows */
    uint32_t first;         /* the number in the batch of its first chosen row; set by batch_number_rows() */
} BatchExtent;

typedef struct Batch {
    BatchExtent *extents;
    uint32_t extent_count;
    const StoredKind *kinds; /* of the columns */
    int column_count;
    int workers;
    bool middles_only; /* each extent gives just its middle row, to stand for it */
    uint32_t rows;     /* set by batch_number_rows() */
} Batch;

void batch_number_rows(Batch *batch);

/* Replaces rows' numbers in the batch by extent * EXTENT_ROWS + row. */
void batch_locate_rows(const Batch *batch, uint32_t *rows, Arena *scratch);

/* A FetchColumn whose source is a Batch. */
ColumnValues batch_decode(void *source, int column, Arena *arena);

/* The length of each row's byte strings together, or NULL if no column has any. */
uint32_t *batch_weigh(const Batch *batch, Arena *arena);
