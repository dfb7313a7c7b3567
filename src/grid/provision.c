/*
 * provision.c
 *    Each step can be repeated, so a failure or a crash leaves nothing that the next try cannot finish.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"

#include "grid/commit/settle.h"
#include "grid/provision.h"
#include "grid/roster.h"
#include "grid/standby/confirm.h"
#include "grid/standby/record.h"
#include "pg/compat.h"

/* A backend works in its data directory, so a node with such a host is copied along with its controller. */
#define BESIDE_DATA_DIRECTORY "/proc/self/cwd/"

#define CREATE_EXTENSION "CREATE EXTENSION IF NOT EXISTS aisle"
#define TAKE_TURNS "SELECT pg_advisory_lock(hashtext('aisle: node databases'))"

void check_node_server(Link *server)
{
    static const struct {
        const char *condition;
        const char *need;
    } needs[] = {
        {"current_setting('server_version_num')::int / 10000 = " PG_MAJORVERSION,
         "It must run PostgreSQL " PG_MAJORVERSION ", as the controller does."},
        {"current_setting('is_superuser')::bool", "The controller must log in there as a superuser."},
        {"NOT pg_is_in_recovery()", "It is a standby."},
        {"EXISTS (SELECT FROM pg_settings WHERE name = 'aisle.node_timeout')",
         "Its shared_preload_libraries must include aisle."},
        {"current_setting('max_prepared_transactions')::int > 0",
         "Set its max_prepared_transactions to the controller's max_connections."},
        {"current_setting('max_replication_slots')::int > 0 AND current_setting('wal_level') <> 'minimal'",
         "It needs a replication slot, and so max_replication_slots above 0 and wal_level above minimal."},
    };

    for (size_t i = 0; i < lengthof(needs); i++)
        if (*PQgetvalue(link_run(server, psprintf("SELECT %s", needs[i].condition)), 0, 0) != 't')
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("cannot use the server of node \"%s\"", server->address.name),
                    errdetail_internal("%s", needs[i].need));
}

static void append_locale_option(StringInfo sql, HeapTuple database, const char *option, AttrNumber column)
{
    bool is_null;
    Datum value = SysCacheGetAttr(DATABASEOID, database, column, &is_null);

    if (!is_null)
        appendStringInfo(sql, " %s %s", option, quote_literal_cstr(TextDatumGetCString(value)));
}

static char *create_database_statement(const char *name)
{
    HeapTuple database = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    char provider = ((Form_pg_database)GETSTRUCT(database))->datlocprovider;
    StringInfo sql = makeStringInfo();

    appendStringInfo(sql, "CREATE DATABASE %s OWNER " SERVICE_ROLE " TEMPLATE template0 ENCODING '%s'", name,
                     GetDatabaseEncodingName());
    appendStringInfo(sql, " LOCALE_PROVIDER %s", collprovider_name(provider));
    append_locale_option(sql, database, "LC_COLLATE", Anum_pg_database_datcollate);
    append_locale_option(sql, database, "LC_CTYPE", Anum_pg_database_datctype);
    append_locale_option(sql, database, provider == COLLPROVIDER_ICU ? "ICU_LOCALE" : "BUILTIN_LOCALE",
                         Anum_pg_database_datlocale);
#if PG_VERSION_NUM >= 160000
    append_locale_option(sql, database, "ICU_RULES", Anum_pg_database_daticurules);
#endif
    ReleaseSysCache(database);
    return sql->data;
}

static void check_collation_version(Link *server, const char *name)
{
    LOCAL_FCINFO(call, 1);

    InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
    call->args[0] = (NullableDatum){ObjectIdGetDatum(MyDatabaseId)};

    Datum version = pg_database_collation_actual_version(call);
    const char *own = call->isnull ? "" : TextDatumGetCString(version);
    const char *theirs = PQgetvalue(
        link_run(
            server,
            psprintf("SELECT pg_database_collation_actual_version(oid) FROM pg_database WHERE datname = '%s'",
                     name)),
        0, 0);

    if (strcmp(own, theirs) != 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot use the server of node \"%s\"", server->address.name),
                errdetail("The database's collation has version %s there, and %s on the controller.", theirs,
                          own));
}

