/*
 * interval.h
 *    PostgreSQL's stored form of an interval.
 */
#pragma once

#include "engine/runtime/arena.h"

#define MONTH_DAYS 30
#define YEAR_MONTHS 12

typedef struct __attribute__((packed, may_alias)) StoredInterval {
    int64_t time;
    int32_t days;
    int32_t months;
} StoredInterval;

static inline Bytes interval_store(Arena *arena, StoredInterval interval)
{
    StoredInterval *stored = ARENA_ARRAY(arena, StoredInterval, 1);

    *stored = interval;
    return (Bytes){(const uint8_t *)stored, sizeof interval};
}
