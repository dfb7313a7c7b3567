/*
 * expand.h
 *    A query that names a join index reads its definition instead, as it would a view's.
 */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"

/* Changes a rewritten query in place.  Returns whether the plan now depends on row security. */
bool expand_join_indexes(Query *query);
