/*
 * redistribute.c
 *    The procedures aisle.redistribute and aisle.remove_node.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "grid/membership.h"
#include "grid/move/redistribute.h"
#include "pg/catalog.h"
#include "store/table_view.h"

PG_FUNCTION_INFO_V1(aisle_redistribute);
PG_FUNCTION_INFO_V1(aisle_remove_node);

static void require_own_transactions(const char *procedure, FunctionCallInfo call)
{
    if (castNode(CallContext, call->context)->atomic)
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("%s cannot run inside a transaction block or a function", procedure),
                errdetail("It commits its work batch by batch."));
}

static void check_table(Oid table)
{
    const char *name = get_rel_name(table);

    if (!name)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the table to redistribute does not exist"));
    require_owner(table, name);

    Relation relation = relation_open(table, AccessShareLock);

    if (relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && !relation_is_aisle(relation))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot redistribute \"%s\", which is not an aisle table", name));
    relation_close(relation, NoLock);
}

/* InvalidOid for a group. */
static Oid table_named(const char *name)
{
    List *parts;

    if (strcmp(name, DEFAULT_GROUP) == 0 || grid_group_named(name, true))
        return InvalidOid;

    Oid table = SplitIdentifierString(pstrdup(name), '.', &parts) && parts != NIL && list_length(parts) <= 2
                    ? relation_named(name, true)
                    : InvalidOid;

    /* Without nodes, a group's name is only recorded. */
    if (!OidIsValid(table) && grid_node_count() > 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("no node group or table is named \"%s\"", name));
    return table;
}

Datum aisle_redistribute(PG_FUNCTION_ARGS)
{
    PreventCommandIfReadOnly("aisle.redistribute");
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the name to redistribute cannot be null"));

    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    Oid table = PG_ARGISNULL(1) ? table_named(name) : PG_GETARG_OID(1);

    if (!PG_ARGISNULL(1) && strcmp(name, DEFAULT_GROUP) != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("aisle.redistribute takes a group or a table, but not both"));
    if (OidIsValid(table) || !PG_ARGISNULL(1))
        check_table(table);
    else if (!superuser())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("only a superuser may redistribute a group"),
                errhint("A table's owner may redistribute that table."));
    require_own_transactions("aisle.redistribute", fcinfo);
    if (grid_node_count() == 0)
        ereport(NOTICE, errmsg("there are no nodes, so no row moves"));
    else if (OidIsValid(table))
        redistribute_table(table);
    else
        redistribute_group(name);
    PG_RETURN_VOID();
}

Datum aisle_remove_node(PG_FUNCTION_ARGS)
{
    check_membership_call("aisle.remove_node", fcinfo);

    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));

    grid_node_named(name, false);
    require_own_transactions("aisle.remove_node", fcinfo);
    redistribute_without_node(name);
    PG_RETURN_VOID();
}
