/*
 * sessions.c
 *    A place for each backend, which only it writes, but for the worker's choice of a victim.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "grid/commit/sessions.h"
#include "pg/shared_memory.h"

typedef struct Session {
    pg_atomic_uint32 committing;
    pg_atomic_uint32 telling; /* the same xid, until the backend stops trying */
    pg_atomic_uint64 waiting_since;
    pg_atomic_uint64 doomed_wait;
    pg_atomic_uint32 yielding; /* its process id, which says nothing of the place's next backend */
} Session;

typedef struct Shared {
    pg_atomic_uint32 committing; /* how many are */
    pg_atomic_uint64 doubts;
    pg_atomic_uint64 worker_calls;
    pg_atomic_uint32 standbys_changing;
    pg_atomic_uint64 standbys_changes;
    Latch *volatile worker;
    Session sessions[FLEXIBLE_ARRAY_MEMBER]; /* by the number of the PGPROC */
} Shared;

static Shared *shared;
static uint64 standbys_at_prepare;

static size_t shared_bytes(void)
{
    return sizeof(Shared) + MaxBackends * sizeof(Session);
}

static void create_sessions(void)
{
    shared = shared_memory_take("aisle grid sessions", shared_bytes());
}

void sessions_init(void)
{
    shared_memory_register(shared_bytes, create_sessions);
}

static Session *own_session(void)
{
    return &shared->sessions[MyProc - ProcGlobal->allProcs];
}

void session_begin_commit(TransactionId xid)
{
    pg_atomic_write_u32(&own_session()->committing, xid);
    pg_atomic_write_u32(&own_session()->telling, xid);
    pg_atomic_fetch_add_u32(&shared->committing, 1);
    standbys_at_prepare = standbys_version();
}

void session_end_commit(bool is_settled)
{
    /* First, or someone who saw the new count of doubts could still leave the transaction to this backend. */
    pg_atomic_exchange_u32(&own_session()->telling, InvalidTransactionId);
    is_settled = is_settled && standbys_are_as_of(standbys_at_prepare);
    if (!is_settled)
        pg_atomic_fetch_add_u64(&shared->doubts, 1);
    pg_atomic_exchange_u32(&own_session()->committing, InvalidTransactionId);
    pg_atomic_fetch_sub_u32(&shared->committing, 1);
    if (!is_settled)
        worker_wake();
}

List *sessions_committing(void)
{
    List *xids = NIL;

    pg_memory_barrier();
    if (pg_atomic_read_u32(&shared->committing) == 0)
        return NIL;
    for (int i = 0; i < MaxBackends; i++) {
        TransactionId xid = pg_atomic_read_u32(&shared->sessions[i].committing);

        if (TransactionIdIsValid(xid))
            xids = lappend_oid(xids, xid);
    }
    return xids;
}

bool sessions_will_tell(TransactionId xid)
{
    pg_memory_barrier();
    for (int i = 0; i < MaxBackends; i++)
        if (pg_atomic_read_u32(&shared->sessions[i].telling) == xid)
            return true;
    return false;
}

uint64 sessions_doubts(void)
{
    pg_memory_barrier();
    return pg_atomic_read_u64(&shared->doubts);
}

void session_begin_wait(void)
{
    pg_atomic_write_u64(&own_session()->waiting_since, GetCurrentTimestamp());
}

void session_end_wait(void)
{
    pg_atomic_write_u64(&own_session()->waiting_since, 0);
}

List *sessions_waiting(void)
{
    List *waits = NIL;

    for (int i = 0; i < MaxBackends; i++) {
        TimestampTz since = pg_atomic_read_u64(&shared->sessions[i].waiting_since);

        if (since != 0) {
            NodeWait *wait = palloc(sizeof *wait);

            *wait = (NodeWait){ProcGlobal->allProcs[i].pid, ProcGlobal->allProcs[i].databaseId, since, i};
            waits = lappend(waits, wait);
        }
    }
    return waits;
}

bool session_set_yielding(bool yields)
{
    return pg_atomic_exchange_u32(&own_session()->yielding, yields ? MyProcPid : 0) == (uint32)MyProcPid;
}

bool session_yields(int pid)
{
    const PGPROC *process = BackendPidGetProc(pid);

    return process &&
           pg_atomic_read_u32(&shared->sessions[process - ProcGlobal->allProcs].yielding) == (uint32)pid;
}

void session_sacrifice(const NodeWait *wait)
{
    pg_atomic_write_u64(&shared->sessions[wait->session].doomed_wait, wait->since);
    SetLatch(&ProcGlobal->allProcs[wait->session].procLatch);
}

bool session_is_victim(void)
{
    uint64 since = pg_atomic_read_u64(&own_session()->waiting_since);

    return since != 0 && since == pg_atomic_read_u64(&own_session()->doomed_wait);
}

void standbys_begin_change(void)
{
    pg_atomic_fetch_add_u32(&shared->standbys_changing, 1);
}

void standbys_end_change(void)
{
    pg_atomic_fetch_add_u64(&shared->standbys_changes, 1);
    pg_atomic_fetch_sub_u32(&shared->standbys_changing, 1);
    worker_wake();
}

uint64 standbys_version(void)
{
    pg_memory_barrier();
    if (pg_atomic_read_u32(&shared->standbys_changing) > 0)
        return 0;
    pg_read_barrier();
    return pg_atomic_read_u64(&shared->standbys_changes) + 1;
}

bool standbys_are_as_of(uint64 version)
{
    return version != 0 && version == standbys_version();
}

void worker_announce(void)
{
    shared->worker = MyLatch;
    pg_memory_barrier();
}

void worker_wake(void)
{
    pg_atomic_fetch_add_u64(&shared->worker_calls, 1);

    Latch *worker = shared->worker;

    if (worker)
        SetLatch(worker);
}

uint64 worker_calls(void)
{
    return pg_atomic_read_u64(&shared->worker_calls);
}
