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

#include "engine/term/time.h"
#include "exec/lower/datetime.h"
#include "exec/lower/host.h"
#include "exec/lower/numeric.h"
#include "plan/build.h"

#define MAX_OFFSET_CHANGES 1024

/* From 1900 to 2099. */
#define FIRST_USUAL_DAY (-36524)
#define LAST_USUAL_DAY 36524

#define UNIX_EPOCH_SECONDS ((int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

static int64 next_change_in(const pg_tz *zone, int64 time, int64 *offset)
{
    pg_time_t seconds = time / USECS_PER_SEC - (time % USECS_PER_SEC < 0) + UNIX_EPOCH_SECONDS, change;
    long before, after;
    int dst_before, dst_after;
    int found = pg_next_dst_boundary(&seconds, &before, &dst_before, &change, &after, &dst_after, zone);

    if (found < 0)
        elog(ERROR, "could not read the rules of the time zone");
    *offset = before * USECS_PER_SEC;
    return found ? (change - UNIX_EPOCH_SECONDS) * USECS_PER_SEC : PG_INT64_MAX;
}

int64 next_offset_change(int64 time, int64 *offset)
{
    return next_change_in(session_timezone, time, offset);
}

static char *constant_text(Lowering *lowering, Expr *expression)
{
    Datum datum;
    bool is_null;

    return constant_datum(lowering, expression, &datum, &is_null) && !is_null ? TextDatumGetCString(datum)
                                                                              : NULL;
}

int constant_time_unit(Lowering *lowering, Expr *unit)
{
    char *name = constant_text(lowering, unit);
    int code;

    if (!name)
        return -1;
    name = downcase_truncate_identifier(name, (int)strlen(name), false);

    int kind = DecodeUnits(0, name, &code);
    if (kind == UNKNOWN_FIELD)
        kind = DecodeSpecial(0, name, &code);
    return kind == UNITS || (kind == RESERV && code == DTK_EPOCH) ? code : -1;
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

bool within_safe_days(const Term *term, int64 per_day)
{
    return term && term->shape.low >= (Wide)FIRST_SAFE_DAY * per_day &&
           term->shape.high <= (Wide)LAST_SAFE_DAY * per_day;
}

/* NULL if the term may be infinite or extreme. */
static Term *safe(Term *term, int64 per_day)
{
    return within_safe_days(term, per_day) ? term : NULL;
}

/*
 * From UTC to the zone's clock, or back.  PostgreSQL reads a clock time that is skipped or repeated by the
 * later offset only from the moment when the clock shows that offset.
 */
static Term *change_clock(Lowering *lowering, Term *time, const pg_tz *zone, bool to_utc)
{
    const int64 margin = to_utc ? 3 * USECS_PER_DAY : 0;
    Job *job = lowering->job;
    int64 *starts = ARENA_ARRAY(job->arena, int64, MAX_OFFSET_CHANGES),
          *offsets = ARENA_ARRAY(job->arena, int64, MAX_OFFSET_CHANGES);
    uint32 count = 0;

    if (!safe(time, USECS_PER_DAY))
        return NULL;
    for (int64 start = (int64)time->shape.low - margin; start <= time->shape.high + margin; count++) {
        int64 offset, next = next_change_in(zone, start, &offset);

        if (count == MAX_OFFSET_CHANGES || (count > 0 && next < start + margin))
            return NULL;
        starts[count] = to_utc ? start + offset : start;
        offsets[count] = to_utc ? -offset : offset;
        start = next;
    }
    return term_add_piecewise(job, time, starts, offsets, count);
}

static Term *clock_in(Lowering *lowering, Term *term, Oid type, const pg_tz *zone)
{
    if (!safe(term, type == DATEOID ? 1 : USECS_PER_DAY))
        return NULL;
    if (type == DATEOID)
        return term_multiply(lowering->job, term, term_integer(lowering->job, USECS_PER_DAY));
    return type == TIMESTAMPOID ? term : change_clock(lowering, term, zone, false);
}

Term *local_time(Lowering *lowering, Term *term, Oid type)
{
    return clock_in(lowering, term, type, session_timezone);
}

static Term *local_day(Lowering *lowering, Term *term, Oid type)
{
    if (type == DATEOID)
        return safe(term, 1);
    term = local_time(lowering, term, type);
    return term ? term_floor_divide(lowering->job, term, USECS_PER_DAY) : NULL;
}

Expr *day_variable(void)
{
    return (Expr *)makeVar(1, 1, DATEOID, -1, InvalidOid, 0);
}

Term *for_each_day(Lowering *lowering, Term *day, Expr *expression, Shape result)
{
    Job *job = lowering->job;
    Column *column = column_create(job, day->shape);
    Value arg = int_value(term_column(job, column));
    Term *body = host_apply(lowering, expression, list_make1(day_variable()), &arg).term;

    body->shape = result;
    return term_memo(job, column, day, body);
}

/* As for_each_day(), for an integer within these bounds. */
static Term *once_a_day(Lowering *lowering, Term *day, Expr *expression, Wide low, Wide high)
{
    return for_each_day(lowering, day, expression, int_shape((int64)low, (int64)high, day->shape.nullable));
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
            return once_a_day(
                lowering, day,
                build_call(F_INT4_NUMERIC,
                           list_make1(build_call(F_EXTRACT_TEXT_DATE, list_make2(field, day_variable())))),
                is_year ? year_of(day->shape.low) - 1 : 0,
                is_year ? year_of(day->shape.high) + 1 : calendar[i].high);
    }
    return NULL;
}

