/*
 * serve_probe.c
 *    Looks keys up in an index on a node.
 *
 * A scan without a snapshot of its own can pass a row's new version before that is indexed, and come to the
 * old one after it is dead.  So such a probe is repeated until it meets the same dead entries twice.
 *
 * A probe that wants one row with its values gets one from each end, even if another transaction is writing
 * it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/hash.h"
#include "grid/connection.h"
#include "grid/table/node_sql.h"
#include "grid/table/serve.h"
#include "pg/executor.h"
#include "store/meta.h"
#include "store/row_facts.h"

typedef struct Prober {
    Serving *serving;
    ProbeRequest request;
    Relation index;
    SnapshotData dirty;
    IndexScanDesc scan;
    ScanKey keys;
} Prober;

typedef struct Hit {
    ItemPointerData tid;
    TransactionId writer; /* that is still running, if any */
} Hit;

static void begin_probes(Prober *prober)
{
    Relation relation = prober->serving->relation;
    ProbeMode mode = prober->request.mode;

    prober->index = serve_open_index(prober->serving, &prober->request.index);
    prober->keys = palloc0(prober->request.key_count * sizeof(ScanKeyData));
    InitDirtySnapshot(prober->dirty);

    Snapshot snapshot = mode == PROBE_VISIBLE ? GetActiveSnapshot()
                        : mode == PROBE_LOCK  ? SnapshotSelf
                                              : &prober->dirty;

    prober->scan = index_scan_begin(relation, prober->index, snapshot, prober->request.key_count);
}

static void end_probes(Prober *prober)
{
    index_endscan(prober->scan);
    index_close(prober->index, NoLock);
}

/* A Dirty snapshot would find the row both here and as its copy. */
static bool was_groomed_away(const Prober *prober, ItemPointer tid)
{
    RowFacts facts;

    row_facts_read(prober->serving->relation, tid_row(tid), &facts, NULL);
    return facts.move.kind != FACT_NONE && stamp_is_visible(fact_stamp(&facts.move), SnapshotSelf);
}

static bool wants_both_ends(const Prober *prober)
{
    return prober->request.wants_one && prober->request.wants_values && prober->request.mode != PROBE_LOCK;
}

/* For the entry that the scan is at.  NULL if it leads to no row. */
static Hit *fetch_hit(Prober *prober, ItemPointer tid)
{
    CHECK_FOR_INTERRUPTS();
    if (!index_fetch_heap(prober->scan, prober->serving->slot) || was_groomed_away(prober, tid))
        return NULL;

    Hit *hit = palloc(sizeof *hit);

    *hit = (Hit){*tid, TransactionIdIsValid(prober->dirty.xmin) ? prober->dirty.xmin : prober->dirty.xmax};
    return hit;
}

/* Even backwards, a B-tree may give the rows that share an entry in ascending order. */
static List *add_last_hit(Prober *prober, List *hits)
{
    Hit *last = NULL;

    index_rescan(prober->scan, prober->keys, prober->request.key_count, NULL, 0);
    for (ItemPointer tid; (tid = index_getnext_tid(prober->scan, BackwardScanDirection)) &&
                          (!last || ItemPointerCompare(tid, &last->tid) > 0);) {
        Hit *hit = fetch_hit(prober, tid);

        last = hit ? hit : last;
    }
    return last ? lappend(hits, last) : hits;
}

/* Returns a fingerprint of the entries that led to no row. */
static uint64 scan_once(Prober *prober, List **hits)
{
    uint64 dead = 0;

    *hits = NIL;
    index_rescan(prober->scan, prober->keys, prober->request.key_count, NULL, 0);
    for (ItemPointer tid; (tid = index_getnext_tid(prober->scan, ForwardScanDirection));) {
        Hit *hit = fetch_hit(prober, tid);

        if (!hit) {
            dead += hash_int(tid_row(tid));
            continue;
        }
        *hits = lappend(*hits, hit);
        if (wants_both_ends(prober))
            *hits = add_last_hit(prober, *hits);
        if (prober->request.wants_one)
            return 0;
    }
    return dead;
}

static bool waited_for_writer(const Prober *prober, List *hits)
{
    ListCell *cell;

    foreach (cell, prober->request.mode == PROBE_WAIT ? hits : NIL) {
        const Hit *hit = lfirst(cell);

        if (TransactionIdIsValid(hit->writer)) {
            XactLockTableWait(hit->writer, NULL, NULL, XLTW_None);
            return true;
        }
    }
    return false;
}

static List *find_hits(Prober *prober)
{
    List *hits;

    for (uint64 earlier = 0;;) {
        uint64 dead = scan_once(prober, &hits);

        if (!waited_for_writer(prober, hits) && (dead == 0 || dead == earlier))
            return hits;
        earlier = dead;
    }
}

static void reply_with_row(const Prober *prober, uint32 probe, uint8 flags)
{
    Serving *serving = prober->serving;
    RowHead head = serve_describe(serving, serving->slot);

    head.probe = probe;
    head.flags |= flags;
    serve_reply(serving, head, prober->request.wants_values ? serving->slot : NULL, serving->first_column);
}

