/*
 * upsert.h
 *    Learns at once, for a batch of ON CONFLICT's rows, which have a conflict, so that the executor's
 * questions about each need no node.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "grid/table/new_rows.h"

typedef struct Upsert Upsert;

/* NULL unless the statement suits.  It lasts as long as the current memory context. */
Upsert *upsert_begin(ModifyTableState *change);

/* The executor takes the batch's rows in order, each after upsert_take().  The last batch is settled too. */
void upsert_foresee(Upsert *upsert, NewRows *rows);
void upsert_take(Upsert *upsert, uint32 row);
void upsert_settle(Upsert *upsert);

/*
 * For the row that the executor has now.  NULL if nodes must be asked, and otherwise the row with its key,
 * or an invalid TID if there is none.  Under DO UPDATE that row is locked, though not its key.
 */
const ItemPointerData *upsert_conflict(Relation relation);
bool upsert_has_locked(Relation relation, ItemPointer tid, LockTupleMode mode);
