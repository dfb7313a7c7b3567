/*
 * forward.c
 *    Wraps the store's routine.  Each callback goes to the nodes for a placed table, and to the store for any
 *    other.  A placed table keeps its own file, which has no rows but holds its statistics.
 */
#include "postgres.h"

#include <math.h>

#include "access/relscan.h"
#include "optimizer/plancat.h"
#include "utils/rel.h"

#include "grid/table/change.h"
#include "grid/table/ddl.h"
#include "grid/table/fetch.h"
#include "grid/table/forward.h"
#include "grid/table/home.h"
#include "grid/table/index.h"
#include "grid/table/insert.h"
#include "grid/table/load.h"
#include "grid/table/plans.h"
#include "grid/table/scan.h"
#include "grid/table/upkeep.h"
#include "pg/compat.h"
#include "store/statement_hooks.h"
#include "store/store.h"

static TableAmRoutine local;

static bool is_placed(Relation relation)
{
    return table_is_placed(RelationGetRelid(relation));
}

static TableScanDesc begin_scan(Relation relation, Snapshot snapshot, int key_count, ScanKey keys,
                                ParallelTableScanDesc parallel, uint32 flags)
{
    if (!is_placed(relation) || key_count > 0)
        return local.scan_begin(relation, snapshot, key_count, keys, parallel, flags);
    if (parallel)
        elog(ERROR, "a placed table cannot be scanned by parallel workers");
    return placed_scan_begin(relation, snapshot, flags);
}

static void end_scan(TableScanDesc scan)
{
    (scan->rs_flags & SO_PLACED ? placed_scan_end : local.scan_end)(scan);
}

static void rescan(TableScanDesc scan, ScanKey keys, bool set_params, bool allow_strategy, bool allow_sync,
                   bool allow_page_mode)
{
    if (scan->rs_flags & SO_PLACED)
        placed_scan_rewind(scan);
    else
        local.scan_rescan(scan, keys, set_params, allow_strategy, allow_sync, allow_page_mode);
}

static bool next_row(TableScanDesc scan, ScanDirection direction, TupleTableSlot *slot)
{
    return (scan->rs_flags & SO_PLACED ? placed_scan_next : local.scan_getnextslot)(scan, direction, slot);
}

static bool next_sample_block(TableScanDesc scan, SampleScanState *state)
{
    return (scan->rs_flags & SO_PLACED ? placed_scan_next_sample_block : local.scan_sample_next_block)(scan,
                                                                                                       state);
}

static bool next_sample_row(TableScanDesc scan, SampleScanState *state, TupleTableSlot *slot)
{
    return (scan->rs_flags & SO_PLACED ? placed_scan_next_sample_row
                                       : local.scan_sample_next_tuple)(scan, state, slot);
}

#if PG_VERSION_NUM >= 170000
static bool next_analyzed_block(TableScanDesc scan, ReadStream *stream)
{
    BufferAccessStrategy strategy;

    return scan->rs_flags & SO_PLACED ? read_stream_next_block(stream, &strategy) != InvalidBlockNumber
                                      : local.scan_analyze_next_block(scan, stream);
}
#else
static bool next_analyzed_block(TableScanDesc scan, BlockNumber block, BufferAccessStrategy strategy)
{
    return scan->rs_flags & SO_PLACED || local.scan_analyze_next_block(scan, block, strategy);
}
#endif

static bool next_analyzed_row(TableScanDesc scan, TransactionId oldest_xmin, double *live_rows,
                              double *dead_rows, TupleTableSlot *slot)
{
    return scan->rs_flags & SO_PLACED
               ? placed_scan_next_analyzed_row(scan, live_rows, slot)
               : local.scan_analyze_next_tuple(scan, oldest_xmin, live_rows, dead_rows, slot);
}

static bool fetch_version(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    return (is_placed(relation) ? placed_fetch : local.tuple_fetch_row_version)(relation, tid, snapshot,
                                                                                slot);
}

static bool tid_is_valid(TableScanDesc scan, ItemPointer tid)
{
    return scan->rs_flags & SO_PLACED ? ItemPointerIsValid(tid) : local.tuple_tid_valid(scan, tid);
}

