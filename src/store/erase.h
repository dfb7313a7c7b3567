/*
 * erase.h
 *    Deletes rows of a relation that nobody else writes, past the executor and the triggers.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "store/stamp.h"

void erase_row(Relation relation, uint64 row, Snapshot snapshot);

/* For a file that nobody else reads yet.  Nothing is checked, and no rollback undoes another's or a frozen
 * stamp. */
void erase_unshared_rows(Relation relation, Stamp stamp, uint64 first_row, uint32 rows);

/* All its rows, for every snapshot and for good. */
void erase_unshared_file(Relation relation);

/* Those that the snapshot sees.  Unlike TRUNCATE, it leaves older snapshots theirs. */
void erase_all_rows(Relation relation, Snapshot snapshot);
