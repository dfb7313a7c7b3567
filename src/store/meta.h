/*
 * meta.h
 *    Block 0 of a table, from which every other page is reached, and the row numbers that it hands out.
 */
#pragma once

#include "postgres.h"

#include "storage/itemptr.h"

#include "store/compat.h"
#include "store/page.h"

#define META_BLOCK 0
#define STATISTICS_PAGES 115

typedef enum LogName {
    LOG_DIRECTORY,
    LOG_TAIL,
    LOG_COUNT
} LogName;

/* A block number of 0 means that there is no such page yet. */
typedef struct Meta {
    uint64 next_row;
    uint64 dropped_rows; /* in facts that VACUUM has dropped */
    struct {
        BlockNumber first;
        BlockNumber last;
    } logs[LOG_COUNT];
    BlockNumber statistics[STATISTICS_PAGES];
} Meta;

/* Writes the meta page of an empty table into a new fork. */
void meta_create(SMgrRelation storage, const RelFileLocator *locator, ForkNumber fork, bool logged);

Meta meta_read(Relation relation);

/* One WAL record, to which the caller may add pages that it locked earlier. */
typedef struct MetaChange {
    Buffer buffer;
    GenericXLogState *record;
    Page page;
    Meta *meta;
} MetaChange;

MetaChange meta_begin_change(Relation relation);
void meta_finish_change(MetaChange *change);

/* The first of `count` row numbers that nobody else will get. */
uint64 meta_reserve_rows(Relation relation, uint32 count);

/* What this backend remembers of a table between statements.  Any cache invalidation may zero it. */
typedef struct TableHints {
    uint64 next_row; /* reserved and not yet used, up to end_row */
    uint64 end_row;
    BlockNumber tail_block; /* where its latest tail fact begins */
    uint32 tail_offset;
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
    return ItemPointerIsValid(tid) && ItemPointerGetOffsetNumber(tid) <= TID_BLOCK_ROWS;
}

static inline uint64 tid_row(ItemPointer tid)
{
    return (uint64)ItemPointerGetBlockNumber(tid) * TID_BLOCK_ROWS + ItemPointerGetOffsetNumber(tid) - 1;
}
