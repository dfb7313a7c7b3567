/*
 * bulk_claim.c
 *    Goes through the rows in order, a window of a leaf at a time.  Those that have no lock, removal or move
 *    share a fact, and the others are judged one by one afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "store/bulk_claim.h"
#include "store/change.h"
#include "store/fetch.h"
#include "store/meta.h"
#include "store/refusals.h"
#include "store/row_set.h"
#include "store/statistics.h"
#include "store/tree.h"

/* A leaf with less room than a window's bitmap is tidied or split, unless the rows need less. */
#define ENOUGH_ROOM (sizeof(Mark) + WINDOW_WORDS * sizeof(uint64))

#define ST_SORT sort_tagged
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Pass {
    Relation relation;
    uint64 *items; /* the plain rows come to be at the start */
    uint32 count;
    uint32 next;
    uint32 plain;
    uint64 *others;
    uint32 other_count;
    int64 tail_rows; /* among the plain */
    bool shuns_own_rows;
    RowSet marked; /* these two are for the present window */
    RowSet in_tail;
} Pass;

static uint64 row_of(uint64 tagged)
{
    return tagged >> TAG_BITS;
}

static Pass begin_pass(Relation relation, TaggedRows *rows)
{
    sort_tagged(rows->items, rows->count);
    return (Pass){relation, rows->items, rows->count, .others = palloc(rows->count * sizeof(uint64))};
}

static void end_pass(Pass *pass)
{
    row_set_free(&pass->marked);
    row_set_free(&pass->in_tail);
    pfree(pass->others);
}

/* How many of the next rows, up to `most`, are in this leaf and in one window. */
static uint32 rows_together(const Pass *pass, Buffer leaf, uint32 most)
{
    uint64 end = Min(leaf_end_row(leaf), window_of(row_of(pass->items[pass->next])) + WINDOW_ROWS);
    uint32 count = 0;

    while (count < most && pass->next + count < pass->count && row_of(pass->items[pass->next + count]) < end)
        count++;
    return count;
}

/* Sorts so many of the next rows into the plain and the others. */
static void sift(Pass *pass, Buffer leaf, uint32 count)
{
    uint64 first = row_of(pass->items[pass->next]), last = row_of(pass->items[pass->next + count - 1]);
    uint64 previous = NO_ROW;

    pass->marked.count = pass->in_tail.count = 0;
    FOR_EACH_FACT (fact, BufferGetPage(leaf)) {
        if (fact->first_row > last || fact_end(fact) <= first)
            continue;
        if (pass->shuns_own_rows && fact_inserts(fact) && stamp_is_own(fact_stamp(fact)))
            row_set_add(&pass->marked, fact);
        else if (fact->kind == FACT_ROWS || fact->kind == FACT_WIDE_ROW)
            row_set_add(&pass->in_tail, fact);
        else if (fact->kind == FACT_LOCKED
                     ? stamp_settle(fact_stamp(fact)).state == STAMP_OPEN
                     : fact_removes(fact) && stamp_settle(fact_stamp(fact)).state != STAMP_DROPPED)
            row_set_add(&pass->marked, fact);
    }
    for (; count > 0; count--) {
        uint64 item = pass->items[pass->next++], row = row_of(item);

        if (row == previous || (pass->marked.count > 0 && row_set_has(&pass->marked, row))) {
            pass->others[pass->other_count++] = item;
        } else {
            pass->items[pass->plain++] = item;
            pass->tail_rows += pass->in_tail.count > 0 && row_set_has(&pass->in_tail, row);
        }
        previous = row;
    }
}

/* For the plain rows from this one on. */
static void append_mark(const Pass *pass, const Claim *claim, Buffer leaf, uint32 first)
{
    PGAlignedBlock space;
    Mark *mark = (Mark *)space.data;

    *mark = (Mark){fact_make(claim->kind, stamp_now(claim->command), 0, 0, 0)};
    mark->fact.mode = claim->mode;
    if (claim->kind == FACT_REPLACED) {
        mark->link = claim->successor + first;
        for (uint32 i = first; i < pass->plain; i++)
            mark_add(mark, row_of(pass->items[i]), (uint16)(i - first));
    } else {
        uint64 words[WINDOW_WORDS] = {0};

        for (uint32 i = first; i < pass->plain; i++)
            words[row_of(pass->items[i]) % WINDOW_ROWS / 64] |= UINT64CONST(1) << row_of(pass->items[i]) % 64;
        mark_set_rows(mark, window_of(row_of(pass->items[first])), words);
    }
    leaf_append(pass->relation, leaf, &mark->fact);
}