static void run_unless(Link *link, const char *query, const char *sql)
{
    if (PQntuples(link_run(link, query)) == 0)
        link_run(link, sql);
}

static bool has_database(Link *server, const char *name)
{
    return PQntuples(link_run(server, psprintf("SELECT FROM pg_database WHERE datname = '%s'", name))) > 0;
}

/* The roster's NodeAddresses that lead to the record's primary. */
static List *listed_on(const ServerRecord *record)
{
    List *addresses = roster_list();
    ListCell *cell;

    foreach (cell, addresses)
        if (strcmp(server_record_of(lfirst(cell))->key, record->key) != 0)
            addresses = foreach_delete_current(addresses, cell);
    return addresses;
}

static bool has_any_database(Link *server, const List *addresses)
{
    ListCell *cell;

    foreach (cell, addresses)
        if (has_database(server, node_database_name(lfirst(cell))))
            return true;
    return false;
}

bool is_another_server(Link *standby)
{
    List *listed = listed_on(server_record_of(&standby->address));

    return listed != NIL && !has_any_database(standby, lappend(listed, &standby->address));
}

/* A promotion redirects the names that were in use.  Rows put here under another would go with the old
 * primary. */
static void refuse_old_primary(Link *server)
{
    const char *key = location_key(address_conninfo(&server->address));
    ListCell *cell;

    foreach (cell, server_records_list()) {
        const ServerRecord *record = lfirst(cell);

        if (*record->retired && strcmp(location_key(record->retired), key) == 0 &&
            has_any_database(server, listed_on(record)))
            ereport(
                ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot use the server of node \"%s\"", server->address.name),
                errdetail("It is an old primary, which its standby has replaced."),
                errhint("Give the node the new primary's address with ALTER SERVER; aisle.standbys has it."));
    }
}

/* An old primary, or a copy of one, has a node's database that the roster does not expect there. */
static bool is_new_server(NodeAddress address)
{
    Link *server = link_begin(&address, TO_NODE_SERVER, CurrentMemoryContext);
    StringInfo sql = makeStringInfo();
    ListCell *cell;

    appendStringInfo(sql,
                     "SELECT WHERE pg_is_in_recovery() UNION SELECT FROM pg_database "
                     "WHERE starts_with(datname, 'aisle_" UINT64_FORMAT "_')",
                     GetSystemIdentifier());
    foreach (cell, listed_on(&(ServerRecord){location_key(address.conninfo)}))
        appendStringInfo(sql, " AND datname <> '%s'", node_database_name(lfirst(cell)));
    links_connect(&server, 1, 0);

    bool is_new = server->state == LINK_UP && PQntuples(link_run(server, sql->data)) == 0;

    link_close(server);
    return is_new;
}

void review_redirect(NodeAddress *address)
{
    if (!server_record_is_unused_alias(address) || !is_new_server(address_at(*address, "")))
        return;
    server_record_forget_alias(address);
    standby_redirect(address);
}

static void make_node_database(const NodeAddress *address)
{
    const char *name = node_database_name(address);
    Link *server = link_open(address, TO_NODE_SERVER);

    check_node_server(server);
    refuse_old_primary(server);
    link_run(server, TAKE_TURNS);
    run_unless(server, "SELECT FROM pg_roles WHERE rolname = '" SERVICE_ROLE "'",
               "CREATE ROLE " SERVICE_ROLE);
    if (!has_database(server, name))
        link_run(server, create_database_statement(name));
    check_collation_version(server, name);
    link_run(server, psprintf("REVOKE ALL ON DATABASE %s FROM PUBLIC", name));

    Link *database = link_open(address, TO_NODE_DATABASE);

    link_run(database, CREATE_EXTENSION);
    link_run(database, attach_statement(address));
    link_close(database);
    link_close(server);
}

