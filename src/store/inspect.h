/*
 * inspect.h
 *    A table's layout as a snapshot sees it, for people.  The caller checks privileges.
 */
#pragma once

#include "postgres.h"

#include "nodes/bitmapset.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct TableSummary {
    int64 rows;
    int64 deleted_rows; /* deleted, replaced or aborted, and still taking up space */
    int64 tail_rows;
    int64 extents;
    int64 bytes;
} TableSummary;

TableSummary inspect_table(Relation relation, Snapshot snapshot);

typedef struct ZoneMap {
    int64 extent; /* its place among those seen, from 0 */
    const NameData *column;
    int64 rows;
    const char *minimum; /* NULL if unknown; a prefix ends in "..." */
    const char *maximum;
    int64 nulls;
    const char *encoding;
    int64 bytes;
} ZoneMap;

/* Calls `show` for each extent and each of the attributes that is stored in it. */
void inspect_zone_maps(Relation relation, Snapshot snapshot, const Bitmapset *attributes,
                       void (*show)(void *argument, const ZoneMap *zone), void *argument);
