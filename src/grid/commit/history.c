/*
 * history.c
 *    Every transaction that stamps facts adds a row to aisle.node_commit.
 *
 * A translated snapshot is the node's latest, less the transactions that the controller's does not see, and
 * less those of the node's own that ended after one of them: a groom may have copied or purged its rows.  No
 * transaction that the snapshot does see can build on such a groom, for it ended after the snapshot was
 * taken.  A redistribution's batch is the exception: it may be shown though it ended later, and so it stamps
 * every copy that a groom has made.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/commit/durable.h"
#include "grid/commit/history.h"
#include "grid/commit/sessions.h"
#include "pg/compat.h"
#include "pg/own_table.h"
#include "store/hold.h"

enum {
    CONTROLLER_XID = 1,
    NEXT_XID,
    RECORD
};

typedef struct Record {
    int32 header; /* a bytea's */
    TransactionId next_xid;
    TransactionId xmax; /* of the node's snapshot when the transaction ended */
    Oid moved_table;    /* see history_note_move() */
    bool is_seen_by_all;
    int32 running_count;
    int32 own_count;
    TransactionId
        xids[FLEXIBLE_ARRAY_MEMBER]; /* its own, the top one first; then that snapshot's running ones */
} Record;

static struct {
    TransactionId xid;
    Oid table;
    bool is_seen_by_all;
} move;

static const char *slot_name(void)
{
    static const char *name;

    if (!name)
        name = MemoryContextStrdup(TopMemoryContext, get_database_name(MyDatabaseId));
    return name;
}

static TransactionId read_floor(void)
{
    ReplicationSlot *slot = SearchNamedReplicationSlot(slot_name(), true);

    if (!slot)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("replication slot \"%s\" does not exist", slot_name()),
                errhint("The controller's next connection makes it again."));
    SpinLockAcquire(&slot->mutex);

    TransactionId floor = slot->effective_xmin;

    SpinLockRelease(&slot->mutex);
    return floor;
}

/* A promoted standby and a restored backup have none.  A new floor only fails the snapshots below it. */
static void provide_slot(void)
{
    if (SearchNamedReplicationSlot(slot_name(), true))
        return;
    table_close(own_table_open("node_owner", ExclusiveLock), NoLock);
    if (!SearchNamedReplicationSlot(slot_name(), true))
        OidFunctionCall3(F_PG_CREATE_PHYSICAL_REPLICATION_SLOT,
                         DirectFunctionCall1(namein, CStringGetDatum(slot_name())), BoolGetDatum(false),
                         BoolGetDatum(false));
}

static void acquire_slot(void)
{
#if PG_VERSION_NUM >= 180000
    ReplicationSlotAcquire(slot_name(), false, true);
#else
    ReplicationSlotAcquire(slot_name(), false);
#endif
}

/* It is saved before it counts.  After a crash, a lower floor would promise what has been tidied away. */
static void raise_floor(TransactionId floor)
{
    ReplicationSlot *slot = MyReplicationSlot;

    if (TransactionIdIsValid(slot->effective_xmin) && !TransactionIdPrecedes(slot->effective_xmin, floor))
        return;
    flush_xids();
    SpinLockAcquire(&slot->mutex);
    slot->data.xmin = floor;
    SpinLockRelease(&slot->mutex);
    ReplicationSlotMarkDirty();
    ReplicationSlotSave();
    SpinLockAcquire(&slot->mutex);
    slot->effective_xmin = floor;
    SpinLockRelease(&slot->mutex);
    ReplicationSlotsComputeRequiredXmin(false);
}

/* The oldest running transaction, which this backend's own xmin keeps anyone from passing meanwhile. */
void history_open(void)
{
    provide_slot();
    if (TransactionIdIsValid(read_floor()))
        return;
    acquire_slot();
    if (!TransactionIdIsValid(read_floor()))
        raise_floor(MyProc->xmin);
    ReplicationSlotRelease();
}

/* So that the floor may rise while this backend still follows a groom's moves from below it. */
static TransactionId hold_floor(void)
{
    for (;;) {
        TransactionId floor = read_floor();

        if (!TransactionIdIsValid(floor))
            elog(ERROR, "replication slot \"%s\" was replaced", slot_name());
        if (TransactionIdPrecedes(floor, MyProc->xmin))
            MyProc->xmin = floor;
        pg_memory_barrier();
        if (read_floor() == floor)
            return floor;
    }
}

