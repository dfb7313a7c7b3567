/*
 * refusals.c
 *    Refuses whole statements early, and each call of the access method as a last line.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "store/compat.h"
#include "store/fetch.h"
#include "store/refusals.h"
#include "store/table_view.h"

static _Noreturn void refuse(const char *action, Relation relation)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot %s aisle table \"%s\"", action, RelationGetRelationName(relation)),
            errdetail("Aisle tables take INSERT, COPY and TRUNCATE, and have no indexes, keys or row locks."),
            errhint("Use a heap table: USING heap, or ALTER TABLE ... SET ACCESS METHOD heap."));
}

#define UPDATING "update"
#define DELETING "delete from"
#define LOCKING "lock rows in"
#define UPSERTING "use ON CONFLICT with"
#define INDEXING "create an index or key on"

static void refuse_if_aisle(const char *action, Oid table)
{
    Relation relation = RelationIdGetRelation(table);

    if (!relation)
        return;
    if (relation_is_aisle(relation))
        refuse(action, relation);
    RelationClose(relation);
}

static const char *changing_action(CmdType command)
{
    return command == CMD_UPDATE ? UPDATING : command == CMD_DELETE ? DELETING : NULL;
}

static void refuse_changes(const PlannedStmt *plan, const Plan *node)
{
    if (!node || !IsA(node, ModifyTable))
        return;

    const ModifyTable *modify = (const ModifyTable *)node;
    const char *action =
        modify->onConflictAction != ONCONFLICT_NONE ? UPSERTING : changing_action(modify->operation);
    List *merge_actions = modify->mergeActionLists ? linitial(modify->mergeActionLists) : NIL;
    ListCell *cell;

    foreach (cell, merge_actions)
        if (!action)
            action = changing_action(lfirst_node(MergeAction, cell)->commandType);
    if (action)
        foreach (cell, modify->resultRelations)
            refuse_if_aisle(action, rt_fetch(lfirst_int(cell), plan->rtable)->relid);
}

void refuse_unsupported_plan(const PlannedStmt *plan)
{
    ListCell *cell;

    /* A foreign key's own queries may run, or no row of the table that it references could ever change. */
    if (InNoForceRLSOperation())
        return;
    refuse_changes(plan, plan->planTree);
    if (plan->hasModifyingCTE)
        foreach (cell, plan->subplans)
            refuse_changes(plan, lfirst(cell));
    foreach (cell, plan->rowMarks) {
        const PlanRowMark *mark = lfirst(cell);

        if (RowMarkRequiresRowShareLock(mark->markType))
            refuse_if_aisle(LOCKING, rt_fetch(mark->rti, plan->rtable)->relid);
    }
}

/* Its failure in the build would leave an invalid index behind. */
void refuse_concurrent_index(const Node *statement)
{
    if (!IsA(statement, IndexStmt) || !((const IndexStmt *)statement)->concurrent)
        return;

    Relation relation =
        relation_openrv_extended(((const IndexStmt *)statement)->relation, AccessShareLock, true);

    if (!relation)
        return;
    if (relation_is_aisle(relation))
        refuse(INDEXING, relation);
    relation_close(relation, AccessShareLock);
}

static _Noreturn void refuse_publication(const char *action, Relation relation)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot %s aisle table \"%s\"", action, RelationGetRelationName(relation)),
            errdetail("Logical replication does not carry the rows of aisle tables."),
            errhint("Leave the table out of every publication, or make it a heap table."));
}

void refuse_publishing(const Node *statement)
{
    const char *name;
    ListCell *cell;

    if (IsA(statement, CreatePublicationStmt))
        name = ((const CreatePublicationStmt *)statement)->pubname;
    else if (IsA(statement, AlterPublicationStmt) &&
             ((const AlterPublicationStmt *)statement)->action != AP_DropObjects)
        name = ((const AlterPublicationStmt *)statement)->pubname;
    else
        return;

    CommandCounterIncrement();
    foreach (cell, GetPublicationRelations(GetPublicationByName(name, false)->oid, PUBLICATION_PART_LEAF)) {
        Relation relation = try_relation_open(lfirst_oid(cell), AccessShareLock);

        if (!relation)
            continue;
        if (relation_is_aisle(relation))
            refuse_publication("publish", relation);
        relation_close(relation, AccessShareLock);
    }
}

/* Catches what a publication takes in without naming: all tables, a schema's, new partitions. */
void refuse_insert_if_published(Relation relation)
{
    PublicationDesc publication;

    if (!RelationIsLogicallyLogged(relation) || OidIsValid(relation->rd_rel->relrewrite))
        return;
    RelationBuildPublicationDesc(relation, &publication);
    if (publication.pubactions.pubinsert)
        refuse_publication("insert into published", relation);
}

static TM_Result delete_row(Relation relation, ItemPointer tid, CommandId command, Snapshot snapshot,
                            Snapshot crosscheck, bool wait, TM_FailureData *failure, bool changing_partition)
{
    refuse(DELETING, relation);
}

static TM_Result update_row(Relation relation, ItemPointer tid, TupleTableSlot *slot, CommandId command,
                            Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
                            LockTupleMode *mode, TU_UpdateIndexes *update_indexes)
{
    refuse(UPDATING, relation);
}

/* A foreign key asks only that the row should stay, and every row does. */
static TM_Result lock_row(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
                          CommandId command, LockTupleMode mode, LockWaitPolicy policy, uint8 flags,
                          TM_FailureData *failure)
{
    if (mode != LockTupleKeyShare)
        refuse(LOCKING, relation);
    failure->traversed = false;
    return fetch_row(relation, tid, SnapshotAny, slot) ? TM_Ok : TM_Invisible;
}

static void insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                                 struct BulkInsertStateData *bulk, uint32 token)
{
    refuse(UPSERTING, relation);
}

static void complete_speculation(Relation relation, TupleTableSlot *slot, uint32 token, bool succeeded)
{
    refuse(UPSERTING, relation);
}

static double build_index(Relation relation, Relation index, struct IndexInfo *info, bool allow_sync,
                          bool any_visible, bool progress, BlockNumber start, BlockNumber blocks,
                          IndexBuildCallback callback, void *state, TableScanDesc scan)
{
    refuse(INDEXING, relation);
}

static void validate_index(Relation relation, Relation index, struct IndexInfo *info, Snapshot snapshot,
                           struct ValidateIndexState *state)
{
    refuse(INDEXING, relation);
}

static IndexFetchTableData *begin_index_fetch(Relation relation)
{
    refuse(INDEXING, relation);
}

static void end_index_fetch(IndexFetchTableData *fetch)
{
    refuse(INDEXING, fetch->rel);
}

static bool fetch_for_index(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
                            TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
    refuse(INDEXING, fetch->rel);
}

static TransactionId delete_index_entries(Relation relation, TM_IndexDeleteOp *operation)
{
    refuse(INDEXING, relation);
}

void refusals_set_callbacks(TableAmRoutine *routine)
{
    routine->tuple_delete = delete_row;
    routine->tuple_update = update_row;
    routine->tuple_lock = lock_row;
    routine->tuple_insert_speculative = insert_speculatively;
    routine->tuple_complete_speculative = complete_speculation;
    routine->index_build_range_scan = build_index;
    routine->index_validate_scan = validate_index;
    routine->index_fetch_begin = begin_index_fetch;
    routine->index_fetch_reset = end_index_fetch;
    routine->index_fetch_end = end_index_fetch;
    routine->index_fetch_tuple = fetch_for_index;
    routine->index_delete_tuples = delete_index_entries;
}
