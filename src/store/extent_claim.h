/*
 * extent_claim.h
 *    Removes a whole extent with one fact in each of its leaves, if nobody is in the way.  It never waits.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"
#include "utils/snapshot.h"

struct Mark;

/*
 * Whether the rows have a running fact or have been moved.  With a snapshot, this transaction's own facts do
 * not count, but any removal that the snapshot does not see does.
 */
bool extent_is_busy(Relation relation, uint64 first_row, uint64 end_row, Snapshot snapshot);

/* Adds the mark, which is about a run of rows, unless they are busy. */
bool extent_claim(Relation relation, const struct Mark *mark, Snapshot snapshot);

/* For a DELETE that has no triggers and no RETURNING, and is not SERIALIZABLE.  False if it must go row by
 * row. */
bool extent_delete(Relation relation, uint64 first_row, uint32 rows, uint32 live_rows, CommandId command,
                   Snapshot snapshot);
