/*
 * numeric.c
 *    Kernels for NUMERIC that is no scaled integer, and for the division that makes it.
 */
#include <math.h>
#include <stdlib.h>

#include "engine/codec/decimal.h"
#include "engine/codec/numeric_format.h"
#include "engine/term/kernels.h"
#include "engine/term/numeric.h"
#include "engine/text/numbers.h"

#define FLOAT_SOURCE_GROUPS 64

/* What PostgreSQL gives a root or a power at least, and sizes at which none of its caps on the scale applies.
 */
#define SIGNIFICANT_DIGITS 16
#define MODERATE_SCALE 100
#define MODERATE_WEIGHT 25

/* A double's root of a square this long is so close that what it leaves over fits 128 bits. */
#define SQUARE_DIGITS 50

typedef unsigned __int128 Unsigned;

typedef struct DecimalForm {
    int scale;
    bool packed;
} DecimalForm;

static Bytes stored_form(Arena *arena, Wide digits, DecimalForm form)
{
    uint8_t *room = arena_alloc(arena, DECIMAL_NUMERIC_BYTES);
    int scale = form.scale;

    if (form.packed) {
        scale = (int)(digits & ((1 << DECIMAL_PACK_BITS) - 1));
        digits = (digits >> DECIMAL_PACK_BITS) / decimal_power(form.scale - scale);
    }
    return (Bytes){room, decimal_to_numeric(digits, scale, room)};
}

BYTES_KERNEL(numeric_bytes,
             stored_form(call->scratch, integer_arg(call, 0, row), *(const DecimalForm *)call->term->data))

Term *term_numeric_bytes(Job *job, Term *arg, int scale, bool packed)
{
    DecimalForm *form = ARENA_NEW(job->arena, DecimalForm);

    *form = (DecimalForm){scale, packed};
    if (term_is_constant(arg))
        return term_bytes(job, stored_form(job->arena, arg->integer, *form));
    return with_data(term_kernel(job, numeric_bytes, any_shape(VALUE_BYTES), &arg, 1), form);
}

static Big big_arg(const KernelCall *call, int index, uint32_t row)
{
    return big_read(call->args[index].bytes[row]);
}

BYTES_KERNEL(operate,
             big_write(call->scratch, ((BigOperation)call->term->data)(call->scratch, big_arg(call, 0, row),
                                                                       big_arg(call, 1, row))))

Term *term_numeric_operation(Job *job, BigOperation operation, Term *left, Term *right)
{
    return with_data(term_kernel(job, operate, any_shape(VALUE_BYTES), (Term *[]){left, right}, 2),
                     operation);
}

BYTES_KERNEL(negate, big_write(call->scratch, big_negate(big_arg(call, 0, row))))
BYTES_KERNEL(drop_sign, big_write(call->scratch, big_absolute(big_arg(call, 0, row))))

Term *term_numeric_sign_change(Job *job, Term *arg, bool absolute)
{
    return term_kernel(job, absolute ? drop_sign : negate, any_shape(VALUE_BYTES), &arg, 1);
}

typedef struct Precision {
    int scale;
    Rounding rounding;
    int digits;
} Precision;

static Term *with_precision(Job *job, Term *term, Precision precision)
{
    return with_data(term, memcpy(ARENA_NEW(job->arena, Precision), &precision, sizeof precision));
}

static Big rounded_arg(const KernelCall *call, uint32_t row)
{
    const Precision *precision = call->term->data;

    return big_round(call->scratch, big_arg(call, 0, row), precision->scale, precision->rounding);
}

BYTES_KERNEL(round_off, big_write(call->scratch, rounded_arg(call, row)))

Term *term_numeric_round(Job *job, Term *arg, int scale, Rounding rounding)
{
    return with_precision(job, term_kernel(job, round_off, any_shape(VALUE_BYTES), &arg, 1),
                          (Precision){scale, rounding});
}

BYTES_KERNEL(text_of, big_text(call->scratch, big_arg(call, 0, row)))

Term *term_numeric_to_text(Job *job, Term *arg)
{
    return term_kernel(job, text_of, any_shape(VALUE_BYTES), &arg, 1);
}

BYTES_KERNEL(key_of, big_key(call->scratch, big_arg(call, 0, row)))

