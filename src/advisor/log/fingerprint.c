/*
 * fingerprint.c
 *    Hashes a query's tree, leaving out the values of constants and the length of lists of them.
 *
 * PostgreSQL's own query id would not do: it can be turned off, it costs every statement on the server, and
 * before version 18 it tells IN (1, 2) from IN (1, 2, 3).
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "advisor/log/shape.h"

#define MULTIPLIER UINT64CONST(0x9e3779b97f4a7c15)

static bool add_node(Node *node, uint64 *hash);

static void add(uint64 *hash, uint64 word)
{
    *hash = (*hash ^ word) * MULTIPLIER;
    *hash ^= *hash >> 32;
}

static inline bool is_value(const Node *node)
{
    for (;;) {
        if (IsA(node, RelabelType))
            node = (Node *)((const RelabelType *)node)->arg;
        else if (IsA(node, FuncExpr) && (((const FuncExpr *)node)->funcformat == COERCE_IMPLICIT_CAST ||
                                         ((const FuncExpr *)node)->funcformat == COERCE_EXPLICIT_CAST))
            node = linitial(((const FuncExpr *)node)->args);
        else
            return IsA(node, Const) || (IsA(node, Param) && ((const Param *)node)->paramkind == PARAM_EXTERN);
    }
}

static inline void add_var(uint64 *hash, const Var *var)
{
    add(hash, (uint64)var->varlevelsup << 48 | (uint64)var->varno << 16 | (uint16)var->varattno);
}

/* The commonest nodes are taken without a call, which halves the cost for a small query. */
static inline void add_expression(uint64 *hash, void *expression)
{
    if (expression && IsA(expression, Var))
        add_var(hash, expression);
    else if (expression && IsA(expression, Const))
        add(hash, T_Const);
    else if (expression && !IsA(expression, RangeTblRef))
        add_node(expression, hash);
}

static inline void add_expressions(uint64 *hash, List *expressions)
{
    ListCell *cell;

    foreach (cell, expressions)
        add_expression(hash, lfirst(cell));
}

static inline void add_part(uint64 *hash, int number, void *part)
{
    if (part) {
        add(hash, number);
        add_node(part, hash);
    }
}

static void add_all_but_values(uint64 *hash, List *expressions)
{
    ListCell *cell;

    foreach (cell, expressions)
        if (!is_value(lfirst(cell)))
            add_node(lfirst(cell), hash);
}

static inline void add_clauses(uint64 *hash, int number, List *clauses)
{
    ListCell *cell;

    foreach (cell, clauses)
        add(hash, (uint64)lfirst_node(SortGroupClause, cell)->sortop << 32 | number << 24 |
                      lfirst_node(SortGroupClause, cell)->tleSortGroupRef);
}

static void add_grouping_sets(uint64 *hash, List *sets)
{
    ListCell *cell, *member;

    foreach (cell, sets) {
        const GroupingSet *set = lfirst(cell);

        add(hash, (uint64)set->kind << 32 | list_length(set->content));
        if (set->kind != GROUPING_SET_SIMPLE)
            add_grouping_sets(hash, set->content);
        else
            foreach (member, set->content)
                add(hash, lfirst_int(member));
    }
}

static void add_table(uint64 *hash, const RangeTblEntry *entry)
{
    ListCell *cell;

    add(hash, (uint64)entry->relid << 32 | entry->rtekind << 1 | entry->inh);
    if (entry->rtekind == RTE_SUBQUERY)
        add_node((Node *)entry->subquery, hash);
    if (entry->rtekind == RTE_FUNCTION)
        add_node((Node *)entry->functions, hash);
    if (entry->rtekind == RTE_CTE)
        for (const char *at = entry->ctename; *at; at++)
            add(hash, *at);
#if PG_VERSION_NUM >= 180000
    if (entry->rtekind == RTE_GROUP)
        add_node((Node *)entry->groupexprs, hash);
#endif
    /* Citus keeps its own notes in that field of a table's entry. */
    foreach (cell, entry->rtekind == RTE_VALUES ? entry->values_lists : NIL)
        add_all_but_values(hash, lfirst(cell));
}

