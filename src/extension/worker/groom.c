/*
 * groom.c
 *    A launcher visits the databases in turn, and starts a worker in each that has been written to.
 *
 * The worker grooms every Aisle table there and exits, so no connection lingers.  The launcher ends it at
 * once if someone wants its database to themselves, as DROP DATABASE does.
 */
#include "postgres.h"

#include <limits.h>

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "extension/worker/background.h"
#include "extension/worker/groom.h"
#include "store/groom/groom.h"

#define POLL_MILLISECONDS 100

/* Work may have been put off, so a database that is no longer written to gets visits this far apart at most.
 */
#define MOST_ROUNDS_APART 64

typedef struct Database {
    Oid id;
    int64 changes;      /* rows written, as last seen */
    int64 quiet_rounds; /* since that changed */
} Database;

static bool auto_groom;
static int interval_milliseconds;

PGDLLEXPORT void aisle_groom_launcher(Datum unused);
PGDLLEXPORT void aisle_groom_worker(Datum database);

static Oid id_if_aisle_table(HeapTuple tuple)
{
    Form_pg_class class = (Form_pg_class)GETSTRUCT(tuple);
    bool is_wanted = (class->relkind == RELKIND_RELATION || class->relkind == RELKIND_MATVIEW) &&
                     class->relpersistence != RELPERSISTENCE_TEMP &&
                     class->relam == get_table_am_oid("aisle", true);

    return is_wanted ? class->oid : InvalidOid;
}

static void commit_and_begin(void)
{
    CommitTransactionCommand();
    reload_settings();
    if (!auto_groom)
        proc_exit(0);
    StartTransactionCommand();
}

static void groom_unasked(void *table)
{
    groom_table(&(GroomRequest){.table = *(Oid *)table, .is_unasked = true, .commit = commit_and_begin});
}

void aisle_groom_worker(Datum database)
{
    MemoryContext context = AllocSetContextCreate(TopMemoryContext, "aisle worker", ALLOCSET_DEFAULT_SIZES);
    ListCell *cell;

    begin_process(DatumGetObjectId(database));
    if (!auto_groom || DefaultXactReadOnly)
        return;

    List *tables = list_catalog(RelationRelationId, id_if_aisle_table);

    pgstat_report_activity(STATE_RUNNING, "aisle groom");
    foreach (cell, tables) {
        work_or_log(groom_unasked, &lfirst_oid(cell), context);
        MemoryContextReset(context);
    }
}

static void visit(Oid database)
{
    BackgroundWorkerHandle *handle = start_worker("aisle_groom_worker", "aisle groom worker", database);

    while (handle && !worker_has_stopped(handle, database))
        wait_for_latch(POLL_MILLISECONDS);
}

static bool is_due(HTAB *databases, Oid id)
{
    bool is_known;
    Database *database = hash_search(databases, &id, HASH_ENTER, &is_known);
    const PgStat_StatDBEntry *counts = pgstat_fetch_stat_dbentry(id);
    int64 changes = 0;

    if (counts)
#if PG_VERSION_NUM >= 160000
        changes = counts->tuples_inserted + counts->tuples_updated + counts->tuples_deleted;
#else
        changes = counts->n_tuples_inserted + counts->n_tuples_updated + counts->n_tuples_deleted;
#endif
    pgstat_clear_snapshot();

    int64 rounds = is_known && changes == database->changes ? database->quiet_rounds + 1 : 0;

    *database = (Database){id, changes, rounds};
    return (rounds & (rounds - 1)) == 0 || rounds % MOST_ROUNDS_APART == 0;
}

void aisle_groom_launcher(Datum unused)
{
    HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Database)};
    HTAB *databases = hash_create("aisle databases", 16, &control, HASH_ELEM | HASH_BLOBS);
    MemoryContext context = AllocSetContextCreate(TopMemoryContext, "aisle launcher", ALLOCSET_DEFAULT_SIZES);
    ListCell *cell;

    begin_process(InvalidOid);
    for (;;) {
        wait_for_latch(interval_milliseconds);
        MemoryContextSwitchTo(context);
        MemoryContextReset(context);

        List *ids = auto_groom ? list_open_databases() : NIL;

        foreach (cell, ids)
            if (is_due(databases, lfirst_oid(cell)))
                visit(lfirst_oid(cell));

        /* The end of a worker sets the latch, and must not start the next round. */
        heed_signals();
    }
}

void groom_worker_init(void)
{
    DefineCustomBoolVariable("aisle.auto_groom", "Whether a background worker grooms Aisle tables.", NULL,
                             &auto_groom, true, PGC_SUSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.groom_interval", "The pause between the background worker's rounds.", NULL,
                            &interval_milliseconds, 5000, 10, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
                            NULL);
    DefineCustomIntVariable("aisle.groom_memory", "About the most memory that one batch of a groom takes.",
                            NULL, &aisle_groom_memory_kb, 512 * 1024, 16 * 1024, MAX_KILOBYTES, PGC_USERSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);

    register_launcher("aisle_groom_launcher", "aisle groom launcher");
}
