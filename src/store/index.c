/*
 * index.c
 *    Every version and every copy of a row has entries of its own, so there are no chains to follow.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/multixact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/tuplesort.h"

#include "pg/own_table.h"
#include "pg/session.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/refusals.h"
#include "store/row_cursor.h"
#include "store/row_facts.h"
#include "store/row_set.h"
#include "store/scan.h"
#include "store/tidy.h"
#include "store/tree.h"
#include "store/vacuum.h"
#include "store/walk.h"

EntryMaker entries_begin(IndexInfo *info)
{
    EntryMaker maker = {info, CreateExecutorState()};

    maker.predicate = ExecPrepareQual(info->ii_Predicate, maker.estate);
    return maker;
}

bool entry_make(EntryMaker *maker, TupleTableSlot *slot)
{
    CHECK_FOR_INTERRUPTS();
    ResetPerTupleExprContext(maker->estate);
    GetPerTupleExprContext(maker->estate)->ecxt_scantuple = slot;
    if (!ExecQual(maker->predicate, GetPerTupleExprContext(maker->estate)))
        return false;
    FormIndexDatum(maker->info, slot, maker->estate, maker->values, maker->nulls);
    return true;
}

/* For a row's new version or copy, a full page drops the entries of old ones before it splits. */
static bool insert_entry(EntryMaker *maker, Relation relation, Relation index, uint64 row,
                         IndexUniqueCheck check, bool is_version)
{
    ItemPointerData tid;

    tid_from_row(&tid, row);
    return index_insert(index, maker->values, maker->nulls, &tid, relation, check, is_version, maker->info);
}

void entries_end(EntryMaker *maker)
{
    FreeExecutorState(maker->estate);
    maker->info->ii_ExpressionsState = NIL;
    maker->info->ii_PredicateState = NULL;
}

/* Without CONCURRENTLY no other writer is running, so any removal stands. */
static bool is_alive(TableScanDesc scan, TupleTableSlot *slot)
{
    RowFacts facts;

    if (scan->rs_snapshot->snapshot_type != SNAPSHOT_ANY || !scan_has_unseen_removals(scan))
        return true;
    row_facts_read(scan->rs_rd, tid_row(&slot->tts_tid), &facts, NULL);
    return fact_inserts(&facts.insert) && facts.end.kind == FACT_NONE && facts.move.kind == FACT_NONE;
}

static double build_index(Relation relation, Relation index, IndexInfo *info, bool allow_sync,
                          bool any_visible, bool progress, BlockNumber start, BlockNumber blocks,
                          IndexBuildCallback callback, void *state, TableScanDesc scan)
{
    refuse_bitmap_index(relation, index->rd_rel->relam);

    EntryMaker maker = entries_begin(info);
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    Snapshot snapshot = !scan && info->ii_Concurrent ? RegisterSnapshot(GetTransactionSnapshot()) : NULL;
    double rows = 0;

    if (!scan)
        scan = table_beginscan(relation, snapshot ? snapshot : SnapshotAny, 0, NULL);
    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        bool alive = is_alive(scan, slot);

        rows += alive;
        if (entry_make(&maker, slot))
            callback(index, &slot->tts_tid, maker.values, maker.nulls, alive, state);
    }
    table_endscan(scan);
    UnregisterSnapshot(snapshot);
    ExecDropSingleTupleTableSlot(slot);
    entries_end(&maker);
    return rows;
}

static int64 next_indexed(Tuplesortstate *sorted)
{
    Datum tid;
    bool is_null;

#if PG_VERSION_NUM >= 160000
    return tuplesort_getdatum(sorted, true, false, &tid, &is_null, NULL) ? DatumGetInt64(tid) : PG_INT64_MAX;
#else
    return tuplesort_getdatum(sorted, true, &tid, &is_null, NULL) ? DatumGetInt64(tid) : PG_INT64_MAX;
#endif
}

static void validate_entries(Relation relation, Relation index, IndexInfo *info, Snapshot snapshot,
                             ValidateIndexState *state)
{
    EntryMaker maker = entries_begin(info);
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL);

    for (int64 indexed = -1; table_scan_getnextslot(scan, ForwardScanDirection, slot);) {
        int64 tid = itemptr_encode(&slot->tts_tid);

        state->htups += 1;
        while (indexed < tid)
            indexed = next_indexed(state->tuplesort);
        if (indexed != tid && entry_make(&maker, slot)) {
            insert_entry(&maker, relation, index, tid_row(&slot->tts_tid),
                         info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false);
            state->tups_inserted += 1;
        }
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    entries_end(&maker);
}

