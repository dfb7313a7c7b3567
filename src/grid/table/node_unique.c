/*
 * node_unique.c
 *    Values are noted once each, as they are stored, and nodes compare them by an index.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/hash.h"
#include "grid/table/destination.h"
#include "grid/table/node_sql.h"
#include "grid/table/node_unique.h"
#include "grid/table/probe.h"

#define MANY_VALUES 262144
#define VALUES_A_BATCH 16384

/* Its column's number, and then its value on the wire. */
typedef StringInfoData Value;

static uint32 hash_value(const void *key, Size size)
{
    return (uint32)hash_bytes((Bytes){(const uint8 *)((const Value *)key)->data, ((const Value *)key)->len});
}

static int compare_values(const void *a, const void *b, Size size)
{
    const Value *first = a, *second = b;

    return first->len != second->len || memcmp(first->data, second->data, first->len) != 0;
}

static bool is_checked(const Placement *placement, int column)
{
    const List *hashed = placement_rule(placement)->hash_columns;

    return placement->node_count > 1 && !(list_length(hashed) == 1 && linitial_int(hashed) == column);
}

List *node_unique_checked_columns(const Placement *placement)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, placement->node_unique)
        if (is_checked(placement, lfirst_int(cell)))
            columns = lappend_int(columns, lfirst_int(cell));
    return columns;
}

static void note_value(Writing *writing, Form_pg_attribute attribute, Datum datum)
{
    HASHCTL control = {.keysize = sizeof(Value),
                       .entrysize = sizeof(Value),
                       .hash = hash_value,
                       .match = compare_values,
                       .hcxt = writing->context};
    Value value;

    if (!writing->unique_values)
        writing->unique_values = hash_create("aisle node-unique values", 64, &control,
                                             HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
    initStringInfo(&value);
    WIRE_PUT(&value, attribute->attnum);
    wire_put_value(&value, attribute->attlen, attribute->attbyval, datum, false);
    if (!hash_search(writing->unique_values, &value, HASH_FIND, NULL)) {
        Value kept = {memcpy(MemoryContextAlloc(writing->context, value.len), value.data, value.len),
                      value.len};

        hash_search(writing->unique_values, &kept, HASH_ENTER, NULL);
    }
    pfree(value.data);
}

void node_unique_note(Writing *writing, TupleTableSlot *slot)
{
    ListCell *cell;

    foreach (cell, writing->placement->node_unique) {
        bool is_null;
        Datum datum = slot_getattr(slot, lfirst_int(cell), &is_null);

        if (!is_null && is_checked(writing->placement, lfirst_int(cell)))
            note_value(writing, TupleDescAttr(slot->tts_tupleDescriptor, lfirst_int(cell) - 1), datum);
    }
}

static _Noreturn void report_shared(const Placement *placement, Relation relation, AttrNumber column,
                                    Datum value, NodeId first, NodeId second)
{
    TupleTableSlot *slot =
        ExecStoreAllNullTuple(MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual));

    slot->tts_values[column - 1] = value;
    slot->tts_isnull[column - 1] = false;

    const char *key = describe_values(placement->table, list_make1_int(column), slot);

    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("value of column \"%s\" violates node_unique on relation \"%s\"",
                   NameStr(TupleDescAttr(RelationGetDescr(relation), column - 1)->attname),
                   RelationGetRelationName(relation)),
            errdetail("%s%s is on both node \"%s\" and node \"%s\".", key ? "Key " : "It", key ? key : "",
                      NameStr(grid_node(first)->name), NameStr(grid_node(second)->name)),
            errtablecol(relation, column));
}

/* In transit a node's rows with one value may be going different ways, so its oldest and newest are compared.
 */
static void check_values(const Placement *placement, Relation relation, Form_pg_attribute attribute,
                         const List *values, int first)
{
    int count = Min(list_length(values) - first, VALUES_A_BATCH);
    Datum *datums = palloc(count * sizeof(Datum));
    Probe *probe = probe_begin(placement, node_unique_index_name(placement->table, attribute->attnum),
                               (ProbeRequest){.mode = PROBE_DIRTY,
                                              .key_count = 1,
                                              .wants_values = destination_needs_values(placement),
                                              .wants_one = true},
                               NULL, InvalidCommandId);

    probe_describe_key(probe, (ProbeKey){1, BTEqualStrategyNumber}, attribute->atttypid);
    for (int i = 0; i < count; i++) {
        Value value = *(const Value *)list_nth(values, first + i);
        bool is_null;

        value.cursor = sizeof(AttrNumber);
        datums[i] = wire_get_value(&value, attribute->attlen, attribute->attbyval, &is_null);
        probe_add(probe, (uint32)i, ANY_PLACE, &datums[i], &is_null);
    }

    /* Another writer matters only if the value is on two nodes. */
    for (bool has_doubt = true; has_doubt;) {
        Replies *replies = probe_run(probe);
        const NodeId *nodes = destinations_of(relation, placement, replies);
        NodeId *seen_on = palloc0(count * sizeof(NodeId));
        bool *is_busy = palloc0(count);

        has_doubt = false;
        for (int64 i = 0; i < replies_count(replies); i++) {
            const RemoteRow *row = replies_at(replies, i);
            uint32 index = row->head.probe;
            bool is_shared = seen_on[index] != 0 && seen_on[index] != nodes[i];

            is_busy[index] |= row->head.flags & ROW_IS_BUSY;
            if (is_shared && !is_busy[index])
                report_shared(placement, relation, attribute->attnum, datums[index], seen_on[index],
                              nodes[i]);
            has_doubt |= is_shared;
            seen_on[index] = nodes[i];
        }
        replies_free(replies);
        if (has_doubt)
            probe_wait(probe);
    }
}

static void check_column(const Writing *writing, Relation relation, AttrNumber column)
{
    HASH_SEQ_STATUS all;
    List *values = NIL;

    hash_seq_init(&all, writing->unique_values);
    for (Value *value; (value = hash_seq_search(&all));)
        if (memcmp(value->data, &column, sizeof column) == 0)
            values = lappend(values, value);
    for (int first = 0; first < list_length(values); first += VALUES_A_BATCH) {
        MemoryContext outer = scratch_begin();

        check_values(writing->placement, relation, TupleDescAttr(RelationGetDescr(relation), column - 1),
                     values, first);
        scratch_end(outer);
    }
}

void node_unique_check(Writing *writing, Relation relation)
{
    HASH_SEQ_STATUS all;
    ListCell *cell;

    if (!writing->unique_values)
        return;
    foreach (cell, writing->placement->node_unique)
        check_column(writing, relation, (AttrNumber)lfirst_int(cell));
    hash_seq_init(&all, writing->unique_values);
    for (Value *value; (value = hash_seq_search(&all));)
        pfree(value->data);
    hash_destroy(writing->unique_values);
    writing->unique_values = NULL;
}

void node_unique_check_if_many(Writing *writing, Relation relation)
{
    if (writing->unique_values && !writing->has_removed &&
        hash_get_num_entries(writing->unique_values) >= MANY_VALUES)
        node_unique_check(writing, relation);
}

void node_unique_check_table(Relation relation)
{
    Writing writing = {.context = CurrentMemoryContext,
                       .placement = placement_of(RelationGetRelid(relation))};

    if (node_unique_checked_columns(writing.placement) == NIL)
        return;

    TableScanDesc scan = table_beginscan(relation, SnapshotSelf, 0, NULL);
    TupleTableSlot *slot = table_slot_create(relation, NULL);

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        node_unique_note(&writing, slot);
        node_unique_check_if_many(&writing, relation);
    }
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    node_unique_check(&writing, relation);
}
