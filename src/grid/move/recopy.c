/*
 * recopy.c
 *    Copies in rounds, each of what has changed since the one before.
 *
 * An early round leaves out who wrote what, and is followed by a wait for the snapshots that could tell.  The
 * last rounds cannot wait, and copy every version of a row in its writer's name.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/link.h"
#include "grid/move/recopy.h"
#include "grid/move/shipment.h"
#include "grid/move/step.h"
#include "grid/move/transit.h"
#include "grid/table/call.h"
#include "grid/table/rehome.h"
#include "grid/table/shape.h"
#include "grid/table/upkeep.h"
#include "grid/table/wanted.h"
#include "joinindex/remote.h"
#include "store/erase.h"
#include "store/fault.h"
#include "store/host.h"
#include "store/statistics.h"

#define STRETCH_ROWS (8 * EXTENT_ROWS)

/* A round that is this short leaves little for the next. */
#define SHORT_ROUND_MILLISECONDS 500
#define MOST_EARLY_ROUNDS 4

/* How long it waits for others before it starts again, in case one of them is waiting for it on a node. */
#define FIRST_PATIENCE_MILLISECONDS 30000
#define WATCH_MILLISECONDS 50

/* Where a parcel's rows were, and where they are. */
typedef struct Receipt {
    int source, target; /* places */
    EncodedSegment numbers;
    uint64 first_row;
} Receipt;

typedef struct Recopy {
    Oid table;
    int patience;
    int lock_attempts;

    /* For one attempt. */
    Site source, target;
    Guide *guide;
    List *receipts;
    Arena *arena; /* for those */
    MemoryContext context;
    uint64 round;
    Snapshot last_snapshot; /* keeps the facts that the next round needs */
    int64 rows_done, rows_total;
} Recopy;

static bool is_replicated(Site site)
{
    return site.placement && site.placement->kind == PLACED_EVERYWHERE;
}

static void address_parcel(Recopy *self, const RemoteRow *parcel, StringInfo *requests, List **receipts)
{
    StringInfoData segments = parcel->values;
    EncodedSegment numbers = segment_get(&segments, self->arena);
    int first = (int)parcel->head.probe;
    int end = is_replicated(self->target) ? self->target.placement->node_count : first + 1;

    /* The rows' numbers on the controller serve as their ids. */
    if (is_replicated(self->target) && !self->source.placement)
        segments.cursor = 0;
    for (int place = first; place < end; place++) {
        Receipt *receipt = ARENA_NEW(self->arena, Receipt);

        *receipt = (Receipt){parcel->place, place, numbers};
        receipts[place] = lappend(receipts[place], receipt);
        shipment_address(&requests[place], true, parcel, &segments);
    }
}

static void deliver(Recopy *self, Replies *parcels)
{
    StringInfo requests[MOST_TABLE_NODES] = {0};
    List *receipts[MOST_TABLE_NODES] = {0};
    int64 answered = 0;
    ListCell *cell;

    for (int64 i = 0; i < replies_count(parcels); i++)
        address_parcel(self, replies_at(parcels, i), requests, receipts);
    replies_free(parcels);

    Replies *replies = site_ask(self->target, requests);

    for (int place = 0; place < MOST_TABLE_NODES; place++) {
        foreach (cell, receipts[place])
            ((Receipt *)lfirst(cell))->first_row = replies_at(replies, answered++)->head.row;

        MemoryContext outer = MemoryContextSwitchTo(self->context);

        self->receipts = list_concat(self->receipts, receipts[place]);
        MemoryContextSwitchTo(outer);
    }
    replies_free(replies);
}

static void copy_new_rows(Recopy *self, CargoRequest request)
{
    uint64 cursors[MOST_TABLE_NODES] = {0};
    Shipment shipment = {self->source, self->guide, request, cursors};

    while (!shipment_is_over(&shipment)) {
        MemoryContext outer = scratch_begin();

        steps_report(self->table, self->rows_done, self->rows_total);
        shipment_survey(&shipment, true);
        deliver(self, shipment_dispatch(&shipment));
        shipment_advance(&shipment);
        self->rows_done += shipment.rows;
        scratch_end(outer);
    }
}

typedef struct Removals {
    Removal *items;
    int count, capacity;
} Removals;

static void add_removal(Removals *removals, Removal removal, Arena *arena)
{
    removals->items = ARENA_GROW(arena, Removal, removals->items, removals->count, &removals->capacity);
    removals->items[removals->count++] = removal;
}

static int compare_rows(const void *a, const void *b)
{
    const Removal *first = a, *second = b;

    return (first->row > second->row) - (first->row < second->row);
}

