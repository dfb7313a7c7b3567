/*
 * feed.h
 *    Inputs that are not Aisle tables.  PostgreSQL plans and runs a query for each, and feeds the engine.
 */
#pragma once

#include "plan/algebra.h"

/* A REL_GET of this entry of the query's range table, or with index 0 of one row with no columns. */
Rel *feed_create(const Query *query, int index);

/* Plans each feed, for the columns that are used and with the conditions just above it. */
Rel *plan_feeds(Rel *rel);

/* The plans of all the feeds in a tree. */
List *feed_plans(const Rel *rel);

/* The name of a column of any REL_GET. */
char *get_column_name(const Rel *get, int position);
