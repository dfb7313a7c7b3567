/*
 * confirm.c
 *    A slot's restart_lsn is how far its standby has flushed.
 *
 * The record is read after the node has prepared.  So a commit that did not wait was prepared before the
 * standby was recorded as catching up, and the position that it must then reach covers it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/slot.h"
#include "utils/builtins.h"

#include "grid/channel.h"
#include "grid/commit/durable.h"
#include "grid/commit/sessions.h"
#include "grid/standby/confirm.h"
#include "grid/standby/record.h"

/* Between two looks at the record, and the most that a rollback waits behind. */
#define MOMENT_MILLISECONDS 200

PG_FUNCTION_INFO_V1(aisle_node_confirm);

static bool slot_has(XLogRecPtr end, const void *name)
{
    ReplicationSlot *slot = SearchNamedReplicationSlot(name, true);

    if (!slot)
        return false;
    SpinLockAcquire(&slot->mutex);

    bool has = slot->data.restart_lsn >= end;

    SpinLockRelease(&slot->mutex);
    return has;
}

Datum aisle_node_confirm(PG_FUNCTION_ARGS)
{
    node_require_controller();
    PG_RETURN_BOOL(await_log(slot_has, GetFlushRecPtr(NULL), TextDatumGetCString(PG_GETARG_DATUM(0)),
                             deadline_in(MOMENT_MILLISECONDS)));
}

char *confirm_statement(const char *slot)
{
    return psprintf("SELECT aisle.node_confirm(%s)", quote_literal_cstr(slot));
}

/* NULL if there is nothing to wait for. */
static char *next_question(const NodeAddress *address, bool has_waited)
{
    const ServerRecord *record = server_record_of(address);

    if (strcmp(record->primary, address->moved_to) != 0)
        raise_node_replaced(address->name);
    if (has_waited && record->state == STANDBY_BEHIND)
        ereport(WARNING, errmsg("node \"%s\" goes on without its standby", address->name),
                errdetail("The standby has been silent for aisle.standby_timeout, and cannot be promoted "
                          "until it has caught up."));
    if (!server_record_is_awaited(record))
        return NULL;
    if (has_waited)
        worker_wake();
    return confirm_statement(record->slot);
}

static bool says_yes(const PGresult *answer)
{
    return *PQgetvalue(answer, 0, 0) == 't';
}

void standby_confirm(Link *link)
{
    const char *question = next_question(&link->address, false);

    while (question && !says_yes(link_run(link, question)))
        question = next_question(&link->address, true);
}

void node_rely_on(NodeId node)
{
    channel_for(node)->is_relied_on = true;
}

static NodeRequest *ask(Channel *channel, bool has_waited)
{
    NodeAddress address = address_at(node_address(grid_node(channel->node)), channel->moved_to);
    const char *question = next_question(&address, has_waited);

    if (question && !channel->link)
        raise_node_lost(address.name, true, "Its standby may lack what the transaction has read.");
    return question ? request_send_plain(channel, question) : NULL;
}

void standbys_confirm(List *channels)
{
    if (server_records_list() == NIL)
        return;
    for (bool has_waited = false; channels != NIL; has_waited = true) {
        List *requests = NIL;
        ListCell *cell;

        foreach (cell, channels) {
            NodeRequest *request = ask(lfirst(cell), has_waited);

            if (request)
                requests = lappend(requests, request);
        }
        channels = NIL;
        foreach (cell, requests) {
            NodeRequest *request = lfirst(cell);

            if (!says_yes(node_next(request)))
                channels = lappend(channels, request->channel);
            node_finish(request);
        }
    }
}
