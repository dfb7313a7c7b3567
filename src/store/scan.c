/*
 * scan.c
 *    Lists the visible rows as pieces, and walks or samples them by their ordinal in that list.
 *
 * The list depends only on the snapshot, so parallel workers each make their own and share just a counter.
 * Extents and tail rows are merged by row number, which keeps one connection's rows in the order inserted.
 */
#include "postgres.h"

#include "access/skey.h"
#include "access/tsmapi.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif

#include "store/fact_log.h"
#include "store/pending.h"
#include "store/row_cursor.h"
#include "store/scan.h"

#define TAIL_PIECE_BYTES 65536

/* An extent, or visible tail facts that follow each other. */
typedef struct Piece {
    LogPosition position;
    int64 first; /* ordinal */
    uint32 rows;
} Piece;

typedef struct SharedScan {
    ParallelTableScanDescData base;
    pg_atomic_uint64 next_piece;
} SharedScan;

typedef struct RowScan {
    TableScanDescData base;
    MemoryContext context;
    RowCursor *cursor; /* NULL until the pieces are listed */
    Piece *pieces;
    size_t piece_count;
    size_t piece_capacity;
    int64 rows;
    const Piece *loaded;

    int64 ordinal; /* of the row last returned; -1 before the first and `rows` after the last */
    int64 end;     /* of the piece or sample block being returned */
    BlockNumber sample_block;
    BlockNumber analyzed_blocks;
} RowScan;

static Snapshot snapshot_of(const RowScan *scan)
{
    return scan->base.rs_flags & SO_TYPE_ANALYZE ? SnapshotSelf : scan->base.rs_snapshot;
}

static const Fact *next_visible(const RowScan *scan, LogReader *reader)
{
    const Fact *fact;

    do
        fact = log_reader_next(reader);
    while (fact && !stamp_is_read(fact_stamp(fact), scan->base.rs_rd, snapshot_of(scan)));
    return fact;
}

static void add_rows(RowScan *scan, LogPosition position, uint32 rows, bool begins_piece)
{
    if (begins_piece) {
        if (scan->piece_count == scan->piece_capacity) {
            scan->piece_capacity *= 2;
            scan->pieces = repalloc_huge(scan->pieces, scan->piece_capacity * sizeof(Piece));
        }
        scan->pieces[scan->piece_count++] = (Piece){position, scan->rows, 0};
    }
    scan->pieces[scan->piece_count - 1].rows += rows;
    scan->rows += rows;
}

static void list_pieces(RowScan *scan)
{
    Relation relation = scan->base.rs_rd;
    MemoryContext outer = MemoryContextSwitchTo(scan->context);
    LogReader directory, tail;
    size_t piece_bytes = TAIL_PIECE_BYTES;

    pending_flush_visible(relation, snapshot_of(scan));
    PredicateLockRelation(relation, snapshot_of(scan));

    Meta meta = meta_read(relation);

    scan->piece_capacity = 16;
    scan->pieces = palloc(scan->piece_capacity * sizeof(Piece));
    log_reader_begin(&directory, relation, log_start(&meta, LOG_DIRECTORY));
    log_reader_begin(&tail, relation, log_start(&meta, LOG_TAIL));

    const Fact *extent = next_visible(scan, &directory);
    const Fact *batch = next_visible(scan, &tail);

    while (extent || batch) {
        if (extent && (!batch || extent->first_row < batch->first_row)) {
            add_rows(scan, directory.position, extent->rows, true);
            piece_bytes = TAIL_PIECE_BYTES;
            extent = next_visible(scan, &directory);
        } else {
            bool begins_piece = piece_bytes >= TAIL_PIECE_BYTES;

            add_rows(scan, tail.position, batch->rows, begins_piece);
            piece_bytes = (begins_piece ? 0 : piece_bytes) + batch->length;
            batch = next_visible(scan, &tail);
        }
    }
    log_reader_end(&directory);
    log_reader_end(&tail);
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

static void load_piece_at(RowScan *scan, int64 ordinal)
{
    size_t low = 0, high = scan->piece_count - 1;
    LogReader reader;

    while (low < high) {
        size_t middle = (low + high + 1) / 2;

        if (scan->pieces[middle].first <= ordinal)
            low = middle;
        else
            high = middle - 1;
    }

    const Piece *piece = &scan->pieces[low];

    scan->loaded = NULL;
    row_cursor_clear(scan->cursor);
    log_reader_begin(&reader, scan->base.rs_rd, piece->position);
    for (uint32 rows = 0; rows < piece->rows;) {
        const Fact *fact = next_visible(scan, &reader);

        if (!fact)
            elog(ERROR, "rows of table \"%s\" vanished during a scan",
                 RelationGetRelationName(reader.relation));
        row_cursor_add(scan->cursor, fact);
        rows += fact->rows;
    }
    log_reader_end(&reader);
    scan->loaded = piece;
}

static void store_row(RowScan *scan, int64 ordinal, TupleTableSlot *slot)
{
    if (UNLIKELY(!scan->loaded || (uint64)(ordinal - scan->loaded->first) >= scan->loaded->rows))
        load_piece_at(scan, ordinal);
    row_cursor_store(scan->cursor, (uint32)(ordinal - scan->loaded->first), slot);
}

static void rewind_scan(RowScan *scan)
{
    scan->ordinal = -1;
    scan->end = 0;
    scan->sample_block = InvalidBlockNumber;
    if (scan->base.rs_flags & SO_TYPE_SEQSCAN)
        pgstat_count_heap_scan(scan->base.rs_rd);
}

static TableScanDesc begin_scan(Relation relation, Snapshot snapshot, int key_count, ScanKey keys,
                                ParallelTableScanDesc parallel, uint32 flags)
{
    if (key_count > 0)
        elog(ERROR, "scans of aisle tables take no keys");

    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "aisle scan", ALLOCSET_DEFAULT_SIZES);
    RowScan *scan = MemoryContextAllocZero(context, sizeof *scan);

    RelationIncrementReferenceCount(relation);
    scan->base.rs_rd = relation;
    scan->base.rs_snapshot = snapshot;
    scan->base.rs_flags = flags;
    scan->base.rs_parallel = parallel;
    scan->context = context;
    if (flags & SO_TYPE_ANALYZE)
        scan->analyzed_blocks = RelationGetNumberOfBlocks(relation);
    rewind_scan(scan);
    return &scan->base;
}

