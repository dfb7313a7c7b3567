/*
 * run_merge.h
 *    Merges spools of sorted rows.  Equal rows come in the order of their spools.
 */
#pragma once

#include "engine/step/order.h"
#include "engine/step/spool.h"

typedef struct RunMerge RunMerge;

/*
 * If there are more runs than the step's share of memory can read at once, this first merges them into
 * fewer, of at most `wanted` rows each.  The array is overwritten.
 */
RunMerge *run_merge_create(Step *step, const SpoolFormat *format, const OrderKey *keys, int key_count,
                           Spool *runs, int run_count, uint64_t wanted);

/* Puts the next rows in the batch, where they last until the next call, and returns how many. */
uint32_t run_merge_next(RunMerge *merge, Vector *batch);
