/*
 * last_copy.c
 *    The function behind aisle.last_copy.
 */
#include "postgres.h"

#include "funcapi.h"

#include "exec/copy/report.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_copy_report);

Datum aisle_copy_report(PG_FUNCTION_ARGS)
{
    Datum values[] = {ObjectIdGetDatum(last_copy.table), UInt64GetDatum(last_copy.fast_rows),
                      UInt64GetDatum(last_copy.extents), text_datum(last_copy.refusal)};
    bool nulls[] = {false, false, false, !last_copy.refusal};

    InitMaterializedSRF(fcinfo, 0);
    if (OidIsValid(last_copy.table))
        return_row(fcinfo, values, nulls);
    return 0;
}
