/*
 * step.c
 *    Runs each step in a subtransaction under lock_timeout, which nodes obey too.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "grid/commit/sessions.h"
#include "grid/link.h"
#include "grid/move/step.h"
#include "grid/table/call.h"
#include "pg/session.h"
#include "store/fault.h"
#include "store/progress.h"
#include "store/table_view.h"

/* In milliseconds: how long a request for a lock may keep others queued.  It stays under deadlock_timeout. */
#define PATIENCE 800
#define READERS_PATIENCE 100

/* How long it waits, without queueing, for those who have the table. */
#define WATCH_MILLISECONDS 2000

/* How long it watches for a moment at which nobody has the table, before it queues ahead of readers. */
#define GAP_MILLISECONDS 300

#define POLL_MILLISECONDS 5
#define LEAST_BACK_OFF 100
#define MOST_BACK_OFF 3000

/* Among the locks on the database as an object of its own. */
#define REDISTRIBUTION_LOCK 0xa152

static LOCKTAG redistribution_lock(void)
{
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, DatabaseRelationId, MyDatabaseId, REDISTRIBUTION_LOCK);
    return tag;
}

void steps_pause(int milliseconds)
{
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
}

/* The holder of the lock waits for every transaction, so one that wants it must keep ending.  An error frees
 * it. */
void steps_begin(void)
{
    LOCKTAG tag = redistribution_lock();

    SPI_connect_ext(SPI_OPT_NONATOMIC);
    SPI_commit();
    while (LockAcquire(&tag, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL) {
        steps_pause(POLL_MILLISECONDS * 4);
        SPI_commit();
    }
}

void steps_end(void)
{
    LOCKTAG tag = redistribution_lock();

    pgstat_progress_end_command();
    LockRelease(&tag, ExclusiveLock, true);
    SPI_finish();
}

static void set_patience(int milliseconds)
{
    set_for_transaction("lock_timeout", psprintf("%d", milliseconds));
}

bool step_try(Step part, void *argument)
{
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    volatile bool is_done = false;
    bool was_yielding = session_set_yielding(true);

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        set_patience(PATIENCE);
        part(argument);
        CHECK_FOR_INTERRUPTS();
        ReleaseCurrentSubTransaction();
        is_done = true;
    }
    PG_CATCH();
    {
        session_set_yielding(was_yielding);
        MemoryContextSwitchTo(context);

        ErrorData *error = CopyErrorData();

        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
        CurrentResourceOwner = owner;
        if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
            error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
            ReThrowError(error);
    }
    PG_END_TRY();
    session_set_yielding(was_yielding);
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return is_done;
}

typedef struct Running {
    Step step;
    void *argument;
} Running;

static void run_with_snapshot(void *argument)
{
    const Running *running = argument;

    PushActiveSnapshot(GetTransactionSnapshot());
    running->step(running->argument);
    PopActiveSnapshot();
}

void step_run(Step step, void *argument)
{
    for (int back_off = LEAST_BACK_OFF;; back_off = Min(back_off * 2, MOST_BACK_OFF)) {
        MemoryContext outer = MemoryContextSwitchTo(CurTransactionContext);

        XactIsoLevel = XACT_READ_COMMITTED;

        bool is_done = step_try(run_with_snapshot, &(Running){step, argument});

        MemoryContextSwitchTo(outer);
        if (is_done)
            fault_point("step_done");
        SPI_commit();
        if (is_done)
            return;
        steps_pause(back_off);
    }
}

void step_back_off(void)
{
    ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("the redistribution gives way"));
}

/* It holds up no reader or writer, and autovacuum yields only after deadlock_timeout. */
static void be_patient(void)
{
    set_patience(DeadlockTimeout + PATIENCE);
}

Relation step_open(Oid table)
{
    be_patient();

    Relation relation = try_relation_open(table, ShareUpdateExclusiveLock);

    set_patience(PATIENCE);
    if (relation && !relation_is_aisle(relation)) {
        relation_close(relation, NoLock);
        return NULL;
    }
    return relation;
}