static int compare_writers(const void *a, const void *b)
{
    const Removal *first = a, *second = b;

    return first->writer == second->writer ? compare_rows(a, b) : first->writer > second->writer ? 1 : -1;
}

/* The first, in the order of rows, for this row or a later one. */
static int find_removal(const Removals *removals, uint64 row)
{
    int low = 0;

    for (int high = removals->count; low < high;) {
        int middle = low + (high - low) / 2;

        if (removals->items[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void find_copies(const Receipt *receipt, const Removals *removed, Removals *copies, Arena *arena)
{
    int first = find_removal(removed, (uint64)receipt->numbers.summary.low);
    Removals within = {removed->items + first,
                       find_removal(removed, (uint64)receipt->numbers.summary.high + 1) - first};

    if (within.count == 0)
        return;

    Arena *scratch = arena_create_child(arena);
    ColumnValues numbers = segment_values(&receipt->numbers, STORED_INT, scratch);

    CHECK_FOR_INTERRUPTS();
    for (uint32 i = 0; i < numbers.rows; i++)
        for (int found = find_removal(&within, (uint64)numbers.ints[i]);
             found < within.count && within.items[found].row == (uint64)numbers.ints[i]; found++)
            add_removal(copies, (Removal){within.items[found].writer, receipt->first_row + i}, arena);
    arena_destroy(scratch);
}

static void erase_copies(const Recopy *self, Replies *replies)
{
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    Removals removed[MOST_TABLE_NODES] = {0}, copies[MOST_TABLE_NODES] = {0};
    StringInfo requests[MOST_TABLE_NODES] = {0};
    ListCell *cell;

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *row = replies_at(replies, i);

        add_removal(&removed[row->place], (Removal){row->head.id, row->head.row}, arena);
    }
    for (const Removals *own = removed; own < removed + MOST_TABLE_NODES; own++)
        if (own->count > 0)
            qsort(own->items, own->count, sizeof(Removal), compare_rows);
    foreach (cell, self->receipts) {
        const Receipt *receipt = lfirst(cell);

        if (removed[receipt->source].count > 0)
            find_copies(receipt, &removed[receipt->source], &copies[receipt->target], arena);
    }
    for (int place = 0; place < MOST_TABLE_NODES; place++) {
        if (copies[place].count == 0)
            continue;
        qsort(copies[place].items, copies[place].count, sizeof(Removal), compare_writers);
        requests[place] = cargo_request((CargoRequest){CARGO_ERASE, .is_copy = true});
        appendBinaryStringInfo(requests[place], (const char *)copies[place].items,
                               copies[place].count * (int)sizeof(Removal));
    }
    replies_free(site_ask(self->target, requests));
}

static void run_round(Recopy *self, bool names_writers)
{
    MemoryContext outer = scratch_begin();
    CargoRequest request = {CARGO_NEXT_ROUND,
                            self->round++,
                            STRETCH_ROWS / Min(site_places(self->source), 8),
                            names_writers ? FirstNormalTransactionId : NO_WRITERS_MATTER,
                            .is_copy = true,
                            .drops_ids = is_replicated(self->source) && !self->target.placement};
    StringInfo requests[MOST_TABLE_NODES] = {0};

    for (int place = 0; place < site_places(self->source); place++)
        requests[place] = cargo_request(request);

    Replies *removed = site_ask(self->source, requests);

    copy_new_rows(self, request);
    erase_copies(self, removed);
    replies_free(removed);
    UnregisterSnapshot(self->last_snapshot);
    self->last_snapshot = RegisterSnapshot(GetActiveSnapshot());
    scratch_end(outer);
}

/* Whoever wants the table for DDL may be among those that it is waiting for. */
static void give_way_if_due(Recopy *self, TimestampTz since)
{
    if (milliseconds_since(since) > self->patience)
        self->patience = Min(self->patience, INT_MAX / 2) * 2;
    else if (!LockHasWaitersRelation(self->source.relation, ShareUpdateExclusiveLock))
        return;
    step_back_off();
}

static void run_early_rounds(Recopy *self)
{
    for (int round = 0; round < MOST_EARLY_ROUNDS; round++) {
        TimestampTz start = GetCurrentTimestamp();

        step_renew_snapshot();

        const List *older = running_transactions();

        run_round(self, false);
        steps_report(self->table, 0, 0);
        for (TimestampTz since = GetCurrentTimestamp();
             !await_transactions(older, deadline_in(WATCH_MILLISECONDS));)
            give_way_if_due(self, since);
        if (milliseconds_since(start) < SHORT_ROUND_MILLISECONDS)
            return;
    }
}

/* A table that leaves its nodes can no longer be followed. */
static void lock_family(void *argument)
{
    Recopy *self = argument;

    step_keep_everyone_out(lcons_oid(self->table, tables_following(self->table)), self->lock_attempts++);
}

static void copy_and_lock(Recopy *self)
{
    self->receipts = NIL;
    self->context = CurrentMemoryContext;
    self->arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    self->guide = guide_create(self->source.relation, self->target.placement, NULL);
    self->round = 0;
    self->last_snapshot = NULL;
    self->rows_done = 0;
    self->rows_total = Max((int64)table_row_estimate(self->source.relation), 1);
    if (self->source.placement)
        step_keep_grooms_out(self->source.placement);
    run_early_rounds(self);
    for (TimestampTz since = GetCurrentTimestamp();; give_way_if_due(self, since)) {
        step_renew_snapshot();
        run_round(self, true);
        fault_point("caught_up");
        if (step_try(lock_family, self))
            break;
    }
    step_renew_snapshot();
    run_round(self, true);
    UnregisterSnapshot(self->last_snapshot);
    fault_point("table_copied");
}

/* Dealing rows out would part those that node_unique wants together. */
static Placement *placement_for_copy(Relation relation, Home home)
{
    ListCell *cell;

    foreach (cell, home.kind == PLACED_AT_RANDOM ? home.node_unique : NIL) {
        if (type_is_hashable(TupleDescAttr(RelationGetDescr(relation), lfirst_int(cell) - 1)->atttypid)) {
            home.kind = PLACED_BY_HASH;
            home.columns = list_make1_int(lfirst_int(cell));
            break;
        }
    }
    return placement_from_home(RelationGetRelid(relation), &home);
}

/* Parents may have moved since they were looked up, and nobody has checked node_unique. */
static void copy_to_nodes(Recopy *self, Relation relation, Home *wanted)
{
    self->target.placement = placement_for_copy(relation, *wanted);
    shape_for_placement(relation, placement_from_home(self->table, wanted), NULL);
    copy_and_lock(self);
    rehome_empty_own_file(relation);
    if (wanted->kind == PLACED_WITH_PARENT || wanted->node_unique != NIL)
        wanted->is_moving = true;
    home_write(self->table, wanted);
    placed_statistics_refresh(relation);
}

/* To this transaction the table is on the controller from the start, so that its indexes take entries. */
static void copy_to_controller(Recopy *self, Relation relation, const Home *home)
{
    ListCell *cell;

    erase_unshared_file(relation);
    home_write(self->table, NULL);
    copy_and_lock(self);
    import_statistics(self->source.placement, relation);
    drop_from_nodes(self->table, home_all_nodes(home));
    foreach (cell, tables_following(self->table))
        rehome_stop_following(lfirst_oid(cell));
}

static void copy_to_more_nodes(Recopy *self, Relation relation, const Home *home, const Home *wanted)
{
    Home added = *wanted;

    added.nodes = list_difference_int(wanted->nodes, home->nodes);
    if (added.nodes != NIL) {
        self->target.placement = placement_from_home(self->table, &added);
        shape_for_placement(relation, self->target.placement, NULL);
        copy_and_lock(self);
    } else {
        lock_family(self);
    }
    drop_from_nodes(self->table, list_difference_int(home->nodes, wanted->nodes));
    home_write(self->table, wanted);
}

static void recopy(void *argument)
{
    Recopy *self = argument;
    Relation relation = step_open(self->table);

    if (!relation)
        return;

    Home *home = home_read(self->table), *wanted = home_to_move_to(relation);

    self->source = (Site){relation, placement_of(self->table)};
    self->target = (Site){relation};
    if (!home && wanted && !wanted->is_moving)
        copy_to_nodes(self, relation, wanted);
    else if (home && wanted && !home_is_spread(home) && !home_is_spread(wanted))
        copy_to_more_nodes(self, relation, home, wanted);
    else if (home && !(home_is_spread(home) && home_is_spread(wanted)))
        copy_to_controller(self, relation, home);

    /* A join index's record may be of a time when the table was last on these nodes. */
    if (table_is_placed(self->table))
        notice_leave(self->table, GetCurrentCommandId(true));
    relation_close(relation, NoLock);
}

void recopy_table(Oid table)
{
    step_run(recopy, &(Recopy){table, FIRST_PATIENCE_MILLISECONDS});
    fold_indexes_over(table);
}
