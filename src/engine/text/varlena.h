/*
 * varlena.h
 *    The length header that a value keeps inside an array or a jsonb, and the head of an array.
 */
#pragma once

#include "engine/base.h"

typedef uint32_t Word __attribute__((aligned(1), may_alias));

static ALWAYS_INLINE size_t whole_words(size_t bytes)
{
    return bytes + -bytes % sizeof(Word);
}

/* The header is one byte if its first bit is set.  It counts itself. */
static ALWAYS_INLINE Bytes varlena_read(const uint8_t *header)
{
    return *header & 1 ? (Bytes){header + 1, (*header >> 1) - (size_t)1}
                       : (Bytes){header + sizeof(Word), (*(const Word *)header >> 2) - sizeof(Word)};
}

static ALWAYS_INLINE void varlena_set_length(uint8_t *header, size_t length)
{
    *(Word *)header = (uint32_t)(length + sizeof(Word)) << 2;
}

/* Of an array of one dimension, whose elements follow.  An empty array ends before `count`. */
typedef struct __attribute__((packed, may_alias)) ArrayHead {
    int32_t dimensions;
    int32_t data_offset; /* 0 unless it has a bitmap of nulls */
    uint32_t element_type;
    int32_t count;
    int32_t first_index;
} ArrayHead;

/* Finishes a text element whose bytes are in place, and returns where the next goes. */
static ALWAYS_INLINE uint8_t *array_end_text(uint8_t *header, size_t length)
{
    varlena_set_length(header, length);
    *(Word *)(header + sizeof(Word) + length) = 0;
    return header + sizeof(Word) + whole_words(length);
}

static ALWAYS_INLINE Bytes array_finish(ArrayHead *head, uint32_t element_type, int32_t count,
                                        const uint8_t *end)
{
    *head = (ArrayHead){count > 0, 0, element_type, count, 1};
    return (Bytes){(const uint8_t *)head,
                   count > 0 ? (size_t)(end - (const uint8_t *)head) : offsetof(ArrayHead, count)};
}
