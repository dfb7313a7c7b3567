/*
 * transaction.c
 *    Keeps the nodes' transactions in step with the controller's, and commits them in two phases.
 *
 * The controller's own commit record is the decision.  Before it, every node that wrote has prepared under a
 * name that holds the controller's xid, and that xid is on disk, so that a crash cannot give it out again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "grid/channel.h"
#include "grid/commit/durable.h"
#include "grid/commit/pause.h"
#include "grid/commit/sessions.h"
#include "grid/commit/settle.h"
#include "grid/grid.h"
#include "grid/standby/confirm.h"
#include "store/fault.h"

/* A cancel that arrives between two statements is lost, so it is repeated. */
#define CANCEL_AGAIN_MILLISECONDS 500

static bool is_committing;
static List *preparing; /* the channels that have been asked to, and have not refused */
static FullTransactionId prepared_xid;
static int savepoints_made;

void transaction_check(const Channel *channel, NodeAccess access)
{
    if (is_committing)
        elog(ERROR, "node \"%s\" is wanted after the nodes have prepared", NameStr(channel->name));
    if (access == NODE_ALONE && channel->levels != NIL)
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("cannot run maintenance on node \"%s\" in a transaction that has used it",
                       NameStr(channel->name)));
}

static List *append_int(List *list, int value)
{
    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

    list = lappend_int(list, value);
    MemoryContextSwitchTo(outer);
    return list;
}

/* No name is used twice: if a cancel hit a SAVEPOINT, the rollback must fail and not find an older one. */
static void send_savepoint_command(NodeRequest *request, const char *verb, int number)
{
    char sql[32];

    snprintf(sql, sizeof sql, "%s s%u", verb, (unsigned)number);
    channel_send_preamble(request, sql);
}

void transaction_enclose(NodeRequest *request, NodeAccess access)
{
    Channel *channel = request->channel;

    if (channel->levels == NIL && access != NODE_WRITE)
        return;
    request->is_enclosed = true;

    int depth = list_length(channel->levels);

    if (depth == 0) {
        channel_send_preamble(request, IsolationUsesXactSnapshot() ? "BEGIN ISOLATION LEVEL REPEATABLE READ"
                                                                   : "BEGIN");
        channel->levels = append_int(NIL, request->level);
        channel->savepoints = NIL;
        return;
    }
    if (list_length(channel->savepoints) >= depth) {
        send_savepoint_command(request, "RELEASE", list_nth_int(channel->savepoints, depth - 1));
        channel->savepoints = list_truncate(channel->savepoints, depth - 1);
    }
    if (llast_int(channel->levels) < request->level) {
        send_savepoint_command(request, "SAVEPOINT", ++savepoints_made);
        channel->savepoints = append_int(channel->savepoints, savepoints_made);
        channel->levels = append_int(channel->levels, request->level);
    }
}

static void abandon_requests(int level)
{
    dlist_mutable_iter each;

    dlist_foreach_modify (each, &open_requests) {
        NodeRequest *request = dlist_container(NodeRequest, in_transaction, each.cur);

        if (request->level >= level)
            request_abandon(request);
    }
}

/* Closing a link is how a node that is still busy is stopped. */
static void drain_or_disconnect(List *channels, int milliseconds)
{
    ListCell *cell;

    if (channels_drain(channels, deadline_in(milliseconds)))
        return;
    foreach (cell, channels)
        if (!dlist_is_empty(&((Channel *)lfirst(cell))->queue))
            channel_disconnect(lfirst(cell), "It did not answer in time.");
}

static bool runs_abandoned(Channel *channel)
{
    return !dlist_is_empty(&channel->queue) &&
           dlist_head_element(NodeRequest, in_queue, &channel->queue)->is_abandoned;
}

