/*
 * numeric.h
 *    NUMERIC as scaled integers.  A value whose bounds do not prove that it fits 38 digits is left in
 *    PostgreSQL's form, as BYTES, which has slower kernels of its own.
 */
#pragma once

#include "engine/term/numeric.h"
#include "exec/lower/lower.h"

static inline Value decimal_value(Term *digits, int scale)
{
    return (Value){digits, {STORED_DECIMAL, (uint8_t)scale, false}};
}

/* The value times 10^scale, for a scale not below its own.  NULL for BYTES, or if that might not fit. */
Term *decimal_digits(Lowering *lowering, Value value, int scale);

/* How many decimals each row shows. */
Term *decimal_display_scale(Lowering *lowering, Value value);

/* NO_VALUE if `digits` is NULL or the result might not fit. */
Value decimal_pack(Lowering *lowering, Term *digits, Term *display_scale, int scale);

/* One of PostgreSQL's functions for +, -, *, / and %. */
Value numeric_operation(Lowering *lowering, Oid function, Value left, Value right);

/* Gives all the values one view. */
void unify_numerics(Lowering *lowering, Value *values, int count);
