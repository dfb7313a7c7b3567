/*
 * table_view.h
 *    The rows of a table that a snapshot sees, as segments that any thread can read.
 */
#pragma once

#include "postgres.h"

#include "access/stratnum.h"
#include "fmgr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "engine/codec/value_set.h"

typedef struct TableView {
    uint32 extent_count; /* visible tail rows appear as further extents, held in memory */
    uint32 column_count;
    uint32 *extent_rows;
    Segment *segments; /* [extent * column_count + column] */
    ColumnView *views; /* for each column */
    /* For each extent: NULL if all its rows are live, else EXTENT_ROWS bits, set for those that are. */
    const uint64 **live;
    uint64 *first_rows;         /* for each extent, the number of its first row */
    const uint64 **row_numbers; /* for each extent of tail rows, all their numbers; NULL for others */
} TableView;

bool relation_is_aisle(Relation relation);
bool handler_is_aisle(Oid handler); /* of a table access method */

/*
 * Settles visibility, takes the predicate lock and counts the scan.  The view, with its memory and its
 * open files, lasts as long as the current memory context.  There may be no columns.
 */
TableView *table_view_open(Relation relation, Snapshot snapshot, const AttrNumber *attributes, int count);

/* The same, but even a small table's stored segments have their streams, and are not in memory. */
TableView *table_view_of_files(Relation relation, Snapshot snapshot, const AttrNumber *attributes, int count);

/*
 * For a column that is not natively ordered.  Clears, in blocks[extent], each block whose zone shows that
 * no row has `column <strategy> value`.  `compare` is the support function, in the column type's default
 * B-tree family, for the column's type and the value's.  Zones made in another collation, or another
 * version of it, clear nothing.
 */
void table_view_prune(TableView *view, int column, StrategyNumber strategy, FmgrInfo *compare, Oid collation,
                      Datum value, uint64 *blocks);
