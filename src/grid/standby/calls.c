/*
 * calls.c
 *    aisle.add_standby, aisle.drop_standby, aisle.promote_node, and what the views show of standbys.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "grid/conninfo.h"
#include "grid/membership.h"
#include "grid/provision.h"
#include "grid/standby/watch.h"
#include "pg/routine.h"

#define NAP_MILLISECONDS 10

PG_FUNCTION_INFO_V1(aisle_add_standby);
PG_FUNCTION_INFO_V1(aisle_drop_standby);
PG_FUNCTION_INFO_V1(aisle_promote_node);
PG_FUNCTION_INFO_V1(aisle_standby_state);
PG_FUNCTION_INFO_V1(aisle_list_standbys);

static const char *const state_names[] = {NULL, "behind", "catching up", "synchronous"};

/* The address is a copy, which outlasts a commit. */
static NodeAddress begin_call(const char *procedure, FunctionCallInfo call)
{
    check_membership_call(procedure, call);
    if (castNode(CallContext, call->context)->atomic)
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("%s cannot run inside a transaction block", procedure));
    SPI_connect_ext(SPI_OPT_NONATOMIC);

    NodeAddress address = node_address(grid_node_named(TextDatumGetCString(call->args[0].value), false));

    address.name = pstrdup(address.name);
    address.conninfo = pstrdup(address.conninfo);
    return address;
}

static Datum end_call(void)
{
    SPI_commit();
    SPI_finish();
    return 0;
}

static Link *open_standby(const NodeAddress *node, const char *location)
{
    NodeAddress standby = address_at(*node, location);
    Link *link = link_begin(&standby, TO_NODE_SERVER, CurrentMemoryContext);

    links_connect(&link, 1, 0);
    if (link->state != LINK_UP)
        ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
                errmsg("could not connect to the standby of node \"%s\"", node->name),
                errdetail_internal("%s", link->problem));
    return link;
}

static bool answers(NodeAddress address)
{
    Link *link = link_begin(&address, TO_NODE_SERVER, CurrentMemoryContext);

    links_connect(&link, 1, 0);

    bool is_up = link->state == LINK_UP;

    link_close(link);
    return is_up;
}

static const char *ask(Link *link, const char *sql)
{
    const PGresult *answer = link_run(link, sql);

    return PQntuples(answer) > 0 ? PQgetvalue(answer, 0, 0) : "";
}

static bool comes_true(Link *link, const char *condition, TimestampTz deadline)
{
    const char *sql = psprintf("SELECT %s", condition);

    while (*ask(link, sql) != 't') {
        if (GetCurrentTimestamp() >= deadline)
            return false;
        WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MILLISECONDS, PG_WAIT_EXTENSION);
        CHECK_FOR_INTERRUPTS();
    }
    return true;
}

static void require(bool condition, const NodeAddress *node, const char *problem)
{
    if (!condition)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the server cannot be the standby of node \"%s\"", node->name),
                errdetail_internal("%s", problem));
}

/* Nodes that were cloned share a system identifier, but a node's database has a name of its own. */
static const char *check_standby(const NodeAddress *node, const char *location)
{
    const char *identify = "SELECT system_identifier FROM pg_control_system()";
    Link *standby = open_standby(node, location), *primary = link_open(node, TO_NODE_SERVER);
    TimestampTz deadline = deadline_in(aisle_node_timeout_ms);

    require(*ask(standby, "SELECT pg_is_in_recovery()") == 't', node, "It is not in recovery.");
    require(strcmp(ask(standby, identify), ask(primary, identify)) == 0, node,
            "It is not a copy of the node.");
    require(*ask(standby, "SELECT count(*) > 0 FROM pg_settings WHERE name = 'aisle.node_timeout'") == 't',
            node, "Its shared_preload_libraries must include aisle.");
    require(comes_true(standby, "status = 'streaming' FROM pg_stat_wal_receiver", deadline), node,
            "It does not stream from the node.");

    const char *slot = ask(standby, "SELECT slot_name FROM pg_stat_wal_receiver");

    require(*ask(standby, "SELECT current_setting('primary_slot_name') <> ''") == 't', node,
            "It must stream from a replication slot; set its primary_slot_name.");
    require(*ask(primary, psprintf("SELECT active FROM pg_replication_slots WHERE slot_name = %s",
                                   quote_literal_cstr(slot))) == 't',
            node, "It streams from another server.");
    require(comes_true(standby,
                       psprintf("true FROM pg_database WHERE datname = '%s'", node_database_name(node)),
                       deadline),
            node, "It lacks the node's database, so it streams from another server, or is far behind.");
    link_close(standby);
    link_close(primary);
    return slot;
}

static void require_ownership(const NodeAddress *node)
{
    Link *database = link_open(node, TO_NODE_DATABASE);

    link_run(database, attach_statement(node));
    link_close(database);
}

