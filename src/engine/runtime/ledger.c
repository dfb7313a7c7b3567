/*
 * ledger.c
 *    Totals over processes, kept with atomic operations alone.
 */
#include "engine/runtime/ledger.h"

_Atomic int64_t ledger_memory_limit = INT64_MAX;
_Atomic int64_t ledger_thread_limit = INT64_MAX;

static Ledger own, unshared;
static _Atomic(Ledger *) current = &unshared;

void ledger_join(Ledger *shared)
{
    Ledger *next = shared ? shared : &unshared;

    for (int account = 0; account < ACCOUNTS; account++) {
        current->totals[account] -= own.totals[account];
        next->totals[account] += own.totals[account];
    }
    current = next;
}

void ledger_add(Account account, int64_t amount)
{
    own.totals[account] += amount;
    current->totals[account] += amount;
}

int64_t ledger_take(Account account, int64_t wanted, int64_t limit)
{
    int64_t total = ledger_total(account), taken;

    do {
        taken = LESSER(wanted, limit - total);
        if (taken <= 0)
            return 0;
    } while (!atomic_compare_exchange_weak(&current->totals[account], &total, total + taken));
    own.totals[account] += taken;
    return taken;
}

int64_t ledger_total(Account account)
{
    return current->totals[account];
}

int64_t ledger_own(Account account)
{
    return own.totals[account];
}