static void stop_abandoned(Channel *channel, TimestampTz deadline)
{
    while (runs_abandoned(channel) && GetCurrentTimestamp() < deadline) {
        channel_cancel(channel, deadline);
        channels_drain(list_make1(channel), deadline_in(CANCEL_AGAIN_MILLISECONDS));
    }
    if (runs_abandoned(channel))
        channel_disconnect(channel, "It did not cancel a statement within aisle.node_timeout.");
}

/* If it fails, the outer level has failed with it, and is told when it next wants the node. */
static NodeRequest *roll_back_level(Channel *channel, TimestampTz deadline)
{
    channel->levels = list_delete_last(channel->levels);
    channel->savepoints = list_truncate(channel->savepoints, list_length(channel->levels));
    if (channel->levels == NIL)
        channel->loss = NULL;
    stop_abandoned(channel, deadline);
    if (!channel->link)
        return NULL;
    if (channel->levels == NIL)
        return request_send_plain(channel, "ROLLBACK");

    NodeRequest *request =
        request_send_plain(channel, psprintf("ROLLBACK TO s%u", (unsigned)llast_int(channel->savepoints)));

    request->is_enclosed = true;
    request->level = llast_int(channel->levels);
    return request;
}

static void abort_subtransaction(int level)
{
    TimestampTz deadline = deadline_in(aisle_node_timeout_ms);
    List *channels = NIL, *rollbacks = NIL;
    ListCell *cell;

    abandon_requests(level);
    foreach (cell, used_channels) {
        Channel *channel = lfirst(cell);

        if (channel->levels != NIL && llast_int(channel->levels) == level)
            channels = lappend(channels, channel);
    }
    channels_drain(channels, deadline_in(GRACE_MILLISECONDS));
    foreach (cell, channels)
        rollbacks = lappend(rollbacks, roll_back_level(lfirst(cell), deadline));

    /* So that its locks are free when the controller's are. */
    drain_or_disconnect(channels, aisle_node_timeout_ms);
    foreach (cell, rollbacks) {
        NodeRequest *request = lfirst(cell);

        if (request && request->channel->failed != request)
            request_free(request);
    }
}

static void commit_subtransaction(int level)
{
    dlist_iter each;
    ListCell *cell;

    dlist_foreach (each, &open_requests) {
        NodeRequest *request = dlist_container(NodeRequest, in_transaction, each.cur);

        request->level = Min(request->level, level - 1);
    }
    foreach (cell, used_channels) {
        Channel *channel = lfirst(cell);

        if (channel->levels == NIL || llast_int(channel->levels) != level)
            continue;
        channel->levels = list_delete_last(channel->levels);
        if (channel->levels == NIL || llast_int(channel->levels) < level - 1)
            channel->levels = append_int(channel->levels, level - 1);
    }
}

static void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
                                    void *unused)
{
    if (used_channels == NIL)
        return;
    if (event == SUBXACT_EVENT_COMMIT_SUB) {
        commit_subtransaction(GetCurrentTransactionNestLevel());
    } else if (event == SUBXACT_EVENT_ABORT_SUB) {
        MemoryContext context =
            AllocSetContextCreate(CurrentMemoryContext, "aisle abort", ALLOCSET_SMALL_SIZES);
        MemoryContext outer = MemoryContextSwitchTo(context);

        session_end_wait();
        abort_subtransaction(GetCurrentTransactionNestLevel());
        MemoryContextSwitchTo(outer);
        MemoryContextDelete(context);
    }
}

static void prepare(List *writers)
{
    List *requests = NIL;
    ListCell *cell;

    prepared_xid = GetTopFullTransactionId();
    make_commit_durable(); /* a node must never commit what a crash here would take back */
    make_xids_durable();
    fault_point("prepare");
    session_begin_commit(XidFromFullTransactionId(prepared_xid));
    preparing = list_copy(writers);
    is_committing = true;
    foreach (cell, writers) {
        Channel *channel = lfirst(cell);
        char *name = prepared_name(&channel->link->address, prepared_xid);

        requests = lappend(requests, request_send_plain(channel, psprintf("PREPARE TRANSACTION '%s'", name)));
        channel->levels = NIL;
    }
    channels_drain(writers, 0);
    foreach (cell, requests) {
        NodeRequest *request = lfirst(cell);

        if (request->error || request->was_rolled_back)
            preparing = list_delete_ptr(preparing, request->channel);
    }
    foreach (cell, requests) {
        NodeRequest *request = lfirst(cell);

        request_check(request);
        if (request->was_rolled_back)
            elog(ERROR, "node \"%s\" rolled its transaction back", NameStr(request->channel->name));
    }
}

