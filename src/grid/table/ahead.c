/*
 * ahead.c
 *    Reads ahead in the input of a change or of LockRows, and locks the rows that it names, all in one
 *    request to each node.
 *
 * The executor needs each change's outcome at once, and that of a locked row is known.  A row that is in
 * another's hands is not waited for here, and takes the ordinary way when its turn comes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "exec/attempt.h"
#include "grid/table/ahead.h"
#include "grid/table/call.h"
#include "grid/table/change.h"
#include "grid/table/upsert.h"
#include "grid/table/writing.h"
#include "store/table_view.h"

/* A statement of a few rows gains nothing, and each later batch is this many times as long. */
#define FIRST_ROWS 2
#define GROWTH 8
#define MOST_ROWS 8192
#define MOST_BYTES ((size_t)8 * 1024 * 1024)

/* Other writers of keys wait for such a batch, and one row in another's hands slows all of it. */
#define MOST_UPSERTED_ROWS 512

typedef struct Ahead {
    dlist_node link;
    MemoryContextCallback on_end;
    PlanState *owner;
    List *marks; /* of a LockRows */
    PlanState *input;
    ExecProcNodeMtd read;
    TupleTableSlot *slot;
    NewRows rows;
    uint32 next;
    uint64 rows_given;
    bool has_ended;
    Upsert *upsert; /* may be NULL */
} Ahead;

static dlist_head running = DLIST_STATIC_INIT(running);

static bool is_placed(Relation relation)
{
    return relation_is_aisle(relation) && table_is_placed(RelationGetRelid(relation));
}

static LockTupleMode mode_to_set(const Writing *writing, const List *columns)
{
    return bms_overlap_list(writing->key_columns, columns) ||
                   bms_overlap_list(writing->placing_columns, columns)
               ? LockTupleExclusive
               : LockTupleNoKeyExclusive;
}

/* False if the statement may leave a row that it finds as it is. */
static bool choose_mode(const ModifyTableState *change, int index, const Writing *writing,
                        LockTupleMode *mode)
{
    const ModifyTable *plan = (ModifyTable *)change->ps.plan;
    ListCell *cell;

    *mode = change->operation == CMD_DELETE ? LockTupleExclusive : LockTupleNoKeyExclusive;
    if (change->operation == CMD_UPDATE)
        *mode = mode_to_set(writing, list_nth(plan->updateColnosLists, index));
    if (change->operation != CMD_MERGE)
        return true;
    foreach (cell, (List *)list_nth(plan->mergeActionLists, index)) {
        const MergeAction *action = lfirst(cell);

#if PG_VERSION_NUM >= 170000
        if (action->matchKind == MERGE_WHEN_NOT_MATCHED_BY_TARGET)
            continue;
        if (action->matchKind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE)
            return false;
#else
        if (!action->matched)
            continue;
#endif
        if (action->commandType == CMD_NOTHING)
            return false;
        *mode = Max(*mode, action->commandType == CMD_DELETE ? LockTupleExclusive
                                                             : mode_to_set(writing, action->updateColnos));
        if (!action->qual)
            return true;
    }
    return false;
}

static void lock_targets(const Ahead *ahead)
{
    ModifyTableState *change = (ModifyTableState *)ahead->owner;
    EState *estate = change->ps.state;
    List **tids = palloc0(change->mt_nrels * sizeof(List *));

    for (uint32 i = 0; i < new_rows_count(&ahead->rows); i++) {
        TupleTableSlot *slot = new_rows_load(&ahead->rows, i, ahead->slot);
        const ResultRelInfo *result = change->resultRelInfo;

        if (change->mt_resultOidAttno > 0 && slot->tts_isnull[change->mt_resultOidAttno - 1])
            continue;
        if (change->mt_resultOidAttno > 0)
            result = ExecLookupResultRelByOid(
                change, DatumGetObjectId(slot->tts_values[change->mt_resultOidAttno - 1]), false, false);
        if (is_placed(result->ri_RelationDesc) && !slot->tts_isnull[result->ri_RowIdAttNo - 1])
            tids[result - change->resultRelInfo] =
                lappend(tids[result - change->resultRelInfo],
                        DatumGetPointer(slot->tts_values[result->ri_RowIdAttNo - 1]));
    }
    for (int i = 0; i < change->mt_nrels; i++) {
        Relation relation = change->resultRelInfo[i].ri_RelationDesc;
        const Writing *writing = tids[i] ? writing_for(relation, estate->es_output_cid) : NULL;
        LockTupleMode mode;

        if (writing && !writing->has_exclusion && choose_mode(change, i, writing, &mode))
            placed_lock_ahead(relation, estate->es_output_cid, estate->es_snapshot, mode, tids[i]);
    }
}

