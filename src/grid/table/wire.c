/*
 * wire.c
 *    Writes and reads values.  Each says what form it has, so a table whose two sides disagree is an error.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "grid/table/wire.h"
#include "store/column_type.h"

enum {
    FORM_NULL,
    FORM_DATUM,
    FORM_BYTES
};

void wire_put_value(StringInfo message, int16 length, bool by_value, Datum value, bool is_null)
{
    appendStringInfoCharMacro(message, is_null ? FORM_NULL : by_value ? FORM_DATUM : FORM_BYTES);
    if (is_null)
        return;
    if (by_value) {
        WIRE_PUT(message, value);
        return;
    }

    Bytes stored = column_bytes_from_datum(&(ColumnType){.length = length}, value);
    int32 count = (int32)stored.length;

    WIRE_PUT(message, count);
    appendBinaryStringInfoNT(message, (const char *)stored.data, count);
}

static _Noreturn void report_mismatch(void)
{
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("a column has different types on the controller and on a node"));
}

static Bytes get_bytes(StringInfo message)
{
    int32 count;

    WIRE_GET(message, count);
    return (Bytes){(const uint8 *)pq_getmsgbytes(message, count), (size_t)count};
}

Datum wire_get_value(StringInfo message, int16 length, bool by_value, bool *is_null)
{
    int form = pq_getmsgbyte(message);
    Datum value = 0;

    *is_null = form == FORM_NULL;
    if (*is_null)
        return 0;
    if (by_value != (form == FORM_DATUM))
        report_mismatch();
    if (by_value) {
        WIRE_GET(message, value);
        return value;
    }

    Bytes stored = get_bytes(message);

    if (length > 0 && stored.length != (size_t)length)
        report_mismatch();
    return column_datum_from_bytes(&(ColumnType){.length = length}, stored);
}

static void skip_value(StringInfo message)
{
    int form = pq_getmsgbyte(message);

    if (form == FORM_DATUM)
        pq_getmsgbytes(message, sizeof(Datum));
    else if (form == FORM_BYTES)
        get_bytes(message);
}

void wire_put_row(StringInfo message, TupleTableSlot *slot, int first)
{
    TupleDesc descriptor = slot->tts_tupleDescriptor;
    int16 count = (int16)(descriptor->natts - first);

    slot_getallattrs(slot);
    WIRE_PUT(message, count);
    for (int i = first; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        wire_put_value(message, attribute->attlen, attribute->attbyval, slot->tts_values[i],
                       slot->tts_isnull[i] || attribute_is_gone(attribute));
    }
}

void wire_get_row(StringInfo message, TupleTableSlot *slot, int first)
{
    TupleDesc descriptor = slot->tts_tupleDescriptor;
    int16 count;

    WIRE_GET(message, count);
    for (int i = first; i < Max(first + count, descriptor->natts); i++) {
        Form_pg_attribute attribute = i < descriptor->natts ? TupleDescAttr(descriptor, i) : NULL;

        if (i >= first + count) {
            slot->tts_values[i] = getmissingattr(descriptor, i + 1, &slot->tts_isnull[i]);
        } else if (attribute && !attribute_is_gone(attribute)) {
            slot->tts_values[i] =
                wire_get_value(message, attribute->attlen, attribute->attbyval, &slot->tts_isnull[i]);
        } else {
            skip_value(message);
            if (attribute)
                slot->tts_isnull[i] = true;
        }
    }
    ExecStoreVirtualTuple(slot);
}
