/*
 * cost.h
 *    Guesses the time that a tree takes, to choose between a join index and its tables.  The unit is about a
 *    row of a join.
 */
#pragma once

#include "plan/algebra.h"

/* Its conditions have been pushed down.  The tree is used up. */
double tree_cost(Algebra *algebra, Rel *rel);

/* At the number of each of the scan's columns, the conditions that use only that one. */
List **conditions_by_column(const List *conditions, const Rel *get);

/* See column_spread(). */
double get_column_spread(const Rel *get, AttrNumber attribute);

#define SCAN_ROW_COST 0.25
