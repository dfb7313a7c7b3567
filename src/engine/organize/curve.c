/*
 * curve.c
 *    Walks the curve as a state machine, several levels to a step.
 *
 * At each level the cube splits into 2^dimensions cells, which the curve visits in Gray-code order, reflected
 * so that it enters at one corner and rotated so that it leaves along one axis.  The state is those two.
 */
#include "engine/organize/curve.h"
#include "engine/runtime/pool.h"

/* An entry of the table is the next state, then this many bits for the position's digits. */
#define DIGIT_BITS 9

typedef struct Curve {
    uint16_t *const *coordinates;
    int dimensions;
    uint32_t count;
    int64_t *positions;
    uint16_t *steps; /* [state << DIGIT_BITS | the next bits of each coordinate] */
} Curve;

typedef struct Orientation {
    unsigned corner;
    unsigned axis;
} Orientation;

static inline int levels_per_step(int dimensions)
{
    return DIGIT_BITS / dimensions;
}

static unsigned rotate_right(unsigned bits, unsigned by, unsigned width)
{
    return (bits >> by | bits << (width - by)) & ((1U << width) - 1);
}

static unsigned gray_code(unsigned number)
{
    return number ^ number >> 1;
}

/* Returns the cell's place among its siblings, and turns to the curve inside it. */
static unsigned descend(Orientation *orientation, unsigned cell, unsigned dimensions)
{
    unsigned turn = (orientation->axis + 1) % dimensions, place = 0;

    while (gray_code(place) != rotate_right(cell ^ orientation->corner, turn, dimensions))
        place++;

    unsigned corner = place == 0 ? 0 : gray_code((place - 1) & ~1U);
    unsigned axis = place == 0 ? 0 : __builtin_ctz((place + 1) & ~1U) % dimensions;

    orientation->corner ^= rotate_right(corner, dimensions - turn, dimensions);
    orientation->axis = (orientation->axis + axis + 1) % dimensions;
    return place;
}

static uint16_t make_step(unsigned state, unsigned input, unsigned dimensions)
{
    Orientation orientation = {state / dimensions, state % dimensions};
    int levels = levels_per_step((int)dimensions);
    unsigned digits = 0;

    for (int level = levels - 1; level >= 0; level--) {
        unsigned cell = 0;

        for (unsigned axis = 0; axis < dimensions; axis++)
            cell |= (input >> (axis * levels + level) & 1) << axis;
        digits = digits << dimensions | descend(&orientation, cell, dimensions);
    }
    return (uint16_t)((orientation.corner * dimensions + orientation.axis) << DIGIT_BITS | digits);
}

static ALWAYS_INLINE void walk(const Curve *curve, size_t slice, const int dimensions)
{
    const int levels = levels_per_step(dimensions);

    for (size_t row = slice * SLICE_ROWS, end = slice_end(slice, curve->count); row < end; row++) {
        unsigned step = 0;
        int64_t position = 0;

#pragma GCC unroll 8
        for (int shift = RANK_BITS - levels; shift >= 0; shift -= levels) {
            unsigned input = step >> DIGIT_BITS << DIGIT_BITS;

            for (int axis = 0; axis < dimensions; axis++)
                input |= (curve->coordinates[axis][row] >> shift & ((1U << levels) - 1)) << axis * levels;
            step = curve->steps[input];
            position = position << levels * dimensions | (step & ((1U << DIGIT_BITS) - 1));
        }
        curve->positions[row] = position;
    }
}

static void walk_slice(void *argument, size_t slice, int worker)
{
    const Curve *curve = argument;

    if (curve->dimensions == 2)
        walk(curve, slice, 2);
    else if (curve->dimensions == 3)
        walk(curve, slice, 3);
    else
        walk(curve, slice, 4);
}

void curve_positions(uint16_t *const *coordinates, int dimensions, uint32_t count, int workers,
                     Arena *scratch, int64_t *positions)
{
    unsigned states = (unsigned)dimensions << dimensions;
    unsigned inputs = 1U << levels_per_step(dimensions) * dimensions;
    Curve curve = {coordinates, dimensions, count, positions,
                   ARENA_ARRAY(scratch, uint16_t, states << DIGIT_BITS)};

    for (unsigned state = 0; state < states; state++)
        for (unsigned input = 0; input < inputs; input++)
            curve.steps[state << DIGIT_BITS | input] = make_step(state, input, dimensions);
    pool_for(workers, slice_count(count), walk_slice, &curve);
}
