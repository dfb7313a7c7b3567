/*
 * groom.c
 *    Plans passes and runs their steps, each in a transaction of its own.
 *
 * No lock is held from one step to the next, so DDL gets its turn, and each step looks at the table anew.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "commands/progress.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/organize/rebuild.h"
#include "pg/session.h"
#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/fault.h"
#include "store/groom/groom.h"
#include "store/groom/only_where.h"
#include "store/groom/passes.h"
#include "store/hold.h"
#include "store/host.h"
#include "store/progress.h"
#include "store/shipping.h"
#include "store/shrink.h"
#include "store/tidy.h"

/* The second joins the short extents that the first leaves. */
#define PACK_PASSES 2

/* How long an unasked groom watches for rows that are being changed. */
#define WATCH_MILLISECONDS 100

/* How many milliseconds a batch waits for snapshots that still see the rows that the last one moved. */
#define PATIENCE 1000
#define UNASKED_PATIENCE 15000
#define POLL_MILLISECONDS 20
#define BYTES_WORTH_A_WAIT ((uint64)1024 * 1024)

/*
 * Extents are copied to shorten the file if one page in so many is free.  A table that has just needed
 * grooming will soon use such pages again.
 */
#define FREE_ONE_IN_WHEN_BUSY 3
#define FREE_ONE_IN_WHEN_QUIET 12

int aisle_groom_memory_kb;

typedef struct Groom {
    const GroomRequest *request;
    MemoryContext context; /* for one pass */
    bool is_stopped;
    bool is_impatient;
    uint64 moved_bytes;
    TransactionId latest_move;
    uint32 fingerprint; /* of the keys that the pass was planned for */
    int runs;           /* when it was */
} Groom;

/* NULL stops the groom. */
static Relation open_table(Groom *groom)
{
    Oid table = groom->request->table;
    Relation relation = NULL;

    XactIsoLevel = XACT_READ_COMMITTED;
    if (!groom->request->is_unasked || ConditionalLockRelationOid(table, ShareUpdateExclusiveLock))
        relation = try_relation_open(table, ShareUpdateExclusiveLock);
    if (relation && (!relation_is_aisle(relation) || rows_are_elsewhere(relation))) {
        relation_close(relation, NoLock);
        relation = NULL;
    }
    groom->is_stopped = !relation;
    PushActiveSnapshot(GetTransactionSnapshot());
    return relation;
}

static void close_table(const Groom *groom, Relation relation)
{
    PopActiveSnapshot();
    if (relation)
        relation_close(relation, NoLock);
    groom->request->commit();
    MemoryContextSwitchTo(groom->context);
}

static void reclaim(Groom *groom)
{
    Relation relation = open_table(groom);

    MemoryContextSwitchTo(CurTransactionContext);
    if (relation)
        move_reclaim(relation);
    close_table(groom, relation);
}

static bool has_older_snapshot(Groom *groom)
{
    Relation relation = open_table(groom);
    bool has_one =
        relation && !TransactionIdPrecedes(groom->latest_move, hold_limit(relation, fact_horizon(relation)));

    close_table(groom, relation);
    return has_one;
}

/* So that the next batch takes the last one's pages, and the file does not grow.  It gives up for good. */
static void outwait_snapshots(Groom *groom, int patience)
{
    int waited = 0;

    for (; TransactionIdIsValid(groom->latest_move) && !groom->is_impatient && has_older_snapshot(groom);
         waited++) {
        pg_usleep(POLL_MILLISECONDS * 1000L);
        CHECK_FOR_INTERRUPTS();
        groom->is_impatient = waited * POLL_MILLISECONDS >= patience;
    }
    if (waited > 0)
        reclaim(groom);
}

