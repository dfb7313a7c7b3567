/*
 * host.h
 *    Ties the engine's failures, cancellation, threads and memory to PostgreSQL's.
 */
#pragma once

#include "postgres.h"

#include "engine/runtime/arena.h"

/* How many threads one statement may use; 0 means one for each processor that the server may run on. */
extern int aisle_threads;

void host_init(void);

/* The arena is destroyed when the context is reset or deleted, and must not be destroyed before. */
Arena *arena_in_context(MemoryContext context, size_t limit);
