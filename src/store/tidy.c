/*
 * tidy.c
 *    Drops aborted facts and ended locks, and applies the removals that every snapshot sees.
 *
 * A removed row of the tail goes, and so does the part of an extent that has no row left.  An extent's other
 * removed rows become one frozen delete for each window.  Index entries may outlive their rows, because a row
 * number is never used again.
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "nodes/lockoptions.h"
#include "port/pg_bitutils.h"
#include "storage/procarray.h"

#include "pg/compat.h"
#include "store/meta.h"
#include "store/row_set.h"
#include "store/tidy.h"

typedef struct Rewrite {
    const Tidying *limits;
    RowSet gone;
    TransactionId newest_applied; /* a standby's snapshot that does not see it would be misled */
    PGAlignedBlock page;
    bool overflowed;
} Rewrite;

TransactionId fact_horizon(Relation relation)
{
    return GetOldestNonRemovableTransactionId(relation);
}

TransactionId within_horizon(Relation relation, TransactionId limit)
{
    TransactionId horizon = fact_horizon(relation);

    return TransactionIdPrecedes(horizon, limit) ? horizon : limit;
}

/* Generic WAL raises no recovery conflict, so borrow the B-tree record that does nothing else. */
static void cancel_standby_readers(Relation relation, BlockNumber block, TransactionId newest_applied)
{
    FullTransactionId next = ReadNextFullTransactionId();
    uint32 age = XidFromFullTransactionId(next) - newest_applied;
    FullTransactionId horizon = FullTransactionIdFromU64(U64FromFullTransactionId(next) - age);
    xl_btree_reuse_page record = {.block = block};

#if PG_VERSION_NUM >= 160000
    record.locator = RELATION_LOCATOR(relation);
    record.snapshotConflictHorizon = horizon;
#else
    record.node = RELATION_LOCATOR(relation);
    record.latestRemovedFullXid = horizon;
#endif
    XLogBeginInsert();
    XLogRegisterData((char *)&record, SizeOfBtreeReusePage);
    XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
}

/*
 * A writer that followed the move knows its row as the original.  A deferred trigger fetches that, after the
 * writer's snapshot has gone.
 */
static bool is_followed_move(Page leaf, const Fact *move)
{
    if (move->kind != FACT_MOVED)
        return false;
    FOR_EACH_FACT (fact, leaf)
        if (fact_removes(fact) && fact->first_row < fact_end(move) && fact_end(fact) > move->first_row &&
            stamp_settle(fact_stamp(fact)).state == STAMP_OPEN)
            return true;
    return false;
}

static void settle(Rewrite *rewrite, Page leaf, Fact *fact)
{
    TransactionId limit = fact_inserts(fact) ? rewrite->limits->freeze_limit : rewrite->limits->horizon;

    fact->state = stamp_settle(fact_stamp(fact)).state;
    if (fact->state != STAMP_COMMITTED)
        return;
    if (fact->kind == FACT_LOCKED || fact->kind == FACT_HELD) {
        fact->state = STAMP_DROPPED;
    } else if (TransactionIdIsValid(limit) && TransactionIdPrecedes(fact->xid, limit) &&
               !is_followed_move(leaf, fact)) {
        fact->state = STAMP_FROZEN;
        if (TransactionIdFollows(fact->xid, rewrite->newest_applied))
            rewrite->newest_applied = fact->xid;
    }
}

static void keep(Rewrite *rewrite, const Fact *fact)
{
    if (page_end(rewrite->page.data) + fact->length > BLCKSZ)
        rewrite->overflowed = true;
    else
        page_append(rewrite->page.data, fact, fact->length);
}

/* Keeps a mark like `model` on the set's rows from `first` up to `end`, in one window, in its shortest form.
 */
static void keep_mark(Rewrite *rewrite, const Mark *model, const RowSet *set, uint64 first, uint64 end)
{
    uint64 words[WINDOW_WORDS] = {0}, base = window_of(first);
    PGAlignedBlock space;
    Mark *mark = memcpy(space.data, model, sizeof(Mark));

    row_set_export(set, first, end, base, words);
    if (mark_set_rows(mark, base, words))
        keep(rewrite, &mark->fact);
}

static void keep_shortened(Rewrite *rewrite, const Fact *fact)
{
    RowSet rows = {0};

    row_set_add(&rows, fact);
    keep_mark(rewrite, (const Mark *)fact, &rows, fact->first_row, fact_end(fact));
    row_set_free(&rows);
}

