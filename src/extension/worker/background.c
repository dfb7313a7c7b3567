/*
 * background.c
 *    Starts, paces and ends background processes.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "extension/worker/background.h"
#include "store/turns.h"

#define RESTART_SECONDS 10

static BackgroundWorker describe_worker(const char *function, const char *name)
{
    BackgroundWorker worker = {.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
                               .bgw_start_time = BgWorkerStart_RecoveryFinished,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_library_name = "aisle"};

    strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
    strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
    strlcpy(worker.bgw_type, name, sizeof worker.bgw_type);
    return worker;
}

void begin_process(Oid database)
{
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, OidIsValid(database) ? die : SignalHandlerForShutdownRequest);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
    turns_exempt();
    SetConfigOption("search_path", "", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
#if PG_VERSION_NUM >= 170000
    SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

void reload_settings(void)
{
    if (ConfigReloadPending) {
        ConfigReloadPending = false;
        ProcessConfigFile(PGC_SIGHUP);
    }
}

/* The ids of the catalog's rows that `id_if_wanted` gives, in the current memory context. */
List *list_catalog(Oid catalog, Oid (*id_if_wanted)(HeapTuple tuple))
{
    MemoryContext outer = CurrentMemoryContext;
    List *ids = NIL;

    StartTransactionCommand();

    Relation relation = table_open(catalog, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(relation, 0, NULL);

    for (HeapTuple tuple; (tuple = heap_getnext(scan, ForwardScanDirection));) {
        Oid id = id_if_wanted(tuple);

        MemoryContextSwitchTo(outer);
        if (OidIsValid(id))
            ids = lappend_oid(ids, id);
        MemoryContextSwitchTo(CurTransactionContext);
    }
    table_endscan(scan);
    table_close(relation, AccessShareLock);
    CommitTransactionCommand();
    MemoryContextSwitchTo(outer);
    return ids;
}

static Oid id_if_open_database(HeapTuple tuple)
{
    Form_pg_database database = (Form_pg_database)GETSTRUCT(tuple);

    return database->datallowconn && !database->datistemplate && !database_is_invalid_form(database)
               ? database->oid
               : InvalidOid;
}

/* Status 1 has the postmaster start the launcher again, unless it is shutting down. */
void heed_signals(void)
{
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    if (ShutdownRequestPending)
        proc_exit(1);
    reload_settings();
}

void wait_for_latch(long milliseconds)
{
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
    heed_signals();
}

/* Dropping, renaming, moving or copying a database locks it against new connections, and then waits for old
 * ones. */
static bool database_is_wanted_alone(Oid database)
{
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
    if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
        return true;
    LockRelease(&tag, RowExclusiveLock, true);
    return false;
}

List *list_open_databases(void)
{
    return list_catalog(DatabaseRelationId, id_if_open_database);
}

void register_launcher(const char *function, const char *name)
{
    BackgroundWorker launcher = describe_worker(function, name);

    launcher.bgw_restart_time = RESTART_SECONDS;
    if (!IsBinaryUpgrade)
        RegisterBackgroundWorker(&launcher);
}

BackgroundWorkerHandle *start_worker(const char *function, const char *name, Oid database)
{
    BackgroundWorker worker = describe_worker(function, name);
    BackgroundWorkerHandle *handle;

    worker.bgw_main_arg = ObjectIdGetDatum(database);
    worker.bgw_notify_pid = MyProcPid;
    return !database_is_wanted_alone(database) && RegisterDynamicBackgroundWorker(&worker, &handle) ? handle
                                                                                                    : NULL;
}

bool worker_has_stopped(BackgroundWorkerHandle *handle, Oid database)
{
    pid_t pid;

    if (GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED)
        return true;
    if (database_is_wanted_alone(database))
        TerminateBackgroundWorker(handle);
    return false;
}

ErrorData *work_or_log(void (*work)(void *argument), void *argument, MemoryContext context)
{
    MemoryContext outer = CurrentMemoryContext;
    ErrorData *volatile error = NULL;

    PG_TRY();
    {
        StartTransactionCommand();
        MemoryContextSwitchTo(context);
        work(argument);
        CommitTransactionCommand();
    }
    PG_CATCH();
    {
        HOLD_INTERRUPTS();
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        EmitErrorReport();
        AbortOutOfAnyTransaction();
        FlushErrorState();
        RESUME_INTERRUPTS();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(outer);
    return error;
}
