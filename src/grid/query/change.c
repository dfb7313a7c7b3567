/*
 * change.c
 *    The rows that are changed never leave their nodes, so the other inputs come to them.  New rows must be
 *    made where they belong, with all the rows that they could collide with.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"

#include "grid/query/change.h"
#include "grid/query/insertion.h"
#include "grid/query/place.h"
#include "grid/table/index.h"
#include "grid/table/keys.h"

/* Copies that each met other writers by themselves could end up different. */
static bool nodes_act_alone(const Placement *placement)
{
    return placement->kind == PLACED_BY_HASH || placement->kind == PLACED_AT_RANDOM ||
           placement->kind == PLACED_BY_CRITERIA || placement->kind == PLACED_WITH_PARENT;
}

static bool rows_keep_places(const Router *router, const Bitmapset *updated)
{
    ListCell *cell;

    foreach (cell, router_fixed_columns(router))
        if (bms_is_member(lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber, updated))
            return false;
    return true;
}

/* Whether the fragment itself has the scan that gives this column. */
static bool scans_in_place(const Rel *rel, const Var *row)
{
    if (!rel || rel->kind == REL_EXCHANGE)
        return false;
    if (rel->kind == REL_GET)
        return bms_is_member(row->varno, columns_used(rel->columns));
    return scans_in_place(rel->left, row) || scans_in_place(rel->right, row);
}

static bool gather_suits(const Rel *gather, Relation table, const Router *router, const ChangeQuery *change)
{
    ListCell *cell;

    while (gather->kind == REL_LET)
        gather = gather->left;
    if (gather->source != FROM_NODES ||
        (IsA(change->row, Var) && !scans_in_place(gather->left, (Var *)change->row)))
        return false;
    foreach (cell, change->inserted)
        if (!rows_are_in_place(table, lfirst(cell), gather))
            return false;
    return change->inserted == NIL || keys_on_many_nodes(router, table) == NIL;
}

Rel *place_change(Algebra *algebra, Rel *rel, List *outputs, Oid table, const ChangeQuery *change)
{
    const Placement *placement = placement_of(table);

    if (!nodes_act_alone(placement) || placement->is_moving)
        return NULL;

    Relation relation = table_open(table, NoLock);
    const Router *router = router_create(relation, placement);

    bool suits = rows_keep_places(router, change->updated) &&
                 (change->values == NIL || !indexes_need_controller(relation));

    rel = suits ? place_all_on_nodes(algebra, rel, outputs, table) : NULL;
    if (rel && !gather_suits(rel, relation, router, change))
        rel = NULL;
    table_close(relation, NoLock);
    return rel;
}
