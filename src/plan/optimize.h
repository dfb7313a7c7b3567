/*
 * optimize.h
 *    Turns translated algebra into the tree that is run.
 */
#pragma once

#include "plan/algebra.h"

/* `outputs` are the expressions that will be taken from the result.  The tree given is used up. */
Rel *optimize(Algebra *algebra, Rel *rel, List *outputs);

/* The passes, in order. */
Rel *push_conditions_down(Algebra *algebra, Rel *rel);
Rel *drop_unused_columns(Rel *rel, Bitmapset *needed);
Rel *order_joins(Algebra *algebra, Rel *rel);
