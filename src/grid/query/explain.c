/*
 * explain.c
 *    Shows which nodes an exchange reads from, and what each of them did.
 */
#include "postgres.h"

#include "grid/placement.h"
#include "grid/query/exchange.h"
#include "grid/query/node_set.h"
#include "grid/query/ranges.h"
#include "pg/explain.h"

static const NodeRun *run_on(const OperatorCounts *counts, int node)
{
    ListCell *cell;

    foreach (cell, counts->node_runs)
        if (((NodeRun *)lfirst(cell))->node == node)
            return lfirst(cell);
    return NULL;
}

static void show_run(const NodeRun *run, ExplainState *explain)
{
    const char *name = NameStr(grid_node(run->node)->name);

    if (explain->format == EXPLAIN_FORMAT_TEXT) {
        ExplainPropertyText(
            psprintf("Node %s", name),
            psprintf("rows=" UINT64_FORMAT "%s%s", run->rows,
                     run->rows_inserted > 0 ? psprintf(" inserted=" UINT64_FORMAT, run->rows_inserted) : "",
                     explain->timing ? psprintf(" time=%.3f ms", run->milliseconds) : ""),
            explain);
        return;
    }
    ExplainOpenGroup("Node Run", NULL, true, explain);
    ExplainPropertyText("Node", name, explain);
    ExplainPropertyUInteger("Rows", NULL, run->rows, explain);
    ExplainPropertyUInteger("Rows Inserted", NULL, run->rows_inserted, explain);
    if (explain->timing)
        ExplainPropertyFloat("Time", "ms", run->milliseconds, 3, explain);
    ExplainCloseGroup("Node Run", NULL, true, explain);
}

/* Without ANALYZE, only the plan's own constants prune. */
static Bitmapset *nodes_read(const Rel *exchange, const OperatorCounts *counts, bool has_run)
{
    Bitmapset *nodes = NULL;
    ListCell *cell;

    foreach (cell, counts->node_runs)
        nodes = bms_add_member(nodes, ((NodeRun *)lfirst(cell))->node);
    return has_run ? nodes : nodes_with_rows(exchange, NULL);
}

static void show_sources(const Rel *exchange, const OperatorCounts *counts, ExplainState *explain)
{
    const Bitmapset *nodes = nodes_read(exchange, counts, explain->analyze);
    List *names = NIL;

    for (int node = -1; (node = bms_next_member(nodes, node)) >= 0;)
        names = lappend(names, (char *)NameStr(grid_node((NodeId)node)->name));
    ExplainPropertyList("Nodes", names || explain->format != EXPLAIN_FORMAT_TEXT ? names : list_make1("none"),
                        explain);
    ExplainPropertyInteger("Nodes Pruned", NULL,
                           placement_of(exchange->source_site)->node_count - list_length(names), explain);
    if (!explain->analyze)
        return;
    ExplainOpenGroup("Node Runs", "Node Runs", false, explain);
    for (int node = -1; (node = bms_next_member(nodes, node)) >= 0;)
        show_run(run_on(counts, node), explain);
    ExplainCloseGroup("Node Runs", "Node Runs", false, explain);
}

static void show_ranges(const OperatorCounts *counts, ExplainState *explain)
{
    bool overlapped = false;
    ListCell *cell;

    foreach (cell, counts->node_runs)
        overlapped |= ((NodeRun *)lfirst(cell))->ranges_overlapped;
    ExplainPropertyText("Ranges", overlapped ? "overlapping" : "disjoint", explain);
}

void explain_exchange(const Rel *exchange, const OperatorCounts *counts, ExplainState *explain)
{
    if (explain->analyze && ranges_are_awaited(exchange))
        show_ranges(counts, explain);
    if (exchange->source != FROM_CONTROLLER)
        show_sources(exchange, counts, explain);
    if (explain->analyze)
        ExplainPropertyUInteger("Bytes Moved", NULL, counts->moved_bytes, explain);
}
