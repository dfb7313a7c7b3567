/*
 * check.c
 *    The function aisle.check_table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/table/inspect.h"
#include "pg/catalog.h"
#include "pg/routine.h"
#include "store/check.h"
#include "store/table_view.h"

PG_FUNCTION_INFO_V1(aisle_check_table);

typedef struct Finding {
    bool is_error;
    char *problem;
} Finding;

static void keep_finding(void *findings, bool is_error, const char *problem)
{
    Finding *finding = palloc(sizeof *finding);

    *finding = (Finding){is_error, pstrdup(problem)};
    *(List **)findings = lappend(*(List **)findings, finding);
}

static void check_relation(Relation relation, FunctionCallInfo fcinfo)
{
    const char *name = relation_shown(RelationGetRelid(relation));
    List *findings = NIL;
    ListCell *cell;

    if (RELATION_IS_OTHER_TEMP(relation) || (!RelationIsPermanent(relation) && RecoveryInProgress()))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot check another session's temporary table, or an unlogged table on a standby"));
    if (table_is_placed(RelationGetRelid(relation)))
        placed_check(relation, keep_finding, &findings);
    else
        check_table(relation, GetActiveSnapshot(), keep_finding, &findings);
    foreach (cell, findings) {
        const Finding *finding = lfirst(cell);
        Datum values[] = {CStringGetTextDatum(finding->is_error ? "error" : "warning"),
                          CStringGetTextDatum(name), CStringGetTextDatum(finding->problem)};

        return_row(fcinfo, values, NULL);
    }
}

Datum aisle_check_table(PG_FUNCTION_ARGS)
{
    Oid table = PG_GETARG_OID(0);
    char kind = get_rel_relkind(table);
    ListCell *cell;

    if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(kind), get_rel_name(table));
    InitMaterializedSRF(fcinfo, 0);

    List *tables =
        kind == RELKIND_PARTITIONED_TABLE ? find_all_inheritors(table, NoLock, NULL) : list_make1_oid(table);

    foreach (cell, tables) {
        Relation relation = try_relation_open(lfirst_oid(cell), AccessShareLock);

        if (!relation)
            continue;
        if (relation_is_aisle(relation))
            check_relation(relation, fcinfo);
        else if (kind != RELKIND_PARTITIONED_TABLE)
            ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                    errmsg("cannot check \"%s\", which is not an aisle table",
                           RelationGetRelationName(relation)));
        relation_close(relation, AccessShareLock);
    }
    return 0;
}
