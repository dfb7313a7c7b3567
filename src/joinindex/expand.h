/*
 * expand.h
 *    A query that names a join index reads its definition instead, as it would a view's.
 */
#pragma once

#include "postgres.h"

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

typedef struct Expansion {
    int count;
    bool has_row_security;
    PlannerInfo *root; /* gathers what inlined functions depend on */
} Expansion;

/* Changes a rewritten query in place. */
Expansion expand_join_indexes(Query *query);
void add_expansion_dependencies(PlannedStmt *statement, const Expansion *expansion);
