/*
 * record.c
 *    Keeps each record as a security label on tablespace pg_global, with a field to a line.
 *
 * That is the one catalog which an extension may write and all databases share, and pg_dumpall skips it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_shseclabel.h"
#include "catalog/pg_tablespace.h"
#include "commands/seclabel.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "grid/commit/durable.h"
#include "grid/commit/sessions.h"
#include "grid/conninfo.h"
#include "grid/roster.h"
#include "grid/standby/record.h"
#include "pg/own_table.h"

#define PROVIDER "aisle server "

/* A longer one would go to the TOAST table, which the worker, having no database, cannot read. */
#define MOST_LABEL_BYTES 1900

static MemoryContext cache_context;
static List *cached; /* of texts: the key, and then the label */
static uint64 cached_version;
static bool has_written;

static void on_transaction_event(XactEvent event, void *unused)
{
    if (!has_written || event == XACT_EVENT_PRE_COMMIT)
        return;
    if (event == XACT_EVENT_PRE_PREPARE)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot PREPARE a transaction that has changed a node's standby"));
    has_written = false;
    standbys_end_change();
}

void server_records_init(void)
{
    RegisterXactCallback(on_transaction_event, NULL);
}

static bool locates_server(const char *keyword)
{
    return strcmp(keyword, "host") == 0 || strcmp(keyword, "hostaddr") == 0 || strcmp(keyword, "port") == 0;
}

/* Each is written even if it is empty, so that it overrides. */
static void append_key(StringInfo text, List *options)
{
    const char *port = conninfo_value(options, "port"), *service = conninfo_value(options, "service");

    conninfo_append(text, "host", conninfo_value(options, "host"));
    conninfo_append(text, "hostaddr", conninfo_value(options, "hostaddr"));
    conninfo_append(text, "port", *port ? port : DEF_PGPORT_STR);
    if (*service)
        conninfo_append(text, "service", service);
}

char *location_key(const char *conninfo)
{
    StringInfo key = makeStringInfo();

    append_key(key, conninfo_parse(conninfo));
    return key->data;
}

char *location_parse(const char *conninfo)
{
    List *options = conninfo_parse(conninfo);
    StringInfo location = makeStringInfo();
    ListCell *cell;

    append_key(location, options);
    foreach (cell, options) {
        const DefElem *option = lfirst(cell);

        if (conninfo_is_secret(option->defname) || strcmp(option->defname, "service") == 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("a standby's connection string cannot have \"%s\"", option->defname),
                    errdetail("The controller logs in there as it does on the node."));
        if (!locates_server(option->defname))
            conninfo_append(location, option->defname, strVal(option->arg));
    }
    if (!*conninfo_value(options, "host") && !*conninfo_value(options, "hostaddr"))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a standby's connection string must have a host"));
    if (strchr(location->data, '\n'))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a standby's connection string cannot have a line break"));
    return location->data;
}

static void read_labels(void)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle standbys", ALLOCSET_SMALL_SIZES);
    Relation labels = table_open(SharedSecLabelRelationId, AccessShareLock);
    List *texts = NIL;

    InvalidateCatalogSnapshot();

    SysScanDesc scan = systable_beginscan(labels, InvalidOid, false, NULL, 0, NULL);
    MemoryContext outer = MemoryContextSwitchTo(context);

    for (HeapTuple row; (row = systable_getnext(scan));) {
        const char *provider = TextDatumGetCString(own_table_value(labels, row, Anum_pg_shseclabel_provider));

        if (strncmp(provider, PROVIDER, strlen(PROVIDER)) == 0)
            texts = lappend(
                texts, psprintf("%s\n%s", provider + strlen(PROVIDER),
                                TextDatumGetCString(own_table_value(labels, row, Anum_pg_shseclabel_label))));
    }
    MemoryContextSwitchTo(outer);
    systable_endscan(scan);
    table_close(labels, AccessShareLock);
    if (cache_context)
        MemoryContextDelete(cache_context);
    MemoryContextSetParent(context, TopMemoryContext);
    cache_context = context;
    cached = texts;
}

static char *next_field(char **text)
{
    if (!*text)
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("the record of a node's standby is damaged"));
    return strsep(text, "\n");
}

static ServerRecord *parse_record(char *text)
{
    ServerRecord *record = palloc0(sizeof *record);

    record->key = next_field(&text);
    record->primary = next_field(&text);
    record->standby = next_field(&text);
    record->retired = next_field(&text);
    record->slot = next_field(&text);
    record->state = (StandbyState)strtol(next_field(&text), NULL, 10);
    record->synchronous_from = strtou64(next_field(&text), NULL, 10);
    record->timeline = (TimeLineID)strtoul(next_field(&text), NULL, 10);
    while (text)
        record->aliases = lappend(record->aliases, next_field(&text));
    return record;
}

