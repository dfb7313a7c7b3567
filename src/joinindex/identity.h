/*
 * identity.h
 *    Groups and joins values by what they are, not by what they equal.
 *
 * A query may tell 1.0 from 1.00, or 'oak' from 'OAK' in a case-blind column, so a join index keeps them
 * apart.
 */
#pragma once

#include "plan/algebra.h"

/* Whether the type's equality holds only between values that are the same. */
bool equal_means_identical(Expr *expression);

/* False if values of the type cannot be told apart here. */
bool has_identity(Expr *expression);

/* Whether telling the values of one of these apart might convert text for the client, which can fail or blur
 * it. */
bool identity_needs_conversion(const List *expressions);

/* A group with no aggregates yet, whose columns for the expressions are put in *columns. */
Rel *group_by_identity(Algebra *algebra, Rel *input, List *expressions, List **columns);

/* Hashable conditions that the two lists are identical, at the places in `nullable` also when both are null.
 */
List *identity_conditions(List *left, List *right, const Bitmapset *nullable);

Expr *build_equality(Expr *left, Expr *right);
