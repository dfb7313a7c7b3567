/*
 * settle.c
 *    Anyone may settle a transaction that has ended, for its outcome can no longer change.
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/procarray.h"

#include "grid/commit/durable.h"
#include "grid/commit/sessions.h"
#include "grid/commit/settle.h"
#include "store/hold.h"

typedef enum Outcome {
    UNDECIDED,
    COMMITTED,
    ABORTED,
    UNKNOWN
} Outcome;

char *prepared_name(const NodeAddress *address, FullTransactionId xid)
{
    return psprintf("%s_" UINT64_FORMAT, node_database_name(address), U64FromFullTransactionId(xid));
}

static Outcome find_outcome(FullTransactionId full)
{
    TransactionId xid = XidFromFullTransactionId(full);
    FullTransactionId next = ReadNextFullTransactionId();
    Outcome outcome;

    LWLockAcquire(XactTruncationLock, LW_SHARED);
    if (!FullTransactionIdPrecedes(full, next) ||
        U64FromFullTransactionId(full) <
            widened_xid(TransamVariables->oldestClogXid, U64FromFullTransactionId(next)))
        outcome = UNKNOWN;
    else if (TransactionIdIsInProgress(xid) || sessions_will_tell(xid))
        outcome = UNDECIDED;
    else
        outcome = TransactionIdDidCommit(xid) ? COMMITTED : ABORTED;
    LWLockRelease(XactTruncationLock);
    return outcome;
}

/* Another process may have finished it since it was listed, or be doing so, which makes it busy. */
static bool finish(Link *link, const char *name, Outcome outcome, TimestampTz deadline)
{
    const char *sql = psprintf("%s PREPARED '%s'", outcome == COMMITTED ? "COMMIT" : "ROLLBACK", name);
    const char *look = psprintf(LIST_PREPARED " AND gid = '%s'", name);
    TimestampTz last_try = deadline ? deadline : deadline_in(aisle_node_timeout_ms);

    for (;; pg_usleep(10000)) {
        const PGresult *left = link_try(link, look, deadline);

        if (!left || PQntuples(left) == 0)
            return left != NULL;
        if (link_try(link, sql, deadline))
            break;
        if (deadline_in(0) > last_try)
            return false;
    }
    ereport(LOG, errmsg("settled a transaction on node \"%s\": %s", link->address.name, sql));
    return true;
}

bool settle_prepared(Link *link, const PGresult *prepared, TimestampTz deadline)
{
    for (int row = 0; row < PQntuples(prepared); row++) {
        const char *name = PQgetvalue(prepared, row, 0), *number = strrchr(name, '_');
        FullTransactionId xid = FullTransactionIdFromU64(number ? strtou64(number + 1, NULL, 10) : 0);

        if (strcmp(name, prepared_name(&link->address, xid)) != 0)
            continue;

        Outcome outcome = find_outcome(xid);

        if (outcome == UNKNOWN) {
            link_lose(link, psprintf("The controller's commit log does not reach prepared transaction '%s'; "
                                     "commit it or roll it back on the node.",
                                     name));
            return false;
        }
        if (outcome == COMMITTED &&
            !await_own_standby(deadline ? deadline : deadline_in(aisle_node_timeout_ms))) {
            link_lose(link, "It has a commit that the controller's synchronous standby has yet to confirm.");
            return false;
        }
        if (outcome != UNDECIDED && !finish(link, name, outcome, deadline))
            return false;
    }
    return true;
}
