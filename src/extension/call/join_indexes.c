/*
 * join_indexes.c
 *    The procedure aisle.fold, and the function behind aisle.join_indexes and its part of aisle check.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "joinindex/catalog.h"
#include "joinindex/fold/fold.h"
#include "joinindex/inspect.h"
#include "pg/catalog.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_fold);
PG_FUNCTION_INFO_V1(aisle_join_index_state);

Datum aisle_fold(PG_FUNCTION_ARGS)
{
    Oid named = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
    ListCell *cell;

    PreventCommandIfReadOnly("aisle.fold");
    if (!PG_ARGISNULL(0) && !is_join_index(named))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a join index", relation_shown(named)));
    if (!PG_ARGISNULL(0) && !user_owns(named))
        aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_MATVIEW, get_rel_name(named));
    foreach (cell, PG_ARGISNULL(0) ? all_join_indexes() : list_make1_oid(named))
        if (user_owns(lfirst_oid(cell)))
            fold_join_index(lfirst_oid(cell), FOLD_ASKED);
    PG_RETURN_VOID();
}

static Datum relations_array(const List *relations)
{
    Datum *items = palloc(sizeof(Datum) * list_length(relations));

    for (int i = 0; i < list_length(relations); i++)
        items[i] = ObjectIdGetDatum(list_nth_oid(relations, i));
    return PointerGetDatum(
        construct_array(items, list_length(relations), REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT));
}

/* An error's text may quote a row, so only the owner reads it. */
Datum aisle_join_index_state(PG_FUNCTION_ARGS)
{
    Oid index = PG_GETARG_OID(0);

    InitMaterializedSRF(fcinfo, 0);
    if (!is_join_index(index) || pg_class_aclcheck(index, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        return 0;

    IndexState state = inspect_join_index(index, PG_GETARG_BOOL(1));

    if (!state.kind)
        return 0;

    Datum values[] = {
        CStringGetTextDatum(state.kind), relations_array(state.tables), Int64GetDatum(state.pending_changes),
        !state.problem ? 0 : CStringGetTextDatum(user_owns(index) ? state.problem : "it is not in use"),
        Int64GetDatum(state.wrong_rows)};
    bool nulls[] = {false, false, state.problem != NULL, !state.problem, state.problem || !PG_GETARG_BOOL(1)};

    return_row(fcinfo, values, nulls);
    return 0;
}