Term *term_numeric_key(Job *job, Term *arg)
{
    if (term_is_constant(arg))
        return term_bytes(job, big_key(job->arena, big_read(arg->bytes)));
    return term_kernel(job, key_of, any_shape(VALUE_BYTES), &arg, 1);
}

static int digit_count(Unsigned value)
{
    int bits = value >> 64 ? 64 + bit_width((uint64_t)(value >> 64)) : bit_width((uint64_t)value);
    int at_least = bits * 1233 >> 12; /* times log10(2) */

    return at_least + (value >= (Unsigned)decimal_power(at_least));
}

static Unsigned divided(Unsigned a, Unsigned b)
{
    return (a | b) >> 64 ? a / b : (uint64_t)a / (uint64_t)b;
}

static Leading leading_of(Unsigned magnitude, int scale)
{
    if (scale == 0 && magnitude < (Unsigned)GROUP_BASE * GROUP_BASE)
        return magnitude < GROUP_BASE ? (Leading){0, (int)magnitude}
                                      : (Leading){1, (int)magnitude / GROUP_BASE};

    int exponent = digit_count(magnitude) - 1 - scale;
    int weight = exponent / GROUP_DIGITS - (exponent % GROUP_DIGITS < 0),
        below = weight * GROUP_DIGITS + scale;

    if (magnitude == 0)
        return (Leading){0, 0, scale};
    return (Leading){
        weight,
        (int)(below >= 0 ? divided(magnitude, decimal_power(below)) : magnitude * decimal_power(-below)),
        scale};
}

typedef struct Division {
    int dividend_scale;
    int divisor_scale;
    Precision rounded;
} Division;

/* False if the quotient needs more than 128 bits on its way, or the divisor is zero. */
static bool divide_in_place(const KernelCall *call, uint32_t row, Wide *digits, int *scale)
{
    const Division *division = call->term->data;
    Wide left = integer_arg(call, 0, row), right = integer_arg(call, 1, row);
    Unsigned a = (Unsigned)(left < 0 ? -left : left), b = (Unsigned)(right < 0 ? -right : right);

    *scale = quotient_scale(leading_of(a, division->dividend_scale), leading_of(b, division->divisor_scale));

    int shift = *scale - division->dividend_scale + division->divisor_scale;
    if (b == 0 || *scale > DECIMAL_MAX_DIGITS || digit_count(a) + shift > DECIMAL_MAX_DIGITS)
        return false;
    *digits = (Wide)divided(a * decimal_power(shift) + b / 2, b);
    if ((left < 0) != (right < 0))
        *digits = -*digits;
    return true;
}

static Big divide_at_length(const KernelCall *call, uint32_t row)
{
    const Division *division = call->term->data;
    Bytes a = stored_form(call->scratch, integer_arg(call, 0, row), (DecimalForm){division->dividend_scale});
    Bytes b = stored_form(call->scratch, integer_arg(call, 1, row), (DecimalForm){division->divisor_scale});

    return big_divide(call->scratch, big_read(a), big_read(b));
}

static Bytes quotient_at(const KernelCall *call, uint32_t row)
{
    Wide digits;
    int scale;

    if (divide_in_place(call, row, &digits, &scale))
        return stored_form(call->scratch, digits, (DecimalForm){scale});
    return big_write(call->scratch, divide_at_length(call, row));
}

BYTES_KERNEL(quotient_bytes, quotient_at(call, row))

Term *term_numeric_quotient(Job *job, Term *dividend, int dividend_scale, Term *divisor, int divisor_scale)
{
    Division *division = ARENA_NEW(job->arena, Division);

    *division = (Division){dividend_scale, divisor_scale};
    return with_data(
        term_kernel(job, quotient_bytes, any_shape(VALUE_BYTES), (Term *[]){dividend, divisor}, 2), division);
}

/*
 * PostgreSQL rounds a quotient to 16 digits or more first.  That cannot carry it to a half unless the
 * dividend, at the result's scale, has 16 digits too.  False if it has.
 */
