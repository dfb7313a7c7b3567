/*
 * writers.h
 *    Tells which of the controller's transactions a stamp stands for, and stamps facts as if one of them had.
 */
#pragma once

#include "postgres.h"

#include "grid/move/cargo.h"
#include "store/stamp.h"

typedef struct Writers Writers;

/* NULL if every snapshot that matters sees all that has committed. */
Writers *writers_read(const Cargo *cargo);

/* For a transaction of this server that has committed.  It may be NO_WRITER. */
int64 writer_of(Writers *writers, TransactionId xid);

/* Facts that get the stamp before the second call are seen only by the snapshots that see the writer. */
Stamp stamp_begin_as(const Cargo *cargo, int64 writer);
void stamp_end_as(const Cargo *cargo, int64 writer);
