/*
 * interval.c
 *    Intervals, in PostgreSQL's stored form.
 */
#include "engine/term/kernels.h"

#define DAY_MICROSECONDS 86400000000
#define MONTH_DAYS 30

typedef struct Interval {
    int64_t time;
    int32_t days;
    int32_t months;
} Interval;

static Bytes interval_of(int64_t microseconds, Arena *arena)
{
    Interval *interval = ARENA_ARRAY(arena, Interval, 1);

    *interval = (Interval){microseconds % DAY_MICROSECONDS, (int32_t)(microseconds / DAY_MICROSECONDS), 0};
    return (Bytes){(const uint8_t *)interval, sizeof *interval};
}

BYTES_KERNEL(from_span, interval_of(call->args[0].ints[row], call->scratch))

Term *term_interval_of_span(Job *job, Term *microseconds)
{
    return term_kernel(job, from_span, any_shape(VALUE_BYTES), &microseconds, 1);
}

static Wide span_of(Bytes stored)
{
    Interval interval;

    memcpy(&interval, stored.data, sizeof interval);
    return ((Wide)interval.months * MONTH_DAYS + interval.days) * DAY_MICROSECONDS + interval.time;
}

ROW_KERNEL(to_span, wides, 0, span_of(call->args[0].bytes[row]))

Term *term_interval_span(Job *job, Term *interval)
{
    if (term_is_constant(interval))
        return term_integer(job, span_of(interval->bytes));
    return interval->kernel == from_span ? interval->args[0]
                                         : term_kernel(job, to_span, any_shape(VALUE_WIDE), &interval, 1);
}
