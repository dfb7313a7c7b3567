/*
 * destination.c
 *    Routes a row by its own values, or else asks where its parent is going.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "grid/table/destination.h"
#include "grid/table/family.h"
#include "grid/table/router.h"

static void route(Relation relation, const Placement *placement, Replies *rows, TupleTableSlot *slot,
                  NodeId *nodes)
{
    Router *router = router_create(relation, placement);

    for (int64 i = 0; i < replies_count(rows); i++) {
        const RemoteRow *row = replies_at(rows, i);

        if (row->head.length > 0) {
            remote_row_store(row, placement->table, slot);
            nodes[i] = placement->node_ids[router_place(router, slot)];
        }
    }
    if (router->context)
        FreeExprContext(router->context, true);
}

/* A snapshot, unlike a dirty probe, finds a parent once though a batch is moving it. */
static void follow(Relation relation, const Placement *placement, Replies *rows, TupleTableSlot *slot,
                   NodeId *nodes)
{
    Relation parent = table_open(placement->parent, RowShareLock);
    const Placement *above = placement_of(placement->parent);
    Keys keys = {relation, placement->child_columns, new_rows_create(CurrentMemoryContext)};

    for (int64 i = 0; above && i < replies_count(rows); i++) {
        const RemoteRow *row = replies_at(rows, i);

        if (row->head.length > 0)
            remote_row_store(row, placement->table, slot);
        family_note_key(&keys.rows, slot, row->head.length > 0 ? keys.columns : NIL);
    }
    if (above) {
        PushActiveSnapshot(GetLatestSnapshot());

        Replies *parents =
            fetch_parents(parent, placement->parent_columns, &keys, destination_needs_values(above));
        const NodeId *theirs = destinations_of(parent, above, parents);

        for (int64 i = 0; i < replies_count(parents); i++)
            nodes[replies_at(parents, i)->head.probe] = theirs[i];
        replies_free(parents);
        PopActiveSnapshot();
    }
    table_close(parent, NoLock);
}

NodeId *destinations_of(Relation relation, const Placement *placement, Replies *rows)
{
    NodeId *nodes = palloc(replies_count(rows) * sizeof *nodes);

    check_stack_depth();
    for (int64 i = 0; i < replies_count(rows); i++)
        nodes[i] = placement->node_ids[place_of_heir(placement, replies_at(rows, i)->place)];
    if (!destination_needs_values(placement) || replies_count(rows) == 0)
        return nodes;

    TupleTableSlot *slot = table_slot_create(relation, NULL);

    if (placement->rule->kind == PLACED_WITH_PARENT)
        follow(relation, placement, rows, slot, nodes);
    else
        route(relation, placement, rows, slot, nodes);
    ExecDropSingleTupleTableSlot(slot);
    return nodes;
}
