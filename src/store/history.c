/*
 * history.c
 *    Collects the facts that the snapshot sees and the cut does not follow, and turns them into two sets.
 *
 * Both sets name each row by its last copy that the snapshot sees.  So one walk, which spares the removed
 * rows, meets every row of every age once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/predicate.h"

#include "store/foreign_clock.h"
#include "store/history.h"
#include "store/hold.h"
#include "store/meta.h"
#include "store/move_map.h"
#include "store/pending.h"
#include "store/row_facts.h"
#include "store/row_set.h"
#include "store/statistics.h"
#include "store/tree.h"
#include "store/view_builder.h"

typedef struct Changes {
    History shown;
    MemoryContext context;
    const Cut *cut;
    Snapshot snapshot;
    uint64 next_xid;

    List *inserts; /* Facts, as runs with nothing after them */
    List *deletes;
    List *moves;   /* in the order of their leaves, so that a copy's comes after its original's */
    List *earlier; /* removals from before the cut, in the leaves of `deletes` */

    bool has_sets;
    RowSet added;
    RowSet removed;
} Changes;

static int64 rows_of(const Fact *fact)
{
    if (fact->form == FORM_BITMAP)
        return (int64)pg_popcount((const char *)mark_bitmap(fact), (int)(fact->length - sizeof(Mark)));
    return fact->form == FORM_LIST ? fact->count : fact->rows;
}

static Fact *copy_fact(const Fact *fact)
{
    return memcpy(palloc(fact->length), fact, fact->length);
}

static bool is_copy(Page leaf, const Fact *insert)
{
    FOR_EACH_FACT (fact, leaf)
        if (fact->kind == FACT_COPIED && fact_has_row(fact, insert->first_row))
            return true;
    return false;
}

static void note_insert(Changes *changes, const Fact *fact)
{
    Fact *last = changes->inserts ? llast(changes->inserts) : NULL;

    changes->shown.added += fact->rows;
    if (last && fact_end(last) == fact->first_row && last->rows < EXTENT_ROWS) {
        last->rows += fact->rows;
        return;
    }
    last = palloc(sizeof(Fact));
    *last = fact_make(FACT_EXTENT, fact_stamp(fact), fact->first_row, fact->rows, sizeof(Fact));
    changes->inserts = lappend(changes->inserts, last);
}

static void note_fact(Changes *changes, Page leaf, const Fact *fact)
{
    if (fact->kind == FACT_MOVED) {
        changes->moves = lappend(changes->moves, copy_fact(fact));
    } else if (fact_removes(fact)) {
        changes->shown.removed += rows_of(fact);
        changes->deletes = lappend(changes->deletes, copy_fact(fact));
    } else if (fact->kind != FACT_EXTENT || !is_copy(leaf, fact)) {
        note_insert(changes, fact);
    }
}

static void read_leaf(Changes *changes, Relation relation, Page leaf)
{
    const Cut *cut = changes->cut;
    int deletes_before = list_length(changes->deletes);

    FOR_EACH_FACT (fact, leaf) {
        Stamp stamp = fact_stamp(fact);

        if (stamp.state == STAMP_FROZEN || stamp.state == STAMP_DROPPED ||
            widened_xid(stamp.xid, changes->next_xid) < cut->xmin)
            continue;
        changes->shown.has_held_facts = true;
        if (!fact_inserts(fact) && !fact_removes(fact))
            continue;
        if (!cut_follows(cut, stamp, changes->next_xid) && stamp_is_read(stamp, relation, changes->snapshot))
            note_fact(changes, leaf, fact);
    }
    if (list_length(changes->deletes) > deletes_before)
        FOR_EACH_FACT (fact, leaf)
            if (fact_removes(fact) && cut_follows(cut, fact_stamp(fact), changes->next_xid) &&
                stamp_is_visible(fact_stamp(fact), changes->snapshot))
                changes->earlier = lappend(changes->earlier, copy_fact(fact));
}

/* Only a cut that this transaction took can be ahead of one of its snapshots that sees it. */
static bool is_ahead(const Changes *changes, Page leaf)
{
    FOR_EACH_FACT (fact, leaf) {
        Stamp stamp = fact_stamp(fact);

        if ((fact_inserts(fact) || fact_removes(fact)) &&
            cut_follows(changes->cut, stamp, changes->next_xid) &&
            !stamp_is_visible(stamp, changes->snapshot) && stamp_settle(stamp).state != STAMP_DROPPED)
            return true;
    }
    return false;
}

static bool read_facts(Changes *changes, Relation relation)
{
    bool is_own =
        cut_is_own(changes->cut) || foreign_clock; /* the other server's transaction may have taken it */
    PGAlignedBlock leaf;

    for (uint64 row = 0; row < ROW_NUMBER_LIMIT; row = page_head(leaf.data)->high) {
        Buffer buffer = tree_lock_leaf(relation, row, BUFFER_LOCK_SHARE);

        if (page_head(BufferGetPage(buffer))->low == row)
            memcpy(leaf.data, BufferGetPage(buffer), page_end(BufferGetPage(buffer)));
        else
            leaf_clip(BufferGetPage(buffer), row, leaf_end_row(buffer), leaf.data);
        UnlockReleaseBuffer(buffer);
        CHECK_FOR_INTERRUPTS();
        if (is_own && is_ahead(changes, leaf.data))
            return false;
        read_leaf(changes, relation, leaf.data);
    }
    return true;
}

static bool is_held(Relation relation, uint64 hold_id, const Cut *cut)
{
    Hold hold = meta_read(relation).hold;

    return hold.id == hold_id && hold.from <= cut->xmin;
}

