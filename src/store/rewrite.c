/*
 * rewrite.c
 *    Copies the rows that some snapshot may see into a new file.
 *
 * Those that all see share one frozen stamp, so the tail and short extents become full extents.  A removal
 * that some snapshot does not see yet is kept as a delete.
 */
#include "postgres.h"

#include "access/genam.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/executor.h"
#include "store/meta.h"
#include "store/move_map.h"
#include "store/pending.h"
#include "store/rewrite.h"
#include "store/row_facts.h"
#include "store/row_writer.h"
#include "store/scan.h"
#include "store/slot.h"
#include "store/statistics.h"
#include "store/tree.h"

typedef struct Rewrite {
    Relation old;
    Relation new;
    TransactionId oldest_xmin;
    RowWriter *writer;
    List *deletes; /* Marks, which wait until their rows are written, lest tidying drop them */
    double rows;
    double recently_dead;
} Rewrite;

static bool is_past(const Rewrite *rewrite, Stamp stamp)
{
    return stamp.state == STAMP_FROZEN || TransactionIdPrecedes(stamp.xid, rewrite->oldest_xmin);
}

static void keep_delete(Rewrite *rewrite, const Fact *removal, uint64 row)
{
    Mark *mark = rewrite->deletes ? llast(rewrite->deletes) : NULL;

    rewrite->recently_dead += 1;
    if (mark && fact_end(&mark->fact) == row && mark->fact.xid == removal->xid &&
        mark->fact.rows < EXTENT_ROWS) {
        mark->fact.rows++;
        return;
    }
    mark = palloc0(sizeof *mark);
    mark->fact = fact_make(FACT_DELETED, fact_stamp(removal), row, 1, sizeof(Mark));
    mark->fact.mode = LockTupleExclusive;
    rewrite->deletes = lappend(rewrite->deletes, mark);
}

/* Of a moved row that was then deleted, snapshots see the move first. */
static const Fact *removal_of(const Rewrite *rewrite, uint64 row, RowFacts *facts)
{
    row_facts_read(rewrite->old, row, facts, NULL);
    if (facts->move.kind != FACT_NONE &&
        (facts->end.kind == FACT_NONE || is_past(rewrite, fact_stamp(&facts->move)) ||
         move_map_forward(rewrite->old, facts->move_link, row) != NO_ROW))
        return &facts->move;
    return facts->end.kind != FACT_NONE ? &facts->end : NULL;
}

static void copy_row(Rewrite *rewrite, TupleTableSlot *slot, bool may_be_removed)
{
    Stamp stamp = is_past(rewrite, slot_stamp(slot)) ? FROZEN_STAMP : slot_stamp(slot);
    RowFacts facts;
    const Fact *removal = may_be_removed ? removal_of(rewrite, tid_row(&slot->tts_tid), &facts) : NULL;

    CHECK_FOR_INTERRUPTS();
    if (may_be_removed &&
        (facts.insert.kind == FACT_NONE || (removal && is_past(rewrite, fact_stamp(removal)))))
        return;
    /* Command ids no longer matter: under the exclusive lock, every writer has ended. */
    if (stamp.xid != rewrite->writer->stamp.xid) {
        row_writer_flush(rewrite->writer, rewrite->new);
        rewrite->writer->stamp = stamp;
    }

    uint64 row = row_writer_add(rewrite->writer, rewrite->new, slot);

    if (removal)
        keep_delete(rewrite, removal, row);
    rewrite->rows += 1;
}

static void copy_in_row_order(Rewrite *rewrite, TupleTableSlot *slot)
{
    TableScanDesc scan = table_beginscan(rewrite->old, SnapshotAny, 0, NULL);

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
        copy_row(rewrite, slot, scan_has_unseen_removals(scan));
    table_endscan(scan);
}

static void copy_in_index_order(Rewrite *rewrite, Relation index, TupleTableSlot *slot)
{
    IndexScanDesc scan = index_scan_begin(rewrite->old, index, SnapshotAny, 0);

    index_rescan(scan, NULL, 0, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, slot))
        copy_row(rewrite, slot, true);
    index_endscan(scan);
}

static void rewrite_table(Relation old, Relation new, Relation index, bool use_sort,
                          TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
                          double *rows, double *rows_removed, double *rows_recently_dead)
{
    Rewrite rewrite = {old, new, within_horizon(old, oldest_xmin),
                       row_writer_create(new, FROZEN_STAMP, CurrentMemoryContext)};
    TupleTableSlot *slot = table_slot_create(old, NULL);
    ListCell *cell;

    pending_finish_table(old); /* on a node, a writer outlasts the controller's statement */
    if (index)
        copy_in_index_order(&rewrite, index, slot);
    else
        copy_in_row_order(&rewrite, slot);
    row_writer_flush(rewrite.writer, new);
    foreach (cell, rewrite.deletes)
        tree_add(new, lfirst(cell));
    statistics_count(new, -(int64)rewrite.recently_dead, 0);
    list_free_deep(rewrite.deletes);
    MemoryContextDelete(rewrite.writer->context);
    ExecDropSingleTupleTableSlot(slot);
    if (TransactionIdPrecedes(rewrite.oldest_xmin, *xid_cutoff))
        *xid_cutoff = old->rd_rel->relfrozenxid;
    *rows = rewrite.rows;
    *rows_recently_dead = rewrite.recently_dead;
}

void rewrite_set_callbacks(TableAmRoutine *routine)
{
    routine->relation_copy_for_cluster = rewrite_table;
}