static void get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
    if (scan->rs_flags & SO_PLACED)
        placed_get_latest_tid(scan->rs_rd, tid, scan->rs_snapshot);
    else
        local.tuple_get_latest_tid(scan, tid);
}

static bool satisfies_snapshot(Relation relation, TupleTableSlot *slot, Snapshot snapshot)
{
    return is_placed(relation) ? placed_satisfies_snapshot(relation, &slot->tts_tid, snapshot)
                               : local.tuple_satisfies_snapshot(relation, slot, snapshot);
}

static IndexFetchTableData *begin_index_fetch(Relation relation)
{
    return (is_placed(relation) ? placed_index_fetch_begin : local.index_fetch_begin)(relation);
}

static void reset_index_fetch(IndexFetchTableData *state)
{
    if (!is_placed(state->rel))
        local.index_fetch_reset(state);
}

static void end_index_fetch(IndexFetchTableData *state)
{
    (is_placed(state->rel) ? placed_index_fetch_end : local.index_fetch_end)(state);
}

static bool fetch_for_index(IndexFetchTableData *state, ItemPointer tid, Snapshot snapshot,
                            TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
    if (!is_placed(state->rel))
        return local.index_fetch_tuple(state, tid, snapshot, slot, call_again, all_dead);
    *call_again = false;
    if (all_dead)
        *all_dead = false;
    return placed_index_fetch(state, tid, snapshot, slot);
}

static double build_index(Relation relation, Relation index, IndexInfo *info, bool allow_sync,
                          bool any_visible, bool progress, BlockNumber start, BlockNumber blocks,
                          IndexBuildCallback callback, void *state, TableScanDesc scan)
{
    return is_placed(relation) ? placed_index_build(relation, index, info)
                               : local.index_build_range_scan(relation, index, info, allow_sync, any_visible,
                                                              progress, start, blocks, callback, state, scan);
}

static void insert_row(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                       struct BulkInsertStateData *bulk)
{
    if (is_placed(relation))
        placed_insert(relation, slot, command, bulk != NULL);
    else
        local.tuple_insert(relation, slot, command, options, bulk);
}

static void insert_rows(Relation relation, TupleTableSlot **slots, int count, CommandId command, int options,
                        struct BulkInsertStateData *bulk)
{
    if (is_placed(relation))
        placed_insert_many(relation, slots, count, command);
    else
        local.multi_insert(relation, slots, count, command, options, bulk);
}

static void finish_bulk_insert(Relation relation, int options)
{
    if (!is_placed(relation))
        local.finish_bulk_insert(relation, options);
    else if (!copy_is_running())
        writings_finish_table(RelationGetRelid(relation));
    else if (!relation->rd_rel->relispartition)
        writings_flush();
}

static void insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                                 struct BulkInsertStateData *bulk, uint32 token)
{
    if (is_placed(relation))
        placed_insert_speculatively(relation, slot, command);
    else
        local.tuple_insert_speculative(relation, slot, command, options, bulk, token);
}

static void complete_speculation(Relation relation, TupleTableSlot *slot, uint32 token, bool succeeded)
{
    if (is_placed(relation))
        placed_complete_speculation(relation, slot, succeeded);
    else
        local.tuple_complete_speculative(relation, slot, token, succeeded);
}

static TM_Result delete_row(Relation relation, ItemPointer tid, CommandId command, Snapshot snapshot,
                            Snapshot crosscheck, bool wait, TM_FailureData *failure, bool changes_partition)
{
    return is_placed(relation)
               ? placed_delete(&(RowChange){relation, tid, command, snapshot, crosscheck, wait, failure},
                               changes_partition)
               : local.tuple_delete(relation, tid, command, snapshot, crosscheck, wait, failure,
                                    changes_partition);
}

static TM_Result update_row(Relation relation, ItemPointer tid, TupleTableSlot *slot, CommandId command,
                            Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
                            LockTupleMode *mode, TU_UpdateIndexes *update_indexes)
{
    if (!is_placed(relation))
        return local.tuple_update(relation, tid, slot, command, snapshot, crosscheck, wait, failure, mode,
                                  update_indexes);

    TM_Result result =
        placed_update(&(RowChange){relation, tid, command, snapshot, crosscheck, wait, failure}, slot, mode);

    *update_indexes = result == TM_Ok ? TU_All : TU_None;
    return result;
}

