/*
 * join_keys.h
 *    Finds, in a join that PostgreSQL runs, a small input whose keys can filter a table's scan.
 */
#pragma once

#include "postgres.h"

#include "nodes/pathnodes.h"

/*
 * The smallest other table or VALUES list that each of the table's rows must match to matter, and that can be
 * read a second time.  `equalities` gets the conditions between their columns.  NULL if there is none worth
 * reading.
 */
RelOptInfo *find_key_source(PlannerInfo *root, RelOptInfo *table, List **equalities);