/* A row that this very command wrote cannot be locked, and need not be. */
static bool lock_hit(const Prober *prober, Hit *hit)
{
    TM_FailureData failure;
    TM_Result result = table_tuple_lock(
        prober->serving->relation, &hit->tid, GetActiveSnapshot(), prober->serving->slot, node_command(),
        prober->request.lock, LockWaitBlock,
        prober->request.lock == LockTupleKeyShare ? TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS : 0, &failure);

    return result == TM_Ok || (result == TM_Invisible &&
                               serve_describe(prober->serving, prober->serving->slot).flags & ROW_IS_OWN);
}

static void reply_with_hit(const Prober *prober, uint32 probe, Hit *hit)
{
    Serving *serving = prober->serving;
    bool locks = prober->request.mode == PROBE_LOCK;
    bool is_busy = TransactionIdIsValid(hit->writer);

    if ((is_busy && !wants_both_ends(prober)) ||
        !(locks ? lock_hit(prober, hit)
                : table_tuple_fetch_row_version(serving->relation, &hit->tid, SnapshotAny, serving->slot)))
        serve_reply(serving, (RowHead){tid_row(&hit->tid), .probe = probe, .flags = ROW_IS_BUSY}, NULL, 0);
    else
        reply_with_row(
            prober, probe,
            locks && table_tuple_satisfies_snapshot(serving->relation, serving->slot, GetActiveSnapshot())
                ? ROW_IS_VISIBLE
            : is_busy ? ROW_IS_BUSY
                      : 0);
}

static void run_probe(Prober *prober, uint32 probe)
{
    ListCell *cell;

    if (prober->request.mode != PROBE_VISIBLE) {
        foreach (cell, find_hits(prober))
            reply_with_hit(prober, probe, lfirst(cell));
        return;
    }
    index_rescan(prober->scan, prober->keys, prober->request.key_count, NULL, 0);
    while (index_getnext_slot(prober->scan, ForwardScanDirection, prober->serving->slot)) {
        CHECK_FOR_INTERRUPTS();
        reply_with_row(prober, probe, 0);
        if (prober->request.wants_one)
            break;
    }
}

/* Returns the type of the key's values. */
static Oid read_key(Prober *prober, ScanKey scan_key)
{
    Relation index = prober->index;
    ProbeKey key;

    WIRE_GET(prober->serving->request, key);
    if (key.column < 1 || key.column > IndexRelationGetNumberOfKeyAttributes(index))
        elog(ERROR, "index \"%s\" has no column %d", RelationGetRelationName(index), key.column);

    Oid own_type = index->rd_opcintype[key.column - 1], type = OidIsValid(key.type) ? key.type : own_type;
    Oid comparison =
        get_opfamily_member(index->rd_opfamily[key.column - 1], own_type, type, (int16)key.strategy);

    if (!OidIsValid(comparison) && key.strategy != InvalidStrategy)
        elog(ERROR, "index \"%s\" has no strategy %d for type %u", RelationGetRelationName(index),
             key.strategy, type);
    ScanKeyEntryInitialize(scan_key, SK_ISNULL | SK_SEARCHNULL, key.column, key.strategy, key.type,
                           index->rd_indcollation[key.column - 1], get_opcode(comparison), 0);
    return type;
}

void serve_probe(Serving *serving)
{
    Prober prober = {serving};

    WIRE_GET(serving->request, prober.request);
    begin_probes(&prober);

    int16 *lengths = palloc(prober.request.key_count * sizeof(int16));
    bool *by_value = palloc(prober.request.key_count * sizeof(bool));

    for (int i = 0; i < prober.request.key_count; i++)
        get_typlenbyval(read_key(&prober, &prober.keys[i]), &lengths[i], &by_value[i]);
    for (uint32 probe; wire_has_more(serving->request);) {
        bool is_null;

        WIRE_GET(serving->request, probe);
        MemoryContextReset(serving->row_context);

        MemoryContext outer = MemoryContextSwitchTo(serving->row_context);

        for (int i = 0; i < prober.request.key_count; i++) {
            prober.keys[i].sk_argument = wire_get_value(serving->request, lengths[i], by_value[i], &is_null);
            prober.keys[i].sk_flags = is_null ? SK_ISNULL | SK_SEARCHNULL : 0;
        }
        MemoryContextSwitchTo(outer);
        run_probe(&prober, probe);
    }
    end_probes(&prober);
}

void serve_find_id(Serving *serving, int64 id, ItemPointer tid)
{
    Prober prober = {serving, {.mode = PROBE_WAIT, .key_count = 1}};

    namestrcpy(&prober.request.index, id_index_name(serving->table));
    begin_probes(&prober);
    ScanKeyInit(prober.keys, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));

    const List *hits = find_hits(&prober);

    if (hits == NIL)
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("the copies of a replicated table differ"));
    *tid = ((const Hit *)linitial(hits))->tid;
    end_probes(&prober);
}
