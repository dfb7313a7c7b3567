/*
 * privileges.c
 *    Refuses in PostgreSQL's words.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "extension/privileges.h"

void require_owner(Oid table, const char *name)
{
#if PG_VERSION_NUM >= 160000
    bool is_owner = object_ownercheck(RelationRelationId, table, GetUserId());
#else
    bool is_owner = pg_class_ownercheck(table, GetUserId());
#endif

    if (!is_owner)
        aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(table)), name);
}
