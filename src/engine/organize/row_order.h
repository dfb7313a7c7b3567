/*
 * row_order.h
 *    The order of a table's rows.  One key sorts them; more put them along a Hilbert curve over each key's
 *    ranks, so that neither skew nor a narrow range starves a key.
 */
#pragma once

#include "engine/organize/curve.h"
#include "engine/organize/key_words.h"

typedef struct OrderKeys {
    int count; /* 0 for a table that is not organized */
    OrderKey keys[MOST_KEYS];
} OrderKeys;

/* All the rows' values of one column, in `arena` unless they last anyway. */
typedef ColumnValues (*FetchColumn)(void *source, int column, Arena *arena);

/* Lists from 1 to 2^31 rows in the order of at least one key.  It holds one key's values at a time. */
uint32_t *order_rows(const OrderKeys *keys, FetchColumn fetch, void *source, uint32_t rows, int workers,
                     Arena *arena);

/* A FetchColumn whose source is an array of ColumnValues. */
ColumnValues fetch_from_array(void *columns, int column, Arena *arena);

/* The values of these rows, in that order.  Bytes are not copied. */
ColumnValues column_values_take(const ColumnValues *values, const uint32_t *rows, uint32_t count,
                                Arena *arena);
