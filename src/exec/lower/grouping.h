/*
 * grouping.h
 *    What the lowering of aggregates shares between groups and windows.
 */
#pragma once

#include "engine/window/window.h"
#include "exec/lower/lower.h"

/* The steps of one GROUP BY or window, from the bottom up. */
typedef struct GroupSteps {
    Lowering *lowering;
    Step *args;    /* computes each argument once */
    Step *derived; /* computes keys, and parts of arguments */
    Step *step;
    List *known_args; /* each an expression and its filter */
    List *known_values;
    const Frame *frame;  /* of the current aggregate, if the step is a window */
    bool keeps_order;    /* further keys are DISTINCT arguments, and must not reorder a group's rows */
    bool adds_subtotals; /* the current aggregate does: see adds_subtotals() */
} GroupSteps;

/* A column of `derived` that is equal just where the value is.  It is the value's own if it can be. */
Column *equality_column(const GroupSteps *group, Value value, Expr *expression, Oid equality);

/*
 * Columns of `args`: one for each argument, null where the filter fails, or for count(*) with a filter a
 * value that is null there; then the filter.
 */
Value *lower_arguments(GroupSteps *group, const Aggref *aggregate);

static inline Term *filter_among(const Aggref *aggregate, const Value *args)
{
    return args[Max(list_length(aggregate->args), 1)].term;
}

/* NULL if a sum might not fit. */
Term *add_state(const GroupSteps *group, AggregateKind kind, Term *arg, Column *distinct);
Value add_numeric_sum(const GroupSteps *group, Value value);

/* The operator whose first value a built-in min, max, bool_and or bool_or gives; else InvalidOid. */
Oid extreme_operator(const Aggref *aggregate);

/* NO_VALUE if the engine has no states for it. */
Value lower_native_aggregate(const GroupSteps *group, const Aggref *aggregate, const Value *args,
                             Column *distinct);

/* statistics.c: likewise */
Value lower_statistic(const GroupSteps *group, const Aggref *aggregate, const Value *args);

/* ordered.c: an aggregate for which a window below the group has sorted the rows */
typedef struct Ordered Ordered;

/* Stacks windows on `derived`, and a new `derived` on them.  Lists an Ordered or NULL for each aggregate. */
List *lower_ordered_aggregates(GroupSteps *group, List *aggregates, List *arguments, const ColumnList *keys);
Value finish_ordered(const GroupSteps *group, const Ordered *ordered);

/* operators.c: the compute step gains the key's column */
OrderKey lower_order_key(Lowering *lowering, Step *compute, Value value, Expr *expression,
                         const SortGroupClause *clause);

/* window.c */
Step *lower_window(Lowering *lowering, const Rel *rel, Step *input);

/* Tells a window step which ranks the conditions just above it let through. */
void narrow_window(Lowering *lowering, const Rel *rel, Step *window, List *conditions);