static void write_extents(const Survey *survey, Move *move, int run)
{
    AttrNumber *attributes;
    int count = live_attributes(survey->relation, &attributes);
    OrderKeys keys = survey->keys;
    Batch batch = batch_of_view(survey->relation, move_view(move, attributes, count), attributes, &keys);
    Rebuilt rebuilt =
        rebuild_batch(&batch, &keys, EXTENT_VALUE_BYTES, arena_in_context(CurrentMemoryContext, SIZE_MAX));
    EncodedSegment *segments = palloc0(RelationGetNumberOfAttributes(survey->relation) * sizeof *segments);

    for (int index = 0; index < rebuilt.count; index++) {
        const RebuiltExtent *extent = &rebuilt.extents[index];

        for (int i = 0; i < count; i++)
            segments[attributes[i] - 1] = extent->segments[i];
        move_write(move, segments, extent->origins, extent->rows,
                   survey_level(survey, run, index < rebuilt.count - 1));
    }
}

/* Index expressions and comparators are the owner's code, so they run as the owner, as in VACUUM. */
static void move_units(const Survey *survey, const MoveUnit *units, int count, int run)
{
    Caller caller = as_owner_begin(survey->relation);
    Move *move = move_begin(survey->relation, units, count);

    if (move) {
        write_extents(survey, move, run);
        move_finish(move);
    }
    as_role_end(caller);
}

static bool is_same_unit(const MoveUnit *now, const MoveUnit *planned)
{
    return now->is_tail == planned->is_tail && now->first_row < planned->end_row &&
           planned->first_row < now->end_row;
}

/*
 * Deleted rows leave the tail, so there an update shows as new numbers with no more rows.  Rows that never
 * rest are moved all the same once their extent is an eighth dead, or the tail is long.
 */
static bool is_hot(const MoveUnit *now, const MoveUnit *planned)
{
    if (now->is_tail)
        return now->end_row != planned->end_row && now->live_rows <= planned->live_rows &&
               now->live_rows < EXTENT_ROWS / 4;
    return (now->is_busy || now->dead_rows != planned->dead_rows) && now->dead_rows < now->live_rows / 7;
}

static int find_units(const Groom *groom, const Survey *survey, const GroomStep *step, MoveUnit *units)
{
    int count = 0;
    ListCell *cell;

    for (int i = 0; i < survey->unit_count; i++) {
        const MoveUnit *now = &survey->units[i].stored;

        foreach (cell, step->units) {
            const MoveUnit *planned = &((const Unit *)lfirst(cell))->stored;

            if (is_same_unit(now, planned)) {
                if (!groom->request->is_unasked || !is_hot(now, planned))
                    units[count++] = *now;
                break;
            }
        }
    }
    return count;
}

static void run_step(Groom *groom, const GroomStep *step)
{
    Relation relation = open_table(groom);

    if (relation) {
        MemoryContext context =
            AllocSetContextCreate(CurTransactionContext, "aisle move", ALLOCSET_DEFAULT_SIZES);

        MemoryContextSwitchTo(context);

        Survey survey = survey_table(relation);
        MoveUnit *units = palloc(survey.unit_count * sizeof(MoveUnit));
        int count = survey.fingerprint == groom->fingerprint ? find_units(groom, &survey, step, units) : 0;

        if (count > 0)
            move_units(&survey, units, count, step->run);
        for (int i = 0; i < count; i++)
            groom->moved_bytes += units[i].bytes;
        groom->latest_move = GetTopTransactionIdIfAny();
    }
    close_table(groom, relation);
    fault_point("groom_committed");
    reclaim(groom);
}

static List *choose_units(const GroomRequest *request, const Survey *survey)
{
    List *units = NIL;

    if (request->only_where)
        return only_where_units(survey, request->only_where, request->alias);
    for (int i = 0; i < survey->unit_count; i++)
        units = lappend(units, &survey->units[i]);
    return units;
}

static List *plan(Groom *groom, Phase phase)
{
    Relation relation = open_table(groom);
    List *steps = NIL;

    if (relation) {
        Planning planning = {.survey = survey_table(relation),
                             .memory = (size_t)aisle_groom_memory_kb * 1024,
                             .is_thorough = !groom->request->is_unasked};

        planning.units = choose_units(groom->request, &planning.survey);
        groom->fingerprint = planning.survey.fingerprint;
        groom->runs = list_length(survey_runs(planning.units));
        steps = plan_pass(&planning, phase);
    }
    close_table(groom, relation);
    return steps;
}

