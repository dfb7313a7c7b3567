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
#include "engine/term/numeric.h"
#include "engine/text/numbers.h"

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

/* Releases of PostgreSQL multiply and divide in different orders, so it also declines where that matters. */
static int64_t bucket_at(const KernelCall *call, uint32_t row)
{
    double value = float_from_key(call->args[0].ints[row]), low = float_from_key(call->args[1].ints[row]),
           high = float_from_key(call->args[2].ints[row]);
    int64_t count = call->args[3].ints[row];

    if (count <= 0 || count == INT32_MAX || isnan(value) || !(low < high && high - low < 1e290))
        return decline(call, row);
    if (value < low || value >= high)
        return value < low ? 0 : count + 1;

    int64_t older = (int64_t)((double)count * (value - low) / (high - low) + 1);
    int64_t newer = (int64_t)((double)count * ((value - low) / (high - low))) + 1;
    return older == newer && newer <= count ? newer : decline(call, row);
}

INT_KERNEL(bucket, bucket_at(call, row))

Term *term_float_bucket(Job *job, Term *const *value_low_high_count)
{
    int64_t most = (int64_t)GREATER(value_low_high_count[3]->shape.high, 0);

    return term_kernel(job, bucket, int_shape(0, LESSER(most + 1, INT32_MAX), false), value_low_high_count,
                       4);
}

UNARY_KERNEL(single_from_integer, int64_t, ints, ints, float_to_key((float)a))

Term *term_single_from_integer(Job *job, Term *arg)
{
    return term_kernel(job, single_from_integer, any_shape(VALUE_INT), &arg, 1);
}

/* The size times 10^scale, with a half rounded to even as printf() does.  The product is exact in 128 bits.
 */
static uint64_t scaled_exactly(double size, int scale)
{
    uint64_t bits = load_word(&size);
    int shift = 1075 - (int)(bits >> 52) - scale;
    unsigned __int128 product =
        (unsigned __int128)((bits & ((1ULL << 52) - 1)) | 1ULL << 52) * power_of_five(scale);
    unsigned __int128 half = (unsigned __int128)1 << (shift - 1);

    return (uint64_t)((product + half - 1 + (product >> shift & 1)) >> shift);
}

/* Rounds to this many significant digits, and returns their scale. */
static int significant_digits(double size, int precision, uint64_t *digits)
{
    /* The power of two times log10(2), rounded down: the power of ten, or one less. */
    int scale = precision - 1 - (((int)(load_word(&size) >> 52) - 1023) * 78913 >> 18);
    char text[48], *at = text;

    if (scale > 0 && scale <= WORD_FIVES) {
        *digits = scaled_exactly(size, scale);
        if (*digits > powers_of_ten[precision])
            *digits = scaled_exactly(size, --scale);
        return scale;
    }
    (void)snprintf(text, sizeof text, "%.*e", precision - 1, size);
    for (*digits = 0; *at != 'e'; at++)
        *digits = *at >= '0' && *at <= '9' ? *digits * 10 + (uint64_t)(*at - '0') : *digits;
    return precision - 1 - (int)strtol(at + 1, NULL, 10);
}

static Bytes numeric_at(const KernelCall *call, uint32_t row)
{
    double value = float_from_key(call->args[0].ints[row]);
    uint64_t rounded = 0;

    if (!(fabs(value) < 1e20 && (fabs(value) > 1e-20 || value == 0)))
        return decline_bytes(call, row);

    int scale = value == 0 ? 0 : significant_digits(fabs(value), (int)call->term->integer, &rounded);
    Wide digits = rounded;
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

typedef struct TwoRoundings {
    int precision;
    int scale;
    double unit;
    double error; /* more than the first rounding's, as a share of the value */
} TwoRoundings;

static int64_t rounded_at(const KernelCall *call, uint32_t row)
{
    const TwoRoundings *roundings = call->term->data;
    double value = float_from_key(call->args[0].ints[row]), scaled = fabs(value) * roundings->unit;
    uint64_t digits = (uint64_t)(int64_t)(scaled + 0.5);

    if (UNLIKELY(0.5 - fabs(scaled - (double)(int64_t)digits) <= scaled * roundings->error)) {
        int extra = significant_digits(fabs(value), roundings->precision, &digits) - roundings->scale;

        digits = extra > 0 ? drop_digits(digits, (size_t)extra) : digits * powers_of_ten[-extra];
    }
    return with_sign(digits, value < 0);
}

INT_KERNEL(to_rounded, rounded_at(call, row))

Term *term_rounded_float(Job *job, const Term *numeric, int scale)
{
    if (numeric->kernel != to_numeric || scale < 0 || scale > DBL_DIG)
        return NULL;

    TwoRoundings *roundings = ARENA_NEW(job->arena, TwoRoundings);
    Shape shape = numeric->args[0]->shape;
    double unit = (double)powers_of_ten[scale], low = fabs(float_from_key((int64_t)shape.low)) * unit,
           high = fabs(float_from_key((int64_t)shape.high)) * unit;

    if (!(low < 1e18 && high < 1e18))
        return NULL;

    int64_t most = (int64_t)(GREATER(low, high) * 1.001) + 1;
    *roundings =
        (TwoRoundings){(int)numeric->integer, scale, unit, 1 / (double)powers_of_ten[numeric->integer - 1]};
    return with_data(term_kernel(job, to_rounded, int_shape(-most, most, false), numeric->args, 1),
                     roundings);
}
