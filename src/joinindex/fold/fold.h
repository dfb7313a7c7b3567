/*
 * fold.h
 *    Brings a join index's rows and record up to date, in the current transaction.  Nobody who writes or
 *    reads its tables waits for that.
 */
#pragma once

#include "postgres.h"

typedef enum FoldMode {
    FOLD_UNASKED, /* passes over an index that is locked */
    FOLD_ASKED,
    FOLD_REBUILD,
} FoldMode;

/* Returns whether anything is left to do: changes not yet committed, or facts that are still held. */
bool fold_join_index(Oid index, FoldMode mode);

/* For REFRESH WITH NO DATA.  The storage stays, since a snapshot that sees an old record needs its rows. */
void empty_join_index(Oid index);

/* Leaves the index unused until it is rebuilt, and lets its tables' facts go. */
void abandon_join_index(Oid index, const char *problem);

/*
 * For a change of its tables' placement: afterwards it has no changes pending, or is out of use.  The
 * caller may name a table that it has open, and knows that no statement is using.
 */
void fold_or_abandon(Oid index, Oid idle_table);

/* Raises an error if it could not be kept exact. */
void fold_check_definition(Oid index);

/* Builds it anew, unless it has been emptied, so that it holds no value that has gone from its tables. */
void renew_join_index(Oid index);
