/*
 * fold.c
 *    Chooses between applying the backlog and building anew.  Either way old snapshots keep their rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/partition.h"
#include "commands/matview.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "exec/attempt.h"
#include "joinindex/catalog.h"
#include "joinindex/fold/apply.h"
#include "joinindex/fold/fold.h"
#include "joinindex/fold/holds.h"
#include "joinindex/lossless.h"
#include "joinindex/remote.h"
#include "plan/remote.h"
#include "store/fault.h"
#include "store/hold.h"
#include "store/progress.h"

/* Past these shares of a table, finding its changes one by one costs more than reading it. */
#define MOST_SHARE_ADDED 0.5
#define MOST_SHARE_REMOVED 0.25
#define MOST_SHARE_REMOVED_ON_NODES 0.005 /* where each takes a round trip */
#define FEW_CHANGES 1000

typedef struct Fold {
    Oid index;
    FoldMode mode;
    Oid idle_table;
    Relation view;
    Algebra algebra;
    bool has_work_left;
} Fold;

static bool take_fold_lock(Oid index, bool waits)
{
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, index, FOLD_LOCK);
    if (waits)
        LockRelationOid(index, RowExclusiveLock);
    return (waits || ConditionalLockRelationOid(index, RowExclusiveLock)) &&
           LockAcquire(&tag, ExclusiveLock, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
}

/* VACUUM and ANALYZE write to it in place, and an update beside them would lose what they wrote. */
static void lock_class_row(Relation view)
{
    LockRelation(view, ShareUpdateExclusiveLock);
}

static void check_definition(Oid index, const Definition *definition)
{
    if (definition && definition->refusal && !definition->is_dormant)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot keep join index \"%s\" exact: %s", get_rel_name(index), definition->refusal));
}

void fold_check_definition(Oid index)
{
    check_definition(index, definition_of(index, true));
}

static const Definition *usable_definition(Fold *fold)
{
    const Definition *kept = definition_of(fold->index, fold->mode != FOLD_UNASKED);
    const Definition *definition = kept ? definition_copy(kept, &fold->algebra) : NULL;

    check_definition(fold->index, definition);
    if (definition && definition->is_dormant) {
        record_write(fold->index, NULL);
        fold->has_work_left = false;
        return NULL;
    }
    if (!definition || !list_member_int(definition->attributes, 0))
        return definition;
    if (fold->mode == FOLD_UNASKED && !ConditionalLockRelationOid(fold->index, AccessExclusiveLock))
        return NULL;
    LockRelationOid(fold->index, AccessExclusiveLock);
    add_hidden_columns(fold->view, definition);
    if (table_is_remote(fold->index))
        remote_routine->reshape(fold->view);
    fold->mode = FOLD_REBUILD;
    return definition_copy(definition_of(fold->index, true), &fold->algebra);
}

/* A statement that is still writing would add rows to a command that the cut follows. */
static void check_no_writer(const Member *members, uint32 count, Oid idle_table)
{
    ListCell *cell;

    for (uint32 i = 0; i < count; i++) {
        /* A partition is not opened until a row is routed to it. */
        foreach (cell, lcons_oid(members[i].table, get_rel_relispartition(members[i].table)
                                                       ? get_partition_ancestors(members[i].table)
                                                       : NIL)) {
            Relation table = RelationIdGetRelation(lfirst_oid(cell));

            if (table->rd_refcnt > 1 && lfirst_oid(cell) != idle_table &&
                CheckRelationLockedByMe(table, RowExclusiveLock, true))
                CheckTableNotInUse(table, "fold a join index on");
            RelationClose(table);
        }
    }
}

/*
 * The stored rows are single changes, and ignore policies.  This flag restricts no query of a view, but keeps
 * its statistics and zone maps from all but the owner.
 */
static void hide_stored_values(Relation view)
{
    if (view->rd_rel->relrowsecurity)
        return;
    lock_class_row(view);

    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(view)));

    ((Form_pg_class)GETSTRUCT(tuple))->relrowsecurity = true;
    CatalogTupleUpdate(classes, &tuple->t_self, tuple);
    table_close(classes, RowExclusiveLock);
    CommandCounterIncrement();
}

