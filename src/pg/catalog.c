/*
 * catalog.c
 *    Reads the catalog through its caches.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg/catalog.h"

Oid relation_owner(Oid relation)
{
    return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relation));
}

bool user_owns(Oid relation)
{
    return has_privs_of_role(GetUserId(), relation_owner(relation));
}

void require_owner(Oid relation, const char *name)
{
    if (!user_owns(relation))
        aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relation)), name);
}

char *relation_sql(Oid relation)
{
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
                                      get_rel_name(relation));
}

char *relation_shown(Oid relation)
{
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

Oid relation_named(const char *name, bool missing_ok)
{
    return RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name))), NoLock,
                            missing_ok);
}

char *columns_sql(Oid table, const List *attributes)
{
    StringInfoData names;
    ListCell *cell;

    initStringInfo(&names);
    foreach (cell, attributes)
        appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
                         quote_identifier(get_attname(table, (AttrNumber)lfirst_int(cell), false)));
    return names.data;
}

List *same_columns(Oid table, const List *attributes, Oid other)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, attributes)
        columns =
            lappend_int(columns, get_attnum(other, get_attname(table, (AttrNumber)lfirst_int(cell), false)));
    return list_member_int(columns, InvalidAttrNumber) ? NIL : columns;
}
