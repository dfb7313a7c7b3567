/*
 * compared_ranks.h
 *    Ranks strings whose order is known only by comparing them.
 */
#pragma once

#include "engine/codec/key_sort.h"
#include "engine/step/order.h"

typedef struct Ranking {
    const HostOrder *order;
    const Bytes *entries; /* by the items' indexes */
    SortItem *items;
    SortItem *spare; /* as many */
    uint32_t count;
    int threads;
} Ranking;

/* Sorts the items, keeping the order of equal ones, and sets each one's key to its rank. */
void rank_by_comparing(Ranking ranking);
