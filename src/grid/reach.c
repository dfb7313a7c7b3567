/*
 * reach.c
 *    Tries connections, and remembers the outcome so that a frozen node is not waited for again and again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "grid/channel.h"
#include "grid/reach.h"

/* How long a node that is slow to answer keeps its turn, and for how long it then loses it. */
#define HEAD_START_MILLISECONDS 500
#define AVOID_MILLISECONDS 5000

typedef struct Probe {
    TimestampTz statement;
    bool answered;
    TimestampTz avoided_until;
} Probe;

static Probe probes[MAX_NODES + 1];

static Link *begin_probe(NodeId node)
{
    NodeAddress address = node_address(grid_node(node));

    return link_begin(&address, TO_NODE_SERVER, CurrentMemoryContext);
}

Bitmapset *nodes_answering(const NodeId *nodes, int count)
{
    Link **links = palloc(count * sizeof *links);
    Bitmapset *answering = NULL;
    int tried = 0;

    for (int i = 0; i < count; i++)
        if (probes[nodes[i]].statement != GetCurrentStatementStartTimestamp())
            links[tried++] = begin_probe(nodes[i]);
    links_connect(links, tried, 0);
    for (int i = 0; i < tried; i++) {
        probes[links[i]->address.id].statement = GetCurrentStatementStartTimestamp();
        probes[links[i]->address.id].answered = links[i]->state == LINK_UP;
        link_close(links[i]);
    }
    for (int i = 0; i < count; i++)
        if (probes[nodes[i]].answered)
            answering = bms_add_member(answering, i);
    return answering;
}

static bool answers_soon(NodeId node)
{
    if (channel_is_open(node))
        return true;
    if (GetCurrentTimestamp() < probes[node].avoided_until)
        return false;

    Link *link = begin_probe(node);

    links_connect(&link, 1, deadline_in(HEAD_START_MILLISECONDS));

    bool answers = link->state == LINK_UP;

    link_close(link);
    if (!answers)
        probes[node].avoided_until = deadline_in(AVOID_MILLISECONDS);
    return answers;
}

int node_that_answers(const NodeId *nodes, int count, int preferred)
{
    for (int i = 0; i < count && count > 1; i++)
        if (answers_soon(nodes[(preferred + i) % count]))
            return (preferred + i) % count;

    /* All are slow or down. */
    return count > 1 ? Max(bms_next_member(nodes_answering(nodes, count), -1), 0) : 0;
}
