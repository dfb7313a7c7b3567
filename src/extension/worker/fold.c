/*
 * fold.c
 *    A launcher starts a worker in each database whose commits have woken it.  The worker folds every join
 *    index there, round after round, until the commits stop.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "extension/worker/background.h"
#include "extension/worker/fold.h"
#include "joinindex/catalog.h"
#include "joinindex/fold/fold.h"
#include "joinindex/fold/wakeup.h"
#include "joinindex/record.h"

/* All in milliseconds. */
#define LAUNCHER_NAP 100
#define DATABASES_LISTED_EVERY 2000
#define IDLE_LIFE 5000
#define LONGEST_LIFE 60000 /* so that more databases than there are processes get their turns */
#define LONGEST_PAUSE 2000
#define LEAST_RETRY 1000

/* Times as long as a round took, so that folding leaves most of a processor to the writers. */
#define PAUSE_FACTOR 4
#define RETRY_FACTOR 20

typedef struct Database {
    Oid id;
    bool is_known;
    uint32 wakeups; /* when its last worker was started */
    BackgroundWorkerHandle *worker;
} Database;

typedef struct FailedFold {
    Oid index;
    TimestampTz retry_at;
    uint32 wakeups;
} FailedFold;

typedef struct Turn {
    Oid index;
    const char *problem;
    bool has_work_left;
} Turn;

static bool auto_fold;
static int interval_milliseconds;
static List *failures;

PGDLLEXPORT void aisle_fold_launcher(Datum unused);
PGDLLEXPORT void aisle_fold_worker(Datum database);

static long milliseconds_since(TimestampTz start)
{
    return TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
}

static void list_indexes(void *indexes)
{
    *(List **)indexes = records_exist() ? all_join_indexes() : NIL;
}

static void fold(void *argument)
{
    Turn *turn = argument;

    PushActiveSnapshot(GetTransactionSnapshot());
    turn->has_work_left = fold_join_index(turn->index, FOLD_UNASKED);
    PopActiveSnapshot();
}

static void abandon(void *argument)
{
    abandon_join_index(((Turn *)argument)->index, ((Turn *)argument)->problem);
}

/* Whether the same rows would fail the same way again. */
static bool is_lasting(const ErrorData *error)
{
    static const int passing[] = {ERRCODE_INSUFFICIENT_RESOURCES, ERRCODE_OPERATOR_INTERVENTION,
                                  ERRCODE_SYSTEM_ERROR,           ERRCODE_TRANSACTION_ROLLBACK,
                                  ERRCODE_CONNECTION_EXCEPTION,   ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE};

    for (size_t i = 0; i < lengthof(passing); i++)
        if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == passing[i])
            return false;
    return true;
}

static FailedFold *failure_of(Oid index)
{
    ListCell *cell;

    foreach (cell, failures)
        if (((FailedFold *)lfirst(cell))->index == index)
            return lfirst(cell);

    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
    FailedFold *failure = palloc0(sizeof(FailedFold));

    failure->index = index;
    failures = lappend(failures, failure);
    MemoryContextSwitchTo(outer);
    return failure;
}

/* An index that was abandoned is tried again only after a further commit.  Returns whether work is left. */
static bool take_turn(Oid index, uint32 wakeups, MemoryContext context)
{
    FailedFold *failure = failure_of(index);
    TimestampTz start = GetCurrentTimestamp();
    Turn turn = {index};

    if (start < failure->retry_at)
        return failure->wakeups != wakeups;

    const ErrorData *error = work_or_log(fold, &turn, context);

    if (!error)
        return turn.has_work_left;
    failure->retry_at = TimestampTzPlusMilliseconds(
        GetCurrentTimestamp(), Max(milliseconds_since(start) * RETRY_FACTOR, LEAST_RETRY));
    failure->wakeups = is_lasting(error) ? wakeups : wakeups - 1;
    turn.problem = error->message;
    return !is_lasting(error) || work_or_log(abandon, &turn, context);
}

static void sleep_for(long milliseconds)
{
    for (TimestampTz start = GetCurrentTimestamp(); milliseconds_since(start) < milliseconds;)
        wait_for_latch(milliseconds - milliseconds_since(start));
}

