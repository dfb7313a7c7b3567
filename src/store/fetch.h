/*
 * fetch.h
 *    Finds a row by its TID.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

/* Sets the callbacks that fetch rows, for the executor and for indexes. */
void fetch_set_callbacks(TableAmRoutine *routine);

/* The slot is an aisle slot, or NULL to ask only whether the snapshot sees the row. */
bool fetch_row(Relation relation, uint64 row, Snapshot snapshot, TupleTableSlot *slot);

/* A slot for the table, good until the next call. */
TupleTableSlot *fetch_scratch_slot(Relation relation);

/* Drops what fetches remember.  For when a transaction ends, a subtransaction fails, or rows are renumbered.
 */
void fetch_forget(void);
