/*
 * refusal.c
 *    What a join index may not have, as far as the query's text shows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "joinindex/definition.h"
#include "plan/unsteady.h"
#include "store/citus.h"
#include "store/table_view.h"

static const char *refuse_member(Relation table, Oid owner, bool is_top)
{
    const char *name = RelationGetRelationName(table);
    char kind = table->rd_rel->relkind;

    if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW)
        return psprintf("\"%s\" is a view, not a table", name);
    if (is_top && !has_privs_of_role(owner, table->rd_rel->relowner))
        return psprintf("its owner does not own table \"%s\"", name);
    if (table_is_citus_shell(RelationGetRelid(table)))
        return psprintf("the rows of \"%s\" are in Citus's shards", name);
    if (kind == RELKIND_PARTITIONED_TABLE)
        return NULL;
    if (!relation_is_aisle(table))
        return psprintf("\"%s\" is not an aisle table", name);
    return RelationIsPermanent(table) ? NULL : psprintf("table \"%s\" is not logged", name);
}

static const char *refuse_table(const RangeTblEntry *entry, Oid owner)
{
    const char *refusal = NULL;
    ListCell *cell;

    if (entry->rtekind != RTE_RELATION)
        return "its FROM has something other than tables";
    if (entry->tablesample)
        return "it uses TABLESAMPLE";
    if (!entry->inh && entry->relkind == RELKIND_PARTITIONED_TABLE)
        return "it uses ONLY on a partitioned table";
    table_close(table_open(entry->relid, AccessShareLock), NoLock);
    foreach (cell, entry->inh ? find_all_inheritors(entry->relid, AccessShareLock, NULL)
                              : list_make1_oid(entry->relid)) {
        Relation table = table_open(lfirst_oid(cell), NoLock);

        refusal = refusal ? refusal : refuse_member(table, owner, lfirst_oid(cell) == entry->relid);
        table_close(table, NoLock);
    }
    return refusal;
}

static const char *refuse_item(const Query *query, Node *item, Oid owner, int *tables)
{
    if (IsA(item, RangeTblRef))
        return ++*tables > MOST_TABLES
                   ? psprintf("it joins more than %d tables", MOST_TABLES)
                   : refuse_table(rt_fetch(((RangeTblRef *)item)->rtindex, query->rtable), owner);

    const JoinExpr *join = castNode(JoinExpr, item);
    const char *refusal =
        join->jointype == JOIN_FULL ? "it uses FULL JOIN" : refuse_item(query, join->larg, owner, tables);

    return refusal ? refusal : refuse_item(query, join->rarg, owner, tables);
}

/* PostgreSQL calls these immutable, though they obey a setting such as extra_float_digits or bytea_output. */
static bool obeys_settings(Node *node, void *unused)
{
    if (node && is_unsteady_call(node))
        return true;
    if (node && IsA(node, CoerceViaIO)) {
        Oid type = getBaseType(exprType((Node *)((CoerceViaIO *)node)->arg));

        if (type == FLOAT4OID || type == FLOAT8OID || type == BYTEAOID ||
            TypeCategory(type) == TYPCATEGORY_GEOMETRIC)
            return true;
    }
    return expression_tree_walker(node, obeys_settings, NULL);
}

const char *refuse_definition(Query *query, Oid owner)
{
    const struct {
        bool has;
        const char *what;
    } forms[] = {{query->setOperations, "UNION, INTERSECT or EXCEPT"},
                 {query->cteList, "WITH"},
                 {query->hasSubLinks, "a subquery"},
                 {query->hasWindowFuncs, "a window function"},
                 {query->hasTargetSRFs, "a set-returning function"},
                 {query->groupingSets, "grouping sets"},
                 {query->havingQual, "HAVING"},
                 {query->hasDistinctOn, "DISTINCT ON"},
                 {query->distinctClause && (query->hasAggs || query->groupClause), "DISTINCT over groups"},
                 {query->limitCount || query->limitOffset, "LIMIT or OFFSET"},
                 {query->rowMarks, "a locking clause"},
                 {query->targetList == NIL, "no column"},
                 {query->jointree->fromlist == NIL, "no table"}};
    int tables = 0;
    ListCell *cell;

    for (size_t i = 0; i < lengthof(forms); i++)
        if (forms[i].has)
            return psprintf("it uses %s", forms[i].what);
    foreach (cell, query->jointree->fromlist) {
        const char *refusal = refuse_item(query, lfirst(cell), owner, &tables);

        if (refusal)
            return refusal;
    }
    return contain_mutable_functions((Node *)query) || query_tree_walker(query, obeys_settings, NULL, 0)
               ? "it uses a function or cast that is not immutable, so "
                 "its rows could change with a setting or the clock"
               : NULL;
}
