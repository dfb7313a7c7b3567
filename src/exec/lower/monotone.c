/*
 * monotone.c
 *    Turns a test of f(column) into a range of the column, where f never falls as the column rises.
 *
 * Nothing here inverts a function.  A binary search asks PostgreSQL for f at some values and compares
 * the results with the type's own comparator, so the range is right by construction.
 */
#include "postgres.h"

#include <math.h>

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "nodes/nodeFuncs.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "engine/term/ranges.h"
#include "exec/lower/datetime.h"
#include "exec/lower/host.h"
#include "exec/lower/membership.h"

/* A clock can be set back by a day, so near a change of offset local time is monotone only this loosely. */
#define ZONE_SLACK_DAYS 2

/* Shifts of up to this many days in all keep safe days well within the types' ranges. */
#define MAX_SHIFT_DAYS 40000

typedef enum Zone {
    NO_ZONE,
    SESSION_ZONE,
    OTHER_ZONE
} Zone;

struct Monotone {
    Lowering *lowering;
    Var *var;
    Term *column;
    Zone zone;
    double shift_days;
    int64 per_day; /* 0 for an integer */
    IntRange tried;
    HostProbe *probe;
    FmgrInfo compare;
};

static bool constant_argument(Monotone *self, Expr *expression, Datum *datum)
{
    bool is_null;

    return constant_datum(self->lowering, expression, datum, &is_null) && !is_null;
}

static bool is_small_shift(Monotone *self, Expr *amount)
{
    Datum datum;

    if (!constant_argument(self, amount, &datum))
        return false;
    if (exprType((Node *)amount) == INT4OID) {
        self->shift_days += fabs((double)DatumGetInt32(datum));
    } else {
        const Interval *interval = DatumGetIntervalP(datum);

        if (interval->month != 0)
            return false;
        self->shift_days += fabs((double)interval->day) + fabs((double)interval->time) / USECS_PER_DAY;
    }
    return self->shift_days <= MAX_SHIFT_DAYS;
}

/* A shift that cannot overflow, or a division by a positive constant. */
static bool is_safe_integer_step(Monotone *self, Expr *whole, Oid function, List *args)
{
    Value constant = columns_used(lsecond(args)) ? NO_VALUE : lower_expression(self->lowering, lsecond(args));
    bool shifts = function == F_INT4PL || function == F_INT4MI || function == F_INT8PL ||
                  function == F_INT8MI || function == F_INT84PL || function == F_INT84MI;

    if (!constant.term || !term_is_constant(constant.term))
        return false;
    if (!shifts)
        return constant.term->integer > 0;

    Wide most = exprType((Node *)whole) == INT4OID ? PG_INT32_MAX : PG_INT64_MAX;
    return shape_magnitude(lower_expression(self->lowering, linitial(args)).term->shape) +
               shape_magnitude(constant.term->shape) <=
           most;
}

/* The argument that a call rises with, or NULL. */
static Expr *rising_argument(Monotone *self, Expr *whole, Oid function, List *args)
{
    Datum datum;

    switch (function) {
    case F_DATE_TIMESTAMP:
    case F_TIMESTAMP_DATE:
    case F_DATE_TIMESTAMPTZ:
    case F_TIMESTAMP_TIMESTAMPTZ:
    case F_TIMESTAMPTZ_DATE:
    case F_TIMESTAMPTZ_TIMESTAMP:
    case F_INT4_INT2:
    case F_INT8_INT2:
    case F_INT8_INT4:
    case F_NUMERIC_INT2:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
    case F_FLOAT8_INT2:
    case F_FLOAT8_INT4:
    case F_FLOAT8_INT8:
        return linitial(args);
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
        return is_truncation_unit(constant_time_unit(self->lowering, linitial(args))) ? lsecond(args) : NULL;
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
        return constant_time_unit(self->lowering, linitial(args)) == DTK_YEAR ? lsecond(args) : NULL;
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
        self->zone = OTHER_ZONE;
        return constant_argument(self, linitial(args), &datum) ? lsecond(args) : NULL;
    case F_DATE_PLI:
    case F_DATE_MII:
    case F_DATE_PL_INTERVAL:
    case F_DATE_MI_INTERVAL:
    case F_TIMESTAMP_PL_INTERVAL:
    case F_TIMESTAMP_MI_INTERVAL:
    case F_TIMESTAMPTZ_PL_INTERVAL:
    case F_TIMESTAMPTZ_MI_INTERVAL:
        return is_small_shift(self, lsecond(args)) ? linitial(args) : NULL;
    case F_INT4PL:
    case F_INT4MI:
    case F_INT4DIV:
    case F_INT8PL:
    case F_INT8MI:
    case F_INT8DIV:
    case F_INT84PL:
    case F_INT84MI:
    case F_INT84DIV:
        return is_safe_integer_step(self, whole, function, args) ? linitial(args) : NULL;
    default:
        return NULL;
    }
}

