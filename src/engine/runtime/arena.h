/*
 * arena.h
 *    Memory that is freed all at once.  Freed chunks are kept for the next query, because touching fresh
 *    memory costs fifty times as much as touching used memory.
 *
 * An arena serves one thread at a time.  Any thread may create or destroy a child of any arena.
 * Allocation never returns NULL: it calls engine_fail().
 */
#pragma once

#include "engine/base.h"

typedef struct Arena Arena;

/* The limit, in bytes, covers the arena and all its descendants.  SIZE_MAX means none. */
Arena *arena_create(size_t limit);
Arena *arena_create_child(Arena *parent);
Arena **arena_create_children(Arena *parent, int count);

/* Frees the arena and its descendants. */
void arena_destroy(Arena *arena);

/* Frees what was allocated from the arena itself.  Its children stay. */
void arena_reset(Arena *arena);

/* Aligned to 8 bytes, and to 64 from 256 bytes up.  64 bytes past the end are safe to read. */
void *arena_alloc(Arena *arena, size_t size);
void *arena_alloc_zero(Arena *arena, size_t size);
Bytes arena_copy_bytes(Arena *arena, Bytes value);

/* Fails as an allocation would if the family and this much memory outside it are over the limit. */
void arena_check_room(const Arena *arena, size_t outside);

/* The most that the arena's whole family has held at once. */
size_t arena_peak(const Arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc_zero(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))
#define ARENA_ZEROS(arena, type, count) ((type *)arena_alloc_zero(arena, sizeof(type) * (size_t)(count)))

/* An array of `count` items with room for one more: the same array, or a copy of twice the capacity. */
void *arena_grow(Arena *arena, void *items, size_t item_size, int count, int *capacity);

#define ARENA_GROW(arena, type, items, count, capacity)                                                      \
    ((type *)arena_grow(arena, items, sizeof(type), count, capacity))
