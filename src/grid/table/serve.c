/*
 * serve.c
 *    Opens the table that a request names, and serves the reads that need no index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "grid/connection.h"
#include "grid/move/cargo.h"
#include "grid/move/slot_rows.h"
#include "grid/table/archive.h"
#include "grid/table/node_sql.h"
#include "grid/table/serve.h"
#include "pg/executor.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/slot.h"
#include "store/statistics.h"
#include "store/table_view.h"

#define BATCH_BYTES (256 * 1024)

/* The columns that a scan selects before the table's. */
enum {
    SCAN_TID,
    SCAN_XMIN,
    SCAN_CMIN,
    SCAN_FIRST_VALUE
};

static void flush_batch(Serving *serving)
{
    StringInfo batch = &serving->batch;

    if (batch->len > VARHDRSZ) {
        SET_VARSIZE(batch->data, batch->len);
        tuplestore_putvalues(serving->result->setResult, serving->result->setDesc,
                             (Datum[]){PointerGetDatum(batch->data)}, (bool[]){false});
    }
    batch->len = VARHDRSZ;
}

static void set_stamp(RowHead *head, TransactionId xmin, CommandId cmin)
{
    head->xmin = xmin;
    head->cmin = cmin;
    head->flags |= TransactionIdIsCurrentTransactionId(xmin) ? ROW_IS_OWN : 0;
}

RowHead serve_describe(const Serving *serving, TupleTableSlot *slot)
{
    RowHead head = {tid_row(&slot->tts_tid)};
    bool is_null;

    if (serving->first_column > 0)
        head.id = DatumGetInt64(slot_getattr(slot, 1, &is_null));
    set_stamp(&head, slot_stamp(slot).xid, slot_stamp(slot).command);
    return head;
}

void serve_reply(Serving *serving, RowHead head, TupleTableSlot *slot, int first)
{
    int start = serving->batch.len;

    WIRE_PUT(&serving->batch, head);
    if (slot) {
        wire_put_row(&serving->batch, slot, first);
        head.length = serving->batch.len - start - sizeof head;
        memcpy(serving->batch.data + start, &head, sizeof head);
    }
    if (serving->batch.len >= BATCH_BYTES)
        flush_batch(serving);
}

void serve_reply_bytes(Serving *serving, const void *data, size_t length)
{
    RowHead head = {.length = (uint32)length};

    WIRE_PUT(&serving->batch, head);
    appendBinaryStringInfo(&serving->batch, data, (int)length);
    if (serving->batch.len >= BATCH_BYTES)
        flush_batch(serving);
}

Relation serve_open_index(const Serving *serving, const NameData *name)
{
    Oid index = get_relname_relid(NameStr(*name), RelationGetNamespace(serving->relation));

    if (!OidIsValid(index))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("index \"%s\" is missing on a node", NameStr(*name)));
    return index_open(index, AccessShareLock);
}

static void reply_with_scanned(TupleTableSlot *slot, void *serving)
{
    RowHead head = {tid_row((ItemPointer)DatumGetPointer(slot->tts_values[SCAN_TID]))};

    if (!slot->tts_isnull[SCAN_XMIN])
        set_stamp(&head, DatumGetTransactionId(slot->tts_values[SCAN_XMIN]),
                  DatumGetCommandId(slot->tts_values[SCAN_CMIN]));
    serve_reply(serving, head, slot, SCAN_FIRST_VALUE);
}

static char *scan_query(const Serving *serving)
{
    TupleDesc descriptor = RelationGetDescr(serving->relation);
    StringInfoData query;
    ScanRequest scan;

    WIRE_GET(serving->request, scan);

    const char *wanted = pq_getmsgbytes(serving->request, scan.column_count);

    initStringInfo(&query);
    appendStringInfo(&query, "SELECT t.ctid, %s", scan.wants_stamps ? "t.xmin, t.cmin" : "NULL, NULL");
    for (int i = 0; i < Min(scan.column_count, descriptor->natts - serving->first_column); i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i + serving->first_column);

        appendStringInfo(&query, ", %s",
                         wanted[i] && !attribute->attisdropped ? NameStr(attribute->attname) : "NULL");
    }
    appendStringInfo(&query, " FROM %s t %s", table_name_on_nodes(serving->table),
                     pq_getmsgrawstring(serving->request));
    return query.data;
}