static void add_query(uint64 *hash, const Query *query)
{
    ListCell *cell;

    add(hash, query->commandType << 1 | query->hasForUpdate);
    foreach (cell, query->rtable)
        add_table(hash, lfirst(cell));
    foreach (cell, query->targetList) {
        add(hash,
            lfirst_node(TargetEntry, cell)->ressortgroupref << 16 | lfirst_node(TargetEntry, cell)->resno);
        add_expression(hash, lfirst_node(TargetEntry, cell)->expr);
    }
    if (query->jointree) {
        add_expressions(hash, query->jointree->fromlist);
        add_part(hash, 1, query->jointree->quals);
    }
    add_part(hash, 2, query->havingQual);
    add_part(hash, 3, query->limitCount);
    add_part(hash, 4, query->limitOffset);
    add_part(hash, 5, query->cteList);
    add_part(hash, 6, query->setOperations);
    add_part(hash, 7, query->onConflict);
    add_part(hash, 8, query->returningList);
    add_part(hash, 9, query->mergeActionList);
#if PG_VERSION_NUM >= 170000
    add_part(hash, 10, query->mergeJoinCondition);
#endif
    add_clauses(hash, 1, query->groupClause);
    add_clauses(hash, 2, query->distinctClause);
    add_clauses(hash, 3, query->sortClause);
    if (query->groupingSets)
        add_grouping_sets(hash, query->groupingSets);
    foreach (cell, query->windowClause) {
        const WindowClause *window = lfirst(cell);

        add(hash, window->frameOptions);
        add_clauses(hash, 4, window->partitionClause);
        add_clauses(hash, 5, window->orderClause);
    }
}

/* What tells a node from others of its kind, apart from its children. */
static uint32 distinction_of(const Node *node)
{
    switch (nodeTag(node)) {
    case T_TargetEntry:
        return ((const TargetEntry *)node)->ressortgroupref << 16 | ((const TargetEntry *)node)->resno;
    case T_ScalarArrayOpExpr:
        return ((const ScalarArrayOpExpr *)node)->opno << 1 | ((const ScalarArrayOpExpr *)node)->useOr;
    case T_FuncExpr:
        return ((const FuncExpr *)node)->funcid;
    case T_Aggref:
        return ((const Aggref *)node)->aggfnoid << 1 | (((const Aggref *)node)->aggdistinct != NIL);
    case T_WindowFunc:
        return ((const WindowFunc *)node)->winfnoid;
    case T_BoolExpr:
        return ((const BoolExpr *)node)->boolop;
    case T_NullTest:
        return ((const NullTest *)node)->nulltesttype;
    case T_BooleanTest:
        return ((const BooleanTest *)node)->booltesttype;
    case T_MinMaxExpr:
        return ((const MinMaxExpr *)node)->op;
    case T_RowCompareExpr:
        return linitial_oid(((const RowCompareExpr *)node)->opnos);
    case T_CoerceViaIO:
        return ((const CoerceViaIO *)node)->resulttype;
    case T_CollateExpr:
        return ((const CollateExpr *)node)->collOid;
    case T_FieldSelect:
        return ((const FieldSelect *)node)->fieldnum;
    case T_SubLink:
        return ((const SubLink *)node)->subLinkType;
    case T_JoinExpr:
        return ((const JoinExpr *)node)->jointype;
    case T_SetOperationStmt:
        return ((const SetOperationStmt *)node)->op << 1 | ((const SetOperationStmt *)node)->all;
    case T_MergeAction:
        return ((const MergeAction *)node)->commandType;
    default:
        return 0;
    }
}

static bool add_node(Node *node, uint64 *hash)
{
    if (!node || IsA(node, RangeTblRef))
        return false;
    if (IsA(node, Var)) {
        add_var(hash, (Var *)node);
    } else if (IsA(node, OpExpr)) {
        check_stack_depth();
        add(hash, (uint64)((OpExpr *)node)->opno << 32 | T_OpExpr);
        add_expressions(hash, ((OpExpr *)node)->args);
    } else if (is_value(node)) {
        add(hash, T_Const);
    } else if (IsA(node, Query)) {
        add_query(hash, (Query *)node);
    } else if (IsA(node, ArrayExpr)) {
        add(hash, T_Const);
        add_all_but_values(hash, ((ArrayExpr *)node)->elements);
    } else if (IsA(node, List)) {
        add_expressions(hash, (List *)node);
    } else {
        add(hash, (uint64)distinction_of(node) << 32 | nodeTag(node));
        expression_tree_walker(node, add_node, hash);
        add(hash, T_Invalid); /* closes the node, or f(g(a), b) would pass for f(g(a, b)) */
    }
    return false;
}

uint64 shape_id(Query *query)
{
    uint64 hash = MULTIPLIER;

    add_query(&hash, query);
    return hash;
}