static ALWAYS_INLINE bool round_short_quotient(Wide left, Wide right, const uint64_t *factors, Wide *digits)
{
    uint64_t a = (uint64_t)(left < 0 ? -left : left), b = (uint64_t)(right < 0 ? -right : right);

    if (left != (int64_t)left || right != (int64_t)right || __builtin_mul_overflow(a, factors[0], &a) ||
        __builtin_mul_overflow(b, factors[1], &b) || b == 0 || a >= powers_of_ten[SIGNIFICANT_DIGITS])
        return false;
    *digits = with_sign((a + b / 2) / b, (left < 0) != (right < 0));
    return true;
}

/* Rounds twice, as PostgreSQL does. */
static Wide rounded_quotient_at(const KernelCall *call, uint32_t row)
{
    Precision wanted = ((const Division *)call->term->data)->rounded;
    Wide digits;
    int scale;

    if (wanted.rounding == ROUND_HALF_AWAY && divide_in_place(call, row, &digits, &scale) &&
        scale >= wanted.scale) {
        Unsigned unit = (Unsigned)decimal_power(scale - wanted.scale);
        Wide magnitude = (Wide)divided((Unsigned)(digits < 0 ? -digits : digits) + unit / 2, unit);

        return digits < 0 ? -magnitude : magnitude;
    }

    Big value = big_round(call->scratch, big_read(quotient_at(call, row)), wanted.scale, wanted.rounding);
    decimal_from_numeric(big_write(call->scratch, value), &digits, &scale);
    return digits;
}

static void rounded_quotient(const KernelCall *call)
{
    const Division *division = call->term->data;
    const int shift = division->rounded.scale + division->divisor_scale - division->dividend_scale;
    const bool may_be_short = division->rounded.rounding == ROUND_HALF_AWAY && abs(shift) <= WORD_DIGITS;
    const uint64_t factors[] = {powers_of_ten[may_be_short ? GREATER(shift, 0) : 0],
                                powers_of_ten[may_be_short ? GREATER(-shift, 0) : 0]};

    for (uint32_t row = 0; row < call->count; row++) {
        Wide digits = 0;

        if (!call_skips(call, row) &&
            !(may_be_short &&
              round_short_quotient(integer_arg(call, 0, row), integer_arg(call, 1, row), factors, &digits)))
            digits = rounded_quotient_at(call, row);
        if (call->term->shape.type == VALUE_INT)
            call->out->ints[row] = (int64_t)digits;
        else
            call->out->wides[row] = digits;
    }
}

Term *term_rounded_quotient(Job *job, Term *quotient, int scale, Rounding rounding)
{
    if (quotient->kernel != quotient_bytes || scale < 0 || scale > DECIMAL_MAX_SCALE)
        return NULL;

    Division *division = memcpy(ARENA_NEW(job->arena, Division), quotient->data, sizeof(Division));
    int shift = GREATER(division->divisor_scale - division->dividend_scale, 0) + scale;
    Wide most = shape_magnitude(quotient->args[0]->shape) / GREATER(quotient->args[1]->shape.low, 1) + 1;

    if (digit_count((Unsigned)most) + shift > DECIMAL_MAX_DIGITS)
        return NULL;
    most *= decimal_power(shift);
    division->rounded = (Precision){scale, rounding};
    return with_data(term_kernel(job, rounded_quotient,
                                 (Shape){most <= INT64_MAX ? VALUE_INT : VALUE_WIDE, false, -most, most},
                                 quotient->args, 2),
                     division);
}

/* The integer nearest to the root of digits * unit.  The squares may wrap, but their difference does not. */
static Wide nearest_root(Wide digits, Wide unit)
{
    Wide root = (Wide)sqrt((double)digits * (double)unit);

    for (;;) {
        Wide rest = (Wide)((Unsigned)digits * (Unsigned)unit - (Unsigned)root * (Unsigned)root);

        if (rest > -root && rest <= root)
            return root;

        int64_t step = (int64_t)((double)rest / (2 * (double)root));
        root += rest > 0 ? GREATER(step, 1) : LESSER(step, -1);
    }
}

static bool has_quick_root(Wide digits, int scale)
{
    return digits > 0 && digit_count((Unsigned)digits) + scale <= SQUARE_DIGITS;
}

static Bytes quick_root(Arena *arena, Wide digits, int scale)
{
    return stored_form(arena, nearest_root(digits, decimal_power(scale)), (DecimalForm){scale});
}

