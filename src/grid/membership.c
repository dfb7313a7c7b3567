/*
 * membership.c
 *    aisle.add_node, aisle.create_group, aisle.claim_nodes and the view of nodes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"

#include "grid/conninfo.h"
#include "grid/own_table.h"
#include "grid/placement.h"
#include "grid/provision.h"
#include "grid/roster.h"

#define DEFAULT_GROUP_ID 1

PG_FUNCTION_INFO_V1(aisle_add_node);
PG_FUNCTION_INFO_V1(aisle_create_group);
PG_FUNCTION_INFO_V1(aisle_drop_group);
PG_FUNCTION_INFO_V1(aisle_claim_nodes);
PG_FUNCTION_INFO_V1(aisle_list_nodes);

static void begin_change(const char *procedure, FunctionCallInfo call)
{
    if (!superuser())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("only a superuser may call %s", procedure));
    PreventCommandIfReadOnly(procedure);
    for (int i = 0; i < call->nargs; i++)
        if (call->args[i].isnull)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("the arguments of %s cannot be null", procedure));
    table_close(own_table_open("grid_group", ExclusiveLock), NoLock);
}

static void finish_change(void)
{
    CacheInvalidateRelcacheByRelid(own_table_id("grid_node"));
    CommandCounterIncrement();
}

static NameData read_name(Datum argument)
{
    const char *given = TextDatumGetCString(argument);
    NameData name;

    if (*given == '\0' || strlen(given) >= NAMEDATALEN)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("the name of a node or group must have 1 to %d bytes", NAMEDATALEN - 1));
    namestrcpy(&name, given);
    return name;
}

static Datum id_array(const NodeId *ids, int count)
{
    Datum *values = palloc(count * sizeof *values);

    for (int i = 0; i < count; i++)
        values[i] = Int16GetDatum(ids[i]);
    return PointerGetDatum(construct_array(values, count, INT2OID, sizeof(int16), true, TYPALIGN_SHORT));
}

static void delete_group(Relation table, int32 id)
{
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);

    for (HeapTuple row; (row = systable_getnext(scan));)
        if (DatumGetInt32(own_table_value(table, row, 1)) == id)
            CatalogTupleDelete(table, &row->t_self);
    systable_endscan(scan);
}

/* Deals the slots out in turn, and replaces any group with this id. */
static void store_group(int32 id, NameData name, const Bitmapset *members)
{
    Relation table = own_table_open("grid_group", RowExclusiveLock);
    NodeGroup *group = palloc0(sizeof *group);

    delete_group(table, id);
    for (int node = -1; (node = bms_next_member(members, node)) >= 0;)
        group->nodes[group->node_count++] = node;
    for (int slot = 0, turn = 0; slot < GROUP_SLOTS;
         slot++, turn = turn + 1 < group->node_count ? turn + 1 : 0)
        group->slots[slot] = group->nodes[turn];
    own_table_insert(table, (Datum[]){Int32GetDatum(id), NameGetDatum(&name),
                                      id_array(group->nodes, group->node_count),
                                      id_array(group->slots, GROUP_SLOTS)});
    table_close(table, NoLock);
    finish_change();
}

static List *parse_conninfo(const char *conninfo)
{
    List *parsed = conninfo_parse(conninfo);

    return *conninfo_value(parsed, "dbname")
               ? parsed
               : lappend(parsed, makeDefElem("dbname", (Node *)makeString("postgres"), -1));
}

/* Everyone can read a server's options.  As part of the extension, neither it nor its mapping is dumped. */
static void create_server(char *name, List *options)
{
    CreateForeignServerStmt *server = makeNode(CreateForeignServerStmt);
    CreateUserMappingStmt *mapping = makeNode(CreateUserMappingStmt);
    ObjectAddress extension = {ExtensionRelationId, get_extension_oid("aisle", false)};
    ListCell *cell;

    server->servername = mapping->servername = name;
    server->fdwname = "aisle_node";
    mapping->user = makeNode(RoleSpec);
    mapping->user->roletype = ROLESPEC_PUBLIC;
    foreach (cell, options) {
        DefElem *option = lfirst(cell);
        List **list = conninfo_is_secret(option->defname) ? &mapping->options : &server->options;

        *list = lappend(*list, option);
    }

    ObjectAddress created = CreateForeignServer(server);

    recordDependencyOn(&created, &extension, DEPENDENCY_EXTENSION);
    CommandCounterIncrement();
    CreateUserMapping(mapping);
}

static void widen_default_group(const char *node)
{
    Bitmapset *members = NULL;
    NameData name;

    if (grid_group_named(DEFAULT_GROUP, true) && grid_group_has_tables &&
        grid_group_has_tables(DEFAULT_GROUP_ID)) {
        ereport(NOTICE,
                errmsg("node \"%s\" is not in group \"" DEFAULT_GROUP "\", which already has tables", node),
                errhint("Put it in a new group with aisle.create_group."));
        return;
    }
    for (int i = 0; i < grid_node_count(); i++)
        members = bms_add_member(members, grid_node_at(i)->id);
    namestrcpy(&name, DEFAULT_GROUP);
    store_group(DEFAULT_GROUP_ID, name, members);
}

