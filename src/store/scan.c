/*
 * scan.c
 *    Lists the visible rows as pieces, in the order of their numbers, and steps through them or samples them.
 *
 * Parallel workers each make their own list, and share the number of the first row that nobody has taken.
 * Only under an MVCC snapshot is a piece of the tail sure to have the same rows when it is read as when it
 * was listed.
 */
#include "postgres.h"

#include "access/skey.h"
#include "access/tsmapi.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif

#include "store/meta.h"
#include "store/pending.h"
#include "store/row_cursor.h"
#include "store/row_facts.h"
#include "store/scan.h"

#define TAIL_PIECE_BYTES 65536

/* An extent, or rows of the tail that follow each other. */
typedef struct Piece {
    Found found; /* of the tail: first_row and live_rows */
    uint64 end_row;
    int64 first; /* ordinal */
    bool is_tail;
} Piece;

typedef struct SharedScan {
    ParallelTableScanDescData base;
    pg_atomic_uint64 next_row;
} SharedScan;

typedef struct RowScan {
    TableScanDescData base;
    MemoryContext context;
    RowCursor *cursor; /* NULL until the pieces are listed */
    Piece *pieces;
    int64 piece_count;
    int64 piece_capacity;
    int64 rows;

    const Piece *loaded;
    uint16 *live_rows; /* of a loaded extent with a mask */
    int32 loaded_rows;
    bool has_unseen_removals;

    int64 piece; /* of the row last returned; -1 before the first and piece_count after the last */
    int32 index; /* among the piece's live rows */

    int64 ordinal; /* these are for sampling */
    int64 end;
    BlockNumber sample_block;
    BlockNumber analyzed_blocks;
    double dead_rows_a_block;
} RowScan;

/* A Dirty snapshot judges each row as it comes, and so finds one that was moved after the listing. */
static Snapshot snapshot_of(const RowScan *scan)
{
    if (scan->base.rs_flags & SO_TYPE_ANALYZE)
        return SnapshotSelf;
    return scan->base.rs_snapshot->snapshot_type == SNAPSHOT_DIRTY ? SnapshotAny : scan->base.rs_snapshot;
}

static void add_piece(RowScan *scan, const Found *found)
{
    if (scan->piece_count == scan->piece_capacity) {
        scan->piece_capacity *= 2;
        scan->pieces = repalloc_huge(scan->pieces, scan->piece_capacity * sizeof(Piece));
    }

    Piece *piece = &scan->pieces[scan->piece_count++];

    *piece = (Piece){*found, 0, scan->rows, found->tuple != NULL};
    piece->found.live = found_copy_mask(found);
}

static void list_pieces(RowScan *scan)
{
    Relation relation = scan->base.rs_rd;
    MemoryContext outer = MemoryContextSwitchTo(scan->context);
    Walk *walk = walk_begin(relation, snapshot_of(scan), 0, ROW_NUMBER_LIMIT);
    size_t piece_bytes = TAIL_PIECE_BYTES;

    pending_flush_visible(relation, snapshot_of(scan));
    PredicateLockRelation(relation, snapshot_of(scan));
    walk_skip_values(walk);
    scan->piece_capacity = 8;
    scan->pieces = palloc(scan->piece_capacity * sizeof(Piece));
    for (const Found *found; (found = walk_next(walk));) {
        if (found->tuple && piece_bytes < TAIL_PIECE_BYTES) {
            scan->pieces[scan->piece_count - 1].found.live_rows++;
        } else {
            add_piece(scan, found);
            piece_bytes = 0;
        }
        piece_bytes += found->tuple ? found->tuple->t_len : TAIL_PIECE_BYTES;
        scan->pieces[scan->piece_count - 1].end_row = found->first_row + found->rows;
        scan->rows += found->live_rows;
    }
    walk_end(walk);
    scan->cursor =
        row_cursor_create(relation, scan->base.rs_flags & SO_TYPE_ANALYZE ? CURSOR_ANALYZE : CURSOR_SCAN);
    MemoryContextSwitchTo(outer);
}

