/*
 * link.c
 *    Connects to nodes and waits for them.
 *
 * Silence may be a long query, a frozen server or a cut network.  A second connection tells which.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "grid/link.h"
#include "grid/link_watch.h"
#include "grid/standby/record.h"

int aisle_node_timeout_ms;

const PinnedSetting pinned_formats[] = {{"search_path", "pg_catalog"},
                                        {"datestyle", "ISO,MDY"},
                                        {"intervalstyle", "postgres"},
                                        {"extra_float_digits", "3"},
                                        {"bytea_output", "hex"},
                                        {"lc_monetary", "C"},
                                        {"standard_conforming_strings", "on"},
                                        {"array_nulls", "on"},
                                        {"transform_null_equals", "off"},
                                        {"quote_all_identifiers", "off"},
                                        {NULL}};

static const PinnedSetting pinned_behaviour[] = {
    {"default_transaction_isolation", "read\\ committed"},
    {"default_transaction_read_only", "off"},
    {"default_table_access_method", "heap"},
    {"statement_timeout", "0"},
    {"lock_timeout", "0"},
    {"idle_in_transaction_session_timeout", "0"},
    {"idle_session_timeout", "0"},
#if PG_VERSION_NUM >= 170000
    {"transaction_timeout", "0"},
#endif
    {"client_min_messages", "warning"},
    {"aisle.engine", "on"},
    {"jit", "off"},
    {"max_parallel_workers_per_gather", "0"}, /* workers would not have the controller's clock */

    /* A node whose controller has gone must stop working, and let go of its locks. */
    {"client_connection_check_interval", "250"},
    {"tcp_keepalives_idle", "10"},
    {"tcp_keepalives_interval", "5"},
    {"tcp_keepalives_count", "3"},
    {NULL}};

NodeAddress node_address(const GridNode *node)
{
    NodeAddress address = {MyDatabaseId, node->id, NameStr(node->name), node->conninfo};

    standby_redirect(&address);
    return address;
}

char *address_conninfo(const NodeAddress *address)
{
    if (!address->moved_to)
        elog(ERROR, "the address of node \"%s\" has not been redirected", address->name);
    return psprintf("%s%s", address->conninfo, address->moved_to);
}

char *node_database_name(const NodeAddress *address)
{
    return psprintf("aisle_" UINT64_FORMAT "_%u_%d", GetSystemIdentifier(), address->database, address->id);
}

TimestampTz deadline_in(int milliseconds)
{
    return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
}

static void append_options(StringInfo options, const PinnedSetting *settings)
{
    for (; settings->name; settings++)
        appendStringInfo(options, " -c %s=%s", settings->name, settings->value);
}

static void relay_notice(void *argument, const PGresult *notice)
{
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *state = PQresultErrorField(notice, PG_DIAG_SQLSTATE);
    const Link *link = argument;

    /* Class 57 is a server's goodbye. */
    if (!severity || !state || strncmp(state, "57", 2) == 0)
        return;
    HOLD_INTERRUPTS();
    ereport(
        strcmp(severity, "INFO") == 0 ? INFO : WARNING,
        errmsg("node \"%s\": %s", link->address.name, PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY)));
    RESUME_INTERRUPTS();
}

static void finish_connection(void *argument)
{
    Link *link = argument;

    link_unwatch(link);
    PQfinish(link->conn);
    ReleaseExternalFD();
}

static PGconn *start_connection(const NodeAddress *address, const char *conninfo, LinkTarget target)
{
    StringInfoData options;

    initStringInfo(&options);
    append_options(&options, pinned_formats);
    append_options(&options, pinned_behaviour);

    /* Later words override earlier ones, and the first dbname stands for all of conninfo. */
    const char *keys[] = {"keepalives_idle", "keepalives_interval", "keepalives_count", "dbname", "dbname",
                          "options",         "application_name",    "client_encoding",  NULL};
    const char *values[] = {"10",
                            "5",
                            "3",
                            conninfo,
                            target == TO_NODE_DATABASE ? node_database_name(address) : NULL,
                            options.data,
                            psprintf("aisle %d", MyProcPid),
                            GetDatabaseEncodingName(),
                            NULL};

    return PQconnectStartParams(keys, values, true);
}

