/*
 * leaders.h
 *    Drops rows that are sure not to be among the first few of their partition, before they are sorted.
 */
#pragma once

#include "engine/step/order.h"
#include "engine/step/step.h"

#define MOST_LEADERS 1024

typedef struct LeaderSpec {
    ColumnList partition;
    OrderKey key; /* the first that orders a partition; it needs no host */
    uint32_t wanted;
    bool counts_peers_once;
} LeaderSpec;

Step *leaders_create(Job *job, Step *input, LeaderSpec spec);
