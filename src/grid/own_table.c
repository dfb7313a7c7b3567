/*
 * own_table.c
 *    Treats the grid's tables as PostgreSQL treats its catalogs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "grid/own_table.h"

Oid own_table_id(const char *name)
{
    HeapTuple table = SearchSysCache2(RELNAMENSP, CStringGetDatum(name),
                                      ObjectIdGetDatum(get_namespace_oid("aisle", true)));

    if (!HeapTupleIsValid(table))
        return InvalidOid;

    Oid id = ((Form_pg_class)GETSTRUCT(table))->oid, owner = ((Form_pg_class)GETSTRUCT(table))->relowner;

    ReleaseSysCache(table);

    /* Where the extension is not installed, anyone's schema may have the name. */
    return superuser_arg(owner) ? id : InvalidOid;
}

Relation own_table_open(const char *name, LOCKMODE mode)
{
    Oid id = own_table_id(name);

    if (!OidIsValid(id))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation \"aisle.%s\" does not exist", name));
    return table_open(id, mode);
}

void own_table_insert(Relation table, Datum *values)
{
    bool *nulls = palloc0(RelationGetNumberOfAttributes(table) * sizeof *nulls);

    CatalogTupleInsert(table, heap_form_tuple(RelationGetDescr(table), values, nulls));
}

Datum own_table_value(Relation table, HeapTuple row, AttrNumber column)
{
    bool is_null;

    return heap_getattr(row, column, RelationGetDescr(table), &is_null);
}
