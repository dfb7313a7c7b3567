/*
 * scan.c
 *    Steps through the replies.  The executor still tests every condition, so nodes need only narrow the
 *    rows.
 */
#include "postgres.h"

#include "access/tsmapi.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/reach.h"
#include "grid/table/conditions.h"
#include "grid/table/scan.h"
#include "grid/table/upkeep.h"
#include "store/meta.h"
#include "store/scan.h"
#include "store/statistics.h"

/* What ANALYZE takes for each unit of its statistics target. */
#define ROWS_A_TARGET 300

typedef struct PlacedScan {
    TableScanDescData base;
    MemoryContext context;
    SeqScanState *plan;
    char *clause; /* that the replies are for */
    Replies *replies;
    bool is_started;
    int64 position;
    BlockNumber sample_block;
    double row_weight;
} PlacedScan;

static int latest_place;

int place_being_rewritten(void)
{
    return latest_place;
}

/* `columns` is as from pull_varattnos(). */
static Replies *scan_columns(Relation relation, Snapshot snapshot, const Bitmapset *places,
                             const Bitmapset *columns, const char *clause)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    ScanRequest request = {(int16)RelationGetNumberOfAttributes(relation)};
    bool wants_all = bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns);

    for (int system = MaxCommandIdAttributeNumber; system <= MinTransactionIdAttributeNumber; system++)
        request.wants_stamps |= bms_is_member(system - FirstLowInvalidHeapAttributeNumber, columns);

    Call *call = call_to_read(placement, snapshot, OP_SCAN, &request, sizeof request);

    for (int number = 1; number <= request.column_count; number++)
        appendStringInfoChar(
            &call->start,
            (char)(wants_all || bms_is_member(number - FirstLowInvalidHeapAttributeNumber, columns)));
    appendBinaryStringInfo(&call->start, clause, (int)strlen(clause) + 1);
    for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
        call_request(call, place);
    return call_run(call);
}

Replies *scan_nodes(Relation relation, Snapshot snapshot, const Bitmapset *places, const List *columns,
                    const char *clause)
{
    Bitmapset *wanted = NULL;
    ListCell *cell;

    foreach (cell, columns)
        wanted = bms_add_member(wanted, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
    return scan_columns(
        relation, snapshot,
        places ? places
               : bms_add_range(NULL, 0, places_to_read(placement_of(RelationGetRelid(relation))) - 1),
        wanted, clause);
}

TableScanDesc placed_scan_begin(Relation relation, Snapshot snapshot, uint32 flags)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle placed scan", ALLOCSET_SMALL_SIZES);
    PlacedScan *scan = MemoryContextAllocZero(context, sizeof *scan);

    RelationIncrementReferenceCount(relation);
    scan->base.rs_rd = relation;
    scan->base.rs_snapshot = snapshot;
    scan->base.rs_flags = flags | SO_PLACED;
    scan->context = AllocSetContextCreate(context, "aisle placed rows", ALLOCSET_DEFAULT_SIZES);
    placed_scan_rewind(&scan->base);
    return &scan->base;
}

void placed_scan_attach(SeqScanState *plan)
{
    if (plan->ss.ss_currentScanDesc)
        return;
    plan->ss.ss_currentScanDesc =
        table_beginscan(plan->ss.ss_currentRelation, plan->ss.ps.state->es_snapshot, 0, NULL);
    ((PlacedScan *)plan->ss.ss_currentScanDesc)->plan = plan;
}

void placed_scan_end(TableScanDesc scan)
{
    replies_free(((PlacedScan *)scan)->replies);
    RelationDecrementReferenceCount(scan->rs_rd);
    if (scan->rs_flags & SO_TEMP_SNAPSHOT)
        UnregisterSnapshot(scan->rs_snapshot);
    MemoryContextDelete(GetMemoryChunkContext(scan));
}

void placed_scan_rewind(TableScanDesc base)
{
    PlacedScan *scan = (PlacedScan *)base;

    scan->is_started = false;
    scan->position = -1;
    scan->sample_block = InvalidBlockNumber;
}

/*
 * Only a replicated table's first copy gives the row numbers that writes go by.  Another will do if no system
 * column is read, and no WHERE CURRENT OF can name the portal.
 */
static const Bitmapset *places_that_answer(Relation relation, const Bitmapset *places,
                                           const Bitmapset *columns)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    int first_column = bms_next_member(columns, -1);

    if (placement->kind != PLACED_EVERYWHERE || bms_is_empty(places) || !ActivePortal ||
        *ActivePortal->name || (first_column >= 0 && first_column < -FirstLowInvalidHeapAttributeNumber))
        return places;
    return bms_make_singleton(node_that_answers(placement->node_ids, placement->node_count, 0));
}

