/*
 * placement.c
 *    The SQL routines for placed tables.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "grid/table/ddl.h"
#include "grid/table/inspect.h"
#include "grid/table/serve.h"
#include "grid/table/wanted.h"
#include "pg/catalog.h"
#include "pg/compat.h"
#include "pg/routine.h"
#include "store/table_view.h"

PG_FUNCTION_INFO_V1(aisle_partition_by);
PG_FUNCTION_INFO_V1(aisle_node_of);
PG_FUNCTION_INFO_V1(aisle_table_placement);
PG_FUNCTION_INFO_V1(aisle_serve_table);

Datum aisle_partition_by(PG_FUNCTION_ARGS)
{
    const char *name = PG_ARGISNULL(0) ? NULL : get_rel_name(PG_GETARG_OID(0));

    PreventCommandIfReadOnly("aisle.partition_by");
    if (!name)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("the table to partition is null or does not exist"));
    if (PG_ARGISNULL(1) || array_contains_nulls(PG_GETARG_ARRAYTYPE_P(1)))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("a node or its condition cannot be null"));
    require_owner(PG_GETARG_OID(0), name);

    Relation relation = relation_open(PG_GETARG_OID(0), ShareUpdateExclusiveLock);

    if (relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && !relation_is_aisle(relation))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot place \"%s\", which is not an aisle table", name));
    set_criteria(relation, texts_of(PG_GETARG_DATUM(1)));
    ddl_note_option(relation, &criteria_option, true);
    relation_close(relation, NoLock);
    ddl_finish();
    PG_RETURN_VOID();
}

Datum aisle_node_of(PG_FUNCTION_ARGS)
{
    const Placement *placement = placement_of(PG_GETARG_OID(0));
    ItemPointer tid = (ItemPointer)PG_GETARG_POINTER(1);

    if (!placement || !ItemPointerIsValid(tid) || tid_place(tid) >= placement->node_count)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(NameStr(placement->nodes[tid_place(tid)]->name)));
}

Datum aisle_table_placement(PG_FUNCTION_ARGS)
{
    const Placement *placement = placement_of(PG_GETARG_OID(0));

    PG_RETURN_TEXT_P(cstring_to_text(placement ? placement_describe(placement) : "controller"));
}

Datum aisle_serve_table(PG_FUNCTION_ARGS)
{
    bytea *request = PG_GETARG_BYTEA_PP(0);

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    serve_request(&(StringInfoData){VARDATA_ANY(request), (int)VARSIZE_ANY_EXHDR(request)},
                  (ReturnSetInfo *)fcinfo->resultinfo);
    return 0;
}
