/*
 * key_sort.h
 *    Sorts a dictionary's worth of 64-bit keys.
 */
#pragma once

#include "engine/base.h"

typedef struct SortItem {
    uint64_t key;
    uint32_t index;
} SortItem;

/* Ascending and stable.  `spare` has room for as many items. */
void key_sort(SortItem *items, SortItem *spare, uint32_t count);
