/*
 * vector.h
 *    The values of one column for one batch of rows.
 *
 * There are three physical types.  Every pass-by-value SQL type is an INT: floats as order-preserving
 * keys, NUMERIC as a scaled integer.  Everything else is BYTES, without PostgreSQL's length header.
 */
#pragma once

#include "engine/base.h"

#define VECTOR_ROWS 1024

typedef enum ValueType {
    VALUE_INT,
    VALUE_WIDE,
    VALUE_BYTES
} ValueType;

typedef struct Dictionary {
    uint64_t serial; /* from dictionary_serial(): equal serials mean equal entries */
    uint32_t count;  /* at least 1 */
    const Bytes *entries;
} Dictionary;

/* Under a null, an INT or WIDE is arbitrary, a BYTES is readable, and a code is within its dictionary. */
typedef struct Vector {
    union {
        void *values;
        int64_t *ints; /* also the codes of a coded vector */
        Wide *wides;
        Bytes *bytes;
    };
    uint8_t *nulls;               /* 0 or 1 for each row; NULL when no row is null */
    const Dictionary *dictionary; /* BYTES only: when set, the vector holds codes */
} Vector;

/* Room for one vector of any type. */
typedef struct VectorBuffer {
    union {
        int64_t ints[VECTOR_ROWS];
        Wide wides[VECTOR_ROWS];
        Bytes bytes[VECTOR_ROWS];
    };
    uint8_t nulls[VECTOR_ROWS];
} VectorBuffer;

/* A number that no earlier call returned, never 0.  Thread-safe. */
uint64_t dictionary_serial(void);

static inline Bytes vector_bytes(const Vector *vector, uint32_t row)
{
    return vector->dictionary ? vector->dictionary->entries[vector->ints[row]] : vector->bytes[row];
}

static inline bool vector_is_null(const Vector *vector, uint32_t row)
{
    return vector->nulls && vector->nulls[row];
}

/*
 * Maps doubles one to one onto integers in PostgreSQL's order: -0 comes just before +0, and the rotation
 * puts NaNs of both signs after infinity.
 */
#define FLOAT_KEY_ROTATION 0x000fffffffffffffU

static inline int64_t float_to_key(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return (int64_t)((bits ^ ((uint64_t)((int64_t)bits >> 63) >> 1)) - FLOAT_KEY_ROTATION);
}

static inline double float_from_key(int64_t key)
{
    uint64_t bits = (uint64_t)key + FLOAT_KEY_ROTATION;
    double value;

    bits ^= (uint64_t)((int64_t)bits >> 63) >> 1;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline size_t value_size(ValueType type)
{
    return type == VALUE_INT ? sizeof(int64_t) : sizeof(Wide);
}

/* The size of one element of this vector's array: codes are as small as integers. */
static inline size_t vector_stride(const Vector *vector, ValueType type)
{
    return vector->dictionary ? sizeof(int64_t) : value_size(type);
}

/* The same vector, less its first rows. */
static inline Vector vector_from(const Vector *vector, ValueType type, uint32_t row)
{
    return (Vector){.values = (uint8_t *)vector->values + row * vector_stride(vector, type),
                    .nulls = vector->nulls ? vector->nulls + row : NULL,
                    .dictionary = vector->dictionary};
}

static inline Wide vector_wide(const Vector *vector, ValueType type, uint32_t row)
{
    return type == VALUE_WIDE ? vector->wides[row] : vector->ints[row];
}

/* The given rows, in that order.  The buffer must not be the vector's own. */
Vector vector_take(const Vector *vector, ValueType type, const uint16_t *rows, uint32_t count,
                   VectorBuffer *buffer);

/* A coded vector as plain BYTES; any other as it is. */
Vector vector_decode(const Vector *vector, uint32_t count, VectorBuffer *buffer);

/* Lists the rows where a boolean vector is true, and returns how many. */
uint32_t vector_true_rows(const Vector *vector, uint32_t count, uint16_t *rows);
