/*
 * time.c
 *    Calendar arithmetic for each row, and the text of a clock.
 */
#include <math.h>

#include "engine/term/kernels.h"
#include "engine/term/time.h"
#include "engine/text/interval.h"
#include "engine/text/times.h"

#define FIRST_TIME (-DAYS_BEFORE_2000 * DAY_MICROSECONDS)
#define END_TIME ((LAST_CALENDAR_DAY + 1) * DAY_MICROSECONDS)
#define UNIX_SECONDS_AT_2000 946684800

/* The most that one byte of a pattern prints. */
#define MOST_FIELD_BYTES 7

typedef struct Moment {
    CalendarDate date;
    int64_t time;
} Moment;

static ALWAYS_INLINE bool is_in_calendar(Wide time)
{
    return time >= FIRST_TIME && time < END_TIME;
}

static ALWAYS_INLINE Moment moment_of(int64_t time)
{
    uint64_t since_first = (uint64_t)(time - FIRST_TIME);

    return (Moment){calendar_date((int64_t)(since_first / DAY_MICROSECONDS) - DAYS_BEFORE_2000),
                    (int64_t)(since_first % DAY_MICROSECONDS)};
}

static bool add_months(int64_t *time, int32_t months)
{
    Moment moment = moment_of(*time);
    int64_t month = (int64_t)moment.date.year * YEAR_MONTHS + moment.date.month - 1 + months, days;
    uint32_t year = (uint32_t)(month / YEAR_MONTHS), in_year = (uint32_t)(month % YEAR_MONTHS) + 1;

    if (month < 0 || !count_days(year, in_year, LESSER(moment.date.day, days_in_month(year, in_year)), &days))
        return false;
    *time = days * DAY_MICROSECONDS + moment.time;
    return true;
}

static ALWAYS_INLINE int64_t moved_at(const KernelCall *call, uint32_t row, int sign)
{
    StoredInterval interval = *(const StoredInterval *)call->args[1].bytes[row].data;
    bool varies = call->term->integer == OFFSET_VARIES;
    int64_t offset = varies ? 0 : (int64_t)call->term->integer, time;

    if (__builtin_add_overflow(call->args[0].ints[row], offset, &time) || !is_in_calendar(time) ||
        (varies && (interval.months | interval.days)) || interval.months == INT32_MIN ||
        (interval.months != 0 && !add_months(&time, sign * interval.months)))
        return decline(call, row);

    Wide on_day = time + (Wide)sign * interval.days * DAY_MICROSECONDS,
         result = on_day + (Wide)sign * interval.time;
    return is_in_calendar(on_day) && is_in_calendar(result) ? (int64_t)result - offset : decline(call, row);
}

INT_KERNEL(add_interval, moved_at(call, row, 1))
INT_KERNEL(subtract_interval, moved_at(call, row, -1))

Term *term_add_interval(Job *job, Term *const *time_and_interval, bool subtracts, int64_t offset)
{
    return with_integer(term_kernel(job, subtracts ? subtract_interval : add_interval, any_shape(VALUE_INT),
                                    time_and_interval, 2),
                        offset);
}

/* A day that is borrowed comes from the earlier time's month. */
static Bytes age_at(const KernelCall *call, uint32_t row)
{
    Wide a = call->args[0].ints[row] + call->term->integer, b = call->args[1].ints[row] + call->term->integer;

    if (!is_in_calendar(a) || !is_in_calendar(b))
        return decline_bytes(call, row);

    int sign = a < b ? -1 : 1;
    Moment late = moment_of((int64_t)GREATER(a, b)), early = moment_of((int64_t)LESSER(a, b));
    bool borrows_day = late.time < early.time;
    int32_t days = (int32_t)(late.date.day - early.date.day) - borrows_day;
    int32_t months =
        (int32_t)((late.date.year - early.date.year) * YEAR_MONTHS + late.date.month - early.date.month) -
        (days < 0);

    days += days < 0 ? (int32_t)days_in_month(early.date.year, early.date.month) : 0;
    return interval_store(call->scratch,
                          (StoredInterval){sign * (late.time - early.time + borrows_day * DAY_MICROSECONDS),
                                           sign * days, sign * months});
}

BYTES_KERNEL(age, age_at(call, row))

Term *term_age(Job *job, Term *const *later_and_earlier, int64_t offset)
{
    return with_integer(term_kernel(job, age, any_shape(VALUE_BYTES), later_and_earlier, 2), offset);
}

static int64_t date_at(const KernelCall *call, uint32_t row)
{
    int64_t days;

    return count_days((uint32_t)call->args[0].ints[row], (uint32_t)call->args[1].ints[row],
                      (uint32_t)call->args[2].ints[row], &days)
               ? days
               : decline(call, row);
}

