/*
 * ranks.h
 *    Maps words to ranks that about equally many of them share, however skewed they are.
 */
#pragma once

#include "engine/runtime/arena.h"

#define RANK_BITS 12
#define RANK_COUNT (1 << RANK_BITS)

/* A null sorts last, with the greatest integer. */
#define NULL_WORD INT64_MAX

/* The steps that go through all rows give each task this many. */
#define SLICE_ROWS ((size_t)65536)

static inline size_t slice_count(size_t rows)
{
    return (rows + SLICE_ROWS - 1) / SLICE_ROWS;
}

static inline size_t slice_end(size_t slice, size_t rows)
{
    return LESSER((slice + 1) * SLICE_ROWS, rows);
}

/* Equal words get equal ranks, and a greater word never a lesser rank.  There is at least one word. */
void rank_words(const int64_t *words, uint32_t count, int workers, Arena *scratch, uint16_t *ranks);
