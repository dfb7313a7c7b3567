/*
 * advise.c
 *    The function aisle.advise.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "advisor/advice.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_advise);

static Datum array_of(ArrayBuildState *items)
{
    return makeArrayResult(items, CurrentMemoryContext);
}

static void put_proposal(FunctionCallInfo fcinfo, const Advice *advice, int step)
{
    const Proposal *proposal = list_nth(advice->proposals, step - 1);
    ArrayBuildState *statements = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ArrayBuildState *queries = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ArrayBuildState *speedups = initArrayResult(FLOAT8OID, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, proposal->statements)
        accumArrayResult(statements, CStringGetTextDatum(lfirst(cell)), false, TEXTOID, CurrentMemoryContext);
    foreach (cell, proposal->effects) {
        const Effect *effect = lfirst(cell);

        accumArrayResult(queries, CStringGetTextDatum(effect->query), false, TEXTOID, CurrentMemoryContext);
        accumArrayResult(speedups, Float8GetDatum(effect->speedup), false, FLOAT8OID, CurrentMemoryContext);
    }

    Datum values[] = {
        Int32GetDatum(step),
        CStringGetTextDatum(proposal->kind),
        text_datum(proposal->subject),
        array_of(statements),
        CStringGetTextDatum(proposal->reason),
        Float8GetDatum(proposal->saved_milliseconds),
        Float8GetDatum(100 * proposal->saved_milliseconds / Max(advice->logged_milliseconds, 1e-9)),
        Int64GetDatum((int64)proposal->added_bytes),
        Int64GetDatum((int64)Max(advice->allowed_bytes, 0)),
        Int64GetDatum((int64)proposal->rewritten_bytes),
        Float8GetDatum(100 * proposal->share_before),
        Float8GetDatum(100 * proposal->share_after),
        array_of(queries),
        array_of(speedups)};
    bool nulls[lengthof(values)] = {
        [2] = !proposal->subject, [10] = proposal->share_before == 0, [11] = proposal->share_after == 0};

    return_row(fcinfo, values, nulls);
}

Datum aisle_advise(PG_FUNCTION_ARGS)
{
    double percent = PG_ARGISNULL(0) ? NAN : PG_GETARG_FLOAT8(0);

    if (!(percent >= 0 && percent <= 10000))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("space_percent must be from 0 to 10000"));
    if (PG_ARGISNULL(2) || PG_GETARG_INT64(2) < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("node_rows must be at least 1"));
    InitMaterializedSRF(fcinfo, 0);

    Advice advice = advise(percent / 100, (double)PG_GETARG_INT64(2),
                           PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)));

    for (int step = 1; step <= list_length(advice.proposals); step++)
        put_proposal(fcinfo, &advice, step);
    return 0;
}
