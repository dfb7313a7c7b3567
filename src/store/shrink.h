/*
 * shrink.h
 *    Gives free pages back to the system.  Only the file's end can go, so what lies there is copied lower.
 *
 * The caller holds ShareUpdateExclusiveLock on the table.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

/* If at least one page in so many is free, the length that the file could have; else InvalidBlockNumber. */
BlockNumber shrink_goal(Relation relation, int one_in);

/*
 * Copies a batch of the extents that lie past the goal, and returns whether more could follow.  Rows keep
 * their numbers, and nobody waits.  The old pages can be reclaimed once every snapshot sees this transaction.
 */
bool shrink_lower_extents(Relation relation, BlockNumber goal);

/*
 * Cuts the free pages off the file's end, if they are worth it and nobody else has the table open.  It then
 * keeps an exclusive lock, so commit at once.  Returns how many pages went.
 */
uint32 shrink_file(Relation relation);
