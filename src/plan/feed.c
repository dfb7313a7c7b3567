/*
 * feed.c
 *    A feed's query reads one range table entry, so privileges, row security, partitions and indexes work
 *    as in any other query.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "plan/feed.h"

List *fed_expressions(const RangeTblEntry *entry)
{
    return list_make4(entry->functions, entry->rtekind == RTE_VALUES ? entry->values_lists : NIL,
                      entry->tablefunc, entry->tablesample);
}

static bool reaches_outside(Node *node, const Index *depth)
{
    if (!node)
        return false;
    if (IsA(node, RangeTblEntry)) {
        const RangeTblEntry *entry = (RangeTblEntry *)node;

        return entry->rtekind == RTE_CTE && !entry->self_reference && entry->ctelevelsup >= *depth;
    }
    if (IsA(node, Query))
        return ((Query *)node)->rowMarks || query_tree_walker((Query *)node, reaches_outside,
                                                              &(Index){*depth + 1}, QTW_EXAMINE_RTES_BEFORE);
    if ((IsA(node, Var) && ((Var *)node)->varlevelsup >= *depth) ||
        (IsA(node, Aggref) && ((Aggref *)node)->agglevelsup >= *depth) ||
        (IsA(node, GroupingFunc) && ((GroupingFunc *)node)->agglevelsup >= *depth))
        return true;
    return expression_tree_walker(node, reaches_outside, (void *)depth);
}

bool stands_alone(void *part)
{
    return !reaches_outside(part, &(Index){0});
}

static void add_entry(Query *feed, const Query *query, int index)
{
    RangeTblEntry *entry = copyObject(rt_fetch(index, query->rtable));
    RangeTblRef *reference = makeNode(RangeTblRef);

    ChangeVarNodes((Node *)entry->securityQuals, index, 1, 0);
#if PG_VERSION_NUM >= 160000
    if (entry->perminfoindex != 0) {
        feed->rteperminfos = list_make1(copyObject(getRTEPermissionInfo(query->rteperminfos, entry)));
        entry->perminfoindex = 1;
    }
#endif
    entry->lateral = false;
    reference->rtindex = 1;
    feed->rtable = list_make1(entry);
    feed->jointree->fromlist = list_make1(reference);
    feed->hasSubLinks = checkExprHasSubLink((Node *)list_make2(entry->securityQuals, fed_expressions(entry)));
}

Rel *feed_create(const Query *query, int index)
{
    Rel *get = rel_make(REL_GET, NULL, NULL);
    Query *feed = makeNode(Query);

    feed->commandType = CMD_SELECT;
    feed->querySource = FEED_SOURCE;
    feed->canSetTag = true;
    feed->jointree = makeFromExpr(NIL, NULL);
    get->feed = (Node *)feed;
    get->alias = "result";
    if (index > 0) {
        const RangeTblEntry *entry = rt_fetch(index, query->rtable);

        add_entry(feed, query, index);
        get->table = entry->rtekind == RTE_RELATION ? entry->relid : InvalidOid;
        get->alias = entry->eref->aliasname;
    }
    return get;
}

Rel *feed_create_recursive(const Query *query, int index, const CommonTableExpr *source)
{
    Rel *get = feed_create(query, index);
    Query *feed = (Query *)get->feed;

    linitial_node(RangeTblEntry, feed->rtable)->ctelevelsup = 0;
    feed->cteList = list_make1(copyObjectImpl(source));
    feed->hasRecursive = true;
    return get;
}

static bool uses_own_parameter(Node *node, void *unused)
{
    if (node && IsA(node, Param))
        return ((Param *)node)->paramkind != PARAM_EXTERN;
    return expression_tree_walker(node, uses_own_parameter, NULL);
}

/* Returns the conditions that the feed cannot test. */
static List *plan_feed(Rel *get, List *conditions)
{
    Query *query = castNode(Query, get->feed);
    List *vars = NIL, *left_over = NIL;
    ListCell *cell;

    foreach (cell, get->columns) {
        const Var *column = lfirst(cell);
        int position = foreach_current_index(cell);
        AttrNumber attribute = (AttrNumber)list_nth_int(get->attributes, position);

        vars = lappend(vars, makeVar(1, attribute, column->vartype, column->vartypmod, column->varcollid, 0));
        query->targetList =
            lappend(query->targetList, makeTargetEntry(llast(vars), (AttrNumber)(position + 1),
                                                       get_column_name(get, position), false));
    }
    foreach (cell, conditions) {
        List **list = left_over || uses_own_parameter(lfirst(cell), NULL) ? &left_over : &get->conditions;

        *list = lappend(*list, lfirst(cell));
    }
    if (get->conditions)
        query->jointree->quals =
            copyObjectImpl(replace_columns(make_ands_explicit(get->conditions), get->columns, vars));
    /* What is not one table may hold subqueries, and those go to the engine in their turn. */
    get->feed = (Node *)(OidIsValid(get->table) || !(query->hasSubLinks || query->cteList)
                             ? standard_planner
                             : planner)(query, "", 0, NULL);
    return left_over;
}

static bool is_feed(const Rel *rel)
{
    return rel->kind == REL_GET && rel->feed;
}

Rel *plan_feeds(Rel *rel)
{
    if (!rel)
        return NULL;
    check_stack_depth();
    if (rel->kind == REL_FILTER && !rel->is_barrier && is_feed(rel->left))
        return rel_filter(rel->left, plan_feed(rel->left, rel->conditions));
    if (is_feed(rel))
        plan_feed(rel, NIL);
    rel->left = plan_feeds(rel->left);
    rel->right = plan_feeds(rel->right);
    return rel;
}

List *feed_plans(const Rel *rel)
{
    if (!rel)
        return NIL;
    return is_feed(rel) ? list_make1(rel->feed) : list_concat(feed_plans(rel->left), feed_plans(rel->right));
}

char *get_column_name(const Rel *get, int position)
{
    AttrNumber attribute = (AttrNumber)list_nth_int(get->attributes, position);

    if (!get->feed)
        return get_attname(get->table, attribute, false);
    if (IsA(get->feed, Query))
        return get_rte_attribute_name(linitial(((Query *)get->feed)->rtable), attribute);
    return list_nth_node(TargetEntry, castNode(PlannedStmt, get->feed)->planTree->targetlist, position)
        ->resname;
}
