/*
 * wakeup.c
 *    The shared counters.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/atomics.h"

#include "joinindex/fold/wakeup.h"
#include "pg/shared_memory.h"

#define COUNTERS 251

typedef struct Counter {
    pg_atomic_uint32 wakeups;
    volatile bool counts_commits;
} Counter;

static Counter *counters;
static bool is_silent, has_written;

static Counter *own_counter(void)
{
    return &counters[MyDatabaseId % COUNTERS];
}

void wake_on_commits(void)
{
    own_counter()->counts_commits = true;
}

void wake_folder(void)
{
    wake_on_commits();
    pg_atomic_fetch_add_u32(&own_counter()->wakeups, 1);
}

void never_wake(void)
{
    is_silent = true;
}

uint32 wakeups_of(Oid database)
{
    return pg_atomic_read_u32(&counters[database % COUNTERS].wakeups);
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
    else if ((event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) && has_written && !is_silent &&
             own_counter()->counts_commits)
        pg_atomic_fetch_add_u32(&own_counter()->wakeups, 1);
}

static size_t request_counters(void)
{
    return sizeof(Counter) * COUNTERS;
}

static void create_counters(void)
{
    counters = shared_memory_take("aisle fold wakeups", sizeof(Counter) * COUNTERS);
    for (int i = 0; i < COUNTERS; i++)
        pg_atomic_init_u32(&counters[i].wakeups, 0);
}

void wakeup_init(void)
{
    shared_memory_register(request_counters, create_counters);
    RegisterXactCallback(on_transaction_event, NULL);
}
