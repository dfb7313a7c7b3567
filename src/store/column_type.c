/*
 * column_type.c
 *    Classifies PostgreSQL's types, and converts their values to and from the engine's.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "engine/codec/decimal.h"
#include "store/column_type.h"
#include "store/compat.h"

/* Lets the library load until the codec defines these. */
#pragma weak decimal_power
#pragma weak decimal_to_numeric

/* Before glibc 2.35, C.UTF-8 was each distribution's own, and misplaced some characters. */
static bool c_utf8_sorts_by_code_point(void)
{
#ifdef __GLIBC__
    return GetDatabaseEncoding() == PG_UTF8 && strverscmp(gnu_get_libc_version(), "2.35") >= 0;
#else
    return false;
#endif
}

static bool locale_is_bytewise(char provider, int cache, HeapTuple tuple, AttrNumber libc_locale)
{
#ifdef COLLPROVIDER_BUILTIN
    if (provider == COLLPROVIDER_BUILTIN)
        return true;
#endif
    if (provider != COLLPROVIDER_LIBC)
        return false;

    bool is_null;
    char *locale = TextDatumGetCString(SysCacheGetAttr(cache, tuple, libc_locale, &is_null));
    bool is_c_utf8 = pg_strcasecmp(locale, "C.UTF-8") == 0 || pg_strcasecmp(locale, "C.utf8") == 0;
    bool bytewise = strcmp(locale, "C") == 0 || strcmp(locale, "POSIX") == 0 ||
                    (is_c_utf8 && c_utf8_sorts_by_code_point());

    pfree(locale);
    return bytewise;
}

static bool default_collation_is_bytewise(void)
{
    static bool known, bytewise;

    if (!known) {
        HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

        if (!HeapTupleIsValid(tuple))
            elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
        bytewise = locale_is_bytewise(((Form_pg_database)GETSTRUCT(tuple))->datlocprovider, DATABASEOID,
                                      tuple, Anum_pg_database_datcollate);
        ReleaseSysCache(tuple);
        known = true;
    }
    return bytewise;
}

bool collation_is_bytewise(Oid collation)
{
    if (collation == DEFAULT_COLLATION_OID)
        return default_collation_is_bytewise();
    if (collation == C_COLLATION_OID)
        return true;
    if (!OidIsValid(collation))
        return false;

    HeapTuple tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for collation %u", collation);

    char provider = ((Form_pg_collation)GETSTRUCT(tuple))->collprovider;
    bool bytewise = provider == COLLPROVIDER_DEFAULT
                        ? default_collation_is_bytewise()
                        : locale_is_bytewise(provider, COLLOID, tuple, Anum_pg_collation_collcollate);

    ReleaseSysCache(tuple);
    return bytewise;
}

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
    case CHAROID:
        return (ColumnType){type, STORED_INT, 1, .is_unsigned = true, .natively_ordered = true};
    case OIDOID:
        return (ColumnType){type, STORED_INT, 4, .is_unsigned = true, .natively_ordered = true};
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
        return type->is_unsigned ? (int64)DatumGetUInt32(datum) : (int64)DatumGetInt32(datum);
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
