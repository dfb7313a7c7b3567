/*
 * vector.c
 *    Numbers dictionaries, so that work done for one's entries can be kept while it stays in use.
 */
#include <stdatomic.h>

#include "engine/vector.h"

uint64_t dictionary_serial(void)
{
    static atomic_uint_fast64_t last;

    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}
