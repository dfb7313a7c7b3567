/*
 * datetime.h
 *    What the functions of time and the search for their zones share.
 */
#pragma once

#include "exec/lower/lower.h"

/* Days from 2000-01-01.  Between these, no conversion or truncation can fail or meet year 0. */
#define FIRST_SAFE_DAY (-360000)
#define LAST_SAFE_DAY 2900000

/* The first change of the session's offset from UTC after a time, or INT64_MAX; and the offset until then. */
int64 next_offset_change(int64 time, int64 *offset);

/* Makes a date, timestamp or timestamptz comparable with another of those.  False if it cannot. */
bool unify_times(Lowering *lowering, const Oid *types, Term **terms);

bool within_safe_days(const Term *term, int64 per_day);

/* Whether it is a date or time that varies and is not known to be safe.  Sets the bounds of the usual ones.
 */
bool needs_usual_bounds(Lowering *lowering, Expr *expression, Shape *bounds);

/* A date, timestamp or timestamptz as the session's clock shows it, in microseconds.  NULL unless it is safe.
 */
Term *local_time(Lowering *lowering, Term *term, Oid type);

/* Has PostgreSQL compute an expression of day_variable(), once for each day. */
Term *for_each_day(Lowering *lowering, Term *day, Expr *expression, Shape result);
Expr *day_variable(void);

/* time_text.c.  Each gives NULL if it has no kernel, and the format may be NULL. */
Term *format_time(Lowering *lowering, Term *time, Oid type, const char *format);
Term *time_text(Lowering *lowering, Value time, Oid type);

/* A unit or field as one of PostgreSQL's DTK_ codes, or -1 if it is no valid constant. */
int constant_time_unit(Lowering *lowering, Expr *unit);

/* Whether date_trunc() takes the unit. */
bool is_truncation_unit(int unit);
