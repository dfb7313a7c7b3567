/*
 * erase.c
 *    Whole extents go unread, unless a groom is in the way.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "store/erase.h"
#include "store/extent_claim.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/tree.h"
#include "store/walk.h"

void erase_row(Relation relation, uint64 row, Snapshot snapshot)
{
    ItemPointerData tid;

    tid_from_row(&tid, row);
    simple_table_tuple_delete(relation, &tid, snapshot);
}

void erase_unshared_rows(Relation relation, Stamp stamp, uint64 first_row, uint32 rows)
{
    Mark mark = {fact_make(FACT_DELETED, stamp, first_row, rows, sizeof(Mark))};

    mark.fact.mode = LockTupleExclusive;
    tree_add(relation, &mark.fact);
}

void erase_unshared_file(Relation relation)
{
    Walk *walk = walk_begin(relation, SnapshotAny, 0, ROW_NUMBER_LIMIT);

    walk_skip_values(walk);
    for (const Found *found; (found = walk_next(walk));)
        erase_unshared_rows(relation, FROZEN_STAMP, found->first_row, found->rows);
    walk_end(walk);
}

void erase_all_rows(Relation relation, Snapshot snapshot)
{
    pending_flush_visible(relation, snapshot);

    Walk *walk = walk_begin(relation, snapshot, 0, ROW_NUMBER_LIMIT);

    walk_skip_values(walk);
    for (const Found *found; (found = walk_next(walk));) {
        CHECK_FOR_INTERRUPTS();
        if (!found->tuple && extent_delete(relation, found->first_row, found->rows, found->live_rows,
                                           GetCurrentCommandId(true), snapshot))
            continue;
        for (uint32 row = 0; row < found->rows; row++)
            if (!found->live || found->live[row / 64] >> row % 64 & 1)
                erase_row(relation, found->first_row + row, snapshot);
    }
    walk_end(walk);
}
