/*
 * vacuum.c
 *    Tidies every leaf, frees the pages that nothing leads to any more, cleans the indexes, and truncates.
 *
 * After a VACUUM no open or committed stamp is older than relfrozenxid, so the commit log may be cut there.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"
#include "commands/vacuum.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "store/fault.h"
#include "store/index.h"
#include "store/inspect.h"
#include "store/meta.h"
#include "store/move.h"
#include "store/reach.h"
#include "store/shrink.h"
#include "store/space.h"
#include "store/tree.h"
#include "store/vacuum.h"

typedef struct Vacuum {
    Relation relation;
    TransactionId oldest_xmin;
    TransactionId freeze_limit;
    MultiXactId oldest_multi;
    TransactionId oldest_left;
} Vacuum;

static void find_limits(Vacuum *vacuum, VacuumParams *params)
{
#if PG_VERSION_NUM >= 160000
    struct VacuumCutoffs cutoffs;

    vacuum_get_cutoffs(vacuum->relation, params, &cutoffs);
    vacuum->oldest_xmin = cutoffs.OldestXmin;
    vacuum->freeze_limit = cutoffs.FreezeLimit;
    vacuum->oldest_multi = cutoffs.OldestMxact;
#else
    MultiXactId multi_cutoff;

    vacuum_set_xid_limits(vacuum->relation, params->freeze_min_age, params->freeze_table_age,
                          params->multixact_freeze_min_age, params->multixact_freeze_table_age,
                          &vacuum->oldest_xmin, &vacuum->oldest_multi, &vacuum->freeze_limit, &multi_cutoff);
#endif
}

static void pause_for_others(void)
{
#if PG_VERSION_NUM >= 180000
    vacuum_delay_point(false);
#else
    vacuum_delay_point();
#endif
}

static void note_stamp(void *vacuum, const Fact *fact)
{
    TransactionId *oldest = &((Vacuum *)vacuum)->oldest_left;

    if ((fact->state == STAMP_OPEN || fact->state == STAMP_COMMITTED) &&
        TransactionIdPrecedes(fact->xid, *oldest))
        *oldest = fact->xid;
}

/* Returns the number of pages freed. */
static uint32 reclaim(Vacuum *vacuum)
{
    Relation relation = vacuum->relation;
    Tidying tidying = {vacuum->oldest_xmin, vacuum->freeze_limit};

    hold_review(relation);
    for (uint64 row = 0; row < ROW_NUMBER_LIMIT; row = tree_tidy(relation, row, &tidying))
        pause_for_others();
    fault_point("tidied");

    Sweep *sweep = sweep_begin(relation);

    vacuum->oldest_left = vacuum->oldest_xmin;
    for (uint64 row = 0; row < ROW_NUMBER_LIMIT; pause_for_others())
        row = reach_from_leaf(relation, row, &(Reach){sweep_reach, sweep, note_stamp, vacuum});
    return sweep_finish(sweep);
}

uint32 move_reclaim(Relation relation)
{
    return reclaim(&(Vacuum){relation, fact_horizon(relation)});
}

void set_relation_size(Relation relation, BlockNumber pages, double rows, bool has_indexes,
                       TransactionId frozen_xid, MultiXactId oldest_multi)
{
#if PG_VERSION_NUM >= 180000
    vac_update_relstats(relation, pages, rows, 0, 0, has_indexes, frozen_xid, oldest_multi, NULL, NULL,
                        false);
#else
    vac_update_relstats(relation, pages, rows, 0, has_indexes, frozen_xid, oldest_multi, NULL, NULL, false);
#endif
}

static TableSummary recount_rows(Relation relation)
{
    TableSummary summary = inspect_table(relation, SnapshotSelf);
    MetaChange change = meta_begin_change(relation);

    change.meta.rows = summary.rows;
    change.meta.tail_rows = summary.tail_rows;
    meta_finish_change(&change);
    table_hints(relation)->uncounted_rows = table_hints(relation)->uncounted_tail_rows = 0;
    return summary;
}

/* Whether only a hold keeps facts that are old enough to bring on another VACUUM against wraparound. */
static bool hold_is_too_old(const Vacuum *vacuum)
{
    TransactionId held_from = hold_limit(vacuum->relation, vacuum->freeze_limit);

    return TransactionIdPrecedesOrEquals(held_from, vacuum->oldest_left) &&
           TransactionIdPrecedes(vacuum->oldest_left, vacuum->freeze_limit) &&
           vacuum->oldest_xmin - vacuum->oldest_left > (uint32)autovacuum_freeze_max_age / 2;
}

static void vacuum_table(Relation relation, VacuumParams *params, BufferAccessStrategy strategy)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle vacuum", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    Vacuum vacuum = {.relation = relation};
#if PG_VERSION_NUM >= 180000
    TimestampTz started = GetCurrentTimestamp();
#endif

    find_limits(&vacuum, params);
    vacuum.oldest_xmin = within_horizon(relation, vacuum.oldest_xmin);

    uint32 freed = reclaim(&vacuum);

    if (hold_is_too_old(&vacuum)) {
        hold_end(relation);
        freed += reclaim(&vacuum);
    }

    fault_point("swept");

    int64 rows = recount_rows(relation).rows;
    bool has_indexes = index_vacuum(relation, params, strategy, (double)rows);
    uint32 cut = params->truncate == VACOPTVALUE_DISABLED ? 0 : shrink_file(relation);

    set_relation_size(relation, RelationGetNumberOfBlocks(relation), (double)rows, has_indexes,
                      vacuum.oldest_left, vacuum.oldest_multi);
#if PG_VERSION_NUM >= 180000
    pgstat_report_vacuum(RelationGetRelid(relation), false, rows, 0, started);
#else
    pgstat_report_vacuum(RelationGetRelid(relation), false, rows, 0);
#endif
    ereport(params->options & VACOPT_VERBOSE ? INFO : DEBUG2,
            errmsg("table \"%s\": freed %u pages, truncated %u, " INT64_FORMAT " rows remain",
                   RelationGetRelationName(relation), freed, cut, rows));
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
}

void vacuum_set_callbacks(TableAmRoutine *routine)
{
    routine->relation_vacuum = vacuum_table;
}
