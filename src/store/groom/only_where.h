/*
 * only_where.h
 *    Narrows a groom to the units that hold a row for which a user's condition is true.
 */
#pragma once

#include "postgres.h"

#include "store/groom/survey.h"

/* The raw parse tree of text that must be one expression.  `clause` names it in errors. */
Node *condition_parse(const char *text, const char *clause);

/* A list of Unit.  It runs as the current user's own SELECT would, with the table known as `alias`. */
List *only_where_units(const Survey *survey, const char *text, const char *alias);
