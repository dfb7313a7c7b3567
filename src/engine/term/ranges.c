/*
 * ranges.c
 *    Set algebra on sorted ranges of integers or of byte strings.
 */
#include <stdlib.h>

#include "engine/term/ranges.h"

ByteRange byte_range_of(Arena *arena, Bytes value)
{
    uint8_t *data = memcpy(arena_alloc(arena, value.length + 1), value.data, value.length);

    data[value.length] = 0;
    return (ByteRange){{data, value.length}, {data, value.length + 1}, false};
}

ByteRange byte_range_with_prefix(Arena *arena, Bytes prefix)
{
    ByteRange range = {arena_copy_bytes(arena, prefix), arena_copy_bytes(arena, prefix), false};

    while (range.high.length > 0 && range.high.data[range.high.length - 1] == UINT8_MAX)
        range.high.length--;
    range.unbounded = range.high.length == 0;
    if (!range.unbounded)
        ((uint8_t *)range.high.data)[range.high.length - 1]++;
    return range;
}

static int compare_int_ranges(const void *a, const void *b)
{
    int64_t left = ((const IntRange *)a)->low, right = ((const IntRange *)b)->low;

    return (left > right) - (left < right);
}

static int compare_byte_ranges(const void *a, const void *b)
{
    return bytes_compare(((const ByteRange *)a)->low, ((const ByteRange *)b)->low);
}

ValueSet *ranges_of_ints(Arena *arena, IntRange *ranges, uint32_t count)
{
    ValueSet *set = ARENA_NEW(arena, ValueSet);
    IntRange *last = NULL;

    qsort(ranges, count, sizeof(IntRange), compare_int_ranges);
    for (uint32_t i = 0; i < count; i++) {
        if (ranges[i].low > ranges[i].high)
            continue;
        if (last && ranges[i].low <= (Wide)last->high + 1) {
            last->high = GREATER(last->high, ranges[i].high);
        } else {
            last = &ranges[set->range_count++];
            *last = ranges[i];
        }
    }
    set->ranges = ranges;
    return set;
}

ValueSet *ranges_of_bytes(Arena *arena, ByteRange *ranges, uint32_t count)
{
    ValueSet *set = ARENA_NEW(arena, ValueSet);
    ByteRange *last = NULL;

    qsort(ranges, count, sizeof(ByteRange), compare_byte_ranges);
    for (uint32_t i = 0; i < count && !(last && last->unbounded); i++) {
        ByteRange range = ranges[i];

        if (!range.unbounded && bytes_compare(range.low, range.high) >= 0)
            continue;
        if (!last || bytes_compare(range.low, last->high) > 0) {
            last = &ranges[set->range_count++];
            *last = range;
        } else if (range.unbounded || bytes_compare(range.high, last->high) > 0) {
            *last = (ByteRange){last->low, range.high, range.unbounded};
        }
    }
    set->byte_ranges = ranges;
    return set;
}

ValueSet *ranges_union(Arena *arena, ValueType type, ValueSet *const *sets, int count)
{
    size_t size = type == VALUE_BYTES ? sizeof(ByteRange) : sizeof(IntRange);
    uint32_t total = 0;
    bool nulls_pass = false;

    for (int i = 0; i < count; i++)
        total += sets[i]->range_count;

    void *all = arena_alloc(arena, total * size);
    uint8_t *next = all;
    for (int i = 0; i < count; i++) {
        memcpy(next, sets[i]->ranges, sets[i]->range_count * size);
        next += sets[i]->range_count * size;
        nulls_pass |= sets[i]->nulls_pass;
    }

    ValueSet *set =
        type == VALUE_BYTES ? ranges_of_bytes(arena, all, total) : ranges_of_ints(arena, all, total);
    set->nulls_pass = nulls_pass;
    return set;
}

static ValueSet *gaps_between_ints(Arena *arena, const ValueSet *set)
{
    IntRange *gaps = ARENA_ARRAY(arena, IntRange, set->range_count + 1);
    uint32_t count = 0;
    Wide low = INT64_MIN;

    for (uint32_t i = 0; i < set->range_count; i++) {
        if (low < set->ranges[i].low)
            gaps[count++] = (IntRange){(int64_t)low, set->ranges[i].low - 1};
        low = (Wide)set->ranges[i].high + 1;
    }
    if (low <= INT64_MAX)
        gaps[count++] = (IntRange){(int64_t)low, INT64_MAX};
    return ranges_of_ints(arena, gaps, count);
}

static ValueSet *gaps_between_bytes(Arena *arena, const ValueSet *set)
{
    ByteRange *gaps = ARENA_ARRAY(arena, ByteRange, set->range_count + 1);
    uint32_t count = 0;
    Bytes low = EMPTY_BYTES;

    for (; count < set->range_count; count++) {
        gaps[count] = (ByteRange){low, set->byte_ranges[count].low, false};
        low = set->byte_ranges[count].high;
    }
    if (count == 0 || !set->byte_ranges[count - 1].unbounded)
        gaps[count++] = (ByteRange){low, EMPTY_BYTES, true};
    return ranges_of_bytes(arena, gaps, count);
}

ValueSet *ranges_complement(Arena *arena, ValueType type, const ValueSet *set)
{
    ValueSet *rest = type == VALUE_BYTES ? gaps_between_bytes(arena, set) : gaps_between_ints(arena, set);

    rest->nulls_pass = !set->nulls_pass;
    return rest;
}

ValueSet *ranges_intersect(Arena *arena, ValueType type, ValueSet *a, ValueSet *b)
{
    ValueSet *outside[] = {ranges_complement(arena, type, a), ranges_complement(arena, type, b)};

    return ranges_complement(arena, type, ranges_union(arena, type, outside, 2));
}
