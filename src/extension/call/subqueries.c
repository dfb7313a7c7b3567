/*
 * subqueries.c
 *    The functions with which a plan raises the errors of subqueries that have been turned into joins.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "exec/attempt.h"

PG_FUNCTION_INFO_V1(aisle_error_of);
PG_FUNCTION_INFO_V1(aisle_raise_again);
PG_FUNCTION_INFO_V1(aisle_is_single_row);

Datum aisle_is_single_row(PG_FUNCTION_ARGS)
{
    if (PG_GETARG_INT64(0) > 1)
        ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
                errmsg("more than one row returned by a subquery used as an expression"));
    PG_RETURN_BOOL(PG_GETARG_INT64(0) == 1);
}

/* Lowering stands in for this.  Anywhere else the argument has been evaluated already, without an error. */
Datum aisle_error_of(PG_FUNCTION_ARGS)
{
    PG_RETURN_NULL();
}

Datum aisle_raise_again(PG_FUNCTION_ARGS)
{
    raise_again(text_to_cstring(PG_GETARG_TEXT_PP(0)));
}
