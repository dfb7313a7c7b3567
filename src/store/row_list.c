/*
 * row_list.c
 *    Forms rows, turns them into columns on the host thread, and encodes the columns on the pool.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/memutils.h"

#include "engine/codec/decimal.h"
#include "engine/runtime/pool.h"
#include "pg/compat.h"
#include "store/column_type.h"
#include "store/row_list.h"

#define LEAST_VALUE_WEIGHT 4

/* So few are quicker to fetch from a row one by one than by taking it all apart. */
#define FEW_COLUMNS 2

/* Fewer values than this are encoded sooner than threads wake. */
#define VALUES_WORTH_THREADS 32768

static void append(RowList *list, MinimalTuple tuple)
{
    size_t length = TYPEALIGN(8, tuple->t_len);

    if (list->count == list->capacity) {
        uint32 capacity = Max(16, list->capacity * 4);
        MinimalTuple *tuples = ARENA_ARRAY(list->arena, MinimalTuple, capacity);

        if (list->count > 0)
            memcpy(tuples, list->tuples, list->count * sizeof(MinimalTuple));
        list->tuples = tuples;
        list->capacity = capacity;
    }
    list->tuples[list->count++] = tuple;
    list->bytes += length;
    list->weight += Max(length, (size_t)(tuple->t_infomask2 & HEAP_NATTS_MASK) * LEAST_VALUE_WEIGHT);
}

void row_list_add_slot(RowList *list, TupleTableSlot *slot)
{
    TupleDesc descriptor = slot->tts_tupleDescriptor;
    Datum values[MaxTupleAttributeNumber];
    bool nulls[MaxTupleAttributeNumber];
    bool has_nulls = false;

    slot_getallattrs(slot);
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        nulls[i] = slot->tts_isnull[i] || attribute_is_gone(attribute);
        values[i] = slot->tts_values[i];
        has_nulls |= nulls[i];
        if (!nulls[i] && attribute->attlen == -1)
            values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[i]));
    }

    size_t head = MAXALIGN(SizeofMinimalTupleHeader + (has_nulls ? BITMAPLEN(descriptor->natts) : 0));
    size_t data = heap_compute_data_size(descriptor, values, nulls);

    if (head + data > MaxAllocSize)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("row is too big: size %zu, maximum size %zu", head + data, (size_t)MaxAllocSize));

    MinimalTuple tuple = arena_alloc_zero(list->arena, TYPEALIGN(8, head + data));

    tuple->t_len = (uint32)(head + data);
    tuple->t_infomask2 = (uint16)descriptor->natts;
    tuple->t_hoff = (uint8)(head + MINIMAL_TUPLE_OFFSET);
    heap_fill_tuple(descriptor, values, nulls, (char *)tuple + head, data, &tuple->t_infomask,
                    has_nulls ? tuple->t_bits : NULL);
    append(list, tuple);
}

void row_list_add_tuple(RowList *list, MinimalTuple tuple)
{
    append(list, memcpy(arena_alloc(list->arena, tuple->t_len), tuple, tuple->t_len));
}

void row_list_clear(RowList *list)
{
    arena_reset(list->arena);
    *list = (RowList){.arena = list->arena};
}

static HeapTupleData as_heap_tuple(MinimalTuple tuple)
{
    return (HeapTupleData){.t_len = tuple->t_len + MINIMAL_TUPLE_OFFSET,
                           .t_data = (HeapTupleHeader)((char *)tuple - MINIMAL_TUPLE_OFFSET)};
}

void row_deform(MinimalTuple tuple, TupleDesc descriptor, Datum *values, bool *nulls)
{
    HeapTupleData heap = as_heap_tuple(tuple);

    heap_deform_tuple(&heap, descriptor, values, nulls);
}

typedef struct Column {
    ColumnType type;
    ColumnValues values;
} Column;

/* A NUMERIC is collected as bytes, and scaled by the thread that encodes it. */
static bool holds_ints(StoredKind kind)
{
    return kind == STORED_INT || kind == STORED_FLOAT;
}

static Column column_begin(TupleDesc descriptor, AttrNumber number, uint32 rows, Arena *arena)
{
    Form_pg_attribute attribute = TupleDescAttr(descriptor, number - 1);
    Column column = {.type = column_type_of(attribute->atttypid, InvalidOid)};

    column.values = (ColumnValues){.kind = column.type.kind, .rows = rows};
    if (holds_ints(column.type.kind))
        column.values.ints = ARENA_ARRAY(arena, int64_t, rows);
    else
        column.values.bytes = ARENA_ARRAY(arena, Bytes, rows);
    return column;
}

static inline void column_set(Column *column, uint32 row, Datum value, bool is_null, Arena *arena)
{
    ColumnValues *values = &column->values;

    if (is_null) {
        if (!values->nulls)
            values->nulls = ARENA_ZEROS(arena, uint8, values->rows);
        values->nulls[row] = 1;
    } else if (holds_ints(values->kind)) {
        values->ints[row] = column_int_from_datum(&column->type, value);
    } else {
        values->bytes[row] = column_bytes_from_datum(&column->type, value);
    }
}

static void scale_numerics(ColumnValues *values, Arena *arena)
{
    values->ints = ARENA_ZEROS(arena, int64_t, values->rows);
    values->scales = ARENA_ZEROS(arena, uint8, values->rows);
    for (uint32 row = 0; row < values->rows; row++)
        if (!values->nulls || !values->nulls[row])
            decimal_set_numeric(values, row, values->bytes[row]);
}

