/*
 * float.c
 *    Floating-point arithmetic on keys, with PostgreSQL's errors for overflow, underflow and zero.
 */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/codec/decimal.h"
#include "engine/term/kernels.h"

static ALWAYS_INLINE double operate(FloatOperation operation, double a, double b)
{
    switch (operation) {
    case FLOAT_ADD:
        return a + b;
    case FLOAT_SUBTRACT:
        return a - b;
    case FLOAT_MULTIPLY:
        return a * b;
    case FLOAT_DIVIDE:
        break;
    }
    return a / b;
}

static void check_unusual(FloatOperation operation, double a, double b, double result)
{
    if (operation == FLOAT_DIVIDE && b == 0 && !isnan(a))
        engine_fail(FAILURE_DIVISION_BY_ZERO, "division by zero");
    if (isinf(result) && !isinf(a) && !isinf(b))
        engine_fail(FAILURE_OUT_OF_RANGE, "value out of range: overflow");
    if (result == 0 && a != 0 &&
        (operation == FLOAT_MULTIPLY ? b != 0 : operation == FLOAT_DIVIDE && !isinf(b)))
        engine_fail(FAILURE_OUT_OF_RANGE, "value out of range: underflow");
}

/* A double has over twice a float's digits, so rounding twice gives the float operation's result. */
static ALWAYS_INLINE void calculate(const KernelCall *call, FloatOperation operation)
{
    const int64_t *left = call->args[0].ints, *right = call->args[1].ints;
    bool single_precision = call->term->integer != 0;

    for (uint32_t row = 0, count = call->count; row < count; row++) {
        double a = float_from_key(left[row]), b = float_from_key(right[row]);
        double result = operate(operation, a, b);

        if (single_precision)
            result = (float)result;
        if (UNLIKELY(!isfinite(result) || (operation >= FLOAT_MULTIPLY && result == 0)) &&
            !call_skips(call, row))
            check_unusual(operation, a, b, result);
        call->out->ints[row] = float_to_key(result);
    }
}

static void add(const KernelCall *call)
{
    calculate(call, FLOAT_ADD);
}

static void subtract(const KernelCall *call)
{
    calculate(call, FLOAT_SUBTRACT);
}

static void multiply(const KernelCall *call)
{
    calculate(call, FLOAT_MULTIPLY);
}

static void divide(const KernelCall *call)
{
    calculate(call, FLOAT_DIVIDE);
}

Term *term_float(Job *job, FloatOperation operation, bool single_precision, Term *left, Term *right)
{
    static const Kernel kernels[] = {add, subtract, multiply, divide};
    Term *term = term_kernel(job, kernels[operation], any_shape(VALUE_INT), (Term *[]){left, right}, 2);

    term->integer = single_precision;
    return term;
}

/* A sum starts from -0, and PostgreSQL's average from +0. */
BINARY_KERNEL(mean, int64_t, ints, ints, float_to_key((float_from_key(a) + 0.0) / (double)b))

Term *term_float_mean(Job *job, Term *sum, Term *count)
{
    return term_kernel(job, mean, any_shape(VALUE_INT), (Term *[]){sum, count}, 2);
}

UNARY_KERNEL(from_integer, int64_t, ints, ints, float_to_key((double)a / (double)(int64_t)term.integer))

Term *term_float_from_integer(Job *job, Term *arg, int scale)
{
    /* One division of two exact doubles rounds once. */
    if (arg->shape.type != VALUE_INT || scale > DECIMAL_MAX_SCALE ||
        (scale > 0 && shape_magnitude(arg->shape) > (Wide)1 << 53))
        return NULL;

    Term *term = term_kernel(job, from_integer, any_shape(VALUE_INT), &arg, 1);
    term->integer = decimal_power(scale);
    return term;
}

int64_t float_key_canonical(int64_t key)
{
    return LESSER(key, float_to_key(INFINITY) + 1) + (key == float_to_key(-0.0));
}

UNARY_KERNEL(canonical, int64_t, ints, ints, float_key_canonical(a))

Term *term_float_canonical(Job *job, Term *arg)
{
    int64_t low = (int64_t)arg->shape.low, high = (int64_t)arg->shape.high;

    if (term_is_constant(arg))
        return term_integer(job, float_key_canonical(low));
    if (high <= float_to_key(INFINITY) && (low > float_to_key(-0.0) || high < float_to_key(-0.0)))
        return arg;
    return term_kernel(job, canonical, int_shape(float_key_canonical(low), float_key_canonical(high), false),
                       &arg, 1);
}

static int64_t function_at(const KernelCall *call, uint32_t row)
{
    const FloatFunction *function = call->term->data;
    double a = float_from_key(call->args[0].ints[row]);
    double result =
        function->of_one ? function->of_one(a) : function->of_two(a, float_from_key(call->args[1].ints[row]));

    return isnormal(result) || (result == 0 && (a == 0 || !function->underflows)) ? float_to_key(result)
                                                                                  : decline(call, row);
}

INT_KERNEL(apply_function, function_at(call, row))

Term *term_float_function(Job *job, const FloatFunction *function, Term *const *args)
{
    return with_data(term_kernel(job, apply_function, any_shape(VALUE_INT), args, function->of_one ? 1 : 2),
                     function);
}

static int64_t integer_at(const KernelCall *call, uint32_t row)
{
    double value = rint(float_from_key(call->args[0].ints[row]));
    double low = (double)(int64_t)call->term->shape.low;

    return value >= low && value < -low ? (int64_t)value : decline(call, row);
}

INT_KERNEL(to_integer, integer_at(call, row))

Term *term_float_to_integer(Job *job, Term *arg, Shape range)
{
    return term_kernel(job, to_integer, range, &arg, 1);
}

UNARY_KERNEL(single_from_integer, int64_t, ints, ints, float_to_key((float)a))

Term *term_single_from_integer(Job *job, Term *arg)
{
    return term_kernel(job, single_from_integer, any_shape(VALUE_INT), &arg, 1);
}

static Bytes numeric_at(const KernelCall *call, uint32_t row)
{
    double value = float_from_key(call->args[0].ints[row]);
    int precision = (int)call->term->integer;
    char text[48], *at = text;
    Wide digits = 0;

    if (!(fabs(value) < 1e20 && (fabs(value) > 1e-20 || value == 0)))
        return decline_bytes(call, row);
    (void)snprintf(text, sizeof text, "%.*e", precision - 1, value);
    for (; *at != 'e'; at++)
        digits = *at >= '0' && *at <= '9' ? digits * 10 + (*at - '0') : digits;

    int scale = precision - 1 - (int)strtol(at + 1, NULL, 10);
    uint8_t *room = arena_alloc(call->scratch, DECIMAL_NUMERIC_BYTES);

    for (; scale > 0 && (int64_t)digits % 10 == 0; scale--)
        digits = (int64_t)digits / 10;
    digits *= decimal_power(GREATER(-scale, 0));
    return (Bytes){room, decimal_to_numeric(value < 0 ? -digits : digits, GREATER(scale, 0), room)};
}

BYTES_KERNEL(to_numeric, numeric_at(call, row))

Term *term_float_to_numeric(Job *job, Term *arg, bool single_precision)
{
    return with_integer(term_kernel(job, to_numeric, any_shape(VALUE_BYTES), &arg, 1),
                        single_precision ? FLT_DIG : DBL_DIG);
}
