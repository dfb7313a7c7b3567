/*
 * watch.c
 *    Gives up a standby that has stopped, takes it back once it is level, and fences an old primary.
 *
 * Every step needs an answer from the node, so a standby is never given up because its node has died.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "grid/provision.h"
#include "grid/roster.h"
#include "grid/standby/confirm.h"
#include "grid/standby/watch.h"

/* Commits wait meanwhile. */
#define CATCH_UP_MILLISECONDS 2000

int aisle_standby_timeout_ms;

typedef struct Review {
    NodeId node;
    XLogRecPtr missed; /* by the standby; invalid if it is level */
} Review;

typedef struct Progress {
    XLogRecPtr node;
    XLogRecPtr standby;
    bool is_streaming;
} Progress;

static char *progress_statement(const ServerRecord *record)
{
    return psprintf("SELECT pg_current_wal_flush_lsn() - '0/0', max(restart_lsn - '0/0'), bool_or(active) "
                    "FROM pg_replication_slots WHERE slot_name = %s",
                    quote_literal_cstr(record->slot));
}

static Progress read_progress(const PGresult *row)
{
    return (Progress){strtou64(PQgetvalue(row, 0, 0), NULL, 10), strtou64(PQgetvalue(row, 0, 1), NULL, 10),
                      *PQgetvalue(row, 0, 2) == 't'};
}

static bool is_under_review(Watch *watch)
{
    pid_t pid;

    if (watch->review && GetBackgroundWorkerPid(watch->review, &pid) == BGWH_STOPPED) {
        pfree(watch->review);
        watch->review = NULL;
    }
    return watch->review != NULL;
}

static void start_review(Watch *watch, const NodeAddress *address, XLogRecPtr missed)
{
    BackgroundWorker worker = {.bgw_name = "aisle standby worker",
                               .bgw_type = "aisle standby worker",
                               .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
                               .bgw_start_time = BgWorkerStart_RecoveryFinished,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_library_name = "aisle",
                               .bgw_function_name = REVIEW_FUNCTION,
                               .bgw_main_arg = ObjectIdGetDatum(address->database)};

    if (is_under_review(watch))
        return;
    memcpy(worker.bgw_extra, &(Review){address->id, missed}, sizeof(Review));

    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

    if (!RegisterDynamicBackgroundWorker(&worker, &watch->review))
        ereport(LOG, errmsg("could not start a process to review the standby of node \"%s\"", address->name),
                errhint("Raise max_worker_processes."));
    MemoryContextSwitchTo(outer);
}

/* The timeline keeps an outdated record from fencing a server that has since become the node again. */
static bool fence(Link *old, TimeLineID timeline, TimestampTz deadline)
{
    const char *name = node_database_name(&old->address);
    const PGresult *open = link_try(old,
                                    psprintf("SET synchronous_commit = local; SELECT FROM pg_database "
                                             "WHERE datname = '%s' AND CASE WHEN NOT pg_is_in_recovery() "
                                             "THEN " TIMELINE_EXPRESSION " < %u END",
                                             name, timeline),
                                    deadline);

    if (!open || PQntuples(open) == 0)
        return open != NULL;
    if (!link_try(old, psprintf("ALTER DATABASE %s ALLOW_CONNECTIONS false", name), deadline) ||
        !link_try(
            old,
            psprintf("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '%s'", name),
            deadline))
        return false;
    ereport(LOG, errmsg("closed database \"%s\" on the old primary of node \"%s\"", name, old->address.name));
    return true;
}

static void drop_retired_link(Watch *watch)
{
    if (watch->retired)
        link_close(watch->retired);
    watch->retired = NULL;
}

static void watch_retired(Watch *watch, const NodeAddress *node, const ServerRecord *record,
                          TimestampTz deadline)
{
    NodeAddress old = address_at(*node, record->retired);

    if (watch->retired && watch->retired->state == LINK_UP && *record->retired)
        watch->is_fenced = fence(watch->retired, record->timeline, deadline);
    if (watch->retired && watch->retired->state != LINK_CONNECTING)
        drop_retired_link(watch);
    if (!watch->retired && !watch->is_fenced && *record->retired)
        watch->retired = link_begin(&old, TO_NODE_SERVER, TopMemoryContext);
}

