/*
 * portal.c
 *    Decides at each fetch whether the rows printed ahead are still what PostgreSQL would send.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "utils/bytea.h"
#include "utils/float.h"

#include "exec/outlet/portal.h"
#include "plan/deferral.h"

static OutputStyle current_style(void)
{
    return (OutputStyle){pg_get_client_encoding(), DateStyle,    DateOrder,       IntervalStyle,
                         extra_float_digits,       bytea_output, session_timezone};
}

/* Others may also depend on the catalog or the locale. */
static bool is_printed_by_style(Oid type)
{
    return is_sent_as_stored(type) || type == NUMERICOID || type == INTERVALOID || type == JSONBOID;
}

PortalOutlet *portal_outlet(const Outlet *client, uint64 count)
{
    ListCell *cell;

    if (client->statement->dest->mydest != DestRemoteExecute || may_fail(client->expressions) ||
        contain_mutable_functions((Node *)client->expressions))
        return NULL;
    foreach (cell, client->expressions)
        if (!is_printed_by_style(exprType(lfirst(cell))))
            return NULL;

    PortalOutlet *self = palloc(sizeof(PortalOutlet));

    *self = (PortalOutlet){client, current_style(), .wanted = count};
    return self;
}

/* Rows go on being printed under another style, so a change of it is for good. */
void portal_begin_fetch(PortalOutlet *self, uint64 count)
{
    OutputStyle style = current_style();

    self->is_restyled |= memcmp(&style, &self->style, sizeof style) != 0;
    self->wanted = self->is_restyled || self->client->statement->dest->mydest != DestRemoteExecute ? 0
                   : count > 0                                                                     ? count
                               : UINT64_MAX;
}

uint32 portal_send(PortalOutlet *self, const Bytes *rows, uint32 count)
{
    count = (uint32)Min(count, self->wanted);
    client_send(self->client, rows, count);
    outlet_count(self->client, count);
    self->wanted -= count;
    ereport(DEBUG1, errmsg_internal("the engine printed %u rows", count));
    return count;
}
