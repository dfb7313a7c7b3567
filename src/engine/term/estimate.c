/*
 * estimate.c
 *    Compares NUMERIC by doubles first, so that a product or a quotient is computed exactly only for the rows
 *    where the two sides come close.  An estimate is NaN wherever it may be far off, or the exact term may
 *    fail.
 */
#include <math.h>

#include "engine/codec/decimal.h"
#include "engine/codec/numeric_format.h"
#include "engine/term/kernels.h"
#include "engine/term/numeric.h"

/* Each part of a term adds a relative error of at most 1e-12.  A larger term would also be costly to repeat.
 */
#define MOST_PARTS 200
#define LEADING_GROUPS 4
#define TOLERANCE 1e-9

/* Within these no double overflows, and no NUMERIC has its scale capped. */
#define GREATEST_ESTIMATE 1e100
#define GREATEST_WEIGHT 24

/* A root keeps its square's scale, which for a greater square leaves it too few digits. */
#define GREATEST_SQUARE 1e11

static double estimate_of(Big value)
{
    int groups = LESSER(value.count, LEADING_GROUPS);
    double estimate = 0, unit = 1;

    if (!big_is_finite(value) || value.weight > GREATEST_WEIGHT || value.weight < -GREATEST_WEIGHT)
        return NAN;
    for (int i = 0; i < groups; i++)
        estimate = estimate * GROUP_BASE + value.groups[i];

    int exponent = value.weight - groups + 1;
    for (int i = GREATER(exponent, -exponent); i > 0; i--)
        unit *= GROUP_BASE;
    estimate = exponent < 0 ? estimate / unit : estimate * unit;
    return value.kind == BIG_NEGATIVE ? -estimate : estimate;
}

static int64_t if_moderate(double estimate)
{
    double size = fabs(estimate);

    return float_to_key(size == 0 || (size < GREATEST_ESTIMATE && size > 1 / GREATEST_ESTIMATE) ? estimate
                                                                                                : NAN);
}

static int64_t rough_order(double a, double b)
{
    double margin = TOLERANCE * (fabs(a) + fabs(b));

    return (a - b > margin) - (b - a > margin);
}

static int64_t rough_root(double square)
{
    return float_to_key(square < GREATEST_SQUARE ? sqrt(square) : NAN);
}

static double scaled_at(const KernelCall *call, uint32_t row)
{
    const Term *arg = call->term->args[0];

    return (arg->shape.type == VALUE_INT ? (double)call->args[0].ints[row]
                                         : (double)call->args[0].wides[row]) /
           float_from_key((int64_t)call->term->integer);
}

INT_KERNEL(of_stored, float_to_key(estimate_of(big_read(call->args[0].bytes[row]))))
INT_KERNEL(of_scaled, float_to_key(scaled_at(call, row)))
BINARY_KERNEL(product, int64_t, ints, ints, if_moderate(float_from_key(a) * float_from_key(b)))
BINARY_KERNEL(quotient, int64_t, ints, ints, if_moderate(float_from_key(a) / float_from_key(b)))
UNARY_KERNEL(root, int64_t, ints, ints, rough_root(float_from_key(a)))
BINARY_KERNEL(order, int64_t, ints, ints, rough_order(float_from_key(a), float_from_key(b)))

static Term *estimated(Job *job, Term *term);

static Term *estimated_operand(Job *job, const NumericParts *parts, int index)
{
    Term *arg = parts->args[index];

    if (parts->scales[index] < 0)
        return estimated(job, arg);
    return with_integer(term_kernel(job, of_scaled, any_shape(VALUE_INT), &arg, 1),
                        float_to_key((double)decimal_power(parts->scales[index])));
}

static Term *estimated(Job *job, Term *term)
{
    NumericParts parts;

    if (term->form == TERM_CONSTANT)
        return term->shape.nullable ? term_null(job, VALUE_INT)
                                    : term_integer(job, float_to_key(estimate_of(big_read(term->bytes))));
    if (term->form == TERM_LET)
        return term_let(job, term->column, term->args[0], estimated(job, term->args[1]));
    if (term->form == TERM_CASE) {
        Term **args = ARENA_ARRAY(job->arena, Term *, term->arg_count);

        for (int i = 0; i < term->arg_count; i++)
            args[i] = i % 2 || i == term->arg_count - 1 ? estimated(job, term->args[i]) : term->args[i];
        return term_case(job, args, term->arg_count);
    }
    if (!numeric_parts_of(term, &parts) ||
        (parts.operation && parts.operation != big_multiply && parts.operation != big_divide))
        return term_kernel(job, of_stored, any_shape(VALUE_INT), &term, 1);
    if (!parts.operation)
        return estimated_operand(job, &parts, 0);

    Term *result =
        term_kernel(job, parts.operation == big_multiply ? product : quotient, any_shape(VALUE_INT),
                    (Term *[]){estimated_operand(job, &parts, 0), estimated_operand(job, &parts, 1)}, 2);
    return parts.takes_root ? term_kernel(job, root, any_shape(VALUE_INT), &result, 1) : result;
}

static bool is_within(const Term *term, int *parts_left)
{
    for (int i = 0; i < term->arg_count; i++)
        if (--*parts_left < 0 || !is_within(term->args[i], parts_left))
            return false;
    return term->form != TERM_HOST;
}

Term *term_numeric_compare(Job *job, Comparison comparison, Term *left, Term *right)
{
    Term *exact = term_compare(job, comparison, term_numeric_key(job, left), term_numeric_key(job, right));
    int parts_left = MOST_PARTS;

    if (!is_within(left, &parts_left) || !is_within(right, &parts_left))
        return exact;

    Term *zero = term_integer(job, 0);
    Term *rough = term_kernel(job, order, int_shape(-1, 1, false),
                              (Term *[]){estimated(job, left), estimated(job, right)}, 2);
    Term *sign = term_column(job, column_create(job, int_shape(-1, 1, false)));

    return term_let(
        job, sign->column, term_coalesce(job, (Term *[]){rough, zero}, 2),
        term_if(job, term_compare(job, EQUAL, sign, zero), exact, term_compare(job, comparison, sign, zero)));
}
