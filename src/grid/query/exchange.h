/*
 * exchange.h
 *    The controller's side of an exchange.  All rows pass through it, and it keeps them until they are used.
 */
#pragma once

#include "exec/exchange.h"
#include "grid/catalog.h"

/* Gives planning and execution their callbacks. */
void grid_query_init(void);

/* What one node did for an exchange, over all executions. */
typedef struct NodeRun {
    NodeId node;
    uint64 rows;
    uint64 rows_inserted; /* there, and so not among those */
    double milliseconds;
    bool ranges_overlapped; /* see ranges.h */
} NodeRun;

/* explain.c */
void explain_exchange(const Rel *exchange, const OperatorCounts *counts, ExplainState *explain);
