/*
 * resources_view.c
 *    The function behind aisle.resources.
 */
#include "postgres.h"

#include "funcapi.h"

#include "store/budget.h"

PG_FUNCTION_INFO_V1(aisle_resources);

Datum aisle_resources(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    Datum values[ACCOUNT_PROGRESS];
    bool nulls[ACCOUNT_PROGRESS] = {0};

    budget_join();
    for (int account = 0; account < ACCOUNT_PROGRESS; account++)
        values[account] = Int64GetDatum(ledger_total(account));
    InitMaterializedSRF(fcinfo, 0);
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    return (Datum)0;
}
