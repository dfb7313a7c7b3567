/*
 * node.c
 *    Makes the attempt in a subtransaction, which it rolls back at the first conflict or error.
 *
 * So every wait, recheck and error is that of PostgreSQL's own plan, under the same snapshot.  The attempt
 * waits for no writer, and its rollback frees those who wait for it, so it is never part of a deadlock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/extensible.h"

#include "exec/attempt.h"
#include "exec/change/node.h"
#include "exec/change/writer.h"
#include "exec/engine_scan.h"
#include "pg/explain.h"
#include "store/shipping.h"

#define CHANGE_NODE_NAME "Aisle Change"

typedef struct ChangeNode {
    CustomScanState base;
    PlanState *scan;
    ModifyTableState *by_rows;
    ChangeOutlet outlet;
    bool has_run;
} ChangeNode;

static void begin_change(CustomScanState *node, EState *estate, int flags)
{
    ChangeNode *self = (ChangeNode *)node;
    const List *plans = ((const CustomScan *)node->ss.ps.plan)->custom_plans;

    self->by_rows = (ModifyTableState *)ExecInitNode(lsecond(plans), estate, flags);
    self->scan = ExecInitNode(linitial(plans), estate, flags);
    node->custom_ps = list_make2(self->scan, self->by_rows);
}

/* A foreign key's action checks rows against a second snapshot.  To seek conflicts by a scan would lock the
 * table. */
static const char *refuse_run(const ChangeNode *self)
{
    const ModifyTable *plan = (const ModifyTable *)self->by_rows->ps.plan;

    if (self->base.ss.ps.state->es_crosscheck_snapshot)
        return "a foreign key's action needs a second snapshot";
    if (plan->onConflictAction != ONCONFLICT_NONE && IsolationIsSerializable())
        return "ON CONFLICT is serializable";
    return NULL;
}

static void write_batches(void *node)
{
    ChangeNode *self = node;

    ExecProcNode(self->scan);
    ExecReScan(self->scan); /* which gives up the run's memory and files */
    change_outlet_check(&self->outlet);
}

/* An error is not raised yet: row by row another may come first, or a recheck may pass its row over. */
static void try_batches(ChangeNode *self)
{
    change_outlet_init(&self->outlet, self->by_rows->operation,
                       self->by_rows->rootResultRelInfo->ri_RelationDesc, engine_scan_outputs(self->scan));
    engine_scan_divert(self->scan, &self->outlet.base);
    if (attempt(write_batches, self) && !self->outlet.obstacle) {
        self->outlet.obstacle = rows_are_elsewhere(self->outlet.table) ? "a node met a conflict or an error"
                                                                       : "a row raised an error";
        engine_scan_discard(self->scan);
    }
}

static TupleTableSlot *execute_change(CustomScanState *node)
{
    ChangeNode *self = (ChangeNode *)node;

    if (self->has_run)
        return NULL;
    self->has_run = true;
    self->outlet.obstacle = refuse_run(self);
    if (!self->outlet.obstacle)
        try_batches(self);
    if (self->outlet.obstacle)
        return ExecProcNode(&self->by_rows->ps);
    node->ss.ps.state->es_processed += rows_changed_total(self->outlet.changed);
    return NULL;
}

static void end_change(CustomScanState *node)
{
    ExecEndNode(((ChangeNode *)node)->scan);
    ExecEndNode(&((ChangeNode *)node)->by_rows->ps);
}

static void explain_change(CustomScanState *node, List *ancestors, ExplainState *explain)
{
    const ChangeNode *self = (ChangeNode *)node;

    if (self->outlet.obstacle)
        ExplainPropertyText("Went Row By Row", self->outlet.obstacle, explain);
    else if (self->has_run)
        ExplainPropertyUInteger("Rows Changed In Batches", NULL, rows_changed_total(self->outlet.changed),
                                explain);
}

static Node *create_state(CustomScan *plan)
{
    static const CustomExecMethods methods = {.CustomName = CHANGE_NODE_NAME,
                                              .BeginCustomScan = begin_change,
                                              .ExecCustomScan = execute_change,
                                              .EndCustomScan = end_change,
                                              .ExplainCustomScan = explain_change};
    ChangeNode *self = (ChangeNode *)newNode(sizeof(ChangeNode), T_CustomScanState);
    ListCell *cell;

    self->base.methods = &methods;
    self->outlet.rules = (ChangeRules){intVal(linitial(plan->custom_private)), NULL,
                                       intVal(lthird(plan->custom_private)), lfourth(plan->custom_private)};
    foreach (cell, (List *)lsecond(plan->custom_private))
        self->outlet.rules.updated = bms_add_member(self->outlet.rules.updated, lfirst_int(cell));
    return (Node *)self;
}

static const CustomScanMethods node_methods = {CHANGE_NODE_NAME, create_state};

static void copy_costs(Plan *plan, const Plan *model)
{
    plan->startup_cost = model->startup_cost;
    plan->total_cost = model->total_cost;
}

Plan *change_node_create(ModifyTable *by_rows, CustomScan *scan, const ChangeRules *rules)
{
    CustomScan *node = makeNode(CustomScan);
    List *updated = NIL;

    for (int column = -1; (column = bms_next_member(rules->updated, column)) >= 0;)
        updated = lappend_int(updated, column);
    node->custom_private =
        list_make4(makeInteger(rules->events), updated, makeInteger(rules->locks_key), rules->members);
    copy_costs(&scan->scan.plan, &by_rows->plan);
    scan->scan.plan.plan_rows = outerPlan(by_rows)->plan_rows;
    copy_costs(&node->scan.plan, &by_rows->plan);
    node->methods = &node_methods;
    node->custom_plans = list_make2(scan, by_rows);
    return &node->scan.plan;
}

void change_node_init(void)
{
    RegisterCustomScanMethods(&node_methods);
}
