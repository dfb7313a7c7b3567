/*
 * host.c
 *    The pool's Host, and arenas that belong to a memory context.
 */
#include "postgres.h"

#include <sched.h>

#include "miscadmin.h"
#include "storage/ipc.h"

#include "engine/runtime/pool.h"
#include "store/budget.h"
#include "store/host.h"
#include "store/turns.h"

int aisle_threads = 0;

static void raise_failure(Failure failure, const char *message)
{
    static const int states[] = {
        [FAILURE_OUT_OF_MEMORY] = ERRCODE_OUT_OF_MEMORY,
        [FAILURE_MEMORY_LIMIT] = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
        [FAILURE_PROGRAM_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        [FAILURE_DAMAGED_DATA] = ERRCODE_DATA_CORRUPTED,
        [FAILURE_IO] = ERRCODE_IO_ERROR,
        [FAILURE_DISK_FULL] = ERRCODE_DISK_FULL,
        [FAILURE_OUT_OF_RANGE] = ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
        [FAILURE_DIVISION_BY_ZERO] = ERRCODE_DIVISION_BY_ZERO,
        [FAILURE_NTILE_ARGUMENT] = ERRCODE_INVALID_ARGUMENT_FOR_NTILE,
        [FAILURE_NTH_VALUE_ARGUMENT] = ERRCODE_INVALID_ARGUMENT_FOR_NTH_VALUE,
    };

    ereport(ERROR, errcode(states[failure]), errmsg("%s", message),
            failure == FAILURE_MEMORY_LIMIT
                ? errhint("Part of the query cannot spill to disk. Raise aisle.memory_limit.")
                : 0);
}

static void poll_for_cancel(void)
{
    budget_note_progress();
    turn_take();
    CHECK_FOR_INTERRUPTS();
}

static void abandon_run(int code, Datum unused)
{
    pool_abandon();
}

/* PG_CATCH would not do: FATAL skips it, and frees what the threads are using. */
static void guard_run(HostCall body, void *argument)
{
    PG_ENSURE_ERROR_CLEANUP(abandon_run, 0);
    body(argument);
    PG_END_ENSURE_ERROR_CLEANUP(abandon_run, 0);
}

static int thread_limit(void)
{
    static int processors;
    cpu_set_t allowed;

    if (processors == 0)
        processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    int threads = Min(aisle_threads > 0 ? aisle_threads : processors, POOL_MAX_WORKERS);
    ledger_thread_limit = aisle_total_threads > 0 ? aisle_total_threads : Max(processors, threads);
    return (int)Min(threads, ledger_thread_limit);
}

void host_init(void)
{
    static const Host host = {raise_failure, poll_for_cancel, guard_run, thread_limit, turn_forecast};

    pool_set_host(&host);
    budget_init();
    turns_init();
}

static void destroy_arena(void *arena)
{
    turn_give_up();
    arena_destroy(arena);
}

Arena *arena_in_context(MemoryContext context, size_t limit)
{
    MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof *callback);

    budget_join();
    callback->func = destroy_arena;
    callback->arg = arena_create(limit);
    MemoryContextRegisterResetCallback(context, callback);
    return callback->arg;
}
