/*
 * statistics.c
 *    Lowers variances, correlations and regressions to sums and moments, and PostgreSQL's formulas over them.
 */
#include "postgres.h"

#include <math.h>

#include "utils/fmgroids.h"

#include "engine/step/moments.h"
#include "engine/term/kernels.h"
#include "exec/lower/grouping.h"
#include "exec/lower/numeric.h"

#define SPREAD_OF(type)                                                                                      \
    {F_VAR_POP_##type, false, false}, {F_VAR_SAMP_##type, true, false}, {F_VARIANCE_##type, true, false},    \
        {F_STDDEV_POP_##type, false, true}, {F_STDDEV_SAMP_##type, true, true},                              \
    {                                                                                                        \
        F_STDDEV_##type, true, true                                                                          \
    }

typedef struct Spread {
    Oid function;
    bool of_sample;
    bool takes_root;
} Spread;

static const Spread spreads[] = {SPREAD_OF(INT2),    SPREAD_OF(INT4),   SPREAD_OF(INT8),
                                 SPREAD_OF(NUMERIC), SPREAD_OF(FLOAT4), SPREAD_OF(FLOAT8)};

static Term *null_where(Job *job, Term *condition, Term *value)
{
    return term_if(job, condition, term_null(job, VALUE_INT), value);
}

static Value times(Lowering *lowering, Value a, Value b)
{
    return numeric_operation(lowering, F_NUMERIC_MUL, a, b);
}

static Value lower_exact_spread(const GroupSteps *group, Spread spread, Value value)
{
    Lowering *lowering = group->lowering;
    Job *job = lowering->job;

    /* Its square may pass NUMERIC's limits, which PostgreSQL's own sums of squares are free of. */
    if (value.view.kind == STORED_BYTES)
        return NO_VALUE;
    if (value.view.kind == STORED_INT)
        value = decimal_value(value.term, 0);

    Value squares = add_numeric_sum(group, times(lowering, value, value));
    Value sum = squares.term ? add_numeric_sum(group, value) : NO_VALUE;
    if (!sum.term)
        return NO_VALUE;

    Term *count = add_state(group, AGGREGATE_COUNT, value.term, NULL),
         *fewer = term_integer(job, spread.of_sample);
    Value rows = decimal_value(count, 0);
    Value freedom = decimal_value(
        null_where(job, term_compare(job, LESS_OR_EQUAL, count, fewer), term_subtract(job, count, fewer)), 0);
    Value dividend =
        numeric_operation(lowering, F_NUMERIC_SUB, times(lowering, rows, squares), times(lowering, sum, sum));
    Value variance = numeric_operation(lowering, F_NUMERIC_DIV, dividend, times(lowering, rows, freedom));

    return bytes_value(term_numeric_spread(job, variance.term, spread.takes_root));
}

/* Defines a kernel of floats, which are x(0), x(1) and so on.  Like PostgreSQL's formulas, it never fails. */
#define FORMULA(name, result)                                                                                \
    static void name(const KernelCall *call)                                                                 \
    {                                                                                                        \
        for (uint32 row = 0; row < call->count; row++)                                                       \
            call->out->ints[row] = float_to_key(result);                                                     \
    }
#define X(index) float_from_key(call->args[index].ints[row])

FORMULA(square_root, sqrt(X(0)))
FORMULA(correlation, X(1) / sqrt(X(0) * X(2)))
FORMULA(determination, X(2) == 0 ? 1 : X(1) * X(1) / (X(0) * X(2)))
FORMULA(slope, X(1) / X(0))
FORMULA(intercept, (X(3) + 0.0 - X(2) * X(1) / X(0)) / (double)call->args[4].ints[row])
BINARY_KERNEL(pair_up, int64_t, ints, wides, float_pair(a, b))

/* The sum of products over the count, or over one less. */
static Term *per_row(Job *job, Term *products, Term *count, bool of_sample)
{
    Term *fewer = term_integer(job, of_sample);

    return null_where(job, term_compare(job, LESS_OR_EQUAL, count, fewer),
                      term_float_mean(job, products, term_subtract(job, count, fewer)));
}

static Term *float_spread(const GroupSteps *group, Spread spread, Term *arg)
{
    Job *job = group->lowering->job;
    Term *variance = per_row(job, add_state(group, AGGREGATE_MOMENTS, arg, NULL),
                             add_state(group, AGGREGATE_COUNT, arg, NULL), spread.of_sample);

    return spread.takes_root ? term_kernel(job, square_root, any_shape(VALUE_INT), &variance, 1) : variance;
}

static Term *products_of(const GroupSteps *group, Term *a, Term *b)
{
    return add_state(group, AGGREGATE_MOMENTS,
                     term_kernel(group->lowering->job, pair_up, any_shape(VALUE_WIDE), (Term *[]){a, b}, 2),
                     NULL);
}

static Term *unless_zero(Job *job, Term *divisor, Term *value)
{
    return null_where(job,
                      term_compare(job, EQUAL, term_float_canonical(job, divisor),
                                   term_integer(job, float_key_canonical(float_to_key(0)))),
                      value);
}

/* The first argument is the sum of squares of x. */
static Term *fitted(Job *job, Kernel formula, Term *const *args, int count)
{
    return unless_zero(job, args[0], term_kernel(job, formula, any_shape(VALUE_INT), args, count));
}

static Term *mean_of(const GroupSteps *group, Term *arg)
{
    return term_float_mean(group->lowering->job, add_state(group, AGGREGATE_SUM_DOUBLE, arg, NULL),
                           add_state(group, AGGREGATE_COUNT, arg, NULL));
}

/* Each of x and y is null where the other is. */
static Term *regression(const GroupSteps *group, Oid function, Term *y, Term *x)
{
    Job *job = group->lowering->job;
    Term *squares_of_y;

    switch (function) {
    case F_REGR_COUNT:
        return add_state(group, AGGREGATE_COUNT, x, NULL);
    case F_REGR_AVGX:
        return mean_of(group, x);
    case F_REGR_AVGY:
        return mean_of(group, y);
    case F_REGR_SXX:
        return products_of(group, x, x);
    case F_REGR_SYY:
        return products_of(group, y, y);
    case F_REGR_SXY:
        return products_of(group, x, y);
    case F_COVAR_POP:
    case F_COVAR_SAMP:
        return per_row(job, products_of(group, x, y), add_state(group, AGGREGATE_COUNT, x, NULL),
                       function == F_COVAR_SAMP);
    case F_CORR:
        squares_of_y = products_of(group, y, y);
        return unless_zero(
            job, squares_of_y,
            fitted(job, correlation,
                   (Term *[]){products_of(group, x, x), products_of(group, x, y), squares_of_y}, 3));
    case F_REGR_R2:
        return fitted(
            job, determination,
            (Term *[]){products_of(group, x, x), products_of(group, x, y), products_of(group, y, y)}, 3);
    case F_REGR_SLOPE:
        return fitted(job, slope, (Term *[]){products_of(group, x, x), products_of(group, x, y)}, 2);
    case F_REGR_INTERCEPT:
        return fitted(job, intercept,
                      (Term *[]){products_of(group, x, x), products_of(group, x, y),
                                 add_state(group, AGGREGATE_SUM_DOUBLE, x, NULL),
                                 add_state(group, AGGREGATE_SUM_DOUBLE, y, NULL),
                                 add_state(group, AGGREGATE_COUNT, x, NULL)},
                      5);
    default:
        return NULL;
    }
}

static Term *where_present(Job *job, Term *value, Term *other)
{
    return other->shape.nullable ? null_where(job, term_is_null(job, other), value) : value;
}

Value lower_statistic(const GroupSteps *group, const Aggref *aggregate, const Value *args)
{
    Job *job = group->lowering->job;

    for (const Spread *spread = spreads; spread < spreads + lengthof(spreads); spread++)
        if (spread->function == aggregate->aggfnoid)
            return args[0].view.kind == STORED_FLOAT ? float_value(float_spread(group, *spread, args[0].term))
                                                     : lower_exact_spread(group, *spread, args[0]);
    if (list_length(aggregate->args) != 2 || args[0].view.kind != STORED_FLOAT ||
        args[1].view.kind != STORED_FLOAT)
        return NO_VALUE;
    return (Value){regression(group, aggregate->aggfnoid, where_present(job, args[0].term, args[1].term),
                              where_present(job, args[1].term, args[0].term)),
                   {aggregate->aggfnoid == F_REGR_COUNT ? STORED_INT : STORED_FLOAT}};
}
