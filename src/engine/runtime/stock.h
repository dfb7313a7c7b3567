/*
 * stock.h
 *    The process's source of chunks for arenas.  Freed chunks are kept for a while, because touching fresh
 *    memory costs fifty times as much as touching used memory.  Any thread may call these.
 */
#pragma once

#include "engine/base.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#define HUGE_PAGE ((size_t)2 * 1024 * 1024)

typedef struct MemoryChunk {
    struct MemoryChunk *next;
    size_t size; /* this header included */
} MemoryChunk;

/* The size of the chunk that serves a request. */
size_t stock_size_for(size_t wanted);

/* NULL if the system has none.  Before it asks the system, it cuts the stock down to `most_kept` bytes. */
MemoryChunk *stock_take(size_t size, size_t most_kept);

void stock_give(MemoryChunk *chunk);

/* Gives chunks back to the system until at most this many bytes are kept. */
void stock_trim(size_t most_kept);

/* For a process that has to wait: frees what it keeps, if others may be short of room to keep theirs. */
void stock_make_way(void);
