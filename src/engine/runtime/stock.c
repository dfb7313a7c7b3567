/*
 * stock.c
 *    Shelves of free chunks, and the thread that clears them once the process has gone idle.
 *
 * Sizes come in classes, four to each power of two.  Small chunks are from malloc.  The others are mapped,
 * so that freeing them shrinks the process; the largest on huge-page boundaries, which makes first touch
 * and random access much cheaper.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/runtime/ledger.h"
#include "engine/runtime/pool.h"
#include "engine/runtime/stock.h"

#define LEAST_MAPPED ((size_t)256 * 1024)
#define SIZE_CLASSES (64 * 4)
#define STOCK_LIMIT ((int64_t)192 * 1024 * 1024)

/* All processes together keep at most one part in this many of the limit on memory. */
#define KEPT_SHARE 4

/* A process that takes no chunk for this long keeps only this much. */
#define IDLE_SECONDS 3
#define IDLE_STOCK ((size_t)1024 * 1024)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static MemoryChunk *shelves[SIZE_CLASSES];
static bool sweeper_runs;
static bool used_lately;

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) & ~(step - 1);
}

size_t stock_size_for(size_t wanted)
{
    size_t step = (size_t)1 << GREATER(bit_width(wanted) - 3, 6);

    return round_up(wanted, wanted > HUGE_PAGE ? GREATER(step, HUGE_PAGE) : step);
}

static MemoryChunk **shelf_for(size_t size)
{
    int top_bit = 63 - __builtin_clzll(size);

    return &shelves[top_bit * 4 + (int)(size >> (top_bit - 2) & 3)];
}

static MemoryChunk *system_alloc(size_t size)
{
    if (size < LEAST_MAPPED)
        return aligned_alloc(64, size);

    size_t spare = size < HUGE_PAGE ? 0 : HUGE_PAGE;
    uint8_t *mapping = mmap(NULL, size + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    if (spare == 0)
        return (MemoryChunk *)mapping;

    size_t lead = round_up((uintptr_t)mapping, HUGE_PAGE) - (uintptr_t)mapping;
    if (lead > 0)
        munmap(mapping, lead);
    munmap(mapping + lead + size, HUGE_PAGE - lead);
    madvise(mapping + lead, size, MADV_HUGEPAGE);
    return (MemoryChunk *)(mapping + lead);
}

static void system_free(MemoryChunk *chunk)
{
    ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->size);
    if (chunk->size < LEAST_MAPPED)
        free(chunk);
    else
        munmap(chunk, chunk->size);
}

/* Under the lock. */
static MemoryChunk *take_from(MemoryChunk **shelf)
{
    MemoryChunk *chunk = *shelf;

    if (chunk) {
        *shelf = chunk->next;
        ledger_add(ACCOUNT_KEPT, -(int64_t)chunk->size);
    }
    return chunk;
}

void stock_trim(size_t most_kept)
{
    pthread_mutex_lock(&lock);
    for (int shelf = SIZE_CLASSES - 1; shelf >= 0 && (size_t)ledger_own(ACCOUNT_KEPT) > most_kept;) {
        MemoryChunk *chunk = take_from(&shelves[shelf]);

        if (chunk)
            system_free(chunk);
        else
            shelf--;
    }
    pthread_mutex_unlock(&lock);
}

void stock_make_way(void)
{
    if (ledger_total(ACCOUNT_KEPT) > ledger_memory_limit / KEPT_SHARE / 2)
        stock_trim(IDLE_STOCK);
}

MemoryChunk *stock_take(size_t size, size_t most_kept)
{
    pthread_mutex_lock(&lock);
    MemoryChunk *chunk = take_from(shelf_for(size));
    used_lately = true;
    pthread_mutex_unlock(&lock);

    if (!chunk) {
        stock_trim(most_kept);
        chunk = system_alloc(size);
    }
    if (chunk)
        chunk->size = size;
    return chunk;
}

static void *sweep_when_idle(void *unused)
{
    for (bool in_use = true; in_use;) {
        sleep(IDLE_SECONDS);
        pthread_mutex_lock(&lock);
        sweeper_runs = in_use = used_lately;
        used_lately = false;
        pthread_mutex_unlock(&lock);
    }
    stock_trim(IDLE_STOCK);
    return NULL;
}

void stock_give(MemoryChunk *chunk)
{
    int64_t size = (int64_t)chunk->size;

    pthread_mutex_lock(&lock);
    bool kept = ledger_own(ACCOUNT_KEPT) + size <= STOCK_LIMIT &&
                ledger_total(ACCOUNT_KEPT) + size <= ledger_memory_limit / KEPT_SHARE;
    if (kept) {
        chunk->next = *shelf_for(chunk->size);
        *shelf_for(chunk->size) = chunk;
        ledger_add(ACCOUNT_KEPT, size);
        if (!sweeper_runs && (size_t)ledger_own(ACCOUNT_KEPT) > IDLE_STOCK)
            sweeper_runs = pool_start_thread(sweep_when_idle);
    }
    pthread_mutex_unlock(&lock);
    if (!kept)
        system_free(chunk);
}
