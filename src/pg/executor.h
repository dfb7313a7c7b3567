/*
 * executor.h
 *    Runs plans and uses indexes, in the same way on every version of PostgreSQL.
 */
#pragma once

#include "postgres.h"

#include "access/genam.h"
#include "executor/executor.h"

/* What ExecutorRun() and its hook take after the count. */
#if PG_VERSION_NUM >= 180000
#define RUN_PARAMETERS
#define RUN_ARGUMENTS
#define RUN_ONCE
#else
#define RUN_PARAMETERS , bool once
#define RUN_ARGUMENTS , once
#define RUN_ONCE , true
#endif

/* Every attribute of the row is filled in. */
typedef void (*TakeRow)(TupleTableSlot *row, void *argument);

/* Runs it to its end in the active snapshot, and returns how many rows it processed.  `take` may be NULL. */
uint64 run_plan(PlannedStmt *plan, const char *text, TakeRow take, void *argument);

IndexScanDesc index_scan_begin(Relation table, Relation index, Snapshot snapshot, int key_count);

/* With `is_doubtful`, it reports a key that may be taken, and neither waits nor fails. */
void insert_index_entries(ResultRelInfo *table, TupleTableSlot *row, EState *estate, bool *is_doubtful);

/* Byte for byte. */
bool column_differs(TupleTableSlot *old, TupleTableSlot *new, AttrNumber number);
