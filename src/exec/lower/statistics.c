/*
 * statistics.c
 *    Lowers variances, correlations and regressions to sums and moments, and PostgreSQL's formulas over them.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "engine/codec/decimal.h"
#include "engine/step/moments.h"
#include "engine/term/kernels.h"
#include "exec/lower/grouping.h"
#include "exec/lower/host.h"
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

typedef struct ExactSpread {
    Spread spread;
    ExprContext *context;
    DatumReader reader;
} ExactSpread;

static Datum numeric_of(int64 value)
{
    return NumericGetDatum(int64_to_numeric(value));
}

static Datum times(Datum a, Datum b)
{
    return DirectFunctionCall2(numeric_mul, a, b);
}

static Datum minus(Datum a, Datum b)
{
    return DirectFunctionCall2(numeric_sub, a, b);
}

/* To as many decimals as the value shows.  sqrt() may give more, and rounding twice can go one too high. */
static Datum root_at_same_scale(Datum value)
{
    Datum scale = DirectFunctionCall1(numeric_scale, value);
    Datum root = DirectFunctionCall2(numeric_round, DirectFunctionCall1(numeric_sqrt, value), scale);
    Datum half = NumericGetDatum(int64_div_fast_to_numeric(5, DatumGetInt32(scale) + 1));
    Datum least = minus(root, half);

    if (DatumGetBool(DirectFunctionCall2(numeric_gt, times(least, least), value)) &&
        DatumGetBool(DirectFunctionCall2(numeric_gt, root, half)))
        return DirectFunctionCall2(numeric_round, minus(least, half), scale);
    return root;
}

/* The same root, if the work fits 128 bits; else 0. */
static Datum small_root_at_same_scale(Datum value)
{
    ColumnType type = column_type_of(NUMERICOID, InvalidOid);
    Wide square;
    int scale;

    if (!decimal_from_numeric(column_bytes_from_datum(&type, value), &square, &scale) || square <= 0 ||
        square >= decimal_power(DECIMAL_MAX_DIGITS - scale))
        return 0;
    square *= decimal_power(scale);

    /* A step of Newton's method from any guess lands at or above the root. */
    Wide root = (Wide)sqrt((double)square);
    root = (root + square / root) / 2;
    while (root * root > square)
        root--;
    return column_datum_from_decimal(&type, root + (square - root * root > root), scale);
}

static Datum exact_spread(Spread spread, int64 count, Datum sum, Datum squares)
{
    Datum dividend = minus(times(numeric_of(count), squares), times(sum, sum));

    if (numeric_is_nan(DatumGetNumeric(dividend)))
        return dividend;
    if (DatumGetBool(DirectFunctionCall2(numeric_le, dividend, numeric_of(0))))
        return numeric_of(0);

    Datum variance = DirectFunctionCall2(numeric_div, dividend,
                                         times(numeric_of(count), numeric_of(count - spread.of_sample)));
    if (!spread.takes_root)
        return variance;

    Datum root = small_root_at_same_scale(variance);
    return root ? root : root_at_same_scale(variance);
}

static void finish_exact_spreads(const KernelCall *call)
{
    const ExactSpread *self = call->term->data;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);

    for (uint32 row = 0; row < call->count; row++) {
        if (call_skips(call, row) || call->args[0].ints[row] <= self->spread.of_sample)
            continue;
        datum_write(&self->reader.type,
                    exact_spread(self->spread, call->args[0].ints[row],
                                 datum_read(&self->reader, &call->args[1], row).value,
                                 datum_read(&self->reader, &call->args[2], row).value),
                    false, call->out, row, call->scratch);
        ResetExprContext(self->context);
    }
    MemoryContextSwitchTo(before);
}

static Value lower_exact_spread(const GroupSteps *group, Spread spread, Value value)
{
    Lowering *lowering = group->lowering;

    /* Its square may pass NUMERIC's limits, which PostgreSQL's own sums of squares are free of. */
    if (value.view.kind == STORED_BYTES)
        return NO_VALUE;
    if (value.view.kind == STORED_INT)
        value = decimal_value(value.term, 0);

    Value square = numeric_operation(lowering, F_NUMERIC_MUL, value, value);
    Value squares = square.term ? add_numeric_sum(group, square) : NO_VALUE;
    Value sum = squares.term ? add_numeric_sum(group, value) : NO_VALUE;
    if (!sum.term)
        return NO_VALUE;

    ExactSpread *self = palloc(sizeof(ExactSpread));
    *self = (ExactSpread){spread, lowering->context, datum_reader(lowering, NUMERICOID, &sum)};

    Term *args[] = {add_state(group, AGGREGATE_COUNT, value.term, NULL), sum.term,
                    value_for_host(lowering, squares).term};
    return bytes_value(
        term_host(lowering->job, finish_exact_spreads, self, any_shape(VALUE_BYTES), args, lengthof(args)));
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

static Term *null_where(Job *job, Term *condition, Term *value)
{
    return term_if(job, condition, term_null(job, VALUE_INT), value);
}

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
