/*
 * order.h
 *    Puts the rows of a table in order.
 */
#pragma once

#include "engine/step/table.h"

/* Compares two BYTES in an order that only the host knows.  Runs on the host thread. */
typedef struct HostOrder {
    int (*compare)(const struct HostOrder *self, Bytes a, Bytes b);
} HostOrder;

typedef struct OrderKey {
    Column *column;
    bool descending;
    bool nulls_first;
    const HostOrder *host; /* NULL for the order of the integers or bytes */
} OrderKey;

/* The table's row numbers in order, allocated in the arena.  Equal rows keep their order. */
uint32_t *table_order(const Table *table, const OrderKey *keys, int key_count, Arena *arena);
