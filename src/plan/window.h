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

/* Whether a group's rows must be sorted for the aggregate. */
bool aggregate_needs_order(const Aggref *aggregate);
