/*
 * datetime.c
 *    Functions of dates and times.
 *
 * The engine has no calendar.  It turns a time into a local day by arithmetic, and asks PostgreSQL about
 * each distinct day once.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "exec/lower/datetime.h"
#include "exec/lower/host.h"
#include "exec/lower/numeric.h"

#define MAX_OFFSET_CHANGES 1024
#define UNIX_EPOCH_SECONDS ((int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

int64 next_offset_change(int64 time, int64 *offset)
{
    pg_time_t seconds = time / USECS_PER_SEC - (time % USECS_PER_SEC < 0) + UNIX_EPOCH_SECONDS, change;
    long before, after;
    int dst_before, dst_after;
    int found =
        pg_next_dst_boundary(&seconds, &before, &dst_before, &change, &after, &dst_after, session_timezone);

    if (found < 0)
        elog(ERROR, "could not read the rules of the time zone");
    *offset = before * USECS_PER_SEC;
    return found ? (change - UNIX_EPOCH_SECONDS) * USECS_PER_SEC : PG_INT64_MAX;
}

int constant_time_unit(Lowering *lowering, Expr *unit)
{
    Datum datum;
    bool is_null;
    int code;

    if (!constant_datum(lowering, unit, &datum, &is_null) || is_null)
        return -1;

    char *name = TextDatumGetCString(datum);
    name = downcase_truncate_identifier(name, (int)strlen(name), false);

    int kind = DecodeUnits(0, name, &code);
    if (kind == UNKNOWN_FIELD)
        kind = DecodeSpecial(0, name, &code);
    return kind == UNITS ? code : -1;
}

static int64 unit_microseconds(int unit)
{
    return unit == DTK_SECOND   ? USECS_PER_SEC
           : unit == DTK_MINUTE ? USECS_PER_MINUTE
           : unit == DTK_HOUR   ? USECS_PER_HOUR
                                : 0;
}

bool is_truncation_unit(int unit)
{
    return unit_microseconds(unit) || unit == DTK_DAY || unit == DTK_WEEK || unit == DTK_MONTH ||
           unit == DTK_QUARTER || unit == DTK_YEAR || unit == DTK_DECADE || unit == DTK_CENTURY;
}

static bool within_safe_days(const Term *term, int64 per_day)
{
    return term && term->shape.low >= (Wide)FIRST_SAFE_DAY * per_day &&
           term->shape.high <= (Wide)LAST_SAFE_DAY * per_day;
}

/* NULL if the term may be infinite or extreme. */
static Term *safe(Term *term, int64 per_day)
{
    return within_safe_days(term, per_day) ? term : NULL;
}

static Term *to_local_time(Lowering *lowering, Term *time)
{
    Job *job = lowering->job;
    int64 *starts = ARENA_ARRAY(job->arena, int64, MAX_OFFSET_CHANGES),
          *offsets = ARENA_ARRAY(job->arena, int64, MAX_OFFSET_CHANGES);
    uint32 count = 0;

    for (int64 start = (int64)time->shape.low; start <= time->shape.high; count++) {
        if (count == MAX_OFFSET_CHANGES)
            return NULL;
        starts[count] = start;
        start = next_offset_change(start, &offsets[count]);
    }
    return term_add_piecewise(job, time, starts, offsets, count);
}

/* A date, timestamp or timestamptz as the session's clock shows it, in microseconds or in days. */
static Term *local_time(Lowering *lowering, Term *term, Oid type)
{
    if (!safe(term, type == DATEOID ? 1 : USECS_PER_DAY))
        return NULL;
    if (type == DATEOID)
        return term_multiply(lowering->job, term, term_integer(lowering->job, USECS_PER_DAY));
    return type == TIMESTAMPOID ? term : to_local_time(lowering, term);
}

static Term *local_day(Lowering *lowering, Term *term, Oid type)
{
    if (type == DATEOID)
        return safe(term, 1);
    term = local_time(lowering, term, type);
    return term ? term_floor_divide(lowering->job, term, USECS_PER_DAY) : NULL;
}

static Expr *call(Oid function, List *args)
{
    return (Expr *)makeFuncExpr(function, get_func_rettype(function), args, InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL);
}

static Expr *day_variable(void)
{
    return (Expr *)makeVar(1, 1, DATEOID, -1, InvalidOid, 0);
}

/* An expression of day_variable() whose result lies within these bounds. */
static Term *once_a_day(Lowering *lowering, Term *day, Expr *expression, Wide low, Wide high)
{
    Job *job = lowering->job;
    Column *column = column_create(job, day->shape);
    Value arg = int_value(term_column(job, column));
    Term *body = host_apply(lowering, expression, list_make1(day_variable()), &arg).term;

    body->shape = int_shape((int64)low, (int64)high, day->shape.nullable);
    return term_memo(job, column, day, body);
}

static int year_of(Wide day)
{
    int year, month, day_of_month;

    j2date((int)day + POSTGRES_EPOCH_JDATE, &year, &month, &day_of_month);
    return year;
}

