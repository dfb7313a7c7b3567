/*
 * numbering.h
 *    Numbers a table's partitions by their keys' bits, so that totals over whole partitions need no sort.
 */
#pragma once

#include "engine/step/order_words.h"

typedef struct Numbering {
    const Level *level; /* NULL if there is one partition */
    uint32_t count;     /* some numbers may have no rows */
    int slices;         /* how many sets of totals, one for each thread, take no more memory than a sort */
} Numbering;

/* NULL if the keys take too many bits. */
const Numbering *numbering_create(const Table *table, const OrderKey *keys, int key_count, int threads,
                                  Arena *arena);

/* Of up to VECTOR_ROWS rows, from the one after `place`. */
void numbering_read(const Numbering *numbering, uint32_t place, uint32_t count, uint64_t *numbers);
