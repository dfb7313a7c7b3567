/*
 * channel.c
 *    Opens and closes a backend's channels, and keeps track of their prepared statements.
 */
#include "postgres.h"

#include <poll.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "grid/channel.h"
#include "grid/commit/sessions.h"
#include "grid/commit/settle.h"
#include "grid/grid.h"
#include "grid/provision.h"
#include "pg/relation_watch.h"

#define MOST_PREPARED 256

List *used_channels;
uint64 node_bytes_moved;

static Channel *channels[MAX_NODES + 1];
static uint64 catalog_changes;

/* DDL may change the type of a prepared statement's result, which the node would refuse. */
static void on_relation_change(Datum unused, Oid relation)
{
    catalog_changes++;
}

void channels_init(void)
{
    watch_relations(on_relation_change);
}

static void refuse_impossible_use(void)
{
    if (IsolationIsSerializable())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot use a grid's nodes in a SERIALIZABLE transaction"),
                errhint("Use REPEATABLE READ, which holds across nodes."));
    if (RecoveryInProgress())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot use a grid's nodes from a standby of its controller"));
    if (IsParallelWorker())
        elog(ERROR, "a parallel worker cannot use a grid's nodes");
}

void channel_disconnect(Channel *channel, const char *why)
{
    char *loss = MemoryContextStrdup(TopTransactionContext, why);

    while (!dlist_is_empty(&channel->queue)) {
        NodeRequest *request = dlist_container(NodeRequest, in_queue, dlist_pop_head_node(&channel->queue));

        request->is_done = true;
        request->loss = loss;
        if (request->is_abandoned)
            request_free(request);
    }
    if (channel->levels != NIL && !channel->loss)
        channel->loss = loss;
    if (channel->link)
        link_close(channel->link);
    channel->link = NULL;
    channel->statements = NIL;
    channel->names_used = 0;
}

/* A node that has restarted leaves a goodbye and an end of file. */
static bool is_stale(Link *link, const GridNode *node)
{
    while (poll(&(struct pollfd){PQsocket(link->conn), POLLIN}, 1, 0) > 0)
        if (!PQconsumeInput(link->conn))
            return true;
    return link->state != LINK_UP || PQstatus(link->conn) != CONNECTION_OK ||
           strcmp(link->address.conninfo, node->conninfo) != 0;
}

/* A read that was cut short would delay the next one for longer than it takes to connect. */
static void drop_leftovers(Channel *channel)
{
    dlist_iter each;

    dlist_foreach (each, &channel->queue)
        if (!dlist_container(NodeRequest, in_queue, each.cur)->is_abandoned)
            return;
    if (!dlist_is_empty(&channel->queue) &&
        !channels_drain(list_make1(channel), deadline_in(GRACE_MILLISECONDS)))
        channel_disconnect(channel, "");
}

bool channel_is_open(NodeId node)
{
    Channel *channel = channels[node];

    return channel && channel->link && (channel->is_used || !is_stale(channel->link, grid_node(node)));
}

/* Before every request.  Row numbers that the old primary gave a transaction may mean others on the new. */
static void follow_promotion(Channel *channel, const GridNode *node)
{
    if (standbys_are_as_of(channel->standbys))
        return;

    uint64 version = standbys_version();
    const char *moved_to = node_address(node).moved_to;

    if (!channel->moved_to || strcmp(channel->moved_to, moved_to) != 0) {
        if (channel->is_used)
            raise_node_replaced(NameStr(node->name));
        channel_disconnect(channel, "");
        channel->moved_to = MemoryContextStrdup(TopMemoryContext, moved_to);
    }
    channel->standbys = version;
}

static Channel *use_channel(NodeId id)
{
    const GridNode *node = grid_node(id);

    if (!channels[id]) {
        channels[id] = MemoryContextAllocZero(TopMemoryContext, sizeof(Channel));
        channels[id]->node = id;
        dlist_init(&channels[id]->queue);
    }

    Channel *channel = channels[id];

    follow_promotion(channel, node);
    if (channel->levels == NIL)
        drop_leftovers(channel);
    if (!channel->is_used) {
        MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

        used_channels = lappend(used_channels, channel);
        channel->is_used = true;
        channel->name = node->name;
        MemoryContextSwitchTo(outer);
    }
    if (channel->link && channel->levels == NIL && dlist_is_empty(&channel->queue) &&
        is_stale(channel->link, node))
        channel_disconnect(channel, "");
    channel_check(channel);
    return channel;
}

static void begin_session(Link *link)
{
    link_send(link, psprintf("%s; SET SESSION AUTHORIZATION " SERVICE_ROLE "; " LIST_PREPARED,
                             attach_statement(&link->address)));
}

static void finish_beginning(Link *link)
{
    if (!settle_prepared(link, link_expect(link), 0))
        raise_node_lost(link->address.name, false, link->problem);
}

static void open_channels(List *closed)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle connect", ALLOCSET_SMALL_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    uint64 doubts = sessions_doubts();
    int count = list_length(closed);
    Link **links = palloc(count * sizeof *links);
    NodeAddress *addresses = palloc(count * sizeof *addresses);

    for (int i = 0; i < count; i++) {
        Channel *channel = list_nth(closed, i);

        addresses[i] = node_address(grid_node(channel->node));

        /* ALTER SERVER can take a node to a server that has another record. */
        if (strcmp(addresses[i].moved_to, channel->moved_to) != 0) {
            channel->standbys = 0;
            raise_node_replaced(addresses[i].name);
        }
        provide_node_database(&addresses[i]);
    }
    for (int i = 0; i < count; i++)
        links[i] = link_begin(&addresses[i], TO_NODE_DATABASE, context);
    links_connect(links, count, 0);
    for (int i = 0; i < count; i++)
        begin_session(links[i]);
    for (int i = 0; i < count; i++) {
        Channel *channel = list_nth(closed, i);

        finish_beginning(links[i]);
        PQenterPipelineMode(links[i]->conn);
        MemoryContextSetParent(links[i]->context, TopMemoryContext);
        channel->link = links[i];
        channel->doubts = doubts;
    }
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
}

