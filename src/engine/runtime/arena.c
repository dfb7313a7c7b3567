/*
 * arena.c
 *    Bump allocation from chunks, and the process's stock of free chunks.
 *
 * Chunk sizes come in classes, four to each power of two.  Small ones are from malloc; large ones are
 * mapped on huge-page boundaries, which makes first touch and random access much cheaper.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/runtime/arena.h"

#define FIRST_CHUNK ((size_t)16 * 1024)
#define HUGE_PAGE ((size_t)2 * 1024 * 1024)
#define STOCK_LIMIT ((size_t)192 * 1024 * 1024)
#define SIZE_CLASSES (64 * 4)
#define CHUNK_HEADER 64
#define READ_SLACK 64

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define RED_ZONE (READ_SLACK + 8)
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define RED_ZONE 0
#endif

typedef struct Chunk {
    struct Chunk *next;
    size_t size;
} Chunk;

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

    /* In the root only. */
    size_t limit;
    size_t held;
    size_t peak;
};

/* Guards the stock, every family's links and every root's totals. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Chunk *stock[SIZE_CLASSES];
static size_t stock_bytes;

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) & ~(step - 1);
}

static size_t class_size(size_t size)
{
    size_t step = (size_t)1 << (bit_width(size) - 3);

    return round_up(size, size > HUGE_PAGE ? GREATER(step, HUGE_PAGE) : step);
}

static int class_of(size_t size)
{
    int top_bit = 63 - __builtin_clzll(size);

    return top_bit * 4 + (int)(size >> (top_bit - 2) & 3);
}

static Chunk *system_alloc(size_t size)
{
    if (size < HUGE_PAGE)
        return aligned_alloc(64, size);

    uint8_t *mapping =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;

    size_t lead = round_up((uintptr_t)mapping, HUGE_PAGE) - (uintptr_t)mapping;
    if (lead > 0)
        munmap(mapping, lead);
    munmap(mapping + lead + size, HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
    madvise(mapping + lead, size, MADV_HUGEPAGE);
#endif
    return (Chunk *)(mapping + lead);
}

static void system_free(Chunk *chunk)
{
    ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->size);
    if (chunk->size < HUGE_PAGE)
        free(chunk);
    else
        munmap(chunk, chunk->size);
}

static void poison(Chunk *chunk)
{
    ASAN_POISON_MEMORY_REGION((uint8_t *)chunk + CHUNK_HEADER, chunk->size - CHUNK_HEADER);
}

static _Noreturn void fail_at_limit(const Arena *root)
{
    engine_fail(FAILURE_MEMORY_LIMIT, "query needs more than %zu MB of memory", root->limit >> 20);
}

static Chunk *take_chunk(Arena *arena, size_t wanted)
{
    Arena *root = arena->root;
    size_t size = class_size(wanted);
    Chunk **shelf = &stock[class_of(size)];
    Chunk *chunk = NULL;

    pthread_mutex_lock(&lock);
    bool allowed = size <= root->limit - root->held;
    if (allowed) {
        root->held += size;
        root->peak = GREATER(root->peak, root->held);
        chunk = *shelf;
        if (chunk) {
            *shelf = chunk->next;
            stock_bytes -= size;
        }
    }
    pthread_mutex_unlock(&lock);

    if (!allowed)
        fail_at_limit(root);
    if (!chunk)
        chunk = system_alloc(size);
    if (!chunk) {
        pthread_mutex_lock(&lock);
        root->held -= size;
        pthread_mutex_unlock(&lock);
        engine_fail(FAILURE_OUT_OF_MEMORY, "out of memory on a request for %zu bytes", size);
    }
    chunk->size = size;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    poison(chunk);
    return chunk;
}

static void give_back(Arena *root, Chunk *chunk)
{
    while (chunk) {
        Chunk *next = chunk->next;

        poison(chunk);
        pthread_mutex_lock(&lock);
        root->held -= chunk->size;
        bool kept = stock_bytes + chunk->size <= STOCK_LIMIT;
        if (kept) {
            chunk->next = stock[class_of(chunk->size)];
            stock[class_of(chunk->size)] = chunk;
            stock_bytes += chunk->size;
        }
        pthread_mutex_unlock(&lock);
        if (!kept)
            system_free(chunk);
        chunk = next;
    }
}

Arena *arena_create(size_t limit)
{
    /* A cache line of its own, since each worker bumps its arena's pointer. */
    Arena *arena = aligned_alloc(64, round_up(sizeof(Arena), 64));

    if (!arena)
        engine_fail(FAILURE_OUT_OF_MEMORY, "out of memory");
    *arena = (Arena){.next_chunk_size = FIRST_CHUNK, .root = arena, .limit = limit};
    return arena;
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
    give_back(arena->root, arena->chunks);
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
        give_back(arena->root, kept->next);
        kept->next = NULL;
        poison(kept);
        bump_from(arena, kept);
    } else {
        give_back(arena->root, kept);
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
    if (needed > arena->next_chunk_size * 4 || needed > HUGE_PAGE / 2)
        return (uint8_t *)take_chunk(arena, needed) + CHUNK_HEADER;

    while (arena->next_chunk_size < needed)
        arena->next_chunk_size *= 2;
    bump_from(arena, take_chunk(arena, arena->next_chunk_size));
    arena->next_chunk_size = LESSER(arena->next_chunk_size * 2, HUGE_PAGE);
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

void arena_check_room(const Arena *arena, size_t outside)
{
    pthread_mutex_lock(&lock);
    bool allowed = outside <= arena->root->limit - arena->root->held;
    pthread_mutex_unlock(&lock);

    if (!allowed)
        fail_at_limit(arena->root);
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
