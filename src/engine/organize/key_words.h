/*
 * key_words.h
 *    Turns a column of any type into words that sort as its values do.
 *
 * The order is for placing rows, and no answer depends on it.  So it may tie what is all but equal: strings
 * that differ only after hundreds of bytes, or numerics of mixed scales that round to one double.
 */
#pragma once

#include "engine/codec/segment_writer.h"

/* Sorts rows of a column of integers or bytes by their values, none of them null.  Runs on the host. */
typedef void (*HostSort)(const void *argument, const ColumnValues *values, uint32_t *rows, uint32_t count);

typedef struct OrderKey {
    int column;
    bool natively_ordered; /* the host then sorts only numerics that are no scaled integers */
    HostSort host_sort;
    const void *argument;
} OrderKey;

/* The words are in `arena`, or are the column's own integers. */
const int64_t *key_words(const OrderKey *key, const ColumnValues *values, int workers, Arena *arena);
