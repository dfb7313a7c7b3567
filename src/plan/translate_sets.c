/*
 * translate_sets.c
 *    Set operations and grouping sets.  Both come down to a group over rows that carry a number.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "plan/build.h"
#include "plan/translate.h"
#include "plan/window.h"

static Select translate_operation(Scope *scope, Node *node);

static Var *operand_column(Scope *scope, Select *operand, int position, const Var *result)
{
    Node *value = coerce_to_common_type(NULL, list_nth(operand->outputs, position), result->vartype, "UNION");

    if (exprCollation(value) != result->varcollid)
        value = applyRelabelType(value, exprType(value), exprTypmod(value), result->varcollid,
                                 COERCE_IMPLICIT_CAST, -1, false);
    return rel_compute(&scope->translator->algebra, &operand->rel, fold_expression(scope, (Expr *)value));
}

static void add_union_column(Scope *scope, Rel *all, Select *operands, Var *result)
{
    int position = list_length(all->columns);
    Var *first = operand_column(scope, &operands[0], position, result),
        *second = operand_column(scope, &operands[1], position, result);

    all->columns = lappend(all->columns, result);
    all->expressions = lappend(all->expressions, list_make2(first, second));
    all->left = operands[0].rel;
    all->right = operands[1].rel;
}

/* Rows of the first operand are marked 0, and of the second 1. */
static Rel *keep_by_marks(Scope *scope, Rel *group, Var *mark, SetOperation operation)
{
    Algebra *algebra = &scope->translator->algebra;
    Expr *last = (Expr *)group_aggregate(algebra, group, build_aggregate(F_MAX_INT4, (Expr *)mark));

    if (operation == SETOP_EXCEPT)
        return rel_fence(
            rel_filter(group, list_make1(build_comparison(Int4LessOperator, last, build_int4(1)))));
    return rel_filter(
        group,
        list_make1(build_comparison(
            Int4LessOperator,
            (Expr *)group_aggregate(algebra, group, build_aggregate(F_MIN_INT4, (Expr *)mark)), last)));
}

/* Numbered copies of a row are distinct, so ALL comes down to the plain operation. */
static void number_copies(Scope *scope, const SetOperationStmt *operation, Rel *all, Select *operands)
{
    Algebra *algebra = &scope->translator->algebra;
    ListCell *sources, *clause;

    for (int side = 0; side < 2; side++) {
        Rel *window = rel_make(REL_WINDOW, operands[side].rel, NULL);

        forboth (sources, all->expressions, clause, operation->groupClauses)
            if (!window_add_partition_key(window, list_nth(lfirst(sources), side),
                                          lfirst_node(SortGroupClause, clause)->eqop))
                refuse(scope->translator,
                       "the query uses INTERSECT ALL or EXCEPT ALL on a type that cannot be sorted");
        operands[side].outputs = lappend(operands[side].outputs, window_rank(algebra, window, F_ROW_NUMBER));
        operands[side].rel = window;
    }
    add_union_column(scope, all, operands, algebra_column(algebra, INT8OID, -1, InvalidOid));
}

static Select combine_operands(Scope *scope, const SetOperationStmt *operation, Select *operands)
{
    Algebra *algebra = &scope->translator->algebra;
    Rel *all = rel_make(REL_UNION, operands[0].rel, operands[1].rel);
    ListCell *type, *typmod, *collation;

    forthree (type, operation->colTypes, typmod, operation->colTypmods, collation, operation->colCollations)
        add_union_column(
            scope, all, operands,
            algebra_column(algebra, lfirst_oid(type), lfirst_int(typmod), lfirst_oid(collation)));
    if (operation->all && operation->op == SETOP_UNION)
        return (Select){all, list_copy(all->columns)};

    Select distinct = {rel_make(REL_GROUP, all, NULL), list_copy(all->columns)};
    distinct.rel->keys = list_copy(all->columns);
    distinct.rel->clauses = operation->groupClauses;
    if (operation->all) {
        number_copies(scope, operation, all, operands);
        group_add_key(distinct.rel, llast(all->columns), INT8_EQUAL_OPERATOR);
    }
    if (operation->op != SETOP_UNION) {
        operands[0].outputs = lappend(operands[0].outputs, build_int4(0));
        operands[1].outputs = lappend(operands[1].outputs, build_int4(1));
        add_union_column(scope, all, operands, algebra_column(algebra, INT4OID, -1, InvalidOid));
        distinct.rel = keep_by_marks(scope, distinct.rel, llast(all->columns), operation->op);
    }
    return distinct;
}