List *server_records_list(void)
{
    List *records = NIL;
    ListCell *cell;

    if (IsTransactionState() && !standbys_are_as_of(cached_version)) {
        uint64 version = RecoveryInProgress() ? 0 : standbys_version(); /* replay does not count changes */

        read_labels();
        cached_version = version;
    }
    foreach (cell, cached)
        records = lappend(records, parse_record(pstrdup(lfirst(cell))));
    return records;
}

static char *alias_of(const NodeAddress *address)
{
    char *alias = psprintf("%s%s", location_key(address->conninfo), address->name);

    for (char *at = alias; (at = strchr(at, '\n'));)
        *at = ' ';
    return alias;
}

static bool has_alias(const ServerRecord *record, const char *alias)
{
    ListCell *cell;

    foreach (cell, record->aliases)
        if (strcmp(lfirst(cell), alias) == 0)
            return true;
    return false;
}

ServerRecord *server_record_of(const NodeAddress *address)
{
    const char *key = location_key(address->conninfo), *alias = alias_of(address);
    ServerRecord *found = palloc(sizeof *found);
    ListCell *cell;

    *found = (ServerRecord){key, "", "", "", ""};
    foreach (cell, server_records_list()) {
        ServerRecord *record = lfirst(cell);

        if (has_alias(record, alias))
            return record;
        if (strcmp(record->key, key) == 0)
            found = record;
    }
    return found;
}

void standby_redirect(NodeAddress *address)
{
    address->moved_to = server_record_of(address)->primary;
}

ServerRecord *server_record_lock(const NodeAddress *address)
{
    for (const char *locked = "";;) {
        ServerRecord *record = server_record_of(address);

        if (strcmp(record->key, locked) == 0)
            return record;
        locked = record->key;
        LockSharedObject(SharedSecLabelRelationId, hash_bytes((const uint8 *)locked, (int)strlen(locked)), 0,
                         ExclusiveLock);
    }
}

static void set_label(const char *key, const char *label)
{
    const char *provider = psprintf(PROVIDER "%s", key);

    if (label && strlen(provider) + strlen(label) > MOST_LABEL_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("the addresses of a node and its standby cannot take more than %d bytes together",
                       MOST_LABEL_BYTES));
    if (!has_written)
        standbys_begin_change();
    has_written = true;
    make_commit_durable();
    PushActiveSnapshot(GetTransactionSnapshot()); /* PostgreSQL 18 asserts one for a catalog with TOAST */
    SetSecurityLabel(&(ObjectAddress){TableSpaceRelationId, GLOBALTABLESPACE_OID}, provider, label);
    PopActiveSnapshot();
    CommandCounterIncrement();
}

void server_record_write(const ServerRecord *record)
{
    StringInfo label = makeStringInfo();
    ListCell *cell;

    appendStringInfo(label, "%s\n%s\n%s\n%s\n%d\n" UINT64_FORMAT "\n%u", record->primary, record->standby,
                     record->retired, record->slot, record->state, record->synchronous_from,
                     record->timeline);
    foreach (cell, record->aliases)
        appendStringInfo(label, "\n%s", (char *)lfirst(cell));
    set_label(record->key, record->state != STANDBY_NONE || *record->primary ? label->data : NULL);
}

bool server_record_is_unused_alias(const NodeAddress *address)
{
    const char *alias = alias_of(address);
    ListCell *cell;

    foreach (cell, roster_list())
        if (strcmp(alias_of(lfirst(cell)), alias) == 0)
            return false;
    return has_alias(server_record_of(address), alias);
}

void server_record_forget_alias(const NodeAddress *address)
{
    ServerRecord *record = server_record_lock(address);
    ListCell *cell;

    foreach (cell, record->aliases)
        if (strcmp(lfirst(cell), alias_of(address)) == 0)
            record->aliases = foreach_delete_current(record->aliases, cell);
    if (strcmp(location_key(record->retired), location_key(address->conninfo)) == 0)
        record->retired = "";
    server_record_write(record);
}

void server_record_promotion(ServerRecord *record, const NodeAddress *address, TimeLineID timeline)
{
    ListCell *cell;

    foreach (cell, lappend(roster_list(), unconstify(NodeAddress *, address))) {
        char *alias = alias_of(lfirst(cell));

        if (strcmp(server_record_of(lfirst(cell))->key, record->key) == 0 && !has_alias(record, alias))
            record->aliases = lappend(record->aliases, alias);
    }
    set_label(record->key, NULL);
    *record = (ServerRecord){.key = location_key(record->standby),
                             .primary = record->standby,
                             .standby = "",
                             .retired = *record->primary ? record->primary : record->key,
                             .slot = "",
                             .timeline = timeline,
                             .aliases = record->aliases};
    server_record_write(record);
}