static void add_copies_to(Relation relation, Relation index, RowCursor *cursor, uint32 rows)
{
    EntryMaker maker = entries_begin(BuildIndexInfo(index));
    TupleTableSlot *slot = table_slot_create(relation, NULL);

    for (uint32 row = 0; row < rows; row++) {
        row_cursor_store(cursor, row, slot);
        if (entry_make(&maker, slot))
            insert_entry(&maker, relation, index, tid_row(&slot->tts_tid), UNIQUE_CHECK_NO, true);
    }
    ExecDropSingleTupleTableSlot(slot);
    entries_end(&maker);
}

/* Index expressions are the owner's code, so they run as they do in VACUUM and REINDEX. */
void index_add_copies(Relation relation, const ExtentLink *extent)
{
    if (!relation->rd_rel->relhasindex)
        return;

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle copies", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    RowCursor *cursor = row_cursor_create(relation, CURSOR_SCAN);
    Caller caller = as_owner_begin(relation);
    ListCell *cell;

    row_cursor_open(cursor, relation, extent, FROZEN_STAMP);
    foreach (cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

        if (index->rd_index->indisready)
            add_copies_to(relation, index, cursor, extent->rows);
        index_close(index, NoLock);
    }
    as_role_end(caller);
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
}

static bool any_index(Relation relation, bool (*test)(HeapTuple index))
{
    List *indexes = relation->rd_rel->relhasindex ? RelationGetIndexList(relation) : NIL;
    bool found = false;
    ListCell *cell;

    foreach (cell, indexes) {
        HeapTuple index = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

        if (HeapTupleIsValid(index)) {
            found |= test(index);
            ReleaseSysCache(index);
        }
    }
    list_free(indexes);
    return found;
}

static bool is_exclusion(HeapTuple index)
{
    return ((Form_pg_index)GETSTRUCT(index))->indisexclusion;
}

bool table_has_exclusion_constraint(Relation relation)
{
    return any_index(relation, is_exclusion);
}

static bool has_domain_or_whole_row(Node *node, void *unused)
{
    return node &&
           (IsA(node, CoerceToDomain) || (IsA(node, Var) && ((Var *)node)->varattno == InvalidAttrNumber) ||
            expression_tree_walker(node, has_domain_or_whole_row, unused));
}

/* NIL unless the expression is known to take any null.  A SET table's key is the digest of a ROW. */
static const List *arguments_that_may_be_null(const Node *expression)
{
    if (IsA(expression, CoalesceExpr))
        return ((const CoalesceExpr *)expression)->args;
    if (IsA(expression, RowExpr))
        return ((const RowExpr *)expression)->args;
    if (IsA(expression, FuncExpr) && is_own_function(((const FuncExpr *)expression)->funcid, "row_digest"))
        return ((const FuncExpr *)expression)->args;
    return NIL;
}

static bool may_fail_on_nulls(const List *expressions)
{
    ListCell *cell;

    foreach (cell, expressions) {
        Node *expression = lfirst(cell);
        const List *arguments = arguments_that_may_be_null(expression);

        if (arguments ? may_fail_on_nulls(arguments)
                      : contain_nonstrict_functions(expression) || has_domain_or_whole_row(expression, NULL))
            return true;
    }
    return false;
}

/* ON CONFLICT computes the key of another writer's row before it waits, and a held row reads as nulls. */
static bool needs_values(HeapTuple index)
{
    bool is_null;
    Datum expressions = SysCacheGetAttr(INDEXRELID, index, Anum_pg_index_indexprs, &is_null);

    return is_exclusion(index) || (!is_null && ((Form_pg_index)GETSTRUCT(index))->indisunique &&
                                   may_fail_on_nulls(stringToNode(TextDatumGetCString(expressions))));
}

bool table_checks_uncommitted_values(Relation relation)
{
    return any_index(relation, needs_values);
}

Bitmapset *index_columns(Relation relation, Relation index, bool keys_only)
{
    Bitmapset *columns = NULL;

    pull_varattnos((Node *)RelationGetIndexExpressions(index), 1, &columns);
    pull_varattnos((Node *)RelationGetIndexPredicate(index), 1, &columns);
    if (bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns))
        return bms_add_range(columns, 1 - FirstLowInvalidHeapAttributeNumber,
                             RelationGetNumberOfAttributes(relation) - FirstLowInvalidHeapAttributeNumber);
    for (int i = 0; i < (keys_only ? index->rd_index->indnkeyatts : index->rd_index->indnatts); i++)
        columns =
            bms_add_member(columns, index->rd_index->indkey.values[i] - FirstLowInvalidHeapAttributeNumber);
    return columns;
}

