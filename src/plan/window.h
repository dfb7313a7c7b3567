/*
 * window.h
 *    Window functions, and the clauses that come down to one: DISTINCT ON and WITH TIES.
 */
#pragma once

#include "plan/translate.h"

/* Afterwards, translate_expression() turns the query's WindowFuncs into columns. */
void translate_windows(Scope *scope);
void translate_distinct_on(Scope *scope);

/* Keeps the rows that WITH TIES does, and those that its OFFSET skips. */
void translate_ties(Scope *scope);

Expr *window_value(const Scope *scope, const WindowFunc *function);

/* Adds row_number() or rank() to a REL_WINDOW, and returns its column. */
Expr *window_rank(Algebra *algebra, Rel *window, Oid function);
Expr *rank_at_most(Expr *rank, int64 most);

/* False if the key's type cannot be sorted, and the window must be thrown away. */
bool window_add_partition_key(Rel *window, Var *key, Oid equality);

/* Whether a group's rows must be sorted for the aggregate. */
bool aggregate_needs_order(const Aggref *aggregate);

/* Whether the order of its values is known not to show in the result. */
bool aggregate_takes_any_order(const Aggref *aggregate);
