/*
 * sketch.h
 *    Estimates how many distinct values a column has (HyperLogLog).  All zeros is the empty sketch.
 */
#pragma once

#include "engine/base.h"

#define SKETCH_INDEX_BITS 9
#define SKETCH_REGISTERS (1 << SKETCH_INDEX_BITS)

typedef struct Sketch {
    uint8_t registers[SKETCH_REGISTERS];
} Sketch;

static inline void sketch_add(Sketch *sketch, uint64_t hash)
{
    uint8_t *slot = &sketch->registers[hash >> (64 - SKETCH_INDEX_BITS)];
    int zeros = __builtin_clzll(hash << SKETCH_INDEX_BITS | 1);

    if (UNLIKELY(zeros >= *slot))
        *slot = zeros + 1;
}

void sketch_merge(Sketch *into, const Sketch *other);
double sketch_estimate(const Sketch *sketch);