/* A scan that starts again with the same conditions keeps its rows. */
static void fetch_for_plan(PlacedScan *scan)
{
    Relation relation = scan->base.rs_rd;
    const Scan *plan = (Scan *)scan->plan->ss.ps.plan;
    MemoryContext outer = scratch_begin();
    NodeFilter filter =
        filter_for_nodes(placement_of(RelationGetRelid(relation)), plan->plan.qual, &scan->plan->ss.ps);
    const char *signature = psprintf("%s %s", filter.clause, bmsToString(filter.places));
    Bitmapset *columns = NULL;

    if (!scan->replies || strcmp(signature, scan->clause) != 0) {
        pull_varattnos((Node *)list_make2(plan->plan.targetlist, plan->plan.qual), plan->scanrelid, &columns);
        replies_free(scan->replies);
        scan->replies = NULL;
        MemoryContextReset(scan->context);

        MemoryContext scratch = MemoryContextSwitchTo(scan->context);

        scan->clause = pstrdup(signature);
        scan->replies =
            scan_columns(relation, scan->base.rs_snapshot,
                         places_that_answer(relation, filter.places, columns), columns, filter.clause);
        MemoryContextSwitchTo(scratch);
    }
    scratch_end(outer);
}

static char *sample_clause(PlacedScan *scan)
{
    placed_statistics_refresh(scan->base.rs_rd);
    scan->row_weight =
        Max(table_row_estimate(scan->base.rs_rd) / (ROWS_A_TARGET * default_statistics_target), 1);
    return psprintf("TABLESAMPLE BERNOULLI (%.12f)", 100 / scan->row_weight);
}

static PlacedScan *started(TableScanDesc base)
{
    PlacedScan *scan = (PlacedScan *)base;

    if (scan->is_started)
        return scan;
    if (scan->plan) {
        fetch_for_plan(scan);
    } else if (!scan->replies) {
        MemoryContext outer = MemoryContextSwitchTo(scan->context);
        bool analyzes = base->rs_flags & SO_TYPE_ANALYZE;

        scan->replies = scan_nodes(base->rs_rd, analyzes ? NULL : base->rs_snapshot, NULL, ALL_COLUMNS,
                                   analyzes ? sample_clause(scan) : "");
        MemoryContextSwitchTo(outer);
    }
    if (base->rs_flags & SO_TYPE_SEQSCAN)
        pgstat_count_heap_scan(base->rs_rd);
    scan->is_started = true;
    return scan;
}

static bool store_row(PlacedScan *scan, int64 index, TupleTableSlot *slot)
{
    const RemoteRow *row = replies_at(scan->replies, index);

    CHECK_FOR_INTERRUPTS();
    if (!row) {
        ExecClearTuple(slot);
        return false;
    }
    remote_row_store(row, RelationGetRelid(scan->base.rs_rd), slot);
    pgstat_count_heap_getnext(scan->base.rs_rd);
    if (!scan->plan)
        latest_place = row->place;

    /* Its user locks the row next, and so waits for whoever is changing it. */
    if (scan->base.rs_snapshot && scan->base.rs_snapshot->snapshot_type == SNAPSHOT_DIRTY)
        scan->base.rs_snapshot->xmin = scan->base.rs_snapshot->xmax = InvalidTransactionId;
    return true;
}

/* As in heap, a scan that has run off either end starts again from the end that it is asked for. */
bool placed_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
    PlacedScan *scan = started(base);
    int64 count = replies_count(scan->replies);
    bool is_on_row = scan->position >= 0 && scan->position < count;

    if (ScanDirectionIsBackward(direction))
        scan->position = (is_on_row ? scan->position : count) - 1;
    else
        scan->position = (is_on_row ? scan->position : -1) + 1;
    return store_row(scan, scan->position, slot);
}

bool placed_scan_next_sample_block(TableScanDesc base, SampleScanState *state)
{
    PlacedScan *scan = started(base);

    return choose_sample_block(state, replies_count(scan->replies), &scan->sample_block);
}

bool placed_scan_next_sample_row(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot)
{
    PlacedScan *scan = (PlacedScan *)base;
    int64 first = (int64)scan->sample_block * TID_BLOCK_ROWS;
    OffsetNumber rows = (OffsetNumber)Min(replies_count(scan->replies) - first, TID_BLOCK_ROWS);
    OffsetNumber offset = state->tsmroutine->NextSampleTuple(state, scan->sample_block, rows);

    return store_row(scan, OffsetNumberIsValid(offset) ? first + offset - 1 : -1, slot);
}

bool placed_scan_next_analyzed_row(TableScanDesc base, double *live_rows, TupleTableSlot *slot)
{
    PlacedScan *scan = started(base);

    if (!store_row(scan, ++scan->position, slot))
        return false;
    *live_rows += scan->row_weight;
    return true;
}