static Bytes spread_of(Arena *arena, Bytes variance, bool takes_root)
{
    Big value = big_read(variance);
    Wide digits;
    int scale;

    if (value.kind == BIG_ZERO)
        return big_write(arena, (Big){.kind = BIG_ZERO});
    if (!takes_root)
        return variance;
    if (decimal_from_numeric(variance, &digits, &scale) && has_quick_root(digits, scale))
        return quick_root(arena, digits, scale);
    return big_write(arena, big_square_root(arena, value));
}

static Bytes root_of_quotient_at(const KernelCall *call, uint32_t row)
{
    Wide digits;
    int scale;

    if (divide_in_place(call, row, &digits, &scale) && has_quick_root(digits, scale))
        return quick_root(call->scratch, digits, scale);
    return spread_of(call->scratch, quotient_at(call, row), true);
}

BYTES_KERNEL(spread, spread_of(call->scratch, call->args[0].bytes[row], call->term->integer != 0))
BYTES_KERNEL(root_of_quotient, root_of_quotient_at(call, row))

Term *term_numeric_spread(Job *job, Term *variance, bool takes_root)
{
    if (takes_root && variance->kernel == quotient_bytes)
        return with_data(term_kernel(job, root_of_quotient, any_shape(VALUE_BYTES), variance->args, 2),
                         variance->data);
    return with_integer(term_kernel(job, spread, any_shape(VALUE_BYTES), &variance, 1), takes_root);
}

bool numeric_parts_of(const Term *term, NumericParts *parts)
{
    const Division *division = term->data;
    const DecimalForm *form = term->data;

    if (term->kernel == operate)
        *parts = (NumericParts){(BigOperation)term->data, term->args, {-1, -1}};
    else if (term->kernel == quotient_bytes || term->kernel == root_of_quotient)
        *parts = (NumericParts){big_divide,
                                term->args,
                                {division->dividend_scale, division->divisor_scale},
                                term->kernel == root_of_quotient};
    else if (term->kernel == numeric_bytes && !form->packed)
        *parts = (NumericParts){NULL, term->args, {form->scale}};
    else
        return false;
    return true;
}

static int root_scale(int weight, int scale)
{
    return GREATER(scale, SIGNIFICANT_DIGITS - (2 * weight + 1));
}

static Bytes root_at(const KernelCall *call, uint32_t row)
{
    Big value = big_arg(call, 0, row);

    if ((value.kind != BIG_POSITIVE && value.kind != BIG_ZERO) || value.scale > MODERATE_SCALE ||
        value.weight > MODERATE_WEIGHT)
        return decline_bytes(call, row);
    value.scale = root_scale(value.weight, value.scale);

    Bytes square = big_write(call->scratch, value);
    return value.kind == BIG_ZERO ? square : spread_of(call->scratch, square, true);
}

BYTES_KERNEL(root, root_at(call, row))

Term *term_numeric_root(Job *job, Term *arg)
{
    return term_kernel(job, root, any_shape(VALUE_BYTES), &arg, 1);
}

/* For the scaled integers that have one count of digits. */
typedef struct RootSize {
    Unsigned unit __attribute__((aligned(8))); /* their product is the square of the root's digits */
    double rough_unit;
    int64_t packing_factor;
    int64_t scale;
} RootSize;

/*
 * The root's digits lie between 10^15 and 2^62, or are 0.  One step of Newton's method brings a double's root
 * within about 1 of them, and what it then leaves of the square fits 64 bits.  Each stage has its own loop,
 * since the processor overlaps rows only if their work is short.
 */
