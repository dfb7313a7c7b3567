/*
 * translate_query.c
 *    The clauses of a SELECT, in the order that they take effect.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "plan/translate.h"
#include "plan/window.h"

Scope scope_create(Translator *translator, Query *query)
{
    translator->queries = lappend(translator->queries, query);
    return (Scope){translator, query, palloc0(sizeof(Binding) * (list_length(query->rtable) + 1))};
}

Scope *scope_above(Scope *scope, Index levels)
{
    for (; scope && levels > 0; levels--)
        scope = scope->outer;
    return scope;
}

/*
 * Above an outer join, a constant or a COALESCE must still come out null where no row matched, so it is
 * computed below.  A strict expression waits, as in PostgreSQL, and never fails on a row that the join drops.
 */
static Expr *nullable_output(Scope *scope, Node *expression)
{
    Expr *output = translate_operand(scope, expression);

    const Bitmapset *own = columns_used(rel_defined_columns(scope->rel));

    if (scope->translator->refusal ||
        (bms_overlap(columns_used(output), own) && !contain_nonstrict_functions((Node *)output)))
        return output;
    if (!bms_is_subset(columns_used(output), own))
        refuse(scope->translator, "a subquery under an outer join returns the outer row's values");
    return (Expr *)rel_compute(&scope->translator->algebra, &scope->rel, output);
}

/* A join above the sort would disturb its order. */
static void join_subqueries_before_sort(Scope *scope)
{
    ListCell *cell;

    foreach (cell, scope->query->sortClause && !scope->query->hasWindowFuncs ? scope->query->targetList : NIL)
        if (checkExprHasSubLink(lfirst(cell)))
            translate_expression(scope, (Node *)lfirst_node(TargetEntry, cell)->expr);
}

Select translate_select(Scope *outer, Query *query, bool nullable)
{
    Scope scope = scope_create(outer->translator, query);
    void (*const stages[])(Scope *) = {translate_groups, join_subqueries_before_sort, translate_distinct,
                                       translate_order, translate_limit};
    List *outputs = NIL;
    ListCell *cell;

    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    scope.outer = outer;
    translate_rows(&scope, NULL);
    for (size_t i = 0; i < lengthof(stages) && !scope.translator->refusal; i++)
        stages[i](&scope);
    foreach (cell, scope.query->targetList) {
        TargetEntry *target = lfirst(cell);

        if (target->resjunk || scope.translator->refusal)
            continue;

        outputs = lappend(outputs, nullable ? nullable_output(&scope, (Node *)target->expr)
                                            : translate_expression(&scope, (Node *)target->expr));
    }
    return (Select){scope.rel, outputs};
}

List *conjuncts_of(Node *condition)
{
    List *conjuncts = NIL;
    ListCell *cell;

    if (!condition || !is_andclause(condition))
        return condition ? list_make1(condition) : NIL;
    check_stack_depth();
    foreach (cell, ((BoolExpr *)condition)->args)
        conjuncts = list_concat(conjuncts, conjuncts_of(lfirst(cell)));
    return conjuncts;
}

static void translate_conjunct(Scope *scope, Node *conjunct, List **conditions, List **left_over)
{
    Translator *translator = scope->translator;
    const char *before = translator->refusal;
    Scope attempt = *scope;
    List *translated = NIL;

    if (before && !left_over)
        return;
    translator->refusal = NULL;
    if (conditions)
        translated = translate_conditions(&attempt, conjunct);
    else
        translate_subquery_condition(&attempt, conjunct);

    if (translator->refusal && left_over)
        *left_over = lappend(*left_over, conjunct);
    if (!translator->refusal) {
        *scope = attempt;
        if (conditions)
            *conditions = list_concat(*conditions, translated);
    }
    if (before)
        translator->refusal = before;
}

/* Subqueries are joined to the rows that the other conditions leave. */
void translate_filter(Scope *scope, Node *condition, List **left_over)
{
    List *conditions = NIL, *with_subqueries = NIL;
    ListCell *cell;

    foreach (cell, conjuncts_of(condition)) {
        if (checkExprHasSubLink(lfirst(cell)))
            with_subqueries = lappend(with_subqueries, lfirst(cell));
        else
            translate_conjunct(scope, lfirst(cell), &conditions, left_over);
    }
    scope->rel = rel_filter(scope->rel, conditions);
    foreach (cell, with_subqueries)
        translate_conjunct(scope, lfirst(cell), NULL, left_over);
}

