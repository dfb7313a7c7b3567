/*
 * horizon.c
 *    Finds the controller's oldest snapshot.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/proc.h"

#include "grid/commit/horizon.h"
#include "grid/commit/sessions.h"

char *forget_statement(int64 floor)
{
    return psprintf("SELECT aisle.node_forget(" INT64_FORMAT ")", floor);
}

TransactionId oldest_snapshot_in(Oid database)
{
    TransactionId oldest = InvalidTransactionId;

    /* Exclusive, so that no snapshot is half taken or half handed over. */
    LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
    for (int i = 0; i < MaxBackends; i++) {
        volatile PGPROC *process = &ProcGlobal->allProcs[i];
        TransactionId xmin = process->xmin;

        bool is_current =
            process == MyProc &&
            TransactionIdFollows(xmin, XidFromFullTransactionId(TransamVariables->latestCompletedXid));

        if (!is_current && process->databaseId == database && !(process->statusFlags & PROC_IN_VACUUM))
            oldest = TransactionIdOlder(oldest, xmin);
    }
    LWLockRelease(ProcArrayLock);
    return oldest;
}
