/*
 * arena.c
 *    Bump allocation from chunks, and the count of what each family of arenas holds.
 */
#include <pthread.h>
#include <stdlib.h>

#include "engine/runtime/arena.h"
#include "engine/runtime/ledger.h"
#include "engine/runtime/stock.h"

#define FIRST_CHUNK ((size_t)16 * 1024)
#define CHUNK_HEADER 64
#define READ_SLACK 64

/* Under a small budget chunks stay small, so that their unused ends take little of it. */
#define CHUNKS_IN_A_BUDGET 128

/* An arena's share is half of what the others leave, but never less than one part in this many. */
#define LEAST_SHARE 16

#ifdef __SANITIZE_ADDRESS__
#define RED_ZONE (READ_SLACK + 8)
#else
#define RED_ZONE 0
#endif

typedef MemoryChunk Chunk;

struct Arena {
    uint8_t *free;
    uint8_t *end;
    Chunk *chunks;
    size_t next_chunk_size;

    Arena *root;
    Arena *parent;
    Arena *first_child;
    Arena *previous;
    Arena *next;

    atomic_size_t held; /* with its descendants */
    size_t charged;

    /* In the root only. */
    size_t limit;
    size_t budget;
    size_t largest_chunk;
    size_t peak;
};

/* Guards every family's links, and changes to what its arenas hold. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Fails, and counts nothing, if that would take the family past its limit. */
static void count_held(Arena *arena, int64_t change)
{
    Arena *root = arena->root;

    pthread_mutex_lock(&lock);
    bool allowed = change <= 0 || (size_t)change <= root->limit - root->held;
    for (; allowed && arena; arena = arena->parent)
        atomic_store_explicit(&arena->held, arena->held + (size_t)change, memory_order_relaxed);
    root->peak = GREATER(root->peak, root->held);
    pthread_mutex_unlock(&lock);

    if (!allowed)
        engine_fail(FAILURE_MEMORY_LIMIT, "query needs more than %zu MB of memory", root->limit >> 20);
    ledger_add(ACCOUNT_HELD, change);
}

/* The family's budget, or what other processes and families leave of the server's, if that is less. */
static size_t family_allowance(const Arena *root)
{
    int64_t others = ledger_total(ACCOUNT_HELD) - (int64_t)root->held + ledger_total(ACCOUNT_KEPT) -
                     ledger_own(ACCOUNT_KEPT);
    int64_t left = ledger_memory_limit - GREATER(others, 0);

    return LESSER(root->budget, (size_t)GREATER(left, 0));
}

static size_t less_or_zero(size_t amount, size_t taken)
{
    return amount > taken ? amount - taken : 0;
}

static void poison(Chunk *chunk)
{
    ASAN_POISON_MEMORY_REGION((uint8_t *)chunk + CHUNK_HEADER, chunk->size - CHUNK_HEADER);
}

static Chunk *take_chunk(Arena *arena, size_t wanted)
{
    size_t size = stock_size_for(wanted);

    count_held(arena, (int64_t)size);

    Chunk *chunk = stock_take(size, less_or_zero(family_allowance(arena->root), arena->root->held));
    if (!chunk) {
        count_held(arena, -(int64_t)size);
        engine_fail(FAILURE_OUT_OF_MEMORY, "out of memory on a request for %zu bytes", size);
    }
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    poison(chunk);
    return chunk;
}

static void give_back(Arena *arena, Chunk *chunk)
{
    while (chunk) {
        Chunk *next = chunk->next;

        poison(chunk);
        count_held(arena, -(int64_t)chunk->size);
        stock_give(chunk);
        chunk = next;
    }
}

Arena *arena_create(size_t limit)
{
    /* Cache lines of its own, since each worker bumps its arena's pointer. */
    Arena *arena = aligned_alloc(64, (sizeof(Arena) + 63) / 64 * 64);

    if (!arena)
        engine_fail(FAILURE_OUT_OF_MEMORY, "out of memory");
    *arena = (Arena){.next_chunk_size = FIRST_CHUNK,
                     .root = arena,
                     .limit = limit,
                     .budget = limit,
                     .largest_chunk = HUGE_PAGE};
    return arena;
}

void arena_set_budget(Arena *root, size_t budget)
{
    root->budget = budget;
    while (root->largest_chunk > GREATER(budget / CHUNKS_IN_A_BUDGET, 4 * FIRST_CHUNK))
        root->largest_chunk /= 2;
    stock_trim(budget);
}

size_t arena_held(const Arena *arena)
{
    return arena->held;
}

