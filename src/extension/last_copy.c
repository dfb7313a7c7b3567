/*
 * last_copy.c
 *    The function behind aisle.last_copy.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "exec/copy/report.h"

PG_FUNCTION_INFO_V1(aisle_copy_report);

Datum aisle_copy_report(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    Datum values[] = {ObjectIdGetDatum(last_copy.table), UInt64GetDatum(last_copy.fast_rows),
                      UInt64GetDatum(last_copy.extents),
                      last_copy.refusal ? CStringGetTextDatum(last_copy.refusal) : 0};
    bool nulls[] = {false, false, false, !last_copy.refusal};

    InitMaterializedSRF(fcinfo, 0);
    if (OidIsValid(last_copy.table))
        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    return 0;
}
