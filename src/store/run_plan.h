/*
 * run_plan.h
 *    Runs a planned query to its end, in the active snapshot.
 */
#pragma once

#include "postgres.h"

#include "executor/executor.h"
#include "utils/snapmgr.h"

/* Returns the number of rows that it processed. */
static inline uint64 run_plan(PlannedStmt *plan, const char *text, DestReceiver *receiver)
{
    QueryDesc *query =
        CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, receiver, NULL, NULL, 0);

    ExecutorStart(query, 0);
#if PG_VERSION_NUM >= 180000
    ExecutorRun(query, ForwardScanDirection, 0);
#else
    ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
    ExecutorFinish(query);

    uint64 rows = query->estate->es_processed;

    ExecutorEnd(query);
    FreeQueryDesc(query);
    return rows;
}