static void before_commit(bool is_users_prepare)
{
    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
    List *writers = NIL, *relied_on = NIL;
    ListCell *cell;

    foreach (cell, used_channels) {
        Channel *channel = lfirst(cell);

        if (channel->levels != NIL)
            writers = lappend(writers, channel);
        if (channel->levels != NIL || channel->is_relied_on)
            relied_on = lappend(relied_on, channel);
    }
    if (writers != NIL && is_users_prepare)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot PREPARE a transaction that has written to a grid's nodes"));
    if (writers != NIL) {
        session_begin_wait();
        channels_drain(writers, 0);
        session_end_wait();
        foreach (cell, writers)
            channel_check(lfirst(cell));
        prepare(writers);
    }
    if (relied_on != NIL) {
        standbys_confirm(relied_on);
        fault_point("prepared");
        lock_decisions(ShareLock);
    }
    MemoryContextSwitchTo(outer);
}

/* Whatever fails here is left to the worker, and to any reader that comes first. */
static void second_phase(bool commits)
{
    List *requests = NIL;
    bool is_settled = true;
    ListCell *cell;

    foreach (cell, preparing) {
        Channel *channel = lfirst(cell);

        if (channel->link)
            requests = lappend(
                requests,
                request_send_plain(channel, psprintf("%s PREPARED '%s'", commits ? "COMMIT" : "ROLLBACK",
                                                     prepared_name(&channel->link->address, prepared_xid))));
        else
            is_settled = false;
    }
    channels_drain(preparing, deadline_in(aisle_node_timeout_ms));
    foreach (cell, requests) {
        NodeRequest *request = lfirst(cell);

        if (request->is_done && !request->error && !request->loss)
            continue;
        is_settled = false;
        if (commits)
            ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
                    errmsg("the transaction is committed, but node \"%s\" has not confirmed it",
                           NameStr(request->channel->name)),
                    errdetail("The node will be told when it answers again."));
    }
    session_end_commit(is_settled);
}

static void end_transaction(bool commits)
{
    ListCell *cell;

    session_end_wait();
    if (is_committing) {
        if (commits)
            fault_point("committed");

        /* The wait for the controller's standby was cancelled.  Were it promoted, it would roll back. */
        if (commits && !log_is_replicated(XactLastCommitEnd))
            session_end_commit(false);
        else
            second_phase(commits);
        is_committing = false;
    }
    abandon_requests(0);
    drain_or_disconnect(used_channels, GRACE_MILLISECONDS);
    foreach (cell, used_channels) {
        Channel *channel = lfirst(cell);

        if (channel->link && channel->levels != NIL)
            request_abandon(request_send_plain(channel, "ROLLBACK"));
    }
    drain_or_disconnect(used_channels, aisle_node_timeout_ms);
    foreach (cell, used_channels) {
        Channel *channel = lfirst(cell);

        channel->is_used = channel->is_relied_on = false;
        channel->levels = NIL;
        channel->loss = NULL;
    }
    used_channels = NIL;
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (used_channels == NIL)
        return;
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        before_commit(event == XACT_EVENT_PRE_PREPARE);
    } else {
        MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

        end_transaction(event == XACT_EVENT_COMMIT);
        MemoryContextSwitchTo(outer);
    }
}

void transaction_init(void)
{
    RegisterXactCallback(on_transaction_event, NULL);
    RegisterSubXactCallback(on_subtransaction_event, NULL);
}