struct IndexWriter {
    Relation relation;
    Relation *indexes;
    EntryMaker *makers;
    int count;
    bool *columns;
};

IndexWriter *index_writer_begin(Relation relation)
{
    IndexWriter writer = {relation};
    Bitmapset *columns = NULL;

    vac_open_indexes(relation, RowExclusiveLock, &writer.count, &writer.indexes);
    if (writer.count == 0)
        return NULL;
    writer.makers = palloc(writer.count * sizeof(EntryMaker));
    for (int i = 0; i < writer.count; i++) {
        writer.makers[i] = entries_begin(BuildIndexInfo(writer.indexes[i]));
        columns = bms_join(columns, index_columns(relation, writer.indexes[i], false));
    }
    writer.columns = palloc(RelationGetNumberOfAttributes(relation) * sizeof(bool));
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
        writer.columns[i] = bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, columns);
    return memcpy(palloc(sizeof writer), &writer, sizeof writer);
}

const bool *index_writer_columns(const IndexWriter *writer)
{
    return writer->columns;
}

bool index_writer_add(IndexWriter *writer, TupleTableSlot *slot, uint64 row, IndexUniqueCheck check)
{
    bool is_certain = true;

    for (int i = 0; i < writer->count; i++) {
        EntryMaker *maker = &writer->makers[i];
        IndexUniqueCheck own = maker->info->ii_Unique ? check : UNIQUE_CHECK_NO;

        if (entry_make(maker, slot) &&
            !insert_entry(maker, writer->relation, writer->indexes[i], row, own, check == UNIQUE_CHECK_NO) &&
            own == UNIQUE_CHECK_PARTIAL)
            is_certain = false;
    }
    return is_certain;
}

void index_writer_end(IndexWriter *writer)
{
    for (int i = 0; i < writer->count; i++)
        entries_end(&writer->makers[i]);
    vac_close_indexes(writer->count, writer->indexes, NoLock);
}

static TransactionId committed_xid(const Fact *fact)
{
    return fact->kind != FACT_NONE && fact->state == STAMP_COMMITTED ? fact->xid : InvalidTransactionId;
}

/*
 * Of a dead row, the earlier removal is past.  This backend's horizon cannot be asked: it may be behind that
 * of the one that marked the entry.
 */
static void note_removal(const RowFacts *facts, TransactionId *newest)
{
    TransactionId end = committed_xid(&facts->end), move = committed_xid(&facts->move);
    TransactionId earlier =
        !TransactionIdIsValid(end) || (TransactionIdIsValid(move) && TransactionIdPrecedes(move, end)) ? move
                                                                                                       : end;

    if (facts->insert.kind != FACT_NONE && TransactionIdFollows(earlier, *newest))
        *newest = earlier;
}

static int compare_entries(const void *a, const void *b)
{
    return ItemPointerCompare(&((TM_IndexDelete *)a)->tid, &((TM_IndexDelete *)b)->tid);
}

/* Leaves only the entries that can go.  Removals that were tidied away have had their recovery conflict. */
static TransactionId find_dead_entries(Relation relation, TM_IndexDeleteOp *operation)
{
    TransactionId newest = InvalidTransactionId;
    Buffer leaf = InvalidBuffer;
    int candidates = 0, dead = 0;

    for (int i = 0; i < operation->ndeltids; i++)
        if (!operation->bottomup || operation->status[operation->deltids[i].id].promising)
            operation->deltids[candidates++] = operation->deltids[i];
    qsort(operation->deltids, candidates, sizeof(TM_IndexDelete), compare_entries);
    for (int i = 0; i < candidates; i++) {
        TM_IndexDelete entry = operation->deltids[i];
        TM_IndexStatus *status = &operation->status[entry.id];
        uint64 row = tid_row(&entry.tid);
        RowFacts facts;

        if (BufferIsValid(leaf) && row >= leaf_end_row(leaf)) {
            UnlockReleaseBuffer(leaf);
            leaf = InvalidBuffer;
        }
        if (!BufferIsValid(leaf))
            leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_SHARE);
        row_facts_in_leaf(BufferGetPage(leaf), row, &facts, NULL);
        if (status->knowndeletable || row_is_dead(relation, &facts)) {
            note_removal(&facts, &newest);
            status->knowndeletable = true;
            operation->deltids[dead++] = entry;
        }
    }
    if (BufferIsValid(leaf))
        UnlockReleaseBuffer(leaf);
    operation->ndeltids = dead;
    return newest;
}

