/*
 * translate_query.c
 *    The clauses of a SELECT, in the order that they take effect.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/translate.h"
#include "store/table_view.h"

/* Asks the catalogs alone: a partition that the planner will prune is neither locked nor worth opening. */
bool table_is_aisle(Oid table)
{
    char kind = get_rel_relkind(table);

    if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW)
        return false;

    Oid method = GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(table));
    if (!OidIsValid(method) || method == HEAP_TABLE_AM_OID)
        return false;
    return handler_is_aisle(GetSysCacheOid1(AMOID, Anum_pg_am_amhandler, ObjectIdGetDatum(method)));
}

Scope scope_create(Translator *translator, Query *query)
{
    translator->queries = lappend(translator->queries, query);
    return (Scope){translator, query, palloc0(sizeof(Binding) * (list_length(query->rtable) + 1))};
}

Rel *get_create(const RangeTblEntry *entry)
{
    Rel *get = rel_make(REL_GET, NULL, NULL);

    get->table = entry->relid;
    get->alias = entry->eref->aliasname;
    return get;
}

static Rel *translate_table(Scope *scope, int index, const RangeTblEntry *entry)
{
    Rel *rel = scope->bindings[index].get = get_create(entry);
    ListCell *cell;

    if (!table_is_aisle(entry->relid))
        refuse(scope->translator, "\"%s\" is not an Aisle table", get_rel_name(entry->relid));
    else if (entry->inh && has_subclass(entry->relid))
        refuse(scope->translator, "table \"%s\" has child tables", get_rel_name(entry->relid));
    else if (entry->tablesample)
        refuse(scope->translator, "the query uses TABLESAMPLE");
    foreach (cell, entry->securityQuals)
        rel = rel_barrier(rel_filter(rel, translate_conditions(scope, lfirst(cell))));
    return rel;
}

/*
 * Above an outer join, a constant or a COALESCE must still come out null where no row matched, so it is
 * computed below.  A strict expression waits, as in PostgreSQL, and never fails on a row that the join drops.
 */
static Expr *nullable_output(Scope *scope, Node *expression)
{
    Expr *output = translate_operand(scope, expression);

    if (columns_used(output) && !contain_nonstrict_functions((Node *)output))
        return output;
    return (Expr *)rel_compute(&scope->translator->algebra, &scope->rel, output);
}

static Rel *translate_subquery(Scope *outer, int index, const RangeTblEntry *entry, bool nullable)
{
    Scope scope = scope_create(outer->translator, entry->subquery);
    void (*const stages[])(Scope *) = {translate_groups, translate_distinct, translate_order,
                                       translate_limit};
    List *outputs = NIL;
    ListCell *cell;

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
    outer->bindings[index].outputs = scope.translator->refusal ? NIL : outputs;
    return entry->security_barrier ? rel_barrier(scope.rel) : scope.rel;
}

static Rel *translate_from_item(Scope *scope, Node *item, bool nullable);

static Rel *translate_join(Scope *scope, const JoinExpr *join, bool nullable)
{
    JoinType type = join->jointype;
    Rel *left = translate_from_item(scope, join->larg, nullable || type == JOIN_RIGHT || type == JOIN_FULL);
    Rel *right = translate_from_item(scope, join->rarg, nullable || type == JOIN_LEFT || type == JOIN_FULL);
    Rel *rel = type == JOIN_RIGHT ? rel_make(REL_JOIN, right, left) : rel_make(REL_JOIN, left, right);

    rel->join_type = type == JOIN_RIGHT ? JOIN_LEFT : type;
    if (!scope->translator->refusal)
        rel->conditions = translate_conditions(scope, join->quals);
    return rel;
}

static Rel *translate_from_item(Scope *scope, Node *item, bool nullable)
{
    check_stack_depth();
    if (IsA(item, JoinExpr))
        return translate_join(scope, (JoinExpr *)item, nullable);

    int index = castNode(RangeTblRef, item)->rtindex;
    const RangeTblEntry *entry = rt_fetch(index, scope->query->rtable);

    if (entry->rtekind == RTE_RELATION)
        return translate_table(scope, index, entry);
    if (entry->rtekind == RTE_SUBQUERY)
        return translate_subquery(scope, index, entry, nullable);
    refuse(scope->translator, "the query reads from %s",
           entry->rtekind == RTE_CTE      ? "a WITH query"
           : entry->rtekind == RTE_VALUES ? "VALUES"
                                          : "a function");
    return NULL;
}

