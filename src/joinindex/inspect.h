/*
 * inspect.h
 *    The state of a join index in the active snapshot, for its view and for aisle check.
 */
#pragma once

#include "postgres.h"

typedef struct IndexState {
    const char *kind;    /* NULL if it is no join index */
    List *tables;        /* Oids */
    const char *problem; /* why it cannot be used, or NULL; then the rest is not set */
    int64 pending_changes;
    int64 wrong_rows; /* or groups */
} IndexState;

/* With `verifies` it computes the definition, and counts the rows that differ. */
IndexState inspect_join_index(Oid index, bool verifies);
