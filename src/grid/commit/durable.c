/*
 * durable.c
 *    Recovery resumes after the highest xid in the log, so an empty record and a flush are enough.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "grid/commit/durable.h"
#include "pg/session.h"

#define SHORTEST_NAP_MICROSECONDS 30
#define LONGEST_NAP_MICROSECONDS 10000

bool log_is_replicated(XLogRecPtr end)
{
    if (max_wal_senders == 0 || SyncRepStandbyNames[0] == '\0')
        return true;
    LWLockAcquire(SyncRepLock, LW_SHARED);

    /* A backend that waits does not read its settings, and so misses that the names were cleared. */
#ifdef SYNC_STANDBY_DEFINED
    bool is_awaited = WalSndCtl->sync_standbys_status != SYNC_STANDBY_INIT;
#else
    bool is_awaited = WalSndCtl->sync_standbys_defined;
#endif
    bool is_replicated = !is_awaited || WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH] >= end;

    LWLockRelease(SyncRepLock);
    return is_replicated;
}

XLogRecPtr flush_xids(void)
{
    char nothing = 0;

    XLogBeginInsert();
    XLogRegisterData(&nothing, sizeof nothing);

    XLogRecPtr end = XLogInsert(RM_XLOG_ID, XLOG_NOOP);

    XLogFlush(end);
    return end;
}

void make_xids_durable(void)
{
    XLogRecPtr end = flush_xids();

    HOLD_INTERRUPTS();
    SyncRepWaitForLSN(end, false);
    RESUME_INTERRUPTS();
    if (synchronous_commit >= SYNCHRONOUS_COMMIT_REMOTE_FLUSH && !log_is_replicated(end))
        ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
                errmsg("canceling the transaction, which was waiting for the synchronous standby"),
                errdetail("Despite the warning, nothing has been committed."));
}

void make_commit_durable(void)
{
    if (synchronous_commit < SYNCHRONOUS_COMMIT_REMOTE_FLUSH)
        set_for_transaction("synchronous_commit", "on");
}

bool await_log(bool (*is_reached)(XLogRecPtr end, const void *argument), XLogRecPtr end, const void *argument,
               TimestampTz deadline)
{
    for (TimestampTz start = GetCurrentTimestamp(), now = start; !is_reached(end, argument);
         now = GetCurrentTimestamp()) {
        if (now >= deadline)
            return false;
        pg_usleep(Min(SHORTEST_NAP_MICROSECONDS + (now - start) / 8, LONGEST_NAP_MICROSECONDS));
        CHECK_FOR_INTERRUPTS();
    }
    return true;
}

static bool own_standby_has(XLogRecPtr end, const void *unused)
{
    return log_is_replicated(end);
}

bool await_own_standby(TimestampTz deadline)
{
    return await_log(own_standby_has, GetFlushRecPtr(NULL), NULL, deadline);
}
