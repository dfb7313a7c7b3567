/*
 * table_rows.c
 *    Spreads the engine's outputs over a row of the table, and rechecks rows as PostgreSQL's own scans do.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"

#include "exec/table_rows.h"
#include "store/extent_claim.h"
#include "store/meta.h"

struct TableRows {
    CustomScanState *scan;
    List *vars;
    bool deletes_all;
    ExprState *taken;
    TupleTableSlot *outputs;
};

/* The conditions come first among the plan's expressions, where the planner adjusts their Vars. */
void table_rows_plan(CustomScan *plan, Index table, List *vars, List *taken, bool deletes_all)
{
    plan->scan.scanrelid = table;
    plan->custom_scan_tlist = NIL;
    plan->custom_exprs = list_concat(copyObject(taken), plan->custom_exprs);
    plan->custom_private =
        lappend(plan->custom_private,
                list_make3(copyObject(vars), makeInteger(list_length(taken)), makeInteger(deletes_all)));
}

TableRows *table_rows_begin(CustomScanState *scan)
{
    const CustomScan *plan = (const CustomScan *)scan->ss.ps.plan;

    if (plan->scan.scanrelid == 0)
        return NULL;

    TableRows *rows = palloc(sizeof *rows);
    List *notes = llast(plan->custom_private);
    List *outputs = lappend(list_copy(linitial(notes)), makeNullConst(INT8OID, -1, InvalidOid));
    TupleTableSlot *slot = scan->ss.ss_ScanTupleSlot;

    *rows = (TableRows){scan, linitial(notes), intVal(lthird(notes))};
    rows->outputs = ExecInitExtraTupleSlot(scan->ss.ps.state, ExecTypeFromExprList(outputs), &TTSOpsVirtual);
    if (scan->ss.ps.state->es_epq_active)
        rows->taken =
            ExecInitQual(list_truncate(list_copy(plan->custom_exprs), intVal(lsecond(notes))), &scan->ss.ps);
    memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
    return rows;
}

TupleTableSlot *table_rows_outputs(const TableRows *rows)
{
    return rows->outputs;
}

TupleTableSlot *table_rows_store(TableRows *rows, TupleTableSlot *outputs)
{
    TupleTableSlot *slot = ExecClearTuple(rows->scan->ss.ss_ScanTupleSlot);
    int count = list_length(rows->vars);

    if (TTS_EMPTY(outputs))
        return slot;
    for (int i = 0; i < count; i++) {
        int index = list_nth_node(Var, rows->vars, i)->varattno - 1;

        slot->tts_values[index] = outputs->tts_values[i];
        slot->tts_isnull[index] = outputs->tts_isnull[i];
    }
    slot->tts_tableOid = RelationGetRelid(rows->scan->ss.ss_currentRelation);
    tid_from_row(&slot->tts_tid, (uint64)DatumGetInt64(outputs->tts_values[count]));
    return ExecStoreVirtualTuple(slot);
}

bool table_rows_recheck(TableRows *rows, TupleTableSlot *slot)
{
    ExprContext *context = rows->scan->ss.ps.ps_ExprContext;

    /* The scan's expressions were made for a virtual slot, and never ask this one to decode. */
    slot_getallattrs(slot);
    context->ecxt_scantuple = slot;
    return ExecQualAndReset(rows->taken, context);
}

static bool delete_extent(void *argument, WholeExtent whole)
{
    const ScanState *scan = &((TableRows *)argument)->scan->ss;
    EState *estate = scan->ps.state;
    uint64 first_row;
    uint32 rows;

    if (!whole_extent_place(whole, &first_row, &rows) ||
        !extent_delete(scan->ss_currentRelation, first_row, rows, whole.rows, estate->es_output_cid,
                       estate->es_snapshot))
        return false;
    estate->es_processed += whole.rows;
    return true;
}

/* A serializable writer must meet readers' locks on single rows, and a foreign key's must pass its
 * crosscheck. */
void table_rows_delete_extents(TableRows *rows, Step *step)
{
    if (rows->deletes_all && !IsolationIsSerializable() && !rows->scan->ss.ps.state->es_crosscheck_snapshot)
        scan_offer_live_rows(step, delete_extent, rows);
}
