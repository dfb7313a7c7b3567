/*
 * interval.c
 *    Intervals, in PostgreSQL's stored form.
 */
#include <math.h>

#include "engine/runtime/pool.h"
#include "engine/term/kernels.h"
#include "engine/term/time.h"
#include "engine/text/interval.h"
#include "engine/text/times.h"

#define DAY_SECONDS 86400.0
#define YEAR_DAYS 365.25

/* A null's string is readable, so any row may be read. */
static ALWAYS_INLINE StoredInterval interval_in(Bytes stored)
{
    return *(const StoredInterval *)stored.data;
}

static void from_span(const KernelCall *call)
{
    StoredInterval *restrict intervals = ARENA_ARRAY(call->scratch, StoredInterval, call->count);

    for (uint32_t row = 0; row < call->count; row++) {
        int64_t span = call->args[0].ints[row];

        intervals[row] = (StoredInterval){span % DAY_MICROSECONDS, (int32_t)(span / DAY_MICROSECONDS), 0};
        call->out->bytes[row] = (Bytes){(const uint8_t *)&intervals[row], sizeof *intervals};
    }
}

Term *term_interval_of_span(Job *job, Term *microseconds)
{
    return term_kernel(job, from_span, any_shape(VALUE_BYTES), &microseconds, 1);
}

static bool term_is_difference(const Term *interval)
{
    return interval->kernel == from_span;
}

static ALWAYS_INLINE Wide span_of(Bytes stored)
{
    StoredInterval interval = interval_in(stored);

    return (Wide)((int64_t)interval.months * MONTH_DAYS + interval.days) * DAY_MICROSECONDS + interval.time;
}

ROW_KERNEL(to_span, wides, 0, span_of(call->args[0].bytes[row]))

Term *term_interval_span(Job *job, Term *interval)
{
    if (term_is_constant(interval))
        return term_integer(job, span_of(interval->bytes));
    return term_is_difference(interval) ? interval->args[0]
                                        : term_kernel(job, to_span, any_shape(VALUE_WIDE), &interval, 1);
}

UNARY_KERNEL(microseconds_of, Bytes, bytes, ints, interval_in(a).time)
UNARY_KERNEL(days_of, Bytes, bytes, ints, interval_in(a).days)
UNARY_KERNEL(months_of, Bytes, bytes, ints, interval_in(a).months)

Term *term_interval_part(Job *job, Term *interval, IntervalPart part)
{
    if (term_is_difference(interval) && part != INTERVAL_MONTHS)
        return (part == INTERVAL_DAYS ? term_divide : term_modulo)(job, interval->args[0],
                                                                   term_integer(job, DAY_MICROSECONDS));
    if (part == INTERVAL_MICROSECONDS)
        return term_kernel(job, microseconds_of, any_shape(VALUE_INT), &interval, 1);
    return term_kernel(job, part == INTERVAL_DAYS ? days_of : months_of,
                       int_shape(INT32_MIN, INT32_MAX, false), &interval, 1);
}

static ALWAYS_INLINE Wide epoch_of(StoredInterval interval)
{
    int64_t quarter_days =
        4 * ((int64_t)interval.months * MONTH_DAYS + interval.days) +
        (int64_t)(interval.months / YEAR_MONTHS) * (int)(4 * (YEAR_DAYS - YEAR_MONTHS * MONTH_DAYS));

    return (Wide)quarter_days * (DAY_MICROSECONDS / 4) + interval.time;
}

UNARY_KERNEL(epoch, Bytes, bytes, wides, epoch_of(interval_in(a)))

Term *term_interval_epoch(Job *job, Term *interval)
{
    Wide most = -epoch_of((StoredInterval){INT64_MIN, INT32_MIN, INT32_MIN});

    return term_is_difference(interval)
               ? interval->args[0]
               : term_kernel(job, epoch, (Shape){VALUE_WIDE, false, -most, most}, &interval, 1);
}

/* In PostgreSQL's order, since each addition rounds. */
static double seconds_of(StoredInterval interval)
{
    int years = interval.months / YEAR_MONTHS, months = interval.months % YEAR_MONTHS;

    return (double)interval.time / MICROSECONDS + YEAR_DAYS * DAY_SECONDS * years +
           MONTH_DAYS * DAY_SECONDS * months + DAY_SECONDS * interval.days;
}