Link *link_begin(const NodeAddress *address, LinkTarget target, MemoryContext parent)
{
    MemoryContext context = AllocSetContextCreate(parent, "aisle link", ALLOCSET_SMALL_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    MemoryContextCallback *callback = palloc(sizeof *callback);
    Link *link = palloc(sizeof *link);
    const char *conninfo = address_conninfo(address);

    *link = (Link){{address->database, address->id, pstrdup(address->name), pstrdup(address->conninfo),
                    pstrdup(address->moved_to)},
                   context,
                   .wants_write = true,
                   .quiet_since = GetCurrentTimestamp()};
    if (AcquireExternalFD()) {
        *callback = (MemoryContextCallback){finish_connection, link};
        MemoryContextRegisterResetCallback(context, callback);
        link->conn = start_connection(address, conninfo, target);
        PQsetNoticeReceiver(link->conn, relay_notice, link);
        if (PQstatus(link->conn) == CONNECTION_BAD)
            link_lose(link, NULL);
    } else {
        link_lose(link, "The controller has too many open files; raise its max_files_per_process.");
    }
    MemoryContextSwitchTo(outer);
    return link;
}

void link_close(Link *link)
{
    MemoryContextDelete(link->context);
}

static void set_problem(Link *link, const char *problem)
{
    MemoryContext outer = MemoryContextSwitchTo(link->context);

    if (link->problem)
        pfree(link->problem);
    link->problem = pchomp(problem ? problem : PQerrorMessage(link->conn));
    MemoryContextSwitchTo(outer);
}

void link_lose(Link *link, const char *problem)
{
    if (link->state != LINK_LOST)
        set_problem(link, problem);
    link->state = LINK_LOST;
}

void link_flush(Link *link)
{
    int status = PQflush(link->conn);

    link->wants_write = status > 0;
    link->quiet_since = GetCurrentTimestamp();
    if (status < 0)
        link_lose(link, NULL);
}

static void continue_connecting(Link *link)
{
    PostgresPollingStatusType status = PQconnectPoll(link->conn);

    link->wants_write = status == PGRES_POLLING_WRITING;
    if (status == PGRES_POLLING_FAILED) {
        link_lose(link, NULL);
    } else if (status == PGRES_POLLING_OK) {
        PQsetnonblocking(link->conn, true);
        link->state = LINK_UP;
        link->was_up = true;
    }
}

static void use_socket(Link *link, uint32 events)
{
    link->quiet_since = GetCurrentTimestamp();
    if (link->state == LINK_CONNECTING)
        continue_connecting(link);
    else if (events & WL_SOCKET_READABLE && !PQconsumeInput(link->conn))
        link_lose(link, NULL);
    else if (link->wants_write)
        link_flush(link);
}

/* A server that turns a connection away, for having too many or for shutting down, is alive too. */
static bool server_answers(const NodeAddress *address)
{
    Link *probe = link_begin(address, TO_NODE_SERVER, CurrentMemoryContext);

    PQsetErrorVerbosity(probe->conn, PQERRORS_VERBOSE);
    links_connect(&probe, 1, 0);

    bool answers =
        probe->state == LINK_UP || strstr(probe->problem, "53300") || strstr(probe->problem, "57P03");

    link_close(probe);
    return answers;
}

static TimestampTz end_of_patience(const Link *link)
{
    return TimestampTzPlusMilliseconds(link->quiet_since, aisle_node_timeout_ms);
}

static void judge_silence(Link *link, bool may_probe)
{
    if (link->state == LINK_LOST || GetCurrentTimestamp() < end_of_patience(link))
        return;
    if (link->state == LINK_UP && (!may_probe || server_answers(&link->address)))
        link->quiet_since = GetCurrentTimestamp();
    else
        link_lose(link, "It did not answer within aisle.node_timeout.");
}

bool links_wait(Link *const *links, int count, TimestampTz deadline)
{
    TimestampTz until = deadline ? deadline : DT_NOEND;

    for (int i = 0; i < count; i++) {
        if (links[i]->state != LINK_LOST && PQstatus(links[i]->conn) == CONNECTION_BAD)
            link_lose(links[i], NULL);
        if (links[i]->state == LINK_LOST)
            return true;
        until = Min(until, end_of_patience(links[i]));
    }

    WaitEvent *events = palloc((count + 2) * sizeof *events);
    int ready = links_watch(links, count, until, events);
    bool was_woken = false;

    for (int i = 0; i < ready; i++) {
        if (events[i].user_data)
            use_socket(events[i].user_data, events[i].events);
        else
            was_woken = true;
    }
    pfree(events);
    if (was_woken)
        ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();

    /* A set latch is reported alone, and says nothing of the sockets. */
    for (int i = 0; i < count && !was_woken; i++)
        judge_silence(links[i], !deadline);
    return !deadline || GetCurrentTimestamp() < deadline;
}

void links_connect(Link *const *links, int count, TimestampTz deadline)
{
    Link **waited = palloc(count * sizeof *waited);
    int left;

    do {
        left = 0;
        for (int i = 0; i < count; i++)
            if (links[i]->state == LINK_CONNECTING)
                waited[left++] = links[i];
    } while (left > 0 && links_wait(waited, left, deadline));
    pfree(waited);
}

Link *link_open(const NodeAddress *address, LinkTarget target)
{
    Link *link = link_begin(address, target, CurrentMemoryContext);

    links_connect(&link, 1, 0);
    if (link->state == LINK_LOST)
        raise_node_lost(address->name, false, link->problem);
    return link;
}

static void clear_result(void *result)
{
    PQclear(result);
}

/* The result is freed with the current memory context. */
static PGresult *result_adopt(PGresult *result)
{
    MemoryContextCallback *callback = palloc(sizeof *callback);

    *callback = (MemoryContextCallback){clear_result, result};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
    return result;
}

void link_send(Link *link, const char *sql)
{
    if (link->state != LINK_UP)
        link_lose(link, "It did not answer in time.");
    else if (PQsendQuery(link->conn, sql))
        link_flush(link);
    else
        link_lose(link, NULL);
}

/* NULL if the link is lost. */
static PGresult *last_result(Link *link, TimestampTz deadline)
{
    PGresult *last = NULL;

    while (link->state == LINK_UP) {
        if (!PQisBusy(link->conn)) {
            PGresult *result = PQgetResult(link->conn);

            if (!result)
                return last;
            last = result_adopt(result);
        } else if (!links_wait(&link, 1, deadline) && PQisBusy(link->conn)) {
            link_lose(link, "It did not answer in time.");
        }
    }
    return NULL;
}

PGresult *link_receive(Link *link, TimestampTz deadline)
{
    PGresult *result = last_result(link, deadline);

    if (!result || PQresultStatus(result) != PGRES_FATAL_ERROR)
        return result;
    set_problem(link, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    return NULL;
}

PGresult *link_try(Link *link, const char *sql, TimestampTz deadline)
{
    link_send(link, sql);
    return link_receive(link, deadline);
}

PGresult *link_expect(Link *link)
{
    PGresult *result = last_result(link, 0);

    if (!result)
        raise_node_lost(link->address.name, link->was_up, link->problem);
    if (PQresultStatus(result) == PGRES_FATAL_ERROR)
        raise_node_error(link->address.name, result);
    return result;
}

PGresult *link_run(Link *link, const char *sql)
{
    link_send(link, sql);
    return link_expect(link);
}