static void write_record(int64 controller_xid, TransactionId own, const TransactionId *children,
                         int child_count)
{
    Relation table = own_table_open("node_commit", RowExclusiveLock);
    int own_count = 1 + child_count;

    PushActiveSnapshot(GetLatestSnapshot());

    Snapshot now = GetActiveSnapshot();
    FullTransactionId next = ReadNextFullTransactionId();
    size_t bytes = sizeof(Record) + (own_count + now->xcnt) * sizeof(TransactionId);
    Record *record = palloc(bytes);

    *record = (Record){0,
                       XidFromFullTransactionId(next),
                       now->xmax,
                       own == move.xid ? move.table : InvalidOid,
                       own == move.xid && move.is_seen_by_all,
                       (int32)now->xcnt,
                       own_count};
    SET_VARSIZE(record, bytes);
    record->xids[0] = own;
    for (int i = 1; i < own_count; i++)
        record->xids[i] = children[i - 1];
    for (uint32 i = 0; i < now->xcnt; i++)
        record->xids[own_count + i] = now->xip[i];
    own_table_insert(table,
                     (Datum[]){Int64GetDatum(controller_xid), Int64GetDatum(U64FromFullTransactionId(next)),
                               PointerGetDatum(record)});
    PopActiveSnapshot();
    table_close(table, NoLock);
}

void history_record(int64 controller_xid)
{
    TransactionId *children;
    int count = xactGetCommittedChildren(&children);

    write_record(controller_xid, GetTopTransactionId(), children, count);
}

void history_note_move(Oid table, bool is_seen_by_all)
{
    move.xid = GetTopTransactionId();
    move.table = table;
    move.is_seen_by_all = is_seen_by_all;
}

void history_backdate(int64 controller_xid)
{
    write_record(controller_xid, GetCurrentTransactionId(), NULL, 0);
}

/* A snapshot does not list its own transaction as running. */
static bool ended_after(const Record *record, const Record *other)
{
    for (int i = 0; i < record->running_count; i++)
        if (record->xids[record->own_count + i] == other->xids[0])
            return false;
    return record != other && TransactionIdPrecedes(other->xids[0], record->xmax);
}

static List *add_records(List *records, Relation table, Snapshot snapshot, StrategyNumber strategy, int64 xid,
                         int64 ended_from)
{
    ScanKeyData keys[2];

    ScanKeyInit(&keys[0], CONTROLLER_XID, strategy, strategy == BTEqualStrategyNumber ? F_INT8EQ : F_INT8GE,
                Int64GetDatum(xid));
    ScanKeyInit(&keys[1], NEXT_XID, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(ended_from));

    SysScanDesc scan = systable_beginscan(table, own_table_id("node_commit_index"), true, snapshot, 2, keys);

    for (HeapTuple row; (row = systable_getnext(scan));)
        records = lappend(records, PG_DETOAST_DATUM_COPY(own_table_value(table, row, RECORD)));
    systable_endscan(scan);
    return records;
}

List *history_xids(int64 controller_xid)
{
    Relation table = own_table_open("node_commit", AccessShareLock);
    SnapshotData prepared_too;
    List *xids = NIL;

    InitDirtySnapshot(prepared_too);

    List *records = add_records(NIL, table, &prepared_too, BTEqualStrategyNumber, controller_xid, 0);
    const Record *record = records != NIL ? linitial(records) : NULL;

    for (int i = 0; record && i < record->own_count; i++)
        xids = lappend_oid(xids, record->xids[i]);
    table_close(table, AccessShareLock);
    return xids;
}

List *history_writers(int64 first)
{
    Relation table = own_table_open("node_commit", AccessShareLock);
    SnapshotData prepared_too;
    List *writers = NIL;
    ScanKeyData key;

    InitDirtySnapshot(prepared_too);
    ScanKeyInit(&key, CONTROLLER_XID, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(first));

    SysScanDesc scan =
        systable_beginscan(table, own_table_id("node_commit_index"), true, &prepared_too, 1, &key);

    for (HeapTuple row; (row = systable_getnext(scan));) {
        const Record *record = (Record *)PG_DETOAST_DATUM_COPY(own_table_value(table, row, RECORD));

        for (int i = 0; i < record->own_count && !OidIsValid(record->moved_table); i++) {
            Writer *writer = palloc(sizeof *writer);

            *writer = (Writer){record->xids[i], DatumGetInt64(own_table_value(table, row, CONTROLLER_XID))};
            writers = lappend(writers, writer);
        }
    }
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return writers;
}

static List *find_unseen(Relation table, Snapshot latest, const Tick *tick)
{
    List *records = add_records(NIL, table, latest, BTGreaterEqualStrategyNumber, tick->unseen_from, 0);

    for (int i = 0; i < tick->running_count; i++)
        records = add_records(records, table, latest, BTEqualStrategyNumber, tick->running[i], 0);
    return records;
}

/* Returns whether there were any. */
static bool show_moves(List **unseen, const Tick *tick)
{
    int before = list_length(*unseen);
    ListCell *cell;

    foreach (cell, *unseen) {
        const Record *record = lfirst(cell);

        if (record->is_seen_by_all || list_member_oid(tick->caught_up, record->moved_table))
            *unseen = foreach_delete_current(*unseen, cell);
    }
    return list_length(*unseen) < before;
}

/* Otherwise a backdated subtransaction would be judged by its parent. */
static void list_subtransactions(Snapshot snapshot, Snapshot latest)
{
    snapshot->subxip = palloc((latest->xmax - latest->xmin) * sizeof(TransactionId));
    for (TransactionId xid = latest->xmin; xid != latest->xmax; xid++)
        if (TransactionIdIsNormal(xid) && XidInMVCCSnapshot(xid, latest))
            snapshot->subxip[snapshot->subxcnt++] = xid;
    snapshot->suboverflowed = false;
}