void provide_node_database(const NodeAddress *address)
{
    NodeAddress listed;

    if (roster_has(address))
        return;

    /* A promoted standby may lack a database that nothing was committed in. */
    if (*address->moved_to || !roster_find(address->database, address->id, &listed))
        make_node_database(address);
    roster_write(address);
}

void drop_node_database(const NodeAddress *address)
{
    const char *name = node_database_name(address);
    Link *server = link_open(address, TO_NODE_SERVER);

    if (has_database(server, name)) {
        Link *database = link_open(address, TO_NODE_DATABASE);

        link_run(database, attach_statement(address));
        settle_prepared(database, link_run(database, LIST_PREPARED), 0);
        link_close(database);
        link_run(server, psprintf("DROP DATABASE %s (FORCE)", name));
    }
    link_run(
        server,
        psprintf(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '%s'",
            name));
    link_close(server);
    roster_remove(address);
}

void refuse_copying_placed_tables(const CreatedbStmt *statement)
{
    const char *template = "template1";
    ListCell *cell;

    foreach (cell, statement->options)
        if (strcmp(lfirst_node(DefElem, cell)->defname, "template") == 0 && lfirst_node(DefElem, cell)->arg)
            template = defGetString(lfirst(cell));
    foreach (cell, roster_list()) {
        NodeAddress *address = lfirst(cell);

        if (address->database != get_database_oid(template, true))
            continue;
        standby_redirect(address);

        Link *link = link_open(address, TO_NODE_DATABASE);

        if (PQntuples(link_run(
                link, "SELECT FROM pg_class, pg_am WHERE relam = pg_am.oid AND amname = 'aisle' LIMIT 1")) >
            0)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot copy database \"%s\", which has tables on nodes", template),
                    errhint("Copy it with pg_dump."));
        link_close(link);
    }
}

/* A base backup has its original's system identifier, but its files are new. */
static char *name_this_copy(const NodeAddress *address)
{
    struct statx status;

    if (strstr(address->conninfo, "host='" BESIDE_DATA_DIRECTORY))
        return "local";
    if (statx(AT_FDCWD, "global", 0, STATX_INO | STATX_BTIME, &status) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not stat directory \"global\": %m"));
    return psprintf("%llu %lld.%u", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

char *attach_statement(const NodeAddress *address)
{
    return psprintf("SELECT aisle.node_attach('%s')", name_this_copy(address));
}

static char *owner_check(const NodeAddress *address)
{
    return psprintf("SELECT aisle.node_check_owner('%s')", name_this_copy(address));
}

bool is_foreign_node(Link *server)
{
    if (!has_database(server, node_database_name(&server->address)))
        return false;

    Link *database = link_open(&server->address, TO_NODE_DATABASE);
    bool is_foreign = !link_try(database, owner_check(&server->address), 0);

    link_close(database);
    return is_foreign;
}

void refuse_foreign_node(Link *server)
{
    if (!has_database(server, node_database_name(&server->address)))
        return;

    Link *database = link_open(&server->address, TO_NODE_DATABASE);

    link_run(database, owner_check(&server->address));
    link_close(database);
}

void claim_node_database(const NodeAddress *address)
{
    const char *name = node_database_name(address);
    Link *server = link_open(address, TO_NODE_SERVER);

    if (has_database(server, name)) {
        Link *database = link_open(address, TO_NODE_DATABASE);

        link_run(database, CREATE_EXTENSION); /* a backup can catch a database that is half made */
        link_run(database,
                 psprintf("SELECT aisle.node_claim('%s', " UINT64_FORMAT ")", name_this_copy(address),
                          U64FromFullTransactionId(ReadNextFullTransactionId())));
        link_close(database);
        link_run(server, psprintf("SELECT pg_terminate_backend(pid, %d) FROM pg_stat_activity "
                                  "WHERE datname = '%s' AND application_name ~ '^aisle \\d'",
                                  aisle_node_timeout_ms, name));
        make_node_database(address);
        roster_write(address);
        database = link_open(address, TO_NODE_DATABASE);
        link_run(database, attach_statement(address));
        standby_confirm(database); /* or a promotion would give the node back to its last owner */
        link_close(database);
    }
    link_close(server);
}
