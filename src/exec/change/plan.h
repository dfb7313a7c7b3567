/*
 * plan.h
 *    The allow-list of statements that are tried in batches, and their plans.
 */
#pragma once

#include "postgres.h"

#include "nodes/plannodes.h"

#include "plan/carve.h"

/* A cheap test, before the planner uses the query up.  If `is_required`, its size does not count. */
bool change_may_be_batched(const Query *query, bool is_required);

/*
 * Puts a batched change on top of PostgreSQL's plan for the query, if the engine can do all of it and the
 * rows are many.  Returns whether it did.
 */
bool change_plan_batches(PlannedStmt *statement, Query *query, Carving *carving, bool is_required);
