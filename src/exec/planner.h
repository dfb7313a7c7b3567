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

/* Gives a stand-in, or an Aisle table that PostgreSQL plans around, its path through the engine. */
void add_engine_path(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry);

/* Whether the statement reads Aisle tables.  If so, sets why PostgreSQL does some of that work, or NULL. */
bool statement_reads_aisle(const PlannedStmt *statement, const char **fell_back);

/* Only such a statement keeps a node that is attached to it, and not in a parallel worker. */
void statement_attach(PlannedStmt *statement, Node *attachment);
Node *statement_attachment(const PlannedStmt *statement);
