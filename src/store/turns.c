/*
 * turns.c
 *    Fair queueing of statements, in slices that grow with the work that each has done.
 *
 * A slice is due when it would end if all statements shared the processors evenly, and those due first run.
 * So short ones pass long ones, none starves, and few at a time fill the caches and their share of memory.
 * Only a process that has been computing without a pause holds a turn.  One that waits for a lock, a disk
 * or a client keeps nobody waiting, so turns take part in no deadlock.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/xact.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "portability/instr_time.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/proc.h"

#include "engine/runtime/ledger.h"
#include "engine/runtime/stock.h"
#include "pg/shared_memory.h"
#include "store/turns.h"

#define NAME "aisle turns"

/* Work is counted in looks at the queue, which are at least this far apart. */
#define LOOK_MICROSECONDS 1000
#define FREE_LOOKS 2
#define CALLS_A_CLOCK 4
#define SLICE_GROWTH 8
#define FORECAST_MARGIN 2
#define LONGEST_SLICE 2048

#define LAPSE_MICROSECONDS 10000

typedef struct Contender {
    dlist_node node;
    double due;
    int64 busy_until;
    Latch *waiter; /* NULL unless it waits */
} Contender;

typedef struct Queue {
    LWLock *lock;
    dlist_head contenders; /* by `due` */
    int count;
    double clock; /* the looks that each contender would have had, had they shared them evenly */
    Contender processes[FLEXIBLE_ARRAY_MEMBER];
} Queue;

static Queue *queue;
static Contender *listed; /* this process, while it is in the queue */
static bool is_exempt;

static struct {
    TimestampTz start;
    int64 next_look;
    double due;
    int64 looks;
    int64 slice_end;
    double forecast; /* in looks */
    long pauses;
} statement;

static size_t queue_bytes(void)
{
    return offsetof(Queue, processes) + MaxBackends * sizeof(Contender);
}

static size_t request_queue(void)
{
    RequestNamedLWLockTranche(NAME, 1);
    return queue_bytes();
}

static void create_queue(void)
{
    queue = shared_memory_take(NAME, queue_bytes());
    queue->lock = &GetNamedLWLockTranche(NAME)->lock;
    dlist_init(&queue->contenders);
}

void turns_init(void)
{
    shared_memory_register(request_queue, create_queue);
}

void turns_exempt(void)
{
    is_exempt = true;
}

static int64 microseconds(void)
{
    instr_time now;

    INSTR_TIME_SET_CURRENT(now);
    return (int64)INSTR_TIME_GET_MICROSEC(now);
}

/* Under the lock.  Wakes those whose turn it is, and returns whether this process is among the rest. */
static bool deal_turns(int64 now)
{
    int64 turns = ledger_thread_limit;
    bool has_turn = false;
    dlist_iter each;

    dlist_foreach (each, &queue->contenders) {
        Contender *contender = dlist_container(Contender, node, each.cur);

        if (!contender->waiter && contender->busy_until <= now)
            continue;
        if (contender->waiter) {
            SetLatch(contender->waiter);
            contender->waiter = NULL;
            contender->busy_until = now + LAPSE_MICROSECONDS;
        }
        has_turn |= contender == listed;
        if (--turns == 0)
            break;
    }
    return listed && !has_turn && turns == 0;
}

static void leave_queue(void)
{
    if (listed) {
        dlist_delete(&listed->node);
        queue->count--;
    }
    listed = NULL;
}

static void join_queue(void)
{
    dlist_node *before = &queue->contenders.head;
    dlist_iter each;

    dlist_foreach (each, &queue->contenders) {
        if (dlist_container(Contender, node, each.cur)->due > statement.due)
            break;
        before = each.cur;
    }
    listed = &queue->processes[MyProc - ProcGlobal->allProcs];
    *listed = (Contender){.due = statement.due};
    dlist_insert_after(before, &listed->node);
    queue->count++;
}

/* An open cursor, or a statement that waits for a lock, stays listed but wants no share. */
static int count_rivals(int64 now)
{
    int rivals = 0;
    dlist_iter each;

    dlist_foreach (each, &queue->contenders) {
        const Contender *contender = dlist_container(Contender, node, each.cur);

        rivals += contender != listed && (contender->waiter || contender->busy_until > now);
    }
    return rivals;
}

/* Work done between pauses is never held back, so the debt for it must have a limit. */
static void begin_slice(void)
{
    double wanted = Max((double)statement.looks * SLICE_GROWTH, statement.forecast * FORECAST_MARGIN);
    int64 length = (int64)Min(wanted, LONGEST_SLICE);

    leave_queue();
    statement.slice_end = statement.looks + length;
    statement.due = Min(Max(queue->clock, statement.due), queue->clock + LONGEST_SLICE) + (double)length;
}

static bool has_paused(void)
{
    struct rusage usage;
    long before = statement.pauses;

    getrusage(RUSAGE_THREAD, &usage);
    statement.pauses = usage.ru_nvcsw;
    return statement.pauses != before;
}

/* Those who wait share the watch for turns that lapse. */
static void wait_for_turn(void)
{
    for (bool waits = true; waits;) {
        int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                               LAPSE_MICROSECONDS / 1000L * Max(queue->count / 2, 1), PG_WAIT_EXTENSION);

        if (events & WL_TIMEOUT)
            stock_make_way();
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        LWLockAcquire(queue->lock, LW_EXCLUSIVE);
        deal_turns(microseconds());
        waits = listed && listed->waiter;
        LWLockRelease(queue->lock);
    }
    has_paused();
}

static void give_up_at_exit(int code, Datum unused)
{
    turn_give_up();
}

static void look_at_queue(int64 now)
{
    static bool knows_exit;
    bool is_computing = !has_paused();

    if (!knows_exit)
        on_shmem_exit(give_up_at_exit, 0);
    knows_exit = true;
    LWLockAcquire(queue->lock, LW_EXCLUSIVE);
    if (statement.looks > statement.slice_end)
        begin_slice();
    if (!listed)
        join_queue();
    queue->clock += 1.0 / (1 + count_rivals(now));
    listed->waiter = NULL;
    listed->busy_until = is_computing ? now + LAPSE_MICROSECONDS : 0;

    bool waits = deal_turns(now) && is_computing;
    if (waits)
        listed->waiter = MyLatch;
    LWLockRelease(queue->lock);
    if (waits)
        wait_for_turn();
}

void turn_take(void)
{
    static unsigned calls;

    if (++calls % CALLS_A_CLOCK != 0 || is_exempt)
        return;

    int64 now = microseconds();
    if (statement.start != GetCurrentStatementStartTimestamp()) {
        statement.start = GetCurrentStatementStartTimestamp();
        statement.looks = statement.slice_end = statement.next_look = 0;
        statement.due = statement.forecast = 0;
    }
    if (now < statement.next_look || !INTERRUPTS_CAN_BE_PROCESSED() ||
        MyProc - ProcGlobal->allProcs >= MaxBackends)
        return;
    if (++statement.looks > FREE_LOOKS)
        look_at_queue(now);
    statement.next_look = microseconds() + LOOK_MICROSECONDS;
}

void turn_forecast(double milliseconds)
{
    statement.forecast = milliseconds * 1000 / LOOK_MICROSECONDS;
}

void turn_give_up(void)
{
    if (!listed)
        return;
    LWLockAcquire(queue->lock, LW_EXCLUSIVE);
    leave_queue();
    deal_turns(microseconds());
    LWLockRelease(queue->lock);
}