void nodes_connect(const NodeId *nodes, int count)
{
    List *closed = NIL;

    refuse_impossible_use();
    for (int i = 0; i < count; i++) {
        Channel *channel = use_channel(nodes[i]);

        if (!channel->link)
            closed = list_append_unique_ptr(closed, channel);
    }
    if (closed != NIL)
        open_channels(closed);
    list_free(closed);
}

Channel *channel_for(NodeId node)
{
    nodes_connect(&node, 1);
    return channels[node];
}

/* On a second link, for this one may be inside a transaction. */
void channel_resolve_doubts(Channel *channel)
{
    uint64 doubts = sessions_doubts();

    if (doubts == channel->doubts)
        return;

    Link *link = link_open(&channel->link->address, TO_NODE_DATABASE);

    begin_session(link);
    finish_beginning(link);
    link_close(link);
    channel->doubts = doubts;
}

/* PQcancel() would block the process if the node were frozen or cut off. */
void channel_cancel(Channel *channel, TimestampTz deadline)
{
    Link *link = link_begin(&channel->link->address, TO_NODE_SERVER, CurrentMemoryContext);

    links_connect(&link, 1, deadline);
    link_try(link, psprintf("SELECT pg_cancel_backend(%d)", PQbackendPID(channel->link->conn)), deadline);
    link_close(link);
}

static bool has_text(const PreparedText *prepared, const NodeStatement *statement)
{
    return prepared->parameter_count == statement->parameter_count &&
           strcmp(prepared->sql, statement->sql) == 0 && !prepared->types == !statement->types &&
           (!prepared->types ||
            memcmp(prepared->types, statement->types, statement->parameter_count * sizeof(Oid)) == 0);
}

static void forget_statements(NodeRequest *request)
{
    Channel *channel = request->channel;

    if (channel->names_used > 0)
        channel_send_preamble(request, "DEALLOCATE ALL");
    list_free_deep(channel->statements);
    channel->statements = NIL;
    channel->names_used = 0;
    channel->catalog_changes = catalog_changes;
}

static PreparedText *add_statement(NodeRequest *request, const NodeStatement *statement)
{
    static uint32 names;
    Channel *channel = request->channel;
    size_t type_bytes = statement->types ? statement->parameter_count * sizeof(Oid) : 0;
    MemoryContext outer = MemoryContextSwitchTo(channel->link->context);
    PreparedText *prepared = palloc0(sizeof *prepared + type_bytes + strlen(statement->sql) + 1);

    prepared->sql = memcpy((char *)(prepared + 1) + type_bytes, statement->sql, strlen(statement->sql));
    prepared->parameter_count = statement->parameter_count;
    prepared->types = statement->types ? memcpy(prepared + 1, statement->types, type_bytes) : NULL;
    snprintf(prepared->name, sizeof prepared->name, "s%u", names++);
    channel->statements = lappend(channel->statements, prepared);
    channel->names_used++;
    MemoryContextSwitchTo(TopTransactionContext);
    request->preparing = lappend(request->preparing, prepared);
    MemoryContextSwitchTo(outer);

    PQsendPrepare(channel->link->conn, prepared->name, prepared->sql, prepared->parameter_count,
                  prepared->types);
    request->preamble++;
    node_bytes_moved += strlen(prepared->sql);
    return prepared;
}

/* NULL if the statement must go unprepared this time. */
static const PreparedText *find_statement(NodeRequest *request, const NodeStatement *statement)
{
    Channel *channel = request->channel;
    ListCell *cell;

    if (channel->catalog_changes != catalog_changes || channel->names_used >= MOST_PREPARED) {
        /* Requests in flight point into the list. */
        if (dlist_head_node(&channel->queue) != &request->in_queue || request->preparing != NIL)
            return NULL;
        forget_statements(request);
    }
    foreach (cell, channel->statements) {
        const PreparedText *prepared = lfirst(cell);

        if (has_text(prepared, statement))
            return prepared->is_ready ? prepared : NULL;
    }
    return add_statement(request, statement);
}

void channel_send(NodeRequest *request, const NodeStatement *statement)
{
    Link *link = request->channel->link;
    const PreparedText *prepared = statement->prepare ? find_statement(request, statement) : NULL;
    int count = statement->parameter_count;

    if (!(prepared ? PQsendQueryPrepared(link->conn, prepared->name, count, statement->values,
                                         statement->lengths, statement->formats, statement->binary)
                   : PQsendQueryParams(link->conn, statement->sql, count, statement->types, statement->values,
                                       statement->lengths, statement->formats, statement->binary)))
        link_lose(link, NULL);
    node_bytes_moved += strlen(prepared ? prepared->name : statement->sql);
    for (int i = 0; i < count; i++)
        if (statement->values[i])
            node_bytes_moved += statement->formats && statement->formats[i] ? (size_t)statement->lengths[i]
                                                                            : strlen(statement->values[i]);
}

void channel_send_preamble(NodeRequest *request, const char *sql)
{
    channel_send(request, &(NodeStatement){sql});
    request->preamble++;
}