static List *conjuncts_of(Node *condition)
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

static void translate_where(Scope *scope, List **left_over)
{
    Translator *translator = scope->translator;
    List *conditions = NIL;
    ListCell *cell;

    foreach (cell, conjuncts_of(scope->query->jointree->quals)) {
        const char *before = translator->refusal;

        translator->refusal = NULL;

        List *translated = translate_conditions(scope, lfirst(cell));
        if (!translator->refusal)
            conditions = list_concat(conditions, translated);
        else if (left_over)
            *left_over = lappend(*left_over, lfirst(cell));
        if (before)
            translator->refusal = before;
    }
    scope->rel = rel_filter(scope->rel, conditions);
}

void translate_rows(Scope *scope, List **left_over)
{
    const Query *query = scope->query;
    Translator *translator = scope->translator;
    ListCell *cell;

    if (query->commandType != CMD_SELECT)
        refuse(translator, "the statement changes rows");
    else if (query->setOperations)
        refuse(translator, "the query uses UNION, INTERSECT or EXCEPT");
    else if (query->rowMarks)
        refuse(translator, "the query locks rows");
    else if (query->jointree->fromlist == NIL)
        refuse(translator, "a subquery has no FROM");

    foreach (cell, query->jointree->fromlist) {
        Rel *item = translator->refusal ? NULL : translate_from_item(scope, lfirst(cell), false);

        scope->rel = scope->rel ? rel_make(REL_JOIN, scope->rel, item) : item;
    }
    if (!translator->refusal)
        translate_where(scope, left_over);
}

bool can_group_by(const SortGroupClause *clause, Node *key)
{
    return clause->hashable || (clause->eqop < FirstGenbkiObjectId && getBaseType(exprType(key)) == MONEYOID);
}

static Grouping *group_by(Scope *scope, List *clauses)
{
    Grouping *grouping = palloc0(sizeof(Grouping));
    ListCell *cell;

    foreach (cell, clauses) {
        Node *key = get_sortgroupclause_expr(lfirst(cell), scope->query->targetList);

        if (!can_group_by(lfirst(cell), key))
            refuse(scope->translator, "the query groups by a type that cannot be hashed");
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

    if (query->groupingSets)
        refuse(scope->translator, "the query uses grouping sets");
    if (query->groupingSets || (!query->hasAggs && !query->groupClause && !query->havingQual))
        return;
    /* HAVING alone makes one group that no row affects, and PostgreSQL reads none. */
    if (!query->hasAggs && !query->groupClause)
        scope->rel = rel_filter(scope->rel, list_make1(makeBoolConst(false, false)));
    scope->groups = group_by(scope, query->groupClause);
    scope->rel = rel_filter(scope->rel, translate_conditions(scope, query->havingQual));
}

void translate_distinct(Scope *scope)
{
    const Query *query = scope->query;

    if (query->hasWindowFuncs)
        refuse(scope->translator, "the query uses a window function");
    else if (query->hasDistinctOn)
        refuse(scope->translator, "the query uses DISTINCT ON");
    else if (query->distinctClause)
        scope->distinct = group_by(scope, query->distinctClause);
}

void translate_order(Scope *scope)
{
    List *keys = NIL;
    ListCell *cell;

    /* PostgreSQL's LIMIT finds the ties by the sort clause, so it must keep that too. */
    if (scope->query->limitOption == LIMIT_OPTION_WITH_TIES)
        refuse(scope->translator, "the query uses WITH TIES");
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
    Scope ungrouped = {scope->translator, scope->query, scope->bindings};
    Rel *limit = rel_make(REL_LIMIT, scope->rel, NULL);

    if (!query->limitCount && !query->limitOffset)
        return;
    limit->count = translate_operand(&ungrouped, query->limitCount);
    limit->offset = translate_operand(&ungrouped, query->limitOffset);
    if (query->sortClause && !scope->translator->refusal) {
        limit->left = memcpy(palloc(sizeof(Rel)), scope->rel, sizeof(Rel));
        limit->left->count = limit->count;
        limit->left->offset = limit->offset;
    }
    scope->rel = limit;
}