static bool is_cheaper_to_rebuild(const Backlog *backlog)
{
    double most_removed = table_is_remote(backlog->definition->index) && !backlog->definition->measures
                              ? MOST_SHARE_REMOVED_ON_NODES
                              : MOST_SHARE_REMOVED;

    for (int leaf = 0; leaf < definition_leaves(backlog->definition); leaf++) {
        const LeafHistory *history = &backlog->histories[leaf];

        if ((double)history->added > Max(history->rows * MOST_SHARE_ADDED, FEW_CHANGES) ||
            (double)history->removed > Max(history->rows * most_removed, FEW_CHANGES))
            return true;
    }
    return false;
}

static void review_holds(const Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->relations) {
        Relation table = table_open(lfirst_oid(cell), NoLock);

        if (relation_is_aisle(table))
            hold_review(table);
        table_close(table, NoLock);
    }
}

/* It waits for one table only while it holds no other, or a writer of two could be taken for deadlocked. */
static void hold_off_writers(List *tables)
{
    for (int held = 0; held < list_length(tables);) {
        Oid table = list_nth_oid(tables, held);

        if (held == 0)
            LockRelationOid(table, ShareLock);
        if (held == 0 || ConditionalLockRelationOid(table, ShareLock)) {
            held++;
            continue;
        }
        while (held > 0)
            UnlockRelationOid(list_nth_oid(tables, --held), ShareLock);
        tables = lcons_oid(table, list_delete_oid(tables, table));
    }
}

/*
 * Writers of placed tables leave no notices until they know of the index.  So they are held off from the end
 * of its first build until that commits, and one notice stands for what they wrote during it.
 */
static void catch_up_with_writers(const Definition *definition, const Record *record)
{
    List *tables = NIL;
    ListCell *cell;

    foreach (cell, definition->relations)
        if (table_is_remote(lfirst_oid(cell)))
            tables = list_append_unique_oid(tables, lfirst_oid(cell));
    hold_off_writers(list_copy(tables));
    foreach (cell, tables) {
        Oid table = lfirst_oid(cell);
        History since = {0};
        PushCopiedSnapshot(GetLatestSnapshot());
        if (!remote_routine->read_history(table, record->node_cuts, GetActiveSnapshot(), &since) ||
            since.added + since.removed > 0)
            notice_leave(table, GetCurrentCommandId(true));
        PopActiveSnapshot();
        CommandCounterIncrement();
    }
}

static Bytes take_node_cuts(const Backlog *backlog)
{
    StringInfo cuts = makeStringInfo();
    ListCell *cell;

    foreach (cell, backlog->definition->relations)
        if (table_is_remote(lfirst_oid(cell)))
            remote_routine->take_cuts(lfirst_oid(cell), backlog->snapshot, cuts);
    return (Bytes){(uint8 *)cuts->data, cuts->len};
}

/* Whether a new record would tell anything that the backlog's does not. */
static bool is_worth_recording(const Backlog *backlog, const Record *next)
{
    const Record *last = &backlog->record;

    return backlog->changes > 0 || last->head.tried != backlog->definition->removable ||
           last->head.member_count != next->head.member_count ||
           (backlog->has_held_facts && next->cut->xmin > last->cut->xmin);
}