void step_keep_grooms_out(const Placement *placement)
{
    be_patient();
    nodes_run(placement->node_ids, placement->node_count,
              &(NodeStatement){
                  psprintf("LOCK %s IN SHARE UPDATE EXCLUSIVE MODE", table_name_on_nodes(placement->table)),
                  NODE_WRITE});
    set_patience(PATIENCE);
}

void step_renew_snapshot(void)
{
    CommandCounterIncrement();
    PopActiveSnapshot();
    PushActiveSnapshot(GetTransactionSnapshot());
}

static List *list_transactions(VirtualTransactionId *ids, int count)
{
    List *transactions = NIL;

    for (int i = 0; i < count; i++)
        transactions = lappend(transactions, &ids[i]);
    return transactions;
}

/* So that nobody is queued for the sake of a long transaction. */
static void outwait_holders(Oid table, LOCKMODE mode)
{
    LOCKTAG tag;
    int count;

    SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);

    VirtualTransactionId *holders = GetLockConflicts(&tag, mode, &count);

    if (!await_transactions(list_transactions(holders, count), deadline_in(WATCH_MILLISECONDS)))
        step_back_off();
}

void step_keep_writers_out(Oid table)
{
    outwait_holders(table, ExclusiveLock);
    LockRelationOid(table, ExclusiveLock);
    step_renew_snapshot();
}

static bool lock_all_at_once(const List *tables)
{
    int held = 0;

    while (held < list_length(tables) &&
           ConditionalLockRelationOid(list_nth_oid(tables, held), AccessExclusiveLock))
        held++;
    if (held == list_length(tables))
        return true;
    while (held > 0)
        UnlockRelationOid(list_nth_oid(tables, --held), AccessExclusiveLock);
    return false;
}

void step_keep_everyone_out(const List *tables, int failures)
{
    ListCell *cell;

    foreach (cell, tables)
        outwait_holders(lfirst_oid(cell), AccessExclusiveLock);
    for (TimestampTz start = GetCurrentTimestamp(); milliseconds_since(start) < GAP_MILLISECONDS;
         steps_pause(1))
        if (lock_all_at_once(tables))
            return;
    set_patience(Max(Min(READERS_PATIENCE * (failures + 1), PATIENCE) / Max(list_length(tables), 1), 1));
    foreach (cell, tables)
        LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
    set_patience(PATIENCE);
}

static List *transactions_with_xmin_up_to(TransactionId limit)
{
    int count;
    VirtualTransactionId *ids = GetCurrentVirtualXIDs(limit, TransactionIdIsValid(limit), false,
                                                      PROC_IS_AUTOVACUUM | PROC_IN_VACUUM, &count);

    return list_transactions(ids, count);
}

List *running_transactions(void)
{
    return transactions_with_xmin_up_to(InvalidTransactionId);
}

/* It never queues, so no deadlock can make a victim of one of them. */
bool await_transactions(const List *transactions, TimestampTz deadline)
{
    ListCell *cell;

    foreach (cell, transactions) {
        while (!VirtualXactLock(*(VirtualTransactionId *)lfirst(cell), false)) {
            if (GetCurrentTimestamp() >= deadline)
                return false;
            steps_pause(POLL_MILLISECONDS);
        }
    }
    return true;
}

/* One that began later may have imported an older one's snapshot. */
void steps_await_others(void)
{
    MemoryContext outer = MemoryContextSwitchTo(CurTransactionContext);
    TransactionId latest = ReadNextTransactionId();

    TransactionIdRetreat(latest);
    await_transactions(running_transactions(), DT_NOEND);
    await_transactions(transactions_with_xmin_up_to(latest), DT_NOEND);
    MemoryContextSwitchTo(outer);
    fault_point("others_ended");
    SPI_commit();
}

void steps_report(Oid table, int64 rows_done, int64 rows_total)
{
    progress_begin(table);
    pgstat_progress_update_multi_param(3,
                                       (const int[]){PROGRESS_PHASE, PROGRESS_ROWS_DONE, PROGRESS_ROWS_TOTAL},
                                       (const int64[]){rows_total > 0 ? PROGRESS_MOVING : PROGRESS_WAITING,
                                                       Min(rows_done, rows_total), rows_total});
}
