/*
 * vacuum.c
 *    Settles old stamps in place, and rewrites whole tables.
 *
 * After a VACUUM no open or committed stamp is older than relfrozenxid, so the commit log may be cut there.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/nbtxlog.h"
#include "access/transam.h"
#include "access/xloginsert.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "store/fact_log.h"
#include "store/row_writer.h"
#include "store/slot.h"
#include "store/statistics.h"
#include "store/vacuum.h"

#define PAGE_FACTS (STREAM_PAGE_BYTES / sizeof(Fact))

typedef struct Vacuum {
    Relation relation;
    TransactionId oldest_xmin;
    TransactionId freeze_limit;
    MultiXactId oldest_multi;
    TransactionId oldest_left;
    uint64 live_rows;
    uint64 dropped_rows; /* by earlier runs too */

    /* The changes to one page. */
    BlockNumber block;
    int count;
    uint32 offsets[PAGE_FACTS];
    StampState states[PAGE_FACTS];
    TransactionId newest_frozen;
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

/* Generic WAL raises no recovery conflict, so borrow the B-tree record that does nothing else. */
static void cancel_standby_readers(Relation relation, BlockNumber block, TransactionId newest_frozen)
{
    FullTransactionId next = ReadNextFullTransactionId();
    uint32 age = XidFromFullTransactionId(next) - newest_frozen;
    FullTransactionId horizon = FullTransactionIdFromU64(U64FromFullTransactionId(next) - age);
    xl_btree_reuse_page record = {.block = block};

#if PG_VERSION_NUM >= 160000
    record.locator = RELATION_LOCATOR(relation);
    record.snapshotConflictHorizon = horizon;
#else
    record.node = RELATION_LOCATOR(relation);
    record.latestRemovedFullXid = horizon;
#endif
    XLogBeginInsert();
    XLogRegisterData((char *)&record, SizeOfBtreeReusePage);
    XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
}

static void finish_page(Vacuum *vacuum)
{
    if (TransactionIdIsValid(vacuum->newest_frozen) && RelationNeedsWAL(vacuum->relation) &&
        XLogStandbyInfoActive())
        cancel_standby_readers(vacuum->relation, vacuum->block, vacuum->newest_frozen);
    if (vacuum->count > 0)
        log_set_states(vacuum->relation, vacuum->block, vacuum->offsets, vacuum->states, vacuum->count);
    vacuum->count = 0;
    vacuum->newest_frozen = InvalidTransactionId;
#if PG_VERSION_NUM >= 180000
    vacuum_delay_point(false);
#else
    vacuum_delay_point();
#endif
}

static void vacuum_fact(Vacuum *vacuum, const Fact *fact, uint32 offset)
{
    StampState state = stamp_settle(fact_stamp(fact)).state;

    if (state == STAMP_COMMITTED && TransactionIdPrecedes(fact->xid, vacuum->freeze_limit)) {
        state = STAMP_FROZEN;
        if (TransactionIdFollows(fact->xid, vacuum->newest_frozen))
            vacuum->newest_frozen = fact->xid;
    }
    if ((state == STAMP_OPEN || state == STAMP_COMMITTED) &&
        TransactionIdPrecedes(fact->xid, vacuum->oldest_left))
        vacuum->oldest_left = fact->xid;
    if (state == STAMP_DROPPED)
        vacuum->dropped_rows += fact->rows;
    else if (state != STAMP_OPEN)
        vacuum->live_rows += fact->rows;
    if (state != fact->state) {
        vacuum->offsets[vacuum->count] = offset;
        vacuum->states[vacuum->count++] = state;
    }
}

static void vacuum_log(Vacuum *vacuum, LogPosition start)
{
    LogReader reader;

    log_reader_begin(&reader, vacuum->relation, start);
    for (const Fact *fact; (fact = log_reader_next(&reader));) {
        if (reader.position.block != vacuum->block)
            finish_page(vacuum);
        vacuum->block = reader.position.block;
        vacuum_fact(vacuum, fact, reader.position.offset);
    }
    finish_page(vacuum);
    log_reader_end(&reader);
}

static void vacuum_table(Relation relation, VacuumParams *params, BufferAccessStrategy strategy)
{
    Vacuum vacuum = {.relation = relation};
#if PG_VERSION_NUM >= 180000
    TimestampTz started = GetCurrentTimestamp();
#endif

    find_limits(&vacuum, params);
    vacuum.oldest_left = vacuum.oldest_xmin;

    Meta meta = meta_read(relation);

    for (LogName log = 0; log < LOG_COUNT; log++)
        vacuum_log(&vacuum, log_start(&meta, log));
    if (vacuum.dropped_rows != meta.dropped_rows) {
        MetaChange change = meta_begin_change(relation);

        change.meta->dropped_rows = vacuum.dropped_rows;
        meta_finish_change(&change);
    }

    BlockNumber pages = RelationGetNumberOfBlocks(relation);
    int64 rows = (int64)vacuum.live_rows;

#if PG_VERSION_NUM >= 180000
    vac_update_relstats(relation, pages, (double)rows, 0, 0, false, vacuum.oldest_left, vacuum.oldest_multi,
                        NULL, NULL, false);
    pgstat_report_vacuum(RelationGetRelid(relation), false, rows, 0, started);
#else
    vac_update_relstats(relation, pages, (double)rows, 0, false, vacuum.oldest_left, vacuum.oldest_multi,
                        NULL, NULL, false);
    pgstat_report_vacuum(RelationGetRelid(relation), false, rows, 0);
#endif
    ereport(params->options & VACOPT_VERBOSE ? INFO : DEBUG2,
            errmsg("table \"%s\": dropped " UINT64_FORMAT " aborted rows, " UINT64_FORMAT " rows remain",
                   RelationGetRelationName(relation), vacuum.dropped_rows - meta.dropped_rows,
                   vacuum.live_rows));
}

/* Rows that every snapshot sees share one frozen stamp, so the tail and short extents become full extents. */
static void rewrite_table(Relation old, Relation new, Relation index, bool use_sort,
                          TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
                          double *rows, double *rows_removed, double *rows_recently_dead)
{
    const Stamp frozen = {FrozenTransactionId, FirstCommandId, STAMP_FROZEN};
    TableScanDesc scan = table_beginscan(old, SnapshotAny, 0, NULL);
    TupleTableSlot *slot = table_slot_create(old, NULL);
    RowWriter *writer = row_writer_create(new, frozen, CurrentMemoryContext);

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        Stamp stamp = slot_stamp(slot);

        CHECK_FOR_INTERRUPTS();
        if (stamp.state == STAMP_FROZEN || TransactionIdPrecedes(stamp.xid, oldest_xmin))
            stamp = frozen;
        /* Command ids no longer matter: under the exclusive lock, every writer has ended. */
        if (stamp.xid != writer->stamp.xid) {
            row_writer_flush(writer, new);
            writer->stamp = stamp;
        }
        row_writer_add(writer, new, slot);
        *rows += 1;
    }
    row_writer_flush(writer, new);
    MemoryContextDelete(writer->context);
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    *rows_removed = Max(table_row_estimate(old) - *rows, 0);
}

void vacuum_set_callbacks(TableAmRoutine *routine)
{
    routine->relation_vacuum = vacuum_table;
    routine->relation_copy_for_cluster = rewrite_table;
}
