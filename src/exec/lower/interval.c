/*
 * interval.c
 *    Functions of intervals, and those of times that need a calendar for each row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "pgtime.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "engine/term/time.h"
#include "exec/lower/datetime.h"
#include "exec/lower/host.h"
#include "exec/lower/numeric.h"

/* The offset of the clock that times of this type are reckoned by. */
static int64 clock_offset(bool has_zone)
{
    long seconds = 0;

    return !has_zone || pg_get_timezone_offset(session_timezone, &seconds) ? seconds * USECS_PER_SEC
                                                                           : OFFSET_VARIES;
}

static Term *part_of(Job *job, Term *interval, IntervalPart part, int64 divisor, int64 modulus)
{
    Term *term = term_interval_part(job, interval, part);

    term = divisor > 1 ? term_divide(job, term, term_integer(job, divisor)) : term;
    return modulus > 0 ? term_modulo(job, term, term_integer(job, modulus)) : term;
}

static Term *whole_field(Job *job, Term *interval, int unit)
{
    switch (unit) {
    case DTK_YEAR:
        return part_of(job, interval, INTERVAL_MONTHS, MONTHS_PER_YEAR, 0);
    case DTK_MONTH:
        return part_of(job, interval, INTERVAL_MONTHS, 1, MONTHS_PER_YEAR);
    case DTK_DAY:
        return term_interval_part(job, interval, INTERVAL_DAYS);
    case DTK_HOUR:
        return part_of(job, interval, INTERVAL_MICROSECONDS, USECS_PER_HOUR, 0);
    case DTK_MINUTE:
        return part_of(job, interval, INTERVAL_MICROSECONDS, USECS_PER_MINUTE, MINS_PER_HOUR);
    default:
        return NULL;
    }
}

/* From PostgreSQL 17 on, an interval may be infinite.  The difference or the age of two safe times is not. */
static bool is_finite(Lowering *lowering, const Expr *interval)
{
    if (PG_VERSION_NUM < 170000)
        return true;

    Oid function = IsA(interval, OpExpr)     ? ((const OpExpr *)interval)->opfuncid
                   : IsA(interval, FuncExpr) ? ((const FuncExpr *)interval)->funcid
                                             : InvalidOid;
    if (function != F_TIMESTAMP_MI && function != F_TIMESTAMPTZ_MI && function != F_AGE_TIMESTAMP_TIMESTAMP &&
        function != F_AGE_TIMESTAMPTZ_TIMESTAMPTZ)
        return false;

    Term **times = lower_terms(lowering, IsA(interval, OpExpr) ? ((const OpExpr *)interval)->args
                                                               : ((const FuncExpr *)interval)->args);
    return within_safe_days(times[0], USECS_PER_DAY) && within_safe_days(times[1], USECS_PER_DAY);
}

static Value lower_extract(Lowering *lowering, List *args, bool as_float)
{
    Job *job = lowering->job;
    int unit = constant_time_unit(lowering, linitial(args));
    Value interval = lower_expression(lowering, lsecond(args));

    if (!is_finite(lowering, lsecond(args)))
        return NO_VALUE;
    if (unit == DTK_EPOCH)
        return as_float ? float_value(term_interval_seconds(job, interval.term))
                        : decimal_value(term_interval_epoch(job, interval.term), MAX_INTERVAL_PRECISION);
    if (unit == DTK_SECOND && !as_float)
        return decimal_value(part_of(job, interval.term, INTERVAL_MICROSECONDS, 1, USECS_PER_MINUTE),
                             MAX_INTERVAL_PRECISION);

    Term *field = whole_field(job, interval.term, unit);
    return field && as_float ? float_value(term_float_from_integer(job, field, 0)) : decimal_value(field, 0);
}

Value lower_interval_function(Lowering *lowering, Oid function, List *args)
{
    Job *job = lowering->job;
    int64 offset;
    Term *term;

    switch (function) {
    case F_EXTRACT_TEXT_INTERVAL:
    case F_DATE_PART_TEXT_INTERVAL:
        return lower_extract(lowering, args, function == F_DATE_PART_TEXT_INTERVAL);
    case F_TIMESTAMP_PL_INTERVAL:
    case F_TIMESTAMP_MI_INTERVAL:
        term = term_add_interval(job, lower_terms(lowering, args), function == F_TIMESTAMP_MI_INTERVAL, 0);
        break;
    case F_TIMESTAMPTZ_PL_INTERVAL:
    case F_TIMESTAMPTZ_MI_INTERVAL:
        /* A constant has a kernel that follows the zone's rules, for usual times. */
        if (!columns_used(lsecond(args)))
            return NO_VALUE;
        term = term_add_interval(job, lower_terms(lowering, args), function == F_TIMESTAMPTZ_MI_INTERVAL,
                                 clock_offset(true));
        break;
    case F_AGE_TIMESTAMP_TIMESTAMP:
    case F_AGE_TIMESTAMPTZ_TIMESTAMPTZ:
        offset = clock_offset(function == F_AGE_TIMESTAMPTZ_TIMESTAMPTZ);
        if (offset == OFFSET_VARIES)
            return NO_VALUE;
        term = term_age(job, lower_terms(lowering, args), offset);
        break;
    case F_INTERVAL_MUL:
    case F_MUL_D_INTERVAL:
        term = term_interval_multiple(job, lower_terms(lowering, args));
        break;
    case F_MAKE_DATE:
        term = term_make_date(job, lower_terms(lowering, args));
        break;
    case F_TO_TIMESTAMP_FLOAT8:
        term = term_time_of_unix_seconds(job, lower_expression(lowering, linitial(args)).term);
        break;
    default:
        return NO_VALUE;
    }
    return host_fallback(lowering, term, function, InvalidOid);
}
