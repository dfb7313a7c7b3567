/*
 * report.h
 *    What the connection's latest COPY into an Aisle table did, whether or not it succeeded.
 */
#pragma once

#include "postgres.h"

typedef struct CopyReport {
    Oid table; /* InvalidOid before the first */
    uint64 fast_rows;
    uint64 extents;
    const char *refusal; /* why the fast path did not take it, or NULL */
} CopyReport;

extern CopyReport last_copy;