static void end_scan(TableScanDesc scan)
{
    RelationDecrementReferenceCount(scan->rs_rd);
    if (scan->rs_flags & SO_TEMP_SNAPSHOT)
        UnregisterSnapshot(scan->rs_snapshot);
    MemoryContextDelete(((RowScan *)scan)->context);
}

static void rescan(TableScanDesc scan, ScanKey keys, bool set_params, bool allow_strategy, bool allow_sync,
                   bool allow_page_mode)
{
    rewind_scan((RowScan *)scan);
}

static void step_in_parallel(RowScan *scan)
{
    if (++scan->ordinal < scan->end)
        return;

    uint64 piece = pg_atomic_fetch_add_u64(&((SharedScan *)scan->base.rs_parallel)->next_piece, 1);

    scan->ordinal = piece < scan->piece_count ? scan->pieces[piece].first : scan->rows;
    scan->end = piece < scan->piece_count ? scan->ordinal + scan->pieces[piece].rows : scan->rows;
}

static bool next_row(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
    RowScan *scan = listed(base);

    /* As in heap, a scan that has run off either end starts again from the end that it is asked for. */
    if (base->rs_parallel)
        step_in_parallel(scan);
    else if (ScanDirectionIsBackward(direction))
        scan->ordinal = (scan->ordinal < 0 ? scan->rows : scan->ordinal) - 1;
    else
        scan->ordinal = scan->ordinal == scan->rows ? 0 : scan->ordinal + 1;

    if (scan->ordinal < 0 || scan->ordinal >= scan->rows) {
        ExecClearTuple(slot);
        return false;
    }
    store_row(scan, scan->ordinal, slot);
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
    pg_atomic_init_u64(&((SharedScan *)shared)->next_piece, 0);
    return sizeof(SharedScan);
}

static void reinitialize_shared_scan(Relation relation, ParallelTableScanDesc shared)
{
    pg_atomic_write_u64(&((SharedScan *)shared)->next_piece, 0);
}

/* To TABLESAMPLE, each TID_BLOCK_ROWS visible rows are a block. */
static bool next_sample_block(TableScanDesc base, SampleScanState *state)
{
    RowScan *scan = listed(base);
    BlockNumber blocks = (BlockNumber)((scan->rows + TID_BLOCK_ROWS - 1) / TID_BLOCK_ROWS);

    if (blocks == 0)
        return false;
    if (state->tsmroutine->NextSampleBlock)
        scan->sample_block = state->tsmroutine->NextSampleBlock(state, blocks);
    else
        scan->sample_block++;
    return scan->sample_block < blocks;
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

    if (++scan->ordinal >= scan->end) {
        ExecClearTuple(slot);
        return false;
    }
    store_row(scan, scan->ordinal, slot);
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
