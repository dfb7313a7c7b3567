/*
 * groups.c
 *    Writes aisle.grid_group and aisle.old_map.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"

#include "grid/groups.h"
#include "pg/own_table.h"

void groups_lock_to_change(void)
{
    table_close(own_table_open("grid_group", ExclusiveLock), NoLock);
}

void grid_note_change(void)
{
    CacheInvalidateRelcacheByRelid(own_table_id("grid_node"));
    CommandCounterIncrement();
}

static Datum id_array(const NodeId *ids, int count)
{
    Datum *values = palloc(count * sizeof *values);

    for (int i = 0; i < count; i++)
        values[i] = Int16GetDatum(ids[i]);
    return PointerGetDatum(construct_array(values, count, INT2OID, sizeof(int16), true, TYPALIGN_SHORT));
}

static void insert_map(const char *table_name, const NodeGroup *group)
{
    Relation table = own_table_open(table_name, RowExclusiveLock);
    NodeId members[MAX_NODES];

    own_table_insert(table,
                     (Datum[]){Int32GetDatum(group->id), NameGetDatum(&group->name),
                               id_array(group->nodes, group->node_count), id_array(group->slots, GROUP_SLOTS),
                               id_array(members, list_node_ids(group->members, members))});
    table_close(table, NoLock);
}

static void replace_group(int32 id, const NodeGroup *group)
{
    own_table_delete("grid_group", id);
    insert_map("grid_group", group);
    grid_note_change();
}

static int32 unused_id(void)
{
    int32 id = 1;
    ListCell *cell;

    foreach (cell, grid_maps())
        id = Max(id, ((NodeGroup *)lfirst(cell))->id + 1);
    return id;
}

static NodeGroup *copy_group(const NodeGroup *group)
{
    return memcpy(palloc(sizeof *group), group, sizeof *group);
}

static void take_members(NodeGroup *group, const Bitmapset *members)
{
    if (bms_is_empty(members))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a node group needs at least one node"));
    group->members = bms_copy(members);
}

static void deal_slots(NodeGroup *group)
{
    group->node_count = list_node_ids(group->members, group->nodes);
    for (int slot = 0, turn = 0; slot < GROUP_SLOTS;
         slot++, turn = turn + 1 < group->node_count ? turn + 1 : 0)
        group->slots[slot] = group->nodes[turn];
}

void group_create(const char *name, const Bitmapset *members)
{
    NodeGroup *group = palloc0(sizeof *group);

    group->id = unused_id();
    namestrcpy(&group->name, name);
    take_members(group, members);
    deal_slots(group);
    replace_group(group->id, group);
}

static bool is_map_of(const NodeGroup *map, const NodeGroup *group)
{
    return strcmp(NameStr(map->name), NameStr(group->name)) == 0;
}

void group_drop(const NodeGroup *group)
{
    own_table_delete("grid_group", group->id);
    grid_note_change();
}

bool group_has_tables(const NodeGroup *group)
{
    ListCell *cell;

    foreach (cell, grid_maps())
        if (is_map_of(lfirst(cell), group) && grid_group_has_tables(((NodeGroup *)lfirst(cell))->id))
            return true;
    return false;
}

Bitmapset *group_nodes(const NodeGroup *group)
{
    Bitmapset *nodes = NULL;

    for (int i = 0; i < group->node_count; i++)
        nodes = bms_add_member(nodes, group->nodes[i]);
    return nodes;
}

bool group_set_members(const NodeGroup *group, const Bitmapset *members)
{
    NodeGroup *changed = copy_group(group);

    take_members(changed, members);
    if (!group_has_tables(group))
        deal_slots(changed);
    replace_group(group->id, changed);
    return bms_equal(group_nodes(changed), members);
}

void group_set_map(const NodeGroup *group, const NodeId *slots)
{
    NodeGroup *changed = copy_group(group);

    changed->id = unused_id();
    changed->node_count = list_node_ids(group->members, changed->nodes);
    memcpy(changed->slots, slots, sizeof changed->slots);
    insert_map("old_map", group);
    replace_group(group->id, changed);
}

void groups_forget_old_maps(void)
{
    const List *maps = grid_maps();

    for (int i = list_length(grid_groups()); i < list_length(maps); i++)
        if (!grid_group_has_tables(((NodeGroup *)list_nth(maps, i))->id))
            own_table_delete("old_map", ((NodeGroup *)list_nth(maps, i))->id);
    grid_note_change();
}
