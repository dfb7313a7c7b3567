/*
 * membership.c
 *    The procedures that add nodes and make groups, aisle.claim_nodes and the view of nodes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_foreign_server.h"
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

#include "grid/conninfo.h"
#include "grid/groups.h"
#include "grid/membership.h"
#include "grid/placement.h"
#include "grid/provision.h"
#include "grid/reach.h"
#include "grid/roster.h"
#include "grid/standby/record.h"
#include "pg/own_table.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_add_node);
PG_FUNCTION_INFO_V1(aisle_create_group);
PG_FUNCTION_INFO_V1(aisle_alter_group);
PG_FUNCTION_INFO_V1(aisle_drop_group);
PG_FUNCTION_INFO_V1(aisle_claim_nodes);
PG_FUNCTION_INFO_V1(aisle_list_nodes);

void check_membership_call(const char *procedure, FunctionCallInfo call)
{
    if (!superuser())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("only a superuser may call %s", procedure));
    PreventCommandIfReadOnly(procedure);
    for (int i = 0; i < call->nargs; i++)
        if (call->args[i].isnull)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("the arguments of %s cannot be null", procedure));
}

static void begin_change(const char *procedure, FunctionCallInfo call)
{
    check_membership_call(procedure, call);
    groups_lock_to_change();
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

static void join_default_group(const GridNode *node)
{
    const NodeGroup *group = grid_group_named(DEFAULT_GROUP, true);

    if (!group)
        group_create(DEFAULT_GROUP, bms_make_singleton(node->id));
    else if (!group_set_members(group, bms_add_member(bms_copy(group->members), node->id)))
        ereport(NOTICE, errmsg("node \"%s\" has no rows yet", NameStr(node->name)),
                errhint("CALL aisle.redistribute() gives it its share."));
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
    grid_note_change();

    NodeAddress address = node_address(grid_node(id));

    review_redirect(&address);
    if (*address.moved_to && strcmp(location_key(address.moved_to), location_key(address.conninfo)) != 0)
        ereport(NOTICE,
                errmsg("node \"%s\" is the standby that was promoted in place of that server", NameStr(name)),
                errhint("To use the server itself, give the node another name."));

    Link *server = link_open(&address, TO_NODE_SERVER);

    check_node_server(server);
    link_close(server);
    placement_before_adding_node();
    join_default_group(grid_node(id));
    placement_nodes_added();
    PG_RETURN_VOID();
}

Datum aisle_create_group(PG_FUNCTION_ARGS)
{
    begin_change("aisle.create_group", fcinfo);

    NameData name = read_name(PG_GETARG_DATUM(0));

    if (strcmp(NameStr(name), DEFAULT_GROUP) == 0 || grid_group_named(NameStr(name), true))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                errmsg("node group \"%s\" already exists", NameStr(name)));
    group_create(NameStr(name), grid_nodes_named(PG_GETARG_DATUM(1)));
    PG_RETURN_VOID();
}

static void refuse_members(const NodeGroup *group, const Bitmapset *nodes, bool are_in)
{
    if (!bms_is_empty(nodes))
        ereport(ERROR, errcode(are_in ? ERRCODE_DUPLICATE_OBJECT : ERRCODE_UNDEFINED_OBJECT),
                errmsg("node \"%s\" is %s in group \"%s\"",
                       NameStr(grid_node((NodeId)bms_next_member(nodes, -1))->name),
                       are_in ? "already" : "not", NameStr(group->name)));
}

Datum aisle_alter_group(PG_FUNCTION_ARGS)
{
    begin_change("aisle.alter_group", fcinfo);

    NameData name = read_name(PG_GETARG_DATUM(0));
    const NodeGroup *group = grid_group_named(NameStr(name), false);
    const Bitmapset *added = grid_nodes_named(PG_GETARG_DATUM(1)),
                    *dropped = grid_nodes_named(PG_GETARG_DATUM(2));

    refuse_members(group, bms_intersect(added, group->members), true);
    refuse_members(group, bms_difference(dropped, group->members), false);
    if (!group_set_members(group, bms_del_members(bms_union(group->members, added), dropped)))
        ereport(NOTICE, errmsg("group \"%s\" has tables, so it keeps its map", NameStr(name)),
                errhint("CALL aisle.redistribute(%s) moves their rows.", quote_literal_cstr(NameStr(name))));
    PG_RETURN_VOID();
}

Datum aisle_drop_group(PG_FUNCTION_ARGS)
{
    begin_change("aisle.drop_group", fcinfo);

    NameData name = read_name(PG_GETARG_DATUM(0));
    const NodeGroup *group = grid_group_named(NameStr(name), false);
    bool is_default = strcmp(NameStr(name), DEFAULT_GROUP) == 0;

    if (is_default || group_has_tables(group))
        ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                errmsg("cannot drop node group \"%s\", which %s", NameStr(name),
                       is_default ? "is the default" : "has tables"));
    group_drop(group);
    PG_RETURN_VOID();
}

void node_delete(const GridNode *node)
{
    ObjectAddress server = {ForeignServerRelationId, node->server};

    own_table_delete("grid_node", node->id);
    deleteDependencyRecordsForClass(server.classId, server.objectId, ExtensionRelationId,
                                    DEPENDENCY_EXTENSION);
    grid_note_change();
    performDeletion(&server, DROP_CASCADE, PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
}

static void claim(const GridNode *node)
{
    NodeAddress address = node_address(node);

    claim_node_database(&address);
}

/* A claim outlasts the transaction, so a node that is down comes last, and its error keeps no other from use.
 */
Datum aisle_claim_nodes(PG_FUNCTION_ARGS)
{
    begin_change("aisle.claim_nodes", fcinfo);

    int count = grid_node_count();
    NodeId *ids = palloc(count * sizeof *ids);

    for (int i = 0; i < count; i++)
        ids[i] = grid_node_at(i)->id;

    const Bitmapset *answering = nodes_answering(ids, count);

    for (int i = 0; i < count; i++)
        if (bms_is_member(i, answering))
            claim(grid_node(ids[i]));
    for (int i = 0; i < count; i++)
        if (!bms_is_member(i, answering))
            claim(grid_node(ids[i]));
    PG_RETURN_VOID();
}

static Datum groups_of(NodeId node)
{
    ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, grid_groups()) {
        const NodeGroup *group = lfirst(cell);

        if (bms_is_member(node, group->members))
            accumArrayResult(names, CStringGetTextDatum(NameStr(group->name)), false, TEXTOID,
                             CurrentMemoryContext);
    }
    return makeArrayResult(names, CurrentMemoryContext);
}

Datum aisle_list_nodes(PG_FUNCTION_ARGS)
{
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

        return_row(fcinfo, values, nulls);
        link_close(links[i]);
    }
    return 0;
}