static Term *time_between(Lowering *lowering, List *args)
{
    Term **times = lower_terms(lowering, args);

    return safe(times[0], USECS_PER_DAY) && safe(times[1], USECS_PER_DAY)
               ? term_subtract(lowering->job, times[0], times[1])
               : NULL;
}

static Value extract_epoch(Lowering *lowering, Expr *arg)
{
    Job *job = lowering->job;
    Oid type = getBaseType(exprType((Node *)arg));
    Term *time = safe(lower_expression(lowering, arg).term, type == DATEOID ? 1 : USECS_PER_DAY);

    if (!time)
        return NO_VALUE;
    if (type == DATEOID)
        return decimal_value(term_add(job, term_multiply(job, time, term_integer(job, SECS_PER_DAY)),
                                      term_integer(job, UNIX_EPOCH_SECONDS)),
                             0);
    return decimal_value(term_add(job, time, term_integer(job, (Wide)UNIX_EPOCH_SECONDS * USECS_PER_SEC)),
                         MAX_TIMESTAMP_PRECISION);
}

static Value lower_extract(Lowering *lowering, Expr *field, Expr *arg, bool as_float)
{
    Oid type = getBaseType(exprType((Node *)arg));
    int unit = constant_time_unit(lowering, field);

    if (unit == DTK_EPOCH)
        return extract_epoch(lowering, arg);
    if (unit != DTK_SECOND && unit != DTK_MILLISEC && unit != DTK_MICROSEC)
        return decimal_value(extract_field(lowering, field, arg), 0);

    /* date_part() adds the fraction to the seconds, and so rounds twice. */
    Term *time =
        type == DATEOID || as_float ? NULL : local_time(lowering, lower_expression(lowering, arg).term, type);
    return decimal_value(time ? term_floor_modulo(lowering->job, time, USECS_PER_MINUTE) : NULL,
                         unit == DTK_SECOND     ? 6
                         : unit == DTK_MILLISEC ? 3
                                                : 0);
}

/* Below a day, PostgreSQL keeps the offset that the time had. */
static Term *truncate_clock(Lowering *lowering, Value time, Oid type, const pg_tz *zone, int64 unit)
{
    Job *job = lowering->job;
    Value shared = value_share(lowering, time);
    Term *local = clock_in(lowering, shared.term, type, zone);

    return local ? term_sharing(lowering, shared, time,
                                term_subtract(job, shared.term, term_floor_modulo(job, local, unit)))
                 : NULL;
}

/* The arguments are date_trunc()'s.  If a third is there, it names the zone. */
static Term *truncate_time(Lowering *lowering, List *args, Oid type, const pg_tz *zone)
{
    int unit = constant_time_unit(lowering, linitial(args));

    if (!is_truncation_unit(unit))
        return NULL;

    Value time = lower_expression(lowering, lsecond(args));
    if (unit_microseconds(unit))
        return truncate_clock(lowering, time, type, zone, unit_microseconds(unit));

    Term *local = clock_in(lowering, time.term, type, zone);
    Expr *start =
        build_call(F_DATE_TRUNC_TEXT_TIMESTAMP,
                   list_make2(linitial(args), build_call(F_TIMESTAMP_DATE, list_make1(day_variable()))));
    int longest_days = unit == DTK_DAY ? 2 : unit == DTK_DECADE || unit == DTK_CENTURY ? 36600 : 368;

    if (!local)
        return NULL;

    Term *day = term_floor_divide(lowering->job, local, USECS_PER_DAY);
    if (list_length(args) > 2)
        start = build_call(F_TIMEZONE_TEXT_TIMESTAMP, list_make2(lthird(args), start));
    else if (type == TIMESTAMPTZOID)
        start = build_call(F_TIMESTAMPTZ_TIMESTAMP, list_make1(start));
    return once_a_day(lowering, day, start, (day->shape.low - longest_days) * USECS_PER_DAY,
                      (day->shape.high + 2) * USECS_PER_DAY);
}

