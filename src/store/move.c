/*
 * move.c
 *    Claims rows with FACT_MOVED, writes their copies, and then the map between the two.
 *
 * Until the move commits, its facts keep writers waiting; afterwards they lead writers to the copies.  A
 * claimed row has no running fact, so a snapshot taken after the claims sees each row's final state.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "store/compare.h"
#include "store/extent_claim.h"
#include "store/extent_writer.h"
#include "store/fault.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/move.h"
#include "store/move_map.h"
#include "store/row_set.h"
#include "store/statistics.h"
#include "store/tree.h"
#include "store/view_builder.h"

/* A unit of the tail stops well short of an extent's bytes, since its rows weigh more once they are columns.
 */
#define TAIL_UNIT_BYTES (EXTENT_VALUE_BYTES / 2)

#define PREFETCH_ROWS 32

struct Move {
    Relation relation;
    MemoryContext context;
    Stamp stamp;
    uint64 link;
    Snapshot snapshot;
    MoveUnit *units; /* those claimed, in order */
    int unit_count;
    uint64 *tail_rows; /* likewise */
    size_t tail_count;
    size_t tail_capacity;

    const TableView *shape; /* a view with no columns */
    uint32 *first_targets;  /* for each of its extents, and one more */
    uint32 *targets;
    uint64 unwritten;
};

static TransactionId unfinished;

static MoveUnit extent_unit(Relation relation, const Found *found)
{
    Extent *extent = directory_read(relation, &found->extent, NULL, NULL);
    MoveUnit unit = {found->first_row,
                     found->first_row + found->rows,
                     found->live_rows,
                     found->rows - found->live_rows,
                     stream_bytes(&extent->place),
                     extent->level};

    unit.is_busy = extent_is_busy(relation, unit.first_row, unit.end_row, NULL);
    pfree(extent);
    return unit;
}

/* The tail is never called busy: its busy rows are left out one by one. */
MoveUnit *move_list_units(Relation relation, int *count)
{
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    Walk *walk = walk_begin(relation, snapshot, 0, ROW_NUMBER_LIMIT);
    int capacity = 16, tail = -1;
    MoveUnit *units = palloc(capacity * sizeof(MoveUnit));

    *count = 0;
    walk_skip_values(walk);
    for (const Found *found; (found = walk_next(walk));) {
        if (*count == capacity) {
            capacity *= 2;
            units = repalloc_huge(units, capacity * sizeof(MoveUnit));
        }
        if (!found->tuple) {
            units[(*count)++] = extent_unit(relation, found);
            continue;
        }
        if (tail < 0 || units[tail].live_rows == EXTENT_ROWS || units[tail].bytes >= TAIL_UNIT_BYTES) {
            tail = (*count)++;
            units[tail] = (MoveUnit){.first_row = found->first_row, .is_tail = true};
        }
        units[tail].end_row = found->first_row + 1;
        units[tail].live_rows++;
        units[tail].bytes += found->tuple->t_len;
    }
    walk_end(walk);
    UnregisterSnapshot(snapshot);
    return units;
}

/* Without a move, as much of the unit as fits in one extent.  Returns whether anything was added. */
static bool add_unit(ViewBuilder *view, Relation relation, Snapshot snapshot, const MoveUnit *unit,
                     const Move *move)
{
    Walk *walk = walk_begin(relation, snapshot, unit->first_row, unit->end_row);
    bool added = false;

    for (const Found *found; (move || !view_tail_is_full(view)) && (found = walk_next(walk));) {
        if ((found->tuple != NULL) != unit->is_tail ||
            (move && unit->is_tail &&
             !bsearch(&found->first_row, move->tail_rows, move->tail_count, sizeof(uint64),
                      compare_first_words)))
            continue;
        view_add(view, found);
        added = true;
    }
    walk_end(walk);
    view_end_tail_extent(view);
    return added;
}

TableView *move_peek(Relation relation, const MoveUnit *units, int count, const AttrNumber *attributes,
                     int attribute_count)
{
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    ViewBuilder *view = view_begin(relation, attributes, attribute_count, count);

    for (int i = 0; i < count; i++)
        if (!add_unit(view, relation, snapshot, &units[i], NULL))
            view_add_dead_extent(view, units[i].first_row);
    UnregisterSnapshot(snapshot);
    return view_finish(view);
}

TableView *move_view(Move *move, const AttrNumber *attributes, int count)
{
    ViewBuilder *view = view_begin(move->relation, attributes, count, move->unit_count);

    for (int i = 0; i < move->unit_count; i++)
        add_unit(view, move->relation, move->snapshot, &move->units[i], move);
    return view_finish(view);
}

