/*
 * choice.h
 *    Puts join indexes in the place of the parts of a query that they answer more cheaply.
 */
#pragma once

#include "joinindex/match/match.h"
#include "plan/substitute.h"

bool table_has_join_indexes(Oid table);
Rel *choose_join_indexes(Substitution *substitution, Rel *rel, const Bitmapset *needed);

/* What the choice goes by.  The advisor predicts with the same. */

double part_cost(Algebra *algebra, const Part *part, const Rel *block);

/* With no pending changes.  Negative if the index lacks something. */
double match_cost(Match *match, IndexRows rows);
struct Select plain_rows(const Backlog *backlog, List *values);

/* What that cost must not exceed. */
double match_budget(const Match *match, double tables_cost);