static List *tids_marked(const Ahead *ahead, const ExecAuxRowMark *mark)
{
    List *tids = NIL;

    for (uint32 i = 0; i < new_rows_count(&ahead->rows); i++) {
        const TupleTableSlot *slot = new_rows_load(&ahead->rows, i, ahead->slot);

        if (!slot->tts_isnull[mark->ctidAttNo - 1] &&
            (mark->rowmark->rti == mark->rowmark->prti ||
             DatumGetObjectId(slot->tts_values[mark->toidAttNo - 1]) == mark->rowmark->relid))
            tids = lappend(tids, DatumGetPointer(slot->tts_values[mark->ctidAttNo - 1]));
    }
    return tids;
}

static void lock_all_marked(void *argument)
{
    static const LockTupleMode modes[] = {[ROW_MARK_EXCLUSIVE] = LockTupleExclusive,
                                          [ROW_MARK_NOKEYEXCLUSIVE] = LockTupleNoKeyExclusive,
                                          [ROW_MARK_SHARE] = LockTupleShare};
    const Ahead *ahead = argument;
    const EState *estate = ahead->owner->state;
    ListCell *cell;

    foreach (cell, ahead->marks) {
        const ExecRowMark *mark = ((const ExecAuxRowMark *)lfirst(cell))->rowmark;

        placed_lock_all(mark->relation, estate->es_output_cid, estate->es_snapshot, modes[mark->markType],
                        tids_marked(ahead, lfirst(cell)));
    }
}

/*
 * A query may lock rows in an order so as not to deadlock, so a batch is locked whole or not at all. LockRows
 * lets rows pass while it has no marks.
 */
static void lock_selected(Ahead *ahead)
{
    ((LockRowsState *)ahead->owner)->lr_arowMarks = attempt(lock_all_marked, ahead) ? ahead->marks : NIL;
}

static void read_batch(Ahead *ahead, uint64 wanted)
{
    new_rows_clear(&ahead->rows);
    ahead->next = 0;
    while (!ahead->has_ended && new_rows_count(&ahead->rows) < wanted &&
           ahead->rows.list.bytes < MOST_BYTES) {
        TupleTableSlot *slot = ahead->read(ahead->input);
        MemoryContext outer = scratch_begin();

        ahead->has_ended = TupIsNull(slot);
        if (!ahead->has_ended)
            new_rows_add(&ahead->rows, slot, (NewRow){0});
        scratch_end(outer);
    }

    MemoryContext outer = scratch_begin();

    if (ahead->upsert)
        upsert_foresee(ahead->upsert, &ahead->rows);
    else if (IsA(ahead->owner, ModifyTableState))
        lock_targets(ahead);
    else if (new_rows_count(&ahead->rows) > 0)
        lock_selected(ahead);
    scratch_end(outer);
}

static Ahead *ahead_of(const PlanState *input)
{
    Ahead *ahead = dlist_head_element(Ahead, link, &running);

    while (ahead->input != input)
        ahead = dlist_container(Ahead, link, ahead->link.next);
    return ahead;
}

/* The statement's count of rows is read as soon as it has run. */
static TupleTableSlot *flush_after_input(PlanState *input)
{
    TupleTableSlot *slot = ahead_of(input)->read(input);

    if (TupIsNull(slot))
        writings_flush();
    return slot;
}

