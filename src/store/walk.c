/*
 * walk.c
 *    Sorts each leaf's visible inserts, and takes its visible removals from them.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "engine/codec/segment_reader.h"
#include "engine/organize/rebuild.h"
#include "store/directory.h"
#include "store/extent_writer.h"
#include "store/hold.h"
#include "store/row_set.h"
#include "store/tidy.h"
#include "store/tree.h"
#include "store/walk.h"

#define LEAF_FACTS (STREAM_PAGE_BYTES / sizeof(Fact))
#define BYTES_WORTH_TIDYING 1024

struct Walk {
    Relation relation;
    Snapshot snapshot;
    MemoryContext context;
    uint64 next_leaf; /* the first row after the current leaf */
    uint64 end;
    int64 dead_rows;
    TransactionId held_from; /* once wanted */

    PGAlignedBlock leaf;
    const Fact *inserts[LEAF_FACTS];
    int insert_count;
    int next_insert;
    RowSet removed;
    RowSet moved;
    const RowSet *spared;
    bool spares_untidied;
    bool has_unseen_removals;

    /* In a FACT_ROWS. */
    uint64 row;
    MinimalTuple tuple;

    bool skips_values;
    uint64 stand_in[sizeof(MinimalTupleData) / sizeof(uint64)];
    MinimalTuple wide_row;
    Found found;
    uint64 mask[EXTENT_WORDS];
};

Walk *walk_begin(Relation relation, Snapshot snapshot, uint64 first, uint64 end)
{
    Walk *walk = palloc(sizeof *walk);

    memset(walk, 0, offsetof(Walk, mask));
    walk->relation = relation;
    walk->snapshot = snapshot;
    walk->context = CurrentMemoryContext;
    walk->next_leaf = first;
    walk->end = end;
    return walk;
}

static void add_insert(Walk *walk, const Fact *fact)
{
    int place = walk->insert_count++;

    for (; place > 0 && walk->inserts[place - 1]->first_row > fact->first_row; place--)
        walk->inserts[place] = walk->inserts[place - 1];
    walk->inserts[place] = fact;
}

