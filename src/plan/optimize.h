/*
 * optimize.h
 *    Turns translated algebra into the tree that is run.
 */
#pragma once

#include "plan/algebra.h"

/* `outputs` are the expressions that will be taken from the result.  The tree given is used up. */
Rel *optimize(Algebra *algebra, Rel *rel, List *outputs);

/* If set, it is shown each tree as substitutes would see it. */
extern void (*tree_observer)(const Algebra *algebra, const Rel *rel, List *outputs);

/* The passes, in order.  Between the last two, unused columns are dropped and feeds are planned. */
Rel *finish_groups(Algebra *algebra, Rel *rel);
Rel *push_conditions_down(Algebra *algebra, Rel *rel);
Rel *order_joins(Algebra *algebra, Rel *rel);

Rel *without_unused_columns(Rel *rel, List *outputs);

/* Orders the joins, places the operators, and numbers them. */
Rel *order_and_finish(Algebra *algebra, Rel *rel, List *outputs);

/* The REL_NUMBER whose rows a group with `regroups` restores. */
const Rel *numbering_for(const Rel *group);

/* Whether a group's aggregates can be computed from their results for parts of each group. */
bool group_can_split(const Rel *group);
bool aggregate_can_split(const Aggref *aggregate);

/* The aggregate's value, from its results for parts of a group.  The group gains what that needs. */
Expr *combined_value(Algebra *algebra, Rel *group, const Aggref *original, Expr *part);
