/*
 * expand.c
 *    The stored rows are parts of groups, and may be behind, so no query may see them.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "joinindex/catalog.h"
#include "joinindex/expand.h"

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
        return query_tree_walker((Query *)node, uses_system_column, (&(ColumnSearch){search->entry, search->depth + 1}), 0);
    return expression_tree_walker(node, uses_system_column, search);
}

/* The rule's tables are checked for the view's owner, and their policies apply to that role. */
static Query *rewritten_definition(Relation view)
{
    Query *definition = view_query(view);

    definition->commandType = CMD_SELECT;
    definition->querySource = QSRC_ORIGINAL;
    definition->canSetTag = true;
    AcquireRewriteLocks(definition, true, false);
    return linitial(QueryRewrite(definition));
}

static bool expand_entry(Query *query, int index)
{
    RangeTblEntry *entry = rt_fetch(index, query->rtable);
    Relation view = table_open(entry->relid, NoLock);
    Query *definition = RelationIsPopulated(view) ? rewritten_definition(view) : NULL;

    table_close(view, NoLock);
    if (!definition)
        return false;
    if (entry->tablesample || query_tree_walker(query, uses_system_column, (&(ColumnSearch){index, 0}), 0))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot use TABLESAMPLE or a system column on join index \"%s\"", get_rel_name(entry->relid)));

    /* Though nothing reads it, the copy has the view's privileges checked, and keeps it locked. */
    RangeTblEntry *checked = copyObject(entry);

    checked->inFromCl = checked->inh = false;
    query->rtable = lappend(query->rtable, checked);
    *entry = (RangeTblEntry){.type = T_RangeTblEntry,
                             .rtekind = RTE_SUBQUERY,
                             .subquery = definition,
                             .alias = entry->alias,
                             .eref = entry->eref,
                             .inFromCl = entry->inFromCl};
    entry->eref->colnames = list_truncate(entry->eref->colnames, count_nonjunk_tlist_entries(definition->targetList));
    return definition->hasRowSecurity;
}

static bool is_read(Node *item, const int *index)
{
    if (item && IsA(item, RangeTblRef))
        return ((RangeTblRef *)item)->rtindex == *index;
    return item && (IsA(item, FromExpr) || IsA(item, JoinExpr) || IsA(item, List)) &&
           expression_tree_walker(item, is_read, (void *)index);
}

static bool expand_in(Node *node, bool *has_row_security)
{
    if (!node || !IsA(node, Query))
        return expression_tree_walker(node, expand_in, has_row_security);

    Query *query = (Query *)node;

    query_tree_walker(query, expand_in, has_row_security, QTW_IGNORE_JOINALIASES);

    /* PostgreSQL refuses to change or lock a materialized view's rows. */
    for (int index = list_length(query->rtable); index > 0; index--) {
        const RangeTblEntry *entry = rt_fetch(index, query->rtable);

        if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_MATVIEW && index != query->resultRelation &&
            !get_parse_rowmark(query, index) && is_read((Node *)query->jointree, &index) && is_join_index(entry->relid))
            *has_row_security |= expand_entry(query, index);
    }
    return false;
}

bool expand_join_indexes(Query *query)
{
    bool has_row_security = false;

    expand_in((Node *)query, &has_row_security);
    return has_row_security;
}
