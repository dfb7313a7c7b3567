/*
 * receive.c
 *    The life of a request, and the sorting of a channel's results among its requests.
 *
 * A node's failure is only recorded here, so these functions serve while a transaction ends too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "grid/channel.h"
#include "grid/commit/sessions.h"

dlist_head open_requests = DLIST_STATIC_INIT(open_requests);

NodeRequest *request_create(Channel *channel)
{
    NodeRequest *request = MemoryContextAllocZero(TopTransactionContext, sizeof *request);

    request->channel = channel;
    request->level = GetCurrentTransactionNestLevel();
    dlist_push_tail(&channel->queue, &request->in_queue);
    dlist_push_tail(&open_requests, &request->in_transaction);
    return request;
}

static void drop_results(NodeRequest *request)
{
    ListCell *cell;

    foreach (cell, request->results)
        PQclear(lfirst(cell));
    list_free(request->results);
    PQclear(request->current);
    request->results = NIL;
    request->current = NULL;
    if (request->channel->failed == request)
        request->channel->failed = NULL;
}

void request_free(NodeRequest *request)
{
    drop_results(request);
    PQclear(request->error);
    dlist_delete(&request->in_transaction);
    pfree(request);
}

void request_abandon(NodeRequest *request)
{
    request->is_abandoned = true;
    if (!request->is_done && !request->is_dispatched)
        request_dispatch(request);
    if (request->is_done)
        request_free(request);
    else
        drop_results(request);
}

void request_dispatch(NodeRequest *request)
{
    Link *link = request->channel->link;

    request->is_dispatched = true;
    if (!PQpipelineSync(link->conn))
        link_lose(link, NULL);
    link_flush(link);
}

NodeRequest *request_send_plain(Channel *channel, const char *sql)
{
    NodeRequest *request = request_create(channel);

    channel_send(request, &(NodeStatement){sql});
    request_dispatch(request);
    return request;
}

static void finish_request(NodeRequest *request)
{
    Channel *channel = request->channel;
    ListCell *cell;

    foreach (cell, request->preparing) {
        PreparedText *prepared = lfirst(cell);

        prepared->is_ready = true;
        if (request->error) {
            channel->statements = list_delete_ptr(channel->statements, prepared);
            pfree(prepared);
        }
    }
    list_free(request->preparing);

    dlist_delete(&request->in_queue);
    request->is_done = true;
    if (request->is_abandoned)
        request_free(request);
}

static void note_error(NodeRequest *request, PGresult *error)
{
    Channel *channel = request->channel;
    const char *severity = PQresultErrorField(error, PG_DIAG_SEVERITY_NONLOCALIZED);

    if (!severity || strcmp(severity, "ERROR") != 0)
        link_lose(channel->link, PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY));
    if (request->error || channel->link->state == LINK_LOST) {
        PQclear(error);
        return;
    }
    request->error = error;
    if (request->is_enclosed && !request->is_abandoned && !channel->failed)
        channel->failed = request;
}

static void count_bytes(const PGresult *result)
{
    for (int row = 0; row < PQntuples(result); row++)
        for (int column = 0; column < PQnfields(result); column++)
            node_bytes_moved += sizeof(int32) + PQgetlength(result, row, column);
}

static void keep_result(NodeRequest *request, PGresult *result)
{
    bool is_row = PQresultStatus(result) == PGRES_SINGLE_TUPLE;

    count_bytes(result);
    if (!is_row) {
        request->processed = strtou64(PQcmdTuples(result), NULL, 10);
        request->was_rolled_back = strcmp(PQcmdStatus(result), "ROLLBACK") == 0;
    }
    if (request->is_abandoned || (request->streams && !is_row && PQntuples(result) == 0)) {
        PQclear(result);
    } else {
        MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

        request->results = lappend(request->results, result);
        MemoryContextSwitchTo(outer);
    }
}

static void receive_result(NodeRequest *request)
{
    PGconn *conn = request->channel->link->conn;
    PGresult *result = PQgetResult(conn);
    ExecStatusType status = PQresultStatus(result);

    if (!result) {
        if (--request->preamble == 0 && request->streams)
            PQsetSingleRowMode(conn);
    } else if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
        note_error(request, result);
    } else if (request->preamble <= 0 &&
               (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE)) {
        keep_result(request, result);
    } else {
        PQclear(result);
        if (status == PGRES_PIPELINE_SYNC)
            finish_request(request);
    }
}

void channel_receive(Channel *channel, const NodeRequest *reader)
{
    while (!dlist_is_empty(&channel->queue) && !(reader && reader->results != NIL)) {
        NodeRequest *head = dlist_head_element(NodeRequest, in_queue, &channel->queue);
        Link *link = channel->link;

        if (!PQisBusy(link->conn) && PQstatus(link->conn) == CONNECTION_OK && link->state == LINK_UP) {
            receive_result(head);
            continue;
        }
        if (PQstatus(link->conn) == CONNECTION_BAD)
            link_lose(link, NULL);
        if (link->state == LINK_LOST)
            channel_disconnect(channel, link->problem);
        return;
    }
}

bool channels_wait(List *channels, TimestampTz deadline)
{
    Link **links = palloc(list_length(used_channels) * sizeof *links);
    int count = 0;
    ListCell *cell;

    foreach (cell, used_channels) {
        Channel *channel = lfirst(cell);
        Link *link = channel->link;

        if (link && ((link->wants_write && link->state == LINK_UP) || list_member_ptr(channels, channel)))
            links[count++] = link;
    }

    bool is_in_time = links_wait(links, count, deadline);

    pfree(links);
    if (!deadline && session_is_victim())
        ereport(ERROR, errcode(ERRCODE_T_R_DEADLOCK_DETECTED), errmsg("deadlock detected"),
                errdetail("The transactions wait for each other on more than one server of the grid."),
                errhint("See the controller's log for their processes."));
    return is_in_time;
}

bool channels_drain(List *channels, TimestampTz deadline)
{
    List *busy = list_copy(channels);
    ListCell *cell;

    for (bool is_in_time = true;; is_in_time = channels_wait(busy, deadline)) {
        foreach (cell, busy) {
            Channel *channel = lfirst(cell);

            channel_receive(channel, NULL);
            if (dlist_is_empty(&channel->queue))
                busy = foreach_delete_current(busy, cell);
            else if (!deadline)
                channel_check(channel);
        }
        if (busy == NIL || !is_in_time)
            return busy == NIL;
    }
}

void request_check(const NodeRequest *request)
{
    if (request->error)
        raise_node_error(NameStr(request->channel->name), request->error);
    if (request->loss)
        raise_node_lost(NameStr(request->channel->name), true, request->loss);
}

void channel_check(const Channel *channel)
{
    if (channel->failed)
        request_check(channel->failed);
    if (channel->loss)
        raise_node_lost(NameStr(channel->name), true, channel->loss);
}
