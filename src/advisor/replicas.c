/*
 * replicas.c
 *    Copies, on a grid's nodes, of the tables that queries broadcast, or would once other tables have moved.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "advisor/scheme.h"
#include "pg/catalog.h"

/* The smaller table of a join is taken to be broadcast if the other has this many times its rows. */
#define BROADCAST_RATIO 10

static bool is_sent_to(const Advisor *advisor, const Table *table, const Table *target)
{
    ListCell *shape, *cell;

    foreach (shape, advisor->shapes) {
        foreach (cell, ((Shape *)lfirst(shape))->logged->description.uses) {
            const ColumnUse *use = lfirst(cell);

            if (use->kind == USE_JOIN &&
                ((use->column.table == table->id && use->other.table == target->id) ||
                 (use->column.table == target->id && use->other.table == table->id)) &&
                join_moves_rows(lfirst(shape), table, target, SUPPOSED))
                return true;
        }
    }
    return false;
}

/* One on the controller may be sent as part of a join, and not itself be joined to the target. */
static bool will_be_broadcast(const Advisor *advisor, const Table *table, const Table *target)
{
    if (table->broadcast_to == target->id)
        return head_scheme(table, SUPPOSED)->kind == ON_CONTROLLER || is_sent_to(advisor, table, target);
    return (is_supposed_to_move(target) || is_supposed_to_move(table)) &&
           target->rows >= table->rows * BROADCAST_RATIO && is_sent_to(advisor, table, target);
}

/* The group whose nodes it is sent to, or NULL. */
static const char *broadcast_group(const Advisor *advisor, const Table *table)
{
    const Table *known = table_known(advisor, table->broadcast_to);
    const Placement *placement = table->broadcast_to ? placement_of(table->broadcast_to) : NULL;
    ListCell *cell;

    if (placement && !is_supposed_to_move(table) && !(known && is_supposed_to_move(known)))
        return placement->group ? NameStr(placement->group->name) : DEFAULT_GROUP;
    foreach (cell, advisor->tables) {
        const Table *target = lfirst(cell);
        const Scheme *head = head_scheme(target, SUPPOSED);

        if (head->kind != ON_CONTROLLER && will_be_broadcast(advisor, table, target))
            return head->group ? head->group : DEFAULT_GROUP;
    }
    return NULL;
}

static double replica_bytes(const Advisor *advisor, const Table *table, const char *group)
{
    return table->bytes * bms_num_members(group_named(advisor, group)->nodes);
}

void propose_replica(Advisor *advisor, Table *table, const char *group, char *statement)
{
    double bytes = replica_bytes(advisor, table, group);

    advisor->room -= bytes;
    table->is_replicated = true;
    weigh_shapes_on(advisor, table);
    propose(advisor, "replica", relation_sql(table->id), list_make1(statement),
            "With a copy on each node, queries need not send it there.")
        ->added_bytes = bytes;
}

void propose_replicas(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, advisor->tables) {
        Table *table = lfirst(cell);
        const char *group =
            table->may_be_indexed && !table->has_replica ? broadcast_group(advisor, table) : NULL;

        if (group && replica_bytes(advisor, table, group) <= advisor->room)
            propose_replica(advisor, table, group,
                            psprintf("CALL aisle.replicate(%s, %s)",
                                     quote_literal_cstr(relation_sql(table->id)), quote_literal_cstr(group)));
    }
}
