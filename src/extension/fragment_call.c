/*
 * fragment_call.c
 *    The function by which the controller has a node run part of a query.
 */
#include "postgres.h"

#include "grid/query/serve.h"

PG_FUNCTION_INFO_V1(aisle_run_fragment);

Datum aisle_run_fragment(PG_FUNCTION_ARGS)
{
    return serve_fragment(fcinfo);
}
