/*
 * index.h
 *    A placed table's indexes.  On the controller they stay empty, and their scans go to the nodes' indexes.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

/*
 * Diverts the index's scans and inserts while it stays open.  PostgreSQL has no hook for that, but it opens
 * an index, and then calls the table's access method, before it does either.
 */
void forward_index(Relation index);

IndexFetchTableData *placed_index_fetch_begin(Relation relation);
void placed_index_fetch_end(IndexFetchTableData *state);
bool placed_index_fetch(IndexFetchTableData *state, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot);

/* Whether an index has an expression or a condition that nodes lack.  It may refuse a row, so each must be
 * formed here. */
bool indexes_need_controller(Relation relation);

/* Stands in for the scan that builds an index. */
double placed_index_build(Relation relation, Relation index, struct IndexInfo *info);