size_t arena_share(const Arena *arena)
{
    const Arena *root = arena->root;
    size_t held = root->held, others = less_or_zero(held, arena->held);
    size_t half = less_or_zero(family_allowance(root), others) / 2;
    size_t fair = (size_t)(ledger_memory_limit / GREATER(ledger_total(ACCOUNT_RUNNING), 1));

    return GREATER(half, LESSER(root->budget, fair) / LEAST_SHARE);
}

void arena_charge(Arena *arena, size_t bytes)
{
    if (bytes != arena->charged)
        count_held(arena, (int64_t)bytes - (int64_t)arena->charged);
    arena->charged = bytes;
}

Arena *arena_create_child(Arena *parent)
{
    Arena *arena = arena_create(0);

    arena->root = parent->root;
    arena->parent = parent;
    pthread_mutex_lock(&lock);
    arena->next = parent->first_child;
    if (arena->next)
        arena->next->previous = arena;
    parent->first_child = arena;
    pthread_mutex_unlock(&lock);
    return arena;
}

static void destroy_unlinked(Arena *arena)
{
    for (Arena *child = arena->first_child, *next; child; child = next) {
        next = child->next;
        destroy_unlinked(child);
    }
    give_back(arena, arena->chunks);
    arena_charge(arena, 0);
    free(arena);
}

void arena_destroy(Arena *arena)
{
    if (arena->parent) {
        pthread_mutex_lock(&lock);
        *(arena->previous ? &arena->previous->next : &arena->parent->first_child) = arena->next;
        if (arena->next)
            arena->next->previous = arena->previous;
        pthread_mutex_unlock(&lock);
    }
    destroy_unlinked(arena);
}

static void bump_from(Arena *arena, Chunk *chunk)
{
    arena->free = (uint8_t *)chunk + CHUNK_HEADER;
    arena->end = (uint8_t *)chunk + chunk->size - READ_SLACK;
}

void arena_reset(Arena *arena)
{
    Chunk *kept = arena->chunks;

    if (!kept)
        return;
    /* Keeping one ordinary chunk spares an arena that is reset for every batch the lock. */
    if (kept->size <= HUGE_PAGE) {
        give_back(arena, kept->next);
        kept->next = NULL;
        poison(kept);
        bump_from(arena, kept);
    } else {
        give_back(arena, kept);
        arena->chunks = NULL;
        arena->free = arena->end = NULL;
    }
}

static __attribute__((noinline)) uint8_t *alloc_from_new_chunk(Arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        engine_fail(FAILURE_OUT_OF_MEMORY, "out of memory on a request for %zu bytes", size);

    size += RED_ZONE;

    size_t needed = size + CHUNK_HEADER + READ_SLACK;
    if (needed > arena->next_chunk_size * 4 || needed > arena->root->largest_chunk / 2)
        return (uint8_t *)take_chunk(arena, needed) + CHUNK_HEADER;

    while (arena->next_chunk_size < needed)
        arena->next_chunk_size *= 2;
    bump_from(arena, take_chunk(arena, arena->next_chunk_size));
    arena->next_chunk_size = LESSER(arena->next_chunk_size * 2, arena->root->largest_chunk);
    arena->free += size;
    return arena->free - size;
}

void *arena_alloc(Arena *arena, size_t size)
{
    size_t room = (size_t)(arena->end - arena->free);
    size_t padding = -(uintptr_t)arena->free & (size >= 256 ? 63 : 7);
    uint8_t *start;

    if (LIKELY(size < room && padding + RED_ZONE <= room - size)) {
        start = arena->free + padding;
        arena->free = start + size + RED_ZONE;
    } else {
        start = alloc_from_new_chunk(arena, size);
    }
    ASAN_UNPOISON_MEMORY_REGION(start, size + READ_SLACK);
    return start;
}

void *arena_alloc_zero(Arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

Bytes arena_copy_bytes(Arena *arena, Bytes value)
{
    return (Bytes){memcpy(arena_alloc(arena, value.length), value.data, value.length), value.length};
}

size_t arena_peak(const Arena *arena)
{
    return arena->root->peak;
}

void *arena_grow(Arena *arena, void *items, size_t item_size, int count, int *capacity)
{
    if (count < *capacity)
        return items;
    *capacity = GREATER(8, count * 2);

    void *grown = arena_alloc(arena, item_size * (size_t)*capacity);
    return count > 0 ? memcpy(grown, items, item_size * (size_t)count) : grown;
}

Arena **arena_create_children(Arena *parent, int count)
{
    Arena **children = ARENA_ARRAY(parent, Arena *, count);

    for (int i = 0; i < count; i++)
        children[i] = arena_create_child(parent);
    return children;
}
