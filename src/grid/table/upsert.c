/*
 * upsert.c
 *    Latches the table's keys, probes for all the batch's, and locks the rows that it finds.  New rows and
 *    versions are then held, and the latch is kept until they are sent.
 *
 * Nothing may wait for another transaction meanwhile, and writers that bring their keys in one order must not
 * deadlock.  So a batch in which any key or row is in another's hands goes row by row, all of it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/change.h"
#include "grid/table/keys.h"
#include "grid/table/upsert.h"

/* Fewer take no more requests one by one. */
#define ROWS_WORTH_FORESEEING 3

struct Upsert {
    MemoryContextCallback on_end;
    Relation relation;
    EState *estate;
    bool updates;
    const NewRows *rows; /* NULL unless they are foreseen; each one's `replaced` is its conflict */
    CommandId command;   /* a later one, in a constraint's function, may have written the table */
    uint32 current;
};

static Upsert *running;

static void forget(void *upsert)
{
    if (running == upsert)
        running = NULL;
}

static Writing *writing_of(const Upsert *upsert)
{
    return writing_for(upsert->relation, upsert->estate->es_output_cid);
}

/* A foreign key, a family and a node-unique column are all checked by waiting. */
static bool may_wait(const ModifyTableState *change, const Writing *writing)
{
    const ModifyTable *plan = (ModifyTable *)change->ps.plan;
    const TriggerDesc *triggers = change->resultRelInfo->ri_TrigDesc;

    return writing->key_count != 1 || writing->has_exclusion || writing->placement->node_unique != NIL ||
           placement_rule(writing->placement)->kind == PLACED_WITH_PARENT ||
           (triggers && triggers->trig_insert_after_row) ||
           change->ps.state->es_plannedstmt->rowMarks != NIL ||
           bms_overlap_list(writing->key_columns, plan->onConflictCols) ||
           bms_overlap_list(writing->placing_columns, plan->onConflictCols);
}

Upsert *upsert_begin(ModifyTableState *change)
{
    Relation relation = change->resultRelInfo->ri_RelationDesc;
    TupleDesc descriptor = RelationGetDescr(relation);
    Writing *writing = writing_for(relation, change->ps.state->es_output_cid);

    /* The input must be the rows as they would be stored. */
    if (IsolationUsesXactSnapshot() || may_wait(change, writing) ||
        (descriptor->constr && descriptor->constr->has_generated_stored) ||
        ExecGetResultType(outerPlanState(change))->natts != descriptor->natts)
        return NULL;

    Upsert *upsert = palloc(sizeof *upsert);

    *upsert = (Upsert){{forget, upsert},
                       relation,
                       change->ps.state,
                       ((ModifyTable *)change->ps.plan)->onConflictAction == ONCONFLICT_UPDATE};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &upsert->on_end);
    return upsert;
}

/* Criteria may refuse a row that would only have updated another. */
static void find_places(const Upsert *upsert, NewRows *rows)
{
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(upsert->relation), &TTSOpsVirtual);
    const Writing *writing = writing_of(upsert);

    for (uint32 i = 0; i < new_rows_count(rows); i++)
        rows->rows[i].place = writing->placement->kind == PLACED_BY_HASH
                                  ? router_place(writing->router, new_rows_load(rows, i, slot))
                                  : ANY_PLACE;
    ExecDropSingleTupleTableSlot(slot);
}

static bool lock_conflicts(const Upsert *upsert, NewRows *rows)
{
    List *tids = NIL;

    for (NewRow *row = rows->rows; row < rows->rows + new_rows_count(rows); row++)
        if (ItemPointerIsValid(&row->replaced))
            tids = lappend(tids, &row->replaced);
    return tids == NIL || placed_lock_all_ahead(upsert->relation, upsert->estate->es_output_cid,
                                                upsert->estate->es_snapshot, LockTupleNoKeyExclusive, tids);
}

void upsert_foresee(Upsert *upsert, NewRows *rows)
{
    if (new_rows_count(rows) < ROWS_WORTH_FORESEEING)
        return;
    find_places(upsert, rows);
    if (keys_find_stored(writing_of(upsert), upsert->relation, rows) &&
        (!upsert->updates || lock_conflicts(upsert, rows))) {
        upsert->rows = rows;
        upsert->command = GetCurrentCommandId(false);
    } else {
        upsert_settle(upsert);
    }
}

void upsert_take(Upsert *upsert, uint32 row)
{
    if (upsert->rows && upsert->command != GetCurrentCommandId(false))
        upsert_settle(upsert);
    upsert->current = row;
    running = upsert;
}

void upsert_settle(Upsert *upsert)
{
    upsert->rows = NULL;
    writing_unlatch(writing_of(upsert), upsert->relation);
}

const ItemPointerData *upsert_conflict(Relation relation)
{
    return running && running->rows && running->relation == relation &&
                   running->command == GetCurrentCommandId(false)
               ? &running->rows->rows[running->current].replaced
               : NULL;
}

bool upsert_has_locked(Relation relation, ItemPointer tid, LockTupleMode mode)
{
    const ItemPointerData *conflict = upsert_conflict(relation);

    return conflict && running->updates && mode == LockTupleNoKeyExclusive && ItemPointerIsValid(conflict) &&
           ItemPointerEquals(unconstify(ItemPointerData *, conflict), tid);
}
