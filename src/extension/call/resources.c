/*
 * resources.c
 *    The function behind aisle.resources.
 */
#include "postgres.h"

#include "funcapi.h"

#include "pg/routine.h"
#include "store/budget.h"

PG_FUNCTION_INFO_V1(aisle_resources);

Datum aisle_resources(PG_FUNCTION_ARGS)
{
    Datum values[ACCOUNT_PROGRESS];

    budget_join();
    for (int account = 0; account < ACCOUNT_PROGRESS; account++)
        values[account] = Int64GetDatum(ledger_total(account));
    InitMaterializedSRF(fcinfo, 0);
    return_row(fcinfo, values, NULL);
    return (Datum)0;
}
