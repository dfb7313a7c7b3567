/*
 * fetch.c
 *    Looks among the rows held in memory, then in the tree.
 *
 * An extent's columns are read only when the slot is asked for them, so a check for uniqueness reads none.
 * The extents last used stay open; more of them do once fetches come back to one that was closed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "store/fetch.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/row_cursor.h"
#include "store/row_facts.h"
#include "store/slot.h"

#define MOST_OPEN_EXTENTS 256
#define MOST_OPEN_BYTES ((size_t)256 * 1024 * 1024)
#define COLUMN_OVERHEAD_BYTES ((size_t)32 * 1024)
#define CLOSED_BITS 4096

typedef struct OpenExtent {
    uint64 first_row;   /* NO_ROW while it is being opened */
    TransactionId xmin; /* its pages are where they were for as long as the backend keeps this one */
    RelFileLocator locator;
    int columns;
    MemoryContext context;
    RowCursor *cursor;
    size_t bytes;
} OpenExtent;

static struct {
    OpenExtent extents[MOST_OPEN_EXTENTS];
    int count;
    int latest;
    uint32 closings;
    size_t bytes;
    uint64 closed[CLOSED_BITS / 64]; /* by a hash of their first rows */
} cache;

static struct {
    MemoryContext context;
    RelFileLocator locator;
    TupleTableSlot *slot;
} scratch;

/* What a slot needs to decode a row of an extent. */
typedef struct FetchedRow {
    RelFileLocator locator;
    Oid table;
    ExtentLink extent;
    uint32 index;
    MemoryContext memory;
} FetchedRow;

void fetch_forget(void)
{
    if (scratch.context)
        MemoryContextDelete(scratch.context);
    memset(&scratch, 0, sizeof scratch);
    if (cache.count == 0)
        return;
    for (int i = 0; i < cache.count; i++)
        MemoryContextDelete(cache.extents[i].context);
    memset(&cache, 0, sizeof cache);
}

TupleTableSlot *fetch_scratch_slot(Relation relation)
{
    if (scratch.slot && RelFileLocatorEquals(scratch.locator, RELATION_LOCATOR(relation)) &&
        scratch.slot->tts_tupleDescriptor->natts == RelationGetNumberOfAttributes(relation))
        return scratch.slot;
    if (!scratch.context)
        scratch.context = AllocSetContextCreate(TopTransactionContext, "aisle slot", ALLOCSET_DEFAULT_SIZES);
    scratch.slot = NULL;
    MemoryContextReset(scratch.context);

    MemoryContext outer = MemoryContextSwitchTo(scratch.context);

    scratch.slot =
        MakeSingleTupleTableSlot(CreateTupleDescCopyConstr(RelationGetDescr(relation)), &aisle_slot_ops);
    scratch.locator = RELATION_LOCATOR(relation);
    MemoryContextSwitchTo(outer);
    return scratch.slot;
}

static bool suits(const OpenExtent *open, const FetchedRow *row, int columns)
{
    return RelFileLocatorEquals(open->locator, row->locator) && open->columns == columns;
}

static uint32 closed_bit(uint64 first_row)
{
    return (uint32)(first_row * UINT64CONST(0x9e3779b97f4a7c15) >> 32) % CLOSED_BITS;
}

static OpenExtent *entry_for(const FetchedRow *row, int columns)
{
    uint32 bit = closed_bit(row->extent.first_row);
    bool reuses_latest = cache.count > 0 && !(cache.closed[bit / 64] >> bit % 64 & 1) &&
                         suits(&cache.extents[cache.latest], row, columns);

    if (!reuses_latest && cache.count < MOST_OPEN_EXTENTS && cache.bytes < MOST_OPEN_BYTES) {
        MemoryContext context =
            AllocSetContextCreate(TopTransactionContext, "aisle fetch", ALLOCSET_DEFAULT_SIZES);

        cache.extents[cache.count] = (OpenExtent){NO_ROW, .context = context};
        return &cache.extents[cache.count++];
    }

    OpenExtent *open = &cache.extents[reuses_latest ? (uint32)cache.latest : cache.closings++ % cache.count];

    bit = closed_bit(open->first_row);
    cache.closed[bit / 64] |= UINT64CONST(1) << bit % 64;
    return open;
}

