/*
 * durable.c
 *    Recovery resumes after the highest xid in the log, so an empty record and a flush are enough.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/syncrep.h"

#include "grid/commit/durable.h"

void make_xids_durable(void)
{
    char nothing = 0;

    XLogBeginInsert();
    XLogRegisterData(&nothing, sizeof nothing);

    XLogRecPtr end = XLogInsert(RM_XLOG_ID, XLOG_NOOP);

    XLogFlush(end);
    HOLD_INTERRUPTS();
    SyncRepWaitForLSN(end, false); /* nor must a standby that takes over */
    RESUME_INTERRUPTS();
}
