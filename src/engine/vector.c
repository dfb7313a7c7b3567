/*
 * vector.c
 *    Moves values between vectors.
 */
#include <stdatomic.h>

#include "engine/vector.h"

uint64_t dictionary_serial(void)
{
    static atomic_uint_fast64_t last;

    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

Vector vector_take(const Vector *vector, ValueType type, const uint16_t *rows, uint32_t count,
                   VectorBuffer *buffer)
{
    Vector from = *vector;

    if (vector_stride(vector, type) == sizeof(int64_t)) {
#pragma GCC unroll 4
        for (uint32_t i = 0; i < count; i++)
            buffer->ints[i] = from.ints[rows[i]];
    } else {
        for (uint32_t i = 0; i < count; i++)
            buffer->bytes[i] = from.bytes[rows[i]];
    }
    if (from.nulls) {
#pragma GCC unroll 4
        for (uint32_t i = 0; i < count; i++)
            buffer->nulls[i] = from.nulls[rows[i]];
    }
    return (Vector){
        .values = buffer->ints, .nulls = from.nulls ? buffer->nulls : NULL, .dictionary = from.dictionary};
}

Vector vector_decode(const Vector *vector, uint32_t count, VectorBuffer *buffer)
{
    if (!vector->dictionary)
        return *vector;

    const Bytes *entries = vector->dictionary->entries;
    const int64_t *codes = vector->ints;

    for (uint32_t row = 0; row < count; row++)
        buffer->bytes[row] = entries[codes[row]];
    return (Vector){.bytes = buffer->bytes, .nulls = vector->nulls};
}

uint32_t vector_true_rows(const Vector *vector, uint32_t count, uint16_t *rows)
{
    const int64_t *truths = vector->ints;
    const uint8_t *nulls = vector->nulls;
    uint32_t found = 0;

    for (uint32_t row = 0; row < count; row++) {
        rows[found] = (uint16_t)row;
        found += (uint32_t)(truths[row] & (nulls ? nulls[row] ^ 1 : 1));
    }
    return found;
}
