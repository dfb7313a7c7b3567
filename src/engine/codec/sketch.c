/*
 * sketch.c
 *    Merges HyperLogLog sketches and reads estimates from them, to within about 5%.
 */
#include <math.h>

#include "engine/codec/sketch.h"

void sketch_merge(Sketch *into, const Sketch *other)
{
    for (int at = 0; at < SKETCH_REGISTERS; at++)
        into->registers[at] = GREATER(into->registers[at], other->registers[at]);
}

double sketch_estimate(const Sketch *sketch)
{
    const double registers = SKETCH_REGISTERS;
    uint64_t sum = 0; /* of 2^-register, with 52 bits after the point */
    int empty = 0;

    for (int at = 0; at < SKETCH_REGISTERS; at++) {
        sum += 1ULL << 52 >> LESSER(sketch->registers[at], 52);
        empty += sketch->registers[at] == 0;
    }

    double estimate = 0.7213 / (1 + 1.079 / registers) * registers * registers * 0x1p52 / (double)sum;

    /* While many registers are empty, their number says more. */
    return estimate <= 2.5 * registers && empty > 0 ? registers * log(registers / empty) : estimate;
}
