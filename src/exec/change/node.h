/*
 * node.h
 *    The plan node that tries a change in batches, and otherwise runs PostgreSQL's plan for it.
 */
#pragma once

#include "postgres.h"

#include "nodes/plannodes.h"

#include "exec/change/targets.h"

void change_node_init(void);

/* The scan's outputs are a ChangeQuery's values, then its row and its action. */
Plan *change_node_create(ModifyTable *by_rows, CustomScan *scan, const ChangeRules *rules);
