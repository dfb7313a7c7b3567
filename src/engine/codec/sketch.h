/*
 * sketch.h
 *    Estimates how many distinct values a column has (HyperLogLog).  All zeros is the empty sketch.
 */
#pragma once

#include "engine/base.h"

#define SKETCH_REGISTERS 512

typedef struct Sketch {
    uint8_t registers[SKETCH_REGISTERS];
} Sketch;

void sketch_merge(Sketch *into, const Sketch *other);
double sketch_estimate(const Sketch *sketch);
