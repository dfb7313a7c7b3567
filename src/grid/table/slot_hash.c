/*
 * slot_hash.c
 *    The hash that places rows.  Stored rows depend on it, so it is part of the format.
 *
 * Integers and NUMERIC hash as their remainder by a prime, taken as of a fraction, so 12, 12.0 and 12.00
 * agree whatever their width or scale.  Text hashes without trailing spaces, so char(n) agrees with text.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "engine/codec/numeric_format.h"
#include "engine/hash.h"
#include "grid/table/slot_hash.h"
#include "store/column_type.h"

#define PRIME ((UINT64CONST(1) << 61) - 1)
#define TENTH UINT64CONST(0x1ccccccccccccccc) /* ten times it leaves 1 */
#define NULL_HASH 0
#define SLOT_SHIFT 49

StaticAssertDecl((unsigned __int128)TENTH * 10 % PRIME == 1, "a tenth is the inverse of ten");
StaticAssertDecl(UINT64_MAX >> SLOT_SHIFT == GROUP_SLOTS - 1, "the highest bits number the slots");

typedef enum HashMethod {
    HASH_NUMBER,
    HASH_FLOAT,
    HASH_TEXT,
    HASH_STORED, /* equal values are stored alike */
    HASH_HOST,
} HashMethod;

typedef struct KeyHash {
    HashMethod method;
    ColumnType type;
    Oid collation;
    FmgrInfo function; /* of HASH_HOST */
} KeyHash;

struct SlotHash {
    int count;
    KeyHash keys[FLEXIBLE_ARRAY_MEMBER];
};

static HashMethod method_for(Oid base_type, Oid collation)
{
    switch (base_type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:
        return HASH_NUMBER;
    case FLOAT4OID:
    case FLOAT8OID:
        return HASH_FLOAT;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
        return !OidIsValid(collation) || get_collation_isdeterministic(collation) ? HASH_TEXT : HASH_HOST;
    case BOOLOID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case MONEYOID:
    case UUIDOID:
    case BYTEAOID:
        return HASH_STORED;
    default:
        /* Nodes hold an enum as an integer. */
        return type_is_enum(base_type) ? HASH_NUMBER : HASH_HOST;
    }
}

static Oid host_function(Oid base_type)
{
    return lookup_type_cache(base_type, TYPECACHE_HASH_EXTENDED_PROC)->hash_extended_proc;
}

bool type_is_hashable(Oid type)
{
    return method_for(getBaseType(type), InvalidOid) != HASH_HOST ||
           OidIsValid(host_function(getBaseType(type)));
}

bool types_hash_alike(Oid type, Oid collation, Oid other_type, Oid other_collation)
{
    type = getBaseType(type);
    other_type = getBaseType(other_type);

    HashMethod method = method_for(type, collation);

    if (method != method_for(other_type, other_collation))
        return false;
    if (method == HASH_HOST)
        return collation == other_collation &&
               (type == other_type || (host_function(type) == host_function(TEXTOID) &&
                                       host_function(other_type) == host_function(TEXTOID)));
    return method != HASH_STORED || type == other_type;
}

SlotHash *slot_hash_create(int count, const Oid *types, const Oid *collations)
{
    SlotHash *hash = palloc0(sizeof(SlotHash) + count * sizeof(KeyHash));

    hash->count = count;
    for (int i = 0; i < count; i++) {
        KeyHash *key = &hash->keys[i];

        key->type = column_type_of(types[i], InvalidOid);
        key->collation = collations[i];
        key->method = method_for(key->type.base_type, key->collation);
        if (!type_is_hashable(types[i]))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                    errmsg("could not identify a hash function for type %s", format_type_be(types[i])));
        if (key->method == HASH_HOST)
            fmgr_info(host_function(key->type.base_type), &key->function);
    }
    return hash;
}

static uint64 multiply(uint64 first, uint64 second)
{
    unsigned __int128 product = (unsigned __int128)first * second;

    return (((uint64)product & PRIME) + (uint64)(product >> 61)) % PRIME;
}

static ALWAYS_INLINE uint64 hash_number(uint64 magnitude, bool is_negative, int exponent)
{
    uint64 remainder = LIKELY(magnitude < PRIME) ? magnitude : magnitude % PRIME,
           factor = exponent < 0 ? TENTH : 10;

    for (int left = abs(exponent); left > 0; left >>= 1, factor = multiply(factor, factor))
        if (left & 1)
            remainder = multiply(remainder, factor);
    return hash_int(is_negative ? -remainder : remainder);
}

static ALWAYS_INLINE uint64 hash_scaled(int64 digits, int scale)
{
    return hash_number(digits < 0 ? -(uint64)digits : (uint64)digits, digits < 0, -scale);
}