static TupleTableSlot *next_of_batch(Ahead *ahead)
{
    return ahead->next < new_rows_count(&ahead->rows)
               ? new_rows_load(&ahead->rows, ahead->next++, ahead->slot)
               : NULL;
}

static TupleTableSlot *next_input(PlanState *input)
{
    Ahead *ahead = ahead_of(input);

    if (ahead->rows_given++ < FIRST_ROWS)
        return ahead->read(input);
    if (ahead->next == new_rows_count(&ahead->rows))
        read_batch(ahead, Min(ahead->rows_given * GROWTH, MOST_ROWS));
    return next_of_batch(ahead);
}

static TupleTableSlot *next_to_upsert(PlanState *input)
{
    Ahead *ahead = ahead_of(input);

    if (ahead->next == new_rows_count(&ahead->rows)) {
        upsert_settle(ahead->upsert);
        read_batch(ahead, MOST_UPSERTED_ROWS);
    }
    upsert_take(ahead->upsert, ahead->next);
    return next_of_batch(ahead);
}

static void forget(void *ahead)
{
    dlist_delete(&((Ahead *)ahead)->link);
}

static Ahead *divert_input(PlanState *owner, List *marks, ExecProcNodeMtd read)
{
    PlanState *input = outerPlanState(owner);
    Ahead *ahead = palloc(sizeof *ahead);

    *ahead = (Ahead){.on_end = {forget, ahead},
                     owner,
                     marks,
                     input,
                     input->ExecProcNodeReal,
                     ExecInitExtraTupleSlot(owner->state, ExecGetResultType(input), &TTSOpsVirtual),
                     new_rows_create(CurrentMemoryContext)};
    dlist_push_head(&running, &ahead->link);
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &ahead->on_end);
    ExecSetExecProcNode(input, read);
    return ahead;
}

/* The executor's expressions may be compiled for the input's kind of slot. */
static bool takes_virtual_slots(ModifyTableState *change)
{
    bool is_fixed;

    return ExecGetResultSlotOps(outerPlanState(change), &is_fixed) == &TTSOpsVirtual || !is_fixed;
}

static void foresee_conflicts(ModifyTableState *change)
{
    const PlanState *input = outerPlanState(change);
    bool is_one_row = IsA(input, ResultState) && !outerPlanState(input);
    Upsert *upsert = is_one_row ? NULL : upsert_begin(change);

    if (upsert)
        divert_input(&change->ps, NIL, next_to_upsert)->upsert = upsert;
}

/* With one arbiter, a row is left out exactly if an earlier one has that key, so nodes can be asked about
 * many at once. */
static bool skip_duplicates_later(ModifyTableState *change)
{
    const ResultRelInfo *result = change->resultRelInfo;
    EState *estate = change->ps.state;

    /* Under a lasting snapshot, a duplicate that it does not see is an error. */
    if (result->ri_TrigDesc || result->ri_projectReturning || result->ri_WithCheckOptions ||
        !change->canSetTag || IsolationUsesXactSnapshot())
        return false;

    Writing *writing = writing_for(result->ri_RelationDesc, estate->es_output_cid);
    const List *arbiters = ((ModifyTable *)change->ps.plan)->arbiterIndexes;

    if ((writing->key_count == 1 || list_length(arbiters) == 1) && !writing->has_exclusion) {
        writing->arbiter = arbiters != NIL ? linitial_oid(arbiters) : InvalidOid;
        writing->rows_processed = &estate->es_processed;
        divert_input(&change->ps, NIL, flush_after_input);
    }
    return writing->rows_processed != NULL;
}

/* Users' functions may read the table. */
static bool calls_own_function(const PlannedStmt *statement)
{
    ListCell *cell;

    foreach (cell, statement->invalItems)
        if (lfirst_node(PlanInvalItem, cell)->cacheId == PROCOID)
            return true;
    return false;
}

static bool reads_system_column(Node *node, void *unused)
{
    if (node && IsA(node, Var))
        return ((Var *)node)->varattno < 0 && ((Var *)node)->varattno != TableOidAttributeNumber;
    return expression_tree_walker(node, reads_system_column, NULL);
}

