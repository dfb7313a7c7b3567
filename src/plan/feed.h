/*
 * feed.h
 *    Inputs that are not Aisle tables.  PostgreSQL plans and runs a query for each, and feeds the engine.
 */
#pragma once

#include "plan/algebra.h"

/* Marks a feed's query, which must not be carved again.  PostgreSQL no longer uses this value. */
#define FEED_SOURCE QSRC_PARSER

/* A REL_GET of this entry of the query's range table, or with index 0 of one row with no columns. */
Rel *feed_create(const Query *query, int index);

/* The same, for an entry that reads this recursive WITH query. */
Rel *feed_create_recursive(const Query *query, int index, const CommonTableExpr *source);

/* The expressions of a function or VALUES in FROM. */
List *fed_expressions(const RangeTblEntry *entry);

/* Whether an expression or a subquery uses nothing of the queries around it, and locks no rows. */
bool stands_alone(void *part);

/* Plans each feed, for the columns that are used and with the conditions just above it. */
Rel *plan_feeds(Rel *rel);

/* The plans of all the feeds in a tree. */
List *feed_plans(const Rel *rel);

/* The name of a column of any REL_GET. */
char *get_column_name(const Rel *get, int position);
