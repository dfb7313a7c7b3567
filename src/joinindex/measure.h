/*
 * measure.h
 *    The aggregates that a join index stores, and how a query's aggregate is made from them.
 *
 * A measure's results for parts of a group can be combined.  One that subtracts can also be taken back, and
 * leaves no trace: so NaN is counted apart from a sum, and each sum has a count that says when it is null.
 */
#pragma once

#include "plan/algebra.h"

/* The Aggrefs to store for this one; NIL if it cannot be made from parts. */
List *measures_for(Aggref *aggregate);

/* The aggregate's value, given the combined value of each of measures_for(). */
Expr *measures_finish(const Aggref *aggregate, List *values);

/* For an aggregate of one argument. */
Aggref *aggregate_over(const Aggref *model, Expr *argument);

/* The same aggregate without a widening cast, or a sum without coalesce(..., 0); or NULL.  And the way back.
 */
Aggref *plainer_aggregate(const Aggref *aggregate);
Expr *from_plainer_aggregate(const Aggref *aggregate, Expr *value);

/* For one that can be split: its value over `count` rows that all have the same.  NULL if that is not exact.
 */
Expr *aggregate_of_copies(const Aggref *aggregate, Expr *value, Expr *count);

bool measure_subtracts(const Aggref *measure);

/* The count that goes with a sum that subtracts; else NULL. */
Aggref *measure_companion(const Aggref *measure);

/* What takes the value back; null if the measure does not subtract. */
Expr *measure_negated(const Aggref *measure, Expr *value);
Expr *measure_is_not_zero(Expr *value);

/* For a minimum or maximum, the operator that holds if its left argument would win; else InvalidOid. */
Oid measure_order(const Aggref *measure);

/* The display scale of every value of a NUMERIC expression, or -1. */
int fixed_scale(Expr *expression);
