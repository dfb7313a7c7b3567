/*
 * translate_expression.c
 *    Rewrites a query's expressions in terms of the algebra's columns.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/build.h"
#include "plan/translate.h"
#include "plan/window.h"

#define NUMERIC_DIVIDE_OPERATOR 1761

void refuse(Translator *translator, const char *format, ...)
{
    char reason[256];
    va_list arguments;

    if (translator->refusal)
        return;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    translator->refusal = pstrdup(reason);
}

static Node *refuse_expression(Scope *scope, Node *node, const char *what)
{
    refuse(scope->translator, "the query uses %s", what);
    return (Node *)makeNullConst(exprType(node), exprTypmod(node), exprCollation(node));
}

Var *get_column(Algebra *algebra, Rel *get, const Var *attribute)
{
    for (int i = list_length(get->attributes) - 1; i >= 0; i--)
        if (list_nth_int(get->attributes, i) == attribute->varattno)
            return list_nth(get->columns, i);
    get->attributes = lappend_int(get->attributes, attribute->varattno);
    get->columns = lappend(get->columns, algebra_column_for(algebra, (Expr *)attribute));
    return llast(get->columns);
}

static Node *over_rows(Node *node, Scope *scope);

static Node *over_groups(Node *node, Scope *scope);

static Node *translate_outer_var(Scope *scope, const Var *var)
{
    Scope *owner = scope_above(scope, var->varlevelsup);
    Var own = *var;

    if (!owner)
        return refuse_expression(scope, (Node *)var, "a correlated subquery");
    own.varlevelsup = 0;

    Node *value = over_rows((Node *)&own, owner);
    return owner->groups && !owner->rows && !scope->translator->refusal ? over_groups(value, owner) : value;
}

#if PG_VERSION_NUM >= 180000
static bool pads_with_nulls(const Query *query)
{
    ListCell *cell;

    foreach (cell, query->rtable)
        if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_JOIN &&
            lfirst_node(RangeTblEntry, cell)->jointype != JOIN_INNER)
            return true;
    return false;
}

/* Its expression stands in its place, wherever that is null just when the column would be. */
static Node *translate_virtual_column(Scope *scope, Oid table, const Var *var)
{
    Relation relation = table_open(table, NoLock);
    Node *expression = build_generation_expression(relation, var->varattno);

    table_close(relation, NoLock);
    if (scope->query->groupingSets ||
        (pads_with_nulls(scope->query) &&
         (!contain_var_clause(expression) || contain_nonstrict_functions(expression))))
        return refuse_expression(scope, (Node *)var,
                                 "a virtual generated column that a join or grouping set may null");
    ChangeVarNodes(expression, 1, var->varno, 0);
    return over_rows(expression, scope);
}
#endif

static Node *translate_var(Scope *scope, Var *var)
{
    if (var->varlevelsup > 0)
        return translate_outer_var(scope, var);
    if (var->varattno <= 0)
        return refuse_expression(scope, (Node *)var,
                                 var->varattno == 0 ? "a whole row as a value" : "a system column");

    const RangeTblEntry *entry = rt_fetch(var->varno, scope->query->rtable);
    const Binding *binding = &scope->bindings[var->varno];

    if (entry->rtekind == RTE_JOIN)
        return over_rows(list_nth(entry->joinaliasvars, var->varattno - 1), scope);
#if PG_VERSION_NUM >= 180000
    if (entry->rtekind == RTE_GROUP)
        return over_rows(list_nth(entry->groupexprs, var->varattno - 1), scope);
#endif
    if (binding->outputs && list_nth(binding->outputs, var->varattno - 1))
        return copyObject(list_nth(binding->outputs, var->varattno - 1));
    if (!binding->get)
        return refuse_expression(scope, (Node *)var, "a column that the engine cannot read");
#if PG_VERSION_NUM >= 180000
    if (!binding->get->feed &&
        get_attgenerated(binding->get->table, var->varattno) == ATTRIBUTE_GENERATED_VIRTUAL)
        return translate_virtual_column(scope, binding->get->table, var);
#endif
    return copyObject((Node *)get_column(&scope->translator->algebra, binding->get, var));
}

