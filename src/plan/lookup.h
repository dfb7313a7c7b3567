/*
 * lookup.h
 *    Recognizes queries that fetch a few rows through indexes.  PostgreSQL runs those faster than the engine.
 */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"

/*
 * Whether equalities among the conditions pick a few of the table's rows through one of its indexes, given
 * the rows of the `known` relations.  `index` is the table's place in the range table.
 */
bool table_is_looked_up(Oid table, Index index, List *conditions, const Bitmapset *known);

/* Whether every table in the level's FROM is looked up, by constants or from another that is. */
bool query_is_lookup(const Query *query);
