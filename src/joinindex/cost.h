/*
 * cost.h
 *    Guesses the time that a tree takes, to choose between a join index and its tables.  The unit is about a
 *    row of a join.
 */
#pragma once

#include "plan/algebra.h"

/* Its conditions have been pushed down.  The tree is used up. */
double tree_cost(Algebra *algebra, Rel *rel);

/* See column_spread(). */
double get_column_spread(const Rel *get, AttrNumber attribute);

#define SCAN_ROW_COST 0.25