/* Not done at the start: EXPLAIN and TID scans begin scans that they never read. */
static inline RowScan *listed(TableScanDesc base)
{
    RowScan *scan = (RowScan *)base;

    if (UNLIKELY(!scan->cursor))
        list_pieces(scan);
    return scan;
}

static void load_extent(RowScan *scan, const Found *found)
{
    row_cursor_open(scan->cursor, scan->base.rs_rd, &found->extent, found->stamp);
    scan->has_unseen_removals = found->has_unseen_removals;
    scan->loaded_rows = (int32)found->live_rows;
    if (!found->live)
        return;
    if (!scan->live_rows)
        scan->live_rows = palloc(EXTENT_ROWS * sizeof(uint16));
    for (int i = 0, count = 0; i < EXTENT_WORDS; i++)
        for (uint64 word = found->live[i]; word != 0; word &= word - 1)
            scan->live_rows[count++] = (uint16)(i * 64 + pg_rightmost_one_pos64(word));
}

static void load_tail(RowScan *scan, uint64 first_row, uint64 end_row)
{
    Walk *walk = walk_begin(scan->base.rs_rd, snapshot_of(scan), first_row, end_row);

    row_cursor_clear(scan->cursor);
    scan->has_unseen_removals = false;
    scan->loaded_rows = 0;
    for (const Found *found; (found = walk_next(walk));) {
        if (found->tuple) {
            row_cursor_add(scan->cursor, found);
            scan->has_unseen_removals |= found->has_unseen_removals;
            scan->loaded_rows++;
        }
    }
    walk_end(walk);
}

static void load_piece(RowScan *scan, const Piece *piece, uint64 first_row)
{
    if (scan->loaded == piece && !scan->base.rs_parallel)
        return;

    MemoryContext outer = MemoryContextSwitchTo(scan->context);

    scan->loaded = NULL;
    if (piece->is_tail)
        load_tail(scan, Max(first_row, piece->found.first_row), piece->end_row);
    else
        load_extent(scan, &piece->found);
    scan->loaded = piece;
    MemoryContextSwitchTo(outer);
}

static void store_loaded(RowScan *scan, int32 index, TupleTableSlot *slot)
{
    row_cursor_store(scan->cursor, scan->loaded->found.live ? scan->live_rows[index] : (uint32)index, slot);
}

/* False if the row has gone since it was listed. */
static bool store_row(RowScan *scan, int64 ordinal, TupleTableSlot *slot)
{
    int64 low = 0, high = scan->piece_count - 1;

    while (low < high) {
        int64 middle = (low + high + 1) / 2;

        if (scan->pieces[middle].first <= ordinal)
            low = middle;
        else
            high = middle - 1;
    }
    load_piece(scan, &scan->pieces[low], 0);
    if (ordinal - scan->loaded->first >= scan->loaded_rows)
        return false;
    store_loaded(scan, (int32)(ordinal - scan->loaded->first), slot);
    return true;
}

bool scan_has_unseen_removals(TableScanDesc scan)
{
    return ((RowScan *)scan)->has_unseen_removals;
}

static void rewind_scan(RowScan *scan)
{
    scan->piece = -1;
    scan->sample_block = InvalidBlockNumber;
    if (scan->base.rs_flags & SO_TYPE_SEQSCAN)
        pgstat_count_heap_scan(scan->base.rs_rd);
}

/*
 * ANALYZE replaces the count of dead rows that autovacuum goes by, so it is given that count back.  Rows that
 * were tidied away cannot be sampled, yet their pages and index entries still wait for VACUUM.
 */
static double unvacuumed_rows(Relation relation)
{
    const PgStat_StatTabEntry *entry = pgstat_fetch_stat_tabentry(RelationGetRelid(relation));

#if PG_VERSION_NUM >= 160000
    return entry ? (double)entry->dead_tuples : 0;
#else
    return entry ? (double)entry->n_dead_tuples : 0;
#endif
}

