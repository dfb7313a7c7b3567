/*
 * ranges.h
 *    A column is node-unique in any snapshot in which no two nodes' ranges of it overlap.
 *
 * Only an execution can know that, so a gather of distinct counts is planned to work either way.  Its partial
 * group counts the column's distinct values, and also has a key, the `carrier`, that is always null.  If the
 * ranges overlap, the carrier takes the column's values instead, and the count is 0.  The controller adds the
 * carriers' distinct count to the sum of the counts.
 */
#pragma once

#include "plan/algebra.h"

/* Whether the column of this tree on nodes is worth the trial. */
bool ranges_may_be_apart(const Rel *input, const Var *column);

/* The carrier is the one column of a REL_COMPUTE just beneath the gather's group. */
static inline void ranges_await(Rel *gather, const Var *column)
{
    gather->shared = column->varno;
}

static inline bool ranges_are_awaited(const Rel *exchange)
{
    return exchange->shared != 0;
}

#define RANGE_OPERATORS 3

/* For a settled gather that awaits them: a gather of each node's least and greatest value. */
Rel *ranges_query(const Rel *gather);

/* Given that one's parcels. */
bool ranges_are_apart(List *parcels);

/* Changes the settled gather so that it brings the values themselves. */
void ranges_give_up(Rel *gather);