UNARY_KERNEL(seconds, Bytes, bytes, ints, float_to_key(seconds_of(interval_in(a))))

Term *term_interval_seconds(Job *job, Term *interval)
{
    return term_kernel(job, seconds, any_shape(VALUE_INT), &interval, 1);
}

/* PostgreSQL multiplies the microseconds as a double too. */
static Bytes multiple_at(const KernelCall *call, uint32_t row)
{
    StoredInterval interval = interval_in(call->args[call->term->integer].bytes[row]);
    double factor = float_from_key(call->args[!call->term->integer].ints[row]);
    double time = (double)interval.time * factor, days = interval.days * factor,
           months = interval.months * factor;

    if (!(fabs(factor) < 0x1p53 && fabs(time) < 0x1p62 && fabs(days) < 0x1p30 && fabs(months) < 0x1p30) ||
        factor != (double)(int64_t)factor || interval.months == INT32_MIN || interval.months == INT32_MAX)
        return decline_bytes(call, row);
    return interval_store(call->scratch, (StoredInterval){(int64_t)time, (int32_t)days, (int32_t)months});
}

BYTES_KERNEL(multiple, multiple_at(call, row))

Term *term_interval_multiple(Job *job, Term *const *args)
{
    return with_integer(term_kernel(job, multiple, any_shape(VALUE_BYTES), args, 2),
                        args[1]->shape.type == VALUE_BYTES);
}

/* Of equal values, PostgreSQL keeps the later. */
static Bytes fold_shortest(const Fold *self, Bytes state, Bytes value, Arena *scratch)
{
    return span_of(state) < span_of(value) ? state : value;
}

static Bytes fold_longest(const Fold *self, Bytes state, Bytes value, Arena *scratch)
{
    return span_of(state) > span_of(value) ? state : value;
}

const Fold shortest_interval_fold = {fold_shortest}, longest_interval_fold = {fold_longest};

enum {
    FUTURE_INFINITY = 1,
    PAST_INFINITY = 2
};

static const StoredInterval infinities[] = {[FUTURE_INFINITY] = {INT64_MAX, INT32_MAX, INT32_MAX},
                                            [PAST_INFINITY] = {INT64_MIN, INT32_MIN, INT32_MIN}};

static ALWAYS_INLINE int infinity_of(StoredInterval interval)
{
    int nearer = interval.months < 0 ? PAST_INFINITY : FUTURE_INFINITY;

    return memcmp(&interval, &infinities[nearer], sizeof interval) == 0 ? nearer : 0;
}

UNARY_KERNEL(infinity, Bytes, bytes, ints, infinity_of(interval_in(a)))

Term *term_interval_infinity(Job *job, Term *interval)
{
    return term_kernel(job, infinity, int_shape(0, PAST_INFINITY, false), &interval, 1);
}

static Bytes total_at(const KernelCall *call, uint32_t row)
{
    Wide time = integer_arg(call, INTERVAL_MICROSECONDS, row), days = integer_arg(call, INTERVAL_DAYS, row),
         months = integer_arg(call, INTERVAL_MONTHS, row);
    StoredInterval total = {(int64_t)time, (int32_t)days, (int32_t)months};
    bool has_infinities = call->term->arg_count > INTERVAL_PARTS;
    int64_t seen = has_infinities ? call->args[INTERVAL_PARTS].ints[row] : 0;

    if (seen == FUTURE_INFINITY || seen == PAST_INFINITY)
        total = infinities[seen];
    else if (seen || total.time != time || total.days != days || total.months != months ||
             (has_infinities && infinity_of(total)))
        pool_call_host((void (*)(void *))call->term->data, NULL);
    return interval_store(call->scratch, total);
}

BYTES_KERNEL(total, total_at(call, row))

Term *term_interval_total(Job *job, Term *const *sums, Term *infinities_seen, void (*fail)(void *unused))
{
    Term *args[] = {sums[0], sums[1], sums[2], infinities_seen};

    return with_data(
        term_kernel(job, total, any_shape(VALUE_BYTES), args, INTERVAL_PARTS + (infinities_seen != NULL)),
        fail);
}