typedef struct Encoding {
    Column *columns;
    EncodedSegment *segments;
    Arena **outputs; /* these two have one for each worker */
    Arena **scratches;
} Encoding;

static void encode_column(void *argument, size_t index, int worker)
{
    Encoding *encoding = argument;
    ColumnValues values = encoding->columns[index].values;

    if (values.kind == STORED_DECIMAL)
        scale_numerics(&values, encoding->scratches[worker]);
    segment_encode(&values, encoding->outputs[worker], encoding->scratches[worker],
                   &encoding->segments[index]);
    arena_reset(encoding->scratches[worker]);
}

static EncodedSegment *encode_columns(Column *columns, int count, uint32 rows, Arena *output, Arena *scratch)
{
    int workers = (size_t)rows * count < VALUES_WORTH_THREADS ? 1 : Min(pool_thread_limit(), count);
    Encoding encoding = {columns, ARENA_ARRAY(output, EncodedSegment, count),
                         ARENA_ARRAY(scratch, Arena *, workers), ARENA_ARRAY(scratch, Arena *, workers)};

    for (int worker = 0; worker < workers; worker++) {
        encoding.outputs[worker] = worker == 0 ? output : arena_create_child(output);
        encoding.scratches[worker] = arena_create_child(scratch);
    }
    pool_for(workers, count, encode_column, &encoding);
    return encoding.segments;
}

static Column *split_columns(const RowList *list, TupleDesc descriptor, const AttrNumber *attributes,
                             int count, bool transient, Arena *scratch)
{
    Column *columns = ARENA_ARRAY(scratch, Column, count);
    Datum *values = ARENA_ARRAY(scratch, Datum, descriptor->natts);
    bool *nulls = ARENA_ARRAY(scratch, bool, descriptor->natts);

    for (int i = 0; i < count; i++) {
        columns[i] = column_begin(descriptor, attributes[i], list->count, scratch);
        columns[i].values.transient = transient;
    }
    for (uint32 row = 0; row < list->count && count > 0; row++) {
        HeapTupleData heap = as_heap_tuple(list->tuples[row]);

        if (count > FEW_COLUMNS)
            heap_deform_tuple(&heap, descriptor, values, nulls);
        for (int i = 0; i < count; i++) {
            int at = attributes[i] - 1;

            if (count <= FEW_COLUMNS)
                values[at] = heap_getattr(&heap, attributes[i], descriptor, &nulls[at]);
            column_set(&columns[i], row, values[at], nulls[at], scratch);
        }
    }
    return columns;
}

ColumnValues *row_list_columns(const RowList *list, TupleDesc descriptor, Arena *arena)
{
    AttrNumber *attributes = ARENA_ARRAY(arena, AttrNumber, descriptor->natts);
    ColumnValues *values = ARENA_ZEROS(arena, ColumnValues, descriptor->natts);
    int count = 0;

    for (int i = 0; i < descriptor->natts; i++)
        if (!attribute_is_gone(TupleDescAttr(descriptor, i)))
            attributes[count++] = (AttrNumber)(i + 1);

    Column *columns = split_columns(list, descriptor, attributes, count, false, arena);

    for (int i = 0; i < count; i++) {
        if (columns[i].values.kind == STORED_DECIMAL)
            scale_numerics(&columns[i].values, arena);
        values[attributes[i] - 1] = columns[i].values;
    }
    return values;
}

EncodedSegment *row_list_encode(const RowList *list, TupleDesc descriptor, const AttrNumber *attributes,
                                int count, bool transient, Arena *output)
{
    Arena *scratch = arena_create_child(output);
    Column *columns = split_columns(list, descriptor, attributes, count, transient, scratch);
    EncodedSegment *segments = encode_columns(columns, count, list->count, output, scratch);

    arena_destroy(scratch);
    return segments;
}

void row_list_sort(RowList *list, TupleDesc descriptor, OrderKeys keys, Arena *scratch)
{
    AttrNumber attributes[MOST_KEYS];
    ColumnValues values[MOST_KEYS];

    for (int i = 0; i < keys.count; i++)
        attributes[i] = (AttrNumber)(keys.keys[i].column + 1);

    const Column *columns = split_columns(list, descriptor, attributes, keys.count, false, scratch);

    for (int i = 0; i < keys.count; i++) {
        values[i] = columns[i].values;
        keys.keys[i].column = i;
        if (values[i].kind == STORED_DECIMAL)
            scale_numerics(&values[i], scratch);
    }

    const uint32 *order = order_rows(&keys, fetch_from_array, values, list->count, 1, scratch);
    MinimalTuple *sorted = ARENA_ARRAY(scratch, MinimalTuple, list->count);

    for (uint32 row = 0; row < list->count; row++)
        sorted[row] = list->tuples[order[row]];
    memcpy(list->tuples, sorted, list->count * sizeof(MinimalTuple));
}

EncodedSegment *encode_missing_value(TupleDesc descriptor, AttrNumber attribute, uint32 rows, Arena *output)
{
    Arena *scratch = arena_create_child(output);
    Column column = column_begin(descriptor, attribute, rows, scratch);
    bool is_null;
    Datum value = getmissingattr(descriptor, attribute, &is_null);

    if (!is_null && column.type.length == -1)
        value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
    for (uint32 row = 0; row < rows; row++)
        column_set(&column, row, value, is_null, scratch);

    EncodedSegment *segment = encode_columns(&column, 1, rows, output, scratch);

    arena_destroy(scratch);
    return segment;
}
