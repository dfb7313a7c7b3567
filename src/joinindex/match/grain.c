/*
 * grain.c
 *    It knows date_trunc, extract, the cast to date, and bounds that fall where a unit begins.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "joinindex/match/grain.h"
#include "plan/build.h"

/* Each lies within one of the next, up to YEAR. */
typedef enum Unit {
    SECOND,
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    QUARTER,
    YEAR,
    WEEK,
    NO_UNIT
} Unit;

static const char *const unit_names[] = {"second", "minute",  "hour", "day",
                                         "month",  "quarter", "year", "week"};

static const FuncExpr *call_of(const Expr *expression, Oid function)
{
    return IsA(expression, FuncExpr) && ((const FuncExpr *)expression)->funcid == function
               ? (const FuncExpr *)expression
               : NULL;
}

static bool is_named(const Const *name, const char *word)
{
    return IsA(name, Const) && !name->constisnull &&
           pg_strcasecmp(TextDatumGetCString(name->constvalue), word) == 0;
}

static Unit unit_named(const Const *name)
{
    Unit unit = SECOND;

    while (unit < NO_UNIT && !is_named(name, unit_names[unit]))
        unit++;
    return unit;
}

/* The largest unit within which the field is constant.  Seconds have a fraction. */
static Unit unit_of_field(const Const *name)
{
    if (is_named(name, "dow") || is_named(name, "isodow") || is_named(name, "doy"))
        return DAY;
    if (is_named(name, "decade") || is_named(name, "century") || is_named(name, "millennium"))
        return YEAR;
    return is_named(name, "isoyear") ? WEEK : unit_named(name) == SECOND ? NO_UNIT : unit_named(name);
}

static bool lies_within(Unit fine, Unit coarse)
{
    return coarse == WEEK ? fine <= DAY || fine == WEEK : coarse != NO_UNIT && fine <= coarse;
}

static bool is_cast_from_date(const Expr *expression)
{
    return call_of(expression, F_TIMESTAMP_DATE) || call_of(expression, F_TIMESTAMPTZ_DATE);
}

static Expr *uncast(Expr *time)
{
    return is_cast_from_date(time) ? linitial(((FuncExpr *)time)->args) : time;
}

/* The unit within which a call is constant.  The time is its last argument. */
static Unit unit_of_call(const FuncExpr *call)
{
    switch (call->funcid) {
    case F_DATE_TIMESTAMP:
        return DAY;
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
        return unit_named(linitial(call->args));
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
        return is_cast_from_date(lsecond(call->args)) ? unit_named(linitial(call->args)) : NO_UNIT;
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMP:
        return unit_of_field(linitial(call->args));
    default:
        return NO_UNIT;
    }
}

static bool begins_unit(const Const *bound, int days_later, Unit unit)
{
    int overflow = 0;

    if (unit <= DAY && exprType((const Node *)uncast((Expr *)bound)) == DATEOID)
        return true;
    if (!IsA(bound, Const) || bound->constisnull)
        return false;
    if (days_later > 0 && DATE_NOT_FINITE(DatumGetDateADT(bound->constvalue)))
        return false;

    Timestamp time =
        bound->consttype == DATEOID
            ? date2timestamp_opt_overflow(DatumGetDateADT(bound->constvalue) + days_later, &overflow)
            : DatumGetTimestamp(bound->constvalue);

    return overflow == 0 && time > MIN_TIMESTAMP + USECS_PER_DAY * 366 &&
           DatumGetTimestamp(DirectFunctionCall2(timestamp_trunc, CStringGetTextDatum(unit_names[unit]),
                                                 TimestampGetDatum(time))) == time;
}

static bool bounds_whole_units(const OpExpr *comparison, Unit unit)
{
    switch (get_opcode(comparison->opno)) {
    case F_TIMESTAMP_LT:
    case F_TIMESTAMP_GE:
    case F_TIMESTAMP_LT_DATE:
    case F_TIMESTAMP_GE_DATE:
    case F_DATE_LT_TIMESTAMP:
    case F_DATE_GE_TIMESTAMP:
    case F_DATE_LT:
    case F_DATE_GE:
        return begins_unit(lsecond(comparison->args), 0, unit);
    case F_DATE_LE:
    case F_DATE_GT:
        return begins_unit(lsecond(comparison->args), 1, unit);
    default:
        return false;
    }
}

/* Puts the key in the argument's place, as the same type. */
static bool replace_time(ListCell *argument, Expr *key, const Expr *time)
{
    Oid type = exprType((const Node *)time);

    if (!equal(uncast(lfirst(argument)), time))
        return false;
    if (is_cast_from_date(lfirst(argument)))
        argument = list_head(lfirst_node(FuncExpr, argument)->args);
    lfirst(argument) =
        exprType((Node *)key) == type
            ? key
            : build_call(type == DATEOID ? F_DATE_TIMESTAMP : F_TIMESTAMP_DATE, list_make1(key));
    return true;
}

Expr *over_coarse_key(Expr *expression, Expr *key)
{
    if (!call_of(key, F_DATE_TIMESTAMP) && !call_of(key, F_DATE_TRUNC_TEXT_TIMESTAMP))
        return NULL;

    Unit unit = unit_of_call((FuncExpr *)key);
    const Expr *time = uncast(llast(((FuncExpr *)key)->args));

    if (unit == NO_UNIT)
        return NULL;
    if (IsA(expression, FuncExpr) && lies_within(unit, unit_of_call((FuncExpr *)expression))) {
        FuncExpr *call = copyObject((FuncExpr *)expression);

        return replace_time(list_tail(call->args), key, time) ? (Expr *)call : NULL;
    }
    if (IsA(expression, OpExpr) && bounds_whole_units((OpExpr *)expression, unit)) {
        OpExpr *comparison = copyObject((OpExpr *)expression);

        return replace_time(list_head(comparison->args), key, time) ? (Expr *)comparison : NULL;
    }
    return NULL;
}
