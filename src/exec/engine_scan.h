/*
 * engine_scan.h
 *    The plan node that runs a tree of algebra in the engine, and hands its rows to PostgreSQL.
 */
#pragma once

#include "postgres.h"

#include "commands/explain.h"

#include "engine/step/scan.h"
#include "plan/algebra.h"

#define ENGINE_SCAN_NAME "Aisle"

void engine_scan_init(void);

/* The scan's tuples are the `outputs`, which are columns of the tree.  The plan may want only the first few.
 */
CustomScan *engine_scan_create(Rel *rel, List *outputs, int column_count, bool is_read_in_part);

/* Whether a cursor on it moves backward without SCROLL, as one on PostgreSQL's scan or sort does. */
bool engine_scan_scrolls(const Rel *rel);

/* The engine's columns that make the node's scan tuple.  NIL unless it is an engine scan that has yet to run.
 */
List *engine_scan_outputs(PlanState *node);

/* The plan is to run for only some of its rows, which the planner did not know, as under SELECT INTO. */
void engine_scans_expect_stop(PlanState *top);

/* See early_stop.h.  It cannot once it has an outlet. */
bool engine_scan_may_run_again(const PlanState *node);

struct Outlet;
void engine_scan_divert(PlanState *node, struct Outlet *outlet);

/* NULL unless the node is an engine scan that has been given one, and can use it. */
struct PortalOutlet *engine_scan_portal(const PlanState *node);
void engine_scan_set_portal(PlanState *node, struct PortalOutlet *portal);

/* Forgets a run that an error has ended, once its subtransaction is rolled back. */
void engine_scan_discard(PlanState *node);

/* What one operator did, over all executions. */
typedef struct OperatorCounts {
    uint64 rows;
    ScanCounts blocks;
    uint64 spilled_bytes;
    bool done_by_scan;  /* a join whose keys filtered the scan, which left it nothing to do */
    uint64 moved_bytes; /* by an exchange */
    List *node_runs;    /* the grid's notes on each node that gave an exchange rows */
} OperatorCounts;

typedef struct RunCounts {
    OperatorCounts *operators; /* by Rel.id */
    int runs;
    int threads;
    size_t peak_memory;
    uint64 host_calls;
} RunCounts;

/* Adds what a run's steps did to lowering->counts. */
struct Lowering;
void count_operators(const struct Lowering *lowering, const Rel *rel);

/* explain.c.  `plans` are the scan and then its ancestors, which give parameters their names. */
void explain_algebra(const Rel *rel, int column_count, const RunCounts *counts, List *plans,
                     ExplainState *explain);
void explain_substitutes(List *notes, ExplainState *explain);
