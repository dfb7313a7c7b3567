/*
 * citus.c
 *    Asks Citus's documented catalog, and so needs none of its headers or symbols.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "store/citus.h"

#define TABLE_ATTRIBUTE 1

static Oid shell_catalog(void)
{
    return get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
}

bool table_is_citus_shell(Oid table)
{
    if (!OidIsValid(shell_catalog()))
        return false;

    Relation catalog = table_open(shell_catalog(), AccessShareLock);
    Oid index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
    ScanKeyData key;

    ScanKeyInit(&key, TABLE_ATTRIBUTE, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));

    SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, 1, &key);
    bool found = systable_getnext(scan) != NULL;

    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

static bool find_shell(Node *node, void *unused)
{
    if (node && IsA(node, RangeTblEntry))
        return ((RangeTblEntry *)node)->rtekind == RTE_RELATION &&
               table_is_citus_shell(((RangeTblEntry *)node)->relid);
    if (node && IsA(node, Query))
        return query_tree_walker((Query *)node, find_shell, NULL, QTW_EXAMINE_RTES_BEFORE);
    return expression_tree_walker(node, find_shell, NULL);
}

bool query_uses_citus_shell(Query *query)
{
    return OidIsValid(shell_catalog()) && find_shell((Node *)query, NULL);
}
