/*
 * worker.c
 *    The controller's one background worker for all its databases' nodes.
 *
 * It settles prepared transactions, raises floors, breaks deadlocks, watches standbys, and drops the node
 * databases of a database that is gone.  It is connected to no database, so it keeps none from being dropped
 * or copied.  It knocks at all the nodes that are due, and visits those that answer, so a frozen one holds up
 * no other.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "grid/commit/deadlock.h"
#include "grid/commit/horizon.h"
#include "grid/commit/sessions.h"
#include "grid/commit/settle.h"
#include "grid/commit/worker.h"
#include "grid/provision.h"
#include "grid/roster.h"
#include "grid/standby/watch.h"

#define ROUND_MILLISECONDS 250
#define VISIT_MILLISECONDS 1000
#define IDLE_VISIT_MILLISECONDS 5000
#define PATIENCE_MILLISECONDS 2000
#define CONNECT_MILLISECONDS 50
#define KNOCK_MILLISECONDS 250
#define DEADLOCK_MILLISECONDS 1000

/* A node database in the worker's care. */
typedef struct Ward {
    NodeAddress address;
    Link *link;
    TimestampTz knocked; /* 0 unless the link awaits the answer */
    bool is_due;
    bool is_attached;
    bool is_reported; /* its trouble is in the log */
    bool is_listed;
    TimestampTz visited;
    bool is_idle;
    int64 floor;
    int64 next_floor;
    TransactionId marker; /* no snapshot from before next_floor was read can see it */
    Watch watch;
} Ward;

static List *wards;

static void close_link(Ward *ward)
{
    if (ward->link)
        link_close(ward->link);
    ward->link = NULL;
    ward->is_attached = false;
    ward->knocked = 0;
    ward->floor = ward->next_floor = 0;
    watch_reset(&ward->watch);
}

static Ward *ward_at(const NodeAddress *address)
{
    ListCell *cell;

    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        if (ward->address.database == address->database && ward->address.id == address->id &&
            strcmp(address_conninfo(&ward->address), address_conninfo(address)) == 0)
            return ward;
    }

    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
    Ward *ward = palloc0(sizeof *ward);

    ward->address = (NodeAddress){address->database, address->id, pstrdup(address->name),
                                  pstrdup(address->conninfo), pstrdup(address->moved_to)};
    wards = lappend(wards, ward);
    MemoryContextSwitchTo(outer);
    return ward;
}

static void read_roster(void)
{
    MemoryContext outer = CurrentMemoryContext;
    ListCell *cell;

    StartTransactionCommand();
    foreach (cell, roster_list()) {
        standby_redirect(lfirst(cell));
        ward_at(lfirst(cell))->is_listed = true;
    }
    CommitTransactionCommand();
    MemoryContextSwitchTo(outer);
    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        if (!ward->is_listed) {
            close_link(ward);
            pfree(unconstify(char *, ward->address.name));
            pfree(unconstify(char *, ward->address.conninfo));
            pfree(unconstify(char *, ward->address.moved_to));
            pfree(ward);
            wards = foreach_delete_current(wards, cell);
        } else {
            ward->is_listed = false;
            ward->is_due = true;
        }
    }
}

static bool database_exists(Oid database)
{
    MemoryContext outer = CurrentMemoryContext;

    StartTransactionCommand();

    bool exists = SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database));

    CommitTransactionCommand();
    MemoryContextSwitchTo(outer);
    return exists;
}

static TransactionId take_xid(void)
{
    MemoryContext outer = CurrentMemoryContext;

    StartTransactionCommand();

    TransactionId xid = GetTopTransactionId();

    CommitTransactionCommand();
    MemoryContextSwitchTo(outer);
    return xid;
}

static bool may_raise_floor(const Ward *ward)
{
    TransactionId oldest = oldest_snapshot_in(ward->address.database);

    return !TransactionIdIsValid(oldest) ||
           (TransactionIdIsValid(ward->marker) && TransactionIdFollows(oldest, ward->marker));
}

static bool raise_floor(Ward *ward)
{
    bool raises = ward->next_floor > ward->floor && may_raise_floor(ward);
    const PGresult *oldest = link_try(ward->link, forget_statement(raises ? ward->next_floor : 0),
                                      deadline_in(PATIENCE_MILLISECONDS));

    if (!oldest)
        return false;
    if (raises)
        ward->floor = ward->next_floor;
    if (ward->next_floor == ward->floor) {
        ward->next_floor = strtoi64(PQgetvalue(oldest, 0, 0), NULL, 10);
        ward->marker = InvalidTransactionId;
    }
    ward->is_idle = ward->next_floor == ward->floor;
    if (!ward->is_idle && !TransactionIdIsValid(ward->marker) && !may_raise_floor(ward))
        ward->marker = take_xid();
    return true;
}

static bool look_after(Ward *ward)
{
    TimestampTz deadline = deadline_in(PATIENCE_MILLISECONDS);

    if (!ward->is_attached && !link_try(ward->link, attach_statement(&ward->address), deadline))
        return false;
    ward->is_attached = true;

    const PGresult *prepared = link_try(ward->link, LIST_PREPARED, deadline);

    return prepared && settle_prepared(ward->link, prepared, deadline_in(PATIENCE_MILLISECONDS)) &&
           raise_floor(ward) && watch_standby(&ward->watch, ward->link, deadline_in(PATIENCE_MILLISECONDS));
}

