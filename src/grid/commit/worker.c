/*
 * worker.c
 *    The controller's one background worker for all its databases' nodes.
 *
 * It settles prepared transactions, raises floors, breaks deadlocks, and drops the node databases of a
 * database that is gone.  It is connected to no database, so it keeps none from being dropped or copied.  No
 * node can hold it up for long.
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

#define ROUND_MILLISECONDS 250
#define VISIT_MILLISECONDS 1000
#define IDLE_VISIT_MILLISECONDS 5000
#define PATIENCE_MILLISECONDS 2000
#define CONNECT_MILLISECONDS 50
#define DEADLOCK_MILLISECONDS 1000

/* A node database in the worker's care. */
typedef struct Ward {
    NodeAddress address;
    Link *link;
    bool is_attached;
    bool is_reported; /* its trouble is in the log */
    bool is_listed;
    TimestampTz visited;
    bool is_idle;
    int64 floor;
    int64 next_floor;
    TransactionId marker; /* no snapshot from before next_floor was read can see it */
} Ward;

static List *wards;

static void close_link(Ward *ward)
{
    if (ward->link)
        link_close(ward->link);
    ward->link = NULL;
    ward->is_attached = false;
    ward->floor = ward->next_floor = 0;
}

static Ward *ward_at(const NodeAddress *address)
{
    ListCell *cell;

    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        if (ward->address.database == address->database && ward->address.id == address->id &&
            strcmp(ward->address.conninfo, address->conninfo) == 0)
            return ward;
    }

    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
    Ward *ward = palloc0(sizeof *ward);

    ward->address =
        (NodeAddress){address->database, address->id, pstrdup(address->name), pstrdup(address->conninfo)};
    wards = lappend(wards, ward);
    MemoryContextSwitchTo(outer);
    return ward;
}

static void read_roster(void)
{
    ListCell *cell;

    foreach (cell, roster_list())
        ward_at(lfirst(cell))->is_listed = true;
    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        if (!ward->is_listed) {
            close_link(ward);
            pfree(unconstify(char *, ward->address.name));
            pfree(unconstify(char *, ward->address.conninfo));
            pfree(ward);
            wards = foreach_delete_current(wards, cell);
        } else {
            ward->is_listed = false;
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
           raise_floor(ward);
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
    bool is_orphan = !database_exists(ward->address.database);

    if (!ward->link) {
        ward->link =
            link_begin(&ward->address, is_orphan ? TO_NODE_SERVER : TO_NODE_DATABASE, TopMemoryContext);
        links_connect(&ward->link, 1, deadline_in(CONNECT_MILLISECONDS));
    }
    if (ward->link->state == LINK_CONNECTING)
        return;
    ward->visited = GetCurrentTimestamp();
    ward->is_idle = false;
    if (is_orphan && ward->link->state == LINK_UP) {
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

static void look_for_deadlocks(void)
{
    static TimestampTz looked;
    List *waits = sessions_waiting(), *databases = NIL;
    TimestampTz now = GetCurrentTimestamp();
    ListCell *cell, *database;

    if (!TimestampDifferenceExceeds(looked, now, DEADLOCK_MILLISECONDS / 2))
        return;
    foreach (cell, waits)
        if (TimestampDifferenceExceeds(((NodeWait *)lfirst(cell))->since, now, DEADLOCK_MILLISECONDS))
            databases = list_append_unique_oid(databases, ((NodeWait *)lfirst(cell))->database);
    foreach (database, databases) {
        List *own_waits = NIL, *links = NIL;

        foreach (cell, waits)
            if (((NodeWait *)lfirst(cell))->database == lfirst_oid(database))
                own_waits = lappend(own_waits, lfirst(cell));
        foreach (cell, wards) {
            Ward *ward = lfirst(cell);

            if (ward->address.database == lfirst_oid(database) && ward->is_attached)
                links = lappend(links, ward->link);
        }
        break_deadlocks(own_waits, links, PATIENCE_MILLISECONDS);
        looked = GetCurrentTimestamp();
    }
}

static void continue_connecting(void)
{
    Link **links = palloc(list_length(wards) * sizeof *links);
    int count = 0;
    ListCell *cell;

    foreach (cell, wards)
        if (((Ward *)lfirst(cell))->link)
            links[count++] = ((Ward *)lfirst(cell))->link;
    links_connect(links, count, deadline_in(CONNECT_MILLISECONDS));
}

long worker_run_round(void)
{
    static uint64 calls_seen = PG_UINT64_MAX;
    uint64 calls = worker_calls();
    ListCell *cell;

    if (calls != calls_seen)
        read_roster();
    continue_connecting();
    foreach (cell, wards) {
        Ward *ward = lfirst(cell);

        look_for_deadlocks();
        if (calls != calls_seen || (ward->link && ward->link->state == LINK_LOST) ||
            TimestampDifferenceExceeds(ward->visited, GetCurrentTimestamp(),
                                       ward->is_idle ? IDLE_VISIT_MILLISECONDS : VISIT_MILLISECONDS))
            visit(ward);
    }
    calls_seen = calls;
    return wards != NIL ? ROUND_MILLISECONDS : INT_MAX;
}