static void fold_as_owner(void *argument)
{
    Fold *fold = argument;
    const Definition *definition = usable_definition(fold);
    Record next = {0};

    if (!definition)
        return;
    hide_stored_values(fold->view);
    review_holds(definition);
    next.members = hold_members(definition, &next.head.member_count);
    check_no_writer(next.members, next.head.member_count, fold->idle_table);
    /* The cut must name a transaction that may go on to read with an earlier snapshot. */
    if (fold->mode != FOLD_UNASKED)
        GetTopTransactionId();
    CommandCounterIncrement();
    PushCopiedSnapshot(GetLatestSnapshot());

    Backlog backlog = {&fold->algebra, definition, record_read(fold->index, GetActiveSnapshot()),
                       GetActiveSnapshot(), all_leaves(definition)};
    bool is_first = !backlog.record.exists;
    bool rebuilds = fold->mode == FOLD_REBUILD || !backlog.record.cut ||
                    !record_suits(&backlog.record, definition) || backlog_read(&backlog) ||
                    is_cheaper_to_rebuild(&backlog);

    next.cut = cut_take(backlog.snapshot);
    if (is_first)
        announce_join_index(fold->view);
    if (rebuilds) {
        backlog = (Backlog){&fold->algebra, definition, .snapshot = backlog.snapshot, backlog.leaves};
        backlog_read(&backlog);
    }

    bool must_record =
        notices_take(fold->index, backlog.snapshot) || rebuilds || is_worth_recording(&backlog, &next);
    bool nodes_hold_facts = node_cuts_hold_facts(backlog.record.node_cuts);

    if (must_record || nodes_hold_facts)
        next.node_cuts = take_node_cuts(&backlog);
    fold->has_work_left = rebuilds || backlog.has_held_facts || backlog.changes > 0 || nodes_hold_facts ||
                          node_cuts_hold_facts(next.node_cuts);
    if (must_record || (nodes_hold_facts && !bytes_equal(next.node_cuts, backlog.record.node_cuts))) {
        uint32 member_count = next.head.member_count;

        progress_begin(fold->index);
        pgstat_progress_update_multi_param(
            2, (const int[]){PROGRESS_PHASE, PROGRESS_ROWS_TOTAL},
            (const int64[]){rebuilds ? PROGRESS_BUILDING : PROGRESS_FOLDING, backlog.changes});
        next.head = rebuilds ? build_rows(&backlog) : apply_backlog(&backlog);
        pgstat_progress_end_command();
        fault_point("folded");
        next.head.signature = definition->signature;
        next.head.member_count = member_count;
        next.head.tried = definition->removable;
        next.head.lossless = lossless_leaves(&backlog, definition->removable);
        record_write(fold->index, &next);
    }
    PopActiveSnapshot();
    if (is_first)
        catch_up_with_writers(definition, &next);
}

static bool run_fold(Oid index, FoldMode mode, Oid idle_table)
{
    Fold fold = {index, mode, idle_table, .algebra = {algebra_root(NULL, NULL)}, .has_work_left = true};

    if (!take_fold_lock(index, mode != FOLD_UNASKED))
        return true;
    if (!is_join_index(index))
        return false;
    fold.view = table_open(index, NoLock);
    if (mode == FOLD_REBUILD && !RelationIsPopulated(fold.view)) {
        lock_class_row(fold.view);
        SetMatViewPopulatedState(fold.view, true);
    }
    if (RelationIsPopulated(fold.view))
        run_as_owner(fold.view->rd_rel->relowner, fold_as_owner, &fold);
    else
        fold.has_work_left = false;
    table_close(fold.view, NoLock);
    return fold.has_work_left;
}

bool fold_join_index(Oid index, FoldMode mode)
{
    return run_fold(index, mode, InvalidOid);
}

static void fold_now(void *argument)
{
    const Fold *fold = argument;

    run_fold(fold->index, fold->mode, fold->idle_table);
}

void fold_or_abandon(Oid index, Oid idle_table)
{
    take_fold_lock(index, true);
    if (attempt(fold_now, &(Fold){index, FOLD_ASKED, idle_table}))
        abandon_join_index(index, "its definition failed as its tables were given new places");
}

void renew_join_index(Oid index)
{
    take_fold_lock(index, true);

    Relation view = try_table_open(index, NoLock);
    bool has_rows = view && RelationIsPopulated(view);

    if (view)
        table_close(view, NoLock);
    /* One that cannot be built now keeps the rows that it has. */
    if (has_rows)
        attempt(fold_now, &(Fold){index, FOLD_REBUILD});
}

void empty_join_index(Oid index)
{
    Relation view = table_open(index, AccessExclusiveLock);

    CommandCounterIncrement();
    PushCopiedSnapshot(GetLatestSnapshot());
    erase_index_rows(view, GetActiveSnapshot());
    PopActiveSnapshot();
    SetMatViewPopulatedState(view, false);
    table_close(view, NoLock);
    record_write(index, NULL);
}

void abandon_join_index(Oid index, const char *problem)
{
    if (take_fold_lock(index, false) && is_join_index(index))
        record_write(index, &(Record){.problem = problem});
}
