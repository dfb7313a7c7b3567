/*
 * budget.c
 *    The shared ledger, and the queue.
 *
 * Those who hold the memory may be idle cursors, or may wait for a lock that a queued process holds.  So a
 * query waits only while some query that is past the queue makes progress, and no wait is part of a deadlock.
 * If a process crashes, the postmaster starts all over with an empty ledger.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#include "engine/runtime/stock.h"
#include "pg/shared_memory.h"
#include "store/budget.h"
#include "store/turns.h"

/* As many large queries run at once as can have this much each. */
#define LEAST_QUERY_BYTES ((int64)32 * 1024 * 1024)

#define NAP_MILLISECONDS 10
#define NAPS_WITHOUT_PROGRESS 100
#define CALLS_A_PROGRESS_MARK 64

int aisle_total_memory_kb;
int aisle_total_threads;

static Ledger *shared;
static int entered; /* by this process's queries */

static size_t request_ledger(void)
{
    return sizeof(Ledger);
}

static void create_ledger(void)
{
    shared = shared_memory_take("aisle ledger", sizeof(Ledger));
}

void budget_init(void)
{
    shared_memory_register(request_ledger, create_ledger);
}

/* With nothing in stock, the thread that sweeps it leaves the ledger alone. */
static void leave_ledger(int code, Datum unused)
{
    stock_trim(0);
    ledger_join(NULL);
}

void budget_join(void)
{
    static bool joined;

    if (joined)
        return;
    on_shmem_exit(leave_ledger, 0);
    ledger_join(shared);
    joined = true;
}

static bool take_place(void)
{
    int64 places =
        ledger_total(ACCOUNT_HELD) > ledger_memory_limit ? 1 : ledger_memory_limit / LEAST_QUERY_BYTES;

    return ledger_take(ACCOUNT_RUNNING, 1, Max(places, 1)) == 1;
}

static void wait_for_place(void)
{
    int64 progress = ledger_total(ACCOUNT_PROGRESS);
    int naps = 0;

    do {
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MILLISECONDS,
                        PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();

        /* Going ahead counts as progress, so that of many who wait just one does. */
        if (++naps > NAPS_WITHOUT_PROGRESS && ledger_total(ACCOUNT_PROGRESS) == progress &&
            ledger_take(ACCOUNT_PROGRESS, 1, progress + 1) == 1) {
            ledger_add(ACCOUNT_RUNNING, 1);
            return;
        }
        if (ledger_total(ACCOUNT_PROGRESS) != progress) {
            progress = ledger_total(ACCOUNT_PROGRESS);
            naps = 0;
        }
    } while (!take_place());
}

/* Its threads are idle meanwhile, and so are lent to others. */
static void queue(void)
{
    int64 threads = ledger_own(ACCOUNT_THREADS);

    turn_give_up();
    stock_trim(0);
    ledger_add(ACCOUNT_QUEUED, 1);
    ledger_add(ACCOUNT_THREADS, -threads);
    PG_TRY();
    {
        wait_for_place();
    }
    PG_FINALLY();
    {
        ledger_add(ACCOUNT_THREADS, threads);
        ledger_add(ACCOUNT_QUEUED, -1);
    }
    PG_END_TRY();
}

void budget_enter(void)
{
    if (entered == 0 && (ledger_total(ACCOUNT_QUEUED) > 0 || !take_place()))
        queue();
    entered++;
}

void budget_leave(void)
{
    if (--entered == 0)
        ledger_add(ACCOUNT_RUNNING, -1);
}

void budget_note_progress(void)
{
    static unsigned calls;

    if (entered > 0 && ++calls % CALLS_A_PROGRESS_MARK == 0)
        ledger_add(ACCOUNT_PROGRESS, 1);
}
