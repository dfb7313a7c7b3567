/*
 * outlet.c
 *    Finds the engine scan beneath nodes that only project, and their projections as one list.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "exec/engine_scan.h"
#include "exec/outlet/outlet.h"
#include "exec/outlet/portal.h"

typedef struct Substitution {
    List *inputs;
    bool failed;
} Substitution;

static Node *substitute(Node *node, Substitution *substitution)
{
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, substitute, substitution);

    int number = ((Var *)node)->varattno;
    if (number > 0 && substitution->inputs != NIL)
        return copyObject(list_nth(substitution->inputs, number - 1));
    substitution->failed = true;
    return node;
}

/* NULL unless the node gives one row for each row of that input. */
static PlanState *projected_input(PlanState *node)
{
    if (IsA(node, SubqueryScanState))
        return ((SubqueryScanState *)node)->subplan;
    return IsA(node, ResultState) && !((ResultState *)node)->resconstantqual ? outerPlanState(node) : NULL;
}

/* Returns the scan, or NULL. */
static PlanState *find_scan(PlanState *node, List **expressions)
{
    Node *targets = (Node *)node->plan->targetlist;
    Substitution substitution = {engine_scan_outputs(node)};
    PlanState *scan = node;
    ListCell *cell;

    if (substitution.inputs == NIL)
        scan = projected_input(node) ? find_scan(projected_input(node), &substitution.inputs) : NULL;
    if (!scan || node->plan->qual || contain_subplans(targets) || contain_volatile_functions(targets))
        return NULL;
    *expressions = NIL;
    foreach (cell, node->plan->targetlist)
        *expressions =
            lappend(*expressions, substitute((Node *)lfirst_node(TargetEntry, cell)->expr, &substitution));
    return substitution.failed ? NULL : scan;
}

static PortalOutlet *portal_beneath(PlanState *node)
{
    return projected_input(node) ? portal_beneath(projected_input(node)) : engine_scan_portal(node);
}

void outlet_attach(QueryDesc *statement, uint64 count)
{
    PlanState *plan = statement->planstate;
    List *expressions, *wanted = NIL;
    ListCell *target, *expression;

    if (portal_beneath(plan)) {
        portal_begin_fetch(portal_beneath(plan), count);
        return;
    }
    if (statement->plannedstmt->parallelModeNeeded || statement->estate->es_top_eflags & EXEC_FLAG_BACKWARD)
        return;
    if (IsA(plan, ModifyTableState))
        plan = outerPlanState(plan);

    MemoryContext before = MemoryContextSwitchTo(statement->estate->es_query_cxt);
    PlanState *scan = find_scan(plan, &expressions);
    if (scan && engine_scan_may_run_again(scan))
        scan = NULL;

    Outlet *outlet = scan && count == 0 ? insert_outlet(statement) : NULL;

    if (scan && !outlet)
        outlet = client_outlet(statement);
    if (outlet) {
        forboth (target, plan->plan->targetlist, expression, expressions)
            if (!lfirst_node(TargetEntry, target)->resjunk)
                wanted = lappend(wanted, lfirst(expression));
        *outlet = (Outlet){outlet->take, statement, plan, wanted};
        if (count == 0)
            engine_scan_divert(scan, outlet);
        else
            engine_scan_set_portal(scan, portal_outlet(outlet, count));
    }
    MemoryContextSwitchTo(before);
}

void outlet_count(const Outlet *outlet, uint64 rows)
{
    PlanState *root = outlet->statement->planstate;

    if (!IsA(root, ModifyTableState) || ((ModifyTableState *)root)->canSetTag)
        outlet->statement->estate->es_processed += rows;
    for (PlanState *node = outlet->plan; node && node->instrument; node = projected_input(node))
        InstrUpdateTupleCount(node->instrument, (double)rows);
}

bool outlet_take(Outlet *outlet, Lowering *lowering, Step *top)
{
    int64 rows = outlet->take(outlet, lowering, top);

    if (rows >= 0 && outlet->statement)
        outlet_count(outlet, (uint64)rows);
    return rows >= 0;
}
