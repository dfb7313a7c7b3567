/*
 * carve.h
 *    Takes the parts that the engine can run out of a Query, and leaves PostgreSQL to plan the rest.
 *
 * Each part becomes a fragment.  In its place the Query reads a stand-in relation, for which the caller
 * later supplies the only path.  The final target list is always PostgreSQL's, so a function there runs
 * just for the rows that are returned.
 */
#pragma once

#include "plan/algebra.h"

typedef struct Fragment {
    Algebra algebra;
    Rel *rel;
    List *outputs; /* an expression for each column of the stand-in */
} Fragment;

typedef struct Carving {
    PlannerInfo *root; /* its glob gathers the plan's dependencies on inlined functions */
    List *fragments;
    List *feed_plans;

    const char *fell_back; /* why PostgreSQL does some of the work on Aisle tables, or NULL */
    bool uses_indexes;     /* lookups are left to PostgreSQL */
    const Query *cursor;   /* the top level, if WHERE CURRENT OF could name its row */
} Carving;

/* True also for a parent of Aisle partitions. */
bool query_reads_aisle(Query *query);

/* With no fragments yet. */
Carving *carving_create(Query *query, ParamListInfo parameters, int cursor_options, bool uses_indexes);

/* Changes the query in place, as PostgreSQL's planner does. */
void carve_query(Carving *carving, Query *query);

/* Range table entries that need no privileges, but make a cached plan lock these tables. */
List *locked_entries(List *tables);

/* NULL unless the entry is a stand-in. */
Fragment *fragment_for(const Carving *carving, const RangeTblEntry *entry);