static void keep_extent(Rewrite *rewrite, const Fact *fact)
{
    Mark frozen = {fact_make(FACT_DELETED, FROZEN_STAMP, 0, 0, sizeof(Mark))};
    uint64 gone[EXTENT_ROWS / 64];

    if (!row_set_may_overlap(&rewrite->gone, fact->first_row, fact_end(fact))) {
        keep(rewrite, fact);
        return;
    }
    memset(gone, 0, sizeof gone);
    row_set_export(&rewrite->gone, fact->first_row, fact_end(fact), fact->first_row, gone);
    if (pg_popcount((const char *)gone, sizeof gone) == fact->rows)
        return;
    keep(rewrite, fact);
    frozen.fact.mode = LockTupleExclusive;
    for (uint64 row = fact->first_row; row < fact_end(fact); row = window_of(row) + WINDOW_ROWS)
        keep_mark(rewrite, &frozen, &rewrite->gone, row, Min(fact_end(fact), window_of(row) + WINDOW_ROWS));
}

static void keep_tuples(Rewrite *rewrite, const Fact *fact)
{
    static const uint32 hole[HOLE_BYTES / 4] = {HOLE_BYTES};
    PGAlignedBlock space;
    Fact *kept = memcpy(space.data, fact, sizeof(Fact));
    MinimalTuple tuple = fact_first_tuple(fact);
    size_t length = sizeof(Fact);

    kept->rows = 0;
    for (uint64 row = fact->first_row; row < fact_end(fact); row++, tuple = fact_next_tuple(tuple)) {
        if (!tuple_is_hole(tuple) && !row_set_has(&rewrite->gone, row)) {
            memcpy(space.data + length, tuple, tuple_bytes(tuple));
            length += tuple_bytes(tuple);
            kept->rows = (uint32)(row + 1 - kept->first_row);
            kept->length = (uint16)length;
        } else if (kept->rows == 0) {
            kept->first_row++;
        } else {
            memcpy(space.data + length, hole, HOLE_BYTES);
            length += HOLE_BYTES;
        }
    }
    if (kept->rows > 0)
        keep(rewrite, kept);
}

static void keep_what_matters(Rewrite *rewrite, const Fact *fact)
{
    if (fact->state == STAMP_DROPPED || (fact->state == STAMP_FROZEN && !fact_inserts(fact)))
        return;
    if (fact->kind == FACT_EXTENT)
        keep_extent(rewrite, fact);
    else if (fact->kind == FACT_ROWS && rewrite->gone.count > 0)
        keep_tuples(rewrite, fact);
    else if (fact->form == FORM_LIST && fact->kind != FACT_REPLACED && fact->count > 2)
        keep_shortened(rewrite, fact);
    else if (fact->kind != FACT_WIDE_ROW || !row_set_has(&rewrite->gone, fact->first_row))
        keep(rewrite, fact);
}

bool leaf_tidy(Relation relation, Buffer leaf, const Tidying *tidying)
{
    Page stored = BufferGetPage(leaf);
    Tidying limits = {hold_limit(relation, tidying->horizon), tidying->freeze_limit};
    Rewrite rewrite = {&limits};
    PGAlignedBlock settled;

    if (TransactionIdIsValid(limits.freeze_limit) &&
        TransactionIdPrecedes(limits.horizon, limits.freeze_limit))
        limits.freeze_limit = limits.horizon;
    memcpy(settled.data, stored, page_end(stored));
    memcpy(rewrite.page.data, stored, sizeof(PageHead));
    ((PageHeader)rewrite.page.data)->pd_lower = sizeof(PageHead);
    FOR_EACH_FACT (fact, settled.data) {
        settle(&rewrite, stored, fact);
        if (fact->state == STAMP_FROZEN && fact_removes(fact))
            row_set_add(&rewrite.gone, fact);
    }
    FOR_EACH_FACT (fact, settled.data)
        keep_what_matters(&rewrite, fact);
    row_set_free(&rewrite.gone);
    if (rewrite.overflowed)
        return false;
    if (memcmp(rewrite.page.data, stored, page_end(rewrite.page.data)) == 0)
        return true;
    /* A standby's snapshot may see a fact, but not yet the fold that let the hold pass it. */
    if (TransactionIdIsValid(rewrite.newest_applied) && meta_read(relation).hold.id != 0) {
        rewrite.newest_applied = tidying->horizon;
        TransactionIdRetreat(rewrite.newest_applied);
    }
    if (TransactionIdIsValid(rewrite.newest_applied) && RelationNeedsWAL(relation) && XLogStandbyInfoActive())
        cancel_standby_readers(relation, BufferGetBlockNumber(leaf), rewrite.newest_applied);
    page_replace(relation, &leaf, &rewrite.page, 1);
    return true;
}