static OpenExtent *open_extent(OpenExtent *open, const FetchedRow *row, int columns)
{
    Relation relation = RelationIdGetRelation(row->table);
    MemoryContext outer = MemoryContextSwitchTo(open->context);

    open->first_row = NO_ROW;
    if (!suits(open, row, columns)) {
        open->columns = -1;
        MemoryContextReset(open->context);
        open->cursor = row_cursor_create(relation, CURSOR_PROBE);
        open->locator = row->locator;
        open->columns = columns;
    }

    size_t bytes =
        row_cursor_open(open->cursor, relation, &row->extent, FROZEN_STAMP) + columns * COLUMN_OVERHEAD_BYTES;

    cache.bytes += bytes - open->bytes;
    open->bytes = bytes;
    open->first_row = row->extent.first_row;
    open->xmin = MyProc->xmin;
    MemoryContextSwitchTo(outer);
    RelationClose(relation);
    return open;
}

static RowCursor *cursor_for(const FetchedRow *row, int columns)
{
    for (int i = 0; i < cache.count; i++) {
        int index = cache.latest + i - (cache.latest + i >= cache.count ? cache.count : 0);

        if (cache.extents[index].first_row == row->extent.first_row &&
            suits(&cache.extents[index], row, columns)) {
            if (cache.extents[index].xmin != MyProc->xmin)
                open_extent(&cache.extents[index], row, columns);
            cache.latest = index;
            return cache.extents[index].cursor;
        }
    }
    cache.latest = (int)(open_extent(entry_for(row, columns), row, columns) - cache.extents);
    return cache.extents[cache.latest].cursor;
}

static void decode_fetched(void *source, TupleTableSlot *slot, int count)
{
    const FetchedRow *row = source;
    RowCursor *cursor = cursor_for(row, slot->tts_tupleDescriptor->natts);
    MemoryContext outer = MemoryContextSwitchTo(row->memory);

    row_cursor_decode(cursor, row->index, slot, count);
    MemoryContextSwitchTo(outer);
}

static void store_tuple(TupleTableSlot *slot, MinimalTuple tuple)
{
    void *copy = MemoryContextAlloc(slot_reset_memory(slot), tuple->t_len);

    slot_store(slot, decode_tuple, memcpy(copy, tuple, tuple->t_len));
}

static void store_row(Relation relation, uint64 row, const RowFacts *facts, MinimalTuple tuple,
                      TupleTableSlot *slot)
{
    if (facts->insert.kind == FACT_ROWS) {
        store_tuple(slot, tuple);
    } else if (facts->insert.kind == FACT_HELD) {
        /* Only a Dirty snapshot sees it, and its user waits for the writer and then looks again. */
        ExecStoreAllNullTuple(slot);
    } else {
        MemoryContext outer = MemoryContextSwitchTo(slot_reset_memory(slot));

        if (facts->insert.kind == FACT_WIDE_ROW) {
            slot_store(slot, decode_tuple, wide_row_read(relation, &facts->in_stream));
        } else {
            FetchedRow *source = palloc(sizeof *source);

            *source =
                (FetchedRow){RELATION_LOCATOR(relation), RelationGetRelid(relation), facts->in_extent.extent,
                             (uint32)(row - facts->in_extent.extent.first_row), CurrentMemoryContext};
            slot_store(slot, decode_fetched, source);
        }
        MemoryContextSwitchTo(outer);
    }
    slot_set_origin(slot, RelationGetRelid(relation), row, fact_stamp(&facts->insert));
}

/*
 * A writer checks for predicate locks after its fact is in, so the facts are read again after locking.  A
 * move turns the row locks that exist into one on the table, and a reader that comes later takes that itself.
 */
static void take_predicate_lock(Relation relation, uint64 row, RowFacts *facts, Snapshot snapshot)
{
    ItemPointerData tid;

    tid_from_row(&tid, row);
    PredicateLockTID(relation, &tid, snapshot, facts->insert.xid);
    row_facts_read(relation, row, facts, NULL);
    if (facts->move.kind != FACT_NONE)
        PredicateLockRelation(relation, snapshot);

    RowFacts copy = *facts;

    do {
        if (copy.end.kind != FACT_NONE)
            stamp_is_read(fact_stamp(&copy.end), relation, snapshot);
        row = row_copy(relation, row, &copy);
        if (row != NO_ROW)
            row_facts_read(relation, row, &copy, NULL);
    } while (row != NO_ROW);
}