Datum aisle_add_node(PG_FUNCTION_ARGS)
{
    begin_change("aisle.add_node", fcinfo);

    NameData name = read_name(PG_GETARG_DATUM(0));
    int count = grid_node_count();
    NodeId id = count > 0 ? grid_node_at(count - 1)->id + 1 : 1;
    NodeAddress listed;

    if (grid_node_named(NameStr(name), true))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                errmsg("node \"%s\" already exists", NameStr(name)));

    /* An earlier node with the id may have been used before it was rolled back. */
    while (roster_find(MyDatabaseId, id, &listed))
        id++;
    if (id > MAX_NODES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a grid cannot have more than %d nodes", MAX_NODES));
    create_server(NameStr(name), parse_conninfo(TextDatumGetCString(PG_GETARG_DATUM(1))));

    Relation table = own_table_open("grid_node", RowExclusiveLock);

    own_table_insert(table, (Datum[]){Int16GetDatum(id), NameGetDatum(&name)});
    table_close(table, NoLock);
    finish_change();

    NodeAddress address = node_address(grid_node(id));
    Link *server = link_open(&address, TO_NODE_SERVER);

    check_node_server(server);
    link_close(server);
    placement_before_adding_node();
    widen_default_group(NameStr(name));
    placement_nodes_added();
    PG_RETURN_VOID();
}

Datum aisle_create_group(PG_FUNCTION_ARGS)
{
    begin_change("aisle.create_group", fcinfo);

    NameData name = read_name(PG_GETARG_DATUM(0));
    Bitmapset *members = NULL;
    int32 id = DEFAULT_GROUP_ID + 1;
    ListCell *cell;
    Datum *nodes;
    int count;

    if (strcmp(NameStr(name), DEFAULT_GROUP) == 0 || grid_group_named(NameStr(name), true))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                errmsg("node group \"%s\" already exists", NameStr(name)));
    deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &nodes, NULL, &count);
    if (count == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a node group needs at least one node"));
    for (int i = 0; i < count; i++)
        members = bms_add_member(members, grid_node_named(TextDatumGetCString(nodes[i]), false)->id);
    foreach (cell, grid_groups())
        id = Max(id, ((NodeGroup *)lfirst(cell))->id + 1);
    store_group(id, name, members);
    PG_RETURN_VOID();
}

Datum aisle_drop_group(PG_FUNCTION_ARGS)
{
    begin_change("aisle.drop_group", fcinfo);

    NameData name = read_name(PG_GETARG_DATUM(0));
    int32 id = grid_group_named(NameStr(name), false)->id;

    if (id == DEFAULT_GROUP_ID || (grid_group_has_tables && grid_group_has_tables(id)))
        ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                errmsg("cannot drop node group \"%s\", which %s", NameStr(name),
                       id == DEFAULT_GROUP_ID ? "is the default" : "has tables"));

    Relation table = own_table_open("grid_group", RowExclusiveLock);

    delete_group(table, id);
    table_close(table, NoLock);
    finish_change();
    PG_RETURN_VOID();
}

Datum aisle_claim_nodes(PG_FUNCTION_ARGS)
{
    begin_change("aisle.claim_nodes", fcinfo);
    for (int i = 0; i < grid_node_count(); i++) {
        NodeAddress address = node_address(grid_node_at(i));

        claim_node_database(&address);
    }
    PG_RETURN_VOID();
}

static Datum groups_of(NodeId node)
{
    ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, grid_groups()) {
        const NodeGroup *group = lfirst(cell);

        for (int i = 0; i < group->node_count; i++)
            if (group->nodes[i] == node)
                accumArrayResult(names, CStringGetTextDatum(NameStr(group->name)), false, TEXTOID,
                                 CurrentMemoryContext);
    }
    return makeArrayResult(names, CurrentMemoryContext);
}

Datum aisle_list_nodes(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    int count = grid_node_count();
    Link **links = palloc(count * sizeof *links);

    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < count; i++) {
        NodeAddress address = node_address(grid_node_at(i));

        links[i] = link_begin(&address, TO_NODE_SERVER, CurrentMemoryContext);
    }
    links_connect(links, count, 0);
    for (int i = 0; i < count; i++) {
        const GridNode *node = grid_node(links[i]->address.id);
        bool is_up = links[i]->state == LINK_UP;
        const char *host = conninfo_host(conninfo_parse(address_conninfo(&links[i]->address)));
        Datum values[] = {CStringGetTextDatum(NameStr(node->name)), groups_of(node->id),
                          CStringGetTextDatum(is_up ? "up" : "down"), CStringGetTextDatum(host),
                          CStringGetTextDatum(is_up ? "" : links[i]->problem)};
        bool nulls[] = {false, false, false, *host == '\0' || *host == '/',
                        is_up || !has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)};

        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
        link_close(links[i]);
    }
    return 0;
}
