/*
 * backup.c
 *    What "aisle backup" needs of the controller: its nodes' servers, and a pause in its commits.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "grid/commit/pause.h"
#include "grid/conninfo.h"
#include "grid/provision.h"
#include "grid/roster.h"
#include "grid/standby/record.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_node_servers);
PG_FUNCTION_INFO_V1(aisle_pause_commits);

static void require_superuser(void)
{
    if (!superuser())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("only a superuser may back up a grid"));
}

static void put_server(FunctionCallInfo fcinfo, const NodeAddress *node)
{
    Link *server = link_open(node, TO_NODE_SERVER);

    refuse_foreign_node(server);

    const PGresult *started = link_run(server, "SELECT extract(epoch FROM pg_postmaster_start_time())");
    Datum values[] = {Int16GetDatum(node->id),
                      CStringGetTextDatum(node->name),
                      CStringGetTextDatum(conninfo_host(conninfo_parse(node->conninfo))),
                      CStringGetTextDatum(address_conninfo(node)),
                      CStringGetTextDatum(PQgetvalue(started, 0, 0)),
                      CStringGetTextDatum(make_absolute_path("."))};

    return_row(fcinfo, values, NULL);
    link_close(server);
}

Datum aisle_node_servers(PG_FUNCTION_ARGS)
{
    require_superuser();
    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < grid_node_count(); i++) {
        NodeAddress node = node_address(grid_node_at(i));

        put_server(fcinfo, &node);
    }
    return 0;
}

Datum aisle_pause_commits(PG_FUNCTION_ARGS)
{
    require_superuser();
    lock_decisions(ExclusiveLock);
    PG_RETURN_VOID();
}
