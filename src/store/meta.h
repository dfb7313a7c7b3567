/*
 * meta.h
 *    Block 0 of a table, and the row numbers that it hands out.
 */
#pragma once

#include "postgres.h"

#include "storage/itemptr.h"

#include "pg/compat.h"
#include "store/hold.h"
#include "store/page.h"

#define META_BLOCK 0
#define STATISTICS_PAGES 115

/* A block number of 0 means that there is no such page yet. */
typedef struct Meta {
    uint64 next_row;
    int64 rows; /* these two are estimates */
    int64 tail_rows;
    BlockNumber directory; /* the page that takes the next description */
    BlockNumber free_map;
    uint32 free_pages;
    Hold hold;
    BlockNumber statistics[STATISTICS_PAGES];
} Meta;

#define META_OFFSET(field) (sizeof(PageHead) + offsetof(Meta, field))

/* Writes the meta page and the root of an empty table into a new fork. */
void meta_create(SMgrRelation storage, const RelFileLocator *locator, ForkNumber fork, bool logged);

Meta meta_read(Relation relation);

typedef struct MetaChange {
    Relation relation;
    Buffer buffer;
    Meta meta; /* a copy, which the caller changes */
} MetaChange;

MetaChange meta_begin_change(Relation relation);
void meta_finish_change(MetaChange *change);

/* The first of `count` row numbers that nobody else will get. */
uint64 meta_reserve_rows(Relation relation, uint32 count);

#define LEAF_HINTS 4

typedef struct LeafHint {
    uint64 low;
    uint64 high;
    BlockNumber block;
} LeafHint;

/* What this backend remembers of a table between statements.  Any cache invalidation may zero it. */
typedef struct TableHints {
    uint64 next_row; /* reserved and not yet used, up to end_row */
    uint64 end_row;
    TransactionId holder; /* has a FACT_HELD on those */
    LeafHint leaves[LEAF_HINTS];
    uint32 leaves_found;
    int64 known_rows;     /* Meta.rows, when this backend last changed it */
    int64 uncounted_rows; /* still to be added to the meta page */
    int64 uncounted_tail_rows;
} TableHints;

TableHints *table_hints(Relation relation);

#define TID_BLOCK_ROWS 256
#define ROW_NUMBER_LIMIT ((uint64)MaxBlockNumber * TID_BLOCK_ROWS)

static inline void tid_from_row(ItemPointer tid, uint64 row)
{
    ItemPointerSet(tid, (BlockNumber)(row / TID_BLOCK_ROWS), (OffsetNumber)(row % TID_BLOCK_ROWS + 1));
}

static inline bool tid_names_row(ItemPointer tid)
{
    return ItemPointerIsValid(tid) && ItemPointerGetBlockNumber(tid) < MaxBlockNumber &&
           ItemPointerGetOffsetNumber(tid) <= TID_BLOCK_ROWS;
}

static inline uint64 tid_row(ItemPointer tid)
{
    return (uint64)ItemPointerGetBlockNumber(tid) * TID_BLOCK_ROWS + ItemPointerGetOffsetNumber(tid) - 1;
}
