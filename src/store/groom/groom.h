/*
 * groom.h
 *    Puts a table's rows in the order of its keys, empties its tail, and packs its extents.
 */
#pragma once

#include "postgres.h"

extern int aisle_groom_memory_kb;

typedef struct GroomRequest {
    Oid table;              /* one with storage; the caller has checked privileges */
    const char *only_where; /* or NULL */
    const char *alias;      /* the table's name in that condition */
    /* It leaves alone a locked table, rows that are being changed, and what would gain little. */
    bool is_unasked;
    void (*commit)(void); /* and start another transaction */
} GroomRequest;

/*
 * Call it at the start of a transaction, in a memory context that outlasts commits.  It returns at the start
 * of another.  A table that is gone, or is not Aisle's, is left alone.
 */
void groom_table(const GroomRequest *request);
