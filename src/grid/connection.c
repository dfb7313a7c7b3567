/*
 * connection.c
 *    Sends statements to nodes, and waits for them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "grid/channel.h"
#include "grid/commit/horizon.h"
#include "grid/commit/sessions.h"
#include "grid/commit/tick.h"
#include "pg/session.h"

uint64 node_requests_sent;
uint64 node_latest_request[MAX_NODES + 1];

NodeRequest *node_begin(NodeId node, const NodeStatement *statement)
{
    Channel *channel = channel_for(node);
    StringInfoData tick;

    transaction_check(channel, statement->access);
    initStringInfo(&tick);
    if (statement->access != NODE_ALONE)
        tick_write(&tick, statement);
    channel_resolve_doubts(channel);

    NodeRequest *request = request_create(channel);

    node_latest_request[node] = ++node_requests_sent;
    transaction_enclose(request, statement->access);
    if (tick.len > 0) {
        channel_send(request, &(NodeStatement){TICK_STATEMENT, .parameter_count = 1,
                                               .values = (const char *[]){tick.data}, .lengths = &tick.len,
                                               .formats = (int[]){1}, .prepare = true});
        request->preamble++;
    }
    pfree(tick.data);
    return request;
}

void node_send_ahead(NodeRequest *request, const NodeStatement *statement)
{
    Link *link = request->channel->link;
    List *channels = list_make1(request->channel);

    channel_send(request, statement);
    request->preamble++;
    link_flush(link);
    session_begin_wait();
    while (link->state == LINK_UP && link->wants_write)
        channels_wait(channels, 0);
    session_end_wait();
    list_free(channels);
    if (link->state == LINK_LOST)
        channel_disconnect(request->channel, link->problem);
    request_check(request);
}

NodeRequest *node_end(NodeRequest *request, const NodeStatement *statement)
{
    request->streams = statement->stream;
    channel_send(request, statement);
    request_dispatch(request);
    return request;
}

NodeRequest *node_send(NodeId node, const NodeStatement *statement)
{
    return node_end(node_begin(node, statement), statement);
}

static bool is_ready(NodeRequest *request)
{
    channel_receive(request->channel, request->streams ? request : NULL);
    if (request->is_enclosed)
        channel_check(request->channel);
    request_check(request);
    return request->is_done || (request->streams && request->results != NIL);
}

int node_wait_any(NodeRequest *const *requests, int count)
{
    for (bool has_waited = false;; has_waited = true) {
        List *channels = NIL;

        for (int i = 0; i < count; i++) {
            if (!requests[i])
                continue;
            if (is_ready(requests[i])) {
                session_end_wait();
                list_free(channels);
                return i;
            }
            channels = lappend(channels, requests[i]->channel);
        }
        if (channels == NIL)
            return -1;
        if (!has_waited)
            session_begin_wait();
        channels_wait(channels, 0);
        list_free(channels);
    }
}

PGresult *node_next(NodeRequest *request)
{
    PQclear(request->current);
    request->current = NULL;
    CHECK_FOR_INTERRUPTS();
    node_wait_any(&request, 1);
    if (request->results != NIL) {
        request->current = linitial(request->results);
        request->results = list_delete_first(request->results);
    }
    return request->current;
}

uint64 node_finish(NodeRequest *request)
{
    while (node_next(request))
        continue;

    uint64 processed = request->processed;

    request_free(request);
    return processed;
}

uint64 nodes_run(const NodeId *nodes, int count, const NodeStatement *statement)
{
    NodeRequest **requests = palloc(count * sizeof *requests);
    uint64 processed = 0;

    nodes_connect(nodes, count);
    for (int i = 0; i < count; i++)
        requests[i] = node_send(nodes[i], statement);
    for (int i; (i = node_wait_any(requests, count)) >= 0; requests[i] = NULL)
        processed += node_finish(requests[i]);
    pfree(requests);
    return processed;
}

int node_pin_formats(void)
{
    int level = NewGUCNestLevel();

    for (const PinnedSetting *setting = pinned_formats; setting->name; setting++)
        set_for_now(setting->name, setting->value);
    return level;
}

static int64 forget_below(NodeId node, int64 floor)
{
    NodeRequest *request = node_send(node, &(NodeStatement){forget_statement(floor), NODE_ALONE});
    int64 oldest = strtoi64(PQgetvalue(node_next(request), 0, 0), NULL, 10);

    node_finish(request);
    return oldest;
}

void nodes_release_history(const NodeId *nodes, int count)
{
    for (int i = 0; i < count; i++) {
        int64 oldest = forget_below(nodes[i], 0);

        if (TransactionIdIsValid(oldest_snapshot_in(MyDatabaseId)))
            return;
        forget_below(nodes[i], oldest);
    }
}
