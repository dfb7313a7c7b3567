/*
 * expand.c
 *    The stored rows are parts of groups, and may be behind, so no query may see them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "joinindex/catalog.h"
#include "joinindex/expand.h"
#include "plan/build.h"

typedef struct ColumnSearch {
    int entry;
    Index depth;
} ColumnSearch;

static bool uses_system_column(Node *node, ColumnSearch *search)
{
    if (node && IsA(node, Var))
        return ((Var *)node)->varno == search->entry && ((Var *)node)->varlevelsup == search->depth &&
               ((Var *)node)->varattno < 0;
    if (node && IsA(node, Query))
        return query_tree_walker((Query *)node, uses_system_column,
                                 (&(ColumnSearch){search->entry, search->depth + 1}), 0);
    return expression_tree_walker(node, uses_system_column, search);
}

/* A whole row has a field for each hidden column too. */
static void pad_targets(Query *query, int count)
{
    ListCell *cell;

    for (int place = count_nonjunk_tlist_entries(query->targetList); place < count; place++)
        query->targetList = list_insert_nth(
            query->targetList, place,
            makeTargetEntry((Expr *)makeNullConst(INT4OID, -1, InvalidOid), 0, "hidden", false));
    foreach (cell, query->targetList)
        lfirst_node(TargetEntry, cell)->resno = (AttrNumber)(foreach_current_index(cell) + 1);
}

/* The rule's tables are checked for the view's owner, and their policies apply to that role. */
static Query *rewritten_definition(Relation view)
{
    Query *definition = view_query(view);

    definition->commandType = CMD_SELECT;
    definition->querySource = QSRC_ORIGINAL;
    definition->canSetTag = true;
    pad_targets(definition, RelationGetNumberOfAttributes(view));
    AcquireRewriteLocks(definition, true, false);
    return linitial(QueryRewrite(definition));
}

static void expand_entry(Query *query, int index, Expansion *expansion)
{
    RangeTblEntry *entry = rt_fetch(index, query->rtable);
    Relation view = table_open(entry->relid, NoLock);
    Query *definition = RelationIsPopulated(view) ? rewritten_definition(view) : NULL;

    table_close(view, NoLock);
    if (!definition)
        return;
    if (entry->tablesample || query_tree_walker(query, uses_system_column, (&(ColumnSearch){index, 0}), 0))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot use TABLESAMPLE or a system column on join index \"%s\"",
                       get_rel_name(entry->relid)));

    /* Though nothing reads it, the copy has the view's privileges checked, and keeps it locked. */
    RangeTblEntry *checked = copyObject(entry);

    checked->inFromCl = checked->inh = false;
    query->rtable = lappend(query->rtable, checked);
    *entry = (RangeTblEntry){.type = T_RangeTblEntry,
                             .rtekind = RTE_SUBQUERY,
                             .subquery = definition,
                             .relid = entry->relid, /* as for a view, it gives a whole row its type */
                             .rellockmode = entry->rellockmode,
                             .alias = entry->alias,
                             .eref = entry->eref,
                             .inFromCl = entry->inFromCl};

    expansion->has_row_security |= definition->hasRowSecurity;
    expansion->count++;
}

static bool is_read(Query *query, int index)
{
#if PG_VERSION_NUM >= 160000
    return bms_is_member(index, get_relids_in_jointree((Node *)query->jointree, false, false));
#else
    return bms_is_member(index, get_relids_in_jointree((Node *)query->jointree, false));
#endif
}

static bool expand_in(Node *node, Expansion *expansion);

/* The function's body, if it can be inlined and reads a join index. */
static Query *expanded_body(RangeTblEntry *entry, Expansion *expansion)
{
    Query *body = inline_set_returning_function(expansion->root, entry);
    int before = expansion->count;

    expand_in((Node *)body, expansion);
    return expansion->count > before ? body : NULL;
}

static bool bars_inlining(Node *argument)
{
    return contain_volatile_functions(argument) || contain_subplans(argument);
}

static FuncExpr *call_in(const RangeTblEntry *entry)
{
    return (FuncExpr *)linitial_node(RangeTblFunction, entry->functions)->funcexpr;
}

/*
 * The planner knows more constants, and may fold away whatever keeps a call from being inlined.  So if the
 * body reads a join index, this makes such an argument volatile for good, and returns true.
 */
static bool keep_from_inlining(RangeTblEntry *entry, Expansion *expansion)
{
    RangeTblEntry *probe = copyObject(entry);
    ListCell *barring = NULL, *own, *copy;

    forboth (own, call_in(entry)->args, copy, call_in(probe)->args) {
        if (bars_inlining(lfirst(own))) {
            barring = own;
            lfirst(copy) =
                makeNullConst(exprType(lfirst(own)), exprTypmod(lfirst(own)), exprCollation(lfirst(own)));
        }
    }
    if (!barring || !expanded_body(probe, expansion))
        return false;
    lfirst(barring) =
        build_if(build_null_test(build_call(F_CLOCK_TIMESTAMP, NIL), IS_NOT_NULL), lfirst(barring), NULL);
    return true;
}

/* The planner would inline such a function itself, and find the view in it when it is too late. */
static void expand_function(RangeTblEntry *entry, Expansion *expansion)
{
    const FuncExpr *call = call_in(entry);

    if (!IsA(call, FuncExpr) || !call->funcretset || call->funcid < FirstGenbkiObjectId)
        return;
    if (!expansion->root)
        expansion->root = algebra_root(NULL, NULL);

    RangeTblEntry *folded = copyObject(entry);

    folded->functions = (List *)eval_const_expressions(expansion->root, (Node *)folded->functions);

    Query *body = expanded_body(folded, expansion);

    if (body) {
        entry->rtekind = RTE_SUBQUERY; /* its `functions` stay, to give a whole row its type */
        entry->subquery = body;
    } else if (keep_from_inlining(folded, expansion)) {
        entry->functions = folded->functions;
    }
}

static bool expand_in(Node *node, Expansion *expansion)
{
    if (!node || !IsA(node, Query))
        return expression_tree_walker(node, expand_in, expansion);

    Query *query = (Query *)node;

    query_tree_walker(query, expand_in, expansion, QTW_IGNORE_JOINALIASES);
    for (int index = list_length(query->rtable); index > 0; index--) {
        RangeTblEntry *entry = rt_fetch(index, query->rtable);

        if (entry->rtekind == RTE_FUNCTION)
            expand_function(entry, expansion);
        /* PostgreSQL refuses to change or lock a materialized view's rows. */
        else if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_MATVIEW &&
                 index != query->resultRelation && !get_parse_rowmark(query, index) &&
                 is_read(query, index) && is_join_index(entry->relid))
            expand_entry(query, index, expansion);
    }
    return false;
}

Expansion expand_join_indexes(Query *query)
{
    Expansion expansion = {0};

    expand_in((Node *)query, &expansion);
    return expansion;
}

void add_expansion_dependencies(PlannedStmt *statement, const Expansion *expansion)
{
    statement->dependsOnRole |= expansion->has_row_security;
    if (expansion->root && expansion->count > 0) {
        statement->invalItems = list_concat(statement->invalItems, expansion->root->glob->invalItems);
        statement->dependsOnRole |= expansion->root->glob->dependsOnRole;
    }
}
