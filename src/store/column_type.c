/*
 * column_type.c
 *    Classifies PostgreSQL's types, and converts their values to and from the engine's.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "engine/codec/decimal.h"
#include "pg/compat.h"
#include "store/column_type.h"

static ColumnType ordered(Oid type, StoredKind kind, int16 length)
{
    return (ColumnType){.base_type = type, .kind = kind, .length = length, .natively_ordered = true};
}

ColumnType column_type_of(Oid type, Oid collation)
{
    /* The common types need no catalog, which a fresh connection would have to read first. */
    switch (type) {
    case BOOLOID:
        return ordered(type, STORED_INT, 1);
    case INT2OID:
        return ordered(type, STORED_INT, 2);
    case INT4OID:
    case DATEOID:
        return ordered(type, STORED_INT, 4);
    case INT8OID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case MONEYOID:
        return ordered(type, STORED_INT, 8);
    /* Not oid: a column can become one from integer with no rewrite, so it is stored signed too. */
    case CHAROID:
        return (ColumnType){type, STORED_INT, 1, .is_unsigned = true, .natively_ordered = true};
    case FLOAT4OID:
        return ordered(type, STORED_FLOAT, 4);
    case FLOAT8OID:
        return ordered(type, STORED_FLOAT, 8);
    case NUMERICOID:
        return ordered(type, STORED_DECIMAL, -1);
    case BYTEAOID:
        return ordered(type, STORED_BYTES, -1);
    case UUIDOID:
        return ordered(type, STORED_BYTES, 16);
    case TEXTOID:
    case VARCHAROID:
        return (ColumnType){type, STORED_BYTES, -1, .natively_ordered = collation_is_bytewise(collation)};
    case BPCHAROID:
        return (ColumnType){type, STORED_BYTES, -1, .natively_ordered = false};
    default:
        break;
    }

    Oid base_type = getBaseType(type);
    int16 length;
    bool by_value;

    if (base_type != type)
        return column_type_of(base_type, collation);
    get_typlenbyval(type, &length, &by_value);
    return (ColumnType){type, by_value ? STORED_INT : STORED_BYTES, length, .natively_ordered = false};
}

int64 column_int_from_datum(const ColumnType *type, Datum datum)
{
    if (type->kind == STORED_FLOAT)
        return float_to_key(type->length == 4 ? DatumGetFloat4(datum) : DatumGetFloat8(datum));
    switch (type->length) {
    case 1:
        return type->is_unsigned ? (int64)(uint8)datum : (int64)(int8)datum;
    case 2:
        return DatumGetInt16(datum);
    case 4:
        return DatumGetInt32(datum);
    default:
        return DatumGetInt64(datum);
    }
}

Bytes column_bytes_from_datum(const ColumnType *type, Datum datum)
{
    if (type->length > 0)
        return (Bytes){(const uint8 *)DatumGetPointer(datum), (size_t)type->length};
    if (type->length == -2)
        return (Bytes){(const uint8 *)DatumGetCString(datum), strlen(DatumGetCString(datum))};

    struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);

    return (Bytes){(const uint8 *)VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

Datum column_datum_from_int(const ColumnType *type, int64 value)
{
    if (type->kind == STORED_FLOAT)
        return type->length == 4 ? Float4GetDatum((float)float_from_key(value))
                                 : Float8GetDatum(float_from_key(value));
    /* Widened as heap does when it reads a tuple, since datumIsEqual() compares whole Datums. */
    switch (type->length) {
    case 1:
        return CharGetDatum((char)value);
    case 4:
        return Int32GetDatum((int32)value);
    default:
        return Int64GetDatum(value);
    }
}

Datum column_datum_from_bytes(const ColumnType *type, Bytes value)
{
    if (type->length == -1) {
        struct varlena *result = palloc(value.length + VARHDRSZ);

        SET_VARSIZE(result, value.length + VARHDRSZ);
        memcpy(VARDATA(result), value.data, value.length);
        return PointerGetDatum(result);
    }

    char *result = palloc(value.length + 1);

    memcpy(result, value.data, value.length);
    result[value.length] = '\0';
    return PointerGetDatum(result);
}

Datum column_datum_from_decimal(const ColumnType *type, Wide digits, int scale)
{
    uint8 numeric[DECIMAL_NUMERIC_BYTES];

    return column_datum_from_bytes(type, (Bytes){numeric, decimal_to_numeric(digits, scale, numeric)});
}

Datum column_datum(const ColumnType *type, ColumnView view, const Vector *vector, uint32 row)
{
    if (view.kind == STORED_BYTES)
        return column_datum_from_bytes(type, vector_bytes(vector, row));

    int64 value = vector->ints[row];

    if (view.kind != STORED_DECIMAL)
        return column_datum_from_int(type, value);
    if (!view.packed)
        return column_datum_from_decimal(type, value, view.scale);

    int scale = (int)(value & ((1 << DECIMAL_PACK_BITS) - 1));

    return column_datum_from_decimal(
        type, (value >> DECIMAL_PACK_BITS) / (int64)decimal_power(view.scale - scale), scale);
}

void column_kind_mismatch(Form_pg_attribute attribute)
{
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("column \"%s\" was stored as a type that cannot be read as %s",
                   NameStr(attribute->attname), format_type_be(attribute->atttypid)),
            errhint("Change the column back, then change it with a USING clause that rewrites the table."));
}

int live_attributes(Relation relation, AttrNumber **attributes)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    int count = 0;

    *attributes = palloc(descriptor->natts * sizeof(AttrNumber));
    for (int i = 0; i < descriptor->natts; i++)
        if (!attribute_is_gone(TupleDescAttr(descriptor, i)))
            (*attributes)[count++] = (AttrNumber)(i + 1);
    return count;
}