/* Rows that had not been tidied away when VACUUM looked. */
typedef struct KeptRun {
    uint64 first_row;
    uint64 end_row;
    const uint64 *live;
} KeptRun;

typedef struct KeptRows {
    Relation relation;
    KeptRun *runs;
    size_t count;
} KeptRows;

/* The walk takes a missing part of an extent for one that was tidied away, but a recent one's may be yet to
 * come. */
static bool mask_is_sure(const Found *found, TransactionId horizon)
{
    return found->stamp.state == STAMP_FROZEN || TransactionIdPrecedes(found->stamp.xid, horizon);
}

/* An index's vacuum raises no recovery conflict, so it takes only the entries that tidying has raised one
 * for. */
static KeptRows list_kept_rows(Relation relation)
{
    TransactionId horizon = fact_horizon(relation);
    size_t capacity = 64;
    KeptRows kept = {relation, palloc(capacity * sizeof(KeptRun))};
    Walk *walk = walk_begin(relation, SnapshotAny, 0, ROW_NUMBER_LIMIT);

    walk_skip_values(walk);
    walk_spare_untidied(walk);
    for (const Found *found; (found = walk_next(walk));) {
        KeptRun *last = kept.count > 0 ? &kept.runs[kept.count - 1] : NULL;

        if (last && last->end_row == found->first_row && !last->live && !found->live) {
            last->end_row += found->rows;
            continue;
        }
        if (kept.count == capacity) {
            capacity *= 2;
            kept.runs = repalloc_huge(kept.runs, capacity * sizeof(KeptRun));
        }
        kept.runs[kept.count++] = (KeptRun){found->first_row, found->first_row + found->rows,
                                            mask_is_sure(found, horizon) ? found_copy_mask(found) : NULL};
    }
    walk_end(walk);
    return kept;
}

static int compare_row_with_run(const void *row, const void *run)
{
    return (*(const uint64 *)row >= ((const KeptRun *)run)->end_row) -
           (*(const uint64 *)row < ((const KeptRun *)run)->first_row);
}

/* A row that is not listed may be newer than the list. */
static bool entry_is_dead(ItemPointer tid, void *kept_rows)
{
    const KeptRows *kept = kept_rows;
    uint64 row = tid_row(tid);
    const KeptRun *run = bsearch(&row, kept->runs, kept->count, sizeof(KeptRun), compare_row_with_run);
    RowFacts facts;

    if (run)
        return run->live && !bits_have(run->live, row - run->first_row);
    row_facts_read(kept->relation, row, &facts, NULL);
    return facts.insert.kind == FACT_NONE;
}

static void vacuum_index(Relation index, KeptRows *kept, BufferAccessStrategy strategy, double rows)
{
    IndexVacuumInfo info = {
        .index = index, .message_level = DEBUG2, .num_heap_tuples = rows, .strategy = strategy};

#if PG_VERSION_NUM >= 160000
    info.heaprel = kept->relation;
#endif

    IndexBulkDeleteResult *result =
        index_vacuum_cleanup(&info, index_bulk_delete(&info, NULL, entry_is_dead, kept));

    if (result && !result->estimated_count)
        set_relation_size(index, result->num_pages, result->num_index_tuples, false, InvalidTransactionId,
                          InvalidMultiXactId);
}

bool index_vacuum(Relation relation, const VacuumParams *params, BufferAccessStrategy strategy, double rows)
{
    Relation *indexes;
    int count;

    vac_open_indexes(relation, RowExclusiveLock, &count, &indexes);
    if (count > 0 && params->index_cleanup != VACOPTVALUE_DISABLED) {
        KeptRows kept = list_kept_rows(relation);

        for (int i = 0; i < count; i++)
            vacuum_index(indexes[i], &kept, strategy, rows);
    }
    vac_close_indexes(count, indexes, NoLock);
    return count > 0;
}

void index_set_callbacks(TableAmRoutine *routine)
{
    routine->index_build_range_scan = build_index;
    routine->index_validate_scan = validate_entries;
    routine->index_delete_tuples = find_dead_entries;
}