static TM_Result lock_row(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
                          CommandId command, LockTupleMode mode, LockWaitPolicy policy, uint8 flags,
                          TM_FailureData *failure)
{
    return is_placed(relation)
               ? placed_lock(&(RowChange){relation, tid, command, snapshot, .failure = failure}, slot, mode,
                             policy, flags)
               : local.tuple_lock(relation, tid, snapshot, slot, command, mode, policy, flags, failure);
}

/* A table that is placed already gets a new file only from TRUNCATE. */
static void create_storage(Relation relation, const RelFileLocator *locator, char persistence,
                           TransactionId *frozen_xid, MultiXactId *oldest_multi)
{
    if (is_placed(relation))
        placed_truncate(relation);
    local.relation_set_new_filelocator(relation, locator, persistence, frozen_xid, oldest_multi);
}

static void truncate_in_place(Relation relation)
{
    if (is_placed(relation))
        placed_truncate(relation);
    local.relation_nontransactional_truncate(relation);
}

static void rewrite_table(Relation old, Relation new, Relation index, bool use_sort,
                          TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
                          double *rows, double *rows_removed, double *rows_recently_dead)
{
    if (is_placed(old))
        *rows = placed_cluster(old, new, index);
    else
        local.relation_copy_for_cluster(old, new, index, use_sort, oldest_xmin, xid_cutoff, multi_cutoff,
                                        rows, rows_removed, rows_recently_dead);
}

static void vacuum_table(Relation relation, struct VacuumParams *params, BufferAccessStrategy strategy)
{
    if (is_placed(relation))
        placed_vacuum(relation, params, strategy, &local);
    else
        local.relation_vacuum(relation, params, strategy);
}

static void estimate_size(Relation relation, int32 *widths, BlockNumber *pages, double *rows,
                          double *all_visible)
{
    local.relation_estimate_size(relation, widths, pages, rows, all_visible);
    if (is_placed(relation))
        *pages = (BlockNumber)Min(*pages + ceil(*rows * get_rel_data_width(relation, widths) / BLCKSZ),
                                  MaxBlockNumber);
}

static void wrap_reads(TableAmRoutine *routine)
{
    routine->scan_begin = begin_scan;
    routine->scan_end = end_scan;
    routine->scan_rescan = rescan;
    routine->scan_getnextslot = next_row;
    routine->scan_sample_next_block = next_sample_block;
    routine->scan_sample_next_tuple = next_sample_row;
    routine->scan_analyze_next_block = next_analyzed_block;
    routine->scan_analyze_next_tuple = next_analyzed_row;
    routine->tuple_fetch_row_version = fetch_version;
    routine->tuple_tid_valid = tid_is_valid;
    routine->tuple_get_latest_tid = get_latest_tid;
    routine->tuple_satisfies_snapshot = satisfies_snapshot;
    routine->index_fetch_begin = begin_index_fetch;
    routine->index_fetch_reset = reset_index_fetch;
    routine->index_fetch_end = end_index_fetch;
    routine->index_fetch_tuple = fetch_for_index;
    routine->relation_estimate_size = estimate_size;
}

static void wrap_writes(TableAmRoutine *routine)
{
    routine->index_build_range_scan = build_index;
    routine->tuple_insert = insert_row;
    routine->multi_insert = insert_rows;
    routine->finish_bulk_insert = finish_bulk_insert;
    routine->tuple_insert_speculative = insert_speculatively;
    routine->tuple_complete_speculative = complete_speculation;
    routine->tuple_delete = delete_row;
    routine->tuple_update = update_row;
    routine->tuple_lock = lock_row;
    routine->relation_set_new_filelocator = create_storage;
    routine->relation_nontransactional_truncate = truncate_in_place;
    routine->relation_copy_for_cluster = rewrite_table;
    routine->relation_vacuum = vacuum_table;
}

void placed_tables_init(void)
{
    TableAmRoutine *routine = unconstify(TableAmRoutine *, store_access_method());
    static const ShippingRoutine loads = {table_is_placed, load_refuse, load_begin};

    local = *routine;
    wrap_reads(routine);
    wrap_writes(routine);
    shipping = &loads;
    placements_init();
    writing_init();
    plans_init();
    ddl_init();
}
