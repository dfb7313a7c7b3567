/*
 * strip.h
 *    Long arrays, which are either all in memory, or in a file with a few pages at hand.
 *
 * A paged strip serves one thread at a time.  A pointer into one lasts while the strip is used at a few
 * other places, which is enough to compare two items, or to give a batch.
 */
#pragma once

#include "engine/job.h"

#define PAGES_AT_HAND 8

typedef struct Paging {
    SpillFile *file;
    int page_bits; /* a page has 2^page_bits items */
} Paging;

typedef struct Pages Pages;

/* With neither part, there is no strip. */
typedef struct Strip {
    void *items;
    Pages *pages;
} Strip;

/* What the items are at first. */
typedef enum Filling {
    FILL_ANYTHING,
    FILL_ZEROS,
    FILL_ONES,
    FILL_STRINGS /* empty Bytes; a page takes its strings with it to the file */
} Filling;

/* With a NULL paging it is all in the arena. */
Strip strip_create(const Paging *paging, Arena *arena, size_t count, size_t item_size, Filling filling);

void *pages_item(Pages *pages, uint32_t place, bool writes);

/* Where the string for this place must be allocated.  `otherwise` is for a strip in memory. */
Arena *strip_strings(Strip strip, uint32_t place, Arena *otherwise);

static ALWAYS_INLINE void *strip_item(Strip strip, uint32_t place, size_t item_size, bool writes)
{
    return UNLIKELY(strip.pages) ? pages_item(strip.pages, place, writes)
                                 : (uint8_t *)strip.items + place * item_size;
}

#define STRIP_GET(type, strip, place) (*(const type *)strip_item(strip, place, sizeof(type), false))
#define STRIP_PUT(type, strip, place) (*(type *)strip_item(strip, place, sizeof(type), true))

static ALWAYS_INLINE bool strip_exists(Strip strip)
{
    return strip.items || strip.pages;
}

/* A Vector of any length. */
typedef struct LongVector {
    Strip values;
    Strip nulls;
    size_t stride;
    const Dictionary *dictionary;
} LongVector;

static ALWAYS_INLINE LongVector long_vector_of(Vector vector, ValueType type)
{
    return (LongVector){{vector.values}, {vector.nulls}, vector_stride(&vector, type), vector.dictionary};
}

static ALWAYS_INLINE bool long_is_null(const LongVector *vector, uint32_t place)
{
    return strip_exists(vector->nulls) && STRIP_GET(uint8_t, vector->nulls, place);
}

static ALWAYS_INLINE Wide long_wide(const LongVector *vector, ValueType type, uint32_t place)
{
    return type == VALUE_WIDE ? STRIP_GET(Wide, vector->values, place)
                              : STRIP_GET(int64_t, vector->values, place);
}

/* The rows from this place to the end of its page. */
static ALWAYS_INLINE Vector long_from(const LongVector *vector, uint32_t place)
{
    return (Vector){.values = strip_item(vector->values, place, vector->stride, false),
                    .nulls = strip_exists(vector->nulls) ? strip_item(vector->nulls, place, 1, false) : NULL,
                    .dictionary = vector->dictionary};
}
