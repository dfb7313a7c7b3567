/*
 * never_null.c
 *    Asks each member, since a child table may lack its parent's constraint.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "joinindex/block.h"
#include "joinindex/match/never_null.h"
#include "store/foreign_clock.h"

/* The catalog's row that says so, or NULL. */
static HeapTuple proof_of_not_null(Oid table, AttrNumber attribute)
{
#if PG_VERSION_NUM >= 180000
    HeapTuple tuple = findNotNullConstraintAttnum(table, attribute);

    return tuple && ((Form_pg_constraint)GETSTRUCT(tuple))->convalidated ? tuple : NULL;
#else
    HeapTuple tuple = SearchSysCacheCopyAttNum(table, attribute);

    return tuple && ((Form_pg_attribute)GETSTRUCT(tuple))->attnotnull ? tuple : NULL;
#endif
}

bool is_never_null(const Rel *get, const Expr *column, Snapshot snapshot)
{
    AttrNumber attribute = attribute_of_column(get, column);
    ListCell *cell;

    if (attribute <= 0)
        return false;
    foreach (cell, get_members(get)) {
        HeapTuple proof =
            proof_of_not_null(lfirst_oid(cell), member_attribute(get, lfirst_oid(cell), attribute));

        if (!proof || TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(proof->t_data)) ||
            xid_is_running_in(HeapTupleHeaderGetXmin(proof->t_data), snapshot))
            return false;
    }
    return true;
}
