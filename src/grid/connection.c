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

/* libpq moves all that is unsent after each write to the socket, so it must not hold much. */
#define COPY_PIECE_BYTES ((size_t)512 * 1024)

static void check_both(const NodeRequest *request)
{
    if (request->is_enclosed)
        channel_check(request->channel);
    request_check(request);
}

static void await_output(Channel *channel)
{
    List *channels = list_make1(channel);

    session_begin_wait();
    for (channel_receive(channel, NULL); channel->link && channel->link->wants_write;
         channel_receive(channel, NULL))
        channels_wait(channels, 0);
    session_end_wait();
    list_free(channels);
}

static void await_all(List *channels)
{
    ListCell *cell;

    session_begin_wait();
    channels_drain(channels, 0);
    session_end_wait();
    foreach (cell, channels)
        channel_check(lfirst(cell));
}

/* Writes that nobody waits for must not pile up, nor their answers go unread. */
static void make_way(Channel *channel)
{
    if (dlist_is_empty(&channel->queue))
        return;

    NodeRequest *last = dlist_tail_element(NodeRequest, in_queue, &channel->queue);

    if (last->takes_data)
        elog(ERROR, "node \"%s\" is in the middle of a COPY", NameStr(channel->name));
    if (last->is_copy)
        await_all(list_make1(channel));
    else if (channel->link->wants_write)
        await_output(channel);
    else if (last->is_closed && PQconsumeInput(channel->link->conn))
        channel_receive(channel, NULL);
}

/* Leaves the statement itself to the caller. */
uint64 node_requests_sent;
uint64 node_latest_request[MAX_NODES + 1];

static NodeRequest *begin_request(NodeId node, const NodeStatement *statement)
{
    Channel *channel = channel_for(node);
    StringInfoData tick;

    make_way(channel);
    if (!channel->link || channel->failed)
        channel_for(node);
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

NodeRequest *node_send(NodeId node, const NodeStatement *statement)
{
    NodeRequest *request = begin_request(node, statement);

    request->streams = statement->stream;
    channel_send(request, statement);
    request_dispatch(request);
    return request;
}

static bool is_ready(NodeRequest *request)
{
    channel_receive(request->channel, request->streams ? request : NULL);
    check_both(request);
    return request->is_done || (request->streams && request_has_result(request));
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
    request->current = request_take_result(request);
    return request->current;
}

static void end_data(NodeRequest *request)
{
    Channel *channel = request->channel;

    if (!request->takes_data)
        return;
    request->takes_data = false;
    if (PQputCopyEnd(channel->link->conn, NULL) != 1)
        link_lose(channel->link, NULL);
    link_flush(channel->link);
}

uint64 node_finish(NodeRequest *request)
{
    end_data(request);
    while (node_next(request))
        continue;

    uint64 processed = request->processed;

    request_free(request);
    return processed;
}

void node_close(NodeRequest *request)
{
    end_data(request);
    if (!request->is_enclosed)
        request_abandon(request);
    else if (request->is_done && request->channel->failed != request)
        request_free(request);
    else
        request_drop_results(request);
}

void nodes_flush(void)
{
    List *channels = NIL;
    dlist_iter each;

    dlist_foreach (each, &open_requests) {
        NodeRequest *request = dlist_container(NodeRequest, in_transaction, each.cur);

        if (request->writes && request->is_closed && !request->is_abandoned)
            channels = list_append_unique_ptr(channels, request->channel);
    }
    await_all(channels);
    list_free(channels);
}

PGresult *node_query(NodeId node, const NodeStatement *statement)
{
    NodeStatement whole = *statement;

    whole.stream = false;

    NodeRequest *request = node_send(node, &whole);
    PGresult *result = result_adopt(node_next(request));

    request->current = NULL;
    node_finish(request);
    return result;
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

/* A pipeline cannot hold a COPY, so the tick goes first, and lasts into the transaction's next statement. */
NodeRequest *node_copy_in(NodeId node, const NodeStatement *statement)
{
    NodeStatement write = *statement;

    write.access = NODE_WRITE;

    NodeRequest *request = begin_request(node, &write);
    Channel *channel = request->channel;
    List *channels = list_make1(channel);

    request_dispatch(request);
    node_finish(request);
    PQexitPipelineMode(channel->link->conn);
    request = request_create(channel);
    request->is_copy = request->is_enclosed = request->writes = true;
    link_send(channel->link, statement->sql);
    session_begin_wait();
    while (!is_ready(request) && !request->takes_data)
        channels_wait(channels, 0);
    session_end_wait();
    list_free(channels);
    return request;
}

void node_copy_put(NodeRequest *request, const void *data, size_t length)
{
    Channel *channel = request->channel;

    for (size_t done = 0, piece; done < length; done += piece) {
        if (request->unflushed >= COPY_PIECE_BYTES) {
            await_output(channel);
            request->unflushed = 0;
        }
        check_both(request);
        piece = Min(length - done, COPY_PIECE_BYTES);
        if (PQputCopyData(channel->link->conn, (const char *)data + done, (int)piece) != 1)
            link_lose(channel->link, NULL);
        request->unflushed += piece;
        if (request->unflushed >= COPY_PIECE_BYTES)
            link_flush(channel->link);
    }
    node_bytes_moved += length;
}

int node_pin_formats(void)
{
    int level = NewGUCNestLevel();

    for (const PinnedSetting *setting = pinned_formats; setting->name; setting++)
        set_config_option(setting->name, setting->value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                          false);
    return level;
}

void nodes_release_history(const NodeId *nodes, int count)
{
    for (int i = 0; i < count; i++) {
        PGresult *oldest = node_query(nodes[i], &(NodeStatement){forget_statement(0), NODE_ALONE});

        if (TransactionIdIsValid(oldest_snapshot_in(MyDatabaseId)))
            return;
        node_query(nodes[i], &(NodeStatement){forget_statement(strtoi64(PQgetvalue(oldest, 0, 0), NULL, 10)),
                                              NODE_ALONE});
    }
}