static Term *midnight_of(Lowering *lowering, Term *day)
{
    if (!safe(day, 1))
        return NULL;
    return once_a_day(lowering, day, build_call(F_TIMESTAMPTZ_DATE, list_make1(day_variable())),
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

static Term *add_months(Lowering *lowering, Term *time, int32 months)
{
    Job *job = lowering->job;
    Value shared = value_share(lowering, int_value(time));
    Term *day = term_floor_divide(job, shared.term, USECS_PER_DAY);
    Wide low = (day->shape.low + Min((Wide)months * 28, (Wide)months * 31) - 3) * USECS_PER_DAY;
    Wide high = (day->shape.high + Max((Wide)months * 28, (Wide)months * 31) + 3) * USECS_PER_DAY;
    Interval *span = palloc0(sizeof(Interval));

    if (low < (Wide)FIRST_SAFE_DAY * USECS_PER_DAY || high > (Wide)LAST_SAFE_DAY * USECS_PER_DAY)
        return NULL;
    span->month = months;

    Const *constant =
        makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval), IntervalPGetDatum(span), false, false);
    Term *midnight = once_a_day(
        lowering, day, build_call(F_DATE_PL_INTERVAL, list_make2(day_variable(), constant)), low, high);

    return term_sharing(lowering, shared, int_value(time),
                        term_add(job, midnight, term_floor_modulo(job, shared.term, USECS_PER_DAY)));
}

static Term *add_microseconds(Lowering *lowering, Term *time, Wide microseconds)
{
    return time
               ? safe(term_add(lowering->job, time, term_integer(lowering->job, microseconds)), USECS_PER_DAY)
               : NULL;
}

/* Months, and then days, move the session's clock. */
static Term *move_clock(Lowering *lowering, Term *time, Oid type, int32 months, int32 days)
{
    if (!time || (months == 0 && days == 0))
        return time;
    time = local_time(lowering, time, type);
    if (time && months != 0)
        time = add_months(lowering, time, months);
    time = add_microseconds(lowering, time, (Wide)days * USECS_PER_DAY);
    return type == TIMESTAMPTZOID ? change_clock(lowering, time, session_timezone, true) : time;
}

static Term *add_interval(Lowering *lowering, List *args, Oid type, int sign)
{
    Term **terms = lower_terms(lowering, args);
    Term *time = type == DATEOID ? local_time(lowering, terms[0], type) : safe(terms[0], USECS_PER_DAY);
    Interval span;

    if (!term_is_constant(terms[1]))
        return NULL;
    memcpy(&span, terms[1]->bytes.data, sizeof span);
    if (span.month == PG_INT32_MIN || span.day == PG_INT32_MIN)
        return NULL;
    type = type == DATEOID ? TIMESTAMPOID : type;
    time = move_clock(lowering, move_clock(lowering, time, type, sign * span.month, 0), type, 0,
                      sign * span.day);
    return add_microseconds(lowering, time, (Wide)sign * span.time);
}

/* An abbreviation comes before a zone of the same name, and has other rules, so only full names are taken. */
static const pg_tz *constant_zone(Lowering *lowering, Expr *expression)
{
    const char *name = constant_text(lowering, expression);

    return name && (strchr(name, '/') || pg_strcasecmp(name, "UTC") == 0) ? pg_tzset(name) : NULL;
}

static Term *at_time_zone(Lowering *lowering, List *args, bool to_utc)
{
    const pg_tz *zone = constant_zone(lowering, linitial(args));

    return zone ? change_clock(lowering, lower_expression(lowering, lsecond(args)).term, zone, to_utc) : NULL;
}

static Term *truncate_in_zone(Lowering *lowering, List *args)
{
    const pg_tz *zone = constant_zone(lowering, lthird(args));

    return zone ? truncate_time(lowering, args, TIMESTAMPTZOID, zone) : NULL;
}

