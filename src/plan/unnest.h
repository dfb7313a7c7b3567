/*
 * unnest.h
 *    Turns a subquery that uses the columns of an outer query into a join with it.
 *
 * Each function changes *outer, and may refuse.
 */
#pragma once

#include "plan/translate.h"

/* A join of any type but full, whose right side may use the left side's columns. */
void unnest_join(Translator *translator, Rel **outer, Rel *inner, JoinType type, List *conditions);

/* Whether the operator is a group with no keys, and so gives exactly one row. */
bool gives_one_row(const Rel *rel);

/* For such a group.  Returns the expressions, which are over its columns, as they are for each outer row. */
List *unnest_aggregates(Translator *translator, Rel **outer, Rel *group, List *expressions);

/* The columns that a tree uses but does not define; NULL if there are none. */
Bitmapset *free_columns(const Rel *rel);

bool tree_may_raise(const Rel *rel);
