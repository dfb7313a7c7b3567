/*
 * planner.h
 *    Plans a statement with the engine in it.
 */
#pragma once

#include "postgres.h"

#include "optimizer/planner.h"

/* Carves the query, and has `plan_rest` plan what is left.  `reads_aisle` is query_reads_aisle()'s answer. */
PlannedStmt *plan_with_engine(Query *query, bool reads_aisle, const char *text, int cursor_options,
                              ParamListInfo parameters, planner_hook_type plan_rest);
