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

/* The first of them to take a connection, or -1. */
static int first_to_answer(const NodeId *nodes, int count, TimestampTz deadline)
{
    Link **links = palloc(count * sizeof *links), **waited = palloc(count * sizeof *waited);
    int first = -1, left;

    for (int i = 0; i < count; i++)
        links[i] = begin_probe(nodes[i]);
    do {
        left = 0;
        for (int i = 0; i < count; i++) {
            if (links[i]->state == LINK_UP)
                first = i;
            else if (links[i]->state == LINK_CONNECTING)
                waited[left++] = links[i];
        }
    } while (first < 0 && left > 0 && links_wait(waited, left, deadline));
    for (int i = 0; i < count; i++)
        link_close(links[i]);
    return first;
}

int node_that_answers(const NodeId *nodes, int count, int preferred)
{
    Probe *probe = &probes[nodes[preferred]];

    if (count == 1 || channel_is_open(nodes[preferred]))
        return preferred;
    if (GetCurrentTimestamp() >= probe->avoided_until) {
        if (first_to_answer(&nodes[preferred], 1, deadline_in(HEAD_START_MILLISECONDS)) == 0)
            return preferred;
        probe->avoided_until = deadline_in(AVOID_MILLISECONDS);
    }
    for (int i = 0; i < count; i++)
        if (channel_is_open(nodes[i]))
            return i;

    int first = first_to_answer(nodes, count, 0);

    return first < 0 ? preferred : first;
}
