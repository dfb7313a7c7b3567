/*
 * single_row.c
 *    The error of a scalar subquery that has been turned into a join.
 */
#include "postgres.h"

#include "fmgr.h"

PG_FUNCTION_INFO_V1(aisle_is_single_row);

Datum aisle_is_single_row(PG_FUNCTION_ARGS)
{
    if (PG_GETARG_INT64(0) > 1)
        ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
                errmsg("more than one row returned by a subquery used as an expression"));
    PG_RETURN_BOOL(PG_GETARG_INT64(0) == 1);
}