Datum aisle_add_standby(PG_FUNCTION_ARGS)
{
    NodeAddress node = begin_call("aisle.add_standby", fcinfo);
    const char *location = location_parse(TextDatumGetCString(PG_GETARG_DATUM(1)));

    provide_node_database(&node); /* the worker looks after a standby through one */
    require_ownership(&node);

    const char *slot = check_standby(&node, location);
    ServerRecord *record = server_record_lock(&node);

    if (strcmp(record->primary, node.moved_to) != 0)
        raise_node_replaced(node.name);
    record->standby = location;
    record->slot = slot;
    record->state = STANDBY_CATCHING_UP;
    if (strcmp(location_key(location), location_key(record->retired)) == 0)
        record->retired = "";
    server_record_write(record);
    SPI_commit();
    if (!finish_catching_up(&node, deadline_in(aisle_node_timeout_ms)))
        ereport(NOTICE, errmsg("the standby of node \"%s\" is still catching up", node.name),
                errhint("aisle.nodes shows when it is synchronous."));
    return end_call();
}

static ServerRecord *lock_standby(const NodeAddress *node)
{
    ServerRecord *record = server_record_lock(node);

    if (record->state == STANDBY_NONE)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("node \"%s\" has no standby", node->name));
    return record;
}

Datum aisle_drop_standby(PG_FUNCTION_ARGS)
{
    NodeAddress node = begin_call("aisle.drop_standby", fcinfo);
    ServerRecord *record = lock_standby(&node);

    record->standby = record->slot = "";
    record->state = STANDBY_NONE;
    server_record_write(record);
    return end_call();
}

static void require_whole(bool condition, const NodeAddress *node, const char *problem)
{
    if (!condition)
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot promote the standby of node \"%s\", which may lack committed rows", node->name),
            errdetail_internal("%s", problem),
            errhint("Bring the node back, or restore the grid from a backup."));
}

/*
 * From the moment that the standby stops streaming, no commit through the old primary can be confirmed.  So a
 * failure after that loses nothing, and the call can be repeated.
 */
Datum aisle_promote_node(PG_FUNCTION_ARGS)
{
    NodeAddress node = begin_call("aisle.promote_node", fcinfo);
    ServerRecord *record = lock_standby(&node);

    require_whole(record->state == STANDBY_SYNCHRONOUS, &node, "The node has committed without it.");

    Link *standby = open_standby(&node, record->standby);

    require_whole(
        *ask(standby, psprintf("SELECT greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) "
                               "- '0/0' >= " UINT64_FORMAT " OR NOT pg_is_in_recovery() AND "
                               "pg_current_wal_lsn() - '0/0' >= " UINT64_FORMAT,
                               record->synchronous_from, record->synchronous_from)) == 't',
        &node, "Its log ends before the point at which it became synchronous.");
    require_whole(!is_another_server(standby), &node,
                  "The server at its address has none of the node's databases.");

    /* A controller's standby cannot claim a node that was lost along with the controller. */
    if (is_foreign_node(standby) && answers(address_at(node, record->primary)))
        refuse_foreign_node(standby);
    link_run(standby, "SELECT pg_promote(wait => false) WHERE pg_is_in_recovery()");
    comes_true(standby, "NOT pg_is_in_recovery()", DT_NOEND);
    server_record_promotion(record, &node,
                            (TimeLineID)strtoul(ask(standby, "SELECT " TIMELINE_EXPRESSION), NULL, 10));
    link_close(standby);
    return end_call();
}

Datum aisle_standby_state(PG_FUNCTION_ARGS)
{
    NodeAddress node = node_address(grid_node_named(TextDatumGetCString(PG_GETARG_DATUM(0)), false));
    const ServerRecord *record = server_record_of(&node);

    if (record->state == STANDBY_NONE)
        PG_RETURN_NULL();

    const char *state = answers(address_at(node, record->standby)) ? state_names[record->state] : "down";

    PG_RETURN_TEXT_P(cstring_to_text(state));
}

static void put_text(Datum *value, bool *is_null, const char *text)
{
    *is_null = !text || !*text;
    *value = *is_null ? 0 : CStringGetTextDatum(text);
}

Datum aisle_list_standbys(PG_FUNCTION_ARGS)
{
    ListCell *cell;

    InitMaterializedSRF(fcinfo, 0);
    foreach (cell, server_records_list()) {
        const ServerRecord *record = lfirst(cell);
        List *primary = conninfo_parse(record->key), *standby = conninfo_parse(record->standby);
        const char *texts[] = {conninfo_host(primary), conninfo_value(primary, "port"),
                               conninfo_host(standby), conninfo_value(standby, "port"),
                               record->slot,           state_names[record->state]};
        Datum values[lengthof(texts)];
        bool nulls[lengthof(texts)];

        for (size_t i = 0; i < lengthof(texts); i++)
            put_text(&values[i], &nulls[i], texts[i]);
        return_row(fcinfo, values, nulls);
    }
    return 0;
}
