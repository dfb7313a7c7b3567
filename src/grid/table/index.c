/*
 * index.c
 *    Wraps an index's routine in its relation cache entry.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "grid/table/conditions.h"
#include "grid/table/ddl.h"
#include "grid/table/fetch.h"
#include "grid/table/index.h"
#include "grid/table/insert.h"
#include "grid/table/node_sql.h"
#include "grid/table/probe.h"
#include "grid/table/upsert.h"
#include "store/index.h"
#include "store/refusals.h"
#include "store/statistics.h"

typedef struct ForwardedRoutine {
    IndexAmRoutine routine;
    const IndexAmRoutine *own;
} ForwardedRoutine;

typedef struct IndexFetch {
    IndexFetchTableData base;
    MemoryContext context;
    Replies *replies; /* NULL until the scan's first row */
    int64 next;
    const RemoteRow *row;
    bool is_foreseen; /* see upsert.h */
} IndexFetch;

static const IndexAmRoutine *own_routine(Relation index)
{
    return ((const ForwardedRoutine *)index->rd_indam)->own;
}

static bool is_forwarded(Relation index)
{
    return table_is_placed(index->rd_index->indrelid);
}

/* Rows were checked as they were sent, except against deferrable constraints, which are always checked later.
 */
static bool insert_entry(Relation index, Datum *values, bool *nulls, ItemPointer tid, Relation relation,
                         IndexUniqueCheck check, bool is_unchanged, IndexInfo *info)
{
    if (!is_forwarded(index))
        return own_routine(index)->aminsert(index, values, nulls, tid, relation, check, is_unchanged, info);
    if (check == UNIQUE_CHECK_EXISTING) {
        MemoryContext outer = scratch_begin();
        ItemPointerData own = *tid;

        fetch_follow_moves(relation, &own);
        keys_recheck(relation, index, values, nulls, &own);
        scratch_end(outer);
        return true;
    }

    bool was_refused = insert_was_refused(index, tid);

    if (was_refused && check == UNIQUE_CHECK_YES)
        keys_report_values(relation, index, values, nulls);
    return !was_refused && index->rd_index->indimmediate;
}

static void forget_replies(IndexFetch *fetch)
{
    replies_free(fetch->replies);
    MemoryContextReset(fetch->context);
    *fetch = (IndexFetch){fetch->base, fetch->context};
}

static void rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey order, int order_count)
{
    if (!is_forwarded(scan->indexRelation)) {
        own_routine(scan->indexRelation)->amrescan(scan, keys, key_count, order, order_count);
        return;
    }
    if (keys && scan->numberOfKeys > 0)
        memmove(scan->keyData, keys, scan->numberOfKeys * sizeof(ScanKeyData));
    forget_replies((IndexFetch *)scan->xs_heapfetch);
}

static Oid type_of_key(Relation index, const ScanKeyData *key)
{
    return OidIsValid(key->sk_subtype) ? key->sk_subtype : index->rd_opcintype[key->sk_attno - 1];
}

static bool nodes_can_test(Relation index, const ScanKeyData *key)
{
    Oid own_type = index->rd_opcintype[key->sk_attno - 1];

    if (key->sk_flags & (SK_ROW_HEADER | SK_SEARCHNOTNULL))
        return false;
    if (own_type == ANYENUMOID && index->rd_rel->relam == BTREE_AM_OID)
        return key->sk_strategy == BTEqualStrategyNumber || key->sk_flags & SK_SEARCHNULL;
    return type_of_key(index, key) == own_type || key->sk_subtype < FirstGenbkiObjectId;
}

