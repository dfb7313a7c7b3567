/*
 * table_rows.h
 *    Lets an engine scan of one table stand where a sequential scan would: under a change, a row lock or a
 *    cursor.
 *
 * Its tuples then have the table's shape and their TIDs, and only the columns that the plan needs are not
 * null.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "engine/step/scan.h"

/*
 * Makes the plan one of those.  Its outputs are for `vars`, and then the row's number.  `taken` are the
 * conditions that the engine tests.  If `deletes_all`, every row that passes them is to be deleted, and
 * nothing else done.
 */
void table_rows_plan(CustomScan *plan, Index table, List *vars, List *taken, bool deletes_all);

typedef struct TableRows TableRows;

/* NULL for any other engine scan. */
TableRows *table_rows_begin(CustomScanState *scan);

/* Where the engine's outputs go, and from where table_rows_store() takes them. */
TupleTableSlot *table_rows_outputs(const TableRows *rows);

/* Fills the scan's slot from outputs, or empties it. */
TupleTableSlot *table_rows_store(TableRows *rows, TupleTableSlot *outputs);

/* For EvalPlanQual: whether a row of the table passes the engine's conditions. */
bool table_rows_recheck(TableRows *rows, TupleTableSlot *slot);

/* Deletes the extents that pass whole, if it may, so that the prepared step does not read them. */
void table_rows_delete_extents(TableRows *rows, Step *step);
