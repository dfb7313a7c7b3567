/*
 * record.c
 *    Records are the rows of aisle.join_index_records.  That is a materialized view, because no publication
 *    or dump takes one's rows, and they mean nothing on another server.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "joinindex/record.h"
#include "joinindex/remote.h"
#include "pg/compat.h"
#include "pg/own_table.h"

#define RECORDS "join_index_records"

/* An index whose record has another is rebuilt. */
#define RECORD_VERSION 1

enum {
    INDEX_COLUMN,
    OLDEST_COLUMN,
    BYTES_COLUMN,
    PROBLEM_COLUMN,
    COLUMN_COUNT
};

typedef struct Records {
    Relation relation;
    TableScanDesc scan;
    HeapTuple tuple;
    Datum values[COLUMN_COUNT];
    bool nulls[COLUMN_COUNT];
} Records;

bool records_exist(void)
{
    return OidIsValid(own_table_id(RECORDS));
}

static void begin_records(Records *records, Relation relation, Snapshot snapshot)
{
    *records = (Records){relation, table_beginscan_strat(relation, snapshot, 0, NULL, false, false)};
}

static bool next_record(Records *records, const List *indexes)
{
    TupleDesc descriptor = RelationGetDescr(records->relation);

    while ((records->tuple = heap_getnext(records->scan, ForwardScanDirection))) {
        if (list_member_oid(indexes,
                            DatumGetObjectId(heap_getattr(records->tuple, INDEX_COLUMN + 1, descriptor,
                                                          &records->nulls[INDEX_COLUMN])))) {
            heap_deform_tuple(records->tuple, descriptor, records->values, records->nulls);
            return true;
        }
    }
    table_endscan(records->scan);
    table_close(records->relation, NoLock);
    return false;
}

static void decode(Record *record, Datum stored)
{
    const bytea *packed = DatumGetByteaPP(stored);
    char *bytes = memcpy(palloc(VARSIZE_ANY_EXHDR(packed)), VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));

    if (*(uint32 *)bytes != RECORD_VERSION)
        return;
    record->head = *(RecordHead *)bytes;
    record->members = (Member *)(bytes + sizeof(RecordHead));
    record->cut = (const Cut *)(record->members + record->head.member_count);
    record->node_cuts.data = (const uint8 *)record->cut + cut_size(record->cut);
    record->node_cuts.length = (uint8 *)bytes + VARSIZE_ANY_EXHDR(packed) - record->node_cuts.data;
}

Record record_read(Oid index, Snapshot snapshot)
{
    List *wanted = list_make1_oid(index);
    Record record = {0};
    Records records;

    begin_records(&records, own_table_open(RECORDS, AccessShareLock), snapshot);
    while (next_record(&records, wanted)) {
        /* A second one is this transaction's, on top of a fold that the snapshot does not see. */
        if (record.exists)
            record.cut = NULL;
        else if (!records.nulls[BYTES_COLUMN])
            decode(&record, records.values[BYTES_COLUMN]);
        if (!records.nulls[PROBLEM_COLUMN])
            record.problem = TextDatumGetCString(records.values[PROBLEM_COLUMN]);
        record.exists = true;
    }
    return record;
}

bool record_suits(const Record *record, const Definition *definition)
{
    return record->head.signature == definition->signature && !list_member_int(definition->attributes, 0);
}

static Datum encode(const Record *record)
{
    RecordHead head = record->head;
    StringInfoData bytes;

    head.version = RECORD_VERSION;
    initStringInfo(&bytes);
    appendBinaryStringInfo(&bytes, (const char *)&head, sizeof head);
    appendBinaryStringInfo(&bytes, (const char *)record->members, (int)(head.member_count * sizeof(Member)));
    appendBinaryStringInfo(&bytes, (const char *)record->cut, (int)cut_size(record->cut));
    if (record->node_cuts.length > 0)
        appendBinaryStringInfo(&bytes, (const char *)record->node_cuts.data, (int)record->node_cuts.length);
    return PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.len));
}

static HeapTuple form_record(Relation relation, Oid index, const Record *record)
{
    Datum values[] = {ObjectIdGetDatum(index), record->cut ? UInt64GetDatum(record->cut->xmin) : 0,
                      record->cut ? encode(record) : 0,
                      record->problem ? CStringGetTextDatum(record->problem) : 0};
    bool nulls[] = {false, !record->cut, !record->cut, !record->problem};

    return heap_form_tuple(RelationGetDescr(relation), values, nulls);
}

static void update_row(Relation relation, ItemPointer old, HeapTuple new)
{
#if PG_VERSION_NUM >= 160000
    simple_heap_update(relation, old, new, &(TU_UpdateIndexes){TU_None});
#else
    simple_heap_update(relation, old, new);
#endif
}

void record_write(Oid index, const Record *record)
{
    Relation relation = own_table_open(RECORDS, RowExclusiveLock);
    List *wanted = list_make1_oid(index);
    Records records;

    CommandCounterIncrement();
    PushActiveSnapshot(GetLatestSnapshot());
    begin_records(&records, table_open(RelationGetRelid(relation), NoLock), GetActiveSnapshot());
    if (!next_record(&records, wanted) && record)
        simple_heap_insert(relation, form_record(relation, index, record));
    /* An update, so that pruning frees the old version's place without a VACUUM. */
    for (; records.tuple; next_record(&records, wanted)) {
        if (record)
            update_row(relation, &records.tuple->t_self, form_record(relation, index, record));
        else
            simple_heap_delete(relation, &records.tuple->t_self);
    }
    if (!record || !record->cut)
        notices_take(index, GetActiveSnapshot());
    PopActiveSnapshot();
    table_close(relation, NoLock);
    CommandCounterIncrement();
}

uint64 oldest_cut(const List *indexes, List **node_cuts)
{
    Relation relation = own_table_open(RECORDS, AccessShareLock);
    SnapshotData undead = {0};
    Records records;
    uint64 oldest = 0;

    InitNonVacuumableSnapshot(undead, GlobalVisTestFor(relation));
    begin_records(&records, relation, &undead);
    while (next_record(&records, indexes)) {
        Record *record = palloc0(sizeof(Record));

        if (records.nulls[OLDEST_COLUMN])
            continue;
        if (oldest == 0 || DatumGetUInt64(records.values[OLDEST_COLUMN]) < oldest)
            oldest = DatumGetUInt64(records.values[OLDEST_COLUMN]);
        decode(record, records.values[BYTES_COLUMN]);
        *node_cuts = lappend(*node_cuts, &record->node_cuts);
    }
    return oldest;
}
