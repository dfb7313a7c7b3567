/*
 * ledger.h
 *    What all of a server's processes use together.  The totals are in memory that the processes share.
 *
 * Each process also keeps its own part of every total, and so can take it all back when it ends.  Any
 * thread may call these, except where said.
 */
#pragma once

#include <stdatomic.h>

#include "engine/base.h"

typedef enum Account {
    ACCOUNT_HELD,    /* bytes in arenas */
    ACCOUNT_KEPT,    /* bytes of free chunks */
    ACCOUNT_THREADS, /* at work in runs of the pool */
    ACCOUNT_RUNNING, /* processes whose queries have been let past the queue */
    ACCOUNT_QUEUED,
    ACCOUNT_PROGRESS, /* changes while some query that is past the queue gets on */
    ACCOUNTS
} Account;

/* All zeros is the empty ledger. */
typedef struct Ledger {
    _Atomic int64_t totals[ACCOUNTS];
} Ledger;

/* Moves this process's part to a shared ledger, or with NULL out of it.  No other thread may be at work. */
void ledger_join(Ledger *shared);

void ledger_add(Account account, int64_t amount);

/* Adds as much of `wanted` as keeps the total within `limit`, and returns how much that was. */
int64_t ledger_take(Account account, int64_t wanted, int64_t limit);

int64_t ledger_total(Account account);
int64_t ledger_own(Account account);

/* The limits that this process obeys, on held and kept bytes together, and on threads.  At first none. */
extern _Atomic int64_t ledger_memory_limit;
extern _Atomic int64_t ledger_thread_limit;
