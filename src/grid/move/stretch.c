/*
 * stretch.c
 *    Walks on from a row, and keeps the rounds of a copy, which are all in one transaction.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "engine/organize/rebuild.h"
#include "grid/move/stretch.h"
#include "grid/move/writers.h"
#include "store/cut.h"
#include "store/extent_writer.h"
#include "store/groom/survey.h"
#include "store/meta.h"
#include "store/row_facts.h"
#include "store/row_set.h"
#include "store/tree.h"
#include "store/view_builder.h"

/* Each run of one transaction's rows may become a parcel. */
#define MOST_RUNS 512
#define MOST_BYTES ((size_t)64 * 1024 * 1024)

static struct {
    const Cut *last; /* NULL in the first round */
    const Cut *current;
    RowSet spared; /* removed since the last, but still copied, for the snapshots that see them */
} rounds;

static void reply_with_removals(const Cargo *cargo, const Fact *fact, int64 writer)
{
    for (uint32 i = 0; fact->form == FORM_LIST && i < fact->count; i++)
        cargo_begin_reply(
            cargo, (RowHead){window_of(fact->first_row) + ((const Mark *)fact)->entries[i].row, writer});
    for (uint64 row = fact->first_row; fact->form != FORM_LIST && row < fact_end(fact); row++)
        if (fact_has_row(fact, row))
            cargo_begin_reply(cargo, (RowHead){row, writer});
}

static void find_removals(const Cargo *cargo)
{
    Writers *writers = writers_read(cargo);
    uint64 next_xid = xid_next();
    PGAlignedBlock leaf;

    for (uint64 row = 0; row < ROW_NUMBER_LIMIT; row = page_head(leaf.data)->high) {
        Buffer buffer = tree_lock_leaf(cargo->relation, row, BUFFER_LOCK_SHARE);

        leaf_clip(BufferGetPage(buffer), row, leaf_end_row(buffer), leaf.data);
        UnlockReleaseBuffer(buffer);
        CHECK_FOR_INTERRUPTS();
        FOR_EACH_FACT (fact, leaf.data) {
            if (!fact_removes(fact) || cut_follows(rounds.last, fact_stamp(fact), next_xid) ||
                !stamp_is_visible(fact_stamp(fact), GetActiveSnapshot()))
                continue;
            reply_with_removals(cargo, fact, writer_of(writers, fact->xid));

            MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

            if (writers)
                row_set_add(&rounds.spared, fact);
            MemoryContextSwitchTo(outer);
        }
    }
}

/* The request's `from` is the number of the round. */
void cargo_next_round(const Cargo *cargo)
{
    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

    if (cargo->request.from == 0)
        memset(&rounds, 0, sizeof rounds);
    rounds.last = rounds.current;
    rounds.current = cut_take(GetActiveSnapshot());
    rounds.spared.count = 0;
    MemoryContextSwitchTo(outer);
    if (rounds.last)
        find_removals(cargo);
}

/* A walk cannot begin inside an extent. */
static uint64 start_for(Relation relation, uint64 row)
{
    RowFacts facts;

    row_facts_read(relation, row, &facts, NULL);
    return facts.insert.kind == FACT_EXTENT ? facts.in_extent.extent.first_row : row;
}

/* Leaves the extent at most `room` live rows, from `from` on.  Returns the first row after them. */
static uint64 clip_extent(Found *found, uint64 from, uint32 room, uint64 *live)
{
    uint32 row = (uint32)(Max(from, found->first_row) - found->first_row);

    if (row == 0 && found->live_rows <= room)
        return found->first_row + found->rows;
    memset(live, 0, EXTENT_WORDS * sizeof(uint64));
    for (found->live_rows = 0; row < found->rows && found->live_rows < room; row++) {
        if (!found->live || bits_have(found->live, row)) {
            live[row / 64] |= UINT64CONST(1) << row % 64;
            found->live_rows++;
        }
    }
    found->live = live;
    return found->first_row + row;
}

/* Of all columns, so that the stretch is the same whichever are read. */
static size_t memory_to_pack(Relation relation, const Found *found)
{
    return found->tuple ? found->tuple->t_len : found_footprint(relation, found);
}

Stretch stretch_read(const Cargo *cargo, const AttrNumber *attributes, int count, OrderKeys *keys)
{
    const CargoRequest *request = &cargo->request;
    const Cut *last = request->is_copy ? rounds.last : NULL;
    Stretch stretch = {.inserters = palloc(request->most_rows * sizeof(TransactionId))};
    ViewBuilder *view = view_begin(cargo->relation, attributes, count, 0);
    Walk *walk = walk_begin(cargo->relation, GetActiveSnapshot(), start_for(cargo->relation, request->from),
                            ROW_NUMBER_LIMIT);
    uint64 live[EXTENT_WORDS], next_xid = xid_next();
    uint32 rows = 0, runs = 0;
    size_t bytes = 0;

    if (last)
        walk_spare(walk, &rounds.spared);
    while (rows < request->most_rows && runs < MOST_RUNS && bytes < MOST_BYTES) {
        const Found *next = walk_next(walk);

        if (!next) {
            stretch.end = TABLE_END;
            break;
        }
        if (last && cut_follows(last, next->stamp, next_xid))
            continue;

        Found found = *next;
        TransactionId inserter = found.stamp.state == STAMP_FROZEN ? InvalidTransactionId : found.stamp.xid;

        stretch.end = found.tuple ? found.first_row + 1
                                  : clip_extent(&found, request->from, request->most_rows - rows, live);
        if (found.live_rows == 0)
            continue;
        runs += !found.tuple || (rows > 0 && stretch.inserters[rows - 1] != inserter);
        bytes += memory_to_pack(cargo->relation, &found);
        if (!found.tuple)
            view_end_tail_extent(view);
        view_add(view, &found);
        for (uint32 i = 0; i < found.live_rows; i++)
            stretch.inserters[rows++] = inserter;
    }
    walk_end(walk);
    stretch.view = view_finish(view);
    stretch.batch = batch_of_view(cargo->relation, stretch.view, attributes, keys);
    batch_number_rows(&stretch.batch);
    return stretch;
}
