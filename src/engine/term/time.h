/*
 * time.h
 *    Terms over times and intervals.  Those that may decline do so outside the years 1 to 9999.
 */
#pragma once

#include "engine/term/term.h"

/* time.c.  These two work on a clock that is `offset` microseconds east of the times. */
Term *term_add_interval(Job *job, Term *const *time_and_interval, bool subtracts, int64_t offset);
Term *term_age(Job *job, Term *const *later_and_earlier, int64_t offset);

/* As an offset: it varies, so months and days are declined. */
#define OFFSET_VARIES INT64_MIN

Term *term_make_date(Job *job, Term *const *year_month_day);
Term *term_time_of_unix_seconds(Job *job, Term *seconds);

/*
 * Prints microseconds since midnight.  In the pattern H is the hour of 24, h that of 12, M the minute, S the
 * second, L the millisecond, U the microsecond, and F a fraction as short as it can be.  P and p are the A or
 * P of AM and PM. Any other byte stands for itself, and so does one that follows a backslash.
 */
Term *term_clock_text(Job *job, Term *time_of_day, Bytes pattern);

/* +02, -03:30 or +05:53:28, of microseconds east. */
Term *term_offset_text(Job *job, Term *offset);

/* interval.c */
typedef enum IntervalPart {
    INTERVAL_MICROSECONDS,
    INTERVAL_DAYS,
    INTERVAL_MONTHS,
    INTERVAL_PARTS
} IntervalPart;

/* A span is in microseconds, with months of 30 days, and orders intervals. */
Term *term_interval_span(Job *job, Term *interval);
Term *term_interval_of_span(Job *job, Term *microseconds);
Term *term_interval_part(Job *job, Term *interval, IntervalPart part);

/* Its microseconds, and its seconds as a float, with years of 365.25 days. */
Term *term_interval_epoch(Job *job, Term *interval);
Term *term_interval_seconds(Job *job, Term *interval);

/* The product of an interval and a float, in either order.  It declines a fraction, and a very large result.
 */
Term *term_interval_multiple(Job *job, Term *const *args);

extern const Fold shortest_interval_fold, longest_interval_fold;

/* From PostgreSQL 17 on, the two extreme intervals are infinite.  This has a bit for each, and is else 0. */
Term *term_interval_infinity(Job *job, Term *interval);

/*
 * The sum of intervals, from that of each part and from the OR of those bits, or NULL if none is infinite.
 * The host calls `fail` if it is out of range, which no order of the rows would then escape.
 */
Term *term_interval_total(Job *job, Term *const *sums, Term *infinities_seen, void (*fail)(void *unused));