/* NULL if it is not one on a column. */
static Expr *key_as_condition(IndexScanDesc scan, const ScanKeyData *key)
{
    Relation index = scan->indexRelation;
    AttrNumber number = index->rd_index->indkey.values[key->sk_attno - 1];
    Oid own_type = index->rd_opcintype[key->sk_attno - 1], type = type_of_key(index, key);
    int16 length;
    bool by_value;

    if (number == 0 || key->sk_flags & SK_ISNULL)
        return NULL;

    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(scan->heapRelation), number - 1);
    Oid comparison =
        get_opfamily_member(index->rd_opfamily[key->sk_attno - 1], own_type, type, (int16)key->sk_strategy);
    Expr *column =
        (Expr *)makeVar(1, number, attribute->atttypid, attribute->atttypmod, attribute->attcollation, 0);

    if (IsPolymorphicType(type) || type == RECORDOID)
        type = getBaseType(attribute->atttypid);
    else if (attribute->atttypid != own_type)
        column = (Expr *)makeRelabelType(column, own_type, -1, attribute->attcollation, COERCE_IMPLICIT_CAST);
    get_typlenbyval(type, &length, &by_value);

    Const *value =
        makeConst(type, -1, get_typcollation(type), length,
                  length == -1 ? PointerGetDatum(PG_DETOAST_DATUM(key->sk_argument)) : key->sk_argument,
                  false, by_value);
    OpExpr *condition = (OpExpr *)make_opclause(comparison, BOOLOID, false, column, (Expr *)value, InvalidOid,
                                                key->sk_collation);

    condition->opfuncid = get_opcode(comparison);
    return (Expr *)condition;
}

static Replies *probe_nodes(IndexScanDesc scan)
{
    Relation index = scan->indexRelation;
    const Placement *placement = placement_of(index->rd_index->indrelid);
    bool is_dirty = scan->xs_snapshot->snapshot_type == SNAPSHOT_DIRTY, finds_nothing = false;
    List *keys = NIL, *conditions = NIL;
    ListCell *cell;

    if (is_dirty && writing_skips_duplicates(placement->table))
        return replies_create();
    for (ScanKey key = scan->keyData; key < scan->keyData + scan->numberOfKeys; key++) {
        finds_nothing |= (key->sk_flags & (SK_ISNULL | SK_SEARCHNULL | SK_SEARCHNOTNULL)) == SK_ISNULL;
        if (nodes_can_test(index, key))
            keys = lappend(keys, key);
    }

    Probe *probe =
        probe_begin(placement, index_name_on_nodes(RelationGetRelid(index), index_is_unique_at_once(index)),
                    (ProbeRequest){.mode = is_dirty ? PROBE_DIRTY : PROBE_VISIBLE,
                                   .key_count = list_length(keys),
                                   .wants_values = true},
                    scan->xs_snapshot, InvalidCommandId);
    Datum *values = palloc(list_length(keys) * sizeof(Datum));
    bool *nulls = palloc(list_length(keys));

    foreach (cell, keys) {
        const ScanKeyData *key = lfirst(cell);
        Oid type = type_of_key(index, key);
        Expr *condition = key_as_condition(scan, key);

        probe_describe_key(probe,
                           (ProbeKey){key->sk_attno,
                                      key->sk_flags & SK_SEARCHNULL ? InvalidStrategy : key->sk_strategy,
                                      type == index->rd_opcintype[key->sk_attno - 1] ? InvalidOid : type},
                           type);
        values[foreach_current_index(cell)] = key->sk_argument;
        nulls[foreach_current_index(cell)] = key->sk_flags & SK_ISNULL;
        conditions = condition ? lappend(conditions, condition) : conditions;
    }

    const Bitmapset *places = finds_nothing ? NULL : places_to_scan(placement, conditions);

    for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
        probe_add(probe, 0, place, values, nulls);
    pgstat_count_index_scan(index);
    return probe_settle(probe);
}

static bool next_entry(IndexScanDesc scan, ScanDirection direction)
{
    if (!is_forwarded(scan->indexRelation))
        return own_routine(scan->indexRelation)->amgettuple(scan, direction);

    IndexFetch *fetch = (IndexFetch *)scan->xs_heapfetch;
    const ItemPointerData *conflict =
        scan->xs_snapshot->snapshot_type == SNAPSHOT_DIRTY ? upsert_conflict(scan->heapRelation) : NULL;

    if (conflict) {
        bool is_first = !fetch->is_foreseen;

        fetch->is_foreseen = true;
        scan->xs_heaptid = *conflict;
        scan->xs_recheck = false;
        return is_first && ItemPointerIsValid(conflict);
    }
    if (!fetch->replies) {
        MemoryContext outer = MemoryContextSwitchTo(fetch->context);

        fetch->replies = probe_nodes(scan);
        fetch->next = -1;
        MemoryContextSwitchTo(outer);
    }

    int64 count = replies_count(fetch->replies);

    if (ScanDirectionIsBackward(direction))
        fetch->next = (fetch->row ? fetch->next : count) - 1;
    else
        fetch->next = (fetch->row ? fetch->next : -1) + 1;
    fetch->row = replies_at(fetch->replies, fetch->next);
    if (fetch->row)
        remote_row_tid(fetch->row, &scan->xs_heaptid);

    /* Nodes test a whole key exactly, and ON CONFLICT's recheck would take no null for a conflict. */
    scan->xs_recheck = !scan->indexRelation->rd_index->indnullsnotdistinct ||
                       scan->xs_snapshot->snapshot_type != SNAPSHOT_DIRTY;
    return fetch->row != NULL;
}