static Term *bin_time(Lowering *lowering, List *args)
{
    Job *job = lowering->job;
    Term **terms = lower_terms(lowering, args);
    Interval stride;

    if (!term_is_constant(terms[0]) || !safe(terms[1], USECS_PER_DAY) || !term_is_constant(terms[2]) ||
        !safe(terms[2], USECS_PER_DAY))
        return NULL;
    memcpy(&stride, terms[0]->bytes.data, sizeof stride);

    Wide size = (Wide)stride.day * USECS_PER_DAY + stride.time;
    if (stride.month != 0 || stride.day < 0 || stride.time < 0 || size == 0 ||
        size > (Wide)LAST_USUAL_DAY * USECS_PER_DAY)
        return NULL;
    return term_add(job,
                    term_multiply(job, term_floor_divide(job, term_subtract(job, terms[1], terms[2]), size),
                                  term_integer(job, size)),
                    terms[2]);
}

static Term *time_of_day(Lowering *lowering, Expr *arg, Oid type)
{
    Term *time = local_time(lowering, lower_expression(lowering, arg).term, type);

    return time ? term_floor_modulo(lowering->job, time, USECS_PER_DAY) : NULL;
}

static bool is_time_type(Oid type)
{
    return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

bool needs_usual_bounds(Lowering *lowering, Expr *expression, Shape *bounds)
{
    Oid type = exprType((Node *)expression);
    int64 per_day = type == DATEOID ? 1 : USECS_PER_DAY;
    const Term *term =
        is_time_type(type) && columns_used(expression) ? lower_expression(lowering, expression).term : NULL;

    *bounds = int_shape(FIRST_USUAL_DAY * per_day, LAST_USUAL_DAY * per_day, term && term->shape.nullable);
    return term && !within_safe_days(term, per_day);
}

bool unify_times(Lowering *lowering, const Oid *types, Term **terms)
{
    if (!is_time_type(types[0]) || !is_time_type(types[1]))
        return false;
    for (int i = 0; i < 2; i++) {
        if (types[i] == DATEOID)
            terms[i] = types[!i] == TIMESTAMPOID ? local_time(lowering, terms[i], DATEOID)
                                                 : midnight_of(lowering, terms[i]);
        else if (types[!i] == TIMESTAMPTZOID)
            terms[i] = change_clock(lowering, terms[i], session_timezone, true);
    }
    return terms[0] && terms[1];
}

Value lower_datetime_function(Lowering *lowering, Oid function, List *args)
{
    Value field;
    Term *span;

    switch (function) {
    case F_TIMESTAMPTZ_TIMESTAMP:
        return int_value(
            change_clock(lowering, lower_expression(lowering, linitial(args)).term, session_timezone, true));
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
        return int_value(at_time_zone(lowering, args, function == F_TIMEZONE_TEXT_TIMESTAMP));
    case F_DATE_PL_INTERVAL:
    case F_DATE_MI_INTERVAL:
        return int_value(add_interval(lowering, args, DATEOID, function == F_DATE_PL_INTERVAL ? 1 : -1));
    case F_TIMESTAMP_PL_INTERVAL:
    case F_TIMESTAMPTZ_PL_INTERVAL:
        return int_value(add_interval(lowering, args, get_func_rettype(function), 1));
    case F_TIMESTAMP_MI_INTERVAL:
    case F_TIMESTAMPTZ_MI_INTERVAL:
        return int_value(add_interval(lowering, args, get_func_rettype(function), -1));
    case F_TIMESTAMP_MI:
    case F_TIMESTAMPTZ_MI:
        span = time_between(lowering, args);
        return bytes_value(span ? term_interval_of_span(lowering->job, span) : NULL);
    case F_TO_CHAR_TIMESTAMP_TEXT:
    case F_TO_CHAR_TIMESTAMPTZ_TEXT:
        return bytes_value(format_time(lowering, lower_expression(lowering, linitial(args)).term,
                                       function == F_TO_CHAR_TIMESTAMP_TEXT ? TIMESTAMPOID : TIMESTAMPTZOID,
                                       constant_text(lowering, lsecond(args))));
    case F_TIME_TIMESTAMP:
    case F_TIME_TIMESTAMPTZ:
        return int_value(time_of_day(lowering, linitial(args),
                                     function == F_TIME_TIMESTAMP ? TIMESTAMPOID : TIMESTAMPTZOID));
    case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
    case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
        return int_value(bin_time(lowering, args));
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
        return int_value(truncate_in_zone(lowering, args));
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
        return int_value(truncate_time(lowering, args, get_func_rettype(function), session_timezone));
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
        return lower_extract(lowering, linitial(args), lsecond(args), false);
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
        field = lower_extract(lowering, linitial(args), lsecond(args), true);
        return float_value(field.term ? term_float_from_integer(lowering->job, field.term, field.view.scale)
                                      : NULL);
    default:
        return NO_VALUE;
    }
}
