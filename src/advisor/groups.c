/*
 * groups.c
 *    Chooses how many nodes, and which, take a table that comes from the controller.
 */
#include "postgres.h"

#include <math.h>

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advisor/scheme.h"
#include "grid/groups.h"

static KnownGroup *group_make(const char *name, Bitmapset *nodes, bool is_new)
{
    KnownGroup *group = palloc(sizeof(KnownGroup));

    *group = (KnownGroup){name, nodes, is_new};
    return group;
}

void find_groups(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, grid_node_count() > 0 ? grid_groups() : NIL) {
        const NodeGroup *group = lfirst(cell);

        advisor->groups =
            lappend(advisor->groups, group_make(pstrdup(NameStr(group->name)), group_nodes(group), false));
    }
}

const KnownGroup *group_named(const Advisor *advisor, const char *name)
{
    ListCell *cell;

    foreach (cell, advisor->groups)
        if (strcmp(((KnownGroup *)lfirst(cell))->name, name) == 0)
            return lfirst(cell);
    return NULL;
}

static double rows_on(const Advisor *advisor, int node)
{
    double rows = 0;
    ListCell *cell;

    foreach (cell, advisor->tables) {
        const Bitmapset *nodes = head_scheme(lfirst(cell), SUPPOSED)->nodes;

        rows += bms_is_member(node, nodes) ? ((Table *)lfirst(cell))->rows / bms_num_members(nodes) : 0;
    }
    return rows;
}

Bitmapset *emptiest_nodes(const Advisor *advisor, const Bitmapset *among, int count)
{
    Bitmapset *nodes = bms_copy(among);
    double rows[MAX_NODES + 1];

    if (bms_num_members(nodes) <= count)
        return nodes;
    for (int node = -1; (node = bms_next_member(nodes, node)) >= 0;)
        rows[node] = rows_on(advisor, node);
    while (bms_num_members(nodes) > count) {
        int fullest = bms_next_member(nodes, -1);

        for (int node = fullest; (node = bms_next_member(nodes, node)) >= 0;)
            fullest = rows[node] >= rows[fullest] ? node : fullest;
        nodes = bms_del_member(nodes, fullest);
    }
    return nodes;
}

/* The user may keep a group for certain tables, so none is shared but the default one. */
const KnownGroup *group_for(const Advisor *advisor, const Table *table, double rows)
{
    const KnownGroup *all = group_named(advisor, DEFAULT_GROUP);
    int most = Min(bms_num_members(all->nodes), MOST_TABLE_NODES);
    int count = (int)Min(Max(floor(rows / (advisor->node_rows * LEAST_NODE_SHARE)), 2), most);

    if (count == bms_num_members(all->nodes) || !superuser())
        return all;
    for (int number = 1;; number++) {
        char *name = makeObjectName(get_rel_name(table->id), "nodes", psprintf("%d", number));
        const KnownGroup *known = group_named(advisor, name);

        if (!known)
            return group_make(name, emptiest_nodes(advisor, all->nodes, count), true);
        /* As after a run that was interrupted. */
        if (bms_num_members(known->nodes) == count)
            return known;
    }
}

char *suppose_group(Advisor *advisor, const KnownGroup *group)
{
    StringInfo nodes = makeStringInfo();

    for (int node = -1; (node = bms_next_member(group->nodes, node)) >= 0;)
        appendStringInfo(nodes, "%s%s", nodes->len ? ", " : "",
                         quote_literal_cstr(NameStr(grid_node((NodeId)node)->name)));
    advisor->groups = lappend(advisor->groups, group_make(group->name, group->nodes, false));
    return psprintf("CALL aisle.create_group(%s, ARRAY[%s])", quote_literal_cstr(group->name), nodes->data);
}