static Mark move_mark(const Move *move, FactKind kind, uint64 first, uint64 end)
{
    return (Mark){fact_make(kind, move->stamp, first, (uint32)(end - first), sizeof(Mark)), move->link};
}

/* Lists the leaf's first free tail rows from `first` up to `end`, as far as one window goes. */
static void list_free_rows(Page leaf, uint64 first, uint64 end, Mark *mark)
{
    RowSet taken = {0};
    uint64 lowest = end, words[WINDOW_WORDS] = {0};

    FOR_EACH_FACT (fact, leaf)
        if ((fact->kind == FACT_ROWS || fact->kind == FACT_WIDE_ROW) && fact_end(fact) > first)
            lowest = Min(lowest, Max(fact->first_row, first));
    end = Min(end, window_of(lowest) + WINDOW_ROWS);
    FOR_EACH_FACT (fact, leaf) {
        if (fact->first_row >= end || fact_end(fact) <= lowest || fact->kind == FACT_EXTENT ||
            fact->kind == FACT_HELD)
            continue;

        StampState state = stamp_settle(fact_stamp(fact)).state;

        if (state == STAMP_OPEN || (fact_removes(fact) && state != STAMP_DROPPED))
            row_set_add(&taken, fact);
        else if (fact_inserts(fact) && state != STAMP_DROPPED)
            for (uint64 row = Max(fact->first_row, lowest); row < Min(fact_end(fact), end); row++)
                words[row % WINDOW_ROWS / 64] |= (uint64)fact_has_row(fact, row) << row % 64;
    }
    for (int i = 0; i < WINDOW_WORDS; i++) {
        for (uint64 word = words[i]; word != 0; word &= word - 1) {
            uint64 row = window_of(lowest) + (uint64)i * 64 + pg_rightmost_one_pos64(word);

            if (!row_set_has(&taken, row))
                mark_add(mark, row, 0);
        }
    }
    row_set_free(&taken);
    if (mark->fact.count == 0)
        mark->fact = (Fact){.first_row = end};
}

static void note_tail_rows(Move *move, const Mark *mark)
{
    if (move->tail_count + mark->fact.count > move->tail_capacity) {
        move->tail_capacity = (move->tail_count + mark->fact.count) * 2;
        move->tail_rows = repalloc_huge(move->tail_rows, move->tail_capacity * sizeof(uint64));
    }
    for (int i = 0; i < mark->fact.count; i++)
        move->tail_rows[move->tail_count++] = window_of(mark->fact.first_row) + mark->entries[i].row;
}

static void claim_tail(Move *move, const MoveUnit *unit)
{
    PGAlignedBlock space;
    Mark *mark = (Mark *)space.data;

    for (uint64 row = unit->first_row; row < unit->end_row;) {
        Buffer leaf = tree_lock_leaf(move->relation, row, BUFFER_LOCK_EXCLUSIVE);

        *mark = move_mark(move, FACT_MOVED, 0, 0);
        list_free_rows(BufferGetPage(leaf), row, Min(leaf_end_row(leaf), unit->end_row), mark);

        Mark run = move_mark(move, FACT_MOVED, mark->fact.first_row, fact_end(&mark->fact));
        const Fact *shortest = mark->fact.count == mark->fact.rows ? &run.fact : &mark->fact;

        if (mark->fact.count > 0 && leaf_room(leaf) < shortest->length) {
            if (!tree_make_room(move->relation, leaf, mark->fact.first_row, shortest->length))
                row = mark->fact.first_row + 1;
            continue;
        }
        if (mark->fact.count > 0)
            leaf_append(move->relation, leaf, shortest);
        UnlockReleaseBuffer(leaf);
        note_tail_rows(move, mark);
        row = fact_end(&mark->fact);
    }
}

