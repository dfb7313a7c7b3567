/*
 * skew_forecast.c
 *    The function aisle.skew_forecast: the map that a redistribution would choose, without the moves.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rls.h"

#include "grid/move/balance.h"
#include "grid/table/inspect.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_skew_forecast);

static void put_forecast(FunctionCallInfo fcinfo, const Forecast *forecast, const NodeId *nodes, int count)
{
    double mean = 0;

    for (int place = 0; place < count; place++)
        mean += (double)forecast->rows[place] / count;
    for (int place = 0; place < count; place++) {
        Datum values[] = {ObjectIdGetDatum(forecast->table),
                          CStringGetTextDatum(NameStr(grid_node(nodes[place])->name)),
                          Int64GetDatum(forecast->rows[place]),
                          Float8GetDatum(percent_off_mean(forecast->rows[place], mean)),
                          Int64GetDatum(forecast->arriving[place])};

        return_row(fcinfo, values, NULL);
    }
}

Datum aisle_skew_forecast(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the group cannot be null"));

    const NodeGroup *group = grid_group_named(text_to_cstring(PG_GETARG_TEXT_PP(0)), false);
    NodeId nodes[MAX_NODES];
    int count =
        PG_ARGISNULL(1) ? group->node_count : list_node_ids(grid_nodes_named(PG_GETARG_DATUM(1)), nodes);
    ListCell *cell;

    if (PG_ARGISNULL(1))
        memcpy(nodes, group->nodes, sizeof nodes);
    else if (count == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a group needs at least one node"));
    InitMaterializedSRF(fcinfo, 0);
    foreach (cell, balance_group(group, residents_of_group(group->id), nodes, count,
                                 palloc(GROUP_SLOTS * sizeof(NodeId)))) {
        const Forecast *forecast = lfirst(cell);

        if (pg_class_aclcheck(forecast->table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
            check_enable_rls(forecast->table, InvalidOid, true) != RLS_ENABLED)
            put_forecast(fcinfo, forecast, nodes, count);
    }
    return 0;
}
