/*
 * access_method.c
 *    The table access method's callbacks for files and sizes, and the routine that has them all.
 */
#include "postgres.h"

#include <math.h>

#include "access/multixact.h"
#include "access/xlog.h"
#include "catalog/storage_xlog.h"
#include "optimizer/plancat.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "store/change.h"
#include "store/fetch.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/move_map.h"
#include "store/pending.h"
#include "store/rewrite.h"
#include "store/scan.h"
#include "store/slot.h"
#include "store/statement_hooks.h"
#include "store/statistics.h"
#include "store/store.h"
#include "store/table_view.h"
#include "store/tree.h"
#include "store/vacuum.h"

/* What heap assumes of a table that was never vacuumed, lest a plan made while it is empty be kept. */
#define UNVACUUMED_PAGES 10

static const TupleTableSlotOps *slot_callbacks(Relation relation)
{
    return &aisle_slot_ops;
}

/* COPY calls this for a partition whenever it turns to others, long before it is done with it. */
static void finish_bulk_insert(Relation relation, int options)
{
    if (!(relation->rd_rel->relispartition && copy_is_running()))
        pending_finish_table(relation);
}

static void create_init_fork(SMgrRelation storage, const RelFileLocator *locator)
{
    smgrcreate(storage, INIT_FORKNUM, false);
    log_smgrcreate(locator, INIT_FORKNUM);
    meta_create(storage, locator, INIT_FORKNUM, true);
}

static void create_storage(Relation relation, const RelFileLocator *locator, char persistence,
                           TransactionId *frozen_xid, MultiXactId *oldest_multi)
{
    /* The old file comes back if this subtransaction fails. */
    pending_finish_table(relation);
    *frozen_xid = RecentXmin;
    *oldest_multi = GetOldestMultiXactId();

    SMgrRelation storage = RelationCreateStorage(*locator, persistence, true);

    /* At wal_level=minimal the commit syncs the file, and a replayed image would wipe out later changes. */
    meta_create(storage, locator, MAIN_FORKNUM, persistence == RELPERSISTENCE_PERMANENT && XLogIsNeeded());
    if (persistence == RELPERSISTENCE_UNLOGGED)
        create_init_fork(storage, locator);
    smgrclose(storage);
}

static void truncate_in_place(Relation relation)
{
    pending_finish_table(relation);
    fetch_forget();
    *table_hints(relation) = (TableHints){0};
    move_map_forget();
    statistics_forget(relation);

    /* ON COMMIT DELETE ROWS comes here at every commit. */
    if (meta_read(relation).next_row == 0)
        return;

    Buffer root = page_lock(relation, ROOT_BLOCK, PAGE_TREE, BUFFER_LOCK_EXCLUSIVE);
    PGAlignedBlock empty;

    tree_init_root(empty.data);
    page_replace(relation, &root, &empty, 1);
    UnlockReleaseBuffer(root);

    MetaChange change = meta_begin_change(relation);

    memset(&change.meta, 0, sizeof(Meta));
    meta_finish_change(&change);
    RelationTruncate(relation, ROOT_BLOCK + 1);
}

static void move_storage(Relation relation, const RelFileLocator *locator)
{
    char persistence = relation->rd_rel->relpersistence;

    pending_finish_table(relation);
    FlushRelationBuffers(relation);

    SMgrRelation storage = RelationCreateStorage(*locator, persistence, true);

    RelationCopyStorage(RelationGetSmgr(relation), storage, MAIN_FORKNUM, persistence);
    if (persistence == RELPERSISTENCE_UNLOGGED)
        create_init_fork(storage, locator);
    RelationDropStorage(relation);
    smgrclose(storage);
}

static bool needs_toast_table(Relation relation)
{
    return false;
}

static void estimate_size(Relation relation, int32 *widths, BlockNumber *pages, double *rows,
                          double *all_visible)
{
    *pages = RelationGetNumberOfBlocks(relation);
    *rows = table_row_estimate(relation);
    *all_visible = 0;
    if (*pages < UNVACUUMED_PAGES && relation->rd_rel->reltuples < 0 && !relation->rd_rel->relhassubclass) {
        double row_bytes = (double)sizeof(Fact) + get_rel_data_width(relation, widths);

        *pages = UNVACUUMED_PAGES;
        *rows = Max(*rows, rint(UNVACUUMED_PAGES * BLCKSZ / row_bytes));
    }
}

static TableAmRoutine routine = {
    .type = T_TableAmRoutine,
    .slot_callbacks = slot_callbacks,
    .finish_bulk_insert = finish_bulk_insert,
    .relation_set_new_filelocator = create_storage,
    .relation_nontransactional_truncate = truncate_in_place,
    .relation_copy_data = move_storage,
    .relation_size = table_block_relation_size,
    .relation_needs_toast_table = needs_toast_table,
    .relation_estimate_size = estimate_size,
};

const TableAmRoutine *store_access_method(void)
{
    return &routine;
}

bool relation_is_aisle(Relation relation)
{
    return relation->rd_tableam == &routine;
}

bool handler_is_aisle(Oid handler)
{
    return GetTableAmRoutine(handler) == &routine;
}

void store_init(void)
{
    slot_init();
    scan_set_callbacks(&routine);
    fetch_set_callbacks(&routine);
    change_set_callbacks(&routine);
    index_set_callbacks(&routine);
    rewrite_set_callbacks(&routine);
    vacuum_set_callbacks(&routine);
    statement_hooks_install();
}
