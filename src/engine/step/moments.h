/*
 * moments.h
 *    The sum of products of two floats' deviations from their means, by Youngs and Cramer's method.  The
 *    operations are PostgreSQL's, in its order, so rows that come in its order give its very digits.
 */
#pragma once

#include <math.h>

#include "engine/vector.h"

typedef struct Moments {
    double count;
    double sum_x;
    double sum_y;
    double products;
} Moments;

/* Two floats' keys as one WIDE. */
static inline Wide float_pair(int64_t x, int64_t y)
{
    return (Wide)((unsigned __int128)(uint64_t)x << 64 | (uint64_t)y);
}

static inline double moments_checked(double result, double a, double b)
{
    if (UNLIKELY(isinf(result)) && !isinf(a) && !isinf(b))
        engine_fail(FAILURE_OUT_OF_RANGE, "value out of range: overflow");
    return result;
}

/* Adds a row of an INT vector, whose float is both x and y, or of a WIDE vector of pairs. */
static ALWAYS_INLINE void moments_add(Moments *state, const Vector *values, ValueType type, uint32_t row)
{
    double x = float_from_key(type == VALUE_WIDE ? (int64_t)(values->wides[row] >> 64) : values->ints[row]);
    double y = type == VALUE_WIDE ? float_from_key((int64_t)values->wides[row]) : x;
    Moments next = {state->count + 1, moments_checked(state->sum_x + x, state->sum_x, x),
                    moments_checked(state->sum_y + y, state->sum_y, y), state->products};

    if (state->count > 0) {
        double product = (x * next.count - next.sum_x) * (y * next.count - next.sum_y);

        next.products += type == VALUE_WIDE ? product * (1 / (next.count * state->count))
                                            : product / (next.count * state->count);
        if (UNLIKELY(isinf(next.products)))
            next.products = (moments_checked(next.products, next.sum_x, next.sum_y), NAN);
    } else if (!isfinite(x) || !isfinite(y)) {
        next.products = NAN;
    }
    *state = next;
}

static inline Moments moments_merge(Moments a, Moments b)
{
    if (a.count == 0 || b.count == 0)
        return a.count == 0 ? b : a;

    double count = a.count + b.count;
    double between = a.count * b.count * (a.sum_x / a.count - b.sum_x / b.count) *
                     (a.sum_y / a.count - b.sum_y / b.count) / count;

    return (Moments){count, moments_checked(a.sum_x + b.sum_x, a.sum_x, b.sum_x),
                     moments_checked(a.sum_y + b.sum_y, a.sum_y, b.sum_y),
                     moments_checked(a.products + b.products + between, a.products, b.products)};
}
