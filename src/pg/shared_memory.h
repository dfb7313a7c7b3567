/*
 * shared_memory.h
 *    Gives parts of Aisle their shared memory.
 */
#pragma once

#include "postgres.h"

/*
 * Call it from _PG_init.  `request` returns the bytes wanted, once MaxBackends is known.  `create` runs
 * before any other process exists, at the start and again after each crash, and children inherit the pointers
 * it sets.
 */
void shared_memory_register(size_t (*request)(void), void (*create)(void));

/* For `create`.  The bytes are zero. */
void *shared_memory_take(const char *name, size_t bytes);