static Node *translate_guarded(Scope *scope, Node *node)
{
    scope->guards++;
    node = expression_tree_mutator(node, over_rows, scope);
    scope->guards--;
    return node;
}

/* A subquery among an aggregate's arguments is joined to the rows beneath the group. */
static Node *translate_arguments(Scope *scope, Node *aggregate)
{
    Grouping *groups = scope->groups;
    Rel **outer_rows = scope->rows;

    if (!groups || !checkExprHasSubLink(aggregate))
        return translate_guarded(scope, aggregate);
    for (int i = 0; i < list_length(groups->known_aggregates); i += 2)
        if (equal(list_nth(groups->known_aggregates, i), aggregate))
            return copyObject(list_nth(groups->known_aggregates, i + 1));
    scope->rows = groups->sets ? &groups->rel->left->left : &groups->rel->left;

    Node *translated = translate_guarded(scope, aggregate);
    scope->rows = outer_rows;
    if (!scope->translator->refusal)
        groups->known_aggregates =
            lappend(lappend(groups->known_aggregates, aggregate), copyObject(translated));
    return translated;
}

/* Aggregates stay in place, with their arguments translated. */
static Node *over_rows(Node *node, Scope *scope)
{
    if (!node)
        return NULL;
    switch (nodeTag(node)) {
    case T_Var:
        return translate_var(scope, (Var *)node);
    case T_Aggref:
        if (((Aggref *)node)->agglevelsup > 0)
            return refuse_expression(scope, node, "an aggregate of an outer query");
        return translate_arguments(scope, node);
    case T_CaseExpr:
    case T_CoalesceExpr:
    case T_BoolExpr:
        return translate_guarded(scope, node);
    case T_SubLink:
        return translate_sublink(scope, (SubLink *)node);
    case T_WindowFunc:
        return scope->windows ? (Node *)window_value(scope, (WindowFunc *)node)
                              : refuse_expression(scope, node, "a window function");
    case T_GroupingFunc:
        if (((GroupingFunc *)node)->agglevelsup > 0 || !scope->groups)
            return refuse_expression(scope, node, "GROUPING of an outer query");
        return (Node *)translate_grouping_function(scope->groups, (GroupingFunc *)node);
    case T_CurrentOfExpr:
        return refuse_expression(scope, node, "CURRENT OF");
    default:
        break;
    }
    return expression_tree_mutator(node, over_rows, scope);
}

Node *translate_row_expression(Scope *scope, Node *expression)
{
    Node *result = over_rows(expression, scope);

    return scope->groups && !scope->rows && !scope->translator->refusal ? over_groups(result, scope) : result;
}

static Node *grouped_column(const Grouping *grouping, Node *node)
{
    ListCell *expression, *column;

    forboth (expression, grouping->expressions, column, grouping->columns)
        if (equal(node, lfirst(expression)))
            return copyObject(lfirst(column));
    return NULL;
}

static Node *over_groups(Node *node, Scope *scope)
{
    Node *column = node ? grouped_column(scope->groups, node) : NULL;

    if (column || !node)
        return column;
    if (IsA(node, Aggref))
        return (Node *)translate_aggregate(scope, (Aggref *)node);
    if (IsA(node, Var) && !list_member(scope->groups->rel->keys, node) &&
        bms_is_member(((Var *)node)->varno, columns_used(rel_defined_columns(scope->groups->rel->left))))
        scope->groups->rel->keys = lappend(scope->groups->rel->keys, node);
    return expression_tree_mutator(node, over_groups, scope);
}

