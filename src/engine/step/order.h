/*
 * order.h
 *    Puts the rows of a table in order.
 */
#pragma once

#include "engine/step/table.h"

/* Compares two BYTES in an order that the host defines.  Runs on the host thread, unless it says otherwise.
 */
typedef struct HostOrder {
    int (*compare)(const struct HostOrder *self, Bytes a, Bytes b);
    bool on_any_thread;

    /* Optional: a word that should not fall as strings rise.  It only saves time, and may be wrong. */
    uint64_t (*guess)(const struct HostOrder *self, Bytes value);
} HostOrder;

typedef struct OrderKey {
    Column *column;
    bool descending;
    bool nulls_first;
    const HostOrder *host; /* NULL for the order of the integers or bytes */
} OrderKey;

static inline bool order_needs_host(const OrderKey *key)
{
    return key->host && !key->host->on_any_thread;
}

/* Negative if the left row's key sorts first. */
static inline int order_compare(const OrderKey *key, const Vector *left, uint32_t left_row,
                                const Vector *right, uint32_t right_row)
{
    bool left_null = vector_is_null(left, left_row), right_null = vector_is_null(right, right_row);
    ValueType type = key->column->shape.type;
    int order;

    if (left_null || right_null)
        return key->nulls_first ? right_null - left_null : left_null - right_null;
    if (type != VALUE_BYTES)
        order = (vector_wide(left, type, left_row) > vector_wide(right, type, right_row)) -
                (vector_wide(left, type, left_row) < vector_wide(right, type, right_row));
    else if (key->host)
        order = key->host->compare(key->host, vector_bytes(left, left_row), vector_bytes(right, right_row));
    else
        order = bytes_compare(vector_bytes(left, left_row), vector_bytes(right, right_row));
    return key->descending ? (order < 0) - (order > 0) : order;
}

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
