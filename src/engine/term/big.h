/*
 * big.h
 *    NUMERIC of any size, with PostgreSQL's results and display scales.  Any thread may call these.
 */
#pragma once

#include "engine/runtime/arena.h"

typedef uint16_t BigGroup __attribute__((aligned(1)));

/* In the order of comparison. */
typedef enum BigKind {
    BIG_MINUS_INFINITY,
    BIG_NEGATIVE,
    BIG_ZERO,
    BIG_POSITIVE,
    BIG_INFINITY,
    BIG_NAN
} BigKind;

/* Immutable; a result may share its argument's groups. */
typedef struct Big {
    const BigGroup *groups; /* base 10000, the greatest first; neither end is 0 */
    int count;
    int weight; /* the power of 10000 of the first group */
    int scale;  /* decimals shown */
    BigKind kind;
} Big;

typedef enum Rounding {
    ROUND_HALF_AWAY,
    ROUND_TOWARD_ZERO,
    ROUND_DOWN,
    ROUND_UP
} Rounding;

#define BIG_MAX_SCALE 0x3fff

static inline bool big_is_finite(Big value)
{
    return value.kind >= BIG_NEGATIVE && value.kind <= BIG_POSITIVE;
}

/* The groups may have zeros at either end. */
Big big_of_groups(const BigGroup *groups, int count, int weight, int scale, bool negative);

/* From and to PostgreSQL's stored form. */
Big big_read(Bytes numeric);
Bytes big_write(Arena *arena, Big value);

/* As PostgreSQL prints it. */
Bytes big_text(Arena *arena, Big value);

/* Bytes that compare as the values do. */
Bytes big_key(Arena *arena, Big value);
int big_compare(Big a, Big b);

Big big_negate(Big value);
Big big_absolute(Big value);
Big big_add(Arena *arena, Big a, Big b);
Big big_subtract(Arena *arena, Big a, Big b);
Big big_multiply(Arena *arena, Big a, Big b);
Big big_divide(Arena *arena, Big a, Big b);
Big big_modulo(Arena *arena, Big a, Big b);

/* Of a positive and finite value, rounded to that value's scale. */
Big big_square_root(Arena *arena, Big value);

/* The scale is at most BIG_MAX_SCALE either side of 0. */
Big big_round(Arena *arena, Big value, int scale, Rounding rounding);

/* What decides a quotient's scale.  The weight and first group of zero are 0. */
typedef struct Leading {
    int weight;
    int group;
    int scale;
} Leading;

int quotient_scale(Leading dividend, Leading divisor);
