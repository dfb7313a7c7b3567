/*
 * deleted_copy.h
 *    Copies into another table the rows that one command of this transaction has deleted.
 *
 * The facts say which those are, so the delete may have waited, rechecked and followed grooms as it pleased.
 * An extent that it emptied is copied as bytes.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct DeletedCopy {
    Relation source;
    Relation target;

    /* For each attribute of the target, the source's of the same type, or 0 for nulls.  Not all are 0. */
    const AttrNumber *columns;

    Snapshot snapshot; /* taken after the delete, but with its command id, so that it still sees the rows */
    CommandId command; /* for the new rows */

    /* Gets each new row once it is stored, to check and index it.  May be NULL. */
    void (*visit)(void *argument, TupleTableSlot *row);
    void *argument;
} DeletedCopy;

/* Returns the number of rows. */
uint64 copy_deleted_rows(const DeletedCopy *copy);
