/*
 * node_set.c
 *    Prunes each scan, and carries the sets up through the fragment.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "grid/query/node_set.h"
#include "grid/query/parcel.h"
#include "grid/query/prune.h"
#include "grid/query/spread.h"
#include "grid/reach.h"

static Bitmapset *nodes_at(const Placement *placement, const Bitmapset *places)
{
    Bitmapset *nodes = NULL;

    for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
        nodes = bms_add_member(nodes, placement->nodes[place]->id);
    return nodes;
}

static Bitmapset *nodes_of_site(Oid site)
{
    return nodes_at(placement_of(site), places_meeting(placement_of(site), NIL));
}

static Bitmapset *nodes_of_scan(const Rel *scan)
{
    List *conditions = NIL, *vars = NIL;
    ListCell *cell;

    for (; scan->kind != REL_GET; scan = scan->left)
        conditions = list_concat(conditions, scan->conditions);

    const Placement *placement = placement_of(get_site(scan));
    foreach (cell, scan->columns) {
        const Var *column = lfirst(cell);

        vars = lappend(vars, makeVar(1, get_attribute_in(scan, foreach_current_index(cell), placement->table),
                                     column->vartype, column->vartypmod, column->varcollid, 0));
    }
    return nodes_at(placement, places_meeting(placement, replace_columns(conditions, scan->columns, vars)));
}

bool spares_nodes(Rel *get, List *conditions)
{
    const Placement *placement = placement_of(get_site(get));
    Rel *filter = rel_make(REL_FILTER, get, NULL);

    filter->conditions = conditions;
    return placement && bms_num_members(nodes_of_scan(filter)) < placement->node_count;
}

static Bitmapset *nodes_sent_to(const Rel *exchange, List *const *parcels)
{
    Bitmapset *places = NULL;
    ListCell *cell;

    foreach (cell, parcels ? *parcels : NIL)
        if (((Parcel *)lfirst(cell))->exchange == exchange->id)
            places = bms_add_member(places, ((Parcel *)lfirst(cell))->place);
    if (!parcels || (places && exchange->exchange == EXCHANGE_BROADCAST))
        return nodes_of_site(exchange->target_site);
    return nodes_at(placement_of(exchange->target_site), places);
}

/* A node's partial aggregate over no rows changes no result, so it need not be run either. */
static Bitmapset *nodes_below(const Rel *rel, List *const *parcels)
{
    check_stack_depth();
    if (rel->kind == REL_EXCHANGE)
        return nodes_sent_to(rel, parcels);
    if (rel_is_scan(rel))
        return nodes_of_scan(rel);

    Bitmapset *left = nodes_below(rel->left, parcels);
    if (!rel->right ||
        (rel->kind == REL_JOIN && (rel->join_type == JOIN_LEFT || rel->join_type == JOIN_ANTI)))
        return left;
    if (rel->kind == REL_UNION || rel->join_type == JOIN_FULL)
        return bms_join(left, nodes_below(rel->right, parcels));
    return bms_int_members(left, nodes_below(rel->right, parcels));
}

/* Sessions take a replica's copies in turn. */
static int own_turn(const Placement *site)
{
    return MyProcPid % site->node_count;
}

Bitmapset *nodes_with_rows(const Rel *exchange, List *const *parcels)
{
    const Placement *site = placement_of(exchange->source_site);

    if (exchange->source == FROM_ONE_NODE)
        return bms_make_singleton(site->node_ids[own_turn(site)]);
    return nodes_below(exchange->left, parcels);
}

Bitmapset *node_for_replica(const Rel *exchange)
{
    const Placement *site = placement_of(exchange->source_site);

    return bms_make_singleton(
        site->node_ids[node_that_answers(site->node_ids, site->node_count, own_turn(site))]);
}

/* Sockets and loopback addresses are all on the controller's host. */
static const char *host_of(NodeId node)
{
    const char *host = grid_node(node)->host;

    return strncmp(host, "127.", strlen("127.")) == 0 || strcmp(host, "localhost") == 0 ||
                   strcmp(host, "::1") == 0
               ? ""
               : host;
}

int *count_sharers(const Bitmapset *nodes)
{
    int count = bms_num_members(nodes), *sharers = palloc0(sizeof(int) * count);
    const char **hosts = palloc(sizeof(char *) * count);

    for (int i = 0, node = -1; i < count; i++) {
        node = bms_next_member(nodes, node);
        hosts[i] = host_of((NodeId)node);
    }
    for (int i = 0; i < count; i++)
        for (int other = 0; other < count; other++)
            sharers[i] += strcmp(hosts[i], hosts[other]) == 0;
    return sharers;
}
