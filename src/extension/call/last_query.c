/*
 * last_query.c
 *    The function behind aisle.last_query.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "exec/last_query.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_last_query);

static Datum names_of(const List *relations)
{
    ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, relations)
        if (get_rel_name(lfirst_oid(cell)))
            accumArrayResult(names, CStringGetTextDatum(get_rel_name(lfirst_oid(cell))), false, TEXTOID,
                             CurrentMemoryContext);
    return makeArrayResult(names, CurrentMemoryContext);
}

Datum aisle_last_query(PG_FUNCTION_ARGS)
{
    const LastQuery *query = last_query();

    InitMaterializedSRF(fcinfo, 0);
    if (query) {
        Datum values[] = {UInt64GetDatum(query->blocks.blocks_read),
                          UInt64GetDatum(query->blocks.blocks_total),
                          Int32GetDatum(query->traffic.nodes),
                          UInt64GetDatum(query->traffic.bytes),
                          names_of(query->join_indexes),
                          text_datum(query->fell_back)};
        bool nulls[] = {false, false, false, false, false, !query->fell_back};

        return_row(fcinfo, values, nulls);
    }
    return (Datum)0;
}
