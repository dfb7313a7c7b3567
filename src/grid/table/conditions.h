/*
 * conditions.h
 *    What nodes can test of a running plan's conditions, and which nodes can have rows that pass.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "grid/placement.h"

typedef struct NodeFilter {
    Bitmapset *places;
    const char *clause; /* "WHERE ...", or empty */
    bool is_whole;      /* the clause has every condition */
} NodeFilter;

NodeFilter filter_for_nodes(const Placement *placement, const List *conditions, const PlanState *plan);

/* Puts their values in place of the statement's parameters, and of such as now(), which cannot fail. */
Expr *with_safe_values(const Expr *expression, const PlanState *plan);

/* The conditions have no parameters.  For a replicated table it is the first place or none. */
Bitmapset *places_to_scan(const Placement *placement, List *conditions);