History *history_read(Relation relation, uint64 hold_id, const Cut *cut, Snapshot snapshot)
{
    Changes *changes = palloc(sizeof(Changes));

    *changes = (Changes){.context = CurrentMemoryContext, cut, snapshot, xid_next()};
    pending_flush_visible(relation, snapshot);
    PredicateLockRelation(relation, snapshot);
    if (!cut) {
        changes->shown = (History){Max((int64)table_row_estimate(relation), 1), 0, true};
        return &changes->shown;
    }

    /* A standby may replay the hold's advance at any time, so it is asked afterwards too. */
    return is_held(relation, hold_id, cut) && read_facts(changes, relation) && is_held(relation, hold_id, cut)
               ? &changes->shown
               : NULL;
}

/* Calls `visit` for each row that both the set and the move have, with the row's copy or NO_ROW. */
static void follow_move(Relation relation, const Fact *move, RowSet *set,
                        void (*visit)(RowSet *set, uint64 original, uint64 copy))
{
    if (!row_set_may_overlap(set, move->first_row, fact_end(move)))
        return;

    uint32 words = (move->rows + 63) / 64;
    uint64 *bits = palloc0(sizeof(uint64) * (words + 1));

    CHECK_FOR_INTERRUPTS();
    row_set_export(set, move->first_row, fact_end(move), move->first_row, bits);
    for (uint32 i = 0; i < words; i++) {
        for (uint64 word = bits[i]; word != 0; word &= word - 1) {
            uint64 row = move->first_row + (uint64)i * 64 + pg_rightmost_one_pos64(word);

            if (fact_has_row(move, row))
                visit(set, row, move_map_forward(relation, ((const Mark *)move)->link, row));
        }
    }
    pfree(bits);
}

static void add_copy(RowSet *set, uint64 original, uint64 copy)
{
    if (copy != NO_ROW)
        row_set_put(set, copy, true);
}

/* Its deleter has marked the copy too. */
static void drop_if_copied(RowSet *set, uint64 original, uint64 copy)
{
    if (copy != NO_ROW)
        row_set_put(set, original, false);
}

static void make_sets(Changes *changes, Relation relation)
{
    MemoryContext outer = MemoryContextSwitchTo(changes->context);
    RowSet earlier = {0};
    ListCell *cell;

    foreach (cell, changes->inserts)
        row_set_add(&changes->added, lfirst(cell));
    foreach (cell, changes->deletes)
        row_set_add(&changes->removed, lfirst(cell));
    foreach (cell, changes->earlier)
        row_set_add(&earlier, lfirst(cell));
    row_set_subtract(&changes->removed, &earlier);
    row_set_free(&earlier);
    foreach (cell, changes->moves) {
        follow_move(relation, lfirst(cell), &changes->added, add_copy);
        follow_move(relation, lfirst(cell), &changes->removed, drop_if_copied);
    }
    changes->has_sets = true;
    MemoryContextSwitchTo(outer);
}

static uint64 of_ages(int ages, uint64 added, uint64 removed)
{
    return (ages & ROWS_KEPT ? ~added & ~removed : 0) | (ages & ROWS_ADDED ? added & ~removed : 0) |
           (ages & ROWS_REMOVED ? removed & ~added : 0);
}

static void add_extent(const Changes *changes, ViewBuilder *view, Found found, int ages)
{
    uint64 first = found.first_row, end = first + found.rows;

    if (!row_set_may_overlap(&changes->added, first, end) &&
        !row_set_may_overlap(&changes->removed, first, end)) {
        if (ages & ROWS_KEPT)
            view_add(view, &found);
        return;
    }

    uint64 added[EXTENT_WORDS] = {0}, removed[EXTENT_WORDS] = {0}, live[EXTENT_WORDS] = {0};

    row_set_export(&changes->added, first, end, first, added);
    row_set_export(&changes->removed, first, end, first, removed);
    bits_fill(live, 0, found.rows);
    for (int i = 0; i < EXTENT_WORDS; i++)
        live[i] &= (found.live ? found.live[i] : UINT64_MAX) & of_ages(ages, added[i], removed[i]);
    found.live_rows = (uint32)pg_popcount((const char *)live, sizeof live);
    found.live = found.live_rows == found.rows ? NULL : live;
    if (found.live_rows > 0)
        view_add(view, &found);
}

TableView *history_view(History *history, Relation relation, int ages, const AttrNumber *attributes,
                        int count)
{
    Changes *changes = (Changes *)history;

    /* With no cut, no row is in either set. */
    if (!changes->cut)
        ages = ages & ROWS_ADDED ? ROWS_KEPT : 0;

    ViewBuilder *view =
        view_begin(relation, attributes, count,
                   ages & ROWS_KEPT ? (uint32)(table_row_estimate(relation) / EXTENT_ROWS * 1.1) + 4 : 0);

    if (!(ages & ROWS_KEPT) && !((ages & ROWS_ADDED) && changes->inserts) &&
        !((ages & ROWS_REMOVED) && changes->deletes))
        return view_finish(view);
    if (!changes->has_sets)
        make_sets(changes, relation);

    Walk *walk = walk_begin(relation, changes->snapshot, 0, ROW_NUMBER_LIMIT);

    walk_spare(walk, &changes->removed);
    for (const Found *found; (found = walk_next(walk));) {
        if (!found->tuple)
            add_extent(changes, view, *found, ages);
        else if (of_ages(ages, row_set_has(&changes->added, found->first_row),
                         row_set_has(&changes->removed, found->first_row)) &
                 1)
            view_add(view, found);
    }
    walk_end(walk);
    return view_finish(view);
}