static Select translate_operation(Scope *scope, Node *node)
{
    const SetOperationStmt *operation = (SetOperationStmt *)node;
    ListCell *cell;

    check_stack_depth();
    if (IsA(node, RangeTblRef))
        return translate_select(
            scope, rt_fetch(((RangeTblRef *)node)->rtindex, scope->query->rtable)->subquery, false);

    Select operands[2];
    operands[0] = translate_operation(scope, operation->larg);
    operands[1] = translate_operation(scope, operation->rarg);
    if (operation->colTypes == NIL)
        refuse(scope->translator, "a set operation has no columns");
    foreach (cell, operation->groupClauses)
        if (!lfirst_node(SortGroupClause, cell)->hashable)
            refuse(scope->translator, "the query groups by a type that cannot be hashed");
    return scope->translator->refusal ? (Select){0} : combine_operands(scope, operation, operands);
}

void translate_set_operations(Scope *scope)
{
    Node *leftmost = scope->query->setOperations;
    Select select = translate_operation(scope, leftmost);

    /* The query's own Vars name the leftmost operand's columns. */
    while (IsA(leftmost, SetOperationStmt))
        leftmost = ((SetOperationStmt *)leftmost)->larg;
    scope->bindings[castNode(RangeTblRef, leftmost)->rtindex].outputs = select.outputs;
    scope->rel = select.rel;
}

static bool holds_a_key(Node *node, List *keys)
{
    return node && (list_member(keys, node) || expression_tree_walker(node, holds_a_key, keys));
}

/* If a subquery's column y is x + 1, and both are keys, nothing tells y from an x + 1 above the group. */
static bool key_is_ambiguous(const Scope *scope, const Grouping *grouping)
{
    ListCell *key;

    for (int index = 1; index <= list_length(scope->query->rtable); index++)
        foreach (key, list_intersection(grouping->expressions, scope->bindings[index].outputs))
            if (expression_tree_walker(lfirst(key), holds_a_key, grouping->expressions))
                return true;
    return false;
}

void add_grouping_sets(Scope *scope, Grouping *grouping)
{
    Algebra *algebra = &scope->translator->algebra;
    Rel *group = grouping->rel, *expand = rel_make(REL_EXPAND, group->left, NULL);
    ListCell *cell, *set;

    grouping->sets = expand_grouping_sets(scope->query->groupingSets, scope->query->groupDistinct, -1);
    if (list_length(list_concat_unique(NIL, grouping->expressions)) < list_length(grouping->expressions))
        refuse(scope->translator, "two keys of grouping sets are the same value");
    if (key_is_ambiguous(scope, grouping))
        refuse(scope->translator, "a key of grouping sets is computed from another by a subquery");
    foreach (cell, grouping->expressions)
        if (!columns_used(lfirst(cell)))
            refuse(scope->translator, "a key of grouping sets is constant");

    expand->keys = grouping->columns;
    foreach (cell, expand->keys)
        expand->columns = lappend(expand->columns, algebra_column_for(algebra, lfirst(cell)));
    foreach (set, grouping->sets) {
        List *positions = NIL;

        foreach (cell, group->clauses)
            if (list_member_int(lfirst(set), (int)lfirst_node(SortGroupClause, cell)->tleSortGroupRef))
                positions = lappend_int(positions, foreach_current_index(cell));
        expand->sets = lappend(expand->sets, positions);
    }
    grouping->columns = list_copy(expand->columns);
    grouping->set_number = algebra_column(algebra, INT4OID, -1, InvalidOid);
    expand->columns = lappend(lappend(expand->columns, grouping->set_number),
                              algebra_column(algebra, BOOLOID, -1, InvalidOid));

    group->left = expand;
    group->keys = list_copy(grouping->columns);
    group_add_key(group, grouping->set_number, Int4EqualOperator);
}

Expr *translate_grouping_function(const Grouping *grouping, const GroupingFunc *function)
{
    CaseExpr *choice = makeNode(CaseExpr);
    ListCell *set, *reference;

    *choice = (CaseExpr){.xpr = choice->xpr, .casetype = INT4OID, .defresult = build_int4(0), .location = -1};
    foreach (set, grouping->sets) {
        CaseWhen *when = makeNode(CaseWhen);
        int32 bits = 0;

        foreach (reference, function->refs)
            bits = bits * 2 + !list_member_int(lfirst(set), lfirst_int(reference));
        when->expr = build_comparison(Int4EqualOperator, (Expr *)grouping->set_number,
                                      build_int4(foreach_current_index(set)));
        when->result = build_int4(bits);
        if (bits != 0)
            choice->args = lappend(choice->args, when);
    }
    return choice->args ? (Expr *)choice : choice->defresult;
}