static void copy_leaf(Walk *walk)
{
    Buffer buffer = tree_lock_leaf(walk->relation, walk->next_leaf, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    uint64 end = Min(leaf_end_row(buffer), walk->end);

    if (page_head(page)->low == walk->next_leaf && leaf_end_row(buffer) == end)
        memcpy(walk->leaf.data, page, page_end(page));
    else
        leaf_clip(page, walk->next_leaf, end, walk->leaf.data);
    UnlockReleaseBuffer(buffer);
    walk->next_leaf = end;
}

static bool is_held(Walk *walk, Stamp stamp)
{
    if (!TransactionIdIsValid(walk->held_from))
        walk->held_from = hold_limit(walk->relation, ReadNextTransactionId());
    return !TransactionIdPrecedes(stamp.xid, walk->held_from);
}

static bool is_hidden_by(const Walk *walk, Stamp removal)
{
    return walk->spares_untidied ? removal.state == STAMP_FROZEN
                                 : stamp_hides(removal, walk->relation, walk->snapshot);
}

static bool is_whole_extent(const Fact *insert)
{
    return insert->kind == FACT_EXTENT && insert->rows == ((const ExtentFact *)insert)->extent.rows;
}

/* Old snapshots may keep many extents that a groom has replaced.  These are dropped, and cost no bits. */
static void take_move(Walk *walk, const Fact *move)
{
    bool has_other_rows = move->form != FORM_RUN || walk->spared;
    int kept = 0;

    for (int i = 0; i < walk->insert_count; i++) {
        const Fact *insert = walk->inserts[i];

        if (insert->first_row < fact_end(move) && fact_end(insert) > move->first_row) {
            if (!has_other_rows && is_whole_extent(insert) && insert->first_row >= move->first_row &&
                fact_end(insert) <= fact_end(move))
                continue;
            has_other_rows = true;
        }
        walk->inserts[kept++] = insert;
    }
    walk->insert_count = kept;
    if (has_other_rows) {
        row_set_add(&walk->removed, move);
        row_set_add(&walk->moved, move);
    }
}

static void read_leaf(Walk *walk)
{
    MemoryContext outer = MemoryContextSwitchTo(walk->context);
    uint64 first = walk->next_leaf, stored_rows = 0, past_rows = 0, past_bytes = 0;
    const Fact *moves[LEAF_FACTS];
    int move_count = 0;

    CHECK_FOR_INTERRUPTS();
    copy_leaf(walk);
    walk->insert_count = walk->next_insert = walk->removed.count = walk->moved.count = 0;
    walk->has_unseen_removals = false;
    FOR_EACH_FACT (fact, walk->leaf.data) {
        Stamp stamp = fact_stamp(fact);

        if (fact_inserts(fact)) {
            stored_rows += fact->rows;
            if (stamp_is_read(stamp, walk->relation, walk->snapshot))
                add_insert(walk, fact);
            else if (stamp_settle(stamp).state == STAMP_DROPPED)
                walk->dead_rows += fact->rows;
        } else if (fact_removes(fact) && !is_hidden_by(walk, stamp)) {
            walk->has_unseen_removals = true;
        } else if (fact_removes(fact)) {
            if (fact->kind == FACT_MOVED)
                moves[move_count++] = fact;
            else
                row_set_add(&walk->removed, fact);
            if (stamp.state != STAMP_FROZEN && stamp_is_past(stamp, walk->relation) &&
                !is_held(walk, stamp)) {
                past_rows += fact->form == FORM_LIST ? fact->count : fact->rows;
                past_bytes += fact->length;
            }
        }
    }
    for (int i = 0; i < move_count; i++)
        take_move(walk, moves[i]);
    if (walk->spared)
        row_set_subtract(&walk->removed, walk->spared);
    if ((past_bytes >= BYTES_WORTH_TIDYING || past_rows * 2 > stored_rows) && !RecoveryInProgress())
        tree_tidy(walk->relation, first, &(Tidying){fact_horizon(walk->relation)});
    MemoryContextSwitchTo(outer);
}

/* Marks rows of the extent, in the mask, as dead. */
static uint64 *dead_bits(Walk *walk)
{
    if (!walk->found.live)
        walk->found.live = memset(walk->mask, 0, sizeof walk->mask);
    return walk->mask;
}

/* Takes the parts of the extent that this leaf has.  Those that are missing were tidied away. */
static void take_extent_parts(Walk *walk, uint64 *covered, bool *is_moved)
{
    uint64 base = walk->found.first_row;

    for (; walk->next_insert < walk->insert_count; walk->next_insert++) {
        const Fact *part = walk->inserts[walk->next_insert];

        if (part->first_row >= base + walk->found.rows)
            break;
        if (part->first_row > *covered)
            bits_fill(dead_bits(walk), *covered - base, part->first_row - base);
        if (row_set_may_overlap(&walk->removed, part->first_row, fact_end(part)))
            row_set_export(&walk->removed, part->first_row, fact_end(part), base, dead_bits(walk));
        *is_moved |= row_set_has(&walk->moved, part->first_row);
        *covered = fact_end(part);
    }
    walk->found.has_unseen_removals |= walk->has_unseen_removals;
}

static bool find_extent(Walk *walk, const ExtentFact *first_part)
{
    ExtentLink extent = first_part->extent;
    Found *found = &walk->found;
    uint64 covered = extent.first_row, end = extent.first_row + extent.rows;
    bool is_moved = false;

    *found = (Found){extent.first_row, extent.rows, extent.rows, .stamp = fact_stamp(&first_part->fact),
                     .extent = extent};
    take_extent_parts(walk, &covered, &is_moved);
    while (walk->next_leaf < Min(end, walk->end)) {
        read_leaf(walk);
        take_extent_parts(walk, &covered, &is_moved);
    }
    if (covered == end && !found->live)
        return true;
    bits_fill(dead_bits(walk), covered - extent.first_row, EXTENT_ROWS);
    for (int i = 0; i < EXTENT_WORDS; i++)
        walk->mask[i] = ~walk->mask[i];
    found->live_rows = count_extent_bits(walk->mask);
    if (found->live_rows == found->rows)
        found->live = NULL;
    walk->dead_rows += is_moved ? 0 : found->rows - found->live_rows;
    return found->live_rows > 0;
}

MinimalTuple wide_row_read(Relation relation, const StreamFact *fact)
{
    return stream_copy(relation, &fact->place, 0, fact->bytes);
}

static bool find_tail_row(Walk *walk, const Fact *fact)
{
    if (!walk->tuple) {
        walk->row = fact->first_row;
        walk->tuple = fact_first_tuple(fact);
    }

    uint64 row = walk->row++;
    MinimalTuple tuple = walk->tuple;

    walk->tuple = walk->row < fact_end(fact) ? fact_next_tuple(tuple) : NULL;
    walk->next_insert += !walk->tuple;
    if (fact->kind == FACT_ROWS && tuple_is_hole(tuple))
        return false;
    if (row_set_has(&walk->removed, row)) {
        walk->dead_rows += !row_set_has(&walk->moved, row);
        return false;
    }
    if (fact->kind == FACT_WIDE_ROW && walk->skips_values) {
        tuple = (MinimalTuple)walk->stand_in;
        tuple->t_len = (uint32)((const StreamFact *)fact)->bytes;
    } else if (fact->kind == FACT_WIDE_ROW) {
        MemoryContext outer = MemoryContextSwitchTo(walk->context);

        if (walk->wide_row)
            pfree(walk->wide_row);
        tuple = walk->wide_row = wide_row_read(walk->relation, (const StreamFact *)fact);
        MemoryContextSwitchTo(outer);
    }
    walk->found = (Found){row, 1, 1, NULL, fact_stamp(fact), walk->has_unseen_removals, tuple};
    return true;
}

const Found *walk_next(Walk *walk)
{
    for (;;) {
        if (walk->next_insert < walk->insert_count) {
            const Fact *fact = walk->inserts[walk->next_insert];

            if (fact->kind == FACT_EXTENT ? find_extent(walk, (const ExtentFact *)fact)
                                          : find_tail_row(walk, fact))
                return &walk->found;
        } else if (walk->next_leaf < walk->end) {
            read_leaf(walk);
        } else {
            return NULL;
        }
    }
}

void walk_spare(Walk *walk, const RowSet *rows)
{
    walk->spared = rows;
}

void walk_spare_untidied(Walk *walk)
{
    walk->spares_untidied = true;
}

void walk_skip_values(Walk *walk)
{
    walk->skips_values = true;
}

const uint64 *found_copy_mask(const Found *found)
{
    size_t bytes = EXTENT_WORDS * sizeof(uint64);

    return found->live ? memcpy(palloc(bytes), found->live, bytes) : NULL;
}

int64 walk_dead_rows(const Walk *walk)
{
    return walk->dead_rows;
}

void walk_end(Walk *walk)
{
    row_set_free(&walk->removed);
    row_set_free(&walk->moved);
    if (walk->wide_row)
        pfree(walk->wide_row);
    pfree(walk);
}

size_t found_footprint(Relation relation, const Found *found)
{
    Extent *extent = directory_read(relation, &found->extent, NULL, NULL);
    Segment *segments = palloc(extent->column_count * sizeof *segments);

    for (uint32 i = 0; i < extent->column_count; i++)
        segments[i] = (Segment){extent->columns[i].summary};

    size_t bytes = rebuild_footprint(segments, (int)extent->column_count, found->rows, EXTENT_VALUE_BYTES);

    pfree(segments);
    pfree(extent);
    return bytes;
}