static TableScanDesc begin_scan(Relation relation, Snapshot snapshot, int key_count, ScanKey keys,
                                ParallelTableScanDesc parallel, uint32 flags)
{
    if (key_count > 0)
        elog(ERROR, "scans of aisle tables take no keys");

    RowScan *scan = palloc0(sizeof *scan);

    RelationIncrementReferenceCount(relation);
    scan->base.rs_rd = relation;
    scan->base.rs_snapshot = snapshot;
    scan->base.rs_flags = flags;
    scan->base.rs_parallel = parallel;
    scan->context = AllocSetContextCreate(CurrentMemoryContext, "aisle scan", ALLOCSET_DEFAULT_SIZES);
    if (flags & SO_TYPE_ANALYZE) {
        scan->analyzed_blocks = RelationGetNumberOfBlocks(relation);
        scan->dead_rows_a_block = unvacuumed_rows(relation) / scan->analyzed_blocks;
    }
    rewind_scan(scan);
    return &scan->base;
}

static void end_scan(TableScanDesc scan)
{
    RelationDecrementReferenceCount(scan->rs_rd);
    if (scan->rs_flags & SO_TEMP_SNAPSHOT)
        UnregisterSnapshot(scan->rs_snapshot);
    MemoryContextDelete(((RowScan *)scan)->context);
    pfree(scan);
}

static void rescan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy, bool allow_sync,
                   bool allow_page_mode)
{
    RowScan *scan = (RowScan *)base;

    /* Logical replication starts again after a wait, to find what the other transaction wrote. */
    if (scan->cursor && !IsMVCCSnapshot(base->rs_snapshot)) {
        MemoryContextReset(scan->context);
        *scan = (RowScan){*base, scan->context};
    }
    rewind_scan(scan);
}

/* Loads the next piece that no other worker has. */
static void take_shared_piece(RowScan *scan)
{
    pg_atomic_uint64 *shared = &((SharedScan *)scan->base.rs_parallel)->next_row;
    uint64 first_row = pg_atomic_read_u64(shared);

    for (scan->piece = Max(scan->piece, 0); scan->piece < scan->piece_count;) {
        const Piece *piece = &scan->pieces[scan->piece];

        if (piece->end_row <= first_row) {
            scan->piece++;
        } else if (pg_atomic_compare_exchange_u64(shared, &first_row, piece->end_row)) {
            load_piece(scan, piece, first_row);
            return;
        }
    }
}

static bool is_on_piece(const RowScan *scan)
{
    return scan->piece >= 0 && scan->piece < scan->piece_count;
}

/* As in heap, a scan that has run off either end starts again from the end that it is asked for. */
static bool step_to_piece(RowScan *scan, int step)
{
    if (scan->base.rs_parallel) {
        take_shared_piece(scan);
    } else {
        scan->piece = is_on_piece(scan) ? scan->piece + step : step > 0 ? 0 : scan->piece_count - 1;
        if (is_on_piece(scan))
            load_piece(scan, &scan->pieces[scan->piece], 0);
    }
    scan->index = step > 0 ? 0 : scan->loaded_rows - 1;
    return is_on_piece(scan);
}

/* A Dirty snapshot is told whom to wait for, row by row. */
static bool passes_dirty_snapshot(TableScanDesc scan, TupleTableSlot *slot)
{
    RowFacts facts;

    row_facts_read(scan->rs_rd, tid_row(&slot->tts_tid), &facts, NULL);
    return row_is_visible(scan->rs_rd, tid_row(&slot->tts_tid), &facts, scan->rs_snapshot);
}

static bool next_row(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
    RowScan *scan = listed(base);
    int step = ScanDirectionIsBackward(direction) ? -1 : 1;

    do {
        scan->index += step;
        while (!is_on_piece(scan) || scan->index < 0 || scan->index >= scan->loaded_rows) {
            if (!step_to_piece(scan, step)) {
                ExecClearTuple(slot);
                return false;
            }
        }
        store_loaded(scan, scan->index, slot);
    } while (UNLIKELY(base->rs_snapshot->snapshot_type == SNAPSHOT_DIRTY) &&
             !passes_dirty_snapshot(base, slot));
    pgstat_count_heap_getnext(base->rs_rd);
    return true;
}

static Size estimate_shared_scan(Relation relation)
{
    return sizeof(SharedScan);
}

