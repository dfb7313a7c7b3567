/*
 * change.h
 *    Deletes, updates and locks one row of a placed table, as the table access method's callbacks do.
 *
 * A replicated row is claimed on the first node, and the others then follow by its id.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

/* A row, and how the statement came by it. */
typedef struct RowChange {
    Relation relation;
    ItemPointer tid;
    CommandId command;
    Snapshot snapshot;
    Snapshot crosscheck;
    bool waits;
    TM_FailureData *failure;
} RowChange;

TM_Result placed_delete(const RowChange *change, bool changes_partition);
TM_Result placed_update(const RowChange *change, TupleTableSlot *slot, LockTupleMode *mode);
TM_Result placed_lock(const RowChange *change, TupleTableSlot *slot, LockTupleMode mode,
                      LockWaitPolicy policy, uint8 flags);

/* Locks those of the rows that it can without waiting, so that the command's changes of them can be held. */
void placed_lock_ahead(Relation relation, CommandId command, Snapshot snapshot, LockTupleMode mode,
                       const List *tids);

/* The same for all the rows, or else for none.  No rows may be held. */
bool placed_lock_all_ahead(Relation relation, CommandId command, Snapshot snapshot, LockTupleMode mode,
                           const List *tids);

/* For an attempt: raises an error unless it has locked all the rows, without waiting. */
void placed_lock_all(Relation relation, CommandId command, Snapshot snapshot, LockTupleMode mode,
                     const List *tids);

/* Takes back a row that was just inserted speculatively. */
void placed_withdraw(Relation relation, ItemPointer tid, CommandId command);

/* For rows that nodes have updated or deleted by themselves. */
void placed_count_removals(Relation relation, CommandId command, CmdType kind, uint64 rows);