static void prepare_targets(Move *move)
{
    const TableView *shape = move->shape = move_view(move, NULL, 0);

    if (shape->extent_count >= PG_UINT32_MAX / EXTENT_ROWS)
        elog(ERROR, "too many extents in one move");
    move->first_targets = palloc0((shape->extent_count + 1) * sizeof(uint32));
    for (uint32 i = 0; i < shape->extent_count; i++) {
        move->first_targets[i + 1] = move->first_targets[i] + shape->extent_rows[i];
        move->unwritten += shape->live[i]
                               ? pg_popcount((const char *)shape->live[i], EXTENT_WORDS * sizeof(uint64))
                               : shape->extent_rows[i];
    }
    move->targets = palloc_extended(move->first_targets[shape->extent_count] * sizeof(uint32),
                                    MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

Move *move_begin(Relation relation, const MoveUnit *units, int count)
{
    Move *move = palloc(sizeof *move);

    move_check_finished();
    *move = (Move){relation, CurrentMemoryContext, stamp_now(GetCurrentCommandId(true)),
                   meta_reserve_rows(relation, 1)};
    move->units = memcpy(palloc(count * sizeof(MoveUnit)), units, count * sizeof(MoveUnit));
    move->tail_rows = palloc(sizeof(uint64));
    unfinished = move->stamp.xid;
    qsort(move->units, count, sizeof(MoveUnit), compare_first_words);
    for (int i = 0; i < count; i++) {
        MoveUnit unit = move->units[i];
        Mark mark = move_mark(move, FACT_MOVED, unit.first_row, unit.end_row);

        if (unit.is_tail)
            claim_tail(move, &unit);
        if (unit.is_tail || extent_claim(relation, &mark, NULL))
            move->units[move->unit_count++] = unit;
    }
    fault_point("move_claimed");

    /* A serializable reader's lock on a row would not be on its copy. */
    TransferPredicateLocksToHeapRelation(relation);
    move->snapshot = RegisterSnapshot(GetLatestSnapshot());
    prepare_targets(move);
    if (move->unwritten > 0)
        return move;
    move_finish(move);
    return NULL;
}

void move_write(Move *move, const EncodedSegment *segments, const uint32 *sources, uint32 rows, uint32 level)
{
    const TableView *shape = move->shape;
    uint64 first_row = meta_reserve_rows(move->relation, rows);
    Mark copied = move_mark(move, FACT_COPIED, first_row, first_row + rows);

    if (first_row + rows - move->link > PG_UINT32_MAX)
        elog(ERROR, "too many rows were inserted during one move");
    for (uint32 i = 0; i < rows; i++) {
        uint32 extent = sources[i] / EXTENT_ROWS, row = sources[i] % EXTENT_ROWS;
        uint32 ahead = sources[Min(i + PREFETCH_ROWS, rows - 1)];

        if (ahead / EXTENT_ROWS < shape->extent_count)
            __builtin_prefetch(move->targets + move->first_targets[ahead / EXTENT_ROWS] + ahead % EXTENT_ROWS,
                               1);
        if (extent >= shape->extent_count || row >= shape->extent_rows[extent] ||
            (shape->live[extent] && !bits_have(shape->live[extent], row)) ||
            move->targets[move->first_targets[extent] + row] != 0)
            elog(ERROR, "a move wrote a row that it does not have");
        move->targets[move->first_targets[extent] + row] = (uint32)(first_row + i - move->link);
    }
    tree_add(move->relation, &copied.fact);

    ExtentLink extent = extent_publish(move->relation, move->stamp, first_row, rows, segments, level);

    fault_point("move_written");
    index_add_copies(move->relation, &extent);
    move->unwritten -= rows;
    /* The originals' index entries are work for autovacuum.  This function takes the change's negative. */
    if (move->relation->rd_rel->relhasindex)
        pgstat_update_heap_dead_tuples(move->relation, -(int)rows);
}

static uint32 list_runs(const Move *move, MapRun *runs)
{
    const TableView *shape = move->shape;
    uint32 count = 0;

    for (uint32 extent = 0; extent < shape->extent_count; extent++) {
        const uint64 *numbers = shape->row_numbers[extent];

        if (!numbers)
            runs[count++] =
                (MapRun){shape->first_rows[extent], shape->extent_rows[extent], move->first_targets[extent]};
        for (uint32 row = 0; numbers && row < shape->extent_rows[extent]; row++) {
            if (row == 0 || numbers[row] != numbers[row - 1] + 1)
                runs[count++] = (MapRun){numbers[row], 0, move->first_targets[extent] + row};
            runs[count - 1].rows++;
        }
    }
    return count;
}

void move_finish(Move *move)
{
    uint32 extents = move->shape->extent_count;
    MapRun *runs = MemoryContextAllocHuge(move->context, (extents + move->tail_count) * sizeof(MapRun));

    if (move->unwritten > 0)
        elog(ERROR, "a move left " UINT64_FORMAT " rows behind", move->unwritten);
    move_map_write(move->relation, move->stamp, move->link, runs, list_runs(move, runs), move->targets,
                   move->first_targets[extents]);
    fault_point("move_finished");
    statistics_count_at_commit(move->relation, 0, -(int64)move->tail_count);
    UnregisterSnapshot(move->snapshot);
    unfinished = InvalidTransactionId;
}

void move_check_finished(void)
{
    if (TransactionIdIsValid(unfinished) && TransactionIdIsCurrentTransactionId(unfinished))
        elog(ERROR, "a move was begun and not finished");
    unfinished = InvalidTransactionId;
}