static Size initialize_shared_scan(Relation relation, ParallelTableScanDesc shared)
{
#if PG_VERSION_NUM >= 180000
    shared->phs_locator = RELATION_LOCATOR(relation);
#else
    shared->phs_relid = RelationGetRelid(relation);
#endif
    shared->phs_syncscan = false;
    pg_atomic_init_u64(&((SharedScan *)shared)->next_row, 0);
    return sizeof(SharedScan);
}

static void reinitialize_shared_scan(Relation relation, ParallelTableScanDesc shared)
{
    pg_atomic_write_u64(&((SharedScan *)shared)->next_row, 0);
}

bool choose_sample_block(SampleScanState *state, uint64 rows, BlockNumber *block)
{
    BlockNumber blocks = (BlockNumber)((rows + TID_BLOCK_ROWS - 1) / TID_BLOCK_ROWS);

    if (blocks == 0)
        return false;
    *block =
        state->tsmroutine->NextSampleBlock ? state->tsmroutine->NextSampleBlock(state, blocks) : *block + 1;
    return *block < blocks;
}

static bool next_sample_block(TableScanDesc base, SampleScanState *state)
{
    RowScan *scan = listed(base);

    return choose_sample_block(state, scan->rows, &scan->sample_block);
}

static bool next_sample_row(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot)
{
    RowScan *scan = (RowScan *)base;
    int64 first = (int64)scan->sample_block * TID_BLOCK_ROWS;
    OffsetNumber rows = (OffsetNumber)Min(scan->rows - first, TID_BLOCK_ROWS);
    OffsetNumber offset = state->tsmroutine->NextSampleTuple(state, scan->sample_block, rows);

    CHECK_FOR_INTERRUPTS();
    if (!OffsetNumberIsValid(offset)) {
        ExecClearTuple(slot);
        return false;
    }
    store_row(scan, first + offset - 1, slot);
    pgstat_count_heap_getnext(base->rs_rd);
    return true;
}

/* ANALYZE picks among the file's blocks and scales up by their number, so each stands for an equal share. */
static bool begin_analyzed_block(TableScanDesc base, BlockNumber block)
{
    RowScan *scan = listed(base);

    scan->ordinal = (int64)((Wide)scan->rows * block / scan->analyzed_blocks) - 1;
    scan->end = (int64)((Wide)scan->rows * (block + 1) / scan->analyzed_blocks);
    return true;
}

#if PG_VERSION_NUM >= 170000
static bool next_analyzed_block(TableScanDesc scan, ReadStream *stream)
{
    BufferAccessStrategy strategy;
    BlockNumber block = read_stream_next_block(stream, &strategy);

    return block != InvalidBlockNumber && begin_analyzed_block(scan, block);
}
#else
static bool next_analyzed_block(TableScanDesc scan, BlockNumber block, BufferAccessStrategy strategy)
{
    return begin_analyzed_block(scan, block);
}
#endif

static bool next_analyzed_row(TableScanDesc base, TransactionId oldest_xmin, double *live_rows,
                              double *dead_rows, TupleTableSlot *slot)
{
    RowScan *scan = (RowScan *)base;

    if (++scan->ordinal >= scan->end || !store_row(scan, scan->ordinal, slot)) {
        *dead_rows += scan->dead_rows_a_block;
        ExecClearTuple(slot);
        return false;
    }
    *live_rows += 1;
    return true;
}

void scan_set_callbacks(TableAmRoutine *routine)
{
    routine->scan_begin = begin_scan;
    routine->scan_end = end_scan;
    routine->scan_rescan = rescan;
    routine->scan_getnextslot = next_row;
    routine->parallelscan_estimate = estimate_shared_scan;
    routine->parallelscan_initialize = initialize_shared_scan;
    routine->parallelscan_reinitialize = reinitialize_shared_scan;
    routine->scan_sample_next_block = next_sample_block;
    routine->scan_sample_next_tuple = next_sample_row;
    routine->scan_analyze_next_block = next_analyzed_block;
    routine->scan_analyze_next_tuple = next_analyzed_row;
}