static void run_steps(Groom *groom, Phase phase, const List *steps)
{
    int64 total = 0, done = 0;
    ListCell *cell;

    foreach (cell, steps)
        total += (int64)units_live_rows(((GroomStep *)lfirst(cell))->units);
    pgstat_progress_update_multi_param(3,
                                       (const int[]){PROGRESS_PHASE, PROGRESS_ROWS_DONE, PROGRESS_ROWS_TOTAL},
                                       (const int64[]){phase + 1, 0, total});
    if (groom->request->is_unasked)
        pg_usleep(WATCH_MILLISECONDS * 1000L);
    foreach (cell, steps) {
        if (foreach_current_index(cell) > 0)
            outwait_snapshots(groom, groom->request->is_unasked ? UNASKED_PATIENCE : PATIENCE);
        if (groom->is_stopped)
            break;
        run_step(groom, lfirst(cell));
        pgstat_progress_update_param(PROGRESS_ROWS_DONE,
                                     done += (int64)units_live_rows(((GroomStep *)lfirst(cell))->units));
    }
}

/* False if there was nothing to do.  A merge is not tried again if the last one left as many runs. */
static bool run_pass(Groom *groom, Phase phase, int fewer_runs_than)
{
    MemoryContextReset(groom->context);

    List *steps = groom->is_stopped ? NIL : plan(groom, phase);

    if (!steps || groom->runs >= fewer_runs_than)
        return false;
    run_steps(groom, phase, steps);
    return true;
}

static bool may_truncate(Relation relation)
{
    const StdRdOptions *options = (const StdRdOptions *)relation->rd_options;

#if PG_VERSION_NUM >= 180000
    return options && options->vacuum_truncate_set ? options->vacuum_truncate : vacuum_truncate;
#else
    return !options || options->vacuum_truncate;
#endif
}

/* False if the file is not due to be shortened. */
static bool lower_extents(Groom *groom, int free_one_in)
{
    BlockNumber goal = InvalidBlockNumber;

    for (bool goes_on = true; goes_on;) {
        Relation relation = open_table(groom);

        MemoryContextSwitchTo(CurTransactionContext);
        if (relation && goal == InvalidBlockNumber && may_truncate(relation))
            goal = shrink_goal(relation, free_one_in);
        goes_on = relation && goal != InvalidBlockNumber && shrink_lower_extents(relation, goal);
        groom->latest_move = GetTopTransactionIdIfAny();
        close_table(groom, relation);
    }
    return goal != InvalidBlockNumber;
}

static void shrink(Groom *groom)
{
    bool is_quiet = groom->moved_bytes == 0;

    if (groom->moved_bytes >= BYTES_WORTH_A_WAIT)
        outwait_snapshots(groom, PATIENCE);
    if (lower_extents(groom, is_quiet ? FREE_ONE_IN_WHEN_QUIET : FREE_ONE_IN_WHEN_BUSY)) {
        reclaim(groom);
        outwait_snapshots(groom, PATIENCE);
    } else if (groom->request->is_unasked && !is_quiet) {
        return;
    }

    Relation relation = open_table(groom);

    MemoryContextSwitchTo(CurTransactionContext);
    if (relation && may_truncate(relation))
        shrink_file(relation);
    close_table(groom, relation);
}

void groom_table(const GroomRequest *request)
{
    Groom groom = {request,
                   AllocSetContextCreate(CurrentMemoryContext, "aisle groom", ALLOCSET_DEFAULT_SIZES)};
    MemoryContext outer = MemoryContextSwitchTo(groom.context);

    progress_begin(request->table);
    reclaim(&groom);
    run_pass(&groom, PHASE_SORT, INT_MAX);
    for (int runs = INT_MAX; run_pass(&groom, PHASE_MERGE, runs);)
        runs = groom.runs;
    for (int pass = 0; pass < PACK_PASSES && run_pass(&groom, PHASE_PACK, INT_MAX);)
        pass++;
    if (!groom.is_stopped)
        shrink(&groom);
    pgstat_progress_end_command();
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(groom.context);
}
