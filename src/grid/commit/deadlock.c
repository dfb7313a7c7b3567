/*
 * deadlock.c
 *    Merges the wait graphs of the controller and its nodes, with the controller's process ids as vertices.
 *
 * The servers are asked one after another, so a cycle counts only if every edge of it is seen twice.  One
 * through a redistribution does not count, for that gives way by itself.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"

#include "grid/commit/deadlock.h"
#include "grid/commit/sessions.h"
#include "grid/link.h"

/* A link's application_name is "aisle" and the controller's process id. */
#define LIST_WAITS                                                                                           \
    "WITH session AS MATERIALIZED (SELECT pid, substr(application_name, 7) AS client, wait_event_type "      \
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ '^aisle \\d+$') "       \
    "SELECT waiter.client, holder.client FROM (SELECT client, unnest(pg_blocking_pids(pid)) AS blocker "     \
    "FROM session WHERE wait_event_type = 'Lock') AS waiter JOIN session AS holder ON holder.pid = blocker"

typedef struct Edge {
    int waiter;
    int holder;
} Edge;

static List *add_edge(List *edges, int waiter, int holder)
{
    Edge *edge = palloc(sizeof *edge);

    /* The node may not yet have noticed that a session's earlier link is closed. */
    if (waiter == holder || session_yields(waiter))
        return edges;
    *edge = (Edge){waiter, holder};
    return lappend(edges, edge);
}

static List *add_controller_edges(List *edges)
{
    for (int i = 0; i < MaxBackends; i++) {
        volatile PGPROC *process = &ProcGlobal->allProcs[i];
        int pid = process->pid;

        if (pid == 0 || !process->waitLock)
            continue;

        ArrayType *holders = DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(pid)));

        for (int j = 0; j < ArrayGetNItems(ARR_NDIM(holders), ARR_DIMS(holders)); j++)
            edges = add_edge(edges, pid, ((int32 *)ARR_DATA_PTR(holders))[j]);
    }
    return edges;
}

static int compare_edges(const ListCell *a, const ListCell *b)
{
    const Edge *left = lfirst(a), *right = lfirst(b);

    return left->waiter != right->waiter ? left->waiter - right->waiter : left->holder - right->holder;
}

/* Sorted. */
static List *collect_edges(List *links, int patience_ms)
{
    TimestampTz deadline = deadline_in(patience_ms);
    List *edges = NIL;
    ListCell *cell;

    foreach (cell, links)
        link_send(lfirst(cell), LIST_WAITS);
    foreach (cell, links) {
        const PGresult *result = link_receive(lfirst(cell), deadline);

        for (int row = 0; result && row < PQntuples(result); row++)
            edges = add_edge(edges, (int)strtol(PQgetvalue(result, row, 0), NULL, 10),
                             (int)strtol(PQgetvalue(result, row, 1), NULL, 10));
    }
    edges = add_controller_edges(edges);
    list_sort(edges, compare_edges);
    return edges;
}

static List *common_edges(List *first, List *second)
{
    List *common = NIL;

    for (int i = 0, j = 0; i < list_length(first) && j < list_length(second);) {
        int order = compare_edges(list_nth_cell(first, i), list_nth_cell(second, j));

        if (order == 0)
            common = lappend(common, list_nth(first, i));
        i += order <= 0;
        j += order >= 0;
    }
    return common;
}

/* Whether `from` waits for `to`, however indirectly.  `visited` ends as the sessions that were tried. */
static bool waits_for(List *edges, int from, int to, List **visited)
{
    ListCell *cell;

    *visited = lappend_int(*visited, from);
    foreach (cell, edges) {
        const Edge *edge = lfirst(cell);

        if (edge->waiter == from && (edge->holder == to || (!list_member_int(*visited, edge->holder) &&
                                                            waits_for(edges, edge->holder, to, visited)))) {
            return true;
        }
    }
    return false;
}

static int compare_newest_first(const ListCell *a, const ListCell *b)
{
    TimestampTz left = ((NodeWait *)lfirst(a))->since, right = ((NodeWait *)lfirst(b))->since;

    return (left < right) - (left > right);
}

static List *choose_victims(List *waits, List *edges)
{
    List *victims = NIL, *gone = NIL;
    ListCell *cell;

    foreach (cell, waits) {
        NodeWait *wait = lfirst(cell);
        List *visited = list_copy(gone);

        if (waits_for(edges, wait->pid, wait->pid, &visited)) {
            victims = lappend(victims, wait);
            gone = lappend_int(gone, wait->pid);
        }
    }
    return victims;
}

static char *describe_edges(List *edges)
{
    StringInfo text = makeStringInfo();
    ListCell *cell;

    foreach (cell, edges)
        appendStringInfo(text, "%sProcess %d waits for process %d.", text->len > 0 ? "\n" : "",
                         ((Edge *)lfirst(cell))->waiter, ((Edge *)lfirst(cell))->holder);
    return text->data;
}

void break_deadlocks(List *waits, List *links, int patience_ms)
{
    List *edges = collect_edges(links, patience_ms);
    ListCell *cell;

    list_sort(waits, compare_newest_first);
    if (choose_victims(waits, edges) == NIL)
        return;
    edges = common_edges(edges, collect_edges(links, patience_ms));
    foreach (cell, choose_victims(waits, edges)) {
        ereport(LOG,
                errmsg("breaking a deadlock across nodes at process %d", ((NodeWait *)lfirst(cell))->pid),
                errdetail_internal("%s", describe_edges(edges)));
        session_sacrifice(lfirst(cell));
    }
}
