/*
 * json_reader.h
 *    Finds the parts of a jsonb where they lie.
 */
#pragma once

#include "engine/term/big.h"
#include "engine/text/jsonb_format.h"
#include "engine/text/varlena.h"

typedef struct Child {
    JsonKind kind;
    Bytes bytes;
} Child;

typedef struct Container {
    uint32_t flags;
    uint32_t count; /* of elements, or of pairs */
    const Word *entries;
    const uint8_t *children;
} Container;

#define NO_CHILD ((Child){JSON_ABSENT, EMPTY_BYTES})

static ALWAYS_INLINE Container container_of(Bytes stored)
{
    const Word *words = (const Word *)stored.data;
    uint32_t header = stored.length > 0 ? words[0] : 0, count = header & COUNT_MASK;

    return (Container){header, count, words + 1,
                       (const uint8_t *)(words + 1 + (header & IS_OBJECT ? 2 * count : count))};
}

static ALWAYS_INLINE Child child_at(Container container, uint32_t index)
{
    uint32_t entry = container.entries[index], start = 0, before = 0;

    while (index > 0 && !(before & HOLDS_END))
        start += (before = container.entries[--index]) & COUNT_MASK;

    uint32_t end = (entry & COUNT_MASK) + (entry & HOLDS_END ? 0 : start);
    JsonKind kind = (JsonKind)((entry & ~HOLDS_END) >> KIND_SHIFT);

    if (kind == JSON_NUMBER || kind == JSON_CONTAINER)
        start += -start % sizeof(Word);
    return (Child){kind, {container.children + start, end - start}};
}

/* A scalar that is on its own, or else the container. */
static ALWAYS_INLINE Child root_of(Bytes stored)
{
    Container container = container_of(stored);

    return container.flags & IS_SCALAR ? child_at(container, 0) : (Child){JSON_CONTAINER, stored};
}

static inline Big number_in(Child child)
{
    return big_read(varlena_read(child.bytes.data));
}

/* json_text.c: as jsonb_out() prints it.  False if it is very long or deep. */
bool json_print(Child value, Arena *arena, Bytes *text);

/* Bytes that are equal just where the values are. */
Bytes json_key(Bytes stored, Arena *arena);