static Term *extract_field(Lowering *lowering, Expr *field, Expr *arg)
{
    static const struct {
        int unit, high;
    } calendar[] = {{DTK_DAY, 31},   {DTK_MONTH, 12}, {DTK_QUARTER, 4}, {DTK_WEEK, 53},  {DTK_DOW, 6},
                    {DTK_ISODOW, 7}, {DTK_DOY, 366},  {DTK_YEAR, 0},    {DTK_ISOYEAR, 0}};
    Job *job = lowering->job;
    Oid type = getBaseType(exprType((Node *)arg));
    int unit = constant_time_unit(lowering, field);

    if ((unit == DTK_HOUR || unit == DTK_MINUTE) && type != DATEOID) {
        Term *time = local_time(lowering, lower_expression(lowering, arg).term, type);

        return time ? term_floor_modulo(job, term_floor_divide(job, time, unit_microseconds(unit)),
                                        unit == DTK_HOUR ? HOURS_PER_DAY : MINS_PER_HOUR)
                    : NULL;
    }
    for (size_t i = 0; i < lengthof(calendar); i++) {
        Term *day =
            calendar[i].unit == unit ? local_day(lowering, lower_expression(lowering, arg).term, type) : NULL;
        bool is_year = calendar[i].high == 0;

        if (day)
            return once_a_day(lowering, day,
                              call(F_INT4_NUMERIC,
                                   list_make1(call(F_EXTRACT_TEXT_DATE, list_make2(field, day_variable())))),
                              is_year ? year_of(day->shape.low) - 1 : 0,
                              is_year ? year_of(day->shape.high) + 1 : calendar[i].high);
    }
    return NULL;
}

/* Below a day, PostgreSQL keeps the offset that the time had. */
static Term *truncate_clock(Lowering *lowering, Value time, Oid type, int64 unit)
{
    Job *job = lowering->job;
    Value shared = value_share(lowering, time);
    Term *local = local_time(lowering, shared.term, type);

    return local ? term_sharing(lowering, shared, time,
                                term_subtract(job, shared.term, term_floor_modulo(job, local, unit)))
                 : NULL;
}

static Term *truncate_time(Lowering *lowering, Expr *unit_name, Expr *arg, Oid type)
{
    int unit = constant_time_unit(lowering, unit_name);

    if (!is_truncation_unit(unit))
        return NULL;

    Value time = lower_expression(lowering, arg);
    if (unit_microseconds(unit))
        return truncate_clock(lowering, time, type, unit_microseconds(unit));

    Term *day = local_day(lowering, time.term, type);
    Expr *start = call(F_DATE_TRUNC_TEXT_TIMESTAMP,
                       list_make2(unit_name, call(F_TIMESTAMP_DATE, list_make1(day_variable()))));
    int longest_days = unit == DTK_DAY ? 2 : unit == DTK_DECADE || unit == DTK_CENTURY ? 36600 : 368;

    if (!day)
        return NULL;
    if (type == TIMESTAMPTZOID)
        start = call(F_TIMESTAMPTZ_TIMESTAMP, list_make1(start));
    return once_a_day(lowering, day, start, (day->shape.low - longest_days) * USECS_PER_DAY,
                      (day->shape.high + 2) * USECS_PER_DAY);
}

static Term *midnight_of(Lowering *lowering, Term *day)
{
    if (!safe(day, 1))
        return NULL;
    return once_a_day(lowering, day, call(F_TIMESTAMPTZ_DATE, list_make1(day_variable())),
                      (day->shape.low - 2) * USECS_PER_DAY, (day->shape.high + 2) * USECS_PER_DAY);
}

static Term *add_or_subtract_days(Lowering *lowering, Oid function, List *args)
{
    Term *left = safe(lower_expression(lowering, linitial(args)).term, 1);
    Term *right = lower_expression(lowering, lsecond(args)).term;

    if (!left || (function == F_DATE_MI && !safe(right, 1)))
        return NULL;

    Term *result = (function == F_DATE_PLI ? term_add : term_subtract)(lowering->job, left, right);
    return function == F_DATE_MI ? result : safe(result, 1);
}

Value lower_datetime_function(Lowering *lowering, Oid function, List *args)
{
    Term *field;

    switch (function) {
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ:
        return int_value(local_day(lowering, lower_expression(lowering, linitial(args)).term,
                                   function == F_DATE_TIMESTAMP ? TIMESTAMPOID : TIMESTAMPTZOID));
    case F_TIMESTAMP_DATE:
    case F_TIMESTAMP_TIMESTAMPTZ:
        return int_value(local_time(lowering, lower_expression(lowering, linitial(args)).term,
                                    function == F_TIMESTAMP_DATE ? DATEOID : TIMESTAMPTZOID));
    case F_TIMESTAMPTZ_DATE:
        return int_value(midnight_of(lowering, lower_expression(lowering, linitial(args)).term));
    case F_DATE_PLI:
    case F_DATE_MII:
    case F_DATE_MI:
        return int_value(add_or_subtract_days(lowering, function, args));
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
        return int_value(truncate_time(lowering, linitial(args), lsecond(args), get_func_rettype(function)));
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
        return decimal_value(extract_field(lowering, linitial(args), lsecond(args)), 0);
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
        field = extract_field(lowering, linitial(args), lsecond(args));
        return float_value(field ? term_float_from_integer(lowering->job, field, 0) : NULL);
    default:
        return NO_VALUE;
    }
}