static void packed_root(const KernelCall *call)
{
    enum {
        DROPPED_BITS = 12
    };
    const uint32_t count = call->count;
    const int64_t *digits = call->args[0].ints;
    const RootSize *all_sizes = call->term->data,
                   **sizes = ARENA_ARRAY(call->scratch, const RootSize *, count);
    double *rough = ARENA_ARRAY(call->scratch, double, count);
    int64_t *roots = ARENA_ARRAY(call->scratch, int64_t, count);
    Wide *out = call->out->wides;

    for (uint32_t row = 0; row < count; row++) {
        uint64_t magnitude = (uint64_t)GREATER(digits[row], 0);
        int at_least = bit_width(magnitude | 1) * 1233 >> 12;

        if (UNLIKELY(digits[row] < 0) && !call_skips(call, row))
            decline(call, row);
        sizes[row] = &all_sizes[at_least + (magnitude >= powers_of_ten[at_least])];
        rough[row] = (double)(int64_t)magnitude * sizes[row]->rough_unit;
    }
    for (uint32_t row = 0; row < count; row++) {
        double root = sqrt(rough[row]);

        roots[row] = (int64_t)root;
        rough[row] = (1 << (DROPPED_BITS - 1)) / (root + 1);
    }
    for (uint32_t row = 0; row < count; row++) {
        Unsigned rest =
            (uint64_t)GREATER(digits[row], 0) * sizes[row]->unit - (Unsigned)((Wide)roots[row] * roots[row]);

        roots[row] += (int64_t)((double)(int64_t)(rest >> DROPPED_BITS) * rough[row]);
    }
    for (uint32_t row = 0; row < count; row++) {
        int64_t root = roots[row];
        int64_t rest =
            (int64_t)((uint64_t)digits[row] * (uint64_t)sizes[row]->unit - (uint64_t)root * (uint64_t)root);

        root += (rest > root) - ((rest <= -root) & (root > 0));
        out[row] = (Wide)root * sizes[row]->packing_factor + sizes[row]->scale;
    }
}

Term *term_packed_root(Job *job, Term *arg, int scale, int *result_scale)
{
    if (arg->shape.type != VALUE_INT || scale > DECIMAL_MAX_SCALE)
        return NULL;

    RootSize *sizes = ARENA_ARRAY(job->arena, RootSize, WORD_DIGITS + 1);
    *result_scale = root_scale(leading_of(1, scale).weight, scale);
    for (int count = 0; count <= WORD_DIGITS; count++) {
        int shown = root_scale(leading_of(powers_of_ten[count] / 10, scale).weight, scale);
        Wide unit = decimal_power(2 * shown - scale);

        sizes[count] = (RootSize){(Unsigned)unit, (double)unit,
                                  (int64_t)decimal_power(*result_scale - shown) << DECIMAL_PACK_BITS, shown};
    }

    double greatest = sqrt((double)GREATER(arg->shape.high, 0) / (double)decimal_power(scale));
    Wide most = ((Wide)greatest + 2) * decimal_power(*result_scale) << DECIMAL_PACK_BITS;
    return with_data(term_kernel(job, packed_root, (Shape){VALUE_WIDE, false, 0, most}, &arg, 1), sizes);
}

/* PostgreSQL's estimate of the square's power of ten. */
static int size_of_square(Big value)
{
    int groups = LESSER(value.count, SIGNIFICANT_DIGITS / GROUP_DIGITS);
    double leading = 0;

    for (int i = 0; i < groups; i++)
        leading = leading * GROUP_BASE + value.groups[i];
    return groups > 0 ? (int)(2 * (log10(leading) + (value.weight - groups + 1) * GROUP_DIGITS)) : 0;
}

/*
 * PostgreSQL leaves out the products of groups that lie far past the scale, and so may round down what is
 * just over a half.  For each group of the base, it loses less than 1 in the first group past the scale.
 */
static bool may_round_lower(Arena *arena, Big base, Big exact, Big rounded)
{
    BigGroup most_lost = (BigGroup)(base.count + 1);
    int groups = (rounded.scale + GROUP_DIGITS - 1) / GROUP_DIGITS + 1;
    Big least =
        big_subtract(arena, exact, big_of_groups(&most_lost, 1, -groups, groups * GROUP_DIGITS, false));

    return big_compare(big_round(arena, least, rounded.scale, ROUND_HALF_AWAY), rounded) != 0;
}

static Bytes square_at(const KernelCall *call, uint32_t row)
{
    Big value = big_arg(call, 0, row);

    if (!big_is_finite(value) || value.scale > MODERATE_SCALE || value.weight > MODERATE_WEIGHT)
        return decline_bytes(call, row);

    int scale = GREATER(value.scale, SIGNIFICANT_DIGITS - (call->term->integer ? size_of_square(value) : 0));
    Big exact = big_multiply(call->scratch, value, value);
    Big rounded = big_round(call->scratch, exact, scale, ROUND_HALF_AWAY);

    return exact.scale > scale && may_round_lower(call->scratch, value, exact, rounded)
               ? decline_bytes(call, row)
               : big_write(call->scratch, rounded);
}

