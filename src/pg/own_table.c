/*
 * own_table.c
 *    Treats the extension's tables as PostgreSQL treats its catalogs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/own_table.h"

bool extension_is_installed(void)
{
    return OidIsValid(get_am_oid("aisle", true));
}

bool is_aisle_schema(Oid schema)
{
    return schema == get_namespace_oid("aisle", true);
}

bool is_own_function(Oid function, const char *name)
{
    return function >= FirstNormalObjectId && strcmp(get_func_name(function), name) == 0 &&
           is_aisle_schema(get_func_namespace(function));
}

/* Where the extension is not installed, anyone's schema may have the name. */
Oid own_table_id(const char *name)
{
    return extension_is_installed() ? get_relname_relid(name, get_namespace_oid("aisle", true)) : InvalidOid;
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

void own_table_delete(const char *name, int32 id)
{
    Relation table = own_table_open(name, RowExclusiveLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);

    for (HeapTuple row; (row = systable_getnext(scan));)
        if (DatumGetInt32(own_table_value(table, row, 1)) == id)
            CatalogTupleDelete(table, &row->t_self);
    systable_endscan(scan);
    table_close(table, NoLock);
}

Datum own_table_value(Relation table, HeapTuple row, AttrNumber column)
{
    bool is_null;

    return heap_getattr(row, column, RelationGetDescr(table), &is_null);
}
