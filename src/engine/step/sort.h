/*
 * sort.h
 *    Gives its input in order: all of it, or the first rows only.
 */
#pragma once

#include "engine/step/order.h"
#include "engine/step/step.h"

/* `wanted` is at least 1; UINT64_MAX for all rows. */
Step *sort_create(Job *job, Step *input, const OrderKey *keys, int key_count, uint64_t wanted);