INT_KERNEL(make_date, date_at(call, row))

Term *term_make_date(Job *job, Term *const *year_month_day)
{
    Shape years = year_month_day[0]->shape, days = int_shape(INT32_MIN, INT32_MAX, false);
    int64_t first, last;

    if (count_days((uint32_t)years.low, 1, 1, &first) &&
        count_days((uint32_t)years.high, YEAR_MONTHS, 31, &last))
        days = int_shape(first, last, false);
    return term_kernel(job, make_date, days, year_month_day, 3);
}

static int64_t unix_time_at(const KernelCall *call, uint32_t row)
{
    double time = rint((float_from_key(call->args[0].ints[row]) - UNIX_SECONDS_AT_2000) * MICROSECONDS);

    return time > (double)FIRST_TIME && time < (double)END_TIME ? (int64_t)time : decline(call, row);
}

INT_KERNEL(unix_time, unix_time_at(call, row))

Term *term_time_of_unix_seconds(Job *job, Term *seconds)
{
    return term_kernel(job, unix_time, any_shape(VALUE_INT), &seconds, 1);
}

static ALWAYS_INLINE uint8_t *put_digits(uint8_t *out, uint32_t value, int count)
{
    for (int i = count - 1; i >= 0; i--, value /= 10)
        out[i] = (uint8_t)('0' + value % 10);
    return out + count;
}

static uint8_t *put_fraction(uint8_t *out, uint32_t microseconds)
{
    if (microseconds == 0)
        return out;
    *out++ = '.';
    for (out = put_digits(out, microseconds, SECOND_DIGITS); out[-1] == '0';)
        out--;
    return out;
}

static ALWAYS_INLINE uint8_t *put_clock(uint8_t *out, Bytes pattern, uint64_t time)
{
    uint32_t seconds = (uint32_t)(time / MICROSECONDS), fraction = (uint32_t)(time % MICROSECONDS),
             hour = seconds / 3600;

    for (const uint8_t *at = pattern.data; at < pattern.data + pattern.length; at++) {
        switch (*at) {
        case 'H':
            out = put_digits(out, hour, 2);
            break;
        case 'h':
            out = put_digits(out, (hour + 11) % 12 + 1, 2);
            break;
        case 'M':
            out = put_digits(out, seconds / 60 % 60, 2);
            break;
        case 'S':
            out = put_digits(out, seconds % 60, 2);
            break;
        case 'L':
            out = put_digits(out, fraction / 1000, 3);
            break;
        case 'U':
            out = put_digits(out, fraction, SECOND_DIGITS);
            break;
        case 'F':
            out = put_fraction(out, fraction);
            break;
        case 'P':
        case 'p':
            *out++ = hour < 12 ? *at - ('P' - 'A') : *at;
            break;
        default:
            at += *at == '\\';
            *out++ = *at;
        }
    }
    return out;
}

static void clock_text(const KernelCall *call)
{
    const Bytes pattern = call->term->bytes;
    uint8_t *next = arena_alloc(call->scratch, call->count * pattern.length * MOST_FIELD_BYTES);

    for (uint32_t row = 0; row < call->count; next += call->out->bytes[row++].length)
        call->out->bytes[row] =
            (Bytes){next, (size_t)(put_clock(next, pattern, (uint64_t)call->args[0].ints[row]) - next)};
}

Term *term_clock_text(Job *job, Term *time_of_day, Bytes pattern)
{
    Term *term = term_kernel(job, clock_text, any_shape(VALUE_BYTES), &time_of_day, 1);

    term->bytes = arena_copy_bytes(job->arena, pattern);
    return term;
}

static Bytes offset_at(const KernelCall *call, uint32_t row)
{
    int64_t offset = call->args[0].ints[row] / MICROSECONDS;
    uint32_t seconds = (uint32_t)(offset < 0 ? -offset : offset);
    uint8_t *text = arena_alloc(call->scratch, sizeof "+00:00:00");

    text[0] = offset < 0 ? '-' : '+';
    put_clock(text + 1, (Bytes){(const uint8_t *)"H:M:S", strlen("H:M:S")}, (uint64_t)seconds * MICROSECONDS);
    return (Bytes){text, strlen(seconds % 60 ? "+00:00:00" : seconds % 3600 ? "+00:00" : "+00")};
}

BYTES_KERNEL(offset_text, offset_at(call, row))

Term *term_offset_text(Job *job, Term *offset)
{
    return term_kernel(job, offset_text, any_shape(VALUE_BYTES), &offset, 1);
}