/* After reading ahead, it would be the number that a later row has drawn.  A subquery may hide the call. */
static bool reads_last_drawn(Node *node, PlannedStmt *statement)
{
    if (node && (IsA(node, SubPlan) ||
                 (IsA(node, Param) && ((Param *)node)->paramkind == PARAM_EXEC && statement->subplans)))
        return true;
    if (node && IsA(node, FuncExpr) &&
        (((FuncExpr *)node)->funcid == F_CURRVAL || ((FuncExpr *)node)->funcid == F_LASTVAL))
        return true;
    return expression_tree_walker(node, reads_last_drawn, statement);
}

static bool has_early_triggers(const ModifyTableState *change)
{
    for (int i = 0; i < change->mt_nrels; i++) {
        const TriggerDesc *triggers = change->resultRelInfo[i].ri_TrigDesc;

        if (triggers && (triggers->trig_update_before_row || triggers->trig_delete_before_row ||
                         triggers->trig_insert_before_row))
            return true;
    }
    return false;
}

static bool changes_placed_table(const ModifyTableState *change)
{
    for (int i = 0; i < change->mt_nrels; i++)
        if (is_placed(change->resultRelInfo[i].ri_RelationDesc))
            return true;
    return false;
}

/* A row that changes partitions is inserted, and the foreign keys that refer to it then fetch it by its TID.
 */
static bool may_fetch_moved_rows(const ModifyTableState *change)
{
    const ResultRelInfo *root = change->rootResultRelInfo;

    return change->operation != CMD_INSERT &&
           root->ri_RelationDesc->rd_rel->relkind == RELKIND_PARTITIONED_TABLE && root->ri_TrigDesc &&
           root->ri_TrigDesc->trig_update_after_row;
}

void ahead_attach(ModifyTableState *change)
{
    const ModifyTable *plan = (ModifyTable *)change->ps.plan;
    const EState *estate = change->ps.state;

    if (estate->es_plannedstmt->hasModifyingCTE || reads_system_column((Node *)plan->returningLists, NULL))
        return;
    if (plan->onConflictAction == ONCONFLICT_NONE && !may_fetch_moved_rows(change))
        writing_allow_tickets(estate->es_output_cid);
    if (calls_own_function(estate->es_plannedstmt) || has_early_triggers(change) ||
        estate->es_crosscheck_snapshot || !changes_placed_table(change) ||
        reads_last_drawn((Node *)list_make4(plan->returningLists, plan->onConflictSet, plan->onConflictWhere,
                                            plan->mergeActionLists),
                         estate->es_plannedstmt))
        return;
    if (plan->onConflictAction == ONCONFLICT_NOTHING && skip_duplicates_later(change))
        return;
    if (plan->onConflictAction != ONCONFLICT_NONE)
        foresee_conflicts(change);
    else if (change->operation != CMD_INSERT && takes_virtual_slots(change))
        divert_input(&change->ps, NIL, next_input);
}

/* A lock on the key alone may have to wait, for a row's later versions. */
void ahead_attach_to_locks(QueryDesc *statement)
{
    LockRowsState *locking = (LockRowsState *)statement->planstate;
    ListCell *cell;

    if (!IsA(locking, LockRowsState) || outerPlanState(locking)->ExecProcNodeReal == next_input ||
        statement->plannedstmt->hasModifyingCTE || statement->estate->es_top_eflags & EXEC_FLAG_BACKWARD ||
        calls_own_function(statement->plannedstmt))
        return;
    foreach (cell, locking->lr_arowMarks) {
        const ExecRowMark *mark = ((const ExecAuxRowMark *)lfirst(cell))->rowmark;

        if (mark->markType == ROW_MARK_KEYSHARE || !is_placed(mark->relation))
            return;
    }

    MemoryContext outer = MemoryContextSwitchTo(statement->estate->es_query_cxt);

    divert_input(&locking->ps, locking->lr_arowMarks, next_input);
    MemoryContextSwitchTo(outer);
}