Expr *translate_expression(Scope *scope, Node *expression)
{
    Node *result = over_rows(expression, scope);

    if (contain_volatile_functions(result))
        return (Expr *)refuse_expression(scope, expression, "a volatile function");
    if (expression_returns_set(result))
        return (Expr *)refuse_expression(scope, expression, "a set-returning function");
    if (scope->groups && !scope->translator->refusal)
        result = over_groups(result, scope);
    if (scope->distinct && !scope->translator->refusal)
        result = grouped_column(scope->distinct, result);
    return (Expr *)result;
}

/* Folding can inline a function or fill in a default argument, and so bring a volatile call to light. */
Expr *fold_expression(Scope *scope, Expr *expression)
{
    Node *folded = eval_const_expressions(scope->translator->algebra.root, (Node *)expression);

    if (contain_volatile_functions(folded))
        return (Expr *)refuse_expression(scope, folded, "a volatile function");
    return (Expr *)folded;
}

Expr *translate_operand(Scope *scope, Node *expression)
{
    Expr *result = translate_expression(scope, expression);

    return scope->translator->refusal ? result : fold_expression(scope, result);
}

List *fold_conditions(Scope *scope, Expr *condition)
{
    return make_ands_implicit(canonicalize_qual(fold_expression(scope, condition), false));
}

List *translate_conditions(Scope *scope, Node *condition)
{
    return condition ? make_ands_implicit(canonicalize_qual(translate_operand(scope, condition), false))
                     : NIL;
}

static Expr *aggregate_column(Scope *scope, Aggref *aggregate)
{
    return (Expr *)group_aggregate(&scope->translator->algebra, scope->groups->rel, aggregate);
}

static Expr *numeric_aggregate(Scope *scope, Aggref *model, Oid function)
{
    Aggref *aggregate = copyObject(model);

    aggregate->aggfnoid = function;
    aggregate->aggtype = get_func_rettype(function);

    Expr *column = aggregate_column(scope, aggregate);
    if (aggregate->aggtype == NUMERICOID)
        return column;
    return (Expr *)makeFuncExpr(F_NUMERIC_INT8, NUMERICOID, list_make1(column), InvalidOid, InvalidOid,
                                COERCE_IMPLICIT_CAST);
}

/* PostgreSQL ends an exact average with this very division.  Here it can wait until after a top-N. */
static Expr *average(Scope *scope, Aggref *aggregate, Oid sum)
{
    OpExpr *division = (OpExpr *)make_opclause(
        NUMERIC_DIVIDE_OPERATOR, NUMERICOID, false, numeric_aggregate(scope, aggregate, sum),
        numeric_aggregate(scope, aggregate, F_COUNT_ANY), InvalidOid, InvalidOid);

    division->opfuncid = F_NUMERIC_DIV;
    return (Expr *)division;
}

Expr *translate_aggregate(Scope *scope, Aggref *aggregate)
{
    if (columns_used(aggregate->aggdirectargs))
        return (Expr *)refuse_expression(scope, (Node *)aggregate,
                                         "a column as an ordered-set aggregate's direct argument");

    aggregate = castNode(Aggref, eval_const_expressions(scope->translator->algebra.root, (Node *)aggregate));
    if (contain_volatile_functions((Node *)aggregate))
        return (Expr *)refuse_expression(scope, (Node *)aggregate, "a volatile function");
    /* As with an inlined function, one that the user may not call stays, and fails when the plan starts. */
    if (!user_may_execute(aggregate->aggfnoid) || aggregate->aggorder)
        return aggregate_column(scope, aggregate);
    switch (aggregate->aggfnoid) {
    case F_AVG_INT2:
        return average(scope, aggregate, F_SUM_INT2);
    case F_AVG_INT4:
        return average(scope, aggregate, F_SUM_INT4);
    case F_AVG_INT8:
        return average(scope, aggregate, F_SUM_INT8);
    case F_AVG_NUMERIC:
        return average(scope, aggregate, F_SUM_NUMERIC);
    default:
        return aggregate_column(scope, aggregate);
    }
}
