/*
 * erase.h
 *    Deletes rows of a relation that nobody else writes, past the executor and the triggers.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"
#include "utils/snapshot.h"

void erase_row(Relation relation, uint64 row, Snapshot snapshot);

/* Those that the snapshot sees.  Unlike TRUNCATE, it leaves older snapshots theirs. */
void erase_all_rows(Relation relation, Snapshot snapshot);
