/*
 * moments.c
 *    Exact ones are worked out from sums, digit for digit as PostgreSQL does.  Those of floats use its own
 *    way to combine the states of parallel workers.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "grid/query/moments.h"
#include "plan/build.h"
#include "plan/deferral.h"
#include "plan/optimize.h"

/* With twice the variance's scale, enough that rounding a root again cannot change it. */
#define SPARE_ROOT_DIGITS 60

typedef struct Moments {
    Algebra *algebra;
    Rel *partial, *final;
    const Aggref *aggregate;
} Moments;

static Expr *call1(Oid function, Expr *argument)
{
    return build_call(function, list_make1(argument));
}

static Expr *call2(Oid function, Expr *first, Expr *second)
{
    return build_call(function, list_make2(first, second));
}

static Expr *cast_to(Oid type, Expr *value)
{
    return (Expr *)coerce_to_target_type(NULL, (Node *)value, exprType((Node *)value), type, -1,
                                         COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
}

static Expr *argument_at(const Moments *self, int position)
{
    return list_nth_node(TargetEntry, self->aggregate->args, position)->expr;
}

/* `second` may be NULL. */
static Aggref *part_of(const Moments *self, Oid function, Expr *first, Expr *second)
{
    Aggref *part = build_aggregate(function, first);

    if (second) {
        part->args = lappend(part->args, makeTargetEntry(second, 2, NULL, false));
        part->aggargtypes = lappend_oid(part->aggargtypes, exprType((Node *)second));
    }
    part->aggfilter = self->aggregate->aggfilter;
    return part;
}

static Expr *total_of(const Moments *self, Oid function, Expr *argument)
{
    Aggref *part = part_of(self, function, argument, NULL);

    return combined_value(self->algebra, self->final, part,
                          (Expr *)group_aggregate(self->algebra, self->partial, part));
}

static Expr *exact_variance(const Moments *self, bool is_sample)
{
    Expr *value = cast_to(NUMERICOID, argument_at(self, 0));
    Expr *count = total_of(self, F_COUNT_ANY, value), *sum = total_of(self, F_SUM_NUMERIC, value);
    Expr *squares = total_of(self, F_SUM_NUMERIC, call2(F_NUMERIC_MUL, value, value));
    Expr *rows = call1(F_NUMERIC_INT8, count), *zero = call1(F_NUMERIC_INT8, build_int8(0));
    Expr *spread = call2(F_NUMERIC_SUB, call2(F_NUMERIC_MUL, rows, squares), call2(F_NUMERIC_MUL, sum, sum));
    Expr *pairs =
        call2(F_NUMERIC_MUL, rows, call1(F_NUMERIC_INT8, call2(F_INT8MI, count, build_int8(is_sample))));

    return build_if(build_comparison(Int8LessOperator, build_int8(is_sample), count),
                    build_if(call2(F_NUMERIC_LE, spread, zero), zero, call2(F_NUMERIC_DIV, spread, pairs)),
                    NULL);
}

/* To the variance's own scale.  A NaN has none, and is its own root. */
static Expr *exact_root(Expr *variance)
{
    Expr *scale = call1(F_SCALE, variance);
    Expr *digits = call2(F_INT4PL, call2(F_INT4PL, scale, scale), build_int4(SPARE_ROOT_DIGITS));

    return build_coalesce(call2(F_ROUND_NUMERIC_INT4,
                                call1(F_SQRT_NUMERIC, call2(F_ROUND_NUMERIC_INT4, variance, digits)), scale),
                          variance);
}

static Expr *node_part(const Moments *self, Oid function, Expr *y, Expr *x)
{
    return (Expr *)group_aggregate(self->algebra, self->partial, part_of(self, function, y, x));
}

/* The state that PostgreSQL's aggregates of two floats end with. */
static Expr *regression_state(const Moments *self, Expr *y, Expr *x)
{
    ArrayExpr *state = makeNode(ArrayExpr);
    Expr *count = node_part(self, F_REGR_COUNT, y, x), *rows = call1(F_FLOAT8_INT8, count);

    state->array_typeid = FLOAT8ARRAYOID;
    state->element_typeid = FLOAT8OID;
    state->location = -1;
    state->elements =
        list_concat(list_make3(rows, call2(F_FLOAT8MUL, rows, node_part(self, F_REGR_AVGX, y, x)),
                               node_part(self, F_REGR_SXX, y, x)),
                    list_make3(call2(F_FLOAT8MUL, rows, node_part(self, F_REGR_AVGY, y, x)),
                               node_part(self, F_REGR_SYY, y, x), node_part(self, F_REGR_SXY, y, x)));

    Aggref *combining = build_aggregate(aisle_function("combine_regressions", FLOAT8ARRAYOID), (Expr *)state);
    aggregate_restrict(combining, build_comparison(Int8LessOperator, build_int8(0), count));
    return (Expr *)group_aggregate(self->algebra, self->final, combining);
}

static Expr *variance_or_deviation(const Moments *self, const char *name)
{
    bool is_sample = !strstr(name, "_pop"), is_root = name[0] == 's';

    if (self->aggregate->aggtype == NUMERICOID)
        return is_root ? exact_root(exact_variance(self, is_sample)) : exact_variance(self, is_sample);

    /* A value's variance is its covariance with itself. */
    Expr *value = cast_to(FLOAT8OID, argument_at(self, 0));
    Expr *variance =
        call1(is_sample ? F_FLOAT8_COVAR_SAMP : F_FLOAT8_COVAR_POP, regression_state(self, value, value));

    return is_root ? call1(F_SQRT_FLOAT8, variance) : variance;
}

static Oid aggregate_field(const Aggref *aggregate, AttrNumber field)
{
    return GetSysCacheOid1(AGGFNOID, field, ObjectIdGetDatum(aggregate->aggfnoid));
}

Expr *combine_moments(Algebra *algebra, Rel *partial, Rel *final, const Aggref *aggregate)
{
    Moments self = {algebra, partial, final, aggregate};
    const char *name = get_func_name(aggregate->aggfnoid);

    if (aggregate->aggfnoid >= FirstGenbkiObjectId)
        return NULL;
    if (strncmp(name, "var", strlen("var")) == 0 || strncmp(name, "stddev", strlen("stddev")) == 0)
        return variance_or_deviation(&self, name);
    if (aggregate->aggfnoid == F_REGR_COUNT)
        return combined_value(algebra, final, build_aggregate(F_COUNT_, NULL),
                              (Expr *)group_aggregate(algebra, partial, copyObjectImpl(aggregate)));
    if (aggregate_field(aggregate, Anum_pg_aggregate_aggtransfn) != F_FLOAT8_REGR_ACCUM)
        return NULL;
    return call1(aggregate_field(aggregate, Anum_pg_aggregate_aggfinalfn),
                 regression_state(&self, argument_at(&self, 0), argument_at(&self, 1)));
}
