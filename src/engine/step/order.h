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

typedef struct SortRequest {
    const OrderKey *keys;
    int key_count;
    int threads;
    bool marks;       /* whether they are wanted */
    int leading_keys; /* for the marks */
} SortRequest;

/* How a row differs from the one before it. */
typedef enum Mark {
    MARK_EQUAL,
    MARK_LATER,  /* but in none of the leading keys */
    MARK_LEADING /* also of the first row, and of the place after the last */
} Mark;

typedef struct Ordering {
    uint32_t *rows;
    uint8_t *marks;
} Ordering;

/* The table's row numbers in order, allocated in the arena.  Equal rows keep their order. */
Ordering table_sort(const Table *table, SortRequest request, Arena *arena);

/* The same on one thread, without marks. */
uint32_t *table_order(const Table *table, const OrderKey *keys, int key_count, Arena *arena);

/* For each row number, how many distinct values sort before its own. */
uint32_t *table_ranks(const Table *table, const OrderKey *key, int threads, Arena *arena);