/* False if running transactions have filled the leaf. */
static bool claim_in_leaf(Pass *pass, const Claim *claim)
{
    uint64 row = row_of(pass->items[pass->next]);
    Buffer leaf = tree_lock_leaf(pass->relation, row, BUFFER_LOCK_EXCLUSIVE);
    uint32 room = leaf_room(leaf), first = pass->plain;
    uint32 count =
        rows_together(pass, leaf, claim->kind == FACT_REPLACED ? BLCKSZ / sizeof(MarkEntry) : WINDOW_ROWS);
    uint32 wanted = Min(MARK_LIST_BYTES(count), ENOUGH_ROOM);

    if (room < wanted)
        return tree_make_room(pass->relation, leaf, row, wanted);
    if (claim->kind == FACT_REPLACED)
        count = Min(count, (room - sizeof(Mark)) / sizeof(MarkEntry));
    sift(pass, leaf, count);
    if (pass->plain > first)
        append_mark(pass, claim, leaf, first);
    UnlockReleaseBuffer(leaf);
    return true;
}

static bool claim_others(Pass *pass, const Claim *model, bool allows_repeats)
{
    for (uint32 i = 0; i < pass->other_count; i++) {
        Claim claim = *model;

        claim.successor += claim.kind == FACT_REPLACED ? pass->plain : 0;

        TM_Result result = row_claim(&claim, row_of(pass->others[i]));
        bool is_repeat = result == TM_SelfModified || claim.own_lock == GetCurrentTransactionId();

        if (is_repeat
                ? !allows_repeats
                : result != TM_Ok || (pass->shuns_own_rows && stamp_is_own(fact_stamp(&claim.facts.insert))))
            return false;
        if (result == TM_Ok) {
            pass->items[pass->plain++] = pass->others[i];
            pass->tail_rows += claim.facts.insert.kind != FACT_EXTENT;
        }
    }
    return true;
}

static void count_removals(const Pass *pass, FactKind kind)
{
    statistics_count_at_commit(pass->relation, -(int64)pass->plain, -pass->tail_rows);
    for (uint32 i = 0; i < pass->plain; i++) {
        ItemPointerData tid;

        change_count_removal(pass->relation, kind);
        if (IsolationIsSerializable()) {
            tid_from_row(&tid, row_of(pass->items[i]));
            CheckForSerializableConflictIn(pass->relation, &tid, ItemPointerGetBlockNumber(&tid));
        }
    }
}

bool bulk_claim(const Claim *claim, TaggedRows *rows, Tolerance tolerance)
{
    if (rows->count == 0)
        return true;
    if (claim->kind != FACT_LOCKED)
        refuse_if_published(claim->relation, claim->kind == FACT_DELETED ? CMD_DELETE : CMD_UPDATE);

    Pass pass = begin_pass(claim->relation, rows);
    bool is_clear = true;

    pass.shuns_own_rows = !tolerance.own_rows;
    /* Taking an id may wait, so it is done before any page is locked. */
    GetCurrentTransactionId();
    while (is_clear && pass.next < pass.count) {
        CHECK_FOR_INTERRUPTS();
        is_clear = claim_in_leaf(&pass, claim);
    }
    is_clear = is_clear && claim_others(&pass, claim, tolerance.repeats);
    if (is_clear && claim->kind != FACT_LOCKED)
        count_removals(&pass, claim->kind);
    rows->count = pass.plain;
    end_pass(&pass);
    return is_clear;
}

bool bulk_rows_stand(Relation relation, TaggedRows *rows)
{
    Pass pass = begin_pass(relation, rows);
    SnapshotData dirty;
    bool stand = true;

    InitDirtySnapshot(dirty);
    while (pass.next < pass.count) {
        Buffer leaf = tree_lock_leaf(relation, row_of(pass.items[pass.next]), BUFFER_LOCK_SHARE);

        sift(&pass, leaf, rows_together(&pass, leaf, WINDOW_ROWS));
        UnlockReleaseBuffer(leaf);
    }
    for (uint32 i = 0; stand && i < pass.other_count; i++)
        stand =
            fetch_row(relation, row_of(pass.others[i]), &dirty, NULL) && !TransactionIdIsValid(dirty.xmax);
    end_pass(&pass);
    return stand;
}