static void serve_scan(Serving *serving)
{
    const char *text = scan_query(serving);
    List *queries = pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(text)), text, NULL, 0, NULL);

    run_plan(pg_plan_query(linitial(queries), text, 0, NULL), text, reply_with_scanned, serving);
}

static void serve_fetch(Serving *serving)
{
    FetchMode mode;
    ItemPointerData tid;

    WIRE_GET(serving->request, mode);

    Snapshot snapshot = mode == FETCH_VISIBLE || mode == FETCH_LATEST ? GetActiveSnapshot() : SnapshotAny;

    for (uint64 row; wire_has_more(serving->request);) {
        WIRE_GET(serving->request, row);
        tid_from_row(&tid, row);
        if (mode == FETCH_LATEST || mode == FETCH_LAST) {
            TableScanDesc scan = table_beginscan_tid(serving->relation, snapshot);

            table_tuple_get_latest_tid(scan, &tid);
            table_endscan(scan);
        }
        if (!table_tuple_fetch_row_version(serving->relation, &tid, snapshot, serving->slot))
            continue;
        if (mode != FETCH_SATISFYING)
            serve_reply(serving, serve_describe(serving, serving->slot), serving->slot,
                        serving->first_column);
        else if (table_tuple_satisfies_snapshot(serving->relation, serving->slot, GetActiveSnapshot()))
            serve_reply(serving, (RowHead){row}, NULL, 0);
    }
}

static void serve_statistics(Serving *serving)
{
    /* A last batch may have promised more, and rows are counted only as they are written. */
    pending_finish_table(serving->relation);

    Bytes totals = statistics_export(serving->relation, serving->first_column);

    serve_reply_bytes(serving, totals.data, totals.length);
}

Relation serve_open_table(Oid table, LOCKMODE lock)
{
    Relation relation = table_openrv(makeRangeVar(NODE_SCHEMA, psprintf("t%u", table), -1), lock);

    if (!relation_is_aisle(relation))
        elog(ERROR, "\"%s\" is not an aisle table", RelationGetRelationName(relation));
    return relation;
}

static void open_table(Serving *serving, LOCKMODE lock)
{
    Relation relation = serve_open_table(serving->table, lock);
    TupleDesc descriptor = RelationGetDescr(relation);

    serving->relation = relation;
    serving->first_column =
        descriptor->natts > 0 && strcmp(NameStr(TupleDescAttr(descriptor, 0)->attname), ID_COLUMN) == 0;
    serving->slot = table_slot_create(relation, NULL);
}

void serve_request(StringInfo request, ReturnSetInfo *result)
{
    static void (*const operations[])(Serving *) = {
        [OP_SCAN] = serve_scan,           [OP_PROBE] = serve_probe,
        [OP_FETCH] = serve_fetch,         [OP_INSERT] = serve_insert,
        [OP_EXTENTS] = serve_extent,      [OP_CHANGE] = serve_change,
        [OP_DIGESTS] = serve_digests,     [OP_STATISTICS] = serve_statistics,
        [OP_SLOT_ROWS] = serve_slot_rows, [OP_ARCHIVE] = serve_archive,
        [OP_CARGO] = cargo_serve};
    Serving serving = {request, .result = result,
                       .row_context = AllocSetContextCreate(CurrentMemoryContext, "aisle served row",
                                                            ALLOCSET_DEFAULT_SIZES)};
    Operation operation;

    node_require_controller();
    WIRE_GET(request, operation);
    WIRE_GET(request, serving.table);
    if ((size_t)operation >= lengthof(operations))
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
                errmsg("the controller runs another version of aisle"));
    open_table(&serving, operation == OP_INSERT || operation == OP_EXTENTS || operation == OP_CHANGE ||
                                 operation == OP_ARCHIVE
                             ? RowExclusiveLock
                             : AccessShareLock);
    initStringInfo(&serving.batch);
    serving.batch.len = VARHDRSZ;
    operations[operation](&serving);
    flush_batch(&serving);
    ExecDropSingleTupleTableSlot(serving.slot);
    table_close(serving.relation, NoLock);
}