static Var *rising_column(Monotone *self, Expr *expression)
{
    bool is_whole = true;

    for (; expression; is_whole = false) {
        bool zoned = exprType((Node *)expression) == TIMESTAMPTZOID;

        expression =
            IsA(expression, RelabelType) && getBaseType(exprType((Node *)((RelabelType *)expression)->arg)) ==
                                                exprType((Node *)expression)
                ? ((RelabelType *)expression)->arg
                : expression;
        if (zoned && !(is_whole && IsA(expression, Var)))
            self->zone = Max(self->zone, SESSION_ZONE);
        if (IsA(expression, Var))
            return (Var *)expression;
        if (IsA(expression, FuncExpr))
            expression = rising_argument(self, expression, ((FuncExpr *)expression)->funcid,
                                         ((FuncExpr *)expression)->args);
        else if (IsA(expression, OpExpr))
            expression = rising_argument(self, expression, ((OpExpr *)expression)->opfuncid,
                                         ((OpExpr *)expression)->args);
        else
            expression = NULL;
    }
    return NULL;
}

Monotone *monotone_create(Lowering *lowering, const ConstantTest *test)
{
    Monotone *self = palloc0(sizeof(Monotone));
    Oid left, right;

    self->lowering = lowering;
    self->var = rising_column(self, test->subject);
    op_input_types(test->operator_id, &left, &right);

    Oid type = self->var ? getBaseType(self->var->vartype) : InvalidOid;
    self->per_day = type == DATEOID ? 1 : type == TIMESTAMPOID || type == TIMESTAMPTZOID ? USECS_PER_DAY : 0;
    if (!self->var || (!self->per_day && type != INT2OID && type != INT4OID && type != INT8OID))
        return NULL;

    Oid comparator = get_opfamily_proc(lookup_type_cache(left, TYPECACHE_BTREE_OPFAMILY)->btree_opf, left,
                                       right, BTORDER_PROC);
    if (!OidIsValid(comparator))
        return NULL;
    fmgr_info(comparator, &self->compare);
    if (right == TIMESTAMPTZOID && left != right)
        self->zone = Max(self->zone, SESSION_ZONE);

    self->column = lower_expression(lowering, (Expr *)self->var).term;
    self->tried = (IntRange){(int64)self->column->shape.low, (int64)self->column->shape.high};
    if (self->per_day)
        self->tried = (IntRange){Max(self->tried.low, FIRST_SAFE_DAY * self->per_day),
                                 Min(self->tried.high, LAST_SAFE_DAY * self->per_day)};
    self->probe = host_probe_create(lowering, test->subject, self->var);
    return self->tried.low <= self->tried.high ? self : NULL;
}

Term *monotone_column(const Monotone *self)
{
    return self->column;
}

/* The first value at which the comparison of the subject with the constant is at least `least`. */
static Wide first_reaching(Monotone *self, Datum constant, int least)
{
    Wide low = self->tried.low, high = (Wide)self->tried.high + 1;

    while (low < high) {
        Wide middle = low + (high - low) / 2;

        if (DatumGetInt32(FunctionCall2(&self->compare, host_probe(self->probe, (int64)middle), constant)) >=
            least)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool near_offset_change(const Monotone *self, Wide value)
{
    int64 time = (int64)value * (USECS_PER_DAY / self->per_day), offset;
    int64 reach = (int64)(ZONE_SLACK_DAYS + self->shift_days + 1) * USECS_PER_DAY;

    return next_offset_change(time - reach, &offset) <= time + reach;
}

Position monotone_position(Monotone *self, Datum value)
{
    Position position = {first_reaching(self, value, 0), first_reaching(self, value, 1)};

    if (self->zone == OTHER_ZONE ||
        (self->zone == SESSION_ZONE &&
         (near_offset_change(self, position.not_less) || near_offset_change(self, position.greater))))
        position.slack = ZONE_SLACK_DAYS * self->per_day;
    return position;
}

ValueSet *monotone_untried(const Monotone *self)
{
    Arena *arena = self->lowering->job->arena;
    IntRange *tried = ARENA_NEW(arena, IntRange);

    if (self->tried.low == self->column->shape.low && self->tried.high == self->column->shape.high)
        return NULL;
    *tried = self->tried;

    ValueSet *untried = ranges_complement(arena, VALUE_INT, ranges_of_ints(arena, tried, 1));
    untried->nulls_pass = false;
    return untried;
}