void forward_index(Relation index)
{
    if (index->rd_indam->aminsert == insert_entry)
        return;

    ForwardedRoutine *forwarded = MemoryContextAlloc(index->rd_indexcxt, sizeof *forwarded);

    *forwarded = (ForwardedRoutine){*index->rd_indam, index->rd_indam};
    forwarded->routine.aminsert = insert_entry;
    forwarded->routine.amrescan = rescan;
    forwarded->routine.amgettuple = next_entry;
    index->rd_indam = &forwarded->routine;
}

IndexFetchTableData *placed_index_fetch_begin(Relation relation)
{
    IndexFetch *fetch = palloc(sizeof *fetch);
    List *indexes = RelationGetIndexList(relation);
    ListCell *cell;

    ddl_catch_up(relation);
    *fetch = (IndexFetch){
        {relation},
        AllocSetContextCreate(CurrentMemoryContext, "aisle placed index", ALLOCSET_DEFAULT_SIZES)};
    foreach (cell, indexes) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);

        forward_index(index);
        index_close(index, NoLock);
    }
    list_free(indexes);
    return &fetch->base;
}

void placed_index_fetch_end(IndexFetchTableData *state)
{
    replies_free(((IndexFetch *)state)->replies);
    MemoryContextDelete(((IndexFetch *)state)->context);
    pfree(state);
}

/* A Dirty scan has waited already, so it names nobody to wait for.  ON CONFLICT wants only the TID. */
bool placed_index_fetch(IndexFetchTableData *state, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    const RemoteRow *row = ((IndexFetch *)state)->row;

    if (snapshot->snapshot_type == SNAPSHOT_DIRTY) {
        snapshot->xmin = snapshot->xmax = InvalidTransactionId;
        snapshot->speculativeToken = 0;
    }
    if (((IndexFetch *)state)->is_foreseen) {
        ExecStoreAllNullTuple(slot)->tts_tid = *tid;
        return true;
    }
    if (!row)
        return placed_fetch(state->rel, tid, snapshot, slot);
    remote_row_store(row, RelationGetRelid(state->rel), slot);
    if (CheckRelationLockedByMe(state->rel, RowExclusiveLock, false))
        fetch_remember(state->rel, row);
    return true;
}

static bool is_computed_only_here(Relation index)
{
    return (RelationGetIndexExpressions(index) != NIL || RelationGetIndexPredicate(index) != NIL) &&
           !index_on_nodes(index, NULL);
}

bool indexes_need_controller(Relation relation)
{
    bool any_does = false;
    ListCell *cell;

    foreach (cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);

        any_does |= is_computed_only_here(index);
        index_close(index, NoLock);
    }
    return any_does;
}

/* For their errors alone. */
static void compute_entries(Relation relation, IndexInfo *info)
{
    TableScanDesc scan = table_beginscan(relation, SnapshotSelf, 0, NULL);
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    EntryMaker maker = entries_begin(info);

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
        entry_make(&maker, slot);
    entries_end(&maker);
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
}

double placed_index_build(Relation relation, Relation index, IndexInfo *info)
{
    refuse_bitmap_index(relation, index->rd_rel->relam);
    if (info->ii_Concurrent)
        refuse_concurrent_build(RelationGetRelid(relation));
    if (index->rd_createSubid != InvalidSubTransactionId || ddl_has_rewritten(RelationGetRelid(relation))) {
        ddl_note_change(RelationGetRelid(relation));
        if (info->ii_Unique && !index->rd_index->indisexclusion)
            keys_check_table(relation, index, info);
        else if (is_computed_only_here(index))
            compute_entries(relation, info);
    }
    return table_row_estimate(relation);
}