BYTES_KERNEL(square, square_at(call, row))

Term *term_numeric_square(Job *job, Term *const *base_and_two, bool scale_follows_size)
{
    return with_integer(term_kernel(job, square, any_shape(VALUE_BYTES), base_and_two, 2),
                        scale_follows_size);
}

static Bytes fitted_at(const KernelCall *call, uint32_t row)
{
    const Precision *precision = call->term->data;
    Big value = rounded_arg(call, row);

    if (value.count > 0 ? value.weight * GROUP_DIGITS + digit_count(value.groups[0]) + precision->scale >
                              precision->digits
                        : value.kind != BIG_ZERO && value.kind != BIG_NAN)
        return decline_bytes(call, row);
    return big_write(call->scratch, value);
}

BYTES_KERNEL(fit, fitted_at(call, row))

Term *term_numeric_fit(Job *job, Term *arg, Term *ignored, int precision, int scale)
{
    return with_precision(job, term_kernel(job, fit, any_shape(VALUE_BYTES), (Term *[]){arg, ignored}, 2),
                          (Precision){scale, ROUND_HALF_AWAY, precision});
}

static int64_t integer_at(const KernelCall *call, uint32_t row)
{
    Wide digits;
    int scale;

    if (!decimal_from_numeric(big_write(call->scratch, rounded_arg(call, row)), &digits, &scale) ||
        digits < call->term->shape.low || digits > call->term->shape.high)
        return decline(call, row);
    return (int64_t)digits;
}

INT_KERNEL(to_integer, integer_at(call, row))

Term *term_numeric_to_integer(Job *job, Term *arg, Shape range)
{
    return with_precision(job, term_kernel(job, to_integer, range, &arg, 1), (Precision){0, ROUND_HALF_AWAY});
}

/* Through text, as in PostgreSQL.  It has no decimal point, so the locale does not matter. */
static bool float_of(Big value, bool single_precision, double *result)
{
    char text[FLOAT_SOURCE_GROUPS * GROUP_DIGITS + 16], *end = text;
    int exponent = (value.weight - value.count + 1) * GROUP_DIGITS;

    *result = 0;
    if (!big_is_finite(value) || value.count > FLOAT_SOURCE_GROUPS || abs(exponent) >= GROUP_BASE)
        return false;
    if (value.kind == BIG_ZERO)
        return true;
    if (value.count <= WORD_DIGITS / GROUP_DIGITS && abs(exponent) <= WORD_DIGITS) {
        uint64_t digits = 0;

        for (int i = 0; i < value.count; i++)
            digits = digits * GROUP_BASE + value.groups[i];
        *result = nearest_float(digits, exponent, single_precision) * (value.kind == BIG_NEGATIVE ? -1 : 1);
        return true;
    }
    *end++ = value.kind == BIG_NEGATIVE ? '-' : '+';
    for (int i = 0; i < value.count; i++)
        end = write_group(end, value.groups[i]);
    *end++ = 'e';
    *end++ = exponent < 0 ? '-' : '+';
    *write_group(end, abs(exponent)) = '\0';
    *result = single_precision ? strtof(text, NULL) : strtod(text, NULL);
    return isnormal(*result);
}

bool numeric_to_double(Bytes numeric, double *result)
{
    return float_of(big_read(numeric), false, result);
}

static int64_t float_at(const KernelCall *call, uint32_t row)
{
    double result;

    return float_of(big_arg(call, 0, row), call->term->integer != 0, &result) ? float_to_key(result)
                                                                              : decline(call, row);
}

INT_KERNEL(to_float, float_at(call, row))

Term *term_numeric_to_float(Job *job, Term *arg, bool single_precision)
{
    return with_integer(term_kernel(job, to_float, any_shape(VALUE_INT), &arg, 1), single_precision);
}

/* Of equal values, PostgreSQL keeps the later. */
static Bytes fold_least(const Fold *self, Bytes state, Bytes value, Arena *scratch)
{
    return big_compare(big_read(state), big_read(value)) < 0 ? state : value;
}

static Bytes fold_greatest(const Fold *self, Bytes state, Bytes value, Arena *scratch)
{
    return big_compare(big_read(state), big_read(value)) > 0 ? state : value;
}

const Fold least_fold = {fold_least}, greatest_fold = {fold_greatest};