void translate_rows(Scope *scope, List **left_over)
{
    const Query *query = scope->query;
    Translator *translator = scope->translator;

    if (query->commandType != CMD_SELECT)
        refuse(translator, "the statement changes rows");
    else if (query->rowMarks)
        refuse(translator, "the query locks rows");
    if (translator->refusal)
        return;
    if (query->setOperations)
        translate_set_operations(scope);
    else
        scope->rel = translate_from(scope);
    if (!translator->refusal)
        translate_filter(scope, query->jointree->quals, left_over);
}

static Grouping *group_by(Scope *scope, List *clauses)
{
    Grouping *grouping = palloc0(sizeof(Grouping));
    ListCell *cell;

    foreach (cell, clauses) {
        Node *key = get_sortgroupclause_expr(lfirst(cell), scope->query->targetList);

        grouping->expressions = lappend(grouping->expressions, translate_expression(scope, key));
        grouping->columns = lappend(grouping->columns, rel_compute(&scope->translator->algebra, &scope->rel,
                                                                   translate_operand(scope, key)));
    }
    scope->rel = grouping->rel = rel_make(REL_GROUP, scope->rel, NULL);
    grouping->rel->keys = list_copy(grouping->columns);
    grouping->rel->clauses = clauses;
    return grouping;
}

void translate_groups(Scope *scope)
{
    const Query *query = scope->query;

    if (!query->hasAggs && !query->groupClause && !query->groupingSets && !query->havingQual)
        return;
    /* HAVING alone makes one group that no row affects, and PostgreSQL reads none. */
    if (!query->hasAggs && !query->groupClause && !query->groupingSets)
        scope->rel = rel_filter(scope->rel, list_make1(makeBoolConst(false, false)));
    /* A subquery's value for a row is not its value for a group whose keys are nulled. */
    if (query->groupingSets)
        scope->known_links = NIL;
    scope->groups = group_by(scope, query->groupClause);
    if (query->groupingSets && !scope->translator->refusal)
        add_grouping_sets(scope, scope->groups);
    if (!scope->translator->refusal)
        translate_filter(scope, query->havingQual, NULL);
}

void translate_distinct(Scope *scope)
{
    const Query *query = scope->query;

    translate_windows(scope);
    if (scope->translator->refusal)
        return;
    if (query->hasDistinctOn)
        translate_distinct_on(scope);
    else if (query->distinctClause)
        scope->distinct = group_by(scope, query->distinctClause);
}

void translate_order(Scope *scope)
{
    List *keys = NIL;
    ListCell *cell;

    if (scope->query->limitOption == LIMIT_OPTION_WITH_TIES)
        translate_ties(scope);
    foreach (cell, scope->query->sortClause) {
        Node *key = get_sortgroupclause_expr(lfirst(cell), scope->query->targetList);

        keys = lappend(keys,
                       rel_compute(&scope->translator->algebra, &scope->rel, translate_operand(scope, key)));
    }
    if (keys == NIL)
        return;
    scope->rel = rel_make(REL_SORT, scope->rel, NULL);
    scope->rel->keys = keys;
    scope->rel->clauses = scope->query->sortClause;
}

void translate_limit(Scope *scope)
{
    const Query *query = scope->query;
    Scope ungrouped = {scope->translator, scope->query, scope->bindings, .is_closed = true};
    Rel *limit = rel_make(REL_LIMIT, scope->rel, NULL);

    if (!query->limitCount && !query->limitOffset)
        return;
    if (query->limitOption != LIMIT_OPTION_WITH_TIES)
        limit->count = translate_operand(&ungrouped, query->limitCount);
    limit->offset = translate_operand(&ungrouped, query->limitOffset);
    if (query->sortClause && !scope->translator->refusal) {
        limit->left = memcpy(palloc(sizeof(Rel)), scope->rel, sizeof(Rel));
        limit->left->count = limit->count;
        limit->left->offset = limit->offset;
    }
    scope->rel = limit;
}
