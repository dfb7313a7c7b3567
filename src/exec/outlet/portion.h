/*
 * portion.h
 *    Cuts a job's result into portions of an extent each, and gives their columns as the encoders take them.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"
#include "engine/step/result.h"
#include "exec/lower/lower.h"

/* Some rows of a chunk. */
typedef struct Piece {
    const Chunk *chunk;
    uint32 first, count;
} Piece;

/* The result must hold its chunks, and its columns come from value_for_extent(). */
typedef struct PortionSource {
    Result *result;
    int column_count;
    const ColumnType *types;
    const ColumnView *views;
    size_t most_bytes;
    uint32 most_rows; /* 0 for an extent's */
    Piece rest;       /* of the latest chunk */
} PortionSource;

typedef struct Portion {
    const PortionSource *source;
    Piece *pieces;
    int piece_count, piece_capacity;
    uint32 rows;
    size_t bytes;
} Portion;

/* A NUMERIC is written from its integer only if every value is sure to be stored as one. */
Value value_for_extent(Lowering *lowering, Value value);

/* False if the result ended before the portion was full. */
bool portion_fill(Portion *portion, PortionSource *source, Arena *arena);

/* Of the Portion that is its argument.  Any thread may call it.  Strings stay in the result's chunks. */
ColumnValues portion_column(void *argument, int column, Arena *arena);
