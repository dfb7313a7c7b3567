/*
 * slot.c
 *    Wraps the virtual slot's methods: each decodes what it needs first.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "store/meta.h"
#include "store/slot.h"
#include "store/table_view.h"

typedef struct AisleSlot {
    VirtualTupleTableSlot base;
    DecodeRow decode;
    void *source;
    Stamp stamp; /* its xid is invalid when there is none */
    TransactionId locker;
    MemoryContext memory; /* NULL until needed */
} AisleSlot;

TupleTableSlotOps aisle_slot_ops;

static void clear(TupleTableSlot *slot)
{
    ((AisleSlot *)slot)->stamp.xid = InvalidTransactionId;
    ((AisleSlot *)slot)->locker = InvalidTransactionId;
    TTSOpsVirtual.clear(slot);
}

static void release(TupleTableSlot *slot)
{
    if (((AisleSlot *)slot)->memory)
        MemoryContextDelete(((AisleSlot *)slot)->memory);
}

MemoryContext slot_reset_memory(TupleTableSlot *slot)
{
    AisleSlot *own = (AisleSlot *)slot;

    if (slot->tts_ops != &aisle_slot_ops)
        elog(ERROR, "a row of an aisle table needs a slot made for that table");
    ExecClearTuple(slot);
    if (own->memory)
        MemoryContextReset(own->memory);
    else
        own->memory = AllocSetContextCreate(slot->tts_mcxt, "aisle slot", ALLOCSET_DEFAULT_SIZES);
    return own->memory;
}

void slot_set_locker(TupleTableSlot *slot, TransactionId locker)
{
    if (slot->tts_ops == &aisle_slot_ops)
        ((AisleSlot *)slot)->locker = locker;
}

static void get_some_attributes(TupleTableSlot *slot, int count)
{
    AisleSlot *own = (AisleSlot *)slot;

    if (TTS_EMPTY(slot))
        elog(ERROR, "cannot read from an empty slot");
    own->decode(own->source, slot, count);
}

static bool has_stamp(TupleTableSlot *slot)
{
    return slot->tts_ops == &aisle_slot_ops && TransactionIdIsValid(((AisleSlot *)slot)->stamp.xid);
}

/* An index scan that reorders its rows puts back only their values and TIDs. */
static void fetch_stamp(TupleTableSlot *slot)
{
    Relation relation = RelationIdGetRelation(slot->tts_tableOid);

    if (!RelationIsValid(relation))
        return;
    if (relation_is_aisle(relation)) {
        TupleTableSlot *fetched = table_slot_create(relation, NULL);

        if (table_tuple_fetch_row_version(relation, &slot->tts_tid, SnapshotAny, fetched))
            ((AisleSlot *)slot)->stamp = ((AisleSlot *)fetched)->stamp;
        ExecDropSingleTupleTableSlot(fetched);
    }
    RelationClose(relation);
}

Stamp slot_stamp(TupleTableSlot *slot)
{
    if (!has_stamp(slot) && slot->tts_ops == &aisle_slot_ops && ItemPointerIsValid(&slot->tts_tid))
        fetch_stamp(slot);
    if (!has_stamp(slot))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot retrieve a system column in this context"));
    return ((AisleSlot *)slot)->stamp;
}

static Datum get_system_attribute(TupleTableSlot *slot, int attribute, bool *is_null)
{
    Stamp stamp = slot_stamp(slot);

    *is_null = false;
    if (attribute == MinTransactionIdAttributeNumber)
        return TransactionIdGetDatum(stamp.xid);
    if (attribute == MaxTransactionIdAttributeNumber)
        return TransactionIdGetDatum(((AisleSlot *)slot)->locker);
    return CommandIdGetDatum(stamp.command);
}

static void materialize(TupleTableSlot *slot)
{
    slot_getallattrs(slot);
    TTSOpsVirtual.materialize(slot);
}

static void copy_slot(TupleTableSlot *destination, TupleTableSlot *source)
{
    TTSOpsVirtual.copyslot(destination, source);
    if (source->tts_ops == &aisle_slot_ops && ItemPointerIsValid(&source->tts_tid)) {
        /* A placed table's TID holds more than a row number, and its row may have come without a stamp. */
        slot_set_origin(destination, source->tts_tableOid, 0, ((AisleSlot *)source)->stamp);
        destination->tts_tid = source->tts_tid;
        slot_set_locker(destination, ((AisleSlot *)source)->locker);
    }
}

/* Triggers read the system columns of NEW from this tuple. */
static HeapTuple copy_heap_tuple(TupleTableSlot *slot)
{
    slot_getallattrs(slot);

    HeapTuple tuple = TTSOpsVirtual.copy_heap_tuple(slot);

    tuple->t_self = slot->tts_tid;
    tuple->t_tableOid = slot->tts_tableOid;
    if (has_stamp(slot)) {
        /* A real TID also tells servers that check row datums that the fields below no longer name a type. */
        tuple->t_data->t_ctid = slot->tts_tid;
        HeapTupleHeaderSetXmin(tuple->t_data, slot_stamp(slot).xid);
        HeapTupleHeaderSetXmax(tuple->t_data, InvalidTransactionId);
        HeapTupleHeaderSetCmin(tuple->t_data, slot_stamp(slot).command);
    }
    return tuple;
}

#if PG_VERSION_NUM >= 180000
static MinimalTuple copy_minimal_tuple(TupleTableSlot *slot, Size extra)
{
    slot_getallattrs(slot);
    return TTSOpsVirtual.copy_minimal_tuple(slot, extra);
}
#else
static MinimalTuple copy_minimal_tuple(TupleTableSlot *slot)
{
    slot_getallattrs(slot);
    return TTSOpsVirtual.copy_minimal_tuple(slot);
}
#endif

#if PG_VERSION_NUM >= 170000
static bool is_current_transaction(TupleTableSlot *slot)
{
    return TransactionIdIsCurrentTransactionId(slot_stamp(slot).xid);
}
#endif

void slot_init(void)
{
    aisle_slot_ops = TTSOpsVirtual;
    aisle_slot_ops.base_slot_size = sizeof(AisleSlot);
    aisle_slot_ops.clear = clear;
    aisle_slot_ops.release = release;
    aisle_slot_ops.getsomeattrs = get_some_attributes;
    aisle_slot_ops.getsysattr = get_system_attribute;
    aisle_slot_ops.materialize = materialize;
    aisle_slot_ops.copyslot = copy_slot;
    aisle_slot_ops.copy_heap_tuple = copy_heap_tuple;
    aisle_slot_ops.copy_minimal_tuple = copy_minimal_tuple;
#if PG_VERSION_NUM >= 170000
    aisle_slot_ops.is_current_xact_tuple = is_current_transaction;
#endif
}

void slot_store(TupleTableSlot *slot, DecodeRow decode, void *source)
{
    ExecClearTuple(slot);
    if (slot->tts_ops == &aisle_slot_ops) {
        ((AisleSlot *)slot)->decode = decode;
        ((AisleSlot *)slot)->source = source;
        slot->tts_flags &= ~TTS_FLAG_EMPTY;
    } else {
        decode(source, slot, slot->tts_tupleDescriptor->natts);
        ExecStoreVirtualTuple(slot);
    }
}

void slot_set_origin(TupleTableSlot *slot, Oid table, uint64 row, Stamp stamp)
{
    slot->tts_tableOid = table;
    tid_from_row(&slot->tts_tid, row);
    if (slot->tts_ops == &aisle_slot_ops)
        ((AisleSlot *)slot)->stamp = stamp;
}
