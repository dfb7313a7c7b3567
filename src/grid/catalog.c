/*
 * catalog.c
 *    A backend's copy of the nodes and groups.
 *
 * A change makes a new copy.  The old one is left to the transaction, which may still point into it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "grid/catalog.h"
#include "grid/conninfo.h"
#include "grid/grid.h"
#include "pg/own_table.h"
#include "pg/relation_watch.h"
#include "pg/routine.h"

typedef struct Catalog {
    MemoryContext context;
    Oid node_table;
    List *nodes;
    List *groups;
    List *maps;
} Catalog;

bool (*grid_group_has_tables)(int32 id);

static Catalog catalog;
static uint64 changes = 1, changes_seen;

static void on_relation_change(Datum unused, Oid relation)
{
    if (!OidIsValid(relation) || !OidIsValid(catalog.node_table) || relation == catalog.node_table)
        changes++;
}

static void on_server_change(Datum unused, int cache, uint32 hash)
{
    changes++;
}

void catalog_init(void)
{
    watch_relations(on_relation_change);
    CacheRegisterSyscacheCallback(FOREIGNSERVEROID, on_server_change, 0);
    CacheRegisterSyscacheCallback(USERMAPPINGOID, on_server_change, 0);
}

static GridNode *read_node(Relation table, HeapTuple row)
{
    GridNode *node = palloc(sizeof *node);
    StringInfo conninfo = makeStringInfo();
    ListCell *cell;

    *node = (GridNode){DatumGetInt16(own_table_value(table, row, 1)),
                       *DatumGetName(own_table_value(table, row, 2)), .host = ""};

    ForeignServer *server = GetForeignServerByName(NameStr(node->name), false);

    node->server = server->serverid;
    foreach (cell, list_concat(server->options, GetUserMapping(InvalidOid, server->serverid)->options)) {
        DefElem *option = lfirst(cell);
        const char *value = defGetString(option);

        conninfo_append(conninfo, option->defname, value);
        if ((strcmp(option->defname, "host") == 0 || strcmp(option->defname, "hostaddr") == 0) &&
            *value != '/')
            node->host = value;
    }
    node->conninfo = conninfo->data;
    return node;
}

static int read_ids(Datum value, NodeId *ids, int most)
{
    ArrayType *array = DatumGetArrayTypePCopy(value);
    int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

    if (count > most || ARR_HASNULL(array))
        elog(ERROR, "aisle.grid_group is damaged");
    memcpy(ids, ARR_DATA_PTR(array), count * sizeof *ids);
    pfree(array);
    return count;
}

static NodeGroup *read_group(Relation table, HeapTuple row)
{
    NodeGroup *group = palloc0(sizeof *group);
    NodeId members[MAX_NODES];

    group->id = DatumGetInt32(own_table_value(table, row, 1));
    group->name = *DatumGetName(own_table_value(table, row, 2));
    group->node_count = read_ids(own_table_value(table, row, 3), group->nodes, MAX_NODES);
    read_ids(own_table_value(table, row, 4), group->slots, GROUP_SLOTS);
    for (int i = read_ids(own_table_value(table, row, 5), members, MAX_NODES); i-- > 0;)
        group->members = bms_add_member(group->members, members[i]);
    return group;
}

static List *read_groups(const char *name, Snapshot snapshot)
{
    Relation table = own_table_open(name, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
    List *groups = NIL;

    for (HeapTuple row; (row = systable_getnext(scan));)
        groups = lappend(groups, read_group(table, row));
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return groups;
}

static int compare_nodes(const ListCell *a, const ListCell *b)
{
    return ((GridNode *)lfirst(a))->id - ((GridNode *)lfirst(b))->id;
}

static void read_tables(Catalog *copy)
{
    Relation nodes = table_open(copy->node_table, AccessShareLock);
    Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(copy->node_table));
    SysScanDesc scan = systable_beginscan(nodes, InvalidOid, false, snapshot, 0, NULL);

    for (HeapTuple row; (row = systable_getnext(scan));)
        copy->nodes = lappend(copy->nodes, read_node(nodes, row));
    systable_endscan(scan);
    list_sort(copy->nodes, compare_nodes);
    copy->groups = read_groups("grid_group", snapshot);
    copy->maps = list_concat_copy(copy->groups, read_groups("old_map", snapshot));
    UnregisterSnapshot(snapshot);
    table_close(nodes, AccessShareLock);
}

static const Catalog *current(void)
{
    while (changes_seen != changes) {
        uint64 changes_before = changes;
        Catalog copy = {AllocSetContextCreate(TopTransactionContext, "aisle grid", ALLOCSET_SMALL_SIZES),
                        own_table_id("grid_node")};
        MemoryContext outer = MemoryContextSwitchTo(copy.context);

        if (OidIsValid(copy.node_table))
            read_tables(&copy);
        MemoryContextSwitchTo(outer);
        if (catalog.context)
            MemoryContextSetParent(catalog.context, TopTransactionContext);
        MemoryContextSetParent(copy.context, CacheMemoryContext);
        catalog = copy;
        changes_seen = changes_before;
    }
    return &catalog;
}

int grid_node_count(void)
{
    return list_length(current()->nodes);
}

const GridNode *grid_node_at(int index)
{
    return list_nth(current()->nodes, index);
}

const GridNode *grid_node(NodeId id)
{
    ListCell *cell;

    foreach (cell, current()->nodes)
        if (((GridNode *)lfirst(cell))->id == id)
            return lfirst(cell);
    elog(ERROR, "there is no node %d", id);
}

const GridNode *grid_node_named(const char *name, bool missing_ok)
{
    ListCell *cell;

    foreach (cell, current()->nodes)
        if (strcmp(NameStr(((GridNode *)lfirst(cell))->name), name) == 0)
            return lfirst(cell);
    if (!missing_ok)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("node \"%s\" does not exist", name));
    return NULL;
}

Bitmapset *grid_nodes_named(Datum text_array)
{
    Bitmapset *ids = NULL;
    ListCell *name;

    foreach (name, texts_of(text_array))
        ids = bms_add_member(ids, grid_node_named(lfirst(name), false)->id);
    return ids;
}

int list_node_ids(const Bitmapset *nodes, NodeId *ids)
{
    int count = 0;

    for (int node = -1; (node = bms_next_member(nodes, node)) >= 0;)
        ids[count++] = (NodeId)node;
    return count;
}

List *grid_groups(void)
{
    return current()->groups;
}

List *grid_maps(void)
{
    return current()->maps;
}

const NodeGroup *grid_old_map(int32 id)
{
    const Catalog *now = current();
    ListCell *cell;

    for_each_from (cell, now->maps, list_length(now->groups))
        if (((NodeGroup *)lfirst(cell))->id == id)
            return lfirst(cell);
    return NULL;
}

const NodeGroup *grid_group(int32 id)
{
    ListCell *cell;

    foreach (cell, grid_maps())
        if (((NodeGroup *)lfirst(cell))->id == id)
            return lfirst(cell);
    elog(ERROR, "there is no node group %d", id);
}

const NodeGroup *grid_group_named(const char *name, bool missing_ok)
{
    ListCell *cell;

    foreach (cell, grid_groups())
        if (strcmp(NameStr(((NodeGroup *)lfirst(cell))->name), name) == 0)
            return lfirst(cell);
    if (!missing_ok)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("node group \"%s\" does not exist", name));
    return NULL;
}

void grid_lock_groups(void)
{
    table_close(own_table_open("grid_group", RowExclusiveLock), NoLock);
}