/* False if none came in time. */
static bool await_wakeup(uint32 seen)
{
    for (TimestampTz start = GetCurrentTimestamp(); wakeups_of(MyDatabaseId) == seen;) {
        if (milliseconds_since(start) >= IDLE_LIFE)
            return false;
        wait_for_latch(Min(interval_milliseconds, LAUNCHER_NAP));
    }
    return true;
}

void aisle_fold_worker(Datum database)
{
    MemoryContext round = AllocSetContextCreate(TopMemoryContext, "aisle fold round", ALLOCSET_SMALL_SIZES);
    MemoryContext turn = AllocSetContextCreate(TopMemoryContext, "aisle fold", ALLOCSET_DEFAULT_SIZES);
    TimestampTz born = GetCurrentTimestamp();
    ListCell *cell;

    begin_process(DatumGetObjectId(database));
    never_wake();

    /* A fold that a crash loses is made again. */
    SetConfigOption("synchronous_commit", "off", PGC_SUSET, PGC_S_OVERRIDE);
    while (auto_fold && !DefaultXactReadOnly) {
        uint32 wakeups = wakeups_of(MyDatabaseId);
        TimestampTz start = GetCurrentTimestamp();
        bool has_work_left = false;
        List *indexes = NIL;

        MemoryContextReset(round);
        if (work_or_log(list_indexes, &indexes, round) || indexes == NIL)
            return;
        wake_on_commits();
        pgstat_report_activity(STATE_RUNNING, "aisle fold");
        foreach (cell, indexes) {
            has_work_left |= take_turn(lfirst_oid(cell), wakeups, turn);
            MemoryContextReset(turn);
        }
        pgstat_report_activity(STATE_IDLE, NULL);
        pgstat_report_stat(false);
        sleep_for(Max(Min(milliseconds_since(start) * PAUSE_FACTOR, LONGEST_PAUSE), interval_milliseconds));
        if (!has_work_left && !await_wakeup(wakeups))
            return;
        if (milliseconds_since(born) > LONGEST_LIFE) {
            wake_folder();
            return;
        }
    }
}

static void tend(Database *database)
{
    if (database->worker && !worker_has_stopped(database->worker, database->id))
        return;
    if (database->worker)
        pfree(database->worker);
    database->worker = NULL;

    uint32 wakeups = wakeups_of(database->id);

    database->is_known &= auto_fold;
    if (!auto_fold || (database->is_known && database->wakeups == wakeups))
        return;

    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

    database->worker = start_worker("aisle_fold_worker", "aisle fold worker", database->id);
    MemoryContextSwitchTo(outer);
    if (database->worker)
        *database = (Database){database->id, true, wakeups, database->worker};
}

void aisle_fold_launcher(Datum unused)
{
    HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Database)};
    HTAB *databases = hash_create("aisle databases", 16, &control, HASH_ELEM | HASH_BLOBS);
    MemoryContext context = AllocSetContextCreate(TopMemoryContext, "aisle launcher", ALLOCSET_DEFAULT_SIZES);
    TimestampTz listed = 0;
    List *ids = NIL;

    begin_process(InvalidOid);
    MemoryContextSwitchTo(context);
    for (uint32 first = 0;; first++) {
        wait_for_latch(LAUNCHER_NAP);
        if (milliseconds_since(listed) >= DATABASES_LISTED_EVERY) {
            MemoryContextReset(context);
            ids = list_open_databases();
            listed = GetCurrentTimestamp();
        }
        for (uint32 i = 0; i < (uint32)list_length(ids); i++) {
            Oid id = list_nth_oid(ids, (int)((first + i) % list_length(ids)));
            bool found;
            Database *database = hash_search(databases, &id, HASH_ENTER, &found);

            if (!found)
                *database = (Database){id};
            tend(database);
        }
    }
}

void fold_worker_init(void)
{
    DefineCustomBoolVariable("aisle.auto_fold",
                             "Whether a background worker folds changes into join indexes.", NULL, &auto_fold,
                             true, PGC_SUSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.fold_interval", "The least pause between two folds of a join index.", NULL,
                            &interval_milliseconds, 200, 1, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
                            NULL);
    register_launcher("aisle_fold_launcher", "aisle fold launcher");
}
