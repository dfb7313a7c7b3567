/*
 * search.h
 *    Finds and counts within strings.  These read up to 63 bytes past the end of a text that is not empty.
 */
#pragma once

#include "engine/runtime/isa.h"

typedef struct SearchKernels {
    /* The first occurrence of the needle from `at` on, or NULL. */
    const uint8_t *(*find)(const uint8_t *at, const uint8_t *end, Bytes needle);

    /* Of UTF-8. */
    size_t (*count_characters)(Bytes text);
    bool (*is_ascii)(Bytes text);

    size_t (*count_bytes)(Bytes text, uint8_t byte);

    /* The piece that follows `skipped` occurrences of the byte, up to the next.  It is empty if there are
     * fewer. */
    Bytes (*piece_after)(Bytes text, uint8_t byte, size_t skipped);
} SearchKernels;

ISA_DECLARE(SearchKernels, search_kernels);

static inline bool continues_character(uint8_t byte, bool utf8)
{
    return utf8 && (byte & 0xc0) == 0x80;
}

/* Those that do not overlap.  An empty needle occurs nowhere. */
static inline size_t count_occurrences(Bytes text, Bytes needle)
{
    size_t count = 0;

    if (needle.length == 1)
        return ISA_PICK(search_kernels)->count_bytes(text, needle.data[0]);
    for (const uint8_t *at = text.data;
         needle.length > 0 && (at = ISA_PICK(search_kernels)->find(at, text.data + text.length, needle));
         at += needle.length)
        count++;
    return count;
}

static inline int64_t characters_in(Bytes text, bool utf8)
{
    return (int64_t)(utf8 ? ISA_PICK(search_kernels)->count_characters(text) : text.length);
}
