/*
 * arena.h
 *    Memory that is freed all at once.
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

/* What a root's family should stay within.  Unlike the limit, it only sets shares, and nothing fails for it.
 */
void arena_set_budget(Arena *root, size_t budget);

/* The bytes in the arena and its descendants.  Any thread may ask. */
size_t arena_held(const Arena *arena);

/*
 * How much the arena and its descendants should hold at most: half of what the rest of its family, and the
 * rest of the server, leave free.  The other half is for whoever comes next.  Any thread may ask.
 */
size_t arena_share(const Arena *arena);

/* Counts memory that is kept elsewhere as the arena's, in place of its last charge. */
void arena_charge(Arena *arena, size_t bytes);

/* Frees the arena and its descendants. */
void arena_destroy(Arena *arena);

/* Frees what was allocated from the arena itself.  Its children stay. */
void arena_reset(Arena *arena);

/* Aligned to 8 bytes, and to 64 from 256 bytes up.  64 bytes past the end are safe to read. */
void *arena_alloc(Arena *arena, size_t size);
void *arena_alloc_zero(Arena *arena, size_t size);
Bytes arena_copy_bytes(Arena *arena, Bytes value);

/* The most that the arena's whole family has held at once. */
size_t arena_peak(const Arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc_zero(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))
#define ARENA_ZEROS(arena, type, count) ((type *)arena_alloc_zero(arena, sizeof(type) * (size_t)(count)))

/* An array of `count` items with room for one more: the same array, or a copy of twice the capacity. */
void *arena_grow(Arena *arena, void *items, size_t item_size, int count, int *capacity);

#define ARENA_GROW(arena, type, items, count, capacity)                                                      \
    ((type *)arena_grow(arena, items, sizeof(type), count, capacity))