static void judge(Watch *watch, const NodeAddress *node, StandbyState state, Progress progress)
{
    TimestampTz now = GetCurrentTimestamp();
    bool is_level = progress.standby >= watch->target;

    if (is_level || progress.standby != watch->reached)
        watch->moved = now;
    if (state != STANDBY_SYNCHRONOUS && is_level && watch->target != 0 && progress.is_streaming)
        start_review(watch, node, InvalidXLogRecPtr);
    else if (state != STANDBY_BEHIND && aisle_standby_timeout_ms > 0 &&
             TimestampDifferenceExceeds(watch->moved, now, aisle_standby_timeout_ms))
        start_review(watch, node, watch->target);
    watch->reached = progress.standby;
    if (is_level)
        watch->target = progress.node;
}

bool watch_standby(Watch *watch, Link *node, TimestampTz deadline)
{
    const ServerRecord *record = server_record_of(&node->address);

    if (record->state != STANDBY_NONE) {
        const PGresult *progress = link_try(node, progress_statement(record), deadline);

        if (!progress)
            return false;
        judge(watch, &node->address, record->state, read_progress(progress));
    } else {
        watch->target = InvalidXLogRecPtr;
    }
    watch_retired(watch, &node->address, record, deadline);
    return true;
}

void watch_reset(Watch *watch)
{
    drop_retired_link(watch);
    if (watch->review)
        pfree(watch->review);
    *watch = (Watch){0};
}

bool finish_catching_up(const NodeAddress *address, TimestampTz deadline)
{
    ServerRecord *record = server_record_lock(address);
    NodeAddress primary = address_at(*address, record->primary);

    if (record->state != STANDBY_CATCHING_UP)
        return record->state == STANDBY_SYNCHRONOUS;

    Link *node = link_open(&primary, TO_NODE_DATABASE);

    link_run(node, attach_statement(&primary));
    record->synchronous_from = read_progress(link_run(node, progress_statement(record))).node;
    do {
        if (read_progress(link_run(node, progress_statement(record))).standby >= record->synchronous_from)
            record->state = STANDBY_SYNCHRONOUS;
        else
            link_run(node, confirm_statement(record->slot));
    } while (record->state != STANDBY_SYNCHRONOUS && GetCurrentTimestamp() < deadline);
    link_close(node);
    if (record->state != STANDBY_SYNCHRONOUS)
        return false;
    server_record_write(record);
    ereport(LOG, errmsg("the standby of node \"%s\" is synchronous", address->name));
    return true;
}

static void give_up(const NodeAddress *address, XLogRecPtr missed)
{
    ServerRecord *record = server_record_lock(address);
    NodeAddress primary = address_at(*address, record->primary);

    if (!server_record_is_awaited(record) ||
        read_progress(link_run(link_open(&primary, TO_NODE_SERVER), progress_statement(record))).standby >=
            missed)
        return;
    record->state = STANDBY_BEHIND;
    server_record_write(record);
    ereport(WARNING,
            errmsg("the standby of node \"%s\" is behind, and commits no longer wait for it", address->name));
}

static void begin_catching_up(const NodeAddress *address)
{
    ServerRecord *record = server_record_lock(address);

    if (record->state != STANDBY_BEHIND)
        return;
    record->state = STANDBY_CATCHING_UP;
    server_record_write(record);
}

void review_standby(void)
{
    Review review;
    NodeAddress address;

    memcpy(&review, MyBgworkerEntry->bgw_extra, sizeof review);
    MemoryContextSwitchTo(TopMemoryContext);
    if (!roster_find(MyDatabaseId, review.node, &address))
        return;
    StartTransactionCommand();
    if (review.missed != InvalidXLogRecPtr) {
        give_up(&address, review.missed);
    } else {
        begin_catching_up(&address);
        CommitTransactionCommand();
        StartTransactionCommand();
        finish_catching_up(&address, deadline_in(CATCH_UP_MILLISECONDS));
    }
    CommitTransactionCommand();
}