static bool fetch(Relation relation, uint64 row, Snapshot snapshot, TupleTableSlot *slot, RowFacts *facts)
{
    const RowWriter *writer = pending_find(relation, row);
    uint64 tuple[INLINE_ROW_BYTES / sizeof(uint64)];

    if (writer) {
        *facts = (RowFacts){.insert = fact_make(FACT_ROWS, writer->stamp, row, 1, 0)};
        if (!row_is_visible(relation, row, facts, snapshot))
            return false;
        if (slot)
            store_row(relation, row, facts, writer->rows.tuples[row - writer->first_row], slot);
        return true;
    }
    row_facts_read(relation, row, facts, slot ? tuple : NULL);
    if (!row_is_visible(relation, row, facts, snapshot))
        return false;
    if (slot)
        store_row(relation, row, facts, (MinimalTuple)tuple, slot);
    if (IsolationIsSerializable() && snapshot->snapshot_type == SNAPSHOT_MVCC)
        take_predicate_lock(relation, row, facts, snapshot);
    return true;
}

bool fetch_row(Relation relation, uint64 row, Snapshot snapshot, TupleTableSlot *slot)
{
    RowFacts facts;

    return fetch(relation, row, snapshot, slot, &facts);
}

static bool fetch_version(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    return tid_names_row(tid) && fetch_row(relation, tid_row(tid), snapshot, slot);
}

static bool tid_is_valid(TableScanDesc scan, ItemPointer tid)
{
    return tid_names_row(tid);
}

static void get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
    RowFacts facts;

    for (uint64 row = tid_row(tid), copy; row != NO_ROW;) {
        if (fetch_row(scan->rs_rd, row, scan->rs_snapshot, NULL))
            tid_from_row(tid, row);
        row_facts_read(scan->rs_rd, row, &facts, NULL);
        copy = row_copy(scan->rs_rd, row, &facts);
        row = copy == NO_ROW && facts.end.kind != FACT_NONE ? facts.successor : copy;
    }
}

/* Whichever copy of a row is asked about, the answer is that for the row. */
static bool satisfies_snapshot(Relation relation, TupleTableSlot *slot, Snapshot snapshot)
{
    uint64 row = tid_row(&slot->tts_tid);
    RowFacts facts;

    if (fetch_row(relation, row, snapshot, NULL))
        return true;
    /* ON CONFLICT has read the row, and a lock on this copy might not be on the one that a writer marks. */
    PredicateLockRelation(relation, snapshot);
    row_facts_read(relation, row, &facts, NULL);
    return (facts.end.kind == FACT_NONE || !stamp_hides(fact_stamp(&facts.end), relation, snapshot)) &&
           row_existed_for(relation, row, snapshot);
}

static IndexFetchTableData *begin_index_fetch(Relation relation)
{
    IndexFetchTableData *state = palloc0(sizeof *state);

    state->rel = relation;
    return state;
}

static void reset_index_fetch(IndexFetchTableData *state) {}

static void end_index_fetch(IndexFetchTableData *state)
{
    pfree(state);
}

/* The mark on a dead index entry is not logged, so it could outlive an asynchronous commit. */
static bool may_be_lost(Relation relation, const Fact *fact)
{
    return fact->kind != FACT_NONE && fact->state == STAMP_COMMITTED && RelationIsPermanent(relation) &&
           XLogNeedsFlush(TransactionIdGetCommitLSN(fact->xid));
}

/*
 * Under a lock that keeps grooms out, the index has the copy too.  The check of a new exclusion constraint
 * would take the two for different rows.
 */
static bool answers_needlessly(Relation relation, const RowFacts *facts, Snapshot snapshot)
{
    return snapshot->snapshot_type == SNAPSHOT_DIRTY && facts->move.kind != FACT_NONE &&
           facts->move.state == STAMP_COMMITTED &&
           CheckRelationLockedByMe(relation, ShareUpdateExclusiveLock, true);
}

static bool fetch_for_index(IndexFetchTableData *state, ItemPointer tid, Snapshot snapshot,
                            TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
    Relation relation = state->rel;
    RowFacts facts;
    bool is_seen = fetch(relation, tid_row(tid), snapshot, slot, &facts);

    *call_again = false;
    if (all_dead)
        *all_dead = !is_seen && row_is_dead(relation, &facts) && !may_be_lost(relation, &facts.end) &&
                    !may_be_lost(relation, &facts.move);
    return is_seen && !answers_needlessly(relation, &facts, snapshot);
}

void fetch_set_callbacks(TableAmRoutine *routine)
{
    routine->tuple_fetch_row_version = fetch_version;
    routine->tuple_tid_valid = tid_is_valid;
    routine->tuple_get_latest_tid = get_latest_tid;
    routine->tuple_satisfies_snapshot = satisfies_snapshot;
    routine->index_fetch_begin = begin_index_fetch;
    routine->index_fetch_reset = reset_index_fetch;
    routine->index_fetch_end = end_index_fetch;
    routine->index_fetch_tuple = fetch_for_index;
}