static void report(Ward *ward, const char *problem)
{
    if (!ward->is_reported)
        ereport(LOG,
                errmsg("could not look after database \"%s\" on node \"%s\"",
                       node_database_name(&ward->address), ward->address.name),
                errdetail_internal("%s", problem));
    ward->is_reported = true;
}

/* Tried only once the node's server has answered, so that one that is away costs no time. */
static void drop_orphan(Ward *ward)
{
    MemoryContext context = CurrentMemoryContext;

    PG_TRY();
    {
        drop_node_database(&ward->address);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        report(ward, CopyErrorData()->message);
        FlushErrorState();
    }
    PG_END_TRY();
}

static void visit(Ward *ward)
{
    link_receive(ward->link, deadline_in(PATIENCE_MILLISECONDS));
    ward->knocked = 0;
    ward->visited = GetCurrentTimestamp();
    ward->is_idle = false;
    if (ward->link->state == LINK_UP && !database_exists(ward->address.database)) {
        close_link(ward);
        drop_orphan(ward);
        ward->is_idle = true;
    } else if (look_after(ward)) {
        ward->is_reported = false;
    } else {
        report(ward, ward->link->problem);
        ward->is_idle = !ward->is_attached && ward->link->state == LINK_UP;
        close_link(ward);
    }
}

/* The databases in which a session has waited long enough for a node. */
static List *suspect_databases(const List *waits)
{
    static TimestampTz looked;
    TimestampTz now = GetCurrentTimestamp();
    List *databases = NIL;
    ListCell *cell;

    if (!TimestampDifferenceExceeds(looked, now, DEADLOCK_MILLISECONDS / 2))
        return NIL;
    foreach (cell, waits)
        if (TimestampDifferenceExceeds(((NodeWait *)lfirst(cell))->since, now, DEADLOCK_MILLISECONDS))
            databases = list_append_unique_oid(databases, ((NodeWait *)lfirst(cell))->database);
    if (databases != NIL)
        looked = now;
    return databases;
}

static void look_for_deadlocks(Oid database)
{
    List *waits = NIL, *links = NIL;
    ListCell *cell;

    foreach (cell, sessions_waiting())
        if (((NodeWait *)lfirst(cell))->database == database)
            waits = lappend(waits, lfirst(cell));
    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        if (ward->address.database == database && ward->is_attached && !ward->knocked)
            links = lappend(links, ward->link);
    }
    break_deadlocks(waits, links, PATIENCE_MILLISECONDS);
}

static void connect_wards(const List *suspects)
{
    Link **links = palloc(sizeof *links * 2 * list_length(wards));
    int count = 0;
    ListCell *cell;

    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        ward->is_due |=
            (ward->link && ward->link->state == LINK_LOST) ||
            list_member_oid(suspects, ward->address.database) ||
            TimestampDifferenceExceeds(ward->visited, GetCurrentTimestamp(),
                                       ward->is_idle ? IDLE_VISIT_MILLISECONDS : VISIT_MILLISECONDS);
        if (ward->is_due && !ward->link)
            ward->link = link_begin(
                &ward->address, database_exists(ward->address.database) ? TO_NODE_DATABASE : TO_NODE_SERVER,
                TopMemoryContext);
        if (ward->link)
            links[count++] = ward->link;
        if (ward->watch.retired)
            links[count++] = ward->watch.retired;
    }
    links_connect(links, count, deadline_in(CONNECT_MILLISECONDS));
}

static bool awaits_answer(Ward *ward)
{
    if (!ward->knocked || ward->link->state != LINK_UP)
        return false;
    if (!PQconsumeInput(ward->link->conn))
        link_lose(ward->link, NULL);
    else if (PQisBusy(ward->link->conn) &&
             TimestampDifferenceExceeds(ward->knocked, GetCurrentTimestamp(), aisle_node_timeout_ms))
        link_lose(ward->link, "It did not answer within aisle.node_timeout.");
    return ward->link->state == LINK_UP && PQisBusy(ward->link->conn);
}

/* Waits a moment for the answers, but not for one that an earlier round has waited for. */
static void knock(void)
{
    Link **links = palloc(list_length(wards) * sizeof *links);
    TimestampTz now = GetCurrentTimestamp();
    ListCell *cell;
    int count;

    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        if (ward->is_due && !ward->knocked && ward->link->state != LINK_CONNECTING) {
            link_send(ward->link, "");
            ward->knocked = now;
            ward->is_due = false;
        }
    }
    do {
        count = 0;
        foreach (cell, wards)
            if (((Ward *)lfirst(cell))->knocked == now && awaits_answer(lfirst(cell)))
                links[count++] = ((Ward *)lfirst(cell))->link;
    } while (count > 0 && links_wait(links, count, TimestampTzPlusMilliseconds(now, KNOCK_MILLISECONDS)));
}

long worker_run_round(void)
{
    static uint64 calls_seen = PG_UINT64_MAX;
    uint64 calls = worker_calls();
    List *suspects = suspect_databases(sessions_waiting());
    ListCell *cell;

    if (calls != calls_seen)
        read_roster();
    calls_seen = calls;
    connect_wards(suspects);
    knock();
    foreach (cell, wards)
        if (((Ward *)lfirst(cell))->knocked && !awaits_answer(lfirst(cell)))
            visit(lfirst(cell));
    foreach (cell, suspects)
        look_for_deadlocks(lfirst_oid(cell));
    return wards != NIL ? ROUND_MILLISECONDS : INT_MAX;
}