static uint64 hash_numeric_bytes(Bytes numeric)
{
    int header = numeric_word(numeric, 0), words = (int)(numeric.length / sizeof(uint16));
    bool is_short = (header & KIND_MASK) == KIND_SHORT;
    uint64 remainder = 0;

    if ((header & KIND_MASK) == KIND_SPECIAL)
        return hash_int((uint64)header);

    int first = is_short ? 1 : 2;
    int weight = is_short ? (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN)
                          : (int16)numeric_word(numeric, 1);

    for (int at = first; at < words; at++)
        remainder = multiply(remainder, GROUP_BASE) + numeric_word(numeric, at);
    return hash_number(remainder, header & (is_short ? SHORT_NEGATIVE : KIND_NEGATIVE),
                       (weight - (words - first - 1)) * GROUP_DIGITS);
}

static inline uint64 hash_stored_int(HashMethod method, int64 value)
{
    if (method == HASH_NUMBER)
        return hash_scaled(value, 0);
    if (method == HASH_FLOAT && isnan(float_from_key(value)))
        return hash_int(PG_INT64_MAX);
    return hash_int(method == HASH_FLOAT && float_from_key(value) == 0 ? 0 : (uint64)value);
}

static inline uint64 hash_stored_bytes(HashMethod method, Bytes value)
{
    if (method == HASH_NUMBER)
        return hash_numeric_bytes(value);
    while (method == HASH_TEXT && value.length > 0 && value.data[value.length - 1] == ' ')
        value.length--;
    return hash_bytes(value);
}

static uint64 hash_datum(const KeyHash *key, Datum value)
{
    /* Under a nondeterministic collation, PostgreSQL 15's extended hash counts char(n)'s trailing spaces. */
    if (key->method == HASH_HOST && key->type.base_type == BPCHAROID)
        value = DirectFunctionCall1(rtrim1, value);
    if (key->method == HASH_HOST)
        return DatumGetUInt64(FunctionCall2Coll(unconstify(FmgrInfo *, &key->function), key->collation, value,
                                                Int64GetDatum(0)));
    if (key->type.kind == STORED_INT || key->type.kind == STORED_FLOAT)
        return hash_stored_int(key->method, column_int_from_datum(&key->type, value));
    return hash_stored_bytes(key->method, column_bytes_from_datum(&key->type, value));
}

static inline uint64 hash_row(HashMethod method, const ColumnValues *values, uint32 row)
{
    if (values->nulls && values->nulls[row])
        return NULL_HASH;
    if (values->kind == STORED_BYTES ||
        (values->kind == STORED_DECIMAL && values->scales[row] == SCALE_UNFIT))
        return hash_stored_bytes(method, values->bytes[row]);
    if (values->kind == STORED_DECIMAL)
        return hash_scaled(values->ints[row], values->scales[row]);
    return hash_stored_int(method, values->ints[row]);
}

static inline uint64 mix(uint64 so_far, uint64 next)
{
    return hash_int(hash_combine(so_far, next));
}

int slot_hash_key(const SlotHash *hash, const Datum *values, const bool *nulls)
{
    uint64 total = 0;

    for (int i = 0; i < hash->count; i++)
        total = mix(total, nulls[i] ? NULL_HASH : hash_datum(&hash->keys[i], values[i]));
    return (int)(total >> SLOT_SHIFT);
}

int slot_hash_row(const SlotHash *hash, const List *columns, TupleTableSlot *row)
{
    Datum values[MOST_HASH_COLUMNS];
    bool nulls[MOST_HASH_COLUMNS];

    for (int i = 0; i < list_length(columns); i++)
        values[i] = slot_getattr(row, list_nth_int(columns, i), &nulls[i]);
    return slot_hash_key(hash, values, nulls);
}

bool slot_hash_is_native(const SlotHash *hash)
{
    for (int i = 0; i < hash->count; i++)
        if (hash->keys[i].method == HASH_HOST)
            return false;
    return true;
}

void slot_hash_columns(const SlotHash *hash, const ColumnValues *const *keys, uint16 *slots)
{
    /* The usual key, for which all the choices below are made once. */
    if (hash->count == 1 && hash->keys[0].method == HASH_NUMBER && keys[0]->kind == STORED_INT &&
        !keys[0]->nulls) {
        for (uint32 row = 0; row < keys[0]->rows; row++)
            slots[row] = (uint16)(mix(0, hash_scaled(keys[0]->ints[row], 0)) >> SLOT_SHIFT);
        return;
    }
    for (uint32 row = 0; row < keys[0]->rows; row++) {
        uint64 total = 0;

        for (int i = 0; i < hash->count; i++)
            total = mix(total, hash_row(hash->keys[i].method, keys[i], row));
        slots[row] = (uint16)(total >> SLOT_SHIFT);
    }
}