static int compare_records(const ListCell *a, const ListCell *b)
{
    return (int32)(((Record *)lfirst(a))->xids[0] - ((Record *)lfirst(b))->xids[0]);
}

/* The node's own transactions that ended after one of `unseen`, which is in order. */
static List *find_followers(Relation table, Snapshot latest, List *unseen)
{
    FullTransactionId first =
        FullTransactionIdFromU64(widened_xid(((Record *)linitial(unseen))->xids[0], xid_next()));
    List *followers = NIL;
    ListCell *own, *other;

    foreach (own,
             add_records(NIL, table, latest, BTEqualStrategyNumber, 0, U64FromFullTransactionId(first))) {
        foreach (other, unseen) {
            if (ended_after(lfirst(own), lfirst(other))) {
                followers = lappend(followers, lfirst(own));
                break;
            }
        }
    }
    return followers;
}

/* But for moves, whatever began after an unseen transaction ended is unseen too, which keeps the list of
 * running ones short. */
static void hide(Snapshot snapshot, List *records, bool shows_moves)
{
    size_t count = snapshot->xcnt;
    ListCell *cell;

    foreach (cell, records) {
        const Record *record = lfirst(cell);

        if (!shows_moves && ended_after(record, linitial(records)) &&
            TransactionIdPrecedes(record->next_xid, snapshot->xmax))
            snapshot->xmax = record->next_xid;
        count += record->own_count;
    }
    snapshot->xip =
        memcpy(palloc(count * sizeof(TransactionId)), snapshot->xip, snapshot->xcnt * sizeof(TransactionId));
    foreach (cell, records) {
        const Record *record = lfirst(cell);

        for (int i = 0; i < record->own_count; i++)
            if (TransactionIdPrecedes(record->xids[i], snapshot->xmax))
                snapshot->xip[snapshot->xcnt++] = record->xids[i];
    }
}

static TransactionId *copy_xids(const TransactionId *xids, size_t count)
{
    TransactionId *copy = palloc(count * sizeof *copy);

    return count > 0 ? memcpy(copy, xids, count * sizeof *copy) : copy;
}

Snapshot history_snapshot(const Tick *tick)
{
    Relation table = own_table_open("node_commit", AccessShareLock);
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    Snapshot snapshot = memcpy(palloc(sizeof *snapshot), latest, sizeof *snapshot);
    TransactionId floor = hold_floor();
    List *unseen = find_unseen(table, latest, tick);
    bool shows_moves = show_moves(&unseen, tick);

    snapshot->copied = false;
    snapshot->xip = copy_xids(latest->xip, latest->xcnt);
    snapshot->subxcnt =
        latest->suboverflowed ? 0 : latest->subxcnt; /* a copy then has the count, but no list */
    snapshot->subxip = copy_xids(latest->subxip, snapshot->subxcnt);
    if (shows_moves && latest->suboverflowed)
        list_subtransactions(snapshot, latest);
    if (TransactionIdPrecedes(floor, snapshot->xmin))
        snapshot->xmin = floor;
    if (unseen != NIL) {
        list_sort(unseen, compare_records);
        if (TransactionIdPrecedes(((Record *)linitial(unseen))->xids[0], floor))
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("the snapshot is older than the node's history"));
        hide(snapshot, list_concat(unseen, find_followers(table, latest, unseen)), shows_moves);
    }

    /* Registered first, or MyProc->xmin would rise again. */
    snapshot = RegisterSnapshotOnOwner(snapshot, TopTransactionResourceOwner);
    UnregisterSnapshot(latest);
    table_close(table, AccessShareLock);
    return snapshot;
}

/* Returns the latest of the controller's xids among the records that ended below `limit`. */
static int64 visit_records(Relation table, Snapshot snapshot, int64 limit, bool deletes)
{
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
    int64 latest = 0;

    for (HeapTuple row; (row = systable_getnext(scan));) {
        if (DatumGetInt64(own_table_value(table, row, NEXT_XID)) > limit)
            continue;
        latest = Max(latest, DatumGetInt64(own_table_value(table, row, CONTROLLER_XID)));
        if (deletes)
            CatalogTupleDelete(table, &row->t_self);
    }
    systable_endscan(scan);
    return latest;
}

int64 history_forget(FullTransactionId floor)
{
    Relation table = own_table_open("node_commit", RowExclusiveLock);

    acquire_slot();
    raise_floor(XidFromFullTransactionId(floor));
    ReplicationSlotRelease();

    int64 latest = visit_records(table, NULL, U64FromFullTransactionId(floor), true);

    table_close(table, NoLock);
    return latest;
}

int64 history_latest(void)
{
    Relation table = own_table_open("node_commit", AccessShareLock);
    SnapshotData prepared_too;

    InitDirtySnapshot(prepared_too);

    int64 latest = visit_records(table, &prepared_too, PG_INT64_MAX, false);

    table_close(table, NoLock);
    return latest;
}
