/*
 * groom_worker.c
 *    A launcher visits the databases in turn, and starts a worker in each that has been written to.
 *
 * The worker grooms every Aisle table there and exits, so no connection lingers.  The launcher ends it at
 * once if someone wants its database to themselves, as DROP DATABASE does.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "extension/groom_worker.h"
#include "store/groom/groom.h"

#define RESTART_SECONDS 10
#define POLL_MILLISECONDS 100

/* Work may have been put off, so a database that is no longer written to gets visits this far apart at most.
 */
#define MOST_ROUNDS_APART 64

typedef struct Database {
    Oid id;
    int64 changes;      /* rows written, as last seen */
    int64 quiet_rounds; /* since that changed */
} Database;

static bool auto_groom;
static int interval_milliseconds;

PGDLLEXPORT void aisle_groom_launcher(Datum unused);
PGDLLEXPORT void aisle_groom_worker(Datum database);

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

static void begin_process(Oid database, pqsigfunc on_termination)
{
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, on_termination);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
    SetConfigOption("search_path", "", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
#if PG_VERSION_NUM >= 170000
    SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

static void reload_settings(void)
{
    if (ConfigReloadPending) {
        ConfigReloadPending = false;
        ProcessConfigFile(PGC_SIGHUP);
    }
}

/* The ids of the catalog's rows that `id_if_wanted` gives, in the current memory context. */
static List *list_catalog(Oid catalog, Oid (*id_if_wanted)(HeapTuple tuple))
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

static Oid id_if_aisle_table(HeapTuple tuple)
{
    Form_pg_class class = (Form_pg_class)GETSTRUCT(tuple);
    bool is_wanted = (class->relkind == RELKIND_RELATION || class->relkind == RELKIND_MATVIEW) &&
                     class->relpersistence != RELPERSISTENCE_TEMP &&
                     class->relam == get_table_am_oid("aisle", true);

    return is_wanted ? class->oid : InvalidOid;
}

static void commit_and_begin(void)
{
    CommitTransactionCommand();
    reload_settings();
    if (!auto_groom)
        proc_exit(0);
    StartTransactionCommand();
}

/* An error is logged, and the other tables still get their turn. */
static void groom_or_log(Oid table, MemoryContext context)
{
    PG_TRY();
    {
        StartTransactionCommand();
        MemoryContextSwitchTo(context);
        groom_table(&(GroomRequest){.table = table, .is_unasked = true, .commit = commit_and_begin});
        CommitTransactionCommand();
    }
    PG_CATCH();
    {
        HOLD_INTERRUPTS();
        MemoryContextSwitchTo(context);
        EmitErrorReport();
        AbortOutOfAnyTransaction();
        FlushErrorState();
        RESUME_INTERRUPTS();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(TopMemoryContext);
    MemoryContextReset(context);
}

void aisle_groom_worker(Datum database)
{
    MemoryContext context = AllocSetContextCreate(TopMemoryContext, "aisle worker", ALLOCSET_DEFAULT_SIZES);
    ListCell *cell;

    begin_process(DatumGetObjectId(database), die);
    if (!auto_groom || DefaultXactReadOnly)
        return;

    List *tables = list_catalog(RelationRelationId, id_if_aisle_table);

    pgstat_report_activity(STATE_RUNNING, "aisle groom");
    foreach (cell, tables)
        groom_or_log(lfirst_oid(cell), context);
}

static Oid id_if_open_database(HeapTuple tuple)
{
    Form_pg_database database = (Form_pg_database)GETSTRUCT(tuple);

    return database->datallowconn && !database->datistemplate && !database_is_invalid_form(database)
               ? database->oid
               : InvalidOid;
}

/* Status 1 has the postmaster start the launcher again, unless it is shutting down. */
static void heed_signals(void)
{
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    if (ShutdownRequestPending)
        proc_exit(1);
    reload_settings();
}

static void wait_for_latch(long milliseconds)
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

static void visit(Oid database)
{
    BackgroundWorker worker = describe_worker("aisle_groom_worker", "aisle groom worker");
    BackgroundWorkerHandle *handle;
    pid_t pid;

    worker.bgw_main_arg = ObjectIdGetDatum(database);
    worker.bgw_notify_pid = MyProcPid;
    if (database_is_wanted_alone(database) || !RegisterDynamicBackgroundWorker(&worker, &handle))
        return;
    while (GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED) {
        wait_for_latch(POLL_MILLISECONDS);
        if (database_is_wanted_alone(database))
            TerminateBackgroundWorker(handle);
    }
}

static bool is_due(HTAB *databases, Oid id)
{
    bool is_known;
    Database *database = hash_search(databases, &id, HASH_ENTER, &is_known);
    const PgStat_StatDBEntry *counts = pgstat_fetch_stat_dbentry(id);
    int64 changes = 0;

    if (counts)
#if PG_VERSION_NUM >= 160000
        changes = counts->tuples_inserted + counts->tuples_updated + counts->tuples_deleted;
#else
        changes = counts->n_tuples_inserted + counts->n_tuples_updated + counts->n_tuples_deleted;
#endif
    pgstat_clear_snapshot();

    int64 rounds = is_known && changes == database->changes ? database->quiet_rounds + 1 : 0;

    *database = (Database){id, changes, rounds};
    return (rounds & (rounds - 1)) == 0 || rounds % MOST_ROUNDS_APART == 0;
}

void aisle_groom_launcher(Datum unused)
{
    HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Database)};
    HTAB *databases = hash_create("aisle databases", 16, &control, HASH_ELEM | HASH_BLOBS);
    MemoryContext context = AllocSetContextCreate(TopMemoryContext, "aisle launcher", ALLOCSET_DEFAULT_SIZES);
    ListCell *cell;

    begin_process(InvalidOid, SignalHandlerForShutdownRequest);
    for (;;) {
        wait_for_latch(interval_milliseconds);
        MemoryContextSwitchTo(context);
        MemoryContextReset(context);

        List *ids = auto_groom ? list_catalog(DatabaseRelationId, id_if_open_database) : NIL;

        foreach (cell, ids)
            if (is_due(databases, lfirst_oid(cell)))
                visit(lfirst_oid(cell));

        /* The end of a worker sets the latch, and must not start the next round. */
        heed_signals();
    }
}

void groom_worker_init(void)
{
    DefineCustomBoolVariable("aisle.auto_groom", "Whether a background worker grooms Aisle tables.", NULL,
                             &auto_groom, true, PGC_SUSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.groom_interval", "The pause between the background worker's rounds.", NULL,
                            &interval_milliseconds, 5000, 10, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
                            NULL);
    DefineCustomIntVariable("aisle.groom_memory", "About the most memory that one batch of a groom takes.",
                            NULL, &aisle_groom_memory_kb, 512 * 1024, 16 * 1024, MAX_KILOBYTES, PGC_USERSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);

    BackgroundWorker launcher = describe_worker("aisle_groom_launcher", "aisle groom launcher");

    launcher.bgw_restart_time = RESTART_SECONDS;
    if (!IsBinaryUpgrade)
        RegisterBackgroundWorker(&launcher);
}
