/*
 * conditions.c
 *    A condition may guard those after it, against errors or, under row security, against being seen.  So
 *    once one stays behind, only leakproof ones pass it.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "grid/query/prune.h"
#include "grid/table/conditions.h"
#include "grid/table/node_sql.h"

typedef struct Binding {
    ExprContext *context;
    bool is_guarded; /* it might not be computed at all, so an error in it must not be raised */
} Binding;

static bool varies(Node *node, void *unused)
{
    if (!node)
        return false;
    return IsA(node, Var) || IsA(node, SubPlan) || IsA(node, CaseTestExpr) || IsA(node, CurrentOfExpr) ||
           expression_tree_walker(node, varies, NULL);
}

static bool cannot_fail(const Node *node)
{
    return (IsA(node, Param) && ((const Param *)node)->paramkind == PARAM_EXTERN) ||
           IsA(node, SQLValueFunction) || (IsA(node, FuncExpr) && ((const FuncExpr *)node)->funcid == F_NOW);
}

static Node *evaluate(Node *node, ExprContext *context)
{
    int16 length;
    bool by_value, is_null;
    Datum value = ExecEvalExpr(ExecInitExpr((Expr *)node, NULL), context, &is_null);

    get_typlenbyval(exprType(node), &length, &by_value);
    if (!is_null)
        value =
            length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) : datumCopy(value, by_value, length);
    return (Node *)makeConst(exprType(node), exprTypmod(node), exprCollation(node), length, value, is_null,
                             by_value);
}

static Node *bind_values(Node *node, Binding *binding)
{
    if (node && IsA(node, Var))
        return (Node *)makeVar(1, ((Var *)node)->varattno, exprType(node), exprTypmod(node),
                               exprCollation(node), 0);
    if (!node || IsA(node, SubPlan) || IsA(node, Const))
        return copyObject(node);
    if ((!binding->is_guarded || cannot_fail(node)) && !IsA(node, List) && !varies(node, NULL) &&
        !contain_volatile_functions(node))
        return evaluate(node, binding->context);

    Binding inner = {binding->context, binding->is_guarded || IsA(node, CaseExpr) ||
                                           IsA(node, CoalesceExpr) || IsA(node, BoolExpr)};

    return expression_tree_mutator(node, bind_values, &inner);
}

Expr *with_safe_values(const Expr *expression, const PlanState *plan)
{
    return (Expr *)bind_values((Node *)expression, &(Binding){plan->ps_ExprContext, true});
}

Bitmapset *places_to_scan(const Placement *placement, List *conditions)
{
    return placement->kind == PLACED_EVERYWHERE ? bms_make_singleton(0)
                                                : places_meeting(placement, conditions);
}

/* A plan no longer says which conditions came from a policy or a security barrier, only that some may have.
 */
static bool may_keep_secrets(const PlanState *plan)
{
    ListCell *cell;

    foreach (cell, plan->state->es_range_table) {
        const RangeTblEntry *entry = lfirst(cell);

        if (entry->relkind == RELKIND_VIEW)
            return true;
    }
    return ((const ScanState *)plan)->ss_currentRelation->rd_rel->relrowsecurity ||
           plan->state->es_plannedstmt->dependsOnRole;
}

NodeFilter filter_for_nodes(const Placement *placement, const List *conditions, const PlanState *plan)
{
    List *sent = NIL;
    StringInfoData clause, in_order;
    bool is_whole = true, needs_order = false;
    ListCell *cell;

    initStringInfo(&clause);
    initStringInfo(&in_order);
    foreach (cell, conditions) {
        Expr *condition = is_whole || !contain_leaked_vars(lfirst(cell))
                              ? (Expr *)bind_values(lfirst(cell), &(Binding){plan->ps_ExprContext})
                              : NULL;
        const char *text = condition ? expression_on_nodes(condition) : NULL;

        is_whole &= text != NULL;
        if (text && clause.len > 0 && contain_leaked_vars((Node *)condition) && may_keep_secrets(plan))
            needs_order = true;
        else if (text)
            appendStringInfo(&clause, "%s %s", clause.len == 0 ? "WHERE" : " AND", text);
        if (text)
            appendStringInfo(&in_order, " WHEN (%s) IS NOT TRUE THEN false", text);
        if (condition && !contain_subplans((Node *)condition))
            sent = lappend(sent, condition);
    }
    /* The node would reorder the arms of an AND. */
    if (needs_order)
        appendStringInfo(&clause, " AND CASE%s ELSE true END", in_order.data);
    return (NodeFilter){places_to_scan(placement, sent), clause.data, is_whole};
}
