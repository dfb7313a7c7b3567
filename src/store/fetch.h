/*
 * fetch.h
 *    Finds a row by its TID.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* The slot gets a copy of the row. */
bool fetch_row(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot);

/* Drops what fetches remember.  For when a transaction ends, a subtransaction fails, or rows are renumbered.
 */
void fetch_forget(void);
