/*
 * deferral.h
 *    Errors as values, for work that the engine does before it knows whether a row will ask for the result.
 *
 * aisle.error_of(x) is the error that evaluating x raises, as text, or null.  aisle.raise_again(text) raises
 * it.
 */
#pragma once

#include "plan/algebra.h"

/* A function of the extension with one argument. */
Oid aisle_function(const char *name, Oid argument);

bool is_error_of(Oid function);
bool is_raise_again(Oid function);

/* Whether the expression may raise an error, or overflow an integer or a date. */
bool may_fail(void *expression);
bool tree_may_fail(const Rel *rel);

Expr *build_error_of(Expr *expression);

/* The value, if the error's text is null. */
Expr *build_unless_failed(Expr *error, Expr *value);

/*
 * For a correlated group with no keys, which will be computed for keys that no outer row has.  Changes it,
 * and the expressions over its columns, so that an aggregate's error is raised only where its value is used.
 * False if the group may still raise an error, apart from an overflow.
 */
bool defer_group_errors(Algebra *algebra, Rel *group, List **expressions);

/* Whether a REL_LET can keep any error of this tree for the first row that asks for its result. */
bool may_run_unasked(const Rel *definition);

bool raises_kept_error(void *expression);
bool tree_defers_errors(const Rel *rel);
